"""Finds rows that repeat or contradict each other, and held-out rows that nearly repeat a training row.

It needs no model, so the pre-flight and `review` both use it. Rows are compared by MinHash over pairs of neighbouring
words. Each row's signature is computed once and kept with its tokens, so time and memory grow in step with the rows.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from tuneboard import files
from tuneboard.config.stages import Stage
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.prepare import PreparedData
from tuneboard.data.prompts import among, prompt_digests
from tuneboard.data.reasoning import without_reasoning
from tuneboard.data.records import Record
from tuneboard.data.token_store import TokenStore
from tuneboard.evaluation.task import words
from tuneboard.messages import Message
from tuneboard.runs.task import normalized_label

#: Of a larger dataset, only so many rows are compared. Exact duplicates are found among all rows.
MAX_ROWS = 250_000
#: Of a longer text, the start and the end are read.
_MAX_CHARACTERS = 2000
_PROMPT_HASHES, _ANSWER_HASHES = 64, 16
#: Texts are nearly the same if about this share of their word pairs is common to both.
_MIN_SIMILARITY = 0.75
_CHUNK_ROWS = 1024
#: A word pair in more than this share of the rows is boilerplate, such as an instruction, and makes all look alike.
_BOILERPLATE_SHARE, _MIN_BOILERPLATE_ROWS = 0.1, 10
_MULTIPLIERS = np.random.RandomState(0).randint(2**62, size=_PROMPT_HASHES, dtype=np.uint64) * 4 + 1
_SIGNATURE = np.dtype(
    [
        ("record_offset", "<i8"),
        ("prompt_digest", "<i8"),
        ("answer_digest", "<u4"),
        # False for a row with pictures, whose text says little about it, and for one that has no words of its own.
        ("is_comparable", "?"),
        # One byte of each minimum is enough to tell whether two are equal.
        ("prompt", "u1", _PROMPT_HASHES),
        ("answer", "u1", _ANSWER_HASHES),
    ]
)
NONE = -1


@dataclass(frozen=True)
class SimilarRows:
    """Each array has a value for each of `rows`: the index of another row, or NONE."""

    #: One example for each training row, and then for each held-out row.
    rows: Examples
    training_rows: int
    #: The first row that has the same tokens.
    duplicate_of: Indices
    #: An earlier row whose prompt and answer are both nearly the same, for rows that are no exact duplicates.
    near_duplicate_of: Indices
    #: A row with the same prompt and the commonest of its other answers.
    conflicts_with: Indices
    #: For such rows, how many more rows give that other answer than their own. It is negative for the majority.
    outvoted_by: Indices

    def warnings(self, is_scored: NDArray[np.bool_]) -> list[Message]:
        """Return the pre-flight's warnings. `is_scored` says for each held-out row whether it counts in the scores."""
        is_training = np.arange(len(self.rows)) < self.training_rows
        is_scored = np.concatenate([np.zeros(self.training_rows, np.bool_), is_scored])
        found = [
            self._warning("preflight.duplicates", self.duplicate_of, is_training),
            self._warning("review.near_duplicates", self.near_duplicate_of, is_training),
            self._warning("review.conflicts", self.conflicts_with, is_training | is_scored),
            self._warning("review.near_leaks", self.near_duplicate_of, is_scored & self.resembles_training_row()),
        ]
        return [message for message in found if message]

    def resembles_training_row(self) -> NDArray[np.bool_]:
        return (self.near_duplicate_of != NONE) & (self.near_duplicate_of < self.training_rows)

    def _warning(self, key: str, partners: Indices, counted: NDArray[np.bool_]) -> Message | None:
        found = np.flatnonzero(counted & (partners != NONE))
        if not len(found):
            return None
        row, other = self.rows.record(found[0]), self.rows.record(partners[found[0]])
        return Message(key, count=len(found), file=row.file, row=row.row, first_file=other.file, first_row=other.row)


def similar_row_warnings(data: PreparedData, stage: Stage) -> list[Message]:
    # A held-out row whose very prompt is trained has been left out of the scores, with a notice of its own.
    is_scored = among(data.set_aside.rows().column("row_digest"), np.sort(data.held_out.column("row_digest")))
    return find_similar_rows(data.train, data.set_aside, stage).warnings(is_scored)


def find_similar_rows(train: Examples, held_out: Examples, stage: Stage) -> SimilarRows:
    training_rows = train.rows()
    rows = training_rows.followed_by(held_out.rows())
    duplicate_of = _first_with_same(rows.column("row_digest"))
    duplicate_of[duplicate_of == np.arange(len(rows))] = NONE

    near_duplicate_of, conflicts_with = np.full(len(rows), NONE), np.full(len(rows), NONE)
    outvoted_by = np.zeros(len(rows), np.int64)
    # Preferences compare different answers to one prompt on purpose.
    if stage.rows not in ("pairs", "feedback"):
        compared, signatures = _signatures_of(rows)
        is_new = (duplicate_of[compared] == NONE) & signatures["is_comparable"]
        near_duplicate_of[compared] = _as_rows(_near_duplicates(signatures, np.flatnonzero(is_new)), compared)
        if stage.rows == "answers":
            rivals, outvoted_by[compared] = _conflicts(signatures["prompt_digest"], signatures["answer_digest"])
            conflicts_with[compared] = _as_rows(rivals, compared)
    return SimilarRows(rows, len(training_rows), duplicate_of, near_duplicate_of, conflicts_with, outvoted_by)


def prompt_text(record: Record) -> str:
    """Return what comes before the row's last answer, without the system prompt. Raw text is its own prompt."""
    turns = (turn["content"] for turn in record.before_answer if turn["role"] != "system")
    return "\n".join(turns) if record.text is None else record.text


def answer_text(record: Record) -> str:
    """Return the row's last answer without its reasoning, followed by any tool calls."""
    if not record.answer:
        return ""
    calls = [call.get("function", call) for call in record.answer.get("tool_calls") or ()]
    text = without_reasoning(record.answer)["content"].strip()
    return "\n".join([text, *(json.dumps(call, ensure_ascii=False, sort_keys=True) for call in calls)]).strip()


def word_hashes(text: str) -> list[int]:
    """Return a number for each word of the text, or of its start and end if it is long."""
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]} {text[-_MAX_CHARACTERS // 2 :]}"
    return list(map(zlib.crc32, map(str.encode, words(text))))


def word_pairs(texts: Sequence[list[int]]) -> tuple[NDArray[np.uint64], Indices]:
    """Return a hash of each pair of neighbouring words, and the index of its text. A text's edges count as words."""
    flat = np.fromiter(chain([0], *([*text, 0] for text in texts)), np.uint64)
    pairs = (flat[:-1] << np.uint64(32) | flat[1:]) * np.uint64(0x9E3779B97F4A7C15)
    return pairs ^ (pairs >> np.uint64(29)), np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])


def _first_with_same(keys: NDArray[np.integer]) -> Indices:
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def _as_rows(positions: Indices, rows: Indices) -> Indices:
    return np.where(positions == NONE, NONE, rows[positions])


def _conflicts(prompts: Indices, answers: NDArray[np.uint32]) -> tuple[Indices, Indices]:
    """Return for each row one that has the same prompt and its commonest other answer, and that answer's lead."""
    prompt_of = _first_with_same(prompts)
    _, firsts, variant_of, votes = np.unique(
        prompt_of << 32 | answers, return_index=True, return_inverse=True, return_counts=True
    )
    # Each prompt's variants in a run, the commonest first. Its rival is the second, and it is the rival of all others.
    order = np.lexsort((-votes, prompt_of[firsts]))
    prompt_in_order = prompt_of[firsts][order]
    start = _first_with_same(prompt_in_order)
    position = np.minimum(start + (start == np.arange(len(order))), len(order) - 1)
    has_rival = (prompt_in_order[position] == prompt_in_order) & (position != np.arange(len(order)))
    rival = np.full(len(order), NONE)
    rival[order[has_rival]] = order[position[has_rival]]
    rival = rival[variant_of]
    return _as_rows(rival, firsts), np.where(rival == NONE, 0, votes[rival] - votes[variant_of])


def _near_duplicates(signatures: NDArray[np.void], candidates: Indices) -> Indices:
    """Return for each of the candidates the earliest row that it was found to resemble.

    Rows that agree in a band of four hashes share a bucket. Each is compared only with its bucket's first row, so the
    work stays linear even where thousands of rows are alike.
    """
    prompts, answers = signatures["prompt"], signatures["answer"]
    earliest = np.full(len(signatures), len(signatures))
    for band in range(0, _PROMPT_HASHES, 4):
        keys = np.ascontiguousarray(prompts[candidates, band : band + 4]).view(np.uint32)[:, 0]
        firsts = candidates[_first_with_same(keys)]
        later, first = candidates[firsts != candidates], firsts[firsts != candidates]
        are_alike = (prompts[later] == prompts[first]).mean(1) >= _MIN_SIMILARITY
        are_alike &= (answers[later] == answers[first]).mean(1) >= _MIN_SIMILARITY
        earliest[later[are_alike]] = np.minimum(earliest[later[are_alike]], first[are_alike])
    return np.where(earliest == len(signatures), NONE, earliest)


def _signatures_of(rows: Examples) -> tuple[Indices, NDArray[np.void]]:
    """Return the indices of the rows that have a signature, and those signatures."""
    offsets = rows.column("record_offset")
    last_offsets = [np.unique(store.columns["record_offset"])[:MAX_ROWS].max(initial=0) for store in rows.stores]
    compared = np.flatnonzero(offsets <= np.array(last_offsets)[rows.store_index])
    signatures = np.zeros(len(compared), _SIGNATURE)
    # Signatures can be compared only if they ignore the same boilerplate.
    boilerplate = np.unique(np.concatenate([_boilerplate(store) for store in set(rows.stores)]))
    for number, store in enumerate(rows.stores):
        table = _stored_signatures(store, boilerplate)
        in_store = np.flatnonzero(rows.store_index[compared] == number)
        for part in np.array_split(in_store, 1 + len(in_store) // 2**15):  # to keep the copies small
            signatures[part] = table[np.searchsorted(table["record_offset"], offsets[compared[part]])]
    return compared, signatures


def _boilerplate(store: TokenStore) -> NDArray[np.uint64]:
    """Return the sorted word pairs that many of the store's prompts have, judged on an even sample."""
    rows = Examples.concatenate([store]).rows()
    sample = range(0, len(rows), max(1, len(rows) // 256))
    pairs, owners = word_pairs([word_hashes(prompt_text(rows.record(index))) for index in sample])
    distinct = np.unique(np.stack([pairs, owners.astype(np.uint64)]), axis=1)[0]
    values, counts = np.unique(distinct, return_counts=True)
    return values[counts > max(_BOILERPLATE_SHARE * len(sample), _MIN_BOILERPLATE_ROWS)]


def _stored_signatures(store: TokenStore, boilerplate: NDArray[np.uint64]) -> NDArray[np.void]:
    path = store.folder / f"signatures-{zlib.crc32(boilerplate.tobytes()):08x}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path, mmap_mode="r", allow_pickle=False)
    table = np.zeros(min(store.tally.rows_kept, MAX_ROWS), _SIGNATURE)
    records = _records(store)
    for start in range(0, len(table), _CHUNK_ROWS):
        part = table[start : start + _CHUNK_ROWS]
        part["record_offset"], chunk = zip(*islice(records, len(part)), strict=True)
        answers = list(map(answer_text, chunk))
        part["prompt_digest"] = [list(prompt_digests(record).values())[-1] for record in chunk]
        part["answer_digest"] = [zlib.crc32(normalized_label(" ".join(text.split())).encode()) for text in answers]
        part["answer"], _ = _min_hashes(list(map(word_hashes, answers)), _ANSWER_HASHES, boilerplate[:0])
        prompts = [word_hashes(prompt_text(record)) for record in chunk]
        part["prompt"], pairs = _min_hashes(prompts, _PROMPT_HASHES, boilerplate)
        has_media = np.array([any(turn.get("media") for turn in record.messages) for record in chunk])
        part["is_comparable"] = (pairs > 2) & ~has_media
    # On a full or read-only disk, the table is computed again next time.
    with suppress(OSError), files.atomic_write(path) as draft, draft.open("wb") as target:
        np.save(target, table)
    return table


def _records(store: TokenStore) -> Iterator[tuple[int, Record]]:
    offset = 0
    with (store.folder / "records.jsonl").open("rb") as file:
        for line in file:
            yield offset, Record(**json.loads(line))
            offset += len(line)


def _min_hashes(texts: list[list[int]], count: int, ignored: NDArray[np.uint64]) -> tuple[NDArray[np.uint8], Indices]:
    """Return the signatures, shape [texts, count], and how many word pairs each stands for."""
    pairs, owners = word_pairs(texts)
    is_own = ~np.isin(pairs, ignored)
    pairs, sizes = pairs[is_own], np.bincount(owners[is_own], minlength=len(texts))
    starts = (np.cumsum(sizes) - sizes)[sizes > 0]
    signatures = np.zeros((len(texts), count), np.uint8)
    for column, multiplier in enumerate(_MULTIPLIERS[:count]):
        # The high bits of the product decide the order, and the middle ones tell the winners apart.
        signatures[sizes > 0, column] = np.minimum.reduceat(pairs * multiplier, starts) >> np.uint64(24) & np.uint64(
            255
        )
    return signatures, sizes
