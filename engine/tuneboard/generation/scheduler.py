"""Continuous batching: decide which tokens of which sequences the next forward pass computes.

A sequence joins as soon as there is room and leaves as soon as it ends, and prompts are computed in pieces beside the
others' next tokens. No token that the cache has is computed again, unless its logits are needed. When the cache is
full, the newest sequence gives up its slots and waits.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from tuneboard.data.rendering.control_text import common_length
from tuneboard.generation.cache import SPARE, Cache, Parent, Slots
from tuneboard.generation.cached_attention import Run
from tuneboard.generation.requests import Generation, Job

#: The logits of this many positions, or of a whole batch, are held at a time.
_MOST_LOGITS = 256
#: A recurrent state is saved only where that spares a later sequence this many tokens.
_WORTH_A_STATE = 16


@dataclass(eq=False)
class _Running:
    job: Job
    #: One for each token that has been computed, or is in this step.
    slots: Slots = field(default_factory=lambda: np.empty(0, np.int64))
    state: int = SPARE
    #: The lengths at which to save the recurrent state for other sequences.
    save_at: list[int] = field(default_factory=list)

    @property
    def parent(self) -> Parent:
        return int(self.slots[-1]) if len(self.slots) else self.job.adapter


@dataclass
class Step:
    """One forward pass, over a single row of tokens."""

    adapter: str | None
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    written_slots: list[int] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    #: The rows whose logits are needed, each with its number among them, and the jobs that read them.
    logit_rows: dict[int, int] = field(default_factory=dict)
    readers: list[tuple[Job, int, int]] = field(default_factory=list)  # with the position and that number
    #: For recurrent layers: the state of each run, and the copies before and after the step, as sources by target.
    states: list[int] = field(default_factory=list)
    restored: dict[int, int] = field(default_factory=dict)
    saved: dict[int, int] = field(default_factory=dict)
    row_of_slot: dict[int, int] = field(default_factory=dict)


class Scheduler:
    def __init__(self, cache: Cache, max_batch_size: int, max_batch_tokens: int, is_recurrent: bool) -> None:
        self.cache = cache
        self.max_batch_size = max_batch_size
        self.max_batch_tokens = max_batch_tokens
        self.waiting: deque[Job] = deque()
        self._is_recurrent = is_recurrent
        self._running: list[_Running] = []  # the oldest first
        self._turns = 0

    @property
    def running(self) -> list[Job]:
        return [each.job for each in self._running]

    def remove(self, jobs: set[Job]) -> None:
        if not jobs:
            return
        for each in self._running:
            if each.job in jobs:
                self._let_go(each)
        were_running = len(self._running)
        self._running = [each for each in self._running if each.job not in jobs]
        if were_running - len(self._running) < len(jobs):
            self.waiting = deque(job for job in self.waiting if job not in jobs)

    def start_over(self, cache: Cache) -> None:
        """Go on with an empty cache."""
        self.waiting.extendleft(reversed(self.running))
        self.cache, self._running = cache, []

    def shrink(self, step: Step) -> None:
        """Plan smaller steps than this one, which ran out of memory through its prompts or else through its batch."""
        places = sum(map(self._takes_a_place, step.jobs))
        if places > 1 and len(step.ids) <= 2 * places:
            self.max_batch_size = places // 2
        else:
            self.max_batch_tokens = len(step.ids) // 2

    def next_step(self) -> Step | None:
        """Plan a step, which must then be computed. A step has one adapter, so the adapters take turns."""
        jobs = [*self.running, *([self.waiting[0]] if self.waiting else [])]
        adapters = sorted({job.adapter for job in jobs}, key=str)
        self._turns += 1
        for offset in range(len(adapters)):
            step = Step(adapters[(self._turns + offset) % len(adapters)])
            self._continue_running(step)
            self._admit_waiting(step)
            if step.ids:
                return step
        return None

    def _continue_running(self, step: Step) -> None:
        for each in self._running:  # The list may lose its end on the way.
            if each.job.adapter != step.adapter or self._is_full(step):
                continue
            if not self._is_recurrent:
                self._take(each, self._find(each, step))
            count = self._count(each, step)
            while not (has_room := self.cache.make_room(count)) and self._running[-1] is not each:
                newest = self._running.pop()
                self._let_go(newest)
                self.waiting.appendleft(newest.job)
            self._compute(each, count if has_room else 0, step)

    def _admit_waiting(self, step: Step) -> None:
        # A continuation that is scored ends within a step or two, so it takes a place only if it needs a state.
        places = self.max_batch_size - sum(map(self._takes_a_place, self.running))
        while self.waiting and self.waiting[0].adapter == step.adapter and not self._is_full(step):
            each = _Running(self.waiting[0])
            places -= self._takes_a_place(each.job)
            if places < 0:
                return
            found = self._find(each, step)
            if self._is_recurrent:
                found, source = self._resume_from_state(each, found)
                if source in step.saved:  # It is ready after this step.
                    return
            self._take(each, found)
            # With a slot to spare for each of the others, it will not have to give way again at once.
            if not self.cache.make_room(len(each.job.ids) - len(found) + len(self._running)):
                self._let_go(each)
                return
            if self._is_recurrent:
                each.state = self.cache.new_state()
                step.restored[each.state] = source
            if each.job.cached_tokens is None:
                each.job.cached_tokens = len(found)
            self.waiting.popleft()
            self._running.append(each)
            self._compute(each, self._count(each, step), step)

    def _takes_a_place(self, job: Job) -> bool:
        return self._is_recurrent or isinstance(job, Generation)

    def _is_full(self, step: Step) -> bool:
        return len(step.ids) >= self.max_batch_tokens or len(step.logit_rows) >= self._most_logits

    @property
    def _most_logits(self) -> int:
        return max(_MOST_LOGITS, self.max_batch_size)

    def _find(self, each: _Running, step: Step) -> Slots:
        """Return the slots of the next tokens that need not be computed for this sequence."""
        job, start, parent = each.job, len(each.slots), each.parent
        known = each.slots[:0]
        if not start and self._running:
            last = self._running[-1]
            if last.job.prompt is job.prompt and last.job.adapter == job.adapter:  # spares each label the search
                known = last.slots[: len(job.prompt) - 1]
                start, parent = len(known), int(known[-1]) if len(known) else parent
        found = []
        for position in range(start, len(job.ids)):
            slot = self.cache.find(parent, job.ids[position])
            # Logits are not cached, but one that this step computes anyway can be shared.
            if slot is None or (position >= job.position and (self._is_recurrent or slot not in step.row_of_slot)):
                break
            found.append(slot)
            parent = slot
        return np.concatenate([known, np.array(found, np.int64)])

    def _resume_from_state(self, each: _Running, found: Slots) -> tuple[Slots, int]:
        """Return the cached slots up to the last saved state, and that state. Note where to save more states.

        That is where this sequence leaves the cached ones, and where it parts from the next ones that wait.
        """
        saved = self.cache.saved_states
        length = int(np.flatnonzero(np.isin(found, list(saved))).max(initial=-1)) + 1
        job, ends = each.job, {len(found)}
        if length + _WORTH_A_STATE <= job.position:
            with_other_prompt = (other for other in self.waiting if other.prompt != job.prompt)
            others = [*islice(self.waiting, 1, 2), *islice(with_other_prompt, 1)]
            ends.update(common_length(job.ids[: job.position], other.ids[: other.position]) for other in others)
        for end in sorted(ends):
            if end >= max([length, *each.save_at]) + _WORTH_A_STATE:
                each.save_at.append(end)
        if not length:
            return found[:0], SPARE
        saved.move_to_end(int(found[length - 1]))
        return found[:length], saved[int(found[length - 1])]

    def _count(self, each: _Running, step: Step) -> int:
        """Return how many of the sequence's next tokens the step has room for."""
        start = len(each.slots)
        last_with_logits = max(start, each.job.position) + self._most_logits - len(step.logit_rows)
        end = min(len(each.job.ids), start + self.max_batch_tokens - len(step.ids), last_with_logits, *each.save_at)
        return end - start

    def _compute(self, each: _Running, count: int, step: Step) -> None:
        """Add the sequence's next tokens to the step, and let its job read the logits that it needs."""
        job, start, parent, first_row = each.job, len(each.slots), each.parent, len(step.ids)
        slots = []
        for token in job.ids[start : start + count]:
            slot = self.cache.find(parent, token)
            is_new = slot is None
            parent = self.cache.add(parent, token) if slot is None else slot
            step.row_of_slot[parent] = len(step.ids)
            step.ids.append(token)
            step.written_slots.append(parent if is_new else SPARE)
            slots.append(parent)
        step.jobs.append(job)
        if count:
            self._take(each, np.array(slots))
            step.positions += range(start, start + count)
            step.runs.append(Run(first_row, count, each.slots))
            step.states.append(each.state)
        for position in range(job.position, len(each.slots)):
            row = step.row_of_slot[int(each.slots[position])]
            step.readers.append((job, position, step.logit_rows.setdefault(row, len(step.logit_rows))))
        if each.save_at and each.save_at[0] == len(each.slots):
            step.saved[self.cache.save_state(int(each.slots[-1]))] = each.state
            del each.save_at[0]

    def _take(self, each: _Running, slots: Slots) -> None:
        if len(slots):
            self.cache.hold(slots)
            each.slots = np.concatenate([each.slots, slots])

    def _let_go(self, each: _Running) -> None:
        self.cache.let_go(each.slots)
        if each.state != SPARE:
            self.cache.free_state(each.state)
