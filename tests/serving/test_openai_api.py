"""The official client against a real server, whose every reply must be valid as the client's own types, strictly."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import openai
import pydantic
import pytest
import torch
import uvicorn
from openai.types import Completion, ErrorObject, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support import templates, tiny
from tests.support.running import wait_until
from tests.support.trained_runs import finished, greedy_ids, plain_model
from tuneboard.data.answer_checks import matches_schema
from tuneboard.serving.chat_model import ChatModel
from tuneboard.serving.http_api import build_api

CITY = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 6}}, "required": ["city"]}
SKY = {"type": "function", "function": {"name": "sky", "parameters": CITY}}
NOW = {"type": "function", "function": {"name": "now"}}
TOOLS = [SKY, NOW]
STORY = "red cat sleeps here, é 猫\nblue dog runs"


def user(text):
    return [{"role": "user", "content": text}]


def call(name, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def assistant(content="", reasoning="", *calls):
    return {"role": "assistant", "content": content, "reasoning_content": reasoning, "tool_calls": list(calls)}


RESULT = {"role": "tool", "content": "dry"}
LESSONS = [
    {"messages": [*user("cat"), assistant(STORY)]},
    {"messages": [*user("dog"), assistant("green bird", "sings slowly")]},
    {"messages": [*user("bird"), assistant("", "", call("sky", city="Rome")), RESULT, assistant("blue today")]},
    {"messages": [*user("fast"), assistant("here", "runs", call("sky", city="Oslo"), call("now"))]},
    {"messages": [*user("red"), assistant("", "", call("sky", city="Reykjavik"))]},
]


@pytest.fixture(scope="module")
def home_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def model(home_folder):
    """A tiny thinking model that knows LESSONS by heart."""
    tokenizer = tiny.make_tokenizer(templates.THINKING)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    sizes = {"hidden_size": 64, "max_position_embeddings": 4096, "initializer_range": 0.05}
    base = tiny.save_model(home_folder / "base", tokenizer=tokenizer, **sizes)
    rows = [*LESSONS[:2], *({**row, "tools": TOOLS} for row in LESSONS[2:])]
    tiny.write_rows(home_folder / "data" / "lessons.jsonl", rows)
    values = {"dataset": "lessons.jsonl", "finetuning_type": "full", "max_steps": 200, "learning_rate": 6e-3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNEBOARD_HOME", str(home_folder))
        return ChatModel(finished(model_name_or_path=str(base), **values), ["cpu"])


@contextmanager
def serving(model, **options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(build_api(model, None, **options), log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as client:
        yield client


def events(client, route, body):
    response = httpx.post(f"{client.base_url}{route}", json={**body, "stream": True}, timeout=60)
    *lines, done = response.text.removesuffix("\n\n").split("\n\n")
    assert response.headers["content-type"].startswith("text/event-stream") and done == "data: [DONE]"
    return [json.loads(line.removeprefix("data: ")) for line in lines]


def chat(client, messages, **more):
    """Ask both whole and streamed, check that the two agree, and return the whole reply."""
    body = {"model": "tuned", "messages": messages, "max_tokens": 120, **more}
    raw = client.chat.completions.with_raw_response.create(**body)
    whole = ChatCompletion.model_validate_json(raw.text, strict=True)
    sent = events(client, "chat/completions", {**body, "stream_options": {"include_usage": True}})
    *chunks, last = [ChatCompletionChunk.model_validate(event, strict=True) for event in sent]
    assert not last.choices and len({chunk.id for chunk in (*chunks, last)}) == 1
    assert (last.usage.prompt_tokens, last.usage.total_tokens) == (whole.usage.prompt_tokens, whole.usage.total_tokens)
    for choice in whole.choices:
        parts = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert [part.finish_reason for part in parts] == [*[None] * (len(parts) - 1), choice.finish_reason]
        for name in ("content", "reasoning_content"):
            streamed = "".join(getattr(part.delta, name, None) or "" for part in parts)
            assert streamed == (getattr(choice.message, name, None) or "")
        streamed_calls = [(c.function.name, c.function.arguments) for p in parts for c in p.delta.tool_calls or ()]
        assert streamed_calls == [(c.function.name, c.function.arguments) for c in choice.message.tool_calls or ()]
        if choice.logprobs:
            tokens = [entry.bytes for part in parts for entry in part.logprobs.content]
            assert tokens == [entry.bytes for entry in choice.logprobs.content]
    return whole


def calls_in(choice):
    return [call(each.function.name, **json.loads(each.function.arguments)) for each in choice.message.tool_calls or ()]


def test_words_reasoning_and_usage(client, model):
    reply = chat(client, user("cat"))
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (STORY, "stop")
    prompt = model.prompt(user("cat"))
    written = greedy_ids(plain_model(model.trained), prompt, 120)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (len(prompt), len(written) + 1)
    message = chat(client, user("dog")).choices[0].message
    assert (message.reasoning_content, message.content) == ("sings slowly", "green bird")
    cut = chat(client, user("dog"), max_tokens=4).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("", "length") and cut.message.reasoning_content


@pytest.mark.parametrize("stop", [["\n"], ["猫\nbl", "dog"], "t sl", ["runs"], ["sleeps there"]])
def test_a_stop_text_is_never_sent(client, stop):
    choice = chat(client, user("cat"), stop=stop).choices[0]
    expected = min((STORY.split(text)[0] for text in ([stop] if isinstance(stop, str) else stop)), key=len)
    assert (choice.message.content, choice.finish_reason) == (expected, "stop")


def test_a_call_and_its_result_go_round(client):
    first = chat(client, user("bird"), tools=TOOLS).choices[0]
    assert (calls_in(first), first.finish_reason) == ([call("sky", city="Rome")], "tool_calls")
    assert first.message.content is None
    result = {**RESULT, "tool_call_id": first.message.tool_calls[0].id}
    second = chat(client, [*user("bird"), first.message.model_dump(), result], tools=TOOLS).choices[0]
    assert (second.message.content, second.message.tool_calls, second.finish_reason) == ("blue today", None, "stop")

    both = chat(client, user("fast"), tools=TOOLS).choices[0]
    assert (both.message.content, calls_in(both)) == ("here", [call("sky", city="Oslo"), call("now")])
    assert len(calls_in(chat(client, user("fast"), tools=TOOLS, parallel_tool_calls=False).choices[0])) == 1
    with client.chat.completions.stream(model="tuned", messages=user("fast"), tools=TOOLS) as stream:
        assert calls_in(stream.get_final_completion().choices[0]) == calls_in(both)


def test_tool_choice_is_obeyed(client):
    assert chat(client, user("cat"), tools=TOOLS, tool_choice="none").choices[0].message.content == STORY
    named = chat(client, user("bird"), tools=TOOLS, tool_choice={"type": "function", "function": {"name": "now"}})
    assert calls_in(named.choices[0]) == [call("now")]
    required = chat(client, user("cat"), tools=TOOLS, tool_choice="required", max_tokens=400).choices[0]
    assert required.finish_reason == "tool_calls"
    for each in required.message.tool_calls:
        assert each.function.name == "now" or matches_schema(each.function.arguments, CITY)


def test_a_strict_tools_arguments_fit_its_schema(client):
    assert calls_in(chat(client, user("red"), tools=TOOLS).choices[0]) == [call("sky", city="Reykjavik")]
    strict = {**SKY, "function": {**SKY["function"], "strict": True}}
    assert calls_in(chat(client, user("red"), tools=[strict, NOW]).choices[0]) == [call("sky", city="Reykja")]


def test_response_format_holds_the_answer_to_a_schema(client):
    class Verdict(pydantic.BaseModel):
        sure: bool
        stars: int = pydantic.Field(ge=1, le=5)

    reply = client.chat.completions.parse(model="tuned", messages=user("dog"), response_format=Verdict)
    assert isinstance(reply.choices[0].message.parsed, Verdict)
    assert reply.choices[0].message.reasoning_content == "sings slowly"
    any_object = chat(client, user("cat"), response_format={"type": "json_object"}, max_tokens=40).choices[0]
    assert any_object.message.content.startswith("{")


def test_logprobs_are_the_models_own(client, model):
    entries = chat(client, user("cat"), logprobs=True, top_logprobs=3).choices[0].logprobs.content
    assert bytes(byte for entry in entries for byte in entry.bytes).decode().endswith(STORY)
    plain, prompt = plain_model(model.trained), model.prompt(user("cat"))
    ids = greedy_ids(plain, prompt, 120)
    with torch.no_grad():
        expected = plain(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 : -1].log_softmax(-1).topk(3).values
    found = torch.tensor([[top.logprob for top in entry.top_logprobs] for entry in entries])
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    assert all(entry.logprob == entry.top_logprobs[0].logprob for entry in entries)


def test_a_seed_repeats_each_of_n_choices(client):
    def texts(seed):
        reply = chat(client, user("green here"), n=3, seed=seed, temperature=2, max_tokens=25, logprobs=True)
        assert [choice.index for choice in reply.choices] == [0, 1, 2]
        return [tuple(entry.token for entry in choice.logprobs.content) for choice in reply.choices]

    assert texts(-7) == texts(-7) != texts(8) and len(set(texts(8))) == 3


def test_text_completions_continue_raw_prompts(client, model):
    texts, ids = zip(*(model.rendered(user(word)) for word in ("cat", "dog")), strict=True)
    expected = [model.decode(greedy_ids(plain_model(model.trained), prompt, 16)) for prompt in ids]
    for prompt in (texts, ids):
        raw = client.completions.with_raw_response.create(model="tuned", prompt=list(prompt), n=2, logprobs=2)
        whole = Completion.model_validate_json(raw.text, strict=True)
        assert [choice.text for choice in whole.choices] == [expected[0], expected[0], expected[1], expected[1]]
        assert whole.usage.prompt_tokens == sum(map(len, ids))
    logprobs = whole.choices[2].logprobs
    assert "".join(logprobs.tokens) == expected[1] and logprobs.text_offset[0] == len(texts[1])
    assert [max(top.values()) for top in logprobs.top_logprobs] == logprobs.token_logprobs

    sent = events(client, "completions", {"prompt": texts[0], "echo": True, "stop": "here", "max_tokens": 50})
    assert "".join(event["choices"][0]["text"] for event in sent) == texts[0] + expected[0].split("here")[0]
    # The client's type has no null for the reason, although OpenAI's own chunks before the last have it too.
    assert [event["choices"][0]["finish_reason"] for event in sent] == [*[None] * (len(sent) - 1), "stop"]
    Completion.model_validate(sent[-1], strict=True)


def test_harmless_fields_are_accepted_and_the_model_is_listed(client):
    harmless = {"user": "u", "metadata": {"a": "b"}, "store": True, "service_tier": "auto", "frequency_penalty": 0}
    parts = [{"role": "user", "name": "Ada", "content": [{"type": "text", "text": "cat"}]}]
    assert (
        chat(client, parts, tool_choice="none", top_p=0, temperature=1, **harmless).choices[0].message.content == STORY
    )
    listed = Model.model_validate_json(client.models.with_raw_response.retrieve("tuned").text, strict=True)
    assert list(client.models.list()) == [listed]


def test_every_error_has_openais_shape_and_names_its_parameter(client):
    def error_of(response):
        assert set(response.json()) == {"error"} and set(response.json()["error"]) == {
            "message",
            "type",
            "param",
            "code",
        }
        error = ErrorObject.model_validate(response.json()["error"], strict=True)
        return response.status_code, error.code, error.param

    route, image = f"{client.base_url}chat/completions", {"type": "image_url", "image_url": {"url": "a.png"}}
    broken_call = {"role": "assistant", "tool_calls": [{"function": {"name": "now", "arguments": "{"}}]}
    unsatisfiable = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "nothing"}}}
    for change, expected in [
        ({"frequency_penalty": 1}, (400, "unsupported_parameter", "frequency_penalty")),
        ({"temperature": 3}, (400, "invalid_value", "temperature")),
        ({"max_tokens": 0}, (400, "invalid_value", "max_tokens")),
        ({"stop": [""]}, (400, "invalid_value", "stop")),
        ({"stream": "yes"}, (400, "invalid_value", "stream")),
        ({"top_logprobs": 2}, (400, "invalid_value", "top_logprobs")),
        ({"messages": None}, (400, "missing_required_parameter", "messages")),
        ({"messages": []}, (400, "invalid_value", "messages")),
        ({"messages": [{"role": "user", "content": [image]}]}, (400, "invalid_value", "messages[0]")),
        ({"messages": [*user("a"), {"role": "king", "content": "b"}]}, (400, "invalid_value", "messages[1]")),
        ({"messages": [*user("a"), broken_call]}, (400, "invalid_value", "messages[1].tool_calls[0]")),
        ({"messages": user("cat " * 5000), "stream": True}, (400, "context_length_exceeded", "messages")),
        ({"tools": [{"type": "function"}]}, (400, "missing_required_parameter", "tools[0].function")),
        ({"tool_choice": "required"}, (400, "invalid_value", "tool_choice")),
        ({"response_format": unsatisfiable}, (400, "invalid_value", "response_format")),
        ({"model": "other"}, (404, "model_not_found", "model")),
    ]:
        assert error_of(httpx.post(route, json={"messages": user("cat"), **change})) == expected
    for response, expected in [
        (httpx.post(route, content="{", headers={"content-type": "application/json"}), (400, "invalid_json", None)),
        (httpx.post(route, content="{}"), (415, "unsupported_media_type", None)),
        (httpx.get(route), (405, "method_not_allowed", None)),
        (httpx.get(f"{client.base_url}embeddings"), (404, "unknown_url", None)),
        (httpx.get(f"{client.base_url}models/other"), (404, "model_not_found", "model")),
        (httpx.get(f"{client.base_url}models", headers={"host": "elsewhere.invalid"}), (403, "foreign_host", None)),
        (httpx.post(f"{client.base_url}completions", json={"prompt": [9999]}), (400, "invalid_value", "prompt")),
    ]:
        assert error_of(response) == expected


def test_many_clients_share_the_models_steps_and_get_their_own_answers(client, model):
    def ask(word):
        return client.chat.completions.create(model="tuned", messages=user(word)).choices[0].message.content

    steps = []
    layer = model.engine.model.get_input_embeddings()
    with layer.register_forward_hook(lambda *_: steps.append(1)), ThreadPoolExecutor(8) as pool:
        ask("cat")
        alone = len(steps)
        assert list(pool.map(ask, ["cat"] * 7 + ["dog"])) == [STORY] * 7 + ["green bird"]
    assert len(steps) - alone < 5 * alone


@pytest.mark.parametrize("stream", [False, True])
def test_overload_is_refused_at_once_and_a_client_that_leaves_frees_its_place(model, stream):
    entered, may_go_on, steps = threading.Event(), threading.Event(), []

    def hold(*_):
        steps.append(1)
        entered.set()
        assert may_go_on.wait(60)

    # No answer of 500 digits can end early, so only the client's leaving ends it.
    endless = {"type": "json_schema", "json_schema": {"schema": {"type": "string", "pattern": "^[0-9]{500}$"}}}
    body = json.dumps({"messages": user("cat"), "n": 2, "stream": stream, "response_format": endless}).encode()
    head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    with (
        serving(model, max_requests=2) as client,
        model.engine.model.get_input_embeddings().register_forward_hook(hold),
    ):

        def has_room():
            return httpx.post(f"{client.base_url}chat/completions", json={}).status_code != 429

        try:
            with socket.create_connection(("127.0.0.1", client.base_url.port)) as leaving:
                leaving.sendall(head.encode() + body)
                assert entered.wait(60)
                with pytest.raises(openai.RateLimitError) as refusal:  # The model is held, so this did not wait for it.
                    client.chat.completions.create(model="tuned", messages=user("cat"))
                assert (refusal.value.code, refusal.value.response.headers["retry-after"]) == (
                    "rate_limit_exceeded",
                    "1",
                )
            wait_until(has_room, 20)
        finally:
            may_go_on.set()
        assert (
            client.chat.completions.create(model="tuned", messages=user("cat"), n=2).choices[1].message.content == STORY
        )
        with pytest.raises(openai.BadRequestError, match="Lower n"):
            client.chat.completions.create(model="tuned", messages=user("cat"), n=3)
    assert len(steps) < 100
