"""Runs that are started from the page, and followed there."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import (
    RUN_TIMEOUT,
    choose,
    click,
    expect_status,
    open_tab,
    pick,
    restart,
    setting,
    unfold,
    visit,
)
from tests.support.running import logged, process_tree, survivors, wait_for_step, wait_until
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.jobs.submit import submit
from tuneboard.runs import records, store


def start(page):
    before = set(store.all_runs())
    page.locator("#start").click()
    (run,) = wait_until(lambda: set(store.all_runs()) - before)
    expect(page.locator("#run-title h2")).to_have_text(run.name)
    return run


@pytest.mark.timeout(1200)
def test_one_click_trains_the_real_example_and_shows_its_scores(fresh_dashboard, page):
    visit(page, fresh_dashboard)
    run = start(page)
    expect(page.locator("#run-curves polyline").first).to_be_attached(timeout=300_000)
    expect(page.locator("#run-log")).to_contain_text("tokens/s")
    for figure in ("step", "loss", "time_left", "speed", "memory"):
        expect(page.locator(f"#run-status .{figure} dd")).not_to_have_text("–")
    wait_until(lambda: run.state().status != "running", seconds=900)
    expect_status(page, "finished")

    scores = files.read_json(run.eval_results)
    base, tuned = (scores[side]["exact_match"] for side in ("base", "tuned"))
    assert tuned >= max(0.7, base + 0.5)
    assert logged(run, "loss")[-1] < logged(run, "loss")[0] / 5
    expect(page.locator("#headline")).to_have_attribute("data-state", "better")
    row = page.locator("#scores-1 tr", has_text="Exact match")
    expect(row).to_contain_text(f"{base:.1%}")
    expect(row).to_contain_text(f"{tuned:.1%}")
    expect(page.locator("#answers")).to_contain_text('{"issue": ')
    assert fresh_dashboard.memory() < 200 * 2**20


@pytest.mark.timeout(900)
def test_two_runs_stay_in_reach_and_outlive_the_dashboard(job, dashboard, page):
    visit(page, dashboard)
    pick(page, "dataset", "chats.jsonl")
    setting(page, "max_steps").fill("100000")
    setting(page, "backend").select_option("megatron")
    expect(setting(page, "tensor_model_parallel_size")).to_be_enabled()
    setting(page, "backend").select_option("deepspeed")
    expect(setting(page, "tensor_model_parallel_size")).to_be_disabled()
    for key, value in {"num_processes": "2", "zero_stage": "3", "offload": "optimizer", "nnodes": "2"}.items():
        setting(page, key).fill(value)
    choose(page, "train-panel", "command")
    expect(page.locator("#deepspeed_config-command")).to_contain_text('"train_batch_size": 4')
    expect(page.locator("#node_commands-command")).to_contain_text("# node 0")
    expect(page.locator("#sbatch-command")).to_contain_text("#SBATCH --nodes=2")
    setting(page, "nnodes").fill("1")
    sharded = start(page)

    open_tab(page, "train")
    for key in ("zero_stage", "offload", "num_processes", "backend"):
        setting(page, key)
        page.locator(f"#more-{key}-field .reset").click()
    plain = start(page)
    assert (records.settings_of(plain).dataset, records.settings_of(plain).eval_dataset) == (("chats.jsonl",), ())
    expect(page.locator("#run-status")).to_contain_text("Number 1 in line")
    first, second = (page.locator(f"#job-{run.state().run_id}") for run in (sharded, plain))
    for tab in ("models", "datasets"):
        open_tab(page, tab)
        for button in (first.get_by_text("Stop and save"), first.get_by_text("Abort"), second.get_by_text("Abort")):
            expect(button).to_be_in_viewport(ratio=1)

    wait_for_step(sharded, 2)
    zero = json.loads(sharded.deepspeed_config.read_text())["zero_optimization"]
    assert (zero["stage"], zero["offload_optimizer"]["device"]) == (3, "cpu")
    tree = process_tree(sharded)
    assert {process.environ().get("RANK") for process in tree} >= {"0", "1"}
    click(first, "Abort")
    expect(first).to_be_hidden()
    wait_until(lambda: not survivors(tree), 15)

    click(second, plain.name)
    expect_status(page, "running")
    restart(page, dashboard)
    wait_for_step(plain, 3)
    step = page.locator("#run-status .step dd")
    expect(step).not_to_have_text(step.text_content())
    tree = process_tree(plain)
    tree[-1].suspend()  # It has shown that it goes on, and need not take a core any longer.
    page.reload()
    expect(page.locator("#run-curves polyline").first).to_be_attached()
    other = page.context.new_page()
    other.set_viewport_size({"width": 420, "height": 800})
    visit(other, dashboard, "runs", run=plain.name)
    expect(other.locator("#run-abort")).to_be_in_viewport()
    for process in tree:
        process.kill()
    for window in (page, other):
        expect_status(window, "interrupted")
        expect(window.locator("#run-resume")).to_be_enabled()
    other.close()

    open_tab(page, "runs")
    click(page, sharded.name)
    expect_status(page, "aborted")
    unfold(page, "resume-elsewhere")
    page.locator("#runs-backend").select_option("One device")
    page.locator("#run-resume").click()
    wait_until(lambda: "backend single, num_processes 1" in sharded.output_log.read_text())
    click(page.locator("#active-view"), "Stop and save")
    expect_status(page, "stopped")
    visit(page, dashboard, panel="changed")
    expect(page.locator("#more-max_steps")).to_have_value("100000")


@pytest.mark.usefixtures("cold_start")  # or the first run could end before the page has shown the second waiting
def test_several_values_start_a_sweep_that_ends_in_a_comparison(job, dashboard, page):
    visit(page, dashboard)
    pick(page, "dataset", "chats.jsonl")
    setting(page, "max_new_tokens").fill("4")
    page.locator("#learning_rate").fill("1e-3 | 1.01e-3")
    click(page, "Start 2 runs")

    expect(page.locator("#best")).to_contain_text("The best run is named once all have ended")
    expect(page.locator("#differences tbody td:last-child")).to_have_text(["0.001", "0.00101"])
    expect(page.locator("#active-view .job .badge")).to_have_text(["Running", "Queued"])
    expect(page.locator("#best")).to_contain_text("No clear difference", timeout=RUN_TIMEOUT)
    chart = page.locator("#compared-curves .chart").first
    expect(chart.locator("polyline")).to_have_count(2)
    expect(chart.locator(".key")).to_contain_text(["learning_rate 0.001", "learning_rate 0.00101"])
    expect(page.locator("#compared-scores")).to_contain_text("Exact match")


def test_a_run_from_the_terminal_appears_and_its_failure_is_a_sentence(job, home, dashboard, page):
    visit(page, dashboard, "runs")
    tiny.write_rows(home / "data" / "empty.csv", [])
    run = submit(to_settings(job | {"dataset": "empty.csv"}))
    click(page.locator("#run-list"), run.name)
    expect_status(page, "failed")
    expect(page.locator("#run-status .error")).to_contain_text("empty.csv")
    expect(page.locator("#run-status")).not_to_contain_text("Traceback")
