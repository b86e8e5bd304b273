import pytest

from launch import ROOT
from tuneboard.config.values import to_settings
from tuneboard.runs.submit import submit


@pytest.fixture
def scripted(job, monkeypatch):
    """Submits a run of tests.support.scripted_worker."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")

    def start(orders, **values):
        return submit(to_settings({**job, "default_system": orders, **values}), "tests.support.scripted_worker")

    return start
