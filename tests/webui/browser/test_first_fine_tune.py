"""A newcomer's whole path, from a spreadsheet to a model at work."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import tiny
from tests.support.dashboard import free_port
from tests.support.page import (
    RUN_TIMEOUT,
    choose,
    click,
    csv_rows,
    download,
    enter,
    expect_checked,
    expect_status,
    faults_of,
    open_tab,
    setting,
    upload,
    visit,
)
from tuneboard.jobs.servers import running_servers

COUNT_CLICKS = "window.clicks = 0; addEventListener('pointerdown', () => window.clicks++, true)"
LABELS = ("cat", "dog", "bird")


@pytest.mark.timeout(900)
def test_a_classifier_is_trained_read_used_on_a_second_file_served_and_checked(dashboard, page, tmp_path):
    rows = [f"{word} {other} {label},{label}" for word in tiny.WORDS for other in tiny.WORDS[:3] for label in LABELS]
    (tmp_path / "pets.csv").write_text("\n".join(["question,answer", *rows]))
    (tmp_path / "new.csv").write_text("id,question\n007,today here cat\n1.50,today here dog\n")
    visit(page, dashboard)
    # The tiny model writes bytes that are no text. In bf16 they would differ on the server, with no way to see why.
    setting(page, "compute_type").select_option("fp32")
    page.evaluate(COUNT_CLICKS)

    upload(page, "train-upload", tmp_path / "pets.csv")
    expect(page.locator("#report .rows_read dd")).to_have_text("117", timeout=RUN_TIMEOUT)
    expect_checked(page)
    page.locator("#start").click()
    expect_status(page, "finished")
    expect(page.locator("#headline")).to_contain_text("ccuracy")
    assert sorted(page.locator("table.classes tbody th").all_text_contents()) == sorted(LABELS)
    expect(page.locator("table.classes thead th")).to_contain_text(["Precision", "Recall", "F1"])
    trained = page.locator("#run-title h2").text_content()

    click(page.locator("#run-actions"), "Predict")
    upload(page, "predict-upload", tmp_path / "new.csv")
    expect(page.locator("#models-dataset")).to_have_value("new.csv")
    click(page.locator("#predict-form"), "Predict")
    expect(page.locator("#run-title h2")).not_to_have_text(trained)
    expect(page.locator("#headline")).to_contain_text("Wrote 2 rows", timeout=RUN_TIMEOUT)
    expect(page.locator("#predicted tbody tr")).to_have_count(2)
    labelled = csv_rows(download(page, "download-prediction"))
    assert [row["id"] for row in labelled] == ["007", "1.50"]
    assert all(row["prediction"] in LABELS and 1 / 3 <= float(row["confidence"]) <= 1 for row in labelled)
    in_the_file_choosers = 4
    assert page.evaluate("window.clicks") + in_the_file_choosers <= 10

    open_tab(page, "models")
    expect(page.locator("#earlier-jobs")).to_contain_text("new.csv")
    choose(page, "models-use", "serve")
    enter(page, "models-port", free_port())
    server = page.locator("#serve-main .server")
    expect(server.locator(".badge")).to_have_text("Serving", timeout=RUN_TIMEOUT)
    expect(server.locator("h3")).to_have_text(trained)
    assert not faults_of(page)
    snippet = server.get_by_role("region", name="Python").text_content()
    assert subprocess.check_output([sys.executable, "-c", snippet]).strip()
    url = server.locator("code").text_content()

    choose(page, "models-use", "evaluate")
    choose(page, "models-kind", "endpoint")
    click(page.locator("#evaluate-form"), "Evaluate")
    expect(page.locator("#models-endpoint-about")).to_contain_text("“Base URL” needs a value")
    enter(page, "models-endpoint", url)
    expect(page.locator("#headline")).to_contain_text("The deployed model answers as the run does", timeout=RUN_TIMEOUT)

    open_tab(page, "models")
    choose(page, "models-use", "serve")
    click(page, "Stop the server")
    expect(page.locator("#serve-main")).to_contain_text("No server is running")
    assert not running_servers()
