"""The process that reviews a run. The supervisor starts it with the folder of the review's job."""

from tuneboard.importing import heavy_imports
from tuneboard.launch.worker_host import host
from tuneboard.runs.progress import Reporter
from tuneboard.runs.review import reviewed_by
from tuneboard.runs.run import Run


def _work(job: Run, reporter: Reporter) -> None:
    with heavy_imports():
        from tuneboard.curation.review import run_review

    run_review(reviewed_by(job), reporter)


if __name__ == "__main__":
    host(_work)
