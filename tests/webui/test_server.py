import sys

import httpx
import psutil
import pytest

from tests.support.dashboard import Dashboard
from tests.support.running import tuneboard


@pytest.fixture
def serve(tmp_path, home, monkeypatch):
    monkeypatch.chdir(home)
    server = Dashboard(tmp_path / "dashboard.log")
    yield server.start
    server.kill()


def test_it_listens_on_loopback_only_is_small_and_serves_no_workspace_file(serve, home):
    (home / "private.txt").write_text("private")
    server = serve()
    process = psutil.Process(server.process.pid)
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert httpx.get(server.url).status_code == 200
    assert httpx.get(server.url, headers={"Host": "elsewhere.example"}).status_code == 400
    for path in (home / "private.txt", "private.txt"):
        assert httpx.get(f"{server.url}/gradio_api/file={path}").status_code == 403
    assert not [region.path for region in process.memory_maps() if "libtorch" in region.path]
    assert process.memory_info().rss < 295 * 2**20


def test_it_starts_on_a_machine_too_busy_to_answer_at_once(tmp_path):
    busy = """
import httpx, runpy
def too_slow(*_, **__): raise httpx.ReadTimeout("")
httpx.head = too_slow
runpy.run_module("tuneboard", run_name="__main__")
"""
    server = Dashboard(tmp_path / "dashboard.log", [sys.executable, "-c", busy]).start()
    try:
        assert "support_tickets" in server.drawn("datasets")
    finally:
        server.kill()


def test_serving_beyond_loopback_needs_a_login():
    assert "TUNEBOARD_AUTH" in tuneboard("webui", "--host", "0.0.0.0", "--no-browser", expect=2).stderr


def test_a_login_guards_the_routes_and_is_never_written(serve, home, monkeypatch):
    monkeypatch.setenv("TUNEBOARD_AUTH", "me:pass:word")
    with httpx.Client(base_url=serve().url) as client:
        call = {"data": [], "fn_index": 0}
        assert client.post("/gradio_api/run/predict", json=call).status_code == 401
        assert client.post("/login", data={"username": "me", "password": "wrong"}).status_code == 400
        assert client.get("/config").status_code == 401
        client.post("/login", data={"username": "me", "password": "pass:word"})
        assert client.get("/config").status_code == 200
    assert not [path for path in home.rglob("*") if path.is_file() and b"pass:word" in path.read_bytes()]
