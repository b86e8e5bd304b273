"""Reading, comparing and managing runs that have ended."""

import re
import shutil
import zipfile

from playwright.sync_api import expect

from tests.compat.conftest import WORKSPACE
from tests.support import tiny
from tests.support.page import MARKUP, choose, click, csv_rows, download, enter, open_tab, setting, visit
from tests.support.running import recorded, train_here
from tuneboard import files
from tuneboard.runs import records, store
from tuneboard.runs.results import read_predictions
from tuneboard.runs.run import State


def test_a_result_opens_with_a_sentence_and_its_answers_are_filtered_searched_and_downloaded(runs, dashboard, page):
    visit(page, dashboard, "runs")
    click(page, "labels")
    accuracy = files.read_json(store.find_run("labels").eval_results)["tuned"]["accuracy"]
    sentence = re.compile(rf"Better: .* to {accuracy:.1%} on 30 rows \(\+.*95% interval", re.IGNORECASE)
    expect(page.locator("#headline .sentence")).to_have_text(sentence)
    page.reload()
    expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
    expect(page.locator("#run-curves figcaption .marked")).to_have_text(re.compile(r"best: checkpoint-\d+"))
    expect(page.locator("#run .confusion")).to_have_count(2)

    answers, rows = page.locator("#answers"), page.locator("#answers tbody tr")
    expect(rows.first).to_contain_text(MARKUP)
    expect(answers).not_to_contain_text("<|im_start|>")
    assert page.title() == "Tuneboard"
    expect(answers).to_contain_text("1 to 25 of 30")
    click(answers, "Next")
    expect(rows).to_have_count(5)
    choose(page, "runs-show", "improved")
    improved = list(read_predictions(store.find_run("labels").predictions, "improved"))
    expect(rows).to_have_count(min(25, len(improved)))
    saved = csv_rows(download(page, "download-answers"))
    assert [row["question"] for row in saved] == [f"'{row['question']}" for row in improved]
    page.locator("#runs-find").fill("nothing says this")
    expect(answers).to_contain_text("No answers of this kind.")

    visit(page, dashboard, "runs", run="saves/weak")
    expect(page.locator("#run-title h2")).to_have_text("weak")
    expect(page.locator("#headline")).not_to_have_attribute("data-state", "better")
    choose(page, "runs-show", "wrong")
    page.locator("#runs-find").fill("cat")
    wrong = [row for row in read_predictions(store.find_run("weak").predictions) if not row["right"]]
    wrong = [
        row for row in wrong if "cat" in (row["label"], row["chosen"], row["base_chosen"]) or "cat" in row["predict"]
    ]
    expect(rows).to_have_count(len(wrong))
    expect(rows.first.locator("ins")).to_be_visible()
    expect(rows.first.locator("del").last).to_be_visible()
    assert [row["right"].lower() for row in csv_rows(download(page, "download-answers"))] == ["false"] * len(wrong)

    visit(page, dashboard, "runs", run="saves/pairs")
    for title in ("Pair accuracy", "Reward margin", "Loss on chosen answers"):
        expect(page.locator("#run-curves figure", has_text=title).locator("polyline")).to_have_count(2)
    accuracy = files.read_json(store.find_run("pairs").eval_results)["tuned"]["pair_accuracy"]
    cells = page.locator("#scores-1 tr", has_text="Pair accuracy").locator("td")
    expect(cells).to_contain_text(["50.0%", f"{accuracy:.1%}"])

    open_tab(page, "runs")
    for name in ("labels", "weak"):
        page.get_by_label(name, exact=True).check()
    click(page, "Compare 2 runs")
    expect(page.locator("#best")).to_contain_text("labels is the best")
    page.reload()
    expect(page.locator("#differences thead")).to_contain_text("Learning rate")
    expect(page.locator("#differences tbody th")).to_have_text(["weak", "labels best"])
    expect(page.locator("#compared-scores thead th")).to_contain_text(["weak", "labels"])
    visit(page, dashboard, "runs", compare=["saves/pairs", "saves/labels"])
    click(page, "Score two on the same rows")
    expect(page.locator("#models-model")).to_have_value("saves/labels")
    expect(page.locator("#models-against")).to_have_value("saves/pairs")


def test_a_run_is_downloaded_renamed_copied_continued_and_deleted(job, dashboard, page):
    visit(page, dashboard, "runs")
    expect(page.locator("#run-list")).to_contain_text("No run yet")
    name = "<b>x & ${7*7}"
    first = train_here(name, **job | {"max_steps": 1}, lora_rank=3, trust_remote_code=True)
    first.write_state(State(status="finished"))
    click(page, name)
    assert f"{name}/adapter_model.safetensors" in zipfile.ZipFile(download(page, "run-download")).namelist()
    assert not records.settings_of(first).trust_remote_code
    page.locator("#run-allow-code").click()
    expect(page.locator("#runs-notes")).to_contain_text("may now run")
    assert records.settings_of(first).trust_remote_code

    click(page, "Rename")
    enter(page, "runs-new_name", "../out")
    expect(page.locator("#run .error")).to_contain_text("cannot be a name")
    enter(page, "runs-new_name", "parent")
    expect(page.locator("#run-title h2")).to_have_text("parent")
    assert not first.path.exists()

    for button, words, adapter in (("copy", "holds the settings", ""), ("continue", "the weights", "saves/parent")):
        page.locator(f"#run-{button}").click()
        expect(page.locator("#train-notes")).to_contain_text(f"{words} of parent")
        expect(page.locator("#lora_rank")).to_have_value("3")
        expect(setting(page, "adapter_name_or_path")).to_have_value(adapter)
        open_tab(page, "runs")

    others = [recorded("parent/inside", **job), recorded("child", **job, adapter_name_or_path="saves/parent")]
    for run in others:
        run.write_state(State(status="stopped"))
    click(page.locator("#built-from"), "child")
    expect(page.locator("#run-title h2")).to_have_text("child")
    page.locator("#built-on").get_by_role("link", name="parent").click()
    expect(page.locator("#run-title h2")).to_have_text("parent")
    click(page, "Delete")
    expect(page.locator("#run-delete")).to_contain_text("deleted with it: saves/parent/inside")
    expect(page.locator("#run-delete")).to_contain_text("without it: saves/child")
    assert len(store.all_runs()) == 3
    click(page, "Delete for good")
    expect(page.locator("#runs-notes")).to_have_text("Deleted parent.")
    expect(page.locator("#run-list tbody th")).to_have_text(["child"])
    page.go_back()
    expect(page.locator("#runs-view .error")).to_contain_text("saves/parent")


def test_scores_say_which_rows_they_stand_for(home, job, dashboard, page):
    rows = [{"prompt": f"red {n}", "response": f"{n} " + "cat " * (1 + n % 2 * 20)} for n in range(24)]
    for name, own in {"own": rows[:12], "test": rows[8:], "copy": rows[:5]}.items():
        tiny.write_rows(home / "data" / f"{name}.jsonl", own)
    for name, held_out in (("leaked", "copy.jsonl"), ("partly", "test.jsonl")):
        values = {"dataset": "own.jsonl", "eval_dataset": held_out, "max_steps": 2, "max_samples": 14}
        train_here(name, **job | values).write_state(State(status="finished"))

    visit(page, dashboard, "runs", run="saves/partly")
    for sentence in ("Scores on 10 rows", "4 more rows were trained on", "only the first 14 rows", "5 of 10 answers"):
        expect(page.locator("#run")).to_contain_text(sentence)
    expect(page.locator("#answers tr", has_text="cut off, not scored")).to_have_count(5)
    visit(page, dashboard, "runs", run="saves/leaked")
    expect(page.locator("#scores-1")).to_contain_text("All 5 rows were trained on")
    expect(page.locator("#run table:not(#run-quote table)")).to_have_count(0)


def test_llamaboards_config_and_runs_are_shown(home, dashboard, page):
    shutil.copytree(WORKSPACE, home, dirs_exist_ok=True)
    saved = home / "llamaboard_config" / "saved.yaml"
    saved.write_text(saved.read_text().replace('"optim": "adamw_torch"', '"use_kt": true'))
    visit(page, dashboard, panel="configs")
    click(page.locator("#configs li", has_text="saved.yaml"), "Load")
    expect(page.locator("#train-notes")).to_contain_text("use_kt is not supported")
    page.locator("#config-details summary").click()
    expect(page.get_by_text("use_swanlab is ignored")).to_be_visible()
    expect(setting(page, "template")).to_have_value("smollm2")

    open_tab(page, "runs")
    click(page, "eval_tuned")
    expect(page.locator("#scores-1")).to_contain_text("bleu-4 (LLaMA-Factory)")
    expect(page.locator("#answers")).to_contain_text("online banking service")
    open_tab(page, "runs")
    click(page, "run1")
    expect(page.locator("#run-status")).to_contain_text("8 / 8")
    expect(page.locator("#run-curves svg").first).to_be_visible()
    expect(page.locator("#run-manage").get_by_text("Delete")).to_have_count(0)
