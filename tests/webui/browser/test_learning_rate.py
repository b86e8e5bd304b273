"""`auto` in the form's field, and the chosen number on the run."""

from playwright.sync_api import expect

from tests.support.page import enter, expect_checked, expect_status, faults_of, visit
from tests.support.running import logged, wait_for_step
from tests.webui.browser.test_training import start
from tuneboard.runs.chosen_rate import ChosenRate, as_text


def test_a_run_at_auto_shows_its_number_and_its_trials(job, dashboard, page):
    visit(page, dashboard)
    enter(page, "dataset", job["dataset"])
    for key, text in {"learning_rate": "auto", "global_batch_size": "2", "num_train_epochs": "200"}.items():
        page.locator(f"#{key}").fill(text)
    expect_checked(page)
    run = start(page)
    wait_for_step(run)
    page.locator("#run-stop").click()
    expect_status(page, "stopped")

    chosen = ChosenRate.read(run)
    assert 0 < max(logged(run, "lr")) <= chosen.learning_rate
    expect(page.locator("#run-rate")).to_contain_text(f"is {as_text(chosen.learning_rate)}. It was chosen by 3 trials")
    expect(page.locator("#run-rate tbody td:last-child")).to_have_text([f"{t['loss']:.4f}" for t in chosen.trials])
    assert not faults_of(page)
