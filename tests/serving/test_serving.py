import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest

from tests.support.running import TUNEBOARD, process_tree, survivors
from tests.support.trained_runs import CHAT, finished, greedy_text
from tuneboard.cli import main
from tuneboard.jobs import servers
from tuneboard.launch import queue
from tuneboard.messages import ExplainedError, InputError


def test_the_official_client_against_the_command(job, monkeypatch):
    trained = finished(**{**job, "max_steps": 2}, default_system="bird")
    expected = greedy_text(trained, [{"role": "system", "content": "bird"}, *CHAT], 12)
    monkeypatch.setenv("TUNEBOARD_API_KEY", "sesame")
    server = subprocess.Popen([*TUNEBOARD, "serve", "tuned", "--port", "0"], stdout=subprocess.PIPE, text=True)
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+/v1", server.stdout.readline())[0]
        client = openai.OpenAI(base_url=url, api_key="sesame", max_retries=0)
        assert [model.id for model in client.models.list()] == ["tuned"]
        assert queue.try_lock(["cpu"]) is None

        def create(**more):
            return client.chat.completions.create(**{"model": "tuned", "messages": CHAT, "max_tokens": 12, **more})

        whole = create(n=1, presence_penalty=0)
        assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (expected, "length")
        assert whole.usage.completion_tokens == 12

        *chunks, last = create(stream=True, stream_options={"include_usage": True})
        assert len(chunks) > 3 and "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected
        assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("length", whole.usage.total_tokens)

        cut = create(stop=expected[5:7]).choices[0]
        assert (cut.message.content, cut.finish_reason) == (expected.split(expected[5:7])[0], "stop")

        with create(stream=True, max_tokens=400) as abandoned:
            next(abandoned)
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(lambda _: create().choices[0].message.content, range(3))) == {expected}

        with pytest.raises(openai.BadRequestError, match="frequency_penalty is not supported"):
            create(frequency_penalty=1)
        with pytest.raises(openai.NotFoundError, match="Ask for tuned"):
            create(model="other")
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=url, api_key="wrong").models.list()
    finally:
        server.terminate()
        server.communicate()
    assert server.returncode == 0 and queue.try_lock(["cpu"])


@pytest.mark.usefixtures("warm_start")
def test_the_dashboards_server_is_found_again_answers_its_snippet_and_stops(job, monkeypatch, capsys):
    trained = finished(**{**job, "max_steps": 1})
    monkeypatch.setenv("TUNEBOARD_API_KEY", "sesame")
    started = servers.start_server("tuned", {"port": 0})
    (found,) = servers.running_servers()
    assert (found.name, found.url, found.status) == ("tuned", started.url, "loading")
    port = urlsplit(found.url).port
    with pytest.raises(InputError, match="cannot listen"):
        servers.start_server("tuned", {"port": port})
    with pytest.raises(ExplainedError, match="tuneboard serve has it, for tuned"):
        servers.start_server("tuned", {"port": 0})
    assert not any("sesame" in path.read_text() for path in found.run.path.iterdir())

    capsys.readouterr()
    exec(found.snippet("python", 'it\'s "red"'), {})  # noqa: S102 - it waits in the socket's queue for the model
    answer = capsys.readouterr().out.removesuffix("\n")
    assert answer.startswith(greedy_text(trained, [{"role": "user", "content": 'it\'s "red"'}], 3).rstrip("\ufffd"))
    if os.name == "posix" and shutil.which("curl"):
        printed = subprocess.run(["sh", "-c", found.snippet("curl", 'it\'s "red"')], capture_output=True, check=True)
        assert json.loads(printed.stdout)["choices"][0]["message"]["content"] == answer
    assert [server.status for server in servers.servers()] == ["serving"]

    processes = process_tree(found.run)
    assert found.stop().status == "stopped" and not survivors(processes)
    assert servers.running_servers() == [] and queue.try_lock(["cpu"])


def test_beyond_loopback_a_key_is_required(job, monkeypatch, capsys):
    finished(**job)
    monkeypatch.delenv("TUNEBOARD_API_KEY", raising=False)
    assert main(["serve", "tuned", "--host", "0.0.0.0"]) == 2
    assert "TUNEBOARD_API_KEY" in capsys.readouterr().err
