"""However a step is executed, it gives the update of a plain padded loop."""

import pytest
import torch
from safetensors.torch import load_file

from tests.support import plain, tiny
from tests.support.running import DEVICES, logged, notices, row_losses, train_here
from tuneboard import files
from tuneboard.messages import InputError
from tuneboard.model.kernels import fused_layers

pytestmark = pytest.mark.parametrize("device", DEVICES)

EXECUTIONS = {
    "default": {},
    "packed": {"layout": "packed", "share_prefixes": False},
    "padded": {"layout": "padded"},
    "finely split": {"micro_batch_tokens": 1},
    "split and shared": {"micro_batch_tokens": 90},
    "split and padded": {"micro_batch_tokens": 150, "layout": "padded"},
    "checkpointed": {"gradient_checkpointing": True},
}
ALL_FAST = {"fused_head": True, "fast_layers": True}
NO_DROPOUT = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
#: Each family's peculiarity, and how it is expected to run.
FAMILIES = {
    "mistral": ({"sliding_window": 7}, "packed"),
    "qwen2": ({}, "packed"),
    "qwen3": ({"head_dim": 16, "tie_word_embeddings": True}, "packed"),
    "gemma2": (
        {"head_dim": 8, "sliding_window": 9, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0},
        "packed",
    ),
    "gemma3_text": (
        {"head_dim": 8, "sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]},
        "packed",
    ),
    "cohere": ({"logit_scale": 0.3}, "packed"),
    "granite": ({"logits_scaling": 3.0, "attention_multiplier": 0.2}, "packed"),
    "phi": ({}, "packed"),
    "phi3": ({}, "packed"),
    "olmo2": ({}, "packed"),
    "gpt_neox": ({}, "packed"),
    "opt": ({"ffn_dim": 64, "dropout": 0.0}, "packed"),
    "mixtral": ({"num_local_experts": 4}, "packed"),
    "qwen3_moe": ({"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, "packed"),
    "gpt2": (NO_DROPOUT, "packed"),
    **{family: (tiny.HYBRIDS[family], "packed") for family in ("gpt_oss", "lfm2", "qwen3_5_text", "qwen3_next")},
    "bloom": ({}, "padded"),
    "mpt": ({}, "padded"),
    "mamba": ({"state_size": 4}, "padded"),
    "jamba": ({"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "mamba_d_state": 4}, "padded"),
}
#: The plain twin's "all-linear" is refused by peft there, or would leave the experts out.
IN_FULL = ("mamba", "jamba", "mixtral", "qwen3_moe", "qwen3_next")


def assert_same_training(run, job, data_file, device):
    model, expected = plain.train(job, data_file, device)
    assert row_losses(run)["loss"].tolist() == pytest.approx(expected["row_losses"], rel=1e-3)
    assert logged(run, "loss") == pytest.approx(expected["loss"], abs=1e-4)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=1e-3)
    assert logged(run, "lr") == pytest.approx(expected["lr"])
    is_lora = job.get("finetuning_type", "lora") == "lora"
    saved = plain.load(job["model_name_or_path"], run.path) if is_lora else plain.load(run.path)
    batch = plain.pad(plain.read_rows(job["model_name_or_path"], data_file)[:4])
    assert saved(**batch).loss.item() == pytest.approx(model(**batch).loss.item(), abs=1e-4)


@pytest.fixture
def data_file(home, job):
    job["disable_shuffling"] = True
    return home / "data" / "chats.jsonl"


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("execution", EXECUTIONS)
def test_every_execution_matches_the_plain_loop(job, data_file, execution, method, device):
    job.update(finetuning_type=method, weight_decay=0.1, warmup_steps=1, lr_scheduler_type="cosine", learning_rate=3e-3)
    run = train_here("run", device, **job, **EXECUTIONS[execution])
    assert_same_training(run, job, data_file, device)
    assert logged(run, "loss")[-1] < logged(run, "loss")[1]
    chosen = files.read_json(run.train_results)
    assert chosen.items() >= {"layout": "packed", **ALL_FAST, **EXECUTIONS[execution]}.items()
    assert chosen["share_prefixes"] == ("layout" not in EXECUTIONS[execution])


@pytest.mark.parametrize("family", FAMILIES)
def test_model_families_match_by_the_fast_path_or_an_announced_fall_back(job, data_file, tmp_path, family, device):
    config, layout = FAMILIES[family]
    job.update(model_name_or_path=str(tiny.save_model(tmp_path, family, **config)), max_steps=3, optim="sgd")
    job["finetuning_type"] = "full" if family in IN_FULL else "lora"
    if family == "phi":  # its head's bias starts at 0, where leaving it out would not show
        model = plain.load(tmp_path)
        torch.nn.init.normal_(model.lm_head.bias)
        model.save_pretrained(tmp_path)
    run = train_here("run", device, **job)
    assert_same_training(run, job, data_file, device)
    assert files.read_json(run.train_results).items() >= {"layout": layout, **ALL_FAST}.items()
    assert ("cannot be packed" in notices(run)) == (layout == "padded")


def test_an_explicit_layout_that_would_leak_is_refused(job, tmp_path, device):
    job["model_name_or_path"] = str(tiny.save_model(tmp_path, "mamba", **FAMILIES["mamba"][0]))
    with pytest.raises(InputError, match=r"layout packed.*see each other"):
        train_here("run", device, **job, layout="packed")


def test_a_head_that_we_misread_falls_back_to_the_models_own(job, data_file, tmp_path, device):
    # Llama ignores this key, which in other families scales the logits.
    job["model_name_or_path"] = str(tiny.save_model(tmp_path, logit_scale=0.5))
    run = train_here("run", device, **job)
    assert_same_training(run, job, data_file, device)
    assert "chunked head does not suit" in notices(run)


def test_layers_that_we_misread_fall_back_to_the_models_own(job, data_file, monkeypatch, device):
    job["model_name_or_path"] = str(tiny.save_model(data_file.parent / "model", hidden_act="relu"))
    monkeypatch.setattr(fused_layers, "behaves_like", lambda *_: True)
    run = train_here("run", device, **job)
    assert_same_training(run, job, data_file, device)
    assert "fast layers do not suit" in notices(run)
    assert files.read_json(run.train_results).items() >= {"fast_layers": False, "fused_head": True}.items()


def test_longrope_runs_each_example_alone(job, tmp_path, device):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
    model = tiny.save_model(tmp_path, "phi3", rope_parameters=rope, original_max_position_embeddings=40)
    job["model_name_or_path"] = str(model)
    run = train_here("run", device, **job)
    assert "each runs alone" in notices(run)
    assert logged(run, "loss") == logged(train_here("alone", device, **job, micro_batch_tokens=1), "loss")


def test_a_trained_head_and_embedding_match(job, data_file, device):
    job["additional_target"] = "embed_tokens,lm_head"
    assert_same_training(train_here("run", device, **job), job, data_file, device)


def test_loss_does_not_depend_on_the_split_of_very_uneven_rows(job, data_file, device):
    answers = [" ".join(["cat"] * count) for count in (1, 3, 9, 27)]
    turns = [[{"role": "user", "content": "red"}, {"role": "assistant", "content": answer}] for answer in answers]
    tiny.write_rows(data_file, [{"messages": messages} for messages in turns])
    job.update(global_batch_size=4, max_steps=3, optim="sgd", max_grad_norm=0)
    for tokens in (1, 32, 48, 64, 1000):
        run = train_here(f"run{tokens}", device, **job, micro_batch_tokens=tokens)
        assert_same_training(run, job, data_file, device)


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_follows_fp32_and_keeps_fp32_weights(job, data_file, precision, method, device):
    job.update(finetuning_type=method, learning_rate=1e-3)
    run = train_here("run", device, **job, compute_type=precision, val_size=0)
    _, expected = plain.train(job, data_file, device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], rel=0.01)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=0.05)
    assert files.read_json(run.train_results).items() >= {"share_prefixes": True, "skipped_steps": 0}.items()
    (weights,) = run.path.glob("*.safetensors")
    assert {tensor.dtype for tensor in load_file(weights).values()} == {torch.float32}
