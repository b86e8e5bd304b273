"""A newcomer's whole path, from a folder of documents to a tuned model with held-out scores."""

from playwright.sync_api import expect

from tests.support.documents import teach, write_manuals, write_pdf
from tests.support.endpoint import scripted_endpoint
from tests.support.page import (
    RUN_TIMEOUT,
    click,
    enter,
    expect_checked,
    expect_status,
    faults_of,
    unfold,
    upload,
    visit,
)
from tests.webui.browser.conftest import SCREENSHOTS
from tuneboard import files
from tuneboard.runs import store


def test_an_uploaded_folder_becomes_a_model_that_is_scored_on_other_passages(dashboard, page, tmp_path):
    write_pdf(write_manuals(tmp_path / "manuals") / "scan.pdf", [None])
    visit(page, dashboard, "datasets")
    click(page, "Make one from documents")
    upload(page, "folder-upload", tmp_path / "manuals")
    expect(page.locator("#documents-found")).to_have_text("Documents found: 6")
    click(page, "Show five rows first")
    expect(page.locator("#datasets-teacher_model-about .error")).to_be_visible()

    with scripted_endpoint(teach) as (url, requests):
        enter(page, "datasets-teacher_model", url)
        click(page, "Show five rows first")
        expect(page.locator("#forecast")).to_contain_text("about 30 rows", timeout=RUN_TIMEOUT)
        expect(page.locator("#written > .scroll tbody tr")).to_have_count(5)
        expect(page.locator("#run-notices")).to_contain_text("scan.pdf is skipped")
        unfold(page, "set-aside")
        page.screenshot(path=SCREENSHOTS / "synthesis-preview.png", full_page=True)
        assert not faults_of(page) and len(requests) == 3

        page.locator("#change-synthesis").click()
        expect(page.locator("#datasets-teacher_model")).to_have_value(url)
        expect(page.locator("#documents-found")).to_have_text("Documents found: 6")
        page.screenshot(path=SCREENSHOTS / "synthesis-form.png", full_page=True)
        page.locator("#earlier-jobs a").click()
        page.locator("#write-all").click()
        expect(page.locator("#headline")).to_contain_text("26 model-written rows", timeout=RUN_TIMEOUT)

    page.locator("#train-on-written").click()
    expect(page.locator("#dataset")).to_have_value("documents_qa.jsonl")
    page.locator("#train-find").fill("max_new_tokens")
    page.locator("#more-max_new_tokens").fill("4")
    expect_checked(page)
    expect(page.locator("#report")).to_contain_text("is model-written")
    page.locator("#start").click()
    expect(page.locator("#run-title h2")).to_contain_text("train_")
    expect_status(page, "finished")
    expect(page.locator("#headline")).to_be_visible()
    scores = files.read_json(store.find_run(page.locator("#run-title h2").text_content()).eval_results)
    assert (scores["scored_on"], scores["tuned"]["rows"]) == ("unseen", 4)

    visit(page, dashboard, "datasets", name="documents")
    expect(page.locator("#rows")).to_contain_text("rinsed every 10 days", timeout=RUN_TIMEOUT)
    expect(page.locator("#dataset-problems")).to_contain_text("It is scanned", timeout=RUN_TIMEOUT)
    page.screenshot(path=SCREENSHOTS / "documents.png", full_page=True)
    click(page, "Write questions and answers")
    expect(page.locator("#datasets-documents")).to_have_value("documents")
