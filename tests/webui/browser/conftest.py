import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from launch import BROWSERS
from tests.objectives import plain_stages
from tests.support import tiny
from tests.support.dashboard import Dashboard
from tests.support.mock_hub import MockHub
from tests.support.network import serving
from tests.support.page import MARKUP
from tests.support.reviewing import review_here
from tests.support.running import train_here
from tuneboard.config import user
from tuneboard.runs.run import Run, State

SCREENSHOTS = Path(__file__).parent / "screenshots"


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS)), None))
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def shared_dashboard(tmp_path_factory):
    """Return the dashboard that the tests take turns with, since starting one takes seconds. Its hub is empty."""
    folder = tmp_path_factory.mktemp("dashboard")
    with serving(MockHub()) as hub:
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(folder / "hf"), "HF_HUB_CACHE": str(folder / "hf" / "hub")}
        server = Dashboard(folder / "dashboard.log", variables=variables)
        yield server
        if server.is_running():
            server.kill()


@pytest.fixture
def home_folder(shared_dashboard):
    """Give every test the shared dashboard's workspace, emptied."""
    folder = shared_dashboard.log.with_name("home")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


@pytest.fixture
def dashboard(home, shared_dashboard, tiny_model, warm_start):
    """Return the running dashboard, whose form opens on the tiny model."""
    server = shared_dashboard
    server.log.write_text("")
    user.remember(last_model=str(tiny_model))
    if not server.is_running():
        server.start()
    yield server
    # A chat model that is still loaded would belong to files that are about to be deleted.
    if server.is_running() and server.chat_workers():
        server.kill()
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture
def fresh_dashboard(home, tmp_path):
    """Start a dashboard for a test that measures its memory or gives it other environment variables."""
    server = Dashboard(tmp_path / "dashboard.log").start()
    yield server
    server.kill()
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture(scope="session")
def trained_workspace(tmp_path_factory, tiny_model):
    """Train once the runs that several tests look at. The newest is `labels`, a classifier that learns its task."""
    folder = tmp_path_factory.mktemp("trained")
    rows = [
        {"prompt": f"=1+{n} {MARKUP} {word}", "response": word} for n in range(30) for word in ("red", "cat", "dog")
    ]
    tiny.write_rows(folder / "data" / "labels.jsonl", rows)
    tiny.write_rows(folder / "data" / "pairs.jsonl", plain_stages.pairs(30))
    tiny.write_rows(folder / "data" / "chats.jsonl", tiny.chats(22))
    common = {"model_name_or_path": str(tiny_model), "global_batch_size": 6, "max_new_tokens": 6, "learning_rate": 1e-2}
    labels = {"dataset": "labels.jsonl", "val_size": 30, "max_steps": 60, "finetuning_type": "full", "eval_steps": 30}
    runs = {
        "pairs": {"stage": "dpo", "dataset": "pairs.jsonl", "val_size": 10, "max_steps": 6, "max_predictions": 2},
        "halted": {"dataset": "chats.jsonl", "max_steps": 2, "save_steps": 2},
        "weak": {**labels, "learning_rate": 1e-7},
        "labels": {**labels, "save_steps": 30},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNEBOARD_HOME", str(folder))
        for created, (name, values) in enumerate(runs.items(), 1_800_000_000):
            status = "stopped" if name == "halted" else "finished"
            train_here(name, **common | values).write_state(State(status=status, created=created, ended=created + 1))
        review_here(Run(folder / "saves" / "labels"))
    return folder


@pytest.fixture
def runs(trained_workspace, home):
    """Put a copy of the trained runs and their data into the test's workspace."""
    shutil.copytree(trained_workspace, home, dirs_exist_ok=True)


@pytest.fixture
def page(browser, request):
    """Open a browser tab. Afterwards, save a screenshot, and fail if a script failed or another host was asked."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    faults = []
    context.route(
        re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: (faults.append(route.request.url), route.abort())
    )
    context.on("weberror", lambda failure: faults.append(failure.error.stack))
    tab = context.new_page()
    yield tab
    tab.screenshot(path=SCREENSHOTS / f"{request.node.name}.png", full_page=True)
    context.close()
    assert not faults
