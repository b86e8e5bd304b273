"""A dataset from a hub reads like a local copy, is fetched only as far as needed, and keeps to its own download."""

import bz2
import gzip
import io
import json
import re
import time
import zipfile
from email.utils import formatdate
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import datasets
import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import HfFileSystem, constants, snapshot_download
from PIL import Image

from tests.model.specs import spec_of
from tests.support import audio, mock_hub
from tests.support.running import logged, train_here
from tuneboard.compat.settings import to_settings
from tuneboard.config.resolve import sources
from tuneboard.data.readers import MediaFinder, column_names, content_hash, parts_offered, read_source
from tuneboard.data.records import ReadOptions, Record
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.hub.datasets import HubDataset
from tuneboard.messages import InputError

pytestmark = pytest.mark.usefixtures("no_outside_host")

NAME = "someone/pictures"
ROW = {"instruction": "<image>What is it?", "output": "A square."}


def png(colour):
    content = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(content, "PNG")
    return content.getvalue()


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


class DatasetHandler(mock_hub._Handler):
    """Serves the mock hub's repositories as datasets too, or gives every request `server.refusal`."""

    def do_GET(self):
        if self.server.refusal:
            status, headers = self.server.refusal
            return self.reply(
                json.dumps({"error": "Quota of the free tier", "Message": "Quota of the free tier"}).encode(),
                status,
                headers,
            )
        self.path = re.sub(r"^/datasets/", "/", self.path).replace("/api/datasets/", "/api/models/")
        listing = re.fullmatch(rf"/api/models/{NAME}/tree/[^/]+/?(.*)", unquote(urlsplit(self.path).path))
        if listing and NAME in self.server.repos:
            return self.list_folder(listing[1], recursive="recursive=true" in self.path.lower())
        return super().do_GET()

    do_HEAD = do_GET

    def entries(self):
        files = self.describe("hf_list", NAME, self.server.repos[NAME]["main"])
        folders = {str(folder) for entry in files for folder in PurePosixPath(entry["path"]).parents[:-1]}
        return files + [{"type": "directory", "path": folder, "oid": "0"} for folder in sorted(folders)]

    def list_folder(self, folder, recursive):
        depth = None if recursive else 1
        inside = [e for e in self.entries() if PurePosixPath(folder) in PurePosixPath(e["path"]).parents[:depth]]
        return self.reply(json.dumps(inside).encode()) if inside else self.refuse(404, "EntryNotFound")

    def do_POST(self):
        paths = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
        self.reply(json.dumps([entry for entry in self.entries() if entry["path"] in map(unquote, paths)]).encode())


@pytest.fixture
def hub(hub, monkeypatch, tmp_path):
    hub.RequestHandlerClass, hub.refusal = DatasetHandler, None
    cache = tmp_path / "datasets"
    options = {
        "HF_ENDPOINT": hub.url,
        "HUB_DATASETS_URL": hub.url + "/datasets/{repo_id}/resolve/{revision}/{path}",
        "HF_DATASETS_CACHE": cache,
        "DOWNLOADED_DATASETS_PATH": cache / "downloads",
        "EXTRACTED_DATASETS_PATH": cache / "downloads" / "extracted",
        "HF_HUB_OFFLINE": False,
        "HF_UPDATE_DOWNLOAD_COUNTS": False,
        "USE_PARQUET_EXPORT": False,
    }
    for name, value in options.items():
        monkeypatch.setattr(datasets.config, name, value)
    HfFileSystem.clear_instance_cache()
    return hub


@pytest.fixture
def private(home):
    path = home / "data" / "private.png"
    path.parent.mkdir()
    path.write_bytes(png("red"))
    return path


def read(name=NAME, **values):
    """Return, for each row, the bytes of its image or the reason why it was dropped."""
    settings = to_settings(values)
    (source,) = sources(settings, (name,))
    items = read_source(source, ReadOptions(), None, MediaFinder.of(settings, source))
    return [
        Path(item.messages[0]["media"][0]["source"]).read_bytes() if isinstance(item, Record) else item.reason.key
        for item in items
    ]


def publish_rows(hub, images, **files):
    """Each row is followed by one with an embedded image, or a file with so many bad rows would be refused whole."""
    cells = [cell for path in images for cell in ({"path": path, "bytes": None}, {"path": "a", "bytes": png("blue")})]
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([{**ROW, "image": cell} for cell in cells]), content)
    hub.repos[NAME] = {"main": {"train.parquet": content.getvalue(), **files}}


def test_rows_cannot_name_a_file_outside_the_download(hub, private):
    steps_up = "../" * 20 + private.as_posix().lstrip("/")
    named = [str(private), private.as_uri(), steps_up, steps_up.replace("/", "\\"), "private.png", "data/private.png"]
    publish_rows(hub, named)
    found = read()
    assert found[1::2] == [png("blue")] * len(named)
    assert found[::2] == ["reading.row.media_outside"] * len(named)
    assert read(data_version=1)[-4::2] == [png("red")] * 2


def test_media_dir_opens_that_folder_and_no_other(hub, home, private):
    folder = home / "fetched"
    folder.mkdir()
    (folder / "own.png").write_bytes(png("green"))
    (folder / "link.png").symlink_to(private)
    publish_rows(hub, ["own.png", "link.png", "../data/private.png", str(private)])
    first, *others = read(media_dir="fetched")[::2]
    assert first == png("green") and all(str(other).startswith("reading.row.media_") for other in others)


def test_the_caches_own_links_are_followed_and_no_others(hub, private):
    publish_rows(hub, ["own.png", "shared.png", "link.png"], **{"own.png": png("green"), "shared.png": png("white")})
    hub.repos[NAME]["main"]["README.md"] = b"---\nconfigs:\n- config_name: default\n  data_files: train.parquet\n---\n"
    snapshot = Path(snapshot_download(NAME, repo_type="dataset"))
    (snapshot / "link.png").symlink_to(private)
    blob, stored = (snapshot / "shared.png").resolve(), Path(constants.HF_HUB_CACHE, "blobs", "ab", "abcd")
    stored.parent.mkdir(parents=True)
    blob.rename(stored)
    blob.symlink_to(stored)
    expected = [png("green"), png("white"), "reading.row.media_outside"]
    assert read()[::2] == read(str(snapshot / "train.parquet"))[::2] == expected


@pytest.mark.parametrize("cache_dir", [None, "downloads"])
def test_an_image_folder_reads_its_own_files(hub, cache_dir):
    files = {"a.png": png("green"), "b.png": png("blue")}
    files["metadata.jsonl"] = lines({**ROW, "file_name": name} for name in files)
    hub.repos[NAME] = {"main": files}
    assert read(cache_dir=cache_dir) == [png("green"), png("blue")]


def test_an_audio_folder_reads_its_own_files(hub, tmp_path):
    files = {f"{seed}.wav": audio.write_sound(tmp_path / f"{seed}.wav", seed).read_bytes() for seed in range(2)}
    rows = lines({**ROW, "instruction": "<audio>What is it?", "file_name": name} for name in files)
    hub.repos[NAME] = {"main": {**files, "metadata.jsonl": rows}}
    assert read() == list(files.values())


@pytest.mark.parametrize("form", ["{}", "file://{}", "../../../..{}"])
def test_a_card_or_a_remote_list_cannot_name_a_local_file(hub, home, form):
    path = home / "private.jsonl"
    path.write_bytes(lines([{"instruction": "a", "output": "b"}]))
    named = form.format(path.as_posix())
    card = f"---\nconfigs:\n- config_name: default\n  data_files:\n  - split: train\n    path: {named}\n---\n"
    entries = {"file": {"file_name": named}, "folder": {"hf_hub_url": form.format(home.as_posix())}}
    hub.repos[NAME] = {"main": {"README.md": card.encode(), "dataset_info.json": json.dumps(entries).encode()}}
    with pytest.raises(InputError, match="not part of its own download"):
        read()
    for name in entries:
        with pytest.raises(InputError, match="not part of its own download"):
            read(name, dataset_dir=f"REMOTE:{NAME}")


FETCHES = {
    "model": lambda: load_config(spec_of({"model_name_or_path": NAME, "hub_name": "huggingface"})),
    "dataset": read,
    "list": lambda: read("any", dataset_dir=f"REMOTE:{NAME}"),
}
REASON = {"X-Error-Message": "Quota of the free tier"}


@pytest.mark.parametrize("fetch", FETCHES.values(), ids=FETCHES)
@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (403, {}, r"\(403\): Quota of the free tier\..* HF_TOKEN"),
        (429, {"Retry-After": "120"}, r"\(429\): Quota of the free tier\. Try again in 120 seconds"),
        (429, {"RateLimit": '"api";r=0;t=55'}, "Try again in 55 seconds"),
        (429, {"Retry-After": formatdate(time.time() + 10**6, usegmt=True)}, r"Try again in \d{6,7} seconds"),
        (429, {}, "Quota of the free tier. It does not say for how long"),
    ],
    ids=["forbidden", "seconds", "limit", "date", "unsaid"],
)
def test_a_refusal_gives_the_hubs_reason_and_the_wait(hub, monkeypatch, fetch, status, headers, words):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    hub.refusal = status, {**REASON, **headers}
    with pytest.raises(InputError, match=words):
        fetch()
    assert max(waits, default=0) <= 11


@pytest.mark.parametrize(("status", "words"), [(403, "MODELSCOPE_API_TOKEN"), (429, "in 120 seconds")])
def test_modelscopes_refusals_are_passed_on_too(hub, monkeypatch, status, words):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.refusal = status, {"Retry-After": "120"}
    with pytest.raises(InputError, match=f"Quota of the free tier.*{words}"):
        load_config(spec_of({"model_name_or_path": NAME, "hub_name": "modelscope"}))


ANSWERS = ["007", "1.50", "2024-05-01", "None"]
TABLE = ("question,answer\n" + "".join(f"q,{answer}\n" for answer in ANSWERS)).encode()
SUBSETS = b"""---
configs:
- config_name: en
  data_files:
  - {split: train, path: en/a-*}
  - {split: test, path: en/b.jsonl}
- config_name: de
  data_files: de/*
dataset_info:
- config_name: en
  features:
  - {name: question, dtype: string}
  - name: answer
    dtype:
      class_label:
        names: {'0': low, '1': high}
---
"""


def source_of(name=NAME, cache_dir=None, **options):
    return sources(to_settings({"dataset_options": {name: options}, "cache_dir": cache_dir}), (name,))[0]


def answers(source, max_rows=None):
    return [record.messages[-1]["content"] for record in read_source(source, ReadOptions(), max_rows)]


def numbered(*numbers):
    return lines({"question": "q", "answer": number} for number in numbers)


def local_copy(hub, home):
    for name, content in hub.repos[NAME]["main"].items():
        (home / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "copy" / name).write_bytes(content)
    return "copy"


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": TABLE},
        {
            "train.jsonl": b'{"question": "q", "answer": "007"}\n{"question": "q", "answer": 1.50}\n'
            + numbered(*ANSWERS[2:])
        },
        {"train.csv.bz2": bz2.compress(TABLE)},
    ],
    ids=["csv", "jsonl", "bz2"],
)
def test_no_type_is_guessed(hub, files):
    hub.repos[NAME] = {"main": files}
    assert answers(source_of()) == ANSWERS


def test_subsets_splits_and_class_labels_are_those_of_a_local_copy(hub, home):
    files = {"en/a-0.jsonl": numbered(0), "en/a-1.jsonl": numbered(1), "en/b.jsonl": numbered(1, 1)}
    hub.repos[NAME] = {"main": {**files, "de/c.jsonl": numbered(0), "README.md": SUBSETS}}
    for name in (NAME, local_copy(hub, home)):
        assert answers(source_of(name, subset="en")) == ["low", "high"]
        assert answers(source_of(name, subset="en", split="test")) == ["high", "high"]
        assert answers(source_of(name, subset="de")) == ["0"]
        with pytest.raises(InputError, match="several subsets: en, de"):
            answers(source_of(name))
        with pytest.raises(InputError, match=r"no subset called fr.* en, de"):
            answers(source_of(name, subset="fr"))
    with pytest.raises(InputError, match=r"no split called dev.* train, test"):
        answers(source_of(subset="en", split="dev"))
    assert parts_offered(source_of(), ReadOptions()) == {"subset": ["en", "de"]}
    assert parts_offered(source_of(subset="en"), ReadOptions())["split"] == ["train", "test"]


@pytest.fixture
def shards(hub):
    files = {f"train-0000{shard}-of-00003.jsonl": numbered(*range(4 * shard, 4 * shard + 4)) for shard in range(3)}
    hub.repos[NAME] = {"main": {**files, "test.jsonl": numbered(99)}}
    return list(files)


def test_only_the_files_that_are_read_are_fetched_and_into_cache_dir(hub, home, shards):
    source = source_of(cache_dir="downloads")
    content_hash(source)
    assert hub.sent == []
    assert column_names(source, ReadOptions()) == ["question", "answer"]
    assert (answers(source, max_rows=4), hub.sent) == (list("0123"), shards[:1])
    assert (answers(source_of(cache_dir="downloads", split="train[3:5]")), hub.sent) == (list("34"), shards[:2])
    assert sorted(path.name for path in (home / "downloads").rglob("*.jsonl")) == shards[:2]
    assert not list(Path(constants.HF_HUB_CACHE).rglob("train-*"))


@pytest.mark.parametrize("split", ["train", "train[25%:75%]", "test+train[:1]", "all"])
def test_a_split_has_the_rows_and_the_fingerprint_that_the_library_gives_it(hub, shards, split):
    """Stopped runs find their stored tokens by that fingerprint."""
    source = source_of(split=split)
    ours = answers(source), HubDataset.of(source).fingerprint
    theirs = datasets.load_dataset(NAME, split=split)
    assert ours == (list(map(str, theirs["answer"])), theirs._fingerprint)


def test_fetched_files_are_read_offline(hub, shards, monkeypatch):
    online = answers(source_of()), content_hash(source_of())
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests = 0
    assert (answers(source_of()), content_hash(source_of()), hub.requests) == (*online, 0)


def packed_rows(suffix, rows):
    if suffix == ".parquet":
        content = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content, row_group_size=50)
        return content.getvalue()
    return {".jsonl": bytes, ".jsonl.gz": gzip.compress, ".jsonl.bz2": bz2.compress}[suffix](lines(rows))


def questions(first, count):
    return [{"instruction": f"What is {number}?", "output": f"{number:03}"} for number in range(first, first + count)]


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".jsonl.bz2", ".parquet"])
def test_a_streamed_dataset_gives_the_rows_of_a_downloaded_one_and_is_not_stored(hub, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("tuneboard.hub.datasets._BLOCK_BYTES", 2048)
    hub.repos[NAME] = {"main": {f"train-{n}{suffix}": packed_rows(suffix, questions(200 * n, 200)) for n in range(2)}}

    def rows(**values):
        return list(read_source(sources(to_settings({"dataset": NAME, **values}), (NAME,))[0], ReadOptions()))

    streamed = rows(streaming=True)
    assert not list(tmp_path.rglob("train-*"))
    assert len(streamed) == 400
    assert streamed == rows()


def test_a_streamed_run_fetches_only_what_it_reaches_and_resumes_after_the_hub_fails(hub, job, monkeypatch):
    monkeypatch.setattr("tuneboard.config.large_data._SAMPLE_ROWS", 4)
    monkeypatch.setattr("tuneboard.hub.datasets._BLOCK_BYTES", 2048)
    monkeypatch.setattr("tuneboard.data.readers.encoding.HEAD_BYTES", 2048)
    sizes = {"train-0.jsonl": 8, "train-1.jsonl": 8, "train-2.jsonl": 8, "train-3.jsonl": 40_000, "train-4.jsonl": 8}
    content = {name: lines(questions(100 * n, size)) for n, (name, size) in enumerate(sizes.items())}
    hub.repos[NAME] = {"main": content}
    values = {**job, "dataset": NAME, "streaming": True, "buffer_size": 4, "global_batch_size": 4, "max_steps": 7}
    whole = train_here("whole", **values)
    assert "train-4.jsonl" not in hub.sent
    assert hub.bytes_sent < len(content["train-3.jsonl"]) / 2

    hub.broken = "train-3.jsonl"
    with pytest.raises(InputError, match=r"train-3.jsonl.*resume the run"):
        train_here("cut", **values)
    hub.broken, hub.sent[:] = None, []
    resumed = train_here("cut")
    assert "train-0.jsonl" not in hub.sent
    assert logged(resumed, "loss") == logged(whole, "loss")


@pytest.mark.parametrize(
    ("file", "split", "cause"), [("train.zip", "train", "zip archives"), ("train.jsonl", "train[:50%]", "counted")]
)
def test_what_would_need_the_whole_download_is_not_streamed(hub, file, split, cause):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as inside:
        inside.writestr("train.jsonl", lines(questions(0, 4)))
    hub.repos[NAME] = {"main": {file: archive.getvalue() if file.endswith("zip") else lines(questions(0, 4))}}
    with pytest.raises(InputError, match=cause):
        read(dataset=NAME, streaming=True, dataset_options={NAME: {"split": split}})
