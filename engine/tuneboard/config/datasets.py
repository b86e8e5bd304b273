"""Finds what a name in `dataset` refers to, and which files of a folder belong to which split.

A name is an entry of dataset_info.json, a path, a built-in dataset, or a dataset on the hub.
"""

import difflib
import glob
import json
import re
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.dataset_card import (
    LabelNames,
    card_in,
    choose_subset,
    labels_in_folder,
    split_patterns,
    subsets_of,
)
from tuneboard.config.fields import DATASET_OPTIONS
from tuneboard.config.hub_refusals import explain_refusals, leads_outside
from tuneboard.config.model_written import held_out_file, teacher_of
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.messages import InputError, Message, first_line

TRAIN = "train"
HELD_OUT = ("validation", "test")
#: The words that the `datasets` library knows, and a few more.
_WORDS = {
    TRAIN: ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "eval", "evaluation", "heldout", "holdout"),
}
_SPLIT_OF = {word + end: split for split, words in _WORDS.items() for word in words for end in ("", "set", "data")}
_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])")
_TWO_WORDS = re.compile(r"(held|hold)[-_ ]out")
INFO_FILE = "dataset_info.json"
#: The entry of a dataset's earlier name has this key, and stands for the entry that it names.
RENAMED_TO = "renamed_to"
BUILT_IN_FOLDER = Path(__file__).parents[1] / "example"
DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".arrow")
DOCUMENT_SUFFIXES = (".pdf", ".docx", ".md", ".markdown", ".html", ".htm", ".txt", ".rst")
READ_SUFFIXES = tuple(dict.fromkeys((*DATA_SUFFIXES, *DOCUMENT_SUFFIXES)))
#: These count as documents, so that each is named when it is skipped.
_UNREAD_DOCUMENTS = (".doc", ".odt", ".rtf", ".ppt", ".pptx", ".epub")
#: Beside data files, a document of such a name describes them.
_ABOUT_THE_DATA = re.compile(r"(readme|licen[sc]e|changelog|citation|notice|datasheet)(?![a-z])", re.IGNORECASE)
#: What LLaMA-Factory takes for `dataset_dir`: names are on the hub, or are listed in a repository there.
_ONLINE, _REMOTE = "ONLINE", "REMOTE:"
_UNREAD_PLACES = ("ms_hub_url", "om_hub_url", "script_url", "cloud_file_name")
#: What the `datasets` library writes beside the rows.
_DESCRIPTIONS = ("dataset_dict.json", "dataset_infos.json")
_SPLIT_NAMES = re.compile(r"[\w.-]+(\+[\w.-]+)*")
_SLICE = re.compile(r"\[[-\d%]*:[-\d%]*\]")
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def split_named(word: str) -> str | None:
    return _SPLIT_OF.get(word)


def split_of(relative: Path) -> str | None:
    """Return the split that a file's path inside its dataset names. A folder's name comes before the file's."""
    for part in relative.parts:
        # The last word decides, so that unit_test_questions_train.csv is a training file.
        named = [_SPLIT_OF[word] for word in _words(part) if word in _SPLIT_OF]
        if named:
            return named[-1]
    return None


def in_split(relative: Path, name: str) -> bool:
    """Say whether a file belongs to the split that dataset_info.json names, which may be one such as `test_hard`."""
    split = split_named(name.lower())
    if split:
        return (split_of(relative) or TRAIN) == split
    whole_name = re.compile(rf"(?<![a-z0-9]){re.escape(name.lower())}(?![a-z0-9])")
    return bool(whole_name.search(relative.as_posix().lower()))


def saved_shards(folder: Path) -> list[Path]:
    """Return the Arrow files that `save_to_disk` wrote here, without the caches that `map` leaves beside them."""
    listed = files.read_json(folder / "state.json").get("_data_files")
    if not isinstance(listed, list):
        return []
    names = [own.get("filename") for own in listed if isinstance(own, dict)]
    return [folder / Path(name).name for name in names if isinstance(name, str)]


def _words(name: str) -> list[str]:
    spaced = _WORD_STARTS.sub(" ", name).lower()
    return re.findall(r"[^\W\d_]+", _TWO_WORDS.sub(r"\1out", spaced))


@dataclass(frozen=True)
class Source:
    """One dataset: local files, or a name on the Hugging Face hub."""

    name: str
    files: tuple[Path, ...] = ()
    hub_name: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    #: The entry in dataset_info.json, for its `sheet`, `encoding`, `tags`, `split` and so on.
    entry: dict[str, Any] = field(default_factory=dict)
    #: A folder's validation and test files. They are also its `files` if it has no others.
    held_out: tuple[Path, ...] = ()
    #: The folder that was named, if the files are from one.
    folder: Path | None = None
    #: That folder's data files that its dataset card leaves out.
    unlisted: tuple[Path, ...] = ()
    #: The names of the class labels, if that folder gives them.
    labels: LabelNames = field(default_factory=dict)
    #: Where a hub dataset's files are downloaded to. None is the hub's usual folder.
    cache_dir: str | None = None
    #: Whether the files are documents, whose rows are their passages.
    is_documents: bool = False
    #: The folder's files that are not read because they are documents beside data files, or the reverse.
    of_other_kind: tuple[Path, ...] = ()
    #: The model that wrote its rows, if it is marked so.
    written_by: str | None = None
    #: Whether it may be of any size, so that nothing may read, hash or download the whole of a file at once.
    is_streamed: bool = False

    def held_out_part(self) -> "Source":
        return replace(self, files=self.held_out, is_streamed=False)

    def scored_part(self) -> "Source":
        """Return what is read when this dataset is named for scoring."""
        has_own_part = self.held_out and not self.entry.get("split")
        return self.held_out_part() if has_own_part else replace(self, is_streamed=False)

    def file_name(self, path: Path) -> str:
        """Return the name by which messages call one of its files. Splits in subfolders often share file names."""
        return path.relative_to(self.folder).as_posix() if self.folder else path.name


def dataset_names(dataset_dir: str) -> list[str]:
    """Return the names that the page offers: registered ones, then other files, then the built-in sets."""
    folder = workspace.locate(dataset_dir)
    entries = read_info(folder)
    registered = {entry.get("file_name") for entry in entries.values()}
    paths = sorted([*_data_files(folder), *filter(_shows_documents, folder.glob("*"))])
    loose = [path.name for path in paths if path.name not in registered]
    current = [name for name in entries if current_name(entries, name) == name]
    return list(dict.fromkeys([*current, *loose, *read_info(BUILT_IN_FOLDER)]))


def current_name(entries: dict[str, dict[str, Any]], name: str) -> str:
    """Return what the dataset that had this name is called now."""
    for _ in entries:  # A file that was edited by hand may lead in a circle.
        later = entries.get(name, {}).get(RENAMED_TO)
        if not isinstance(later, str) or later not in entries:
            break
        name = later
    return name


def find_source(
    name: str,
    dataset_dir: str,
    columns: dict[str, str] | None = None,
    data_version: int = DATA_VERSION,
    options: dict[str, Any] | None = None,
) -> Source:
    """Return the dataset that `name` refers to.

    `columns` is the mapping for a dataset that has none of its own. `options` replace those of its entry.
    """
    entry, place = _look_up(name, dataset_dir, with_own_entry=data_version > 1)
    if options is not None:
        entry = {key: value for key, value in entry.items() if key not in DATASET_OPTIONS} | options
    own_columns = {role: column for role, column in (entry.get("columns") or {}).items() if column}
    # Under data_version 1 the setting won role by role, and a stopped run's tokens are found by that mapping.
    mapping = own_columns | (columns or {}) if data_version == 1 else own_columns or columns or {}
    source = Source(name, columns=mapping, entry=entry)
    return _with_files(source, place, data_version) if isinstance(place, Path) else replace(source, hub_name=place)


def entry_to_store(name: str, dataset_dir: str) -> tuple[str, dict[str, Any]]:
    """Return the key under which the dataset's options belong in dataset_info.json, and its entry so far."""
    folder = workspace.locate(dataset_dir)
    if (dataset_dir == _ONLINE or dataset_dir.startswith(_REMOTE)) and not folder.exists():
        raise InputError("dataset.no_place_for_options", name=name, dataset_dir=dataset_dir)
    entry, place = _look_up(name, dataset_dir)
    entries = read_info(folder)
    for key in (current_name(entries, name), current_name(entries, entry.get("file_name", name))):
        if entries.get(key) == entry:
            return key, entry
    if not isinstance(place, Path):
        return name, {"hf_hub_url": place}
    if entry and entry == read_info(BUILT_IN_FOLDER).get(name):
        return name, entry | {"file_name": str(place)}
    file_name = place.relative_to(folder).as_posix() if place.is_relative_to(folder) else str(place)
    if entries.get(file_name, entry) != entry:  # that name is taken by an entry for other data
        file_name = str(place)
    return entry.get("file_name", file_name), entry or {"file_name": file_name}


def _look_up(name: str, dataset_dir: str, with_own_entry: bool = True) -> tuple[dict[str, Any], Path | str]:
    """Return the dataset's entry, which may be empty, and its path or its name on the hub."""
    folder = workspace.locate(dataset_dir)
    if dataset_dir == _ONLINE and not folder.exists():
        return {}, name
    if dataset_dir.startswith(_REMOTE) and not folder.exists():
        folder = _remote_folder(dataset_dir.removeprefix(_REMOTE))
        _refuse_local_files(name, read_info(folder).get(name, {}))
    path = workspace.locate(name)
    if not path.is_file():
        entries = read_info(folder)
        if name in entries:
            entry = entries[current_name(entries, name)]
            return entry, _place_of(name, entry, folder)
    for candidate in (path, folder / name):
        if candidate.exists():
            return _own_entry(candidate, folder) if with_own_entry else {}, candidate
    built_in = read_info(BUILT_IN_FOLDER)
    if name in built_in:
        return built_in[name], _place_of(name, built_in[name], BUILT_IN_FOLDER)
    if HUB_NAME.fullmatch(name) and not (is_data_file(path) or is_document(path)) and not path.parent.exists():
        return {}, name
    close = difflib.get_close_matches(name, dataset_names(dataset_dir), n=1)
    hint = Message("did_you_mean", name=close[0]) if close else ""
    raise InputError("dataset.missing", name=name, info=folder / INFO_FILE, hint=hint)


def _own_entry(path: Path, folder: Path) -> dict[str, Any]:
    """Return the entry that is named after this very file, which holds its options however its path is spelled."""
    entries = read_info(folder)
    for name, entry in entries.items():
        if name == entry.get("file_name") and (folder / name).resolve() == path.resolve():
            return entries[current_name(entries, name)]
    return {}


def _place_of(name: str, entry: dict[str, Any], folder: Path) -> Path | str:
    if entry.get("hf_hub_url"):
        return str(entry["hf_hub_url"])
    if not entry.get("file_name"):
        key = next(filter(entry.get, _UNREAD_PLACES), None)
        if key:
            raise InputError("dataset.other_hub", name=name, info=folder / INFO_FILE, key=key)
        raise InputError("dataset.entry_without_file", name=name, info=folder / INFO_FILE)
    path = folder / entry["file_name"]
    if not path.exists():
        raise InputError("dataset.entry_file_missing", name=name, info=folder / INFO_FILE, path=path)
    return path


def _remote_folder(repository: str) -> Path:
    """Download that repository's dataset_info.json, and return the folder where the hub's cache keeps it."""
    from huggingface_hub import hf_hub_download

    try:
        with explain_refusals(repository):
            return Path(hf_hub_download(repository, INFO_FILE, repo_type="dataset")).parent
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError("reading.hub_failed", name=repository, reason=first_line(error)) from error


def _refuse_local_files(name: str, entry: dict[str, Any]) -> None:
    """Allow an entry from the hub to name only its own repository's files, or another dataset on the hub."""
    file, hub_name = entry.get("file_name") or "", entry.get("hf_hub_url") or ""
    if leads_outside(file):
        raise InputError("hub.names_outside", name=name, path=file)
    if hub_name and (leads_outside(hub_name) or Path(hub_name).exists() or workspace.locate(hub_name).exists()):
        raise InputError("hub.names_outside", name=name, path=hub_name)


def brings_held_out_rows(name: str, dataset_dir: str) -> bool:
    """Say whether a teacher wrote this dataset and held rows out. It searches no folder, so half a name is cheap."""
    folder = workspace.locate(dataset_dir)
    entries = read_info(folder)
    file_name = entries.get(current_name(entries, name), {}).get("file_name") or name
    path = next((path for path in (workspace.locate(name), folder / file_name) if path.is_file()), None)
    return bool(path and teacher_of(path) and held_out_file(path).is_file())


def find_documents(name: str, dataset_dir: str) -> Source:
    """Return the documents that a path or a dataset's name refers to. Text files count as documents here."""
    try:
        entry, place = _look_up(name, dataset_dir)
    except InputError as error:
        if error.message.key != "dataset.missing":
            raise
        entry, place = {}, name
    if not isinstance(place, Path):
        raise InputError("documents.missing", key="documents", name=name)
    if place.is_file() and not is_document(place):
        raise InputError("documents.not_a_document", key="documents", name=name, suffixes=", ".join(DOCUMENT_SUFFIXES))
    return _as_documents(Source(name, entry=entry), place)


def _as_documents(source: Source, path: Path) -> Source:
    """Return the source that reads this file, or the files at any depth of this folder, as documents."""
    if not path.is_dir():
        return replace(source, files=(path,), is_documents=True)
    found = _visible_files(path)
    documents, others = tuple(filter(is_document, found)), tuple(filterfalse(is_document, found))
    if not documents:
        raise InputError("documents.none", path=path, suffixes=", ".join(DOCUMENT_SUFFIXES))
    return replace(source, files=documents, folder=path, is_documents=True, of_other_kind=others)


def is_document(path: Path) -> bool:
    return not _is_hidden(path) and path.suffix.lower() in (*DOCUMENT_SUFFIXES, *_UNREAD_DOCUMENTS)


def _shows_documents(path: Path) -> bool:
    """Say whether this is a document that a folder of data would not have."""
    return is_document(path) and not is_data_file(path) and not _ABOUT_THE_DATA.match(path.name) and path.is_file()


def _holds_documents(path: Path) -> bool:
    """Say whether a file or a folder is read as documents. Text files alone are data, with a row on each line."""
    if not path.is_dir():
        return is_document(path) and not is_data_file(path)
    data = _data_files(path)
    if any(file.suffix.lower() != ".txt" or split_named(file.stem.lower()) for file in data):
        return False
    in_splits = [file for file in _folder_files(path) if file not in data]
    if any(file.suffix.lower() != ".txt" or split_named(file.stem.lower()) for file in in_splits):
        return False
    if (path / "README.md").is_file() and subsets_of(card_in(path)):
        return False
    found = _visible_files(path)
    return any(map(_shows_documents, found)) or (any(map(is_document, found)) and not any(map(is_data_file, found)))


def _visible_files(folder: Path) -> list[Path]:
    own = sorted(path for path in folder.glob("*") if path.is_file() and not _is_hidden(path))
    return own + [file for inner in _subfolders(folder) if not inner.is_symlink() for file in _visible_files(inner)]


def _with_files(source: Source, path: Path, data_version: int) -> Source:
    if data_version > 2 and (source.entry.get("documents") or _holds_documents(path)):
        return _as_documents(source, path)
    if not path.is_dir():
        # Read whole, the entries train[:90%] and train[90%:] would both be the same rows.
        if data_version > 1 and _SLICE.search(source.entry.get("split") or ""):
            raise InputError("dataset.split_slice", name=source.name, split=source.entry["split"])
        teacher = teacher_of(path) if data_version > 2 else None
        beside = (held_out_file(path),) if teacher and held_out_file(path).is_file() else ()
        return replace(source, files=(path,), held_out=beside, written_by=teacher)
    at_top = _data_files(path)
    is_saved = saved_shards(path) or (path / "dataset_dict.json").is_file()
    if data_version == 1 and at_top and not is_saved:
        return replace(source, files=tuple(at_top))  # such a run began on every file, and must resume on them

    card = card_in(path) if data_version > 1 else {}
    subset = choose_subset(card, source.entry.get("subset"), source.name)
    config = subsets_of(card).get(subset or "", {})
    patterns = split_patterns(config, source.name)
    base = path / str(config.get("data_dir") or "")
    by_split = {split: _matching_files(base, own) for split, own in patterns.items()}
    found = list(dict.fromkeys(file for own in by_split.values() for file in own)) or _folder_files(base)
    if not found:
        raise InputError("dataset.empty_folder", path=path, suffixes=", ".join(READ_SUFFIXES))
    source = replace(source, of_other_kind=tuple(sorted(filter(_shows_documents, path.glob("*")))))
    if data_version > 1:
        source = replace(source, labels=labels_in_folder(found[0].parent if is_saved else path, card, subset))
    # A file's split is the one that the card gives it, or else the one that its path names.
    split_names = {file: file.relative_to(base) for file in found}
    split_names |= {file: Path(split) for split, own in by_split.items() for file in own}
    held_out = tuple(file for file in found if split_of(split_names[file]) in HELD_OUT)
    wanted = source.entry.get("split") or (TRAIN if by_split.get(TRAIN) else None)
    if not wanted:
        training = tuple(file for file in found if file not in held_out)
        return replace(source, files=training or held_out, held_out=held_out, folder=path)
    chosen = tuple(by_split.get(wanted, ())) or _split_files(source.name, wanted, path, split_names)
    # Whoever trains on a test split by name has no use for the validation split as its held-out rows.
    held_out = held_out if set(chosen).isdisjoint(held_out) else ()
    unlisted = tuple(sorted(set(_folder_files(path)) - {*chosen, *held_out})) if by_split else ()
    return replace(source, files=chosen, held_out=held_out, folder=path, unlisted=unlisted)


def _split_files(name: str, wanted: str, folder: Path, split_names: dict[Path, Path]) -> tuple[Path, ...]:
    wanted = wanted.replace(" ", "")
    if not _SPLIT_NAMES.fullmatch(wanted):
        raise InputError("dataset.split_slice", name=name, split=wanted)
    chosen = []
    for split in wanted.split("+"):
        own = [file for file, named in split_names.items() if in_split(named, split)]
        if not own:
            raise InputError("dataset.no_such_split", name=name, split=split, path=folder)
        chosen += own
    return tuple(dict.fromkeys(chosen))


def _matching_files(folder: Path, patterns: list[str]) -> list[Path]:
    # Unlike Path.glob, this takes any pattern that a card may have.
    matches = (sorted(glob.glob(pattern, root_dir=folder, recursive=True)) for pattern in patterns)  # noqa: PTH207
    paths = (folder / name for names in matches for name in names)
    return [path for path in paths if path.is_file() and is_data_file(path)]


def _folder_files(folder: Path) -> list[Path]:
    """Return the data files at the top of a dataset's folder, then those of its splits in subfolders."""
    shards = saved_shards(folder)
    if shards:
        return shards
    at_top = [file for file in _data_files(folder) if file.name not in _DESCRIPTIONS]
    top_splits = {split_of(Path(file.name)) for file in at_top}
    found = list(at_top)
    for inner in _subfolders(folder):
        # Beside data files, a folder such as backup/ is no part of the dataset, whatever its files are called.
        if at_top and inner.name != "data" and not split_of(Path(inner.name)):
            continue
        for file in _files_below(inner):
            split = split_of(file.relative_to(folder))
            is_saved_split = not at_top and file.suffix == ".arrow" and saved_shards(inner)
            if is_saved_split or (split and split not in top_splits):
                found.append(file)
    return found


def _files_below(folder: Path) -> list[Path]:
    shards = saved_shards(folder)
    if shards:
        return shards
    deeper = [file for inner in _subfolders(folder) if not inner.is_symlink() for file in _files_below(inner)]
    return [file for file in _data_files(folder) if file.name not in _DESCRIPTIONS] + deeper


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/") if path.is_dir() and not path.name.startswith((".", "__")))


def _data_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and is_data_file(path))


def is_data_file(path: Path) -> bool:
    has_suffix = path.name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)
    return has_suffix and not _is_hidden(path) and path.name != INFO_FILE


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "~$"))  # "~$" marks the lock file of what is open in Excel or Word


def read_info(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / INFO_FILE
    if not path.is_file():
        return {}
    try:
        entries = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError("file.unreadable", path=path, reason=first_line(error)) from error
    if not isinstance(entries, dict):
        raise InputError("dataset.bad_info", info=path)
    for name, entry in entries.items():
        kinds = {"file_name": str, "hf_hub_url": str, "split": str, "encoding": str, "columns": dict, "tags": dict}
        if not isinstance(entry, dict) or any(not isinstance(entry.get(k) or t(), t) for k, t in kinds.items()):
            raise InputError("dataset.bad_entry", name=name, info=path)
    return entries
