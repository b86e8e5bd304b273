"""Scoring a model from the Models tab."""

from playwright.sync_api import expect

from tests.support.endpoint import scripted_endpoint
from tests.support.page import RUN_TIMEOUT, choose, click, enter, expect_status, open_tab, pick, unfold, visit
from tuneboard import files
from tuneboard.config.endpoints import DEFAULT_RUBRIC
from tuneboard.runs import store


def evaluate(page):
    click(page.locator("#evaluate-form"), "Evaluate")


def test_a_run_is_scored_on_other_rows_and_checked_for_forgetting(runs, dashboard, page):
    visit(page, dashboard, "runs", run="labels")
    click(page, "Evaluate")
    expect(page.locator("#models-model")).to_have_value("saves/labels")
    unfold(page, "evaluate-more")
    page.locator("#models-max_new_tokens").fill("many")
    evaluate(page)
    expect(page.locator("#models-max_new_tokens-about")).to_contain_text("cannot be many")
    page.locator("#models-max_new_tokens").clear()
    pick(page, "models-eval_dataset", "labels.jsonl")
    enter(page, "models-forgetting_dataset", "chats.jsonl")
    evaluate(page)

    expect_status(page, "finished")
    expect(page.locator("#headline")).to_contain_text("60 more rows were trained on, and are left out")
    expect(page.locator("#scores-2")).to_contain_text("What was forgotten: 22 rows")
    (evaluation,) = (run for run in store.all_runs() if run.name.startswith("eval_"))
    accuracy = files.read_json(evaluation.eval_results)["tuned"]["accuracy"]
    expect(page.locator("#headline")).to_contain_text(f"{accuracy:.1%}")
    expect(page.locator("#answers")).to_contain_text("1 to 25 of 30")
    choose(page, "runs-rows", "forgetting")
    expect(page.locator("#answers")).to_contain_text("1 to 22 of 22")
    open_tab(page, "models")
    expect(page.locator("#earlier-jobs")).to_contain_text("eval_")


def test_a_stopped_run_is_judged_by_an_edited_rubric_and_a_remote_address_is_announced(runs, dashboard, page):
    visit(page, dashboard, "models", use="evaluate")
    page.locator("#models-model").click()
    for name in ("labels", "labels / checkpoint-30", "halted", "Qwen/Qwen3-0.6B"):
        expect(page.locator("#models-model-options").get_by_text(name, exact=True)).to_be_attached()
    pick(page, "models-model", "halted")

    # The remote address is only typed, and is cleared before anything is submitted.
    outbound = page.locator("#outbound")
    for kind, field in (("endpoint", "#models-endpoint"), ("rows", "#models-judge_model")):
        choose(page, "models-kind", kind)
        page.locator(field).fill("https://judge.invalid/v1")
        expect(outbound).to_contain_text("leave this machine")
        expect(outbound).to_contain_text("judge.invalid")
        page.locator(field).clear()
        expect(outbound).to_be_hidden()
    assert len(store.all_runs()) == 4

    with scripted_endpoint(lambda _: "Both <b>ramble</b>.\nVerdict: tie") as (url, requests):
        enter(page, "models-judge_model", url)
        expect(page.locator("#models-judge_rubric")).to_have_value(DEFAULT_RUBRIC)
        expect(outbound).to_be_hidden()
        page.locator("#models-judge_rubric").fill("Prefer the calmer answer.")
        unfold(page, "evaluate-more")
        page.locator("#models-training_rows").check()
        page.locator("#models-max_predictions").fill("4")
        page.locator("#models-max_new_tokens").fill("24")
        evaluate(page)
        expect(page.locator("#scores-1")).to_contain_text("training rows of chats.jsonl", timeout=RUN_TIMEOUT)
    assert requests and all("Prefer the calmer answer." in str(request["messages"]) for request in requests)
    page.get_by_text("The judge's reasons").first.click()
    expect(page.locator("#answers .reasons p").first).to_contain_text("Both <b>ramble</b>.")
