"""What is read for a prediction, and what is written. No model is needed for either."""

import csv
import datetime
import json
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuneboard.compat.settings import to_settings
from tuneboard.data.records import Record
from tuneboard.jobs.dataframes import store_dataframe
from tuneboard.messages import InputError
from tuneboard.prediction.inputs import InputFiles
from tuneboard.prediction.outputs import Table, write_output


def inputs_of(path, training=None, **values):
    trained = to_settings({"dataset": str(training)}) if training else None
    return InputFiles(to_settings({"dataset": [str(path)], **values}), trained, takes_media=False)


def asked(path, training=None, **values):
    """Return each row's conversation as its texts, or the reason why it has none."""
    questions = (row.question for row in inputs_of(path, training, **values).rows())
    return [[turn["content"] for turn in q.messages] if isinstance(q, Record) else q.text() for q in questions]


def copy(source, target, answer="yes"):
    inputs = inputs_of(source)
    columns = list(dict.fromkeys(name for cells in inputs.cells() for name in cells))
    table = Table(columns, {"prediction": str, "confidence": float}, inputs.paths, not inputs.is_plain_utf8)
    rows = ((cells, {"prediction": answer, "confidence": 0.5}) for cells in inputs.cells())
    write_output(target, table, rows, target.with_name(".draft"))
    return target


def written(path, text, encoding="utf-8"):
    path.write_text(text, encoding=encoding, newline="")
    return path


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_rows_are_asked_with_the_columns_of_training_and_never_with_their_answer(tmp_path):
    training = written(tmp_path / "train.csv", "title,text,label\nLate,Where is it,ship\nBill,Why twice,pay\n")
    other = written(
        tmp_path / "new.csv", "Label,question,image_url,TEXT,title\npay,Why?,https://a.invalid/1,Body,Head\n"
    )
    assert asked(other, training) == [["Head\nBody"]]
    assert asked(other, training, columns="{prompt: question, response: gone}") == [["Why?"]]
    with pytest.raises(InputError, match="lacks title"):
        asked(written(tmp_path / "part.csv", "id,text\n1,Body\n"), training)
    assert asked(written(tmp_path / "renamed.csv", "id,message\n1,Body\n"), training) == [["Body"]]
    with pytest.raises(InputError, match="looks like a row"):
        asked(written(tmp_path / "bare.csv", "Where is my order now\nI want a refund\n"), training)

    turns = [{"role": role, "content": str(n)} for n, role in enumerate(["user", "assistant"] * 2)]
    chats = written(tmp_path / "chats.jsonl", "".join(json.dumps({"messages": turns[:n]}) + "\n" for n in (4, 3)))
    assert asked(chats, training) == [["0", "1", "2"]] * 2


def test_what_all_training_rows_shared_is_filled_in(tmp_path):
    tools = [{"name": "route"}]
    rows = [{"instruction": "Route this.", "input": text, "output": "a", "tools": tools} for text in ("one", "two")]
    training = written(tmp_path / "train.json", json.dumps(rows))
    for table in ("input\nLate\n", "id,text\n1,Late\n"):
        notices = []
        (row,) = inputs_of(written(tmp_path / "new.csv", table), training).rows(notices.append)
        assert row.question.messages == [{"role": "user", "content": "Route this.\nLate"}]
        assert row.question.tools[0]["function"] == tools[0] and "Route this." in " ".join(map(str, notices))
        assert "instruction" not in row.cells
    assert asked(written(tmp_path / "own.csv", "Instruction,input\nSum up.,Late\n"), training) == [["Sum up.\nLate"]]
    assert asked(written(tmp_path / "gap.csv", "id,text\n1,Late\n2,\n"), training)[1] == "A prompt is empty or missing."
    chat = written(tmp_path / "chat.jsonl", json.dumps({"messages": [{"role": "user", "content": "Late"}]}))
    (row,) = inputs_of(chat, training).rows()
    assert row.question.messages == [{"role": "user", "content": "Late"}] and row.question.tools


def test_a_list_of_pictures_gets_the_question_that_training_asked_of_each(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.png").write_bytes(b"not opened yet")
    training = written(tmp_path / "train.csv", "question,image,answer\nShape?,a.png,ring\nShape?,b.png,box\n")
    found, missing = inputs_of(written(tmp_path / "new.csv", "image\nb.png\nc.png\n"), training).rows()
    (turn,) = found.question.messages
    assert (turn["content"], turn["media"][0]["name"]) == ("<image>Shape?", "b.png") and "c.png" in str(
        missing.question
    )


def test_a_row_that_cannot_be_asked_keeps_its_place_and_its_text(tmp_path):
    table = written(tmp_path / "rows.csv", "id,text\n1,first\n2,\n3,a comma, unquoted\n4,last\n")
    first, blank, extra, last = asked(table)
    assert (first, last) == (["first"], ["last"]) and "empty" in blank and " unquoted" in extra
    assert [row[0] for row in csv_rows(copy(table, tmp_path / "out.csv"))] == ["id", "1", "2", "3", "4"]
    lines = written(tmp_path / "rows.jsonl", '{"text": "a"}\n{"text": "b", "id\n{"id": 3}\n{"text": "d"}\n')
    first, broken, lacking, last = asked(lines)
    assert (first, last) == (["a"], ["d"]) and '{"text": "b", "id' in broken and "empty" in lacking


def test_cells_come_out_as_they_were_written(tmp_path):
    rows = [
        ["id", "text", "", "note", "note"],
        ["007", 'é, "x"\ny', "1.50", "=A1", "NA"],
        ["1e3", " b ", "", "-", "None"],
    ]
    with (tmp_path / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    output = copy(tmp_path / "rows.csv", tmp_path / "out.csv")
    assert [row[:5] for row in csv_rows(output)] == rows and output.read_bytes().startswith(b"id,")
    from_excel = written(tmp_path / "excel.csv", "id;text\r\n1;é\r\n", "utf-8-sig")
    assert copy(from_excel, output).read_bytes() == "id,text,prediction,confidence\r\n1,é,yes,0.5\r\n".encode(
        "utf-8-sig"
    )

    line = '{"n": 1.50, "big": 12345678901234567890, "text": "é\\ud83d", "deep": {"a": [1e3, null, true]}'
    output = copy(written(tmp_path / "rows.jsonl", line + "}\n"), tmp_path / "out.jsonl")
    assert output.read_text(encoding="utf-8") == line + ', "prediction": "yes", "confidence": 0.5}\n'
    assert json.loads(copy(tmp_path / "rows.jsonl", tmp_path / "out.json").read_bytes()) == [
        json.loads(output.read_bytes())
    ]

    columns = {
        "text": ["a", "b"],
        "day": [datetime.date(2020, 1, 2), None],
        "share": pa.array([0.1, None], pa.float32()),
    }
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    typed = pq.read_table(copy(tmp_path / "rows.parquet", tmp_path / "out.parquet"))
    assert typed.select(list(columns)) == pa.table(columns) and typed["confidence"].to_pylist() == [0.5, 0.5]
    assert '"day": "2020-01-02", "share": 0.1,' in copy(tmp_path / "rows.parquet", tmp_path / "out.jsonl").read_text()
    assert pq.read_table(copy(tmp_path / "rows.csv", tmp_path / "out.parquet"))["id"].to_pylist() == ["007", "1e3"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    cells = {
        "text": "=1+1",
        "zip": "007",
        "count": 3,
        "price": 1.25,
        "long": 10**17,
        "minus": "-5",
        "bell": "a\x07_x0041_",
    }
    source = written(tmp_path / "rows.jsonl", json.dumps(cells) + "\n")
    assert csv_rows(copy(source, tmp_path / "out.csv", "@SUM(A1)"))[1] == [
        *("'=1+1", "007", "3", "1.25", str(10**17), "-5", cells["bell"], "'@SUM(A1)", "0.5")
    ]
    row = openpyxl.load_workbook(copy(source, tmp_path / "out.xlsx", "=B2")).active[2]
    assert [cell.value for cell in row[:6]] == ["=1+1", "007", 3, 1.25, str(10**17), "-5"]
    assert [cell.data_type for cell in row] == list("ssnnssssn") and row[7].value == "=B2"
    assert openpyxl.utils.escape.unescape(row[6].value) in (cells["bell"], "a\x07A")


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), max_size=12)


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5))
def test_any_cells_of_a_dataframe_reach_the_output_in_their_places(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("frame")
    stored = store_dataframe(pd.DataFrame(rows, columns=["text", "note"]), folder)
    assert len(list(inputs_of(stored).rows())) == len(rows)
    answered = json.loads(copy(stored, folder / "out.json").read_bytes())
    assert [(row["text"], row["note"]) for row in answered] == rows


def test_a_dataframes_values_are_stored_as_people_read_them(tmp_path):
    frame = pd.DataFrame(
        {
            "label": [1, None],
            7: np.array([0.1, 2], np.float32),
            "day": pd.to_datetime(["2020-01-02", None]),
            "kind": pd.Categorical(["a", None]),
            "flag": [True, False],
            "turns": [np.array([{"n": np.int64(1)}]), pd.NA],
        }
    )
    first, second = json.loads(store_dataframe(frame, tmp_path).read_bytes(), parse_float=str)
    assert first == {"label": 1, "7": "0.1", "day": "2020-01-02", "kind": "a", "flag": True, "turns": [{"n": 1}]}
    assert second == {**dict.fromkeys(first), "7": "2.0", "flag": False}
    with pytest.raises(InputError, match="more than one column called a"):
        store_dataframe(pd.DataFrame([[1, 2]], columns=["a", "a"]))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_large_file_is_never_held_in_memory(tmp_path, suffix):
    text = "é" + "red cat " * 1000
    header, line = ("id,text\n", f"1,{text}\n") if suffix == ".csv" else ("", f'{{"id": 1, "text": "{text}"}}\n')
    source = written(tmp_path / f"rows{suffix}", header + line * 2000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in inputs_of(source).rows()) == 2000
        copy(source, tmp_path / f"out{suffix}")
        assert tracemalloc.get_traced_memory()[1] < source.stat().st_size / 3
    finally:
        tracemalloc.stop()
