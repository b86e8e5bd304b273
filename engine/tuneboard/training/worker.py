"""The process that a supervisor starts for a run. It trains by itself, or launches one process for each rank."""

from collections.abc import Callable

from tuneboard import files
from tuneboard.config import scaling
from tuneboard.importing import heavy_imports
from tuneboard.launch.ray_driver import ray_ranks
from tuneboard.launch.watchdog import RankReports
from tuneboard.launch.worker_host import Outcome, host
from tuneboard.messages import Message
from tuneboard.runs.progress import Progress, Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run


def _work(run: Run, reporter: Reporter) -> Outcome | None:
    settings = settings_of(run)
    size = scaling.world_size(settings)
    if size == 1 and not scaling.uses_ray(settings):
        with heavy_imports():
            from tuneboard.training.job import run_training

        run_training(run, reporter)
        return None

    board = RankReports(run, reporter.progress.run_id, size)

    def launch_until_done(launch: Callable[[], Message | None]) -> Message | None:
        failure = launch()
        # No step asks twice, so this ends. The launchers of other machines have exited, and cannot be called back.
        while board.asks_for_restart() and settings.nnodes == 1 and not run.stop_request.exists():
            files.remove(board.folder)
            failure = launch()
        return failure

    if scaling.uses_ray(settings):
        with ray_ranks(settings, board) as ranks:
            failure = launch_until_done(ranks.launch)
    else:
        from tuneboard.training.launcher import launch

        failure = launch_until_done(lambda: launch(settings, run.path))
    outcome = board.outcome(settings.ddp_timeout, failure)
    reporter.progress = Progress.read(run)  # rank 0 has been writing it
    return outcome


if __name__ == "__main__":
    host(_work)
