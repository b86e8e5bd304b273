"""Runs a function on several ranks, in fresh processes forked from one that has already imported the libraries."""

import gc
import multiprocessing
import os
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.distributed.context import DistContext, join_on_this_machine
from tuneboard.messages import ExplainedError
from tuneboard.model.hardware import pick_device

_PRELOADED = [
    "tuneboard.training.job",
    "tuneboard.backends.fsdp2",
    "transformers.models.llama.modeling_llama",
    __name__,
]
#: Importing these starts CUDA, which no forked process could use afterwards.
_PRELOADED_WITHOUT_CUDA = ["deepspeed", "bitsandbytes", "tuneboard.backends.megatron.backend"]


def together(size: int, device_type: str, work: Callable[..., None], *arguments: Any, seconds: float = 600) -> None:
    """Call `work(dist_context, *arguments)` on each rank. The first failure ends them all and is raised here."""
    context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    if os.name != "nt":
        context.set_forkserver_preload(_PRELOADED + ([] if torch.cuda.is_available() else _PRELOADED_WITHOUT_CUDA))
    with tempfile.TemporaryDirectory() as scratch:
        common = (size, device_type, Path(scratch), dict(os.environ), work, arguments)
        running = [context.Process(target=_run_rank, args=(rank, *common)) for rank in range(size)]
        try:
            for process in running:
                process.start()
            while running:
                if not wait([process.sentinel for process in running], seconds):
                    raise ExplainedError("ranks.all_hung", seconds=f"{seconds:g}")
                for process in [process for process in running if not process.is_alive()]:
                    running.remove(process)
                    if process.exitcode:
                        # The earliest traceback is the cause, and the others follow from it.
                        failure = min(Path(scratch).glob("*.txt"), key=lambda path: path.stat().st_mtime, default=None)
                        raise ExplainedError(
                            "verbatim", text=failure.read_text("utf-8") if failure else process.exitcode
                        )
        finally:
            for process in filter(lambda process: process.pid, running):
                process.kill()
                process.join()


def _run_rank(
    rank: int,
    size: int,
    device_type: str,
    scratch: Path,
    environment: dict[str, str],
    work: Callable[..., None],
    arguments: tuple[Any, ...],
) -> None:
    os.environ.update(
        environment, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size), LOCAL_WORLD_SIZE=str(size)
    )
    gc.freeze()  # or a collection would touch, and so copy, every page that the fork shares
    try:
        torch.set_num_threads(1)
        device = pick_device(ExecutionSection(devices=("cpu",) if device_type == "cpu" else ()))
        join_on_this_machine(device, distributed.FileStore(str(scratch / "store"), size), rank, size)
        dist_context = DistContext(device, rank, size)
        work(dist_context, *arguments)
        dist_context.wait()
    except BaseException:
        (scratch / f"{rank}.txt").write_text(traceback.format_exc(), "utf-8")
        raise SystemExit(1) from None
