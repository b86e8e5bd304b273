import json
import os
import shutil
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from transformers import AutoConfig

import tuneboard
from tests.support import tiny
from tests.support.running import DEVICES, flags, train_here
from tuneboard import files
from tuneboard.cli import main
from tuneboard.compat.settings import to_settings
from tuneboard.config.cards import CARDS, COMMON, find_card
from tuneboard.launch import devices
from tuneboard.messages import InputError
from tuneboard.model.flops import Flops
from tuneboard.model.kernels.chunked_cross_entropy import scratch_bytes
from tuneboard.preflight import calibration
from tuneboard.preflight.report import Loaded, run_preflight
from tuneboard.runs.quote import Quote, SupersededError, changes_learning, promises

GIB = 2**30
LLAMA_8B = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32}
LLAMA_70B = {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64}
QWEN_235B = {"hidden_size": 4096, "moe_intermediate_size": 1536, "num_hidden_layers": 94, "num_attention_heads": 64}
QWEN_235B |= {"num_experts": 128, "num_experts_per_tok": 8, "head_dim": 128}


@pytest.fixture
def calibrating(monkeypatch):
    """Turn calibration on, and keep the other tests' processes from counting as a disturbance."""
    monkeypatch.delenv("TUNEBOARD_CALIBRATE")
    monkeypatch.setattr(calibration, "_FOREIGN_CORES", 1e6)
    monkeypatch.setattr(calibration, "_MOST_STEPS", 3)


@pytest.fixture
def weightless(home, tmp_path):
    """Return the settings of a run on a large model of which there is only a config and a tokenizer."""

    def weightless(sizes, family="llama", rows=32):
        common = {"vocab_size": 128_256, "num_key_value_heads": 8, "max_position_embeddings": 8192, "eos_token_id": 2}
        AutoConfig.for_model(family, dtype="bfloat16", **common, **sizes).save_pretrained(tmp_path)
        tiny.make_tokenizer().save_pretrained(tmp_path)
        words = (tiny.WORDS[number % len(tiny.WORDS)] for number in range(rows))
        data = [{"prompt": f"{number} {word}", "response": f"{word} " * 500} for number, word in enumerate(words)]
        dataset = tiny.write_rows(home / "long.jsonl", data)
        return {"model_name_or_path": str(tmp_path), "dataset": str(dataset), "max_steps": 100, "global_batch_size": 16}

    return weightless


def quoter(values):
    return run_preflight(to_settings(values)).quoter


def measurements(home):
    return sorted((home / "llamaboard_cache" / "calibrations").glob("*"))


def test_cards_are_found_by_their_usual_names_or_by_size():
    names = {"t4": "T4", "Tesla T4": "T4", "4090": "RTX 4090", "NVIDIA GeForce RTX 4090": "RTX 4090"}
    names |= {"A100": "A100 40GB", "a100-80gb": "A100 80GB", "NVIDIA A100-SXM4-80GB": "A100 80GB"}
    names |= {"NVIDIA A100 80GB PCIe": "A100 80GB", "NVIDIA H100 80GB HBM3": "H100", "h100 pcie": "H100 PCIe"}
    assert {name: find_card(name).name for name in names} == names
    assert all(find_card(card.name) is card for card in CARDS) and set(COMMON) <= {card.name for card in CARDS}
    sized = find_card("24 GiB")
    assert (sized.name, sized.mebibytes, sized.has_bf16) == ("24GB", 24 * 1024, True)
    assert sized.teraflops_16_bit < sized.fastest.teraflops_16_bit and find_card(sized.name) == sized
    for unknown in ("", "0GB", "24", "T4 80GB", "H9000", "GB"):
        with pytest.raises(InputError, match="such as 24GB"):
            find_card(unknown)


def test_the_command_quotes_a_gpu_from_the_config_alone(weightless, home, capsys, calibrating):
    values = weightless(LLAMA_8B)
    assert main(["check", "--json", "--gpu", "A100-80GB", *flags(values)]) == 0
    report = json.loads(capsys.readouterr().out)
    low, high = report["estimated_seconds_range"]
    assert report["fits"] and report["time_source"] == "estimate" and low < report["estimated_seconds"] < high
    assert 15 * GIB < report["memory_bytes"] < report["available_bytes"] == 79 * GIB
    assert report["download_bytes"] == pytest.approx(2 * 8.03e9, rel=0.01)
    # LoRA takes four operations for each weight and token, and no card is faster than its figures.
    tokens = report["tokens"] / 32 * 16 * 100
    assert 4 * 7.5e9 * tokens / 312e12 < low < high < 10 * low

    assert main(["check", "--gpu", "12GB", *flags(values)]) == 0
    text = capsys.readouterr().out
    assert "no (1 × 12GB, single, bf16)" in text and "This is an estimate" in text
    assert "offload: weights. This does not change what is learned." in text and "of the host's memory" in text
    assert main(["check", "--gpu", "H9000", *flags(values)]) == 2
    assert not measurements(home)


def test_the_remedy_fits_and_says_whether_it_changes_what_is_learned(weightless):
    values = weightless(LLAMA_8B)
    report = tuneboard.check(gpu="24GB", **values, finetuning_type="full")
    assert not report["fits"] and "It would fit with finetuning_type: lora" in report["warnings"][0]
    assert report["remedy"] == {"settings": {"finetuning_type": "lora"}, "changes_what_is_learned": True}

    asked = quoter({**values, "compute_type": "bf16", "quantization_bit": 4})
    t4, l4 = asked.on(find_card("T4")), asked.on(find_card("L4"))
    assert not t4.fits and t4.refusal.key == "setting.no_bf16" and t4.remedy == {"compute_type": "auto"}
    assert t4.remedied.fits and t4.remedied.compute_type == "fp16" and not changes_learning(t4.remedy)
    assert l4.fits and l4.compute_type == "bf16" and not l4.remedy
    assert Quote.from_json(json.loads(json.dumps(t4.to_json()))) == t4
    hopeless = asked.on(find_card("1GB"))
    assert not hopeless.fits and not hopeless.remedy


def test_second_models_count_towards_the_memory(weightless, home):
    values, loaded = {**weightless({**LLAMA_8B, "num_hidden_layers": 4}), "max_new_tokens": 64}, Loaded()
    layer = 2 * (2 * 4096**2 + 2 * 4096 * 1024 + 3 * 4096 * 14336)
    embeddings = 2 * 128_256 * 4096
    for name, kind in (("large", "CausalLM"), ("reward", "SequenceClassification")):
        shutil.copytree(values["model_name_or_path"], home / name)
        config = files.read_json(home / name / "config.json")
        files.write_json(
            home / name / "config.json", {**config, "num_hidden_layers": 32, "architectures": [f"LlamaFor{kind}"]}
        )
    large, reward = 32 * layer + 2 * embeddings, 32 * layer + embeddings

    def on(card="H200", **changes):
        fixed = {"micro_batch_tokens": 1024, "gradient_checkpointing": True}
        settings = to_settings({**values, **fixed, **changes})
        return run_preflight(settings, loaded=loaded, card=find_card(card)).report.quote

    grpo = {"stage": "grpo", "reward_funcs": "length", "reward_length": 9, "num_generations": 2, "beta": 0.1}
    alone = on(**grpo).memory_bytes
    crowded = {
        **grpo,
        "reward_funcs": "reward_model",
        "reward_length": None,
        "reward_model": "reward",
        "ref_model": "large",
    }
    assert on(**crowded).memory_bytes - alone == pytest.approx(large + reward, rel=1e-3)
    tight = on("24GB", **crowded)
    assert alone < tight.available_bytes and not tight.fits and "weights" in tight.remedy["offload"]
    assert "ref_model" in " ".join(map(str, tight.notes))
    assert on(stage="distill", teacher_model="large", num_processes=8, backend="fsdp2").memory_bytes > large
    full = {**grpo, "finetuning_type": "full"}
    copy = on(**full).memory_bytes - on(**{**full, "beta": 0}).memory_bytes
    assert copy == pytest.approx(4 * layer + 2 * embeddings, rel=1e-3)
    # DPO's reference and its policy take turns on the device.
    pairs = tiny.write_rows(home / "pairs.jsonl", [{"prompt": "red", "chosen": "cat", "rejected": "dog"}] * 2)
    dpo = {"stage": "dpo", "dataset": str(pairs)}
    in_turn = large + scratch_bytes(torch.device("cuda"))
    assert on(**dpo).memory_bytes < large
    assert on(**dpo, ref_model="large").memory_bytes == pytest.approx(in_turn, rel=0.01)


def test_several_gpus_share_the_model_and_the_time(weightless):
    values, loaded = {**weightless(LLAMA_70B), "finetuning_type": "full"}, Loaded()

    def on(card="H100", **changes):
        return run_preflight(to_settings({**values, **changes}), loaded=loaded, card=find_card(card)).report.quote

    state = 16 * 70.55e9  # fp32 weights, gradients and AdamW's two moments
    eight, many = on(num_processes=8), on(num_processes=8, nnodes=4, global_batch_size=32)
    assert not eight.fits and eight.memory_bytes > state / 8
    assert many.fits and many.backend == "fsdp2" and many.memory_bytes > state / 32 and many.processes == 32
    assert many.cost(2) == pytest.approx([32 * 2 * seconds / 3600 for seconds in many.seconds_range])
    assert many.disk_bytes > 16 * 70e9

    parallel = {"backend": "megatron", "tensor_model_parallel_size": 8, "pipeline_model_parallel_size": 4}
    one, two = (on(num_processes=8, nnodes=nodes, micro_batch_tokens=1024, **parallel) for nodes in (4, 8))
    assert one.fits and two.phases["training"] < one.phases["training"]
    assert on("T4", num_processes=512, zero_stage=3).compute_type == "fp16"
    with pytest.raises(InputError, match="num_hidden_layers"):
        on(**{**parallel, "pipeline_model_parallel_size": 3})


def test_a_mixture_of_experts_is_held_whole_and_computed_in_part(weightless):
    values = {**weightless(QWEN_235B, "qwen3_moe", rows=512), "finetuning_type": "full", "global_batch_size": 512}
    values |= {"num_processes": 8, "nnodes": 16}  # one for each expert, beyond which FSDP2 only adds padding
    preflight = run_preflight(to_settings(values), card=find_card("H100"))
    quote = preflight.report.quote
    assert quote.fits and quote.backend == "fsdp2" and quote.memory_bytes > 16 * 235e9 / 128
    flops = preflight.quoter._footprints["full", None].flops
    assert flops.per_token[0] + flops.per_trained_token[0] == pytest.approx(2 * 22e9, rel=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_a_calibration_is_remembered_and_the_run_keeps_its_promise(job, home, capsys, calibrating, device):
    values = {
        **job,
        "val_size": 4,
        "save_steps": 2,
        "compute_type": "fp32",
        **({"devices": "cpu"} if device == "cpu" else {}),
    }

    def check(**changes):
        capsys.readouterr()
        assert main(["check", "--json", *flags({**values, **changes})]) == 0
        return json.loads(capsys.readouterr().out)

    first = check()
    (file,) = measurements(home)
    stored = file.read_bytes()
    assert first["time_source"] == "calibration" and "fits" not in first and not first["download_bytes"]
    assert first["estimated_seconds"] == sum(first["seconds_by_phase"].values())
    longer = check(max_steps=60, learning_rate=1e-3)
    assert measurements(home) == [file] and file.read_bytes() == stored
    assert longer["seconds_by_phase"]["training"] == pytest.approx(10 * first["seconds_by_phase"]["training"], rel=0.1)

    given, searched = (check(max_steps=400, learning_rate=rate)["seconds_by_phase"] for rate in (1e-3, "auto"))
    assert 0 < searched["starting"] - given["starting"] < given["training"] / 10

    run = train_here("promised", device, **values)
    assert [each.outcome for each in promises(run, 6)] == [None] * 3 and not promises(run, 7)
    run.write_state(replace(run.state(), status="finished", started=10.0, ended=15.0))
    spent, memory, disk = promises(run, 6)
    assert (spent.promised, spent.outcome) == (first["estimated_seconds"], 5)
    assert memory.outcome == files.read_json(run.train_results)["peak_memory_bytes"]
    assert disk.promised == first["disk_bytes"]

    for spoil in (lambda: file.write_text("{}"), lambda: os.utime(file, (0, 0))):
        spoil()
        assert quoter(values).here().seconds is None
        assert check()["estimated_seconds"]
    assert quoter({**values, "lora_rank": 64}).here().seconds is None
    assert quoter({**values, "use_adam_mini": True}).here().seconds is None
    assert check(num_beams=4)["seconds_by_phase"]["scoring"] > check()["seconds_by_phase"]["scoring"]


@pytest.mark.parametrize(
    "changes", [{"save_steps": 2}, {"save_steps": 1, "save_total_limit": 2}, {"save_steps": 4, "save_only_model": True}]
)
def test_the_disk_is_what_the_run_leaves(job, tmp_path, changes):
    model = tiny.save_model(tmp_path / "model", hidden_size=128, intermediate_size=512)
    run = train_here("run", **{**job, "model_name_or_path": str(model), "finetuning_type": "full", **changes})
    written = sum(path.stat().st_size for path in run.path.rglob("*") if path.is_file())
    assert files.read_json(run.quote_file)["disk_bytes"] == pytest.approx(written, rel=0.05)


def test_a_disk_that_is_too_small_is_a_warning(job, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert run_preflight(to_settings(job)).report.warnings[0].key == "quote.disk_too_small"


def test_the_stand_in_is_scaled_to_the_whole_model(job, tmp_path, monkeypatch, calibrating):
    """The clock is one that counts operations, so the quote must come to the operations of the real run."""
    clock, own = SimpleNamespace(now=0.0, layers=[]), calibration.Runner.step

    def step(runner, groups, *arguments, **keywords):
        flops = Flops.of(runner.setup.scorer.model)
        clock.now += flops.training(flops.work(runner.setup.micro_batches(groups))) / 1e9
        clock.layers.append(runner.setup.scorer.config.num_hidden_layers)
        return own(runner, groups, *arguments, **keywords)

    ticks = count()
    fake_time = SimpleNamespace(**{**vars(time), "perf_counter": lambda: clock.now + next(ticks) * 1e-9})
    monkeypatch.setattr(calibration, "time", fake_time)
    monkeypatch.setattr(calibration.Runner, "step", step)
    monkeypatch.setattr(calibration, "_USUAL_PARAMETERS", 1)
    model = tiny.save_model(tmp_path / "model", num_hidden_layers=12)
    values = {**job, "model_name_or_path": str(model), "compute_type": "fp32", "max_steps": 4}
    quoted = quoter(values).calibrated(own_process=True).phases["training"]
    assert set(clock.layers) == {2}
    clock.now = 0
    train_here("run", **values)
    assert quoted == pytest.approx(clock.now, rel=0.1)


def test_every_kind_of_run_is_calibrated_on_its_own_family(job, grpo, tmp_path, monkeypatch, calibrating):
    loaded, own = [], calibration.Calibration._time

    def note_model(self, runner, *arguments):
        loaded.append(runner.setup.scorer.config)
        return own(self, runner, *arguments)

    monkeypatch.setattr(calibration.Calibration, "_time", note_model)
    monkeypatch.setattr(calibration, "_USUAL_PARAMETERS", 1)

    def of(family, **sizes):
        return {**job, "model_name_or_path": str(tiny.save_model(tmp_path / family, family, **sizes))}

    cases = [
        ({**job, "finetuning_type": "freeze", "freeze_trainable_layers": 1}, "llama"),
        ({**job, "quantization_bit": 4, "gradient_checkpointing": True}, "llama"),
        ({**job, "offload": "weights,optimizer,activations"}, "llama"),
        ({**job, "stage": "rm", "dataset": "ticket_pairs", "max_samples": 8}, "llama"),
        ({**job, "stage": "kto", "dataset": "ticket_feedback", "max_samples": 8, "num_processes": 2}, "llama"),
        (grpo, "llama"),
        (of("qwen3_moe", num_hidden_layers=4), "qwen3_moe"),
        ({**of("gpt2", num_hidden_layers=4), "finetuning_type": "full"}, "gpt2"),
        # The slice has no fourth layer, so a Llama stands in.
        ({**of("qwen3", num_hidden_layers=4), "lora_target": "layers.3.mlp.up_proj"}, "llama"),
    ]
    for values, family in cases:
        quote = quoter(values).calibrated(own_process=True)
        assert quote.phases and min(quote.phases.values()) > 0, (values, quote.notes)
        assert (loaded.pop().model_type, loaded) == (family, [])

    monkeypatch.setattr(calibration, "_MOST_PARAMETERS", {"default": 1e5})
    assert quoter(of("mistral", hidden_size=128, intermediate_size=256)).calibrated(own_process=True).phases
    assert loaded[0].model_type == "mistral" and loaded[0].hidden_size < 128


def test_a_calibration_gives_way_and_a_disturbed_one_is_repeated(job, home, monkeypatch, calibrating):
    asked = quoter(job)
    with devices.lease_device([], "chat", "someone"):
        quote = asked.calibrated(own_process=True)
    assert quote.seconds is None and [note.key for note in quote.notes] == ["quote.busy"]

    steps = count()

    def a_run_is_submitted():
        if next(steps) == 3:
            state = SimpleNamespace(devices=devices.candidates([]))
            monkeypatch.setattr(devices.queue, "active", lambda: [(None, state)])

    def superseded():
        raise SupersededError

    active = devices.queue.active
    assert asked.calibrated(True, a_run_is_submitted).notes[0].key == "quote.busy" and next(steps) == 4
    monkeypatch.setattr(devices.queue, "active", active)
    with pytest.raises(SupersededError):
        asked.calibrated(True, superseded)
    assert not measurements(home)

    monkeypatch.setattr(calibration, "_FOREIGN_CORES", -1e6)
    monkeypatch.setattr(calibration, "_FOREIGN_BYTES", -1)
    quote = asked.calibrated(own_process=True)
    assert quote.seconds and quote.notes[0].key == "quote.disturbed" and asked.here().wants_calibration


@pytest.mark.usefixtures("warm_start")
def test_the_python_function_calibrates_in_another_process(job, home, calibrating, monkeypatch):
    monkeypatch.setattr(calibration.Calibration, "measure", None)
    random_state = torch.get_rng_state()
    assert tuneboard.check(**job)["estimated_seconds"] > 0
    assert len(measurements(home)) == 1 and torch.equal(random_state, torch.get_rng_state())
