"""The process that trains. Its supervisor starts it with the run's folder."""

from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.runs.worker_host import host


def _work(run: Run, reporter: Reporter) -> None:
    from tuneboard.model.hardware import keep_freed_memory
    from tuneboard.training.job import run_training

    keep_freed_memory()
    run_training(run, reporter)


if __name__ == "__main__":
    host(_work)
