"""A run on a Ray cluster of two nodes, from the page."""

import re

import pytest
import torch
from playwright.sync_api import expect
from safetensors.torch import load_file

from tests.support.dashboard import Dashboard
from tests.support.page import expect_status, pick, setting, visit
from tests.support.ray_cluster import ranks_of, two_nodes
from tests.support.running import logged, survivors, train_here, wait_until
from tests.support.warm_start import working_processes
from tuneboard.config import user
from tuneboard.config.values import to_values
from tuneboard.runs import records, store

STEPS = 100


@pytest.fixture
def cluster(no_outside_host):
    with two_nodes() as nodes:
        yield nodes


@pytest.fixture
def dashboard_on_a_node(warm_start, cluster, tiny_model, tmp_path):
    user.remember(last_model=str(tiny_model))
    server = Dashboard(tmp_path / "dashboard.log", variables=cluster.login).start()
    yield server
    server.kill()


def test_a_run_that_loses_a_worker_and_is_stopped_and_aborted_ends_as_the_plain_run_does(
    job, cluster, dashboard_on_a_node, page
):
    visit(page, dashboard_on_a_node)
    pick(page, "dataset", "chats.jsonl")
    values = {"max_steps": STEPS, "save_steps": 5, "logging_steps": 1, "val_size": 0, "devices": "cpu"}
    values |= {"ray_num_workers": 2, "ray_init_kwargs": f"{{address: '{cluster.address}'}}"}
    for key, value in values.items():
        setting(page, key).fill(str(value))
    # The default is bf16 on some CPUs, and then two processes round otherwise than one.
    setting(page, "compute_type").select_option("fp32")
    page.locator("#start").click()
    (run,) = wait_until(store.all_runs)
    expect(page.locator("#run-title h2")).to_have_text(run.name)

    def held_after_more_steps():
        """Let the run pass another checkpoint, and hold it, so that it cannot finish before the page has acted."""
        expect_status(page, "running")
        start = max(run.checkpoints(), default=0)
        wait_until(lambda: max(run.checkpoints(), default=0) > start or run.state().status != "running")
        ranks = ranks_of(run, 2)
        ranks[0].suspend()
        return ranks

    def resume_after(status, ranks):
        expect_status(page, status)
        wait_until(lambda: not survivors(ranks) and not cluster.actors(), 30)
        assert max(run.checkpoints()) < STEPS
        page.locator("#run-resume").click()

    ranks = held_after_more_steps()
    actors = [next(each for each in cluster.actors() if rank in working_processes(each)) for rank in ranks]
    assert len({actor.ppid() for actor in actors}) == 2  # Each has a raylet of its own.
    expect(page.locator("#run-log")).to_contain_text(re.compile(rf"step \d+/{STEPS}"))
    actors[1].kill()
    ranks[0].resume()
    expect(page.locator("#runs-view")).to_contain_text("Ray lost the worker of rank 1")
    resume_after("failed", ranks)

    ranks = held_after_more_steps()
    page.locator("#run-stop").click()
    wait_until(run.stop_request.exists)
    ranks[0].resume()
    expect_status(page, "stopped")
    assert max(run.checkpoints()) == logged(run, "current_steps")[-1]
    resume_after("stopped", ranks)

    ranks = held_after_more_steps()
    page.locator("#run-abort").click()
    resume_after("aborted", ranks)

    expect_status(page, "finished")
    settings = to_values(records.settings_of(run))
    plain = train_here("plain", **settings | {"ray_num_workers": 1, "ray_init_kwargs": None, "save_steps": STEPS})
    assert len(logged(plain, "loss")) == STEPS
    assert logged(run, "loss") == pytest.approx(logged(plain, "loss"), rel=1e-4)
    weights = [load_file(each.path / "adapter_model.safetensors") for each in (run, plain)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-4)
