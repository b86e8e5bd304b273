"""The process that runs a trial of the rewards. The supervisor starts it with the trial's folder."""

from tuneboard.importing import heavy_imports
from tuneboard.launch.worker_host import host
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run


def _work(run: Run, reporter: Reporter) -> None:
    with heavy_imports():
        from tuneboard.training.reward_trial import run_trial

    run_trial(run, reporter)


if __name__ == "__main__":
    host(_work)
