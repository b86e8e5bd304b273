"""A worker that misbehaves as its `default_system` setting says, for testing the supervisor without torch."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from tuneboard.jobs import submit
from tuneboard.launch import supervisor
from tuneboard.launch.worker_host import host, raise_if_stop_requested
from tuneboard.messages import InputError
from tuneboard.runs.kinds import KINDS, TRAIN
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run

STUBBORN = (
    "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print('stubborn', flush=True); time.sleep(600)"
)
#: Starts STUBBORN in a session of its own and exits, which leaves it with no parent in the run.
ORPHANING = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {STUBBORN!r}], start_new_session=True)"


def work(run, reporter):
    print("device", os.environ.get("CUDA_VISIBLE_DEVICES"))
    print("heap", os.environ.get("GLIBC_TUNABLES"))
    for order in settings_of(run).default_system.split():
        if order == "shout":
            print("x" * 2**20)
        elif order == "fail":
            raise RuntimeError("as ordered")
        elif order == "refuse":
            raise InputError("verbatim", text="refused as ordered")
        elif order == "spawn":
            subprocess.Popen([sys.executable, "-c", STUBBORN], start_new_session=True, env={})
            subprocess.run([sys.executable, "-c", ORPHANING], check=True)
        elif order == "hang-after-saving":
            run.train_results.write_text("{}")
            reporter.finish("finished")
            time.sleep(600)
        elif order == "wait":
            reporter.phase("training")
            while not (run.path / "go").exists():
                raise_if_stop_requested(run)
                time.sleep(0.05)


def use(monkeypatch):
    """Make this module the supervisor of training runs, which then starts it again as the worker."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    monkeypatch.setattr(submit, "SUPERVISOR", __name__)


if __name__ == "__main__":
    if os.environ.get("SCRIPTED_SUPERVISOR"):
        host(work)
    os.environ["SCRIPTED_SUPERVISOR"] = "started"
    KINDS[TRAIN] = replace(KINDS[TRAIN], worker=__spec__.name)
    supervisor.supervise(Run(Path(sys.argv[1])))
