import subprocess
import sys

import pytest

from tests.support.running import tuneboard
from tests.support.trained_runs import export_here, finished
from tests.support.upload_hub import TOKEN, upload_hub
from tuneboard.cli import main
from tuneboard.config.inference_options import ExportOptions
from tuneboard.config.model_spec import ModelSpec
from tuneboard.evaluation.trained_rows import inherited_rows
from tuneboard.export.job import export_run
from tuneboard.export.verification import verify
from tuneboard.messages import InputError


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with upload_hub(monkeypatch, tmp_path) as server:
        yield server


@pytest.mark.usefixtures("warm_start")
def test_the_command_verifies_in_a_new_process_and_uploads_but_never_overwrites(job, home, hub):
    finished(**job)
    (home / "out").mkdir()
    done = tuneboard("export", "tuned", "--export_dir", home / "out", export_hub_model_id="me/model")
    assert str(home / "out") in done.stdout and "Loaded again as float32" in done.stderr
    assert sorted([*hub.files, "trained_rows.json"]) == sorted(path.name for path in (home / "out").iterdir())
    assert {"model.safetensors", "README.md", "Modelfile", "chat_template.jinja"} <= set(hub.files)
    by_hub_name, by_run = (
        inherited_rows(spec)
        for spec in (ModelSpec(model_name_or_path="me/model"), ModelSpec(model_name_or_path=str(home / "out")))
    )
    assert len(by_run.last) and list(by_hub_name.last) == list(by_run.last)
    assert hub.token == f"Bearer {TOKEN}"
    assert hub.created.get("private") or hub.created.get("visibility") == "private"
    assert not [path for path in home.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]

    hub.tags = []  # as if someone else had made that model
    again = tuneboard("export", "tuned", export_dir="again", export_hub_model_id="me/model", expect=2)
    assert "already holds a model" in again.stderr
    assert not (home / "again").exists()


def test_a_second_upload_replaces_only_the_models_files_and_uses_the_stored_login(job, home, hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    (home / "token").write_text(TOKEN)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(home / "token"))
    trained = finished(**job)
    assert "new version" not in export_here(trained, home / "first", export_hub_model_id="me/model")
    hub.files.append("LICENSE")
    assert "new version" in export_here(
        trained, home / "second", export_hub_model_id="me/model", export_format="adapter"
    )
    uploaded = {path.name for path in (home / "second").iterdir()} - {"trained_rows.json"}
    assert set(hub.files) == {*uploaded, "LICENSE"} and hub.token == f"Bearer {TOKEN}"


def test_an_upload_first_says_who_will_see_which_text(job, home, hub):
    trained, events = finished(**job, default_system="secret \x1b[2J plan"), []
    options = ExportOptions(export_dir="out", export_format="adapter", export_hub_model_id="me/model")
    export_run(trained, options, lambda **event: events.append(event), verify)
    said = " ".join(event["notice"]["text"] for event in events[: events.index({"phase": "writing"})])
    for words in ("private repository me/model", "chats.jsonl", "secret \\u001b[2J plan", job["model_name_or_path"]):
        assert words in said
    assert hub.private and "adapter_model.safetensors" in hub.files
    assert "trained_rows.json" not in hub.files and (home / "out" / "trained_rows.json").is_file()


def test_access_and_visibility_are_checked_before_the_export(job, home, hub):
    trained = finished(**job)
    for hub.role, hub.private, words in [
        ("read", None, "cannot write"),
        ("fineGrained", None, "cannot write"),
        ("fineGrained", True, "cannot write"),
        ("write", False, "is public"),
    ]:
        with pytest.raises(InputError, match=words):
            export_here(trained, home / "out", export_hub_model_id="me/model")
        assert not hub.files and not (home / "out").exists()
    assert "Anyone can see" in export_here(
        trained, home / "out", export_hub_model_id="me/model", export_allow_public=True
    )
    assert "model.safetensors" in hub.files


def test_a_repository_that_became_public_during_the_export_gets_nothing(job, home, hub):
    def publish_then_verify(*arguments):
        hub.private = False
        return verify(*arguments)

    options = ExportOptions(export_dir="out", export_hub_model_id="me/model")
    with pytest.raises(InputError, match="is public"):
        export_run(finished(**job), options, lambda **_: None, publish_then_verify)
    assert not hub.files and (home / "out" / "model.safetensors").is_file()


def test_what_cannot_work_is_refused_by_name(job, home, capsys, monkeypatch):
    finished(**job, finetuning_type="full")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(home / "no token"))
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
