"""Compiled element-wise kernels against the plain loop, and the ways in which a run does without them."""

import pytest
import torch

from tests.support.running import DEVICES, train_here
from tests.training.test_parity import assert_same_training
from tuneboard import files
from tuneboard.checkpoint import store
from tuneboard.messages import InputError
from tuneboard.model import compiling
from tuneboard.model.kernels import elementwise


def results(run):
    return files.read_json(run.train_results)


@pytest.mark.parametrize("device", DEVICES)
def test_a_compiled_run_matches_the_plain_loop_and_runs_only_compiled_kernels(job, home, device, monkeypatch):
    job.update(finetuning_type="full", compute_type="fp32", max_steps=3, disable_shuffling=True, learning_rate=1e-3)
    call_compiled, plain_operations, regions = compiling._call_compiled, set(), set()

    def watched(compiled, *arguments):
        if not any(region.replacement and region.replacement.func is watched for region in elementwise.REGIONS):
            return call_compiled(compiled, *arguments)  # the trial
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            result = call_compiled(compiled, *arguments)
        regions.add(compiled.__name__)
        plain_operations.update(event.name for event in profile.events() if event.name.startswith("aten::mul"))
        return result

    monkeypatch.setattr(compiling, "_call_compiled", watched)
    run = train_here("run", device, **job, compile_kernels=True)
    assert results(run)["compile_kernels"] and "compiled_kernels" not in results(run)["missed_fast_paths"]
    assert {"rotate", "gated_product", "gated_product_backward", "softmax_slice", "scaled_probabilities"} <= regions
    assert not plain_operations
    assert not any(region.replacement for region in elementwise.REGIONS)
    assert store.open_checkpoint(run.path / "checkpoint-3").state.compiled_kernels
    assert_same_training(run, job, home / "data" / "chats.jsonl", device)


@pytest.fixture
def long_run(job, monkeypatch):
    """A run for which compiling would pay."""
    monkeypatch.setattr(compiling, "_FEWEST_MICRO_BATCHES", 0)
    monkeypatch.setattr(compiling, "_COMPILE_SECONDS", 0)
    return {**job, "max_steps": 2, "compute_type": "fp32", "disable_shuffling": True}


def test_without_a_compiler_auto_goes_on_and_true_is_refused(long_run, home):
    torch._dynamo.reset()
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}):
        run = train_here("run", **long_run)
        with pytest.raises(InputError, match="compile_kernels is true, but compiling failed"):
            train_here("other", **long_run, compile_kernels=True)
    assert "compiling failed" in results(run)["missed_fast_paths"]["compiled_kernels"]
    assert_same_training(run, long_run, home / "data" / "chats.jsonl", "cpu")


def test_a_kernel_that_computes_something_else_is_not_used(long_run, monkeypatch):
    def miscompile(function, **_):
        return (lambda *arguments: function(*arguments) * 1.001) if function.__name__ == "rotate" else function

    monkeypatch.setattr(torch, "compile", miscompile)
    missed = results(train_here("run", **long_run))["missed_fast_paths"]
    assert missed["compiled_kernels"] == "the compiled rotate gave other results"


def test_the_trial_leaves_no_trace_in_a_run_that_is_too_short(long_run, monkeypatch):
    monkeypatch.setattr(compiling, "_COMPILE_SECONDS", 60)
    long_run.update(lora_dropout=0.2)
    timed, untimed = train_here("timed", **long_run), train_here("untimed", **long_run, compile_kernels=False)
    assert "too short" in results(timed)["missed_fast_paths"]["compiled_kernels"]
    assert len({(run.path / "adapter_model.safetensors").read_bytes() for run in (timed, untimed)}) == 1


def test_a_run_reports_its_share_of_the_device_and_the_paths_that_it_missed(job):
    run = train_here("run", **{**job, "max_steps": 1, "compute_type": "fp32"}, layout="padded", use_dora=True)
    missed = results(run)["missed_fast_paths"]
    assert missed.keys() == {"half_precision", "packing", "fused_lora", "cpu_workers", "compiled_kernels"}
    assert missed["packing"] == "the setting layout rules it out"
    assert results(run)["device_share"] > 0
