import json
import re

from tuneboard.config.datasets import BUILT_IN_FOLDER
from tuneboard.example import make_arithmetic
from tuneboard.example.make_tickets import COMPLAINTS, make_files


def test_the_shipped_files_are_what_the_script_writes():
    assert {name: (BUILT_IN_FOLDER / name).read_text() for name in make_files()} == make_files()


def test_the_sums_are_what_the_script_writes_and_no_held_out_pair_is_trained():
    files = make_arithmetic.make_files()
    assert {name: (BUILT_IN_FOLDER / name).read_text() for name in files} == files
    training, held_out = (
        {frozenset(re.findall(r"\d+", json.loads(row)["question"])) for row in text.splitlines()}
        for text in files.values()
    )
    assert len(held_out) == 20 and not training & held_out


def test_held_out_rows_share_no_wording_item_or_order_with_training():
    training, held_out = (
        [json.loads(json.loads(row)["output"]) for row in text.splitlines()] for text in make_files().values()
    )
    for key in ("item", "order"):
        assert {row[key] for row in training} & {row[key] for row in held_out} <= {None}
    assert all(set(seen).isdisjoint(unseen) for seen, unseen in COMPLAINTS.values())
