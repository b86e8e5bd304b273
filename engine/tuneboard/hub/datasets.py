"""Lists and fetches the files of a dataset on the hub, and keeps it to the files of its own download.

Its card and its rows are a stranger's text. Either could name a file of this account, which would then be trained into
a model that may be published.
"""

import glob
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any
from unittest.mock import patch

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.dataset_card import (
    CARD_FILES,
    LabelNames,
    card_in,
    choose_subset,
    labels_in_features,
    read_card,
    split_patterns,
    subsets_of,
)
from tuneboard.config.datasets import TRAIN, Source, is_data_file
from tuneboard.config.hub_refusals import explain_refusals, leads_outside
from tuneboard.messages import InputError, first_line

#: The library's builders whose files are read by our own readers, which guess no types.
_OWN_FORMATS = ("json", "csv", "parquet", "arrow", "text")
#: With these options in its card, a file means something other than it would by itself.
_RESHAPING_OPTIONS = ("names", "column_names", "skiprows", "sample_by", "keep_linebreaks", "columns", "usecols")
#: Our readers unpack only gzip.
_PACKED = (".zip", ".zst", ".zstd", ".bz2", ".xz", ".lz4")
_BATCH_ROWS = 128
#: How much of a streamed file one request fetches.
_BLOCK_BYTES = 2**21


@dataclass(frozen=True)
class HubDataset:
    """What the `datasets` library finds out about one subset of a dataset, without fetching any of its rows."""

    name: str
    cache_dir: str | None
    #: The library's fingerprint of the chosen split, which changes with the repository's commit.
    fingerprint: str
    #: None for a folder on this machine, which the library accepts as a dataset's name too.
    commit: str | None
    #: Each split's files, by their paths in the repository.
    splits: dict[str, list[str]]
    #: The library's builder for these files, and the options that the card gives it.
    builder: str
    options: dict[str, Any]
    labels: LabelNames

    @classmethod
    def of(cls, source: Source) -> "HubDataset":
        """Ask the hub. If it cannot be reached, use its last answer, so that fetched files can be read offline."""
        chosen = [source.hub_name, source.cache_dir, *map(source.entry.get, ("subset", "folder", "split"))]
        digest = hashlib.sha256(json.dumps(chosen).encode()).hexdigest()[:32]
        last_answer = workspace.cache() / "hub_datasets" / f"{digest}.json"
        with _explaining_failures(source.hub_name or ""):
            try:
                found = cls._from_builder(source, _confined_builder(source))
            except ConnectionError:
                if not last_answer.is_file():
                    raise
                found = None
        if not (found and found.splits) and last_answer.is_file():
            return cls(**files.read_json(last_answer))
        assert found
        with suppress(OSError):  # on a full disk, only reading offline is lost
            last_answer.parent.mkdir(parents=True, exist_ok=True)
            files.write_json(last_answer, asdict(found))
        return found

    @classmethod
    def _from_builder(cls, source: Source, builder: Any) -> "HubDataset":
        name, config = source.hub_name or "", builder.config
        # Offline, the library may answer from a cache of its own, and then it knows no files.
        splits = {str(split): list(urls) for split, urls in (config.data_files or {}).items()}
        commit = None
        if splits and not Path(name).is_dir():
            root, _, place = builder.base_path.partition("@")
            commit = place.partition("/")[0]
            splits = {split: [url.removeprefix(f"{root}@{commit}/") for url in urls] for split, urls in splits.items()}
            for file in (file for paths in splits.values() for file in paths):
                if leads_outside(file):
                    raise InputError("hub.names_outside", name=name, path=file)
        split = source.entry.get("split") or TRAIN
        options = {
            field.name: getattr(config, field.name)
            for field in fields(config)
            if field.name not in ("name", "version", "description", "data_dir", "data_files", "features")
            and getattr(config, field.name) != field.default
        }
        return cls(
            name=name,
            cache_dir=source.cache_dir,
            fingerprint=builder._get_dataset_fingerprint("+".join(splits) if split == "all" else split),
            commit=commit,
            splits=splits,
            builder=builder.info.builder_name,
            options={key: value for key, value in options.items() if isinstance(value, str | int | list)},
            labels=labels_in_features(builder.info.features.to_dict()) if builder.info.features else {},
        )

    @property
    def needs_library(self) -> bool:
        """Say whether only the library can make rows of these files, as for a folder of images."""
        return self.builder not in _OWN_FORMATS or any(key in self.options for key in _RESHAPING_OPTIONS)

    def fetch(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        if not self.commit:
            return Path(file)
        with _explaining_failures(self.name):
            path = hf_hub_download(self.name, file, repo_type="dataset", revision=self.commit, cache_dir=self.cache_dir)
        return Path(path)

    def fetch_unpacked(self, file: str) -> list[tuple[Path, str]]:
        """Fetch a file, and return the path and the name of it, or of each data file that is packed in it."""
        from datasets.utils.extract import ExtractManager

        path, name = self.fetch(file), PurePath(file)
        if name.suffix not in _PACKED:
            return [(path, name.name)]
        with _explaining_failures(self.name):
            unpacked = Path(ExtractManager(self.cache_dir).extract(str(path)))
        if unpacked.is_file():
            return [(unpacked, name.stem)]
        return [(inner, f"{name.name}/{inner.name}") for inner in sorted(unpacked.rglob("*")) if is_data_file(inner)]

    def streamed(self, file: str) -> tuple["RemoteFile", str]:
        """Return a file that is read where it lies, and its name once it is unpacked."""
        name = PurePath(file)
        if name.suffix == ".zip":
            raise InputError("stream.needs_download", name=self.name)
        address = f"hf://datasets/{self.name}@{self.commit}/{file}" if self.commit else file
        compression = {".zst": "zstd"}.get(name.suffix, name.suffix[1:]) if name.suffix in _PACKED else None
        return RemoteFile(address, compression), name.stem if compression else name.name

    def library_batches(self, split: str) -> Iterator[Any]:
        """Fetch the split's files, and yield the Arrow batches that the library makes of them."""
        import datasets

        paths = [glob.escape(str(self.fetch(file))) for file in self.splits[split]]
        with _explaining_failures(self.name), patch.object(datasets.Audio, "encode_example", _audio_cell):
            rows = datasets.load_dataset(
                self.builder, data_files=paths, split=TRAIN, cache_dir=self.cache_dir, **self.options
            )
        yield from rows.with_format("arrow").iter(_BATCH_ROWS)


@dataclass(frozen=True)
class RemoteFile:
    """A file on the hub, which is read by range requests and never stored. The readers open it as they do a path."""

    address: str
    #: fsspec's name for the way in which it is packed.
    compression: str | None

    @property
    def name(self) -> str:
        return PurePath(self.address).name

    def open(self, mode: str) -> IO[bytes]:
        import fsspec

        system, path = fsspec.url_to_fs(self.address)
        file: IO[bytes] = system.open(path, mode, block_size=_BLOCK_BYTES, compression=self.compression)
        return file

    def __str__(self) -> str:
        return self.address


def _audio_cell(_feature: Any, file: str | dict[str, Any]) -> dict[str, Any]:
    """Store an audio file's path or bytes as the library does. Its own method needs torchcodec even for that."""
    cell = {"path": file} if isinstance(file, str) else file
    return {"bytes": cell.get("bytes"), "path": cell.get("path")}


def subset_names(source: Source) -> list[str]:
    with _explaining_failures(source.hub_name or ""):
        return list(subsets_of(_card(source)))


@contextmanager
def _explaining_failures(name: str) -> Iterator[None]:
    try:
        with explain_refusals(name):
            yield
    except InputError:
        raise
    except Exception as error:  # the libraries have no common class for network, name and format errors
        raise InputError("reading.hub_failed", name=name, reason=first_line(error)) from error


def _confined_builder(source: Source) -> Any:
    """Return the library's builder, but refuse a card whose `data_files` lie outside its repository."""
    import datasets

    name, subset, folder = source.hub_name or "", source.entry.get("subset"), source.entry.get("folder")
    card = _card(source)
    if not Path(name).is_dir():  # a folder is the user's own
        # The card is checked first, because resolving it already lists the folders and asks the hosts that it names.
        for config in card.get("configs") or ():
            if isinstance(config, dict):
                split_patterns(config, name)
    if not folder:
        choose_subset(card, subset, name)
    return datasets.load_dataset_builder(name, name=subset, data_dir=folder, cache_dir=source.cache_dir)


def _card(source: Source) -> dict[str, Any]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    name = source.hub_name or ""
    if Path(name).is_dir():
        return card_in(Path(name))
    paths = []
    for file in CARD_FILES:
        with suppress(OSError, ValueError, EntryNotFoundError):  # the builder explains what is wrong
            paths.append(Path(hf_hub_download(name, file, repo_type="dataset", cache_dir=source.cache_dir)))
    return read_card(paths)


@dataclass(frozen=True)
class Download:
    """A hub dataset's downloaded files, which are the only media files that its rows may name."""

    #: The dataset's folder in the hub's cache, with `snapshots` and `blobs` in it.
    repository: Path
    #: Where the user said that its media files are.
    media_dir: Path | None

    @classmethod
    def of(cls, source: Source, media_dir: Path | None) -> "Download | None":
        """Return None for the user's own data. Files that are read straight from the hub's cache are a hub's too."""
        from huggingface_hub import constants

        if source.hub_name and not Path(source.hub_name).is_dir():
            folder_name = "--".join(["datasets", *source.hub_name.split("/")])
            return cls(Path(source.cache_dir or constants.HF_HUB_CACHE, folder_name), media_dir)
        if not source.files:
            return None
        for folder in source.files[0].absolute().parents:
            if folder.name == "snapshots" and folder.parent.name.startswith("datasets--"):
                return cls(folder.parent, media_dir)
        return None

    def snapshots(self) -> list[Path]:
        """Return the folder of the main branch's files, if the cache has one."""
        main = self.repository / "refs" / "main"
        return [self.repository / "snapshots" / main.read_text().strip()] if main.is_file() else []

    def holds(self, path: Path) -> bool:
        """Tell whether the path stays inside once links are followed, whether or not a file is there."""
        if ".." in path.parts or "\0" in str(path):
            return False
        # This comes before any look at the disk: on Windows, following \\host\share would contact that host.
        roots = (self.repository.absolute(), self._resolved, self._resolved.parent / "blobs", self.media_dir)
        if not any(root and path.absolute().is_relative_to(root) for root in roots):
            return False
        real = Path(os.path.realpath(path))
        if self.media_dir and real.is_relative_to(self.media_dir.resolve()):
            return True
        # A snapshot's file is a link to a blob, and that may be a link into a store that all repositories share.
        if real.is_relative_to(self._resolved.parent / "blobs"):
            return real in self._blobs
        return real.is_relative_to(self._resolved)

    @cached_property
    def _resolved(self) -> Path:
        return self.repository.resolve()

    @cached_property
    def _blobs(self) -> set[Path]:
        return {blob.resolve() for blob in (self.repository / "blobs").glob("*")}
