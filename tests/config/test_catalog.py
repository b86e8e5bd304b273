import re

import pytest
from transformers.models.auto import modeling_auto

from tuneboard.compat.settings import to_settings
from tuneboard.config import catalog, services
from tuneboard.config.resolve import model_location
from tuneboard.messages import InputError

pytestmark = pytest.mark.usefixtures("no_outside_host")


def test_every_model_is_one_that_transformers_can_build():
    assert len(catalog.models()) >= 60
    for model in catalog.models():
        sighted = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        assert model.architecture in (sighted if model.images else modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
        assert model.images == (model.architecture in sighted)
        assert re.fullmatch(r"[\d.]+[MB](-A\d+B)?", model.size)
        for name in filter(None, (model.huggingface, model.modelscope, model.openmind)):
            assert model_location(name) == name
        assert catalog.find(model.huggingface) is model is catalog.find(model.llamaboard or model.huggingface)


@pytest.mark.parametrize(
    ("hub", "name", "expected"),
    [
        ("huggingface", "Qwen3-4B-Thinking", "Qwen/Qwen3-4B"),
        ("modelscope", "google/gemma-3-1b-it", "LLM-Research/gemma-3-1b-it"),
        ("openmind", "Qwen2-7B-Instruct", "LlamaFactory/Qwen2-7B-Instruct"),
        ("openmind", "Qwen3-4B-Thinking", "Qwen/Qwen3-4B"),
        ("modelscope", "somebody/else", "somebody/else"),
    ],
)
def test_a_name_becomes_the_hubs_own(hub, name, expected):
    assert catalog.id_on(hub, name) == expected


def test_the_setting_wins_then_the_switches_then_llamaboards_file(home, monkeypatch):
    for switch in ("USE_MODELSCOPE_HUB", "USE_OPENMIND_HUB"):
        monkeypatch.setenv(switch, "0")
    auto = to_settings({})
    assert (services.chosen_hub(auto), services.cache_folder(auto)) == ("huggingface", None)
    (home / "llamaboard_cache").mkdir()
    (home / "llamaboard_cache" / "user_config.yaml").write_text("hub_name: modelscope\ncache_dir: kept\n")
    assert (services.chosen_hub(auto), services.cache_folder(auto)) == ("modelscope", str(home / "kept"))
    monkeypatch.setenv("USE_OPENMIND_HUB", "True")
    assert services.chosen_hub(auto) == "openmind"
    monkeypatch.setenv("USE_MODELSCOPE_HUB", "1")
    assert services.chosen_hub(auto) == "modelscope"
    own = to_settings({"hub_name": "huggingface", "cache_dir": "mine"})
    assert (services.chosen_hub(own), services.cache_folder(own)) == ("huggingface", str(home / "mine"))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("none", []),
        (["wandb", "none"], []),
        (None, []),
        ("mlflow, tensorboard,mlflow", ["tensorboard", "mlflow"]),
        ("all", ["tensorboard", "wandb", "mlflow"]),
    ],
)
def test_what_report_to_means(given, meant):
    assert services.chosen_trackers(to_settings({"report_to": given})) == meant


def test_another_tracker_is_refused_by_name():
    with pytest.raises(InputError, match=r"cannot be swanlab\. Choose among tensorboard"):
        to_settings({"report_to": "wandb,swanlab"})
