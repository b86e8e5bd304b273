"""The process that runs a prediction. The supervisor starts it with the prediction's folder."""

from tuneboard.importing import heavy_imports
from tuneboard.launch.worker_host import host
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run


def _work(run: Run, reporter: Reporter) -> None:
    with heavy_imports():
        from tuneboard.model.hardware import limit_cached_kernels
        from tuneboard.prediction.job import run_prediction

    limit_cached_kernels()
    run_prediction(run, reporter)


if __name__ == "__main__":
    host(_work)
