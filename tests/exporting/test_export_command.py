import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.support.running import TUNEBOARD, survivors, tuneboard, wait_until
from tests.support.shipping import finished
from tuneboard.cli import main

TOKEN = "hf_only_for_this_test"


class Hub(BaseHTTPRequestHandler):
    """As much of the hub's API as an upload of small files needs."""

    def do_GET(self):
        if self.path == "/api/whoami-v2":
            self.reply({"name": "me"})
        elif self.server.files and self.path.startswith("/api/models/me/model/tree/"):
            self.reply([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in self.server.files])
        else:
            self.reply({"error": "Repository not found"}, 404, "RepoNotFound")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            self.server.created = json.loads(body)
            self.reply({"url": f"{self.server.url}/me/model"})
        elif "/preupload/" in self.path:
            asked = json.loads(body)["files"]
            self.reply({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in asked]})
        elif "/commit/" in self.path:
            self.server.token = self.headers["Authorization"]
            lines = map(json.loads, body.splitlines())
            self.server.files = [line["value"]["path"] for line in lines if line["key"] == "file"]
            self.reply({"commitUrl": f"{self.server.url}/me/model/commit/0", "commitOid": "0"})
        else:
            self.reply({})

    def reply(self, body, status=200, code=""):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path))  # the client caches some answers, which must not reach the real cache
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url, server.files = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


@pytest.mark.thorough
def test_the_command_verifies_in_a_new_process_and_uploads_but_never_overwrites(job, home, hub):
    finished(**job)
    (home / "out").mkdir()
    done = tuneboard("export", "tuned", "--export_dir", home / "out", export_hub_model_id="me/model")
    assert str(home / "out") in done.stdout and "Loaded again as float32" in done.stderr
    assert sorted(hub.files) == sorted(path.name for path in (home / "out").iterdir())
    assert {"model.safetensors", "README.md", "Modelfile", "chat_template.jinja"} <= set(hub.files)
    assert hub.token == f"Bearer {TOKEN}"
    assert hub.created.get("private") or hub.created.get("visibility") == "private"
    assert not [path for path in home.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]

    again = tuneboard("export", "tuned", export_dir="again", export_hub_model_id="me/model", expect=2)
    assert "already holds a model" in again.stderr
    assert not (home / "again").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.thorough
def test_an_interrupted_export_leaves_no_file_and_no_process(job, home, how):
    finished(**job)
    command = subprocess.Popen([*TUNEBOARD, "export", "tuned", "export_dir=exports/out"], stderr=subprocess.PIPE)
    wait_until(
        lambda: len(psutil.Process(command.pid).children(recursive=True)) == 2 and list(home.glob("exports/*/*/*"))
    )
    processes = psutil.Process(command.pid).children(recursive=True)
    command.send_signal(getattr(signal, how))
    assert b"Traceback" not in command.communicate()[1]
    wait_until(lambda: not survivors(processes))
    assert list((home / "exports").iterdir()) == []


def test_what_cannot_work_is_refused_by_name(job, home, capsys, monkeypatch):
    finished(**job, finetuning_type="full")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("PATH", str(home))
    for words, expected in {
        "": "--export_dir",
        "--export_dir": "needs a value",
        "export_dir=data": "never overwrites",
        "export_dir=data/chats.jsonl/out": "cannot be made",
        "export_dir=out export_format=onnx": "merged, adapter, gguf",
        "export_dir=out export_format=adapter": "has no adapter",
        "export_dir=out gguf_type=q8_0": "export_format: gguf",
        "export_dir=out export_format=gguf gguf_type=q4_k_m": "llama-quantize",
        "export_dir=out --export_sise 2": "Did you mean export_size",
        "export_dir=out export_hub_model_id=model": "owner/name",
        "export_dir=out export_hub_model_id=me/model": "HF_TOKEN",
    }.items():
        assert main(["export", "tuned", *words.split()]) == 2
        assert expected in capsys.readouterr().err
    assert not (home / "out").exists()


@pytest.mark.parametrize("command", ["export", "chat", "serve"])
def test_help_loads_no_torch(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tuneboard", command, "--help"], capture_output=True
    )
    assert done.returncode == 0 and b"key=value" in done.stdout
    assert b"torch" not in done.stderr
