"""Opens every view and panel, and checks what all of them must have. Add a new view to `empty_views` or `filled_views`.

Each is checked in two looks, which between them have both themes, two languages, and the narrowest and widest window.
Russian has the longest words, so it gets the narrow one. A view that only a live worker fills, such as a chat, is
checked by the test that has that worker.
"""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import RUN_TIMEOUT, choose, enter, faults_of, upload, visit
from tests.support.predicting import predict_here
from tests.support.trained_runs import join_queue_as_supervisor
from tests.webui.browser.conftest import SCREENSHOTS
from tuneboard.config import user
from tuneboard.runs.kinds import PREDICT
from tuneboard.runs.run import State

LOOKS = [("light", "en", 1920), ("dark", "ru", 1024)]
USES = ("chat", "evaluate", "predict", "serve", "export", "reshard", "expand")


def empty_views(page, dashboard):
    """Open each view of an empty workspace in turn, and yield its name and a selector that says it is drawn."""
    for tab in ("datasets", "runs"):
        visit(page, dashboard, tab)
        yield f"{tab}-empty", f"#{tab}-view .empty"
    visit(page, dashboard, "runs", run="absent")
    yield "run-absent", "#runs-view .error"
    for kind, field in (("documents", "documents"), ("prompts", "reward_funcs")):
        visit(page, dashboard, "datasets", write=kind)
        yield f"synthesize-{kind}", f"#datasets-{field}"
    for use in USES:
        visit(page, dashboard, "models", use=use)
        yield f"{use}-empty", f"#{use}-main .empty"
    visit(page, dashboard)
    yield "train", "#report"
    for section in page.locator("#train-section button").evaluate_all("all => all.map((each) => each.value)")[1:]:
        choose(page, "train-section", section)
        yield f"train-{section}", "#report"
    for panel in ("changed", "command", "configs"):
        choose(page, "train-panel", panel)
        yield f"train-{panel}", f"#panel-{panel}"
    choose(page, "train-panel", "gpus")
    yield "train-gpus", "#card-price_H200"
    page.locator(".goals [value=grpo]").check()
    choose(page, "train-panel", "trial")
    yield "train-rewards", "#reward_funcs"


def filled_views(page, dashboard, folder):
    visit(page, dashboard)
    page.locator("#learning_rate").fill("fast")
    page.locator("#train-find").fill("lora")
    yield "train-mistake", "#train-view:has(#mistakes) #panel-found"
    page.locator("#learning_rate").fill("1e-4 | 3e-4")
    page.locator("#cutoff_len").fill("60")
    choose(page, "train-panel", "changed")
    enter(page, "dataset", "chats.jsonl")
    page.locator("#train-problems button").first.click(timeout=RUN_TIMEOUT)
    yield "train-sweep", "#train-problems .cells"
    page.locator("#model_name_or_path").click()
    yield "train-list", "#model_name_or_path-options"

    visit(page, dashboard, "datasets", name="chats.jsonl")
    yield "dataset", "#datasets-example"
    page.locator("#dataset-title [value=delete]").click()
    upload(page, "datasets-upload", tiny.write_rows(folder / "chats.jsonl", tiny.chats(2)))
    yield "dataset-questions", "#datasets-view:has(#dataset-delete) #datasets-pending"

    visit(page, dashboard, "runs")
    yield "runs", "body:has(.dock) #run-list table"
    for name in ("labels", "weak", "pairs", "halted", "waiting", "predicting"):
        visit(page, dashboard, "runs", run=name)
        yield f"run-{name}", f"#run-title h2:text-is('{name}')"
    visit(page, dashboard, "runs", compare=["labels", "weak"])
    yield "comparison", "#compared-scores"
    for name, drawn in (("weak", "#review-start"), ("labels", "#review-list")):
        visit(page, dashboard, "runs", review=name)
        yield f"review-{name}", drawn

    visit(page, dashboard, "models", use="predict", model="saves/labels")
    yield "predict", "#predict-form"
    choose(page, "models-use", "evaluate")
    page.locator("#models-judge_model").fill("https://judge.invalid/v1")  # It is never submitted.
    yield "evaluate-judge", "#outbound .note"
    for kind in ("benchmarks", "endpoint"):
        choose(page, "models-kind", kind)
        yield f"evaluate-{kind}", f"#models-{kind}"


def check(config, page, views, theme, language, width):
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.emulate_media(color_scheme=theme, reduced_motion="reduce")
    page.set_viewport_size({"width": width, "height": 900})
    user.remember(lang=language)
    for name, drawn in views:
        expect(page.locator(drawn)).to_be_visible(timeout=RUN_TIMEOUT)
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        own = [f"{name}: {fault}" for fault in faults_of(page)]
        faults += own
        if own or config.getoption("--every-view"):
            page.screenshot(path=SCREENSHOTS / f"{name}-{theme}.png", full_page=True)
    expect(page.locator("html")).to_have_attribute("lang", language)
    assert page.evaluate("document.body.classList.contains('dark')") == (theme == "dark")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("look", LOOKS, ids=lambda look: look[0])
def test_empty_views(dashboard, page, look, pytestconfig):
    check(pytestconfig, page, empty_views(page, dashboard), *look)


@pytest.mark.parametrize("look", LOOKS, ids=lambda look: look[0])
def test_filled_views(runs, home, dashboard, page, tmp_path, look, pytestconfig):
    predict_here("labels", dataset="labels.jsonl", max_samples=6).write_state(State(status="finished", kind=PREDICT))
    waiting = shutil.copytree(home / "saves" / "halted", home / "saves" / "waiting")
    join_queue_as_supervisor(waiting, "running")
    try:
        check(pytestconfig, page, filled_views(page, dashboard, tmp_path), *look)
    finally:
        shutil.rmtree(waiting)  # Aborting it would end this process, which stands in for its supervisor.
