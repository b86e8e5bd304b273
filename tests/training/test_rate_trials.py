"""`learning_rate: auto` chooses a number, and the run is then exactly the one which that number gives."""

import contextlib
import errno
import json
import math
from functools import partial
from unittest.mock import patch

import pytest
import safetensors
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.backends.test_conformance import EVERY
from tests.support import online, tiny
from tests.support.ranks import train_together
from tests.support.running import DEVICES, logged, notices, recorded, train_here
from tuneboard import files
from tuneboard.backends.runner import Runner
from tuneboard.compat.settings import to_settings
from tuneboard.config.resolve import resolve
from tuneboard.data.plan import StepPlan
from tuneboard.export.card import _setting_rows
from tuneboard.jobs.comparison import Comparison
from tuneboard.jobs.summary import summarize
from tuneboard.launch.worker_host import StopRequested
from tuneboard.model.scorer import TokenScorer
from tuneboard.offload import snapshot
from tuneboard.offload.storage import DiskStorage
from tuneboard.preflight.report import run_preflight
from tuneboard.runs.chosen_rate import ChosenRate, as_text
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.trained import Trained
from tuneboard.training import rate_trials, trackers_worker
from tuneboard.training.job import run_training


@pytest.fixture
def job(job):
    """The shortest run that has trials. The tests stop it after a few steps."""
    return {**job, "learning_rate": "auto", "max_steps": 200, "global_batch_size": 3, "max_predictions": 0}


def train_until(name, step, device="cpu", **values):
    """Train in this process, and press Stop during this step."""
    run = recorded(name, device, **values)

    class Stopping(Reporter):
        def phase(self, phase, done=0, total=0):
            super().phase(phase, done, total)
            if (phase, self.progress.current_steps + 1) == ("training", step) or (phase, done) == step:
                run.stop_request.touch()

    with pytest.raises(StopRequested):
        run_training(run, Stopping(run))
    run.stop_request.unlink()
    return run


def assert_identical(run, twin):
    """Compare every tensor file and per-row record byte for byte, and the log and the state but for the clock."""

    def read(path):  # A safetensors header lists its metadata in any order.
        return dict(safetensors.deserialize(path.read_bytes())) if path.suffix == ".safetensors" else path.read_bytes()

    def contents(run):
        kept = [path for path in run.path.rglob("*") if path.suffix in (".safetensors", ".bin")]
        lines = map(json.loads, run.step_log.read_text().splitlines())
        states = [files.read_json(folder / "checkpoint.json")["position"] for folder in run.checkpoints().values()]
        timeless = [{**values, "train_seconds": None} for values in (*lines, *states)]
        return {path.relative_to(run.path): read(path) for path in kept}, timeless

    assert any(path.name.startswith("optimizer") for path in contents(run)[0])
    assert contents(run) == contents(twin)


ALONE = {
    "lora": {"lora_dropout": 0.2, "loraplus_lr_ratio": 4, "layer_decay": 0.7, "lr_scheduler_type": "polynomial"},
    "fp16-muon": {"finetuning_type": "full", "compute_type": "fp16", "optim": "muon", "offload": "optimizer"},
    "streamed": {"offload": "weights", "use_dora": True, "neftune_noise_alpha": 5, "optim": "adamw_8bit"},
    "kto": {"stage": "kto", "dataset": "feedback.jsonl", "compute_type": "bf16"},
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", ALONE)
def test_trials_leave_no_trace(job, home, case, device):
    rows = [{**row, "label": bool(number % 2)} for number, row in enumerate(tiny.chats(22))]
    tiny.write_rows(home / "data" / "feedback.jsonl", rows)
    job.update(ALONE[case])
    run = train_until("auto", 2, device, **job)
    chosen = ChosenRate.read(run)
    assert chosen.chosen_by == "trials" and len({trial["loss"] for trial in chosen.trials}) == 3
    assert_identical(run, train_until("twin", 2, device, **{**job, "learning_rate": chosen.learning_rate}))


FULL_BF16 = {"finetuning_type": "full", "compute_type": "bf16"}
TOGETHER = {"ddp": FULL_BF16, "fsdp2-offload": {}, "zero2": FULL_BF16, "zero3-offload": FULL_BF16, "tp": FULL_BF16}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", TOGETHER)
def test_trials_leave_no_trace_on_several_processes(job, backend, device):
    job.update(layer_decay=0.7, **TOGETHER[backend], **EVERY[backend])
    run = train_together("auto", device, stop_at=2, **job)
    chosen = ChosenRate.read(run)
    assert chosen.chosen_by == "trials" and len({trial["loss"] for trial in chosen.trials}) == 3
    assert_identical(run, train_together("twin", device, stop_at=2, **{**job, "learning_rate": chosen.learning_rate}))


def test_trials_read_only_training_rows_and_few_of_them(job, home):
    """Scored rows are ones that the trial has not trained on, and a long row stays out."""
    rows = [*tiny.chats(40), {"messages": [*tiny.chats(1)[0]["messages"]] * 5}]
    tiny.write_rows(home / "data" / "chats.jsonl", rows)
    tiny.write_rows(home / "data" / "held_out.jsonl", tiny.chats(5, seed=1, system="held out"))
    seen = {"step": [], "compute_outputs": []}

    def noting(name, original, self, groups, *arguments):
        seen[name] += [tuple(tokens.ids) for (tokens,) in groups]
        return original(self, groups, *arguments)

    with contextlib.ExitStack() as stack:
        for name in seen:
            note = partial(noting, name, getattr(Runner, name))
            stack.enter_context(patch.object(Runner, name, lambda *arguments, note=note: note(*arguments)))
        run = train_until("auto", ("trials", 19), **job, eval_dataset="held_out.jsonl")
    tokenizer = tiny.make_tokenizer()
    trained, scored = set(seen["step"]), set(seen["compute_outputs"])
    assert not any("held out" in tokenizer.decode(ids) for ids in trained | scored)
    assert not trained & scored and len(seen["step"]) == 3 * len(trained) <= 3 * 5 * 3 and 0 < len(scored) <= 2 * 3
    assert max(map(len, trained | scored)) < len(tokenizer.apply_chat_template(rows[-1]["messages"])["input_ids"])
    # Stop came before the last batch of the last trial.
    assert not (run.checkpoints() or run.chosen_rate.exists() or run.step_log.exists())


def test_a_resume_keeps_the_number_and_every_reader_shows_it(job):
    run = train_until("auto", 2, **job)
    chosen = ChosenRate.read(run)
    with patch.object(rate_trials, "search", side_effect=AssertionError("tried again")):
        files.remove(run.checkpoints()[2])  # as after an Abort before the first checkpoint
        run.progress_file.unlink()
        train_until("auto", 2)
        train_until("auto", 3)
    twin = train_until("twin", 3, **{**job, "learning_rate": chosen.learning_rate})
    assert logged(run, "loss") == logged(twin, "loss") and logged(run, "lr")[0] == chosen.learning_rate
    assert ChosenRate.read(run) == chosen and settings_of(run).learning_rate == "auto"
    assert "3 trials of 5 steps" in notices(run) and "learning_rate" not in notices(run)

    shown = f"auto ({as_text(chosen.learning_rate)})"
    comparison = Comparison.of([summarize(run), summarize(twin)])
    assert comparison.differences["learning_rate"][0] == shown and shown in comparison.label(summarize(run))
    assert dict(_setting_rows(Trained(run, run.path, settings_of(run))))["learning_rate"] == shown
    with (
        patch.dict(trackers_worker.CLIENTS, wandb=lambda tracked: pytest.fail(repr(tracked.settings["learning_rate"]))),
        pytest.raises(pytest.fail.Exception, match=f"^{chosen.learning_rate}$"),
    ):
        trackers_worker.follow(None, "wandb", run, 0)

    train_until("auto", 4, learning_rate=0.5)
    assert ChosenRate.in_effect(run, summarize(run).values) is None
    train_here("auto", learning_rate="auto", max_steps=5, lr_scheduler_type="constant")
    assert logged(run, "lr")[-1] == files.read_json(run.train_results)["learning_rate"] == 0.5
    assert "stays 5e-1" in notices(run)


def test_running_out_of_memory_in_a_trial_changes_nothing_afterwards(job):
    step, forward, now = Runner.step, TokenScorer.forward, {"steps": 0}

    def counting(self, *arguments):
        now["steps"] += 1
        return step(self, *arguments)

    def short_of_memory(self, batch, *arguments):
        if now["steps"] == 2:
            raise torch.OutOfMemoryError
        return forward(self, batch, *arguments)

    with patch.object(Runner, "step", counting), patch.object(TokenScorer, "forward", short_of_memory):
        run = train_until("auto", 2, **job)
    assert "Memory ran out" in notices(run)
    assert_identical(run, train_until("twin", 2, **{**job, "learning_rate": ChosenRate.read(run).learning_rate}))


@pytest.mark.parametrize("reason", ["online", "short_run", "few_rows", "hidden_state", "no_disk"])
def test_where_trials_cannot_work_the_rule_decides_and_says_so(job, home, stopping_model, reason):
    job |= {
        "online": {**online.write_workspace(home, stopping_model), "learning_rate": "auto", "max_steps": 200},
        "short_run": {"max_steps": 199},
        "few_rows": {"global_batch_size": 4},
        "hidden_state": {"rope_scaling": "dynamic", "cutoff_len": 1024},
    }.get(reason, {})
    full = patch.object(DiskStorage, "transfer", side_effect=OSError(errno.ENOSPC, "No space left on device"))
    with full if reason == "no_disk" else contextlib.nullcontext():
        run = train_until("auto", 1, **job)
    chosen = ChosenRate.read(run)
    assert (chosen.why_no_trials, chosen.trials) == (reason, []) and "by the rule" in notices(run)
    assert logged(run, "lr") == [chosen.learning_rate] == [chosen.rule_rate]


def test_the_preflight_gives_the_rules_rate_and_the_rule_follows_the_settings(job):
    def rule(**values):
        groups = run_preflight(to_settings({**job, "global_batch_size": 8, **values})).report.groups
        assert as_text(groups.rule_rate) in groups.summary().text()
        assert groups.rule_rate in [row.rate for row in groups.rows]
        return groups.rule_rate

    assert rule() == 2.4e-3  # The hidden size is 32, a 64th of the rule's.
    assert rule(finetuning_type="full", layer_decay=0.5) == 1.6e-4
    assert rule(global_batch_size=512, lora_alpha=256) == rule(use_rslora=True, lora_rank=16, lora_alpha=16) == 1.2e-3
    assert rule(optim="sgd", momentum=0.9, pissa_init=True, loraplus_lr_ratio=4) == 1.5e-2
    assert rule(finetuning_type="oft", oft_block_size=8, global_batch_size=None, tokens_per_step=1024) == 1.2e-3


@given(st.floats(-3, 2), st.floats(-3, 3))
def test_the_search_finds_the_bottom_of_a_bowl_and_never_takes_a_rate_that_diverged(bottom, cliff):
    def position(rate):
        return math.log(rate / 9e-4, 3)

    losses = rate_trials.search(
        9e-4, lambda rate: (position(rate) - bottom) ** 2 if position(rate) < cliff else math.inf
    )
    found = position(rate_trials.best_rate(losses))
    assert len(losses) == 3 and -2.01 < found < 0.55
    assert found < cliff or cliff <= -1.99
    if cliff > 1.01 and -1.45 < bottom < 0.45:
        assert found == pytest.approx(bottom, abs=0.17)


@given(st.integers(1, 3000), st.integers(1, 9000), st.integers(1, 16))
def test_trials_cost_less_than_a_tenth_of_the_steps(rows, steps, batch):
    lengths = torch.full([rows], 10).numpy()
    settings = resolve(to_settings({"global_batch_size": batch, "max_steps": steps}))
    plan = StepPlan(lengths, settings)
    if not rate_trials.why_no_trials(settings, plan):
        trained, scored = rate_trials._trial_batches(plan, lengths)
        examples = [index for each in trained + scored for index in each]
        assert len(trained) >= 5 and len(scored) >= 2 and len(set(examples)) == len(examples)
        assert 3 * (len(trained) + len(scored) / 2) <= 0.09 * steps + 1e-9


@pytest.mark.parametrize("device", DEVICES)
def test_a_snapshot_restores_tensors_of_any_shape_in_pieces(monkeypatch, device):
    monkeypatch.setattr(snapshot, "_PIECE_BYTES", 24)
    tensors = [torch.randn(shape, device=device) for shape in ((), (0, 3), (17,), (5, 9))]
    tensors.append(torch.randn(4, 3, device=device).T.requires_grad_())
    before, kept = [tensor.clone() for tensor in tensors], snapshot.Snapshot(tensors)
    for tensor in tensors:
        tensor.detach().zero_()
    kept.restore()
    assert all(map(torch.equal, tensors, before))
