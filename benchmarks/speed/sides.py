"""The trainers that are compared, their tunings, and how each gets a process and a folder of its own."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import own_run
import peers
import psutil
import torch
from transformers import AutoConfig

from tuneboard.launch import devices

PACKAGES = ("tuneboard", "plain", *peers.PACKAGES)
_PROCESS = Path(__file__).resolve().with_name("trainer_process.py")
#: The rows in a micro-batch on default settings, which also include gradient checkpointing.
_DEFAULT_ROWS = {"llamafactory": 2, "trl": 8, "unsloth": 2}
_VARIABLES = {
    # Nothing is fetched, and no peer reports on its use.
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK", "AXOLOTL_DO_NOT_TRACK"), "1"),
    "UNSLOTH_DISABLE_STATISTICS": "1",
    # On a CPU, Unsloth would otherwise leave a model unquantized if it fits.
    "UNSLOTH_CPU_LOAD_IN_4BIT": "1",
    # Python keeps its bytecode, as it does for a user.
    "PYTHONDONTWRITEBYTECODE": "",
    # One GPU, or some would spread over all.
    "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
}


class SideFailedError(Exception):
    pass


class Side(NamedTuple):
    name: str
    package: str
    #: The rows in a micro-batch. None leaves that to `_micro_batch_rows`.
    rows: int | None
    checkpointing: bool
    #: Whether a micro-batch's rows are joined without padding.
    packed: bool
    unshared: bool

    @classmethod
    def named(cls, name):
        """Read a name such as `trl`, `trl:4`, `unsloth:4:packed`, `llamafactory:defaults` or `tuneboard:unshared`."""
        package, *words = name.split(":")
        rows = [int(word) for word in words if word.isdecimal() and int(word) and package != "tuneboard"]
        known = {"defaults": _DEFAULT_ROWS, "packed": ("trl", "liger", "unsloth"), "unshared": ("tuneboard",)}
        if package not in PACKAGES or len(rows) + sum(package in known.get(word, ()) for word in words) != len(words):
            raise ValueError(name)
        rows = rows[0] if rows else _DEFAULT_ROWS[package] if "defaults" in words else None
        return cls(name, package, rows, "defaults" in words, "packed" in words, "unshared" in words)


class Runner:
    """Runs one training at a time. `options.start` says how their processes start."""

    def __init__(self, options, folder, deadline):
        self._options, self._folder, self._deadline = options, folder, deadline
        self._waiting = {}

    def close(self):
        for process in self._waiting.values():
            _end(process)

    def prepare(self, sides):
        """Have the sides do their imports now, all at once, so that none does so while another is timed."""
        if self._options.start == "launch":
            return
        started = []
        for side in sides:
            if self._key(side) not in self._waiting:
                with suppress(SideFailedError):  # `run` reports it
                    folder = Path(tempfile.mkdtemp(dir=self._folder))
                    process = self._start(self._command(side), folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                    self._waiting[self._key(side)] = process
                    started.append(process)
        for process in started:
            process.stdout.readline()

    def run(self, side, workload, wants_untrained_loss):
        """Return the result that job.py describes. After a launch it also has the seconds until the `first_loss`."""
        job = {**side._asdict(), **vars(workload)}
        job.update(batch=_micro_batch_rows(side, workload), wants_untrained_loss=wants_untrained_loss)
        job.update(precision=self._options.precision, cpu_time=self._options.cpu_time)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            folder = Path(scratch)
            (folder / "rows.json").write_text(json.dumps(workload.rows))
            (folder / "job.json").write_text(json.dumps(job))
            launched = time.time()
            if self._options.start != "launch":
                self._hand_over(side, folder)
            elif side.package == "tuneboard":
                exit_code, first_loss_at = own_run.launch(
                    SimpleNamespace(**job), folder, lambda command: self._start(command, folder)
                )
                _check(exit_code, folder)
                return {**own_run.read_result(folder), "first_loss": first_loss_at - launched}
            else:
                _check(self._start(self._command(side), folder).wait(), folder)
            result = json.loads((folder / "result.json").read_bytes())
        first_loss_at = result.pop("first_loss_at", None)
        return {**result, "first_loss": first_loss_at - launched} if self._options.start == "launch" else result

    def _key(self, side):
        return side.package if self._options.start == "fork" else side.name

    def _hand_over(self, side, folder):
        self._command(side)  # which fails if the side is not installed
        process = self._waiting[self._key(side)]
        if process.poll() is not None:  # its imports have failed
            _check(process.returncode, process.folder)
        with suppress(BrokenPipeError):
            process.stdin.write(f"{folder}\n")
        with _ended_at(self._deadline, process):
            answer = process.stdout.readline()
        if self._options.start == "together":
            del self._waiting[self._key(side)]
        _check(
            int(answer) if answer else process.wait(), folder if (folder / "output.txt").exists() else process.folder
        )

    def _command(self, side):
        python = sys.executable
        if side.package in peers.PACKAGES:
            python = peers.python_of(side.package, self._options.peers)
        if not python:
            raise SideFailedError(f"it is not installed; see `python benchmarks/speed/peers.py {side.package}`")
        return [python, _PROCESS, side.package, self._options.start]

    def _start(self, command, folder, **pipes):
        own = {"TUNEBOARD_HOME": folder, "HF_DATASETS_CACHE": folder / "cache"}
        own["UNSLOTH_COMPILE_LOCATION"] = self._folder / "unsloth_compiled_cache"  # kept between rounds
        variables = {**os.environ, **_VARIABLES, **{name: str(path) for name, path in own.items()}}
        if command[2] == "tuneboard" and not torch.cuda.is_available():  # as the supervisor starts a run's worker
            variables.update(devices.allocator_environment(devices.CPU))
        with (folder / "output.txt").open("a") as output:
            streams = {"stdout": output, "stderr": output, **pipes}
            process = subprocess.Popen(command, cwd=folder, env=variables, text=True, bufsize=1, **streams)
        process.folder = folder
        return process


def _check(exit_code, folder):
    if exit_code:
        raise SideFailedError((folder / "output.txt").read_text()[-3000:].rstrip() + f" (exit code {exit_code})")


@contextmanager
def _ended_at(deadline, process):
    timer = threading.Timer(min(deadline - time.monotonic(), threading.TIMEOUT_MAX), _end, [process])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
    if time.monotonic() >= deadline:
        raise TimeoutError


def _end(process):
    if process.poll() is None:
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _micro_batch_rows(side, workload):
    # peft adds an adapter to the weights of all experts in every pass, which costs more than padding does.
    on_cpu = workload.step_rows if workload.name == "moe" else 1
    most = side.rows or (_rows_that_fit(workload) if torch.cuda.is_available() else on_cpu)
    return max(rows for rows in range(1, most + 1) if workload.step_rows % rows == 0)


def _rows_that_fit(workload):
    """Return how many rows the plain loop has room for on this GPU. The factors are those that counts.py finds."""
    config = AutoConfig.from_pretrained(workload.model).get_text_config()
    per_token = config.num_hidden_layers * (28 * config.hidden_size + 8 * config.intermediate_size)
    per_token += 14 * config.vocab_size  # the logits and their gradient
    stored = sum(path.stat().st_size for path in Path(workload.model).glob("*.safetensors"))
    room = 0.8 * torch.cuda.mem_get_info()[1] - stored * {"qlora": 0.4, "full": 9}.get(workload.name, 1)
    longest = max(sum(len(sequence["input_ids"]) for sequence in example) for example in workload.examples)
    return max(1, int(room / per_token / longest))
