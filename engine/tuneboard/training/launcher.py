"""Starts this machine's processes of a run with torchrun."""

import os
import signal
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from tuneboard.config import scaling
from tuneboard.launch.commands import STORE_FILE_VARIABLE, rank_arguments, rank_defaults, rendezvous_options
from tuneboard.messages import Message, first_line


def launch(settings: scaling.Scaling, run_folder: Path | None) -> Message | None:
    """Run the processes to their end, and return what torchrun knows of a failure, if there was one.

    Only the first machine is given the run's folder.
    """
    processes = scaling.local_processes(settings)
    os.environ.update({**rank_defaults(settings), **os.environ})
    command = [sys.executable, *rank_arguments(settings.devices == ("cpu",), run_folder)]
    try:
        with _rendezvous(settings) as options:
            torchrun.run(torchrun.parse_args([f"--nproc-per-node={processes}", *options, "--no-python", *command]))
    except ChildFailedError as error:
        return _explain_failure(error)
    except Exception as error:
        return Message("ranks.not_started", reason=f"{type(error).__name__}: {first_line(error)}")
    return None


def _explain_failure(error: ChildFailedError) -> Message:
    # torchrun ends the other ranks with SIGTERM, so any other signal came from outside.
    killed = {
        rank: failure
        for rank, failure in error.failures.items()
        if failure.exitcode < 0 and -failure.exitcode != signal.SIGTERM
    }
    if killed:
        rank = min(killed, key=lambda rank: killed[rank].timestamp)
        return Message("ranks.killed", rank=rank, signal=killed[rank].signal_name())
    rank, failure = error.get_first_failure()
    return Message("ranks.exited", rank=rank, code=failure.exitcode)


@contextmanager
def _rendezvous(settings: scaling.Scaling) -> Iterator[list[str]]:
    """Yield torchrun's options. On one machine the processes meet through private files, so no store listens."""
    if settings.nnodes > 1:
        yield rendezvous_options(settings)
        return
    with tempfile.TemporaryDirectory(prefix="tuneboard-", ignore_cleanup_errors=True) as folder:
        os.environ[STORE_FILE_VARIABLE] = str(Path(folder, "ranks"))
        os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"  # or torchrun starts a TCP store for the ranks
        yield [
            "--rdzv-backend=c10d",
            "--rdzv-conf=store_type=file",
            f"--rdzv-endpoint={Path(folder, 'agent')}",
            f"--rdzv-id={uuid.uuid4()}",
            "--local-addr=127.0.0.1",
        ]
