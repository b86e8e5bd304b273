"""The process that runs a synthesis. The supervisor starts it with the job's folder."""

from contextlib import ExitStack

from tuneboard.importing import heavy_imports
from tuneboard.launch.worker_host import host
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run
from tuneboard.runs.synthesis import loads_a_model


def _work(run: Run, reporter: Reporter) -> None:
    with ExitStack() as stack:
        with heavy_imports():
            from tuneboard.curation.synthesis import run_synthesis

            if loads_a_model(settings_of(run)):
                from tuneboard.model.hardware import explaining_out_of_memory

                stack.enter_context(explaining_out_of_memory("synthesis.out_of_memory"))
        run_synthesis(run, reporter)


if __name__ == "__main__":
    host(_work)
