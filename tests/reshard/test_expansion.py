"""LLaMA Pro: the expanded model is the original until it is trained, and only its new blocks are trained."""

import re

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForImageTextToText

import tuneboard
from tests.support import plain, tiny, vision
from tests.support.mock_hub import files_of
from tests.support.running import DEVICES, logged, train_here
from tuneboard import files
from tuneboard.cli import main
from tuneboard.compat.forms import flat_keys
from tuneboard.compat.settings import to_settings
from tuneboard.config.model_spec import ModelSpec
from tuneboard.evaluation.trained_rows import TrainedRows, inherited_rows
from tuneboard.messages import InputError
from tuneboard.reshard.expansion import expand

FOUR = {"num_hidden_layers": 4}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
FAMILIES = {
    "llama": {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    "qwen2": {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 2},
    "gemma3_text": {"head_dim": 8, "sliding_window": 5, "sliding_window_pattern": 2},
    "smollm3": {"no_rope_layer_interval": 2},
    "qwen3_moe": {**EXPERTS, "mlp_only_layers": [1]},
    "gpt_oss": tiny.HYBRIDS["gpt_oss"],
    "gpt2": {},
    **{
        family: {**tiny.HYBRIDS[family], "layer_types": tiny.HYBRIDS[family]["layer_types"] + [kind] * 2}
        for family, kind in (("qwen3_5_text", "linear_attention"), ("lfm2_moe", "conv"))
    },
}
IDS = torch.arange(5, 65)[None]
PRO = {"use_llama_pro": True, "freeze_trainable_layers": 2}


def expanded(folder, family="llama", num_expand=2, **config):
    source = tiny.save_model(folder / "source", family, **{**FOUR, **config})
    expand(ModelSpec(model_name_or_path=str(source)), folder / "pro", num_expand)
    return folder / "pro"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_expanded_model_computes_the_same(tmp_path, family):
    model, original = plain.load(expanded(tmp_path, family, **FAMILIES[family])), plain.load(tmp_path / "source")
    assert model.config.num_hidden_layers == 6
    torch.testing.assert_close(model(IDS).logits, original(IDS).logits, rtol=0, atol=1e-5)


@pytest.mark.parametrize("weights", [".", "checkpoint-3"])
def test_the_expanded_model_still_knows_its_trained_rows(tmp_path, weights):
    source = tiny.save_model(tmp_path / "run" / weights)
    TrainedRows(np.array([7])).write(tmp_path / "run")
    TrainedRows(np.array([8])).append_streamed(tmp_path / "run")
    expand(ModelSpec(model_name_or_path=str(source)), tmp_path / "pro", 1)
    assert inherited_rows(ModelSpec(model_name_or_path=str(tmp_path / "pro"))).last.tolist() == [7, 8]


def test_the_blocks_of_a_vision_models_decoder_are_expanded(tmp_path):
    source = vision.save_vision_model(tmp_path / "source", "qwen2_vl")
    expand(ModelSpec(model_name_or_path=str(source)), tmp_path / "pro", 1)
    model, original = (AutoModelForImageTextToText.from_pretrained(tmp_path / name) for name in ("pro", "source"))
    assert len(model.get_decoder().layers) == len(original.get_decoder().layers) + 1
    torch.testing.assert_close(model.model.visual.state_dict(), original.model.visual.state_dict())
    assert {path.name for path in source.iterdir()} == {path.name for path in (tmp_path / "pro").iterdir()}


@pytest.mark.parametrize(
    ("family", "num_expand", "config", "words"),
    [
        ("llama", 3, {}, "Choose from: 1, 2, 4"),
        ("gpt2", 2, {"scale_attn_by_inverse_layer_idx": True}, "would change.*differ"),
        ("qwen3_moe", 2, {**EXPERTS, "decoder_sparse_step": 2}, "would change"),
        ("openai-gpt", 2, {}, "would change.*block 2"),  # It normalizes after adding to the residual stream.
    ],
)
def test_a_model_that_would_change_is_not_written(tmp_path, family, num_expand, config, words):
    with pytest.raises(InputError, match=words):
        expanded(tmp_path, family, num_expand, **config)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.usefixtures("no_outside_host")
def test_the_function_expands_a_hubs_model_and_the_command_refuses_bad_input(hub, job, home, tiny_model, capsys):
    hub.repos["some/model"] = {"main": files_of(tiny_model)}
    folder = tuneboard.expand("some/model", output_dir="models/pro", num_expand=2)
    assert AutoConfig.from_pretrained(folder).num_hidden_layers == 4
    assert {path.name for path in folder.iterdir()} == {path.name for path in tiny_model.iterdir()}
    assert "freeze_trainable_layers: 2" in capsys.readouterr().err

    adapter = train_here("run", **{**job, "max_steps": 1}).path
    for words, problem in (
        (["--model_name_or_path", tiny_model, "--output_dir", folder, "--num_expand", 1], "never overwrites"),
        ([tiny_model, "--output_dir", "other"], "num_expand needs a value"),
        ([tiny_model, "--output_dir", "other", "--num_expand", 0], "num_expand"),
        ([tiny_model, "--output_dir", tiny_model / "inside", "--num_expand", 1], "inside the source"),
        ([adapter, "--output_dir", "other", "--num_expand", 1], "Merge it first"),
    ):
        assert main(["expand", *map(str, words)]) == 2
        assert problem in capsys.readouterr().err


def blocks_in(names):
    return {int(re.search(r"layers\.(\d+)\.", name)[1]) for name in names}


@pytest.mark.parametrize("device", DEVICES)
def test_freeze_tuning_is_the_plain_loop_on_the_new_blocks_and_resumes(job, home, monkeypatch, device):
    job.update(PRO, model_name_or_path=str(expanded(home)), finetuning_type="freeze", disable_shuffling=True)
    job.update(optim="sgd", learning_rate=0.5, max_steps=3, lr_scheduler_type="constant")
    train_here("run", device, **{**job, "max_steps": 2})
    run = train_here("run", device, **job)

    twin = plain.load(job["model_name_or_path"]).requires_grad_(False)
    for index in (2, 5):
        twin.model.layers[index].requires_grad_(True)
    saved = plain.load(run.path)
    monkeypatch.setattr(plain, "load", lambda _: twin)
    _, expected = plain.train(job, home / "data" / "chats.jsonl", device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], abs=1e-4)
    torch.testing.assert_close(saved.state_dict(), twin.state_dict(), rtol=0, atol=2e-5)
    results = files.read_json(run.train_results)
    assert (results["layout"], results["fused_head"], results["fast_layers"]) == ("packed", True, True)


@pytest.mark.parametrize(
    ("family", "config", "values"),
    [
        ("llama", {}, {"quantization_bit": 4}),
        ("llama", {}, {"lora_target": "q_proj,o_proj"}),
        ("qwen2_moe", {**EXPERTS, "shared_expert_intermediate_size": 16, "num_hidden_layers": 8}, {}),
    ],
)
def test_lora_adapts_only_the_new_blocks(job, home, family, config, values):
    count = config.get("num_hidden_layers", 4) // 2
    job.update(PRO, **values, model_name_or_path=str(expanded(home, family, count, **config)))
    run = train_here("run", **{**job, "freeze_trainable_layers": count, "max_steps": 2})
    adapter = load_file(run.path / "adapter_model.safetensors")
    assert blocks_in(adapter) == set(range(2, 3 * count, 3))
    assert all(weight.any() and weight.isfinite().all() for weight in adapter.values())
    assert any(".experts." in name for name in adapter) == (family != "llama")
    loaded = plain.load(job["model_name_or_path"], run.path)
    assert sum("lora_" in name for name in loaded.state_dict()) == len(adapter)


@pytest.mark.parametrize(("switch", "layers"), [(True, 8), (False, None)])
def test_a_saved_lora_form_passes_the_number_of_new_blocks_on(switch, layers):
    saved = {"top.finetuning_type": "lora", "train.use_llama_pro": switch, "train.freeze_trainable_layers": 8}
    assert flat_keys(saved, "model").get("freeze_trainable_layers") == layers


def test_settings_under_which_the_new_blocks_could_not_learn_are_refused(job, home):
    for values in ({"finetuning_type": "full"}, {"finetuning_type": "oft"}, {"use_dora": True}, {"pissa_init": True}):
        with pytest.raises(InputError, match="use_llama_pro"):
            to_settings({**PRO, **values})
    job.update(PRO, model_name_or_path=str(expanded(home)))
    cases = [
        ({"lora_target": "q_proj,v_proj"}, "lora_target leaves out"),
        ({"lora_target": "lm_head,o_proj"}, "lm_head"),
        ({"finetuning_type": "freeze", "freeze_trainable_modules": "q_proj"}, "freeze_trainable_modules leaves out"),
        ({"freeze_trainable_layers": 4}, "does not divide the model's 6 layers"),
    ]
    for number, (values, words) in enumerate(cases):
        with pytest.raises(InputError, match=words):
            train_here(f"run{number}", **{**job, **values})
