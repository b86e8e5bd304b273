import pytest

from tests.support.endpoint import scripted_endpoint
from tuneboard.config.endpoints import Address
from tuneboard.config.inference_options import Sampling
from tuneboard.data.endpoint_writer import NO_ANSWER, EndpointWriter
from tuneboard.data.records import Record
from tuneboard.hub.endpoints import Endpoint, RequestRefusedError, text_of
from tuneboard.messages import InputError


def asking(*texts):
    return [{"messages": [{"role": "user", "content": text}]} for text in texts]


def test_rate_limits_are_waited_out_and_answers_outlive_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    statuses, cache = {"a": [429, 429], "b": [401], "long": [400] * 2}, tmp_path / "answers.jsonl"

    def reply(request):
        text = request["messages"][0]["content"]
        return statuses[text].pop() if statuses[text] else text.upper()

    with scripted_endpoint(reply) as (url, requests):
        with pytest.raises(InputError, match="OPENAI_API_KEY"):
            Endpoint(url, cache).chat_many(asking("a", "b"))
        assert len(requests) == 4 and requests[0]["authorization"] == "Bearer secret"
        cache.write_text(cache.read_text() + '\n{"request": "cut sh')
        first, second, refusal = Endpoint(url, cache).chat_many(asking("a", "b", "long"))
        assert (text_of(first), text_of(second), len(requests)) == ("A", "B", 6)
        assert text_of(Endpoint(url, cache).chat(*asking("b"))) == "B" and len(requests) == 6
    assert isinstance(refusal, RequestRefusedError) and "secret" not in str(refusal) + cache.read_text()


def test_one_of_several_models_must_be_named():
    with scripted_endpoint(lambda request: request["model"], models=("x", "org/y")) as (url, _):
        with pytest.raises(InputError, match="x, org/y"):
            Endpoint(url).chat(*asking("a"))
        assert text_of(Endpoint(f"{url}#org/y").chat(*asking("a"))) == "org/y"


def test_an_address_holds_no_secret_and_only_loopback_is_this_machine():
    for text in ("https://me:secret@host.example/v1", "https://host.example/v1?key=secret", "http://", "host:80"):
        with pytest.raises(InputError) as refusal:
            Address.parse(text)
        assert "secret" not in str(refusal.value)
    hosts = ("localhost:1", "[::1]", "127.0.0.1", "localhost.example", "192.0.2.1")
    assert [Address.parse(f"http://{host}").is_remote for host in hosts] == [False, False, False, True, True]


def test_a_teacher_is_not_asked_about_an_image_that_it_is_not_sent(tmp_path):
    image = {"kind": "image", "source": "cat.png", "name": "cat.png", "at": 0}
    turns = [{"role": "user", "content": "<image>What is this?", "media": [image]}, {"role": "user", "content": "Hi"}]
    records = [Record("rows.jsonl", row, [turn]) for row, turn in enumerate(turns, 1)]
    with scripted_endpoint(lambda _: "A guess") as (url, requests):
        written = EndpointWriter(url, tmp_path / "answers.jsonl").answer(records, Sampling(), [1, 2])
    assert written == [NO_ANSWER, ({"role": "assistant", "content": "A guess"}, False)]
    assert len(requests) == 1
