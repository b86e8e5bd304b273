"""The child process that calibrates, for a caller that must not keep a CUDA context or a run's allocator settings."""

from tuneboard.compat.settings import to_settings
from tuneboard.importing import heavy_imports
from tuneboard.launch.child import Parent, work_for_parent


def _calibrate(parent: Parent) -> None:
    with heavy_imports():
        from tuneboard.preflight.report import run_preflight

    quoter = run_preflight(to_settings(parent.requests.get()["settings"])).quoter
    assert quoter
    for note in quoter.calibrated(own_process=True).notes:
        if note.key == "quote.not_measured":
            parent.tell(reason=note.values["reason"])


if __name__ == "__main__":
    work_for_parent(_calibrate)
