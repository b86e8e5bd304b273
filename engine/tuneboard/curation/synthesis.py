"""Carries out a synthesis: reads passages or prompts, has the teacher write rows, sifts them, and writes the dataset.

A few passages from all over the input go first. Their rows are the preview, and the forecast is scaled up from them.
"""

import hashlib
import json
import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config.datasets import find_documents
from tuneboard.config.inference_options import SynthesisOptions
from tuneboard.config.model_written import PASSAGE_ID, WRITTEN_BY, held_out_file, write_mark
from tuneboard.config.resolve import sources
from tuneboard.config.rewards import NEED_ANSWERS
from tuneboard.config.schema import Settings
from tuneboard.curation import questions
from tuneboard.curation.teacher import Answer, Teacher, prompt_tokens
from tuneboard.data.documents.passages import Passage, estimate_tokens
from tuneboard.data.documents.reading import read_passages
from tuneboard.data.readers import read_source
from tuneboard.data.readers.errors import listed
from tuneboard.data.records import Problem, Record, Turn, read_options
from tuneboard.launch.worker_host import StopRequested, raise_if_stop_requested
from tuneboard.messages import InputError, Message
from tuneboard.runs.progress import Reporter
from tuneboard.runs.records import settings_of
from tuneboard.runs.run import Run
from tuneboard.runs.synthesis import (
    PREVIEW_ROWS,
    SynthesisResult,
    outbound_notices,
    output_path,
    output_stamp,
    read_plan,
    set_aside_file,
)

#: The preview asks up to this many times, until it has its rows.
_PREVIEW_ROUNDS = 4
#: A passage with fewer tokens beside its headings is a title page or a stray caption.
_FEWEST_TOKENS = 6
_CONTENTS_LINE = re.compile(r"(\. ?){4,}\s*\d+$", re.MULTILINE)
_SHOWN_CHARACTERS = 4000

Row = dict[str, Any]


@dataclass(frozen=True)
class _Item:
    """A passage or a prompt. Its rows are all trained or all held out."""

    id: str
    #: What the teacher is asked.
    prompt: Record
    #: The columns that say where its rows came from.
    origin: Row


@dataclass
class _Sifted:
    """The rows that are kept, by their item's id, and the rest, each with its `reason`."""

    kept: dict[str, list[Row]] = field(default_factory=dict)
    set_aside: list[Row] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for own in self.kept.values() for row in own]

    def add(self, item: _Item, messages: list[Turn], reason: str | None, **more: Any) -> None:
        row = {"messages": messages, **more, **item.origin}
        if reason:
            self.set_aside.append({"reason": reason, **row})
        else:
            self.kept.setdefault(item.id, []).append(row)


def run_synthesis(run: Run, reporter: Reporter) -> None:
    settings, plan = settings_of(run), read_plan(run)
    earlier = SynthesisResult.read(run)
    for notice in outbound_notices([settings.teacher_model, settings.judge_model], bool(plan.documents)):
        reporter.notice(notice)
    reporter.phase("reading")
    unasked: list[Row] = []
    found = _passages(settings, plan, unasked, reporter) if plan.documents else _prompts(settings, unasked, reporter)
    items = list(islice(_distinct(found, unasked), settings.max_samples))
    _check_items(items, settings, unasked)

    schema = questions.reply_schema(plan.questions_per_passage) if plan.documents else None
    teacher = Teacher(settings, plan, schema, reporter)
    job = _Synthesis(settings, plan, teacher, items, unasked, reporter)
    with closing(teacher):
        result = replace(job.preview(), stamp=earlier.stamp)
        result.write(run)
        if plan.preview and not earlier.expected:  # Resuming is how the user agrees to the rest.
            raise StopRequested
        if plan.documents and not result.rows:
            raise InputError("synthesis.no_rows", set_aside=result.reasons(), path=set_aside_file(run))
        sifted = job.write_all()
    reporter.phase("saving")
    job.save(sifted, result)


def _passages(settings: Settings, plan: SynthesisOptions, unasked: list[Row], reporter: Reporter) -> Iterator[_Item]:
    source = find_documents(settings.dataset[0], settings.dataset_dir)
    if source.of_other_kind:
        names = listed(map(source.file_name, source.of_other_kind), 6)
        reporter.notice(Message("documents.others_unread", name=source.name, files=names))
    for number, path in enumerate(source.files):
        raise_if_stop_requested(reporter.run)
        reporter.phase("reading", number, len(source.files))
        file = source.file_name(path)
        passages = read_passages(path, source, read_options(settings), plan.passage_tokens, reporter.notice)
        if isinstance(passages, Message):
            reporter.notice(Message("documents.skipped", file=file, reason=passages))
            unasked.append({"reason": "skipped_file", "file": file, "detail": passages.text()})
            continue
        for passage in passages:
            key, heading = _id(questions.plain(passage.text)), " > ".join(passage.headings)
            origin = {"file": file, "page": passage.page, "heading": heading, "passage": passage.text, PASSAGE_ID: key}
            if not _has_substance(passage):
                unasked.append({"reason": "no_substance", **origin})
                continue
            title = " > ".join([path.stem, *passage.headings])
            asked = questions.request(passage.text, title, plan.questions_per_passage, plan.instructions)
            yield _Item(key, Record(file, 0, asked), origin)


def _has_substance(passage: Passage) -> bool:
    lines = [line for line in passage.text.splitlines() if line.strip("#=- ") not in ("", *passage.headings)]
    is_contents = 2 * len(_CONTENTS_LINE.findall(passage.text)) > len(lines)
    return estimate_tokens(" ".join(lines)) >= _FEWEST_TOKENS and not is_contents


def _prompts(settings: Settings, unasked: list[Row], reporter: Reporter) -> Iterator[_Item]:
    options = replace(read_options(settings), rows="prompts")
    for source in sources(settings, settings.dataset):
        if source.held_out:
            names = listed(map(source.file_name, source.held_out), 6)
            reporter.notice(Message("synthesis.files_not_asked", name=source.name, files=names))
        for record in read_source(source, options, notify=reporter.notice):
            origin = {"file": record.file, "row": record.row}
            if isinstance(record, Problem):
                if record.action == "dropped":
                    unasked.append({"reason": "bad_row", **origin, "detail": record.explanation().text()})
                continue
            messages = record.messages or [{"role": "user", "content": record.text}]
            if settings.default_system and messages[0]["role"] != "system":
                messages = [{"role": "system", "content": settings.default_system}, *messages]
            prompt = replace(record, messages=messages, text=None)
            yield _Item(_id([prompt.before_answer, prompt.tools]), prompt, origin)


def _id(content: object) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return "p" + hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _distinct(items: Iterator[_Item], unasked: list[Row]) -> Iterator[_Item]:
    """Leave out what occurs twice, as in a manual's PDF and its Word file. It could be both trained and held out."""
    seen = set()
    for item in items:
        if item.id in seen:
            unasked.append({"reason": "repeated", **item.origin})
        else:
            seen.add(item.id)
            yield item


def _check_items(items: list[_Item], settings: Settings, unasked: list[Row]) -> None:
    if not items:
        reasons = SynthesisResult(set_aside=Counter(row["reason"] for row in unasked)).reasons()
        raise InputError("synthesis.nothing_to_ask", name=", ".join(settings.dataset), set_aside=reasons)
    needy = [name for name in settings.reward_names if name in NEED_ANSWERS]
    if needy and not any(item.prompt.answer for item in items):
        raise InputError("online.needs_answers", name=needy[0])


@dataclass
class _Synthesis:
    settings: Settings
    plan: SynthesisOptions
    teacher: Teacher
    items: list[_Item]
    #: The files, passages and rows that the teacher is not asked about, each with its `reason`.
    unasked: list[Row]
    reporter: Reporter

    def preview(self) -> SynthesisResult:
        """Ask about a few items that are drawn by the seed, and return their rows with a forecast for all."""
        self.reporter.phase("synthesizing")
        per_item = self.plan.questions_per_passage if self.plan.documents else 1
        step = max(3, math.ceil(PREVIEW_ROWS / per_item))
        order = self._shuffled("preview")
        for end in range(step, _PREVIEW_ROUNDS * step + 1, step):
            raise_if_stop_requested(self.reporter.run)
            sample = order[:end]
            sifted = self._sift(sample)
            if len(sifted.rows) >= PREVIEW_ROWS:
                break
        done = max(len(sample), min(self.reporter.progress.current_steps, len(self.items)))
        self.reporter.update(current_steps=done, total_steps=len(self.items))
        answers = [answer for own in self.teacher.answers([item.prompt for item in sample]) for answer in own]
        by_count = len(self.items) / len(sample)
        lengths = [prompt_tokens(item.prompt) for item in order]
        expected = {
            "rows": len(sifted.rows) * by_count,
            "read": sum(answer.tokens_read for answer in answers) * sum(lengths) / sum(lengths[: len(sample)]),
            "written": sum(answer.tokens_written for answer in answers) * by_count,
        }
        return SynthesisResult(
            total=len(self.items),
            asked=len(sample),
            rows=len(sifted.rows),
            first_rows=list(map(_shown, sifted.rows[:PREVIEW_ROWS])),
            expected={name: round(float(f"{number:.2g}")) for name, number in expected.items()},
            **self._record_set_aside(sifted),
        )

    def write_all(self) -> _Sifted:
        size, total = self.teacher.prompts_at_a_time, len(self.items)
        for start in range(0, total, size):
            raise_if_stop_requested(self.reporter.run)
            chunk, began = self.items[start : start + size], time.monotonic()
            self._sift(chunk)
            done = start + len(chunk)
            seconds_left = (total - done) * (time.monotonic() - began) / len(chunk)
            self.reporter.update(current_steps=done, seconds_left=seconds_left)
        return self._sift(self.items)  # All is in the journal by now, and duplicates are found across the whole.

    def save(self, sifted: _Sifted, preview: SynthesisResult) -> None:
        run, path = self.reporter.run, output_path(self.plan)
        result = replace(preview, asked=len(self.items), **self._record_set_aside(sifted))
        if not sifted.kept:
            raise InputError("synthesis.no_rows", set_aside=result.reasons(), path=set_aside_file(run))
        if output_stamp(path) not in ([], preview.stamp) and not self.plan.overwrite_output:
            raise InputError("predict.output_exists", path=self.plan.output)
        chosen = self._held_out(sifted)
        sides: dict[bool, list[Row]] = {False: [], True: []}
        for key, rows in sifted.kept.items():
            sides[key in chosen] += [{**row, WRITTEN_BY: self.teacher.name} for row in rows]
        counts = {"rows": len(sides[False]), "held_out": len(sides[True])}
        made_from = {"documents" if self.plan.documents else "prompts": list(self.settings.dataset)}
        write_mark(path, self.teacher.name, {**made_from, **counts, "set_aside": result.set_aside, "job": run.name})
        files.remove(held_out_file(path))  # An earlier job's held-out rows must never stand beside these rows.
        _write_rows(path, sides[False])
        if sides[True]:
            _write_rows(held_out_file(path), sides[True])
        replace(result, rows=counts["rows"], held_out=counts["held_out"], stamp=output_stamp(path)).write(run)

    def _shuffled(self, purpose: str) -> list[_Item]:
        """Return the items in an order that a new document does not change for the others."""
        return sorted(self.items, key=lambda item: _id([purpose, self.settings.seed, item.id]))

    def _held_out(self, sifted: _Sifted) -> set[str]:
        """Return whole items, until they have `val_size` of the rows. At least one is left for training."""
        size = self.settings.val_size
        wanted = size if size >= 1 else size * len(sifted.rows)
        chosen = set()
        for key in [item.id for item in self._shuffled("held out") if item.id in sifted.kept][:-1]:
            if wanted > 1e-6:
                chosen.add(key)
                wanted -= len(sifted.kept[key])
        return chosen

    def _record_set_aside(self, sifted: _Sifted) -> dict[str, Any]:
        """Write what was left out to its file, and return the result's fields about it."""
        rows = [*sifted.set_aside, *self.unasked]
        _write_rows(set_aside_file(self.reporter.run), rows)
        counts = dict(Counter(row["reason"] for row in rows).most_common())
        return {"set_aside": counts, "first_set_aside": list(map(_shown, rows[: 4 * PREVIEW_ROWS]))}

    def _sift(self, items: Sequence[_Item]) -> _Sifted:
        answered = list(zip(items, self.teacher.answers([item.prompt for item in items]), strict=True))
        return self._sift_questions(answered) if self.plan.documents else self._sift_answers(answered)

    def _sift_questions(self, answered: list[tuple[_Item, list[Answer]]]) -> _Sifted:
        sifted, seen = _Sifted(), questions.SeenQuestions()
        for item, (reply,) in answered:
            passage, words = item.origin["passage"], reply.turn["content"]
            known = "\n".join([Path(item.origin["file"]).stem, item.origin["heading"], passage])
            is_unfinished_thought = reply.is_cut_off and words.lstrip().startswith(("<think", "[THINK]"))
            pairs = [] if is_unfinished_thought else questions.read_pairs(words)
            if not pairs:
                sifted.add(item, [reply.turn], _lack(reply) or "unreadable")
            for number, (question, answer) in enumerate(pairs, 1):
                reason = None
                if reply.is_cut_off and number == len(pairs):
                    reason = "cut_off"
                elif not (questions.plain(question) and questions.plain(answer)):
                    reason = "unreadable"
                elif not self.plan.include_passage and questions.mentions_passage(f"{question} {answer}"):
                    reason = "needs_passage"
                elif not questions.is_supported(question, answer, known):
                    reason = "unsupported"
                elif not seen.is_new(question, answer):
                    reason = "duplicate"
                asked = f"{passage}\n\n{question}" if self.plan.include_passage else question
                sifted.add(item, [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}], reason)
        return sifted

    def _sift_answers(self, answered: list[tuple[_Item, list[Answer]]]) -> _Sifted:
        sifted, least = _Sifted(), self.plan.min_reward
        whole = [(item.prompt, answer) for item, answers in answered for answer in answers if answer.is_whole]
        rewards = iter(self.teacher.rewards(whole) if self.settings.reward_names else ())
        for item, answers in answered:
            candidates = [answer for answer in answers if answer.is_whole]
            more: Row = {"tools": item.prompt.tools} if item.prompt.tools else {}
            best = [*candidates, *answers][0]
            reason = _lack(best)
            if candidates and self.settings.reward_names:
                scored = zip(candidates, islice(rewards, len(candidates)), strict=True)
                ranks = [(not is_wrong, reward, each) for each, (reward, is_wrong) in scored if reward is not None]
                if ranks:
                    is_right, more["reward"], best = max(ranks, key=lambda rank: rank[:2])
                    is_low = least is not None and more["reward"] < least
                    reason = "wrong" if not is_right else "low_reward" if is_low else None
                else:
                    reason = "unscored"
            sifted.add(item, [*item.prompt.before_answer, best.turn], reason, **more)
        return sifted


def _lack(answer: Answer) -> str | None:
    return None if answer.is_whole else "cut_off" if answer.is_cut_off else "no_answer"


def _shown(row: Row) -> dict[str, str]:
    """Return a row as the preview shows it."""
    turns = {
        turn["role"]: turn["content"] or json.dumps(turn.get("tool_calls", "")) for turn in row.get("messages", ())
    }
    number = row.get("page") or row.get("row")
    texts = {
        "question": turns.get("user", "").removeprefix(row.get("passage", "") + "\n\n"),
        "answer": turns.get("assistant", row.get("detail", "")),
        "place": f"{row['file']}:{number}" if number else row["file"],
        "passage": row.get("passage", ""),
        "reason": row.get("reason", ""),
    }
    return {name: text[:_SHOWN_CHARACTERS].encode(errors="replace").decode() for name, text in texts.items()}


def _write_rows(path: Path, rows: list[Row]) -> None:
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    text = "[\n" + ",\n".join(lines) + "\n]\n" if path.suffix.lower() == ".json" else "".join(f"{x}\n" for x in lines)
    with files.atomic_write(path, path.with_name(f".{path.name}.draft")) as draft:
        draft.write_bytes(text.encode(errors="replace"))  # A teacher may write half of a surrogate pair.
