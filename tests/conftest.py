import gc
import os
from functools import cache

import pytest
import torch
from hypothesis import settings

from launch import TEST_TOOLS, tool_folder
from tests.support import online, scripted_worker, tiny
from tests.support.network import hub, no_outside_host  # noqa: F401 - fixtures
from tests.support.selection import is_slow
from tests.support.warm_start import cold_start, warm_folder, warm_start  # noqa: F401 - fixtures
from tuneboard.compat.settings import to_settings
from tuneboard.importing import heavy_imports
from tuneboard.jobs.submit import submit
from tuneboard.launch import control
from tuneboard.runs import store
from tuneboard.runs.conversions import conversion_jobs
from tuneboard.runs.servers import server_jobs
from tuneboard.training import speed_report

# Tiny models gain nothing from a second thread, and lose much when another process wants its core.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
os.environ["TUNEBOARD_CALIBRATE"] = "0"  # Every test has a new workspace, and would measure the machine again.
# PowerShell would report its use and look for updates.
os.environ.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
# These folders come last, because they also hold the tools' own copies of programs such as openssl.
os.environ["PATH"] = os.pathsep.join([os.environ["PATH"], *(str(tool_folder(program)) for program in TEST_TOOLS)])
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests, which tests/slow_tests.txt lists")
    parser.addoption("--every-view", action="store_true", help="take a screenshot of each view, even without a fault")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with heavy_imports():
        return (yield)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item.nodeid)])
        items[:] = [item for item in items if not is_slow(item.nodeid)]
    # Tests that allow themselves extra time start first, so that none is left running alone at the end.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_runtest_setup():
    # Every run collects garbage several times, and need not walk what the earlier tests imported.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_matrix_rate():
    """Time the device's largest product once. A tiny run would spend a twentieth of its time on timing it again."""
    measured = cache(speed_report.matrix_rate)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(speed_report, "matrix_rate", lambda device, dtype, _seconds: measured(device, dtype, 0))
        yield


@pytest.fixture
def home_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(autouse=True)
def home(home_folder, monkeypatch):
    """Give each test an empty workspace, and abort any run that it leaves going."""
    monkeypatch.setenv("TUNEBOARD_HOME", str(home_folder))
    yield home_folder
    monkeypatch.setenv("TUNEBOARD_HOME", str(home_folder))
    for run in [*store.all_runs(), *conversion_jobs(), *server_jobs()]:
        if run.state().supervisor():
            control.abort(run)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture
def job(home, tiny_model):
    """Return the settings of a run that takes a moment."""
    tiny.write_rows(home / "data" / "chats.jsonl", tiny.chats(22))
    return {
        "model_name_or_path": str(tiny_model),
        "dataset": "chats.jsonl",
        "global_batch_size": 6,
        "max_steps": 6,
        "learning_rate": 1e-2,
        "logging_steps": 1,
        "max_new_tokens": 6,
    }


@pytest.fixture
def scripted(job, monkeypatch):
    """Return a function that submits a run of tests.support.scripted_worker."""
    scripted_worker.use(monkeypatch)

    def start(orders, **values):
        return submit(to_settings({**job, "default_system": orders, **values}))

    return start


@pytest.fixture(scope="session")
def stopping_model(tmp_path_factory):
    return online.save_model(tmp_path_factory.mktemp("models") / "stopping-llama")


@pytest.fixture
def grpo(home, stopping_model):
    """Return the settings of a GRPO run that takes a moment."""
    return online.write_workspace(home, stopping_model)
