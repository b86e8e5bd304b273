"""Export, Reshard and Expand."""

from playwright.sync_api import expect

from tests.reshard.checkpoints import PARAMS, assert_same, load_shards, rank_state, save_meta
from tests.support.page import RUN_TIMEOUT, click, enter, expect_status, faults_of, pick, restart, unfold, visit
from tests.support.running import process_tree, survivors, wait_until
from tests.support.trained_runs import finished
from tests.support.upload_hub import upload_hub
from tuneboard.jobs.conversions import latest_job
from tuneboard.runs.kinds import EXPORT, RESHARD


def start(page, **values):
    for key, value in values.items():
        page.locator(f"#models-{key}").fill(str(value))
    page.locator("#models-view [type=submit]").click()


def suspended_worker(page):
    """Hold the reshard that the page shows as running, since so small a job would finish before the next click."""
    expect_status(page, "running", "reshard-status")
    run = latest_job(RESHARD).run
    wait_until(lambda: "tuneboard.reshard.worker" in process_tree(run)[-1].cmdline())
    worker = process_tree(run)[-1]
    worker.suspend()
    return worker


def test_a_stopped_runs_checkpoint_is_exported_verified_and_only_into_the_workspace(runs, home, dashboard, page):
    visit(page, dashboard, "models", use="export")
    expect(page.locator("#models-model")).to_have_value("saves/labels")
    pick(page, "models-model", "halted / checkpoint-2")
    start(page, export_dir="../elsewhere")
    expect(page.locator("#export-main .error")).to_contain_text("cannot be a name")

    page.locator("#models-export_format").select_option("gguf")
    expect(page.locator("#models-gguf_type")).to_be_visible()
    start(page, export_dir="")
    expect_status(page, "finished", "export-status")
    expect(page.locator("#export-status")).to_contain_text("Loaded again as f16")
    expect(page.locator("#export-status .files")).to_contain_text("-f16.gguf")
    assert not faults_of(page)
    (exported,) = (home / "exports").iterdir()
    assert "halted" in exported.name
    start(page, export_dir=exported.name)
    expect(page.locator("#export-main .error")).to_contain_text("never overwrites")


def test_an_upload_says_who_will_see_what_and_abort_leaves_nothing(job, home, page, monkeypatch, tmp_path, request):
    finished(**job | {"max_steps": 1}, default_system="<b>our plan</b>")
    with upload_hub(monkeypatch, tmp_path) as hub:
        hub.private = False
        visit(page, request.getfixturevalue("fresh_dashboard"), "models", use="export")  # It has this hub's address.
        unfold(page, "export-hub")
        page.get_by_label("Allow a public repository").check()
        start(page, export_hub_model_id="me/model")
        status = page.locator("#export-status")
        expect(status).to_contain_text("Anyone can see", timeout=RUN_TIMEOUT)
        expect(status).to_contain_text("<b>our plan</b>")
        processes = process_tree(latest_job(EXPORT).run)
        page.locator("#export-abort").click()
        expect_status(page, "aborted", "export-status")
        wait_until(lambda: not survivors(processes))
        assert not hub.files
        assert not list(home.glob("exports/*"))


def test_a_reshard_is_abortable_outlives_the_dashboard_and_stays_in_the_workspace(home, tmp_path, dashboard, page):
    visit(page, dashboard, "models")
    enter(page, "models-model", save_meta(tmp_path / "tiny"))
    click(page, "Reshard")
    error = page.locator("#reshard-main .error")
    start(page, shards="four")
    expect(error).to_contain_text("cannot be four")
    start(page, shards=4, name="../elsewhere")
    expect(error).to_contain_text("cannot be a name")
    (home / "exports").mkdir()
    (home / "exports/link").symlink_to(tmp_path / "outside")
    start(page, name="link")
    expect(error).to_contain_text("outside the workspace")
    (home / "exports/link").unlink()

    start(page, name="abandoned")
    worker = suspended_worker(page)
    page.locator("#reshard-abort").click()
    expect_status(page, "aborted", "reshard-status")
    wait_until(lambda: not survivors([worker]) and not list((home / "exports").iterdir()))

    start(page, name="")
    worker = suspended_worker(page)
    try:
        restart(page, dashboard)
        expect(page.locator("#models-shards")).to_have_value("4")
        page.reload()
        expect(page.locator("#reshard-status [role=progressbar]")).to_be_visible()
        expect(page.locator("#reshard-form [type=submit]")).to_be_disabled()
    finally:
        worker.resume()
    expect_status(page, "finished", "reshard-status")
    expect(page.locator("#reshard-status .files")).to_contain_text("consolidated.03.pth")
    expect(page.locator("#reshard-status")).to_contain_text("repeated on neighbouring ranks")
    assert_same(load_shards(home / "exports/tiny-meta4")[3], rank_state(PARAMS, 3, 4))

    start(page, shards=4)
    expect(error).to_contain_text("never overwrites")
    page.locator("#models-to").select_option("Transformers")
    expect(page.locator("#models-experts")).to_be_visible()


def test_a_model_is_expanded_and_the_page_says_how_to_train_it(tiny_model, home, dashboard, page):
    visit(page, dashboard, "models", use="expand", model=str(tiny_model))
    start(page, num_expand="")
    expect(page.locator("#expand-main .error")).to_contain_text("needs a value")
    start(page, num_expand=2, name="pro")
    expect_status(page, "finished", "expand-status")
    expect(page.locator("#expand-status")).to_contain_text("“Model”: exports/pro")
    expect(page.locator("#expand-status .files")).to_contain_text("model.safetensors")
    assert not faults_of(page)
