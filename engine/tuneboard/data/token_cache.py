"""Tokenizes a dataset once for each combination of content, tokenizer, template and settings.

An entry is a `TokenStore` folder in the workspace's cache. One that has been unused for a month is removed, unless it
could not be built again with the same tokens.
"""

import hashlib
import json
import shutil
import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from filelock import FileLock

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.datasets import Source
from tuneboard.config.large_data import sample_rows
from tuneboard.config.sections.data import ChatSection, DataSection
from tuneboard.data.readers import MediaFinder, content_hash, read_source
from tuneboard.data.readers.media import file_state
from tuneboard.data.records import Problem, Record, UnusableRowError, read_options
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokens import Example
from tuneboard.messages import InputError, Message
from tuneboard.runs import store
from tuneboard.runs.run import ACTIVE, Run

#: Raise this with `DATA_VERSION`. A run that began under earlier rules finds its entries by their fingerprint.
_CACHE_VERSION = 4
_USED_AFTER_TOKENIZING = ("eval_dataset", "val_size", "mix_strategy", "interleave_probs", "disable_shuffling")
_KEYED_IN_ANOTHER_FORM = (
    *("dataset_dir", "dataset_options", "columns", "cutoff_len"),
    *("max_record_mb", "max_record_depth", "max_unpacked_mb", "encoding", "sheet", "data_version"),
)
#: Every other data setting is in the key, so that a new one cannot be forgotten.
_KEYED_SETTINGS = [
    key
    for key in (*ChatSection.model_fields, "stage", *DataSection.model_fields)
    if key not in (*_USED_AFTER_TOKENIZING, *_KEYED_IN_ANOTHER_FORM)
]
_UNUSED_SECONDS = 30 * 24 * 3600
#: An entry without this file is never removed.
_LAST_USED = "last_used"

Encode = Callable[[Record, Renderer], list[Example]]


@dataclass(frozen=True)
class TokenCache:
    renderer: Renderer
    #: The objective's way of turning a record into examples.
    encode: Encode
    cutoff: int
    #: This is called with the number of rows read so far.
    on_row: Callable[[int], None]

    def open(self, source: Source) -> TokenStore:
        """Return the dataset's tokens. If they are not cached, one process builds them while the others wait."""
        self.renderer.cutoff = self.cutoff
        stem = workspace.cache() / "tokens" / self._key(source)
        stem.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(stem.with_suffix(".lock")):
            folder = self._folder(stem, _current_media_state(stem.with_suffix(".media")))
            if not TokenStore.is_complete(folder):
                folder = self._build(source, stem)
            # Tokens that hold today's date cannot be made again, and a stopped run needs them to resume.
            if "strftime_now" not in str(self.renderer.tokenizer.chat_template):
                with suppress(OSError):  # a full disk must not stop a run whose tokens are there
                    (folder / _LAST_USED).touch()
        _remove_unused(stem.parent)
        return TokenStore(folder)

    def most_rows(self, source: Source) -> int | None:
        """Return how many of the dataset's first rows an entry holds. Of a streamed one, it holds a sample."""
        return sample_rows(self.renderer.settings) if source.is_streamed else self.renderer.settings.max_samples

    def media_finder(self, source: Source, note: Callable[[Path], None] = lambda _: None) -> MediaFinder | None:
        """Return the finder of the kinds of media that the model takes, or None if it takes only text."""
        processor = self.renderer.processor
        if not processor:
            return None
        return replace(MediaFinder.of(self.renderer.settings, source, note), kinds=processor.kinds)

    def _folder(self, stem: Path, media_state: str | None) -> Path:
        """Return the entry's folder. Changed media gives a new one, because a run may be reading the old one."""
        return stem.with_name(f"{stem.name}-{media_state}") if self.renderer.processor else stem

    def _key(self, source: Source) -> str:
        """Return a digest of all that decides the tokens."""
        renderer, settings = self.renderer, self.renderer.settings
        data: list[object] = [content_hash(source), [path.name for path in source.files], source.columns, source.entry]
        reading = asdict(read_options(settings))
        del reading["is_streamed"]  # The source says that, and not the settings.
        if source.is_streamed:  # Its hash does not cover every row of its sample.
            data += [self.most_rows(source), [file_state(path) for path in source.files]]
        options = [self.cutoff, reading, *(getattr(settings, key) for key in _KEYED_SETTINGS), *renderer.typed_tokens]
        options.append(renderer.answer_end)
        if renderer.processor:
            media_folders = [str(folder) for folder in MediaFinder.of(settings, source).folders]
            options += [renderer.processor.digest, media_folders]
        return files.json_digest([_CACHE_VERSION, data, options, self._tokenizer_digest])[:32]

    @cached_property
    def _tokenizer_digest(self) -> str:
        tokenizer = self.renderer.tokenizer
        rules = tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else tokenizer.get_vocab()
        return files.json_digest(
            [type(tokenizer).__name__, rules, tokenizer.special_tokens_map, tokenizer.chat_template]
        )

    def _build(self, source: Source, stem: Path) -> Path:
        """Tokenize the dataset into a new entry, and return its folder. The caller holds the entry's lock."""
        files.remove(stem)
        with files.atomic_write(stem, draft=stem.with_suffix(".draft")) as draft:
            draft.mkdir()
            media_state = self._tokenize(source, draft, stem.with_suffix(".media"))
            if self._key(source) != stem.name:  # otherwise these tokens would be served for the earlier content
                raise InputError("account.changed_while_read", name=source.name)
        # The state of the media, which is part of the folder's name, is known only now.
        folder = self._folder(stem, media_state)
        if folder != stem:
            files.remove(folder)
            stem.rename(folder)
        return folder

    def _tokenize(self, source: Source, folder: Path, media_list: Path) -> str:
        """Write the store, list the paths of its media files in `media_list`, and return their state."""
        self.renderer.warnings.clear()
        with TokenStoreWriter(folder) as writer:
            media = _MediaState()
            if self.renderer.processor:
                media = _MediaState(writer.enter_context(media_list.open("w", encoding="utf-8")))
            self._add_rows(source, self.media_finder(source, media.add), writer)
            writer.finish(dict(self.renderer.warnings))
        return media.digest()

    def _add_rows(self, source: Source, finder: MediaFinder | None, writer: TokenStoreWriter) -> None:
        options, limit = read_options(self.renderer.settings), self.most_rows(source)
        for item in read_source(source, options, limit, finder, writer.add_notice, writer.column_account):
            if isinstance(item, Problem):
                writer.add_problem(item)
            else:
                self.add(item, writer)
            self.on_row(writer.tally.rows_read)

    def add(self, record: Record, writer: TokenStoreWriter) -> None:
        """Tokenize a record and fit it to the cutoff. Write its examples, or why it has none."""
        try:
            examples = self.encode(record, self.renderer)
            sequences = [tokens for example in examples for tokens in example.group]
            longest = max(map(len, sequences))
            writer.add_row_length(longest)
            if longest > self.cutoff:
                is_partial = any(tokens.partial for tokens in sequences)
                sizes = {"length": f"{longest}+" if is_partial else longest, "cutoff": self.cutoff}
                if self.renderer.settings.overlong == "drop":
                    raise UnusableRowError("unusable.too_long", **sizes)
                reason = Message("unusable.truncated", **sizes)
                if self.renderer.settings.mask_history:
                    record, examples, reason = self._without_oldest_turns(record, examples, reason)
                truncated = [example.truncated(self.cutoff) for example in examples]
                examples = [example for example in truncated if example]
                if not examples:
                    raise UnusableRowError("unusable.prompt_fills_cutoff", **sizes)
                writer.add_problem(record.problem("truncated", reason))
        except UnusableRowError as error:
            writer.add_problem(record.problem("dropped", error.message))
        else:
            writer.add(record, examples)

    def _without_oldest_turns(
        self, record: Record, examples: list[Example], reason: Message
    ) -> tuple[Record, list[Example], Message]:
        """Leave out a chat's oldest rounds until it fits or only the last is left. The system prompt stays."""
        questions = [index for index, turn in enumerate(record.messages) if turn["role"] == "user"]
        if len(questions) < 2:
            return record, examples, reason
        warnings = self.renderer.warnings.copy()  # They count rows, and this one is rendered several times.

        def from_question(index: int) -> Record:
            return replace(record, messages=record.messages[: questions[0]] + record.messages[index:])

        def fits(index: int) -> bool:
            shortened = self.encode(from_question(index), self.renderer)
            return all(len(tokens) <= self.cutoff for example in shortened for tokens in example.group)

        first = questions[bisect_left(questions, True, 1, len(questions) - 1, key=fits)]
        examples = self.encode(from_question(first), self.renderer)
        self.renderer.warnings.clear()  # In place, since a stream holds on to the counter.
        self.renderer.warnings.update(warnings)
        left_out = Message("unusable.oldest_turns", count=first - questions[0], cutoff=self.cutoff)
        return from_question(first), examples, left_out


def cached_stores() -> list[TokenStore]:
    """Return every entry that has examples, the newest first, whatever rules made it."""
    found = []
    for tally in (workspace.cache() / "tokens").glob("*/tally.json"):
        with suppress(OSError, TypeError):  # The entry is being removed, or a later release wrote it.
            if TokenStore.is_complete(tally.parent):
                found.append((tally.stat().st_mtime, TokenStore(tally.parent)))
    return [entry for _, entry in sorted(found, key=lambda pair: -pair[0]) if len(entry)]


def keep_for_good(entry: TokenStore) -> None:
    """Never remove this entry, because today's rules would not build it again."""
    with suppress(OSError):
        (entry.folder / _LAST_USED).unlink()


class _MediaState:
    """A digest that changes when a media file changes, appears or goes. It reads only sizes, times and inodes."""

    def __init__(self, media_list: IO[str] | None = None) -> None:
        self._media_list = media_list
        self._hash = hashlib.sha256()

    def add(self, path: Path) -> None:
        self._hash.update(json.dumps([str(path), file_state(path)]).encode())
        if self._media_list:
            self._media_list.write(json.dumps(str(path)) + "\n")

    def digest(self) -> str:
        return self._hash.hexdigest()[:16]


def _current_media_state(media_list: Path) -> str | None:
    """Return the state that the listed files are in now, or None if the list is gone or damaged."""
    state = _MediaState()
    try:
        with media_list.open(encoding="utf-8") as lines:
            for line in lines:
                state.add(Path(json.loads(line)))
    except (OSError, ValueError, TypeError):
        return None
    return state.digest()


def _remove_unused(cache: Path) -> None:
    stale = [entry for entry in cache.iterdir() if _was_stale_at(entry, time.time())]
    if not stale:
        return
    # A run marks its entry as used only when it starts, and reads it until it ends.
    starts = [state.created for state in map(Run.state, store.all_runs()) if state.status in ACTIVE]
    for entry in stale:
        key = entry.name.partition("-")[0]
        with suppress(OSError), FileLock(cache / f"{key}.lock", timeout=0):  # a timeout is an OSError
            if _was_stale_at(entry, min([time.time(), *starts])):
                shutil.rmtree(entry)
                if not any(cache.glob(f"{key}-*")):
                    (cache / f"{key}.media").unlink(missing_ok=True)


def _was_stale_at(entry: Path, moment: float) -> bool:
    try:
        return (entry / _LAST_USED).stat().st_mtime < moment - _UNUSED_SECONDS
    except OSError:
        return False
