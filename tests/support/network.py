"""Fixtures that keep a test on this machine, and give it a hub of its own."""

import socket
import socketserver
import sys
import threading
from contextlib import contextmanager

import pytest
from huggingface_hub import close_session, constants

from tests.support.mock_hub import MockHub
from tuneboard.config.endpoints import is_loopback


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def no_outside_host(monkeypatch):
    """Stop any request for another machine, and fail the test. Child processes meet a proxy that passes on none."""
    asked, look_up = [], socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if not is_loopback(host):
            asked.append(host)
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with serving(socketserver.TCPServer(("127.0.0.1", 0), lambda client, *_: asked.append(client.recv(200)))) as proxy:
        address = f"http://127.0.0.1:{proxy.server_address[1]}"
        for name, value in {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        close_session()  # Hugging Face's client reads the proxy once
        yield
        close_session()
    assert not asked, asked


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Start a mock hub. Every client, here and in child processes, sees only it and has empty caches."""
    with serving(MockHub()) as server:
        variables = {
            "HF_ENDPOINT": server.url,
            "HF_HOME": tmp_path / "hf",
            "HF_HUB_CACHE": tmp_path / "hf" / "hub",
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
            "MODELSCOPE_ENDPOINT": server.url,
            "MODELSCOPE_HOME": tmp_path / "ms",
            "MODELSCOPE_CACHE": tmp_path / "ms" / "hub",
            "MODELSCOPE_DOWNLOAD_INTRA_CLOUD": False,
            "OPENMIND_HUB_ENDPOINT": server.url.replace("http", "https"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        for name in ("HF_TOKEN", "MODELSCOPE_API_TOKEN", "USE_MODELSCOPE_HUB", "USE_OPENMIND_HUB"):
            monkeypatch.delenv(name, raising=False)
        # This process has read the variables already.
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        old_home, old_endpoint = constants.HF_HOME, constants.ENDPOINT
        for name, value in list(vars(constants).items()):
            if name in variables:
                new = variables[name]
                monkeypatch.setattr(constants, name, new if isinstance(new, bool) else str(new))
            elif isinstance(value, str) and value.startswith((old_home, old_endpoint)):
                moved = value.replace(old_home, str(variables["HF_HOME"])).replace(old_endpoint, server.url)
                monkeypatch.setattr(constants, name, moved)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        if "modelscope_hub" in sys.modules:
            sys.modules["modelscope_hub"].set_default_config(None)
        monkeypatch.setattr("tuneboard.hub.models._fetched", {})
        yield server
        server.flowing.set()
