"""The page without a mouse."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import RUN_TIMEOUT, expect_checked, expect_status, setting, visit
from tests.support.running import process_tree, wait_for_step, wait_until
from tuneboard.runs import records, store

#: What is wrong with the focused control, if anything. A goal's ring is on its label.
FAULT = """() => {
    const control = document.activeElement;
    if (control === document.body) return "the focus is lost";
    const name = control.ariaLabel || control.labels?.[0]?.innerText || control.innerText;
    if (!name) return `no name: ${control.outerHTML}`;
    const ringed = control.type === "radio" ? control.labels[0] : control;
    return getComputedStyle(ringed).outlineStyle === "none" ? `no ring: ${control.outerHTML}` : "";
}"""


def tab_to(page, selector, key="Tab"):
    expect(page.locator(selector)).to_be_enabled()
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press(key)
        fault = page.evaluate(FAULT)
        assert not fault, f"{fault} on the way to {selector}"
    pytest.fail(f"{selector} was not reached")


def press(page, selector, key="Tab"):
    tab_to(page, selector, key)
    page.keyboard.press("Enter")


def test_the_focus_stays_in_sight_when_a_redraw_takes_its_control_away(dashboard, page):
    visit(page, dashboard)
    expect_checked(page)
    tab_to(page, "#train-example input")
    other = page.context.new_page()
    visit(other, dashboard)
    setting(other, "max_steps").fill("many")
    expect(page.locator("#mistakes")).to_be_visible()
    expect(page.locator("aside.check")).to_be_focused()
    assert not page.evaluate(FAULT)
    tab_to(page, "#mistakes .link")


@pytest.mark.timeout(900)
def test_upload_map_train_stop_resume_chat_and_export_by_keyboard(dashboard, page, home, tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text("\n".join(["Frage,Antwort", *(f"{word}?,{word} sings" for word in tiny.WORDS)]))
    visit(page, dashboard)
    keys = page.keyboard

    tab_to(page, ".goals [value=sft]")
    keys.press("ArrowRight")
    expect(page.locator("#dataset")).not_to_have_value("support_tickets")
    keys.press("ArrowLeft")
    expect(page.locator("#dataset")).to_have_value("support_tickets")
    tab_to(page, "#train-find")
    keys.type("max_steps")
    tab_to(page, "#panel-found #more-max_steps")
    keys.type("100")
    with page.expect_file_chooser() as chooser:
        press(page, "[data-picks-file=train-upload]", "Shift+Tab")
    chooser.value.set_files(table)
    expect(page.locator("#mistakes a")).to_be_visible(timeout=RUN_TIMEOUT)
    press(page, "#mistakes a")

    tab_to(page, "#option-prompt")
    keys.press("ArrowDown")
    tab_to(page, "#option-response")
    keys.press("ArrowDown")
    keys.press("ArrowDown")
    expect(page.locator("#datasets-example mark")).to_have_text("red sings<|im_end|>")
    press(page, "#dataset-title .primary", "Shift+Tab")
    expect(page.locator("#report")).to_be_visible()
    press(page, "#start")
    expect_status(page, "running")
    (run,) = store.all_runs()
    assert records.settings_of(run).max_steps == 100

    wait_for_step(run)
    worker = process_tree(run)[-1]
    worker.suspend()  # So small a run could otherwise finish before Stop is reached.
    press(page, "#run-stop")
    wait_until(run.stop_request.exists)
    worker.resume()
    expect_status(page, "stopped")
    press(page, "#run-resume")
    expect_status(page, "finished")

    press(page, "#run-actions [href*=chat]")
    tab_to(page, "#models-model")
    keys.press("ArrowDown")
    expect(page.locator("#models-model-options")).to_be_visible()
    keys.press("ArrowDown")
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(page.locator("#models-model")).to_have_value(re.compile(rf"{run.name}/checkpoint-\d+$"))
    tab_to(page, "#chat-message")
    keys.type("red?")
    keys.press("Enter")
    expect(page.locator("#chat-tuned .answer:not([data-ending=writing]) p")).not_to_be_empty(timeout=RUN_TIMEOUT)
    press(page, "#chat-unload", "Shift+Tab")
    expect(page.locator("#chat-unload")).to_be_hidden()

    press(page, "#models-use [value=export]", "Shift+Tab")
    press(page, "#export-form [type=submit]")
    expect_status(page, "finished", "export-status")
    assert list((home / "exports").glob("*/model.safetensors"))
