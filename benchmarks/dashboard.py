"""Times the page in real Chromium, with 500 runs of which one has 100,000 steps. See docs/performance.md."""

import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

from launch import BROWSERS
from tests.support.dashboard import Dashboard
from tuneboard import files
from tuneboard.compat.settings import to_settings
from tuneboard.config import workspace
from tuneboard.config.datasets import BUILT_IN_FOLDER
from tuneboard.config.presets import preset
from tuneboard.config.yaml_files import write_settings
from tuneboard.runs.run import Run, State

RUNS, SHORT, LONG, LARGE_ROWS, ROUNDS = 500, 375, 100_000, 200_000, 3
#: Each is clicked in turn, and has answered when its second selector matches.
CLICKS = {
    "the Runs tab": ("#runs-tab-button", "#run-list tbody a"),
    "the next page of runs": ("#run-list .pager button:last-child", "#run-list a[href$='run25']"),
    "a run": ("#run-list a[href$='run25']", "#headline"),
    "Chat": ("#run-actions a.primary", "#chat-message"),
    "the list of models": ("#models-model", "#models-view [role=option]"),
    "the Datasets tab": ("#datasets-tab-button", "#dataset-list"),
    "the Train tab": ("#train-tab-button", "#train-tab-button[aria-selected=true]"),
    "Command": ("#train-panel [value=command]", "#bash-command"),
}
#: This times in the page, from the event to the frame after the one in which the selector matches.
_TIMED = """([control, wanted, text]) => new Promise((done) => {
    const started = performance.now(), node = document.querySelector(control);
    if (text === null) { node.focus(); node.click(); }
    else { node.value = text; node.dispatchEvent(new Event("input", {bubbles: true})); node.dispatchEvent(new FocusEvent("focusout", {bubbles: true})); }
    let hasLeft = text === null;
    const look = () => {
        const isThere = document.querySelector(wanted)?.checkVisibility();
        hasLeft ||= !isThere;
        requestAnimationFrame(isThere && hasLeft ? () => done((performance.now() - started) / 1000) : look);
    };
    look();
})"""  # noqa: E501


def main() -> None:
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ["TUNEBOARD_HOME"] = home
        for number in range(RUNS):
            make_run(number, LONG if number == 0 else SHORT)
        browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, BROWSERS)), None))
        figures = defaultdict(list)
        for number in range(ROUNDS):
            make_large_file(Path(home) / "data" / "large.jsonl", number)
            for name, value in measure(browser, Path(home)):
                figures[name].append(value)
        for name, values in figures.items():
            print(f"{name}: median {statistics.median(values):.2f}, from {min(values):.2f} to {max(values):.2f}")


def measure(browser, home):
    """Yield the name and the value of each figure, on a dashboard that has just started."""
    dashboard = Dashboard(home / "dashboard.log").start()
    shutil.rmtree(workspace.cache() / "tokens", ignore_errors=True)
    try:
        for name, address, wanted in (("run list", "#/runs", "#run-list tbody a"), ("form", "", "#start")):
            page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
            started = time.perf_counter()
            page.goto(f"{dashboard.url}/{address}", wait_until="commit")
            page.wait_for_selector(wanted)
            yield f"s from the request to the {name}, with an empty browser cache", time.perf_counter() - started
            if address:
                page.close()
        page.wait_for_selector("#report", timeout=120_000)
        for name, (control, wanted) in CLICKS.items():
            yield f"s for a click on {name}", page.evaluate(_TIMED, [control, wanted, None])
        for name, control, text in (("rate", "#learning_rate", "3e-4"), ("context length", "#cutoff_len", "64")):
            yield f"s for the pre-flight of another {name}", page.evaluate(_TIMED, [control, "#report", text])
        yield (
            "s for the pre-flight's sample of a large file",
            page.evaluate(_TIMED, ["#dataset", "#report", "large.jsonl"]),
        )
        page.goto(f"{dashboard.url}/#/runs?run=run0")
        page.wait_for_selector("#run-curves")
        yield "MiB of the idle server", psutil.Process(dashboard.process.pid).memory_info().rss / 2**20
        page.close()
    finally:
        dashboard.kill()


def make_run(number, steps):
    run = Run(workspace.saves() / "model" / "lora" / f"run{number}")
    write_settings(run.settings_file, to_settings({**preset(), "seed": number}))
    run.write_state(State(status="finished", run_id=str(number), created=1.8e9 - number, ended=1.8e9))
    files.write_json(run.progress_file, {"current_steps": steps, "total_steps": steps, "best_eval_loss": 1.0})
    scores = {side: {"loss": 1.0, "accuracy": 0.5, "rows": 45} for side in ("base", "tuned")}
    files.write_json(run.eval_results, {**scores, "scored_on": "unseen"})
    (run.path / f"checkpoint-{steps}").mkdir()
    lines = (
        {"current_steps": step, "loss": 1 + 1 / step, "grad_norm": 1 / step, "lr": 1e-9} for step in range(1, steps + 1)
    )
    run.step_log.write_text("".join(json.dumps(line) + "\n" for line in lines))


def make_large_file(path, seed):
    rows = [json.loads(line) for line in (BUILT_IN_FOLDER / "support_tickets.jsonl").read_text().splitlines()]
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        for number in range(LARGE_ROWS):
            row = rows[number % len(rows)]
            file.write(json.dumps({**row, "instruction": f"{row['instruction']} ({seed}-{number})"}) + "\n")


if __name__ == "__main__":
    main()
