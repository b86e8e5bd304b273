import json

import pytest

from tuneboard.config import library
from tuneboard.config.dataset_options import store_options
from tuneboard.config.datasets import dataset_names, find_source, read_info
from tuneboard.config.library import dataset_name, keep_upload
from tuneboard.messages import InputError


@pytest.fixture
def upload(tmp_path):
    def upload(name, content="a"):
        (tmp_path / name).write_text(content)
        return keep_upload(tmp_path / name)

    return upload


def test_only_a_different_file_gets_a_new_name(upload, home):
    assert [upload("rows.csv.gz", text).name for text in "abab"] == ["rows.csv.gz", "rows-2.csv.gz"] * 2
    assert (home / "data" / "rows.csv.gz").read_text() == "a"


@pytest.mark.parametrize("name", ["a,b.csv", ".hidden.csv", "数据 (1).XLSX", "~$x.json", ".csv", " dataset_info.json"])
def test_any_name_can_be_chosen_afterwards(upload, name):
    path = upload(name)
    assert path.name in dataset_names("data") and "," not in path.name


@pytest.mark.parametrize("name", ["dataset_info.json", "model.bin"])
def test_what_is_no_dataset_is_refused(upload, home, name):
    with pytest.raises(InputError, match=name):
        upload(name)
    assert not list(home.glob("data/*"))


@pytest.mark.parametrize("dataset_dir", ["data", "elsewhere"])
def test_the_name_means_the_upload_even_beside_a_namesake(upload, home, dataset_dir):
    path = upload("rows.csv")
    (home / "rows.csv").write_text("another")
    assert find_source(dataset_name(path, dataset_dir), dataset_dir).files == (path,)


def listed():
    return [dataset.name for dataset in library.list_datasets("data") if not dataset.is_built_in]


def test_a_renamed_dataset_keeps_its_mapping_and_its_earlier_names(upload, home):
    path = upload("rows.csv")
    store_options("rows.csv", "data", {"columns": {"prompt": "a"}})
    for name in ("first", "second", "first"):
        library.rename(library.find_dataset("rows.csv", "data"), name, "data")
        assert listed() == [name] == [dataset_name(path, "data")]
    store_options("second", "data", {"columns": {"prompt": "b"}})
    for name in ("first", "second", "rows.csv", "data/rows.csv", str(path)):
        source = find_source(name, "data")
        assert (source.files, source.columns) == ((path,), {"prompt": "b"})
    upload("other.csv")
    for name in ("other.csv", "support_tickets", "a,b", "../x", ""):
        with pytest.raises(InputError):
            library.rename(library.find_dataset("first", "data"), name, "data")
    library.delete(library.find_dataset("second", "data"), "data")
    assert (listed(), read_info(home / "data"), path.exists()) == (["other.csv"], {}, False)


def test_replacing_keeps_the_name_the_mapping_and_the_old_file(upload, tmp_path):
    path = upload("rows.csv", "old")
    store_options("rows.csv", "data", {"columns": {"prompt": "a"}})
    for name in ("rows.csv", "rows.json"):
        (tmp_path / name).write_text("new")
    assert library.same_name(tmp_path / "rows.csv") == path
    with pytest.raises(InputError, match=r"not a \.csv file"):
        library.replace_file(path, tmp_path / "rows.json")
    kept = library.replace_file(path, tmp_path / "rows.csv")
    assert (path.read_text(), kept.read_text(), listed()) == ("new", "old", ["rows.csv"])
    assert find_source("rows.csv", "data").columns == {"prompt": "a"}


def test_deleting_leaves_a_file_that_is_elsewhere_or_that_another_dataset_reads(upload, home, tmp_path):
    shared, outside = upload("book.xlsx"), tmp_path / "big.csv"
    outside.write_text("a")
    entries = {name: {"file_name": "book.xlsx", "sheet": name} for name in ("may", "june")}
    (home / "data" / "dataset_info.json").write_text(json.dumps(entries))
    names = ["may", *(library.add_named(name, "data") for name in (str(outside), "owner/rows"))]
    assert sorted(listed()) == sorted([*names, "june"])
    for name in names:
        library.delete(library.find_dataset(name, "data"), "data")
    assert (listed(), shared.exists(), outside.exists()) == (["june"], True, True)
    with pytest.raises(InputError):
        library.delete(library.find_dataset("support_tickets", "data"), "data")
