"""DeepSpeed in fp16 and with offload to NVMe. Each test trains several runs in one launch."""

import contextlib
import gc
import json
import math
import shutil
import sys

import pytest
import torch

from tests.support import aio, plain, tiny
from tests.support.micro_batches import on_training_micro_batches
from tests.support.running import DEVICES, logged, notices, recorded, train_here
from tests.training.test_loss_scale import scales
from tests.training.test_resume import assert_same_weights
from tuneboard import files
from tuneboard.backends import nvme
from tuneboard.backends.runner import Runner
from tuneboard.compat.settings import to_settings
from tuneboard.config import deepspeed, workspace
from tuneboard.config.combinations import check_combinations
from tuneboard.doctor.processes import together
from tuneboard.messages import InputError
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.training import job as training_job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="DeepSpeed runs on Linux")
#: What lets a tiny model's tensors go to the disk.
SMALL_BLOCKS = {"aio": {"block_size": 1024}}
ON_DISK = {"backend": "deepspeed", "offload": "optimizer", "offload_to": "disk"}


@pytest.fixture
def job(job):
    uneven = {"global_batch_size": 7, "micro_batch_tokens": 200, "max_steps": 4, "disable_shuffling": True}
    return {**job, **uneven, "finetuning_type": "full", "max_grad_norm": 0.5, "learning_rate": 1e-3, "save_steps": 1}


@pytest.fixture
def size(device):
    return 2 if device == "cpu" else min(2, torch.cuda.device_count())


def in_file(home, name, zero, **content):
    files.write_json(home / f"{name}.json", {"zero_optimization": zero, **content})
    return {"deepspeed": f"{name}.json"}


@contextlib.contextmanager
def spoiled(dist_context, attempts):
    """Give the last process a gradient that is not finite, in so many attempts at each of these steps."""
    step, seen = Runner.step, {"steps": 0}

    def counted(self, *arguments):
        seen.update(steps=seen["steps"] + 1, batches=[])
        return step(self, *arguments)

    def act(_number, batch, output):
        seen["batches"].append(batch)
        attempt = sum(each is batch for each in seen["batches"])  # a repeated step has the same batches
        if dist_context.rank == dist_context.size - 1 and attempt <= attempts.get(seen["steps"], 0):
            output.register_hook(lambda gradient: gradient * math.inf)

    with pytest.MonkeyPatch.context() as patch, on_training_micro_batches(act):
        patch.setattr(Runner, "step", counted)
        yield


def train_each(dist_context, runs):
    """Train each run, or resume a copy of another from its second step. Note which files its steps swapped to."""
    aio.use_plain_files()
    aio.swap_small_tensors()
    step, swapped = Runner.step, set()

    def watched(self, *arguments):
        if not self.step_seconds and not original:  # a trial, as of `learning_rate: auto`, must leave no trace
            snapshot, loss_scale = self.backend.snapshot(), self.backend.loss_scale
            step(self, *arguments)
            self.backend.start_over(snapshot)
            self.backend.loss_scale = loss_scale
        result = step(self, *arguments)
        swapped.update(str(path.relative_to(workspace.root())) for path in workspace.root().rglob("*.swp"))
        return result

    Runner.step = watched
    for run, attempts, original in runs:
        if original and dist_context.is_main_process:
            later = shutil.ignore_patterns("training_args.yaml", "train_results.json", "checkpoint-[3-9]")
            shutil.copytree(original.path, run.path, ignore=later, dirs_exist_ok=True)
        dist_context.wait()
        swapped.clear()
        with spoiled(dist_context, attempts):
            training_job.run_training(run, Reporter(run, writes=dist_context.is_main_process), dist_context)
        if dist_context.is_main_process:
            (run.path / "swapped.json").write_text(json.dumps(sorted(swapped)))
        gc.collect()
        dist_context.wait()


class Launch:
    def __init__(self, job, device, size):
        self._job, self._device, self._size, self._runs = job, device, size, []

    def add(self, name, spoil=None, resumes=None, **values):
        run = recorded(name, self._device, **{**self._job, "num_processes": self._size, **values})
        check_combinations(settings_of(run))
        self._runs.append((run, spoil or {}, resumes))
        return run

    def train(self):
        together(self._size, self._device, train_each, self._runs)


def swapped(run):
    return " ".join(json.loads((run.path / "swapped.json").read_text()))


@pytest.mark.parametrize("device", DEVICES)
def test_fp16_follows_the_plain_loop_repeats_an_overflow_and_resumes_exactly(job, home, device, size):
    launch = Launch({**job, "compute_type": "fp16"}, device, size)
    scaling = {"enabled": True, "initial_scale_power": 8, "loss_scale_window": 2, "hysteresis": 2, "min_loss_scale": 16}
    own = {**in_file(home, "own", {"stage": 3}, fp16=scaling), "compute_type": "auto"}
    usual = launch.add("usual", zero_stage=2, offload="optimizer")
    overflowing = launch.add("overflowing", {1: 3}, **own)
    resumed = launch.add("resumed", resumes=overflowing, **own)
    fixed = launch.add("fixed", {2: 1}, **in_file(home, "fixed", {"stage": 2}, fp16={"loss_scale": 128}))
    launch.train()

    _, expected = plain.train(job, home / "data" / "chats.jsonl", device)
    assert min(expected["grad_norm"]) > job["max_grad_norm"]
    for run in (usual, overflowing):
        assert logged(run, "loss") == pytest.approx(expected["loss"], rel=2e-3)
        assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=0.01)
        assert files.read_json(run.train_results)["compute_type"] == "fp16" and not logged(run, "skipped")
    assert scales(usual)[0] >= 2**15
    assert scales(overflowing) == scales(resumed) == [2**7, 2**7, 2**8, 2**8]
    assert "hysteresis" in notices(overflowing)
    assert_same_weights(resumed, overflowing, device)
    # A fixed scale cannot be lowered, so the step is skipped.
    assert logged(fixed, "skipped") == [True] and logged(fixed, "grad_norm")[1] is None and scales(fixed)[-1] == 128


@pytest.mark.parametrize("device", DEVICES)
def test_offload_to_nvme_is_the_plain_loop_and_resumes_exactly(job, home, device, size):
    left = home / "fast" / "tuneboard-swap-killed"
    left.mkdir(parents=True)
    launch, place = Launch(job, device, size), {"device": "nvme", "nvme_path": "fast"}
    zero = {"stage": 3, "sub_group_size": 1e9, "stage3_param_persistence_threshold": 0}
    # The embeddings are larger than a buffer, and some of the weights fit in host memory.
    zero |= {"offload_optimizer": place, "offload_param": {**place, "buffer_size": 2048, "max_in_cpu": 200}}
    own = in_file(home, "own", zero, **SMALL_BLOCKS)
    run = launch.add("run", **own)
    resumed = launch.add("resumed", resumes=run, **own)
    by_settings = in_file(home, "small", {"stage": 3, "sub_group_size": 3000}, **SMALL_BLOCKS)
    by_settings |= {"offload": "optimizer,weights", "offload_to": "disk", "compute_type": "fp16"}
    overflowing = launch.add("overflowing", {2: 2}, **by_settings)
    tiny.write_rows(home / "data" / "prompts.jsonl", [{"messages": row["messages"][:-1]} for row in tiny.chats(6)])
    grpo = {"stage": "grpo", "dataset": "prompts.jsonl", "reward_funcs": "regex", "reward_pattern": "^[^e]*e"}
    grpo |= {"finetuning_type": "lora", "global_batch_size": 2, "num_generations": 4, "max_steps": 2}
    sampled = launch.add("sampled", **grpo, **own)
    launch.train()

    model, expected = plain.train(job, home / "data" / "chats.jsonl", device)
    assert logged(run, "loss") == pytest.approx(expected["loss"], abs=1e-4)
    assert logged(run, "grad_norm") == pytest.approx(expected["grad_norm"], rel=1e-3)
    torch.testing.assert_close(plain.load(run.path).state_dict(), model.cpu().state_dict(), rtol=0, atol=1e-4)
    assert_same_weights(resumed, run, device)
    assert logged(overflowing, "loss") == pytest.approx(expected["loss"], rel=2e-3)
    assert logged(overflowing, "grad_norm") == pytest.approx(expected["grad_norm"], rel=0.01)
    for each, folder in ((run, "fast/"), (overflowing, "llamaboard_cache/")):
        assert swapped(each).startswith(folder)
        assert all(name in swapped(each) for name in ("_param.tensor", "exp_avg_sq", "_gradient_"))
        assert files.read_json(each.train_results)["offload"] == {"optimizer": "disk", "weights": "disk"}
    alone = train_here("alone", device, **{**job, **grpo})
    assert max(logged(alone, "grad_norm")) > 0 and "_param.tensor" in swapped(sampled)
    assert logged(sampled, "grad_norm") == pytest.approx(logged(alone, "grad_norm"), rel=1e-3)
    assert "sub_group_size" in notices(run)
    assert not list(home.rglob("*tuneboard-swap-*"))


def refused_without_loading(dist_context, run, cause, words):
    from deepspeed.ops.op_builder import AsyncIOBuilder

    AsyncIOBuilder.has_function = lambda *_: False  # as where libaio is missing
    AsyncIOBuilder.load = None
    nvme.can_lock_memory = lambda: cause != "memory"
    training_job.download = training_job.start_backend = None
    with pytest.raises(InputError, match=words):
        training_job.run_training(run, Reporter(run), dist_context)


@pytest.mark.parametrize(
    ("cause", "words"), [("libaio", "libaio-dev"), ("memory", "ulimit -l"), ("folder", "cannot swap to .*own.json")]
)
def test_nvme_is_refused_before_loading_where_it_cannot_work(job, home, cause, words):
    place = {"device": "nvme", "nvme_path": "own.json/inside" if cause == "folder" else "fast"}
    run = recorded("run", **job, **in_file(home, "own", {"stage": 3, "offload_optimizer": place}))
    together(1, "cpu", refused_without_loading, run, cause, words)


def test_the_folder_of_a_run_that_is_going_is_left_alone(home):
    class Owner: ...

    config = deepspeed.deepspeed_config(to_settings(ON_DISK), "bf16", "cuda")
    first, second = Owner(), Owner()
    folders = [
        nvme.in_own_folders(config, owner)["zero_optimization"]["offload_optimizer"] for owner in (first, second)
    ]
    assert sorted(map(str, workspace.cache().glob("tuneboard*"))) == sorted(each["nvme_path"] for each in folders)
    del first
    assert list(map(str, workspace.cache().glob("tuneboard*"))) == [folders[1]["nvme_path"]]


def test_a_file_and_the_settings_must_agree_on_precision_and_on_where_to_offload(home):
    assert deepspeed.zero_stage(to_settings(ON_DISK)) == 3
    own = in_file(home, "own", {"stage": 3, "offload_optimizer": {"device": "cpu"}}, fp16={"enabled": False})
    assert not deepspeed.takes_fp16(to_settings(own))
    for values, words in ((ON_DISK, "setting offload_to"), ({"compute_type": "fp16"}, "setting compute_type")):
        with pytest.raises(InputError, match=words):
            check_combinations(to_settings({**own, **values}))
