"""Reads a `tokenized_path` that LLaMA-Factory wrote: Arrow files of ids and labels, which are trained as they are.

Such a folder does not say which tokenizer made it, so its first rows are examined. Its chats are also read back from
their tokens, since scoring and the search for trained prompts need their turns.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tuneboard.config.datasets import Source
from tuneboard.data.readers import MediaFinder
from tuneboard.data.records import Record, Turn, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.token_cache import TokenCache
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokens import IGNORED, Example, Group, Tokens
from tuneboard.messages import InputError, Message, first_line

_EXAMINED_ROWS = 200
#: If more than this share of neighbouring tokens do not survive being decoded and encoded, another tokenizer made them.
_MOST_LOST_PAIRS = 0.05
#: The column by which each kind of row is recognised, the most telling first, and the stages that write it.
_KINDS = {
    "pairs": ("chosen_input_ids", "dpo, rm"),
    "feedback": ("kto_tags", "kto"),
    "answers": ("labels", "sft"),
    "text": ("input_ids", "pt"),
}
#: Stands for a turn's text while the template's own text around it is found.
_TEXT = "TUNEBOARDTEXT"


def import_splits(splits: dict[str, list[Path]], cache: TokenCache) -> list[tuple[str, TokenStore]]:
    """Return each split's name and tokens. They are converted once, and kept in the token cache."""
    importer = _Importer(cache.renderer, cache.encode, cache.cutoff, cache.on_row)
    path = cache.renderer.settings.tokenized_path
    named = {f"{path}/{split}": tuple(shards) for split, shards in splits.items()}
    return [(name, importer.open(Source(name, shards, entry={"tokenized": name}))) for name, shards in named.items()]


class _Importer(TokenCache):
    """A token cache that fills an entry from the ids in Arrow files, and tokenizes nothing."""

    def _add_rows(self, source: Source, finder: MediaFinder | None, writer: TokenStoreWriter) -> None:
        chats = _ChatReader(self.renderer)
        rows = ((number, group, row) for number, row in _rows(source) for group in self._groups(number, row))
        head = list(islice(rows, _EXAMINED_ROWS))
        self._refuse_other_tokenizer([group[0] for _, group, _ in head], chats)
        differing = 0
        for count, (number, group, row) in enumerate(chain(head, rows)):
            record, example = chats.read(Record(source.name, number), group, row.get("kto_tags"))
            writer.add_row_length(max(map(len, group)))
            if all(tokens.trained.any() for tokens in group):
                writer.add(record, [example])
                differing += count < len(head) and chats.are_expected and not chats.is_as_served(record, example)
            else:
                writer.add_problem(record.problem("dropped", Message("tokenized.nothing_trained")))
            self.on_row(writer.tally.rows_read)
        if differing:
            writer.add_notice(Message("tokenized.other_prompts", name=source.name, count=differing, rows=len(head)))

    def _groups(self, number: int, row: dict[str, Any]) -> list[Group]:
        """Return a row's examples. It has several if it was packed."""
        settings = self.renderer.settings
        where = {"path": settings.tokenized_path, "row": number}
        kind = next((kind for kind, (column, _) in _KINDS.items() if column in row), None)
        if not kind:
            raise InputError("tokenized.other_content", key="tokenized_path", path=settings.tokenized_path)
        if kind != settings.stage_spec.rows:
            raise InputError("tokenized.other_stage", key="stage", path=settings.tokenized_path, stages=_KINDS[kind][1])
        if any(row.get(column) for column in ("images", "videos", "audios")):
            raise InputError("tokenized.has_media", **where)
        try:
            prefixes = ("chosen_", "rejected_") if kind == "pairs" else ("",)
            groups = [tuple(_tokens(row[f"{p}input_ids"], row.get(f"{p}labels")) for p in prefixes)]
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError("tokenized.damaged", key="tokenized_path", path=settings.tokenized_path) from None
        if row.get("position_ids"):
            groups = [(tokens,) for tokens in _unpacked(groups[0][0], row["position_ids"])]
        for tokens in chain.from_iterable(groups):
            if len(tokens) > self.cutoff:
                raise InputError(
                    "tokenized.too_long", key="cutoff_len", length=len(tokens), cutoff=self.cutoff, **where
                )
            if not 0 <= tokens.ids.min() <= tokens.ids.max() < self._vocabulary_size:
                raise self._other_tokenizer(Message("tokenized.sign_ids"))
        return groups

    @cached_property
    def _vocabulary_size(self) -> int:
        return len(self.renderer.tokenizer)

    def _refuse_other_tokenizer(self, sequences: list[Tokens], chats: "_ChatReader") -> None:
        """Refuse tokens of which most lack the template's control tokens, or are not how their own text is split."""
        tokenizer = self.renderer.tokenizer
        if chats.are_expected:
            lacking = sum(not chats.control_ids <= set(tokens.ids.tolist()) for tokens in sequences)
            if 2 * lacking > len(sequences):
                names = " ".join(tokenizer.convert_ids_to_tokens(sorted(chats.control_ids)))
                raise self._other_tokenizer(Message("tokenized.sign_control", tokens=names))
        # Another tokenizer's ids decode to gibberish, whose pieces this one would join in other ways.
        pairs = lost = 0
        for tokens in sequences:
            ids = tokens.ids[tokens.trained].tolist()
            again = set(pairwise(tokenizer.encode(chats.decode(ids), add_special_tokens=False)))
            pairs += max(0, len(ids) - 1)
            lost += sum(pair not in again for pair in pairwise(ids))
        if lost > _MOST_LOST_PAIRS * pairs + len(sequences):  # A sequence may begin or end inside a word.
            raise self._other_tokenizer(Message("tokenized.sign_text"))

    def _other_tokenizer(self, sign: Message) -> InputError:
        settings = self.renderer.settings
        named = {"path": settings.tokenized_path, "model": settings.model_name_or_path}
        return InputError("tokenized.not_of_this_model", key="tokenized_path", **named, sign=sign)


def _rows(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row after its number."""
    import pyarrow

    number = 0
    for path in source.files:
        try:
            with path.open("rb") as file:
                for batch in pyarrow.ipc.open_stream(file):
                    for index in range(batch.num_rows):
                        number += 1
                        yield number, batch.slice(index, 1).to_pylist()[0]
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError("file.unreadable", path=path, reason=first_line(error).rstrip(".")) from error


def _tokens(ids: list[int], labels: list[int] | None) -> Tokens:
    """Return a sequence. Without labels, all of it is trained."""
    if labels is None:
        labels = ids
    elif labels != ids and IGNORED not in labels:  # `predict_with_generate` stores a prompt and its answer apart.
        ids, labels = ids + labels, [IGNORED] * len(ids) + labels
    sequence, targets = np.array(ids, np.int32), np.array(labels, np.int32)
    trained = targets != IGNORED
    if not ids or targets.shape != sequence.shape or (targets != sequence)[trained].any():
        raise ValueError("The labels are not those of the ids.")
    return Tokens(sequence, trained & (np.arange(len(sequence)) > 0))


def _unpacked(packed: Tokens, positions: list[int]) -> Iterator[Tokens]:
    """Yield the examples of a packed row. Each starts at position 0, and so does each token of its padding."""
    for start, stop in pairwise([*np.flatnonzero(np.array(positions) == 0).tolist(), len(packed)]):
        if stop - start > 1:
            yield Tokens(packed.ids[start:stop], packed.trained[start:stop] & (np.arange(stop - start) > 0))


class _ChatReader:
    """Reads turns back from tokens, by the text that the model's own template puts around each turn."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        #: False for a stage whose rows are raw text.
        self.are_expected = renderer.settings.stage_spec.rows != "text"
        self._ends = renderer.tokenizer.convert_ids_to_tokens(renderer.stop_ids)

    def decode(self, ids: list[int]) -> str:
        return str(self._renderer.tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    @cached_property
    def control_ids(self) -> set[int]:
        """The special tokens that the template puts between a question and its answer."""
        ids = self._renderer.tokenizer.encode(self._around("user")[-1], add_special_tokens=False)
        added = self._renderer.tokenizer.added_tokens_decoder
        return {number for number in ids if number in added and added[number].special}

    def read(self, record: Record, group: Group, approved: bool | None) -> tuple[Record, Example]:
        """Return the row as a chat. One that is not in the template's format is raw text, and has only a loss."""
        tokens = group[0]
        edges = [0, *(np.flatnonzero(np.diff(tokens.trained)) + 1).tolist(), len(tokens)]
        pieces = [self.decode(tokens.ids[start:stop].tolist()) for start, stop in pairwise(edges)]
        messages: list[Turn] = []
        starts: dict[int, int] = {}
        if self.are_expected:
            for prompt, answer, start in zip(pieces[::2], pieces[1::2], edges[1::2], strict=False):
                turns = self._turns(prompt, is_first=not messages)
                if not turns:
                    messages, starts = [], {}
                    break
                messages += [*turns, self._answer(answer)]
                starts[len(messages) - 1] = start
        if not messages:
            # KTO tells a desirable answer by its having a turn, so its rows cannot do without.
            if approved is not None:
                messages = [{"role": "user", "content": pieces[0]}, self._answer("".join(pieces[1:]))]
                starts = {1: edges[1]}
            else:
                return replace(record, text="".join(pieces)), Example(group, {})
        rejected = self._answer(self.decode(group[1].ids[group[1].trained].tolist())) if group[1:] else None
        record = replace(record, messages=messages, rejected=rejected, approved=approved)
        return record, Example(group, {} if approved is False else starts)

    def is_as_served(self, record: Record, example: Example) -> bool:
        """Say whether chat and `serve` would send the very tokens that come before the row's last answer."""
        (tokens, *_) = example.group
        try:
            served = self._renderer.prompt(record.before_answer)[1] if record.messages else None
        except UnusableRowError:
            return False
        last_start = np.flatnonzero(np.diff(tokens.trained.astype(np.int8)) > 0)[-1] + 1
        return served == tokens.ids[:last_start].tolist()

    def _answer(self, text: str) -> Turn:
        for end in self._ends:
            text = text.partition(end)[0]
        return {"role": "assistant", "content": text}

    def _turns(self, text: str, is_first: bool) -> list[Turn]:
        """Return the turns in the text that comes before an answer, or none if the template would not write it."""
        if is_first:
            turns = self._between(text, ("system", "user"), self._opening_with_system)
            turns = turns or self._between(text, ("user",), self._opening)
        else:
            turns = self._between(text, ("user",), self._later_question)
        # Earlier answers that are not trained, as in a preference pair, are still inside the question.
        while turns and len(self._two_rounds) == 4:
            question, _, rest = turns[-1]["content"].partition(self._two_rounds[1])
            answer, found, next_question = rest.partition(self._two_rounds[2])
            if not found:
                break
            turns[-1]["content"] = question
            turns += [{"role": "assistant", "content": answer}, {"role": "user", "content": next_question}]
        return turns

    @staticmethod
    def _between(text: str, roles: tuple[str, ...], marks: list[str]) -> list[Turn]:
        if len(marks) != len(roles) + 1 or not text.lstrip().startswith(marks[0].lstrip()):
            return []
        text, turns = text.lstrip().removeprefix(marks[0].lstrip()), []
        for role, mark in zip(roles, marks[1:], strict=True):
            content, found, text = text.rpartition(mark) if role == "user" else text.partition(mark)
            if not found:
                return []
            turns.append({"role": role, "content": content})
        return [] if text else turns

    @cached_property
    def _opening(self) -> list[str]:
        return self._around("user")

    @cached_property
    def _opening_with_system(self) -> list[str]:
        return self._around("system", "user")

    @cached_property
    def _two_rounds(self) -> list[str]:
        return self._around("user", "assistant", "user")

    @cached_property
    def _later_question(self) -> list[str]:
        """The text around a later question, less the end of the answer before it, which is trained."""
        marks = self._two_rounds[2:]
        return [marks[0].rpartition(self._renderer.end_token)[2], *marks[1:]] if marks else []

    def _around(self, *roles: str) -> list[str]:
        """Return the template's text before, between and after these turns, as the prompt for an answer."""
        try:
            ids = self._renderer.prompt([{"role": role, "content": _TEXT} for role in roles])[1]
        except UnusableRowError:  # as for a system turn, where the template has none
            return []
        return self.decode(ids).split(_TEXT)
