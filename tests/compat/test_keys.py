import json
import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tuneboard.cli import main
from tuneboard.compat.config_files import parse_arguments
from tuneboard.compat.keys import ACTIONS, TRANSLATIONS, known_keys, review
from tuneboard.compat.settings import merge, to_settings
from tuneboard.compat.tables import table
from tuneboard.config.resolve import resolve
from tuneboard.config.schema import Settings
from tuneboard.config.values import changed_values, to_values
from tuneboard.launch import commands
from tuneboard.messages import InputError

RECORD = "saves/SmolLM2-135M-Instruct/lora/run1/training_args.yaml"
FOREIGN = sorted(known_keys() - set(Settings.model_fields))


def config_json(capsys, *words, expect=0):
    assert main(["config", *map(str, words), "--json"]) == expect
    return json.loads(capsys.readouterr().out)


def test_their_record_resolves_with_every_key_accounted_for(moved_in, capsys):
    answer = config_json(capsys, RECORD, "bf16=true", "lora_rank=4")
    expected = {"global_batch_size": 2, "compute_type": "bf16", "lora_rank": 4, "lora_alpha": 16, "report_to": None}
    assert answer["settings"].items() >= expected.items()
    assert (list(answer["translated"]), answer["unsupported"]) == (["bf16"], {})
    assert set(answer["ignored"]) == {
        "flash_attn",
        "include_num_input_tokens_seen",
        "plot_loss",
        "preprocessing_num_workers",
    }


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("pure_bf16=true bf16=True", {"compute_type": "bf16"}),
        ("--fp16 seed=1", {"compute_type": "fp16", "seed": 1}),
        ("bf16=true compute_type=fp32", {"compute_type": "fp32"}),
        ("bf16=false use_kt=off kt_weight_path=a label_smoothing_factor=0.0 quantization_method=hqq", {}),
        ("disable_gradient_checkpointing=true", {"gradient_checkpointing": False}),
        ("optim=adamw_torch use_muon=true", {"optim": "muon"}),
        ("badam_verbose=2 apollo_scale_front=true", {}),
        (
            "finetuning_type=full optim=galore_adafactor_layerwise optim_target_modules=attn,mlp galore_scale=3",
            {"finetuning_type": "full", "optim": "adafactor", "use_galore": True, "galore_layerwise": True}
            | {"galore_target": "attn,mlp", "galore_rank": 128, "galore_scale": 3},
        ),
        (
            "finetuning_type=full optim_args=rank=1,update_proj_gap=9 optim=apollo_adamw"
            " optim_target_modules=all-linear",
            {"finetuning_type": "full", "use_apollo": True}
            | {"apollo_rank": 1, "apollo_update_interval": 9, "apollo_scale": 1},
        ),
        ("optim=paged_adamw_8bit", {"optim": "adamw_8bit"}),
        ("packing=false neat_packing=true", {"packing": True}),
        ("stage=pt", {"stage": "pt", "packing": True}),
        ("stage=pt packing=false", {"stage": "pt"}),
        ("warmup_steps=0.1", {"warmup_ratio": 0.1}),
        ("val_size=2 evaluation_strategy=steps logging_steps=7", {"val_size": 2, "logging_steps": 7, "eval_steps": 7}),
        ("save_strategy=epoch eval_strategy=no", {"save_steps": "epoch"}),
        ("save_strategy=no save_only_model=true", {"save_total_limit": 1, "save_only_model": True}),
        ("use_mca=true finetuning_type=full", {"backend": "megatron", "finetuning_type": "full"}),
        ("fsdp=[full_shard,auto_wrap]", {"backend": "fsdp2"}),
        ("template=qwen3_nothink", {"template": "qwen3_nothink", "enable_thinking": False}),
        ("report_to=true new_special_tokens=<a>", {"report_to": "all", "add_special_tokens": "<a>"}),
    ],
)
def test_their_keys_mean_the_same_and_the_record_reads_back(words, expected):
    settings = to_settings(parse_arguments(words.split()))
    assert changed_values(settings) == expected
    assert to_settings(to_values(settings)) == settings


def test_a_later_layer_wins_whichever_name_it_uses():
    assert to_settings(merge({"bf16": "true"}, {"fp16": "true"})).compute_type == "fp16"
    assert to_settings(merge({"use_muon": "true"}, {"optim": "sgd"})).optim == "sgd"
    assert to_settings(merge({"save_strategy": "epoch"}, {"save_steps": "3"})).save_steps == 3
    assert resolve(to_settings(merge({"neat_packing": "true"}, {"global_batch_size": "4"}))).tokens_per_step is None


def test_the_preview_of_unpacked_pre_training_says_so():
    assert "--packing false" in commands.preview(to_settings({"stage": "pt", "packing": False}), "bash")


def test_all_that_is_refused_is_named_with_an_alternative_and_nothing_starts(job, home, capsys):
    words = ["use_kt=true", "reward_model_type=api", "fp8=true", "plot_los=true", "optim=lion_8bit"]
    assert list(config_json(capsys, *words, expect=2)["unsupported"]) == [
        *("use_kt", "reward_model_type", "plot_los", "optim", "fp8")
    ]
    assert main(["train", *(f"{key}={value}" for key, value in job.items()), *words]) == 2
    said = capsys.readouterr().err
    for part in ("use_kt is not", "offload: weights", "FILE.py", "mean plot_loss?", "optim: adamw_8bit"):
        assert part in said
    assert not (home / "saves").exists()


@pytest.mark.parametrize(
    "words",
    [
        *("bf16=true fp16=true", "bf16=maybe", "save_strategy=often", "do_train=false", "save_strategy=best"),
        *('lr_scheduler_kwargs={"min_lr":0.1}', "accelerator_config=theirs.json", "hyper_parallel_args=theirs.json"),
    ],
)
def test_a_wrong_value_of_theirs_is_refused_by_name(words):
    with pytest.raises(InputError, match=words.partition("=")[0]):
        to_settings(parse_arguments(words.split()))


def test_accelerates_options_are_ignored_only_if_they_leave_the_batch_alone():
    assert list(review({"accelerator_config": {"dispatch_batches": "false"}}).ignored) == ["accelerator_config"]
    assert list(review({"accelerator_config": {"split_batches": "true"}}).unsupported) == ["accelerator_config"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for nvidia-smi is a shell script")
@pytest.mark.parametrize(
    ("words", "variables", "batch"),
    [
        ([RECORD], {}, 8),
        ([RECORD.replace("training_args", "llamaboard_config")], {}, 8),
        ([RECORD], {"CUDA_VISIBLE_DEVICES": "1,3"}, 4),
        ([RECORD], {"NPROC_PER_NODE": "3"}, 6),
        ([RECORD], {"NNODES": "2"}, 16),
        ([RECORD, "finetuning_type=full", "tensor_model_parallel_size=2"], {}, 4),
        ([RECORD, "devices=0"], {}, 2),
        ([RECORD, "use_cpu=true"], {}, 2),
        (["per_device_train_batch_size=2"], {}, 2),
    ],
)
def test_their_file_gets_the_batch_of_every_visible_gpu(
    moved_in, tmp_path, monkeypatch, capsys, words, variables, batch
):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\n" + "".join(f"echo '{n}, GPU-{n}, 1024, Card'\n" for n in range(4)))
    program.chmod(0o755)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name, value in {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", **variables}.items():
        monkeypatch.setenv(name, value)
    assert config_json(capsys, *words)["settings"]["global_batch_size"] == batch


def test_megatron_bridge_is_refused_by_name():
    found = review({"use_megatron_bridge": True, "mixed_precision": "bf16_mixed", "export_hf_on_finish": True})
    assert "backend: megatron" in found.unsupported["use_megatron_bridge"].text()
    assert "compute_type" in found.unsupported["mixed_precision"].text()
    assert list(found.ignored) == ["export_hf_on_finish"]


def test_each_key_is_listed_once():
    keys = table("keys")
    lists = [*keys["ignored"].values(), *keys["only_with"].values(), keys["refused"], keys["renamed"]]
    counts = Counter(key for listed in (*lists, TRANSLATIONS, ACTIONS, Settings.model_fields) for key in listed)
    assert [key for key, count in counts.items() if count > 1] == []


@given(
    st.dictionaries(st.sampled_from(FOREIGN), st.sampled_from(["true", "false", "0", "1", 2, "null", ["x"], {"a": 1}]))
)
def test_no_key_is_dropped_without_a_reason(values):
    try:
        found = review(values)
    except InputError:
        return
    explained = {*found.translated, *found.ignored, *found.unsupported, *ACTIONS, *table("keys")["renamed"]}
    assert set(values) <= explained
    assert set(found.values) <= set(Settings.model_fields)
    assert all(message.text() for message in (*found.notices(), *found.ignored.values(), *found.unsupported.values()))


def test_a_secret_is_never_printed(capsys):
    words = [f"{key}=s3cret" for key in table("keys")["ignored"]["secret"]]
    for more, status in (([], 0), (["--json"], 0), (["swanlab_api_ky=s3cret"], 2)):
        assert main(["config", *words, *more]) == status
        printed = "".join(capsys.readouterr())
        assert "swanlab_api_key" in printed
        assert "s3cret" not in printed
