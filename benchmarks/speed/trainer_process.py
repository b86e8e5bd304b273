"""A side's process, in that side's environment: `trainer_process.py PACKAGE {launch,together,fork}`.

With `launch`, it trains on the job in the current folder. Otherwise it does its imports, says so with a line, and
reads the folder of a job from its input. With `fork` it then trains in a child, answers with the child's exit code and
waits for the next folder.
"""

import ctypes
import importlib
import mmap
import os
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from job import read_job, write_result

#: What each side imports before it trains. The last module has its `train`.
_MODULES = {
    "tuneboard": ["tuneboard.training.job", "own_run"],
    "plain": ["plain_loop"],
    "llamafactory": ["llamafactory.train.tuner", "peer_run"],
    "trl": ["trl.trainer.sft_trainer", "peer_run"],
    "liger": ["trl.trainer.sft_trainer", "liger_kernel.transformers", "peer_run"],
    "unsloth": ["unsloth", "peer_run"],  # it patches transformers, so it comes first
    "axolotl": ["axolotl.cli.config", "axolotl.train", "peer_run"],
}


def main():
    package, start = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # so that nothing that a library prints is taken for an answer
    train = _import(package, in_advance=start != "launch").train
    if start == "launch":
        _train_and_exit(train, ".")
    pages = _resident_pages_of_files() if start == "fork" else []
    print("ready", file=answers)
    while folder := sys.stdin.readline().rstrip("\n"):
        if start == "together" or not (child := os.fork()):
            for address in pages:
                ctypes.string_at(address, 1)
            _train_and_exit(train, folder)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


def _import(package, in_advance):
    """Import the side. In advance, also import what would otherwise wait until a model is loaded."""
    with ExitStack() as stack:
        if package == "tuneboard":
            from tuneboard.importing import heavy_imports, import_bitsandbytes_offline

            stack.enter_context(heavy_imports())
            import_bitsandbytes_offline()
        *_, trainer = map(importlib.import_module, _MODULES[package])
        if in_advance:
            importlib.import_module("peft.tuners.lora.bnb")
            importlib.import_module("transformers.models.llama.modeling_llama")
    return trainer


def _resident_pages_of_files():
    """Return the addresses of the pages of libraries that this process has read.

    A child does not inherit them as resident. It reads them once, or its memory would look smaller than a launch's.
    """
    pages = []
    with Path("/proc/self/pagemap").open("rb", buffering=0) as table:
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, permissions, *_, name = line.split()
            if name.startswith("/") and permissions.startswith("r"):
                first, end = (int(address, 16) // mmap.PAGESIZE for address in span.split("-"))
                entries = memoryview(os.pread(table.fileno(), 8 * (end - first), 8 * first)).cast("Q")
                pages += [page * mmap.PAGESIZE for page, entry in enumerate(entries, first) if entry >> 63]
    return pages


def _train_and_exit(train, folder):
    os.chdir(folder)
    os.environ["TUNEBOARD_HOME"] = str(Path.cwd())
    output = os.open("output.txt", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    exit_code = 0
    try:
        job = read_job()
        if job.cpu_time:
            time.perf_counter = time.process_time  # every side's steps are timed by this clock
        write_result(train(job))
    except Exception:
        traceback.print_exc()
        exit_code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)  # unloading torch would take seconds


if __name__ == "__main__":
    main()
