"""From a CSV with planted wrong labels to a better second run."""

import pytest
from playwright.sync_api import expect

from tests.support.page import MARKUP, RUN_TIMEOUT, choose, csv_rows, expect_status, faults_of, visit
from tests.support.reviewing import LEARNING, planted_rows, write_csv
from tests.support.running import train_here
from tests.webui.browser.conftest import SCREENSHOTS
from tuneboard import files
from tuneboard.runs import store
from tuneboard.runs.run import State


@pytest.mark.timeout(900)
def test_wrong_labels_are_fixed_by_keyboard_and_the_second_run_is_better(dashboard, page, home, tiny_model):
    rows, right = planted_rows(200, 20)
    for row in rows:
        row["id"] += MARKUP
    original = write_csv(home / "data" / "labels.csv", rows)
    values = {"model_name_or_path": str(tiny_model), "dataset": "labels.csv", "val_size": 0.2, "num_train_epochs": 10}
    train_here("first", **values, **LEARNING).write_state(State(status="finished"))
    visit(page, dashboard, "runs", run="first")

    page.locator("#run-review").click()
    expect(page.locator("#review-verdict")).to_contain_text("20 of 200 rows look wrong", timeout=RUN_TIMEOUT)
    tally, card = page.locator("#review-tally"), page.locator("[data-home]")
    expect(card).to_be_focused()
    dropped = int(page.locator("#review-list [aria-current] th").text_content())
    page.keyboard.type("dk")
    expect(tally).to_have_text("1 kept, 0 fixed, 1 dropped.")
    page.keyboard.press("u")
    expect(tally).to_have_text("0 kept, 0 fixed, 1 dropped.")
    # What is typed after E is the answer, whatever its letters would do as keys.
    page.keyboard.type("edefunkt")
    expect(page.locator("#review-edit")).to_have_value("defunkt")
    page.keyboard.press("Enter")
    expect(tally).to_have_text("0 kept, 1 fixed, 1 dropped.")
    expect(card).to_be_focused()
    page.screenshot(path=SCREENSHOTS / "review-deciding.png", full_page=True)
    assert not faults_of(page)
    page.keyboard.press("ArrowUp")
    page.keyboard.type("f" * 19)
    expect(tally).to_have_text("0 kept, 19 fixed, 1 dropped.")
    page.reload()
    choose(page, "runs-show", "leak")
    expect(page.locator("#review-none")).to_be_visible()
    expect(tally).to_have_text("0 kept, 19 fixed, 1 dropped.")

    page.locator("#review-train").click()
    expect(page.locator("#runs-notes")).to_contain_text("labels-v2.csv", timeout=RUN_TIMEOUT)
    assert csv_rows(original) == rows
    saved = [*csv_rows(home / "data" / "labels-v2.csv"), *csv_rows(home / "data" / "labels-v2-held-out.csv")]
    corrected = [{**row, "label": right.get(n, row["label"])} for n, row in enumerate(rows, 1) if n != dropped]
    assert sorted(saved, key=lambda row: row["id"]) == corrected

    # Some held-out labels were wrong too, so both runs are scored on the corrected ones.
    page.locator("#best .button").click(timeout=RUN_TIMEOUT)
    page.locator("#evaluate-form [type=submit]").click()
    expect_status(page, "finished")
    scores = files.read_json(store.find_run(page.locator("#run-title h2").text_content()).eval_results)
    assert scores["models"] == {"base": "first", "tuned": "first-v2"}
    assert scores["tuned"]["loss"] < scores["base"]["loss"] / 2
    assert scores["tuned"]["accuracy"] >= scores["base"]["accuracy"]
