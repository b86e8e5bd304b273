"""The process that loads an export as its users will, and compares it with the trained model."""

from dataclasses import asdict
from pathlib import Path

from tuneboard.importing import heavy_imports
from tuneboard.launch.child import Parent, work_for_parent


def _work(parent: Parent) -> None:
    with heavy_imports():
        from tuneboard.export.verification import verify

    request = parent.requests.get()
    parent.tell(verdict=asdict(verify(Path(request["path"]), Path(request["scratch"]), request["kind"])))


if __name__ == "__main__":
    work_for_parent(_work)
