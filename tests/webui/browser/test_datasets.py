"""The library of datasets."""

import json

from playwright.sync_api import expect

from tests.support import tiny
from tests.support.page import MARKUP, RUN_TIMEOUT, click, enter, expect_checked, open_tab, upload, visit
from tests.support.workbooks import workbook


def write_table(path, third_answer=""):
    rows = [f"{number};{word} café?;{word} sings" for number, word in enumerate(tiny.WORDS)]
    rows[1] = f"1;{MARKUP};N/A"
    rows[2] = f"2;no answer;{third_answer}"
    rows[3] = "3;long;" + "red cat " * 400
    path.write_bytes("\r\n".join(["Nr;Frage;Antwort", *rows]).encode("cp1252"))
    return path


def expect_counts(page, **counts):
    for name, count in counts.items():
        expect(page.locator(f"#preview .rows_{name} dd")).to_have_text(str(count), timeout=RUN_TIMEOUT)


def test_two_files_are_mapped_corrected_renamed_and_deleted_and_each_keeps_its_mapping(page, dashboard, home, tmp_path):
    visit(page, dashboard)
    table = write_table(tmp_path / "fragen.csv")
    upload(page, "train-upload", table)
    expect(page.locator("#dataset-about")).to_contain_text("not clear which column of fragen.csv", timeout=RUN_TIMEOUT)
    expect(page.locator("#start")).to_be_disabled()
    assert (home / "data" / "fragen.csv").read_bytes() == table.read_bytes()
    click(page, "Choose the columns of fragen.csv")
    expect(page.locator("#rows tbody tr")).to_have_count(10)
    page.locator("#option-prompt").select_option("Frage")
    page.locator("#option-response").select_option("Antwort")

    example = page.locator("#datasets-example")
    expect_counts(page, read=13, kept=12, dropped=1, truncated=1)
    expect(example.locator("mark")).to_have_text("red sings<|im_end|>")
    click(example, "Next")
    expect(example.locator("mark")).to_have_text("N/A<|im_end|>")
    expect(example).to_contain_text(MARKUP)
    assert page.title() == "Tuneboard"
    problem = page.locator("#datasets-problems li", has_text="An answer is empty")
    expect(problem).to_contain_text("Row 3 of fragen.csv, line 4")
    problem.get_by_role("button").click()
    expect(problem.locator("dt")).to_have_text(["Nr", "Frage", "Antwort"])
    expect(problem.locator("dd")).to_have_text(["2", "no answer", ""])
    click(page.locator("#rows"), "Next")
    expect(page.locator("#rows tbody tr")).to_have_count(3)

    (tmp_path / "cat.png").write_bytes(b"no data")
    upload(page, "datasets-upload", tmp_path / "cat.png")
    expect(page.locator("#datasets-notes")).to_contain_text("cat.png is not a data file")
    sheets = {"May": [["question", "answer"], ["red", "cat"]], "June": [["question", "answer"]]}
    sheets["June"] += [[word, "dog"] for word in tiny.WORDS[:5]]
    (tmp_path / "months.xlsx").write_bytes(workbook(sheets))
    upload(page, "datasets-upload", tmp_path / "months.xlsx")
    expect(page.locator("#preview")).to_contain_text("May (1), June (5)")
    page.locator("#option-sheet").select_option("June")
    expect(page.locator("#option-response")).to_have_value("response=answer")
    expect_counts(page, kept=5)

    upload(page, "datasets-upload", write_table(table, "now answered"))
    click(page.get_by_role("alertdialog"), "Replace it")
    expect_counts(page, read=13, kept=13)
    upload(page, "datasets-upload", write_table(table))
    click(page.get_by_role("alertdialog"), "Keep both")
    expect(page.locator("#datasets-notes")).to_have_text("Saved as data/fragen-2.csv.")
    click(page, "Delete")
    expect(page.locator("#dataset-delete")).to_contain_text("data/fragen-2.csv")
    click(page, "Delete for good")
    expect(page.locator("#datasets-notes")).to_have_text("Deleted fragen-2.csv.")
    assert not (home / "data" / "fragen-2.csv").exists()

    enter(page, "datasets-named", "no such thing")
    expect(page.locator("#datasets-view .error")).to_contain_text("neither a dataset on the hub")
    enter(page, "datasets-named", "somebody/tickets")
    expect(page.locator("#dataset-list [aria-current]")).to_contain_text("Hub")
    expect(page.locator("#preview .error")).to_contain_text("somebody/tickets", timeout=RUN_TIMEOUT)

    page.locator("#dataset-list").get_by_text("months.xlsx").click()
    expect(page.locator("#option-sheet")).to_have_value("sheet=June")
    click(page, "Rename")
    enter(page, "datasets-new_name", "summer")
    expect(page.locator("#dataset-title h2")).to_have_text("summer")
    page.reload()
    expect(page.locator("#option-sheet")).to_have_value("sheet=June")
    click(page, "Add to the form's data")
    expect(page.locator("#dataset")).to_have_value("fragen.csv, summer")
    expect_checked(page)
    expect(page.locator("#report .rows_read dd")).to_have_text("18")
    expect(page.locator("#report .column-uses dd").first).to_have_text("Antwort (response)")
    stored = json.loads((home / "data" / "dataset_info.json").read_bytes())
    assert stored["fragen.csv"]["columns"] == {"prompt": "Frage", "response": "Antwort"}

    open_tab(page, "datasets")
    expect(page.locator("#dataset-title h2")).to_have_text("summer")
