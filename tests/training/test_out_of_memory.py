"""Memory runs out at each point of a run, in one process or in one of several. No result may change."""

import contextlib
import itertools
import os
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file

from tests.backends.test_conformance import EVERY
from tests.support.ranks import train_together
from tests.support.running import logged, notices, train_here
from tuneboard import files
from tuneboard.checkpoint import shards
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.generation.engine import Engine
from tuneboard.jobs import submit
from tuneboard.launch import control
from tuneboard.messages import ExplainedError
from tuneboard.model import setup
from tuneboard.model.hardware import explaining_out_of_memory
from tuneboard.model.loading import load_model
from tuneboard.model.scorer import TokenScorer
from tuneboard.runs.run import Run
from tuneboard.training import checkpointing
from tuneboard.training.loop import Trainer


@pytest.fixture
def job(job):
    """Each process has a micro-batch of several examples in every step."""
    steps = {"max_steps": 4, "global_batch_size": 5, "micro_batch_tokens": 400, "learning_rate": 1e-3}
    return {**job, **steps, "val_size": 6, "eval_steps": 2, "max_predictions": 0}


def assert_same(run, twin):
    for key in ("loss", "eval_loss", "total_tokens"):
        assert logged(run, key) == pytest.approx(logged(twin, key), abs=1e-4)
    weights = [
        {name: tensor for path in each.path.glob("*.safetensors") for name, tensor in load_file(path).items()}
        for each in (run, twin)
    ]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)


def failing(owner, name, calls):
    """Make these calls of a function, counted from 1, run out of memory."""
    original, counter = getattr(owner, name), itertools.count(1)

    def function(*arguments, **options):
        if next(counter) in calls:
            raise torch.OutOfMemoryError
        return original(*arguments, **options)

    return patch.object(owner, name, function)


@contextlib.contextmanager
def short_of_memory(dist_context, steps=(2,), most_examples=1, validation=False):
    """In these steps the last process fails half-way through backward, if a micro-batch has too many examples."""
    now = {"step": 0, "too_many": False}
    train_step, forward = Trainer._train_step, TokenScorer.forward

    def noting_step(self):
        now["step"] = self._state.step + 1
        return train_step(self)

    def noting_size(self, batch, *arguments):
        is_last = dist_context is None or dist_context.rank == dist_context.size - 1
        now["too_many"] = is_last and now["step"] in steps and len(batch.groups) > most_examples
        if now["too_many"] and validation and not self.training:
            raise torch.OutOfMemoryError
        return forward(self, batch, *arguments)

    def run_out(_):
        raise torch.OutOfMemoryError

    def fail_in_backward(layer, _inputs, output):
        is_first_block = type(layer).__name__.endswith("DecoderLayer") and layer.self_attn.layer_idx == 0
        if now["too_many"] and is_first_block and output.requires_grad:
            output.register_hook(run_out)

    with (
        patch.object(Trainer, "_train_step", noting_step),
        patch.object(TokenScorer, "forward", noting_size),
        torch.nn.modules.module.register_module_forward_hook(fail_in_backward),
    ):
        yield


@pytest.mark.parametrize(
    ("fault", "words", "kept"),
    [
        ((setup, "choose_fast_paths", {1}), "loaded and checked", []),
        ((setup, "measure_needs", {1}), "loaded and checked", []),
        ((torch.optim.AdamW, "step", {3}), "offload set to optimizer", [2]),
        ((shards, "save_file", {2, 3}), "out of memory. Resume", [2]),
        ((checkpointing, "place", {1}), "after the last step", [2, 4]),
    ],
    ids=["parity check", "memory probe", "optimizer", "saving", "publishing"],
)
def test_where_less_cannot_help_the_run_ends_with_one_line_and_resumes(job, fault, words, kept):
    job.update(save_steps=2)
    with failing(*fault), pytest.raises(ExplainedError, match=words) as caught:
        train_here("run", **job)
    assert "\n" not in str(caught.value)
    assert list(Run(workspace.saves() / "run").checkpoints()) == kept
    assert_same(train_here("run", **job), train_here("twin", **job))


def test_running_out_while_quantizing_is_found_in_the_error_that_transformers_raises(job):
    from bitsandbytes import functional

    with failing(functional, "quantize_4bit", {3}), pytest.raises(ExplainedError, match="loaded and checked"):
        train_here("run", **job, quantization_bit=4)


def test_that_error_is_found_outside_training_too(job):
    from bitsandbytes import functional

    spec = ModelSpec.from_settings(to_settings({**job, "quantization_bit": 4}))
    with (
        failing(functional, "quantize_4bit", {3}),
        pytest.raises(ExplainedError) as caught,
        explaining_out_of_memory("chat.out_of_memory"),
    ):
        load_model(spec, torch.float32, torch.device("cpu"))
    assert caught.value.message.key == "chat.out_of_memory"


def test_a_save_is_tried_again_and_a_step_that_never_fits_loses_no_earlier_one(job):
    with (
        short_of_memory(None, steps=(4,), most_examples=0),
        failing(shards, "save_file", {1}),
        pytest.raises(ExplainedError, match=r"out of memory\. Resume"),
    ):
        train_here("run", **job)
    assert list(Run(workspace.saves() / "run").checkpoints()) == [3]
    assert_same(train_here("run", **job), train_here("twin", **job))


def test_under_ddp_all_processes_repeat_an_adapters_step_and_validation(job):
    within = partial(short_of_memory, steps=(2, 4), validation=True)
    run = train_together("run", within=within, **job, **EVERY["ddp"])
    assert "Memory ran out at step 2" in notices(run)
    assert files.read_json(run.train_results)["micro_batch_tokens"] == 400
    assert_same(run, train_here("twin", **job))


@pytest.mark.parametrize("backend", ["ddp", "zero2", "zero3"])
def test_a_step_that_left_a_collective_unfinished_is_resumed_with_less(job, backend):
    job.update(finetuning_type="full")
    start = partial(train_together, "run", within=short_of_memory, **job, **{**EVERY[backend], "num_processes": 2})
    with pytest.raises(ExplainedError, match=r"out of memory at step 2\. Resume the run"):
        start()
    run = start()
    results = files.read_json(run.train_results)
    assert (results["micro_batch_tokens"], results["gradient_checkpointing"]) == (400, False)
    assert list(run.checkpoints()) == [2, 4]
    assert_same(run, train_here("twin", **job))


def test_a_step_asks_for_one_restart_only_and_many_restarts_shrink_every_step(job):
    job.update(backend="fsdp2")

    def failure(**options):
        with pytest.raises(ExplainedError) as caught:
            train_together("run", within=partial(short_of_memory, **options), **job)
        return str(caught.value)

    for step in (1, 2, 3):
        assert f"at step {step}. Resume the run" in failure(steps=(1, 2, 3))
    assert "on a larger device" in failure(steps=(3,), most_examples=0)
    run = train_together("run", **job)
    results = files.read_json(run.train_results)
    assert (results["micro_batch_tokens"], results["gradient_checkpointing"]) == (200, True)
    assert_same(run, train_here("twin", **{**job, "backend": "single"}))


def one_process_cannot_generate(dist_context):
    return failing(Engine, "_run", {1} if dist_context.rank else ())


def test_no_process_of_a_sharded_model_repeats_its_answers_alone(job):
    job.update(predict_with_generate=True, max_predictions=4)
    with pytest.raises(ExplainedError, match="lower per_device_eval_batch_size"):
        train_together("run", within=one_process_cannot_generate, **job, num_processes=2, backend="fsdp2")


#: Python runs this in every process of the launch.
SITECUSTOMIZE = """
import os, sys
if "tuneboard.training.rank" in sys.orig_argv:
    from types import SimpleNamespace
    from tests.training.test_out_of_memory import short_of_memory
    fault = short_of_memory(SimpleNamespace(rank=int(os.environ["RANK"]), size=2))
    fault.__enter__()
"""


@pytest.mark.timeout(900)
def test_a_launched_run_starts_its_processes_again_by_itself(job, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2]), *sys.path]))
    settings = {**job, "devices": "cpu", "compute_type": "fp32", "num_processes": 2, "backend": "fsdp2"}
    run = submit.submit(to_settings(settings))
    assert control.wait(run).status == "finished", run.output_log.read_text()
    assert "Memory ran out at step 2" in notices(run)
    assert_same(run, train_here("twin", **job))
