"""Nothing here reaches a hub: the kernels library's downloads are replaced by a note that one was tried."""

import os
import subprocess
import sys

import pytest
import torch
from transformers.integrations import hub_kernels

from tests.model.specs import spec_of
from tests.support import tiny
from tuneboard import files
from tuneboard.messages import InputError
from tuneboard.model.loading import load_model


@pytest.fixture
def downloads(monkeypatch):
    tried = []

    def download(*arguments, **_):
        tried.append(arguments)
        raise ConnectionError("no network: the publisher is unverified, pass trust_remote_code=True")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("kernels.LayerRepository.load", download)
    # The branch that a GPU takes: transformers picks its kernels by the type of the model's device.
    monkeypatch.setattr(hub_kernels, "get_device_type", lambda *_: "cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_, **__: (9, 0))
    monkeypatch.setenv("USE_HUB_KERNELS", "0")
    return tried


def load(folder):
    return load_model(spec_of({"model_name_or_path": str(folder)}), torch.float32, torch.device("cpu"))


@pytest.mark.parametrize(("given", "seen"), [({}, "0"), ({"USE_HUB_KERNELS": "1"}, "1")])
def test_every_process_starts_with_hub_kernels_off_unless_the_user_asks(given, seen):
    environment = {name: value for name, value in os.environ.items() if name != "USE_HUB_KERNELS"} | given
    command = [sys.executable, "-c", "import os, tuneboard; print(os.environ['USE_HUB_KERNELS'])"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == seen


def test_a_local_model_loads_on_the_cuda_branch_without_a_download(tiny_model, downloads, monkeypatch):
    assert not load(tiny_model).use_kernels and not downloads
    monkeypatch.setenv("USE_HUB_KERNELS", "1")
    try:
        load(tiny_model)
    except InputError as error:
        assert "code of its own" not in str(error)
    assert downloads


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
@pytest.mark.parametrize("attention", ["kernels-community/flash-attn2", "flash_attention_2"])
def test_a_models_config_cannot_ask_for_a_kernel(tmp_path, downloads, key, attention):
    path = tiny.save_model(tmp_path) / "config.json"
    files.write_json(path, {**files.read_json(path), key: attention})
    assert load(tmp_path).config._attn_implementation == "sdpa"


def test_a_quantized_format_that_needs_a_kernel_says_how_to_allow_it(tiny_model, downloads):
    load(tiny_model)
    with pytest.raises(InputError, match=r"gpt-oss-triton-kernels.*USE_HUB_KERNELS=1"):
        hub_kernels.get_kernel("kernels-community/gpt-oss-triton-kernels", version=1)


def test_mlflow_reports_nothing_whichever_library_imports_it():
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", "import os, tuneboard; print(os.environ['MLFLOW_DISABLE_TELEMETRY'])"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == "true"
