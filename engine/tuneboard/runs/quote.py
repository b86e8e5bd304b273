"""Holds what a run is expected to cost on one kind of device, and sets a run's promise against its outcome."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tuneboard import files
from tuneboard.config.scaling import Scaling
from tuneboard.messages import Message
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
DEVICE_BUSY = Message("quote.busy")


class SupersededError(Exception):
    """A newer request is waiting, so this one's answer is no longer wanted."""


def duration(seconds: float) -> Message:
    """Say a time no more exactly than a quote knows it."""
    if seconds < 90:
        return Message("quote.seconds", count=max(1, round(seconds)))
    if seconds < 90 * 60:
        return Message("quote.minutes", count=f"{seconds / 60:.{int(seconds < 600)}f}")
    if seconds < 72 * 3600:
        return Message("quote.hours", count=f"{seconds / 3600:.{int(seconds < 36_000)}f}")
    return Message("quote.days", count=f"{seconds / 86_400:,.{int(seconds < 864_000)}f}")


def size(count: float) -> str:
    if count < 2**20:
        return f"{math.ceil(count / 2**10)} KiB"
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def remedy_text(remedy: dict[str, str]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in remedy.items())


def changes_learning(remedy: dict[str, str]) -> bool:
    """Say whether any of these settings is about what is learned, and not only about how the run is carried out."""
    return not remedy.keys() <= Scaling.model_fields.keys()


def remedy_effect(remedy: dict[str, str]) -> Message:
    return Message("quote.changes_learning" if changes_learning(remedy) else "quote.same_learning")


@dataclass(frozen=True)
class Quote:
    device: str
    processes: int
    #: What `auto` is expected to become.
    backend: str
    compute_type: str
    #: For each process.
    memory_bytes: int
    available_bytes: int
    #: The run's folder once it has finished, and the weights that must be downloaded first.
    disk_bytes: int
    download_bytes: int
    #: The seconds of each part of the run. It is empty if the time is not known.
    phases: dict[str, float] = field(default_factory=dict)
    #: The least and the most seconds. Only a device that was not measured has them.
    seconds_range: list[float] | None = None
    #: Whether a calibration would give the time, or a better one.
    wants_calibration: bool = False
    #: Why the device cannot run these settings, whatever its memory.
    refusal: Message | None = None
    #: What the figures assume or leave out.
    notes: list[Message] = field(default_factory=list)
    #: If it does not fit: the least drastic settings with which it would, as they are typed, and the quote with them.
    remedy: dict[str, str] = field(default_factory=dict)
    remedied: "Quote | None" = None

    @property
    def fits(self) -> bool:
        return self.memory_bytes <= self.available_bytes and not self.refusal

    @property
    def seconds(self) -> float | None:
        return sum(self.phases.values()) if self.phases else None

    def memory_warning(self) -> Message | None:
        if self.memory_bytes <= self.available_bytes:
            return None
        key = "preflight.memory_remedy" if self.remedy else "preflight.memory_hopeless"
        return Message(
            key, changes=remedy_text(self.remedy), needed=size(self.memory_bytes), available=size(self.available_bytes)
        )

    def time(self) -> Message | None:
        if self.seconds_range:
            return Message("quote.range", low=duration(self.seconds_range[0]), high=duration(self.seconds_range[1]))
        return Message("quote.about", amount=duration(self.seconds)) if self.seconds else None

    def disk(self) -> Message:
        if self.download_bytes:
            return Message("quote.disk_and_download", disk=size(self.disk_bytes), download=size(self.download_bytes))
        return Message("quote.about", amount=size(self.disk_bytes))

    def cost(self, hourly_price: float) -> list[float]:
        """Return the least and the most that all the run's devices cost, at this price for each."""
        return [seconds / 3600 * self.processes * hourly_price for seconds in self.seconds_range or ()]

    def to_json(self) -> dict[str, Any]:
        notes = [note.to_json() for note in self.notes]
        refusal, remedied = (part and part.to_json() for part in (self.refusal, self.remedied))
        return {**vars(self), "notes": notes, "refusal": refusal, "remedied": remedied}

    @classmethod
    def from_json(cls, sent: dict[str, Any]) -> "Quote":
        notes = [Message.from_json(note) for note in sent["notes"]]
        refusal = sent["refusal"] and Message.from_json(sent["refusal"])
        remedied = sent["remedied"] and cls.from_json(sent["remedied"])
        return cls(**{**sent, "notes": notes, "refusal": refusal, "remedied": remedied})


@dataclass(frozen=True)
class Promise:
    """One figure of a run's quote, beside what it came to."""

    #: `time`, `memory` or `disk`.
    name: str
    promised: float
    #: None until the run has finished.
    outcome: float | None

    def shown(self, amount: float) -> Message:
        return duration(amount) if self.name == "time" else Message("verbatim", text=size(amount))


def record_promise(run: Run, quote: Quote, total_steps: int) -> None:
    figures = {"estimated_seconds": quote.seconds, "memory_bytes": quote.memory_bytes, "disk_bytes": quote.disk_bytes}
    details = {"seconds_by_phase": quote.phases, "total_steps": total_steps, "device": quote.device}
    files.write_json(run.quote_file, {"format_version": FORMAT_VERSION, **figures, **details})


def promises(run: Run, total_steps: int) -> list[Promise]:
    """Return the figures that the run was quoted. There are none once a resume has changed its length."""
    stored, state = files.read_json(run.quote_file), run.state()
    if stored.get("format_version") != FORMAT_VERSION or stored.get("total_steps") != total_steps:
        return []
    outcomes: dict[str, Any] = {}
    if state.status == "finished":
        outcomes = {"time": state.seconds(), "memory": files.read_json(run.train_results).get("peak_memory_bytes")}
        with suppress(OSError):  # The run may be deleted or renamed meanwhile.
            folders = (run.path, *run.checkpoints().values())
            outcomes["disk"] = sum(path.stat().st_size for folder in folders for path in folder.iterdir())
    keys = {"time": "estimated_seconds", "memory": "memory_bytes", "disk": "disk_bytes"}
    known = {name: stored[key] for name, key in keys.items() if isinstance(stored.get(key), int | float)}
    return [Promise(name, promised, outcomes.get(name)) for name, promised in known.items() if promised > 0]
