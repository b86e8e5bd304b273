"""OpenMind's client pins another `requests` than the lock has, so this runs only where the extra is installed."""

import shutil
import ssl
import subprocess
from importlib.util import find_spec

import pytest
from huggingface_hub import constants

from tests.ecosystem.mock_hub import TOKEN, files_of
from tests.ecosystem.test_hubs import chosen, load, same_weights
from tuneboard.data.hub import download
from tuneboard.messages import InputError


@pytest.mark.skipif(not (find_spec("openmind_hub") and shutil.which("openssl")), reason="needs the extra and openssl")
def test_openmind_through_its_own_client(hub, tiny_model, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # the client speaks nothing else
    context.load_cert_chain(certificate, key)
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("USE_OPENMIND_HUB", "1")
    hub.repos["LlamaFactory/Qwen2-7B-Instruct"] = {"main": {**files_of(tiny_model), "pytorch_model.bin": b"spare"}}
    hub.gated = set(hub.repos)
    settings = chosen("auto", model_name_or_path="Qwen/Qwen2-7B-Instruct", cache_dir=str(tmp_path / "models"))

    with pytest.raises(InputError, match=r"fetched from OpenMind\. Check its spelling"):
        load(chosen("auto", model_name_or_path="nobody/nothing"))
    with pytest.raises(InputError, match=r"is gated.*OPENMIND_HUB_TOKEN"):
        load(settings)
    monkeypatch.setenv("OPENMIND_HUB_TOKEN", TOKEN)
    heard = []
    download(settings, lambda *counts: heard.append(counts))
    assert heard[-1] == ((tiny_model / "model.safetensors").stat().st_size,) * 2
    assert same_weights(load(settings), tiny_model) and "pytorch_model.bin" not in hub.sent

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests = 0
    assert same_weights(load(settings), tiny_model) and hub.requests == 0
