"""What kind of answers a dataset expects. A run stores that of its training rows in task.json, for `predict`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from tuneboard import files
from tuneboard.runs.provenance import owning_run
from tuneboard.runs.stored import read_versioned

FILE_NAME = "task.json"
FORMAT_VERSION = 1
Kind = Literal["labels", "tools", "json", "math", "choice", "short", "open"]


@dataclass(frozen=True)
class Task:
    #: It decides what makes an answer right. Open answers have no such measure.
    kind: Kind = "open"
    #: The distinct answers, if they are a closed set. A task of another kind than `labels` can have a few too.
    classes: tuple[str, ...] = ()
    #: Whether the expected answers reason first. The answer must then be generated, and cannot be chosen at once.
    reasons: bool = False
    #: Whether any expected answer calls a tool, and whether at least half are JSON.
    calls_tools: bool = False
    is_json: bool = False
    #: The commonest fields of the JSON answers.
    fields: tuple[str, ...] = ()
    #: The name of the sacrebleu tokenizer that suits the answers' script.
    bleu_tokenizer: str = "13a"

    @property
    def labels(self) -> tuple[str, ...]:
        """Return the labels among which the model chooses by likelihood, or none if it has to write its answer."""
        return self.classes if self.kind == "labels" and not self.reasons else ()

    def class_of(self, text: str) -> int:
        """Return the index of the class that the text names, or `len(classes)` if it names none."""
        return self._indices.get(normalized_label(text), len(self.classes))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {normalized_label(name): index for index, name in enumerate(self.classes)}

    @classmethod
    def read(cls, folder: Path) -> "Task | None":
        """Return the task of the run in this folder, or of the run whose checkpoint it is. Old runs have none."""
        path = owning_run(folder) / FILE_NAME
        stored = read_versioned(path, FORMAT_VERSION)
        if not {"classes", "fields"} <= set(stored):
            return None
        return cls(**{**stored, "classes": tuple(stored["classes"]), "fields": tuple(stored["fields"])})

    def write(self, folder: Path) -> None:
        files.write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, **asdict(self)})


def normalized_label(label: str) -> str:
    """Return a class label without regard to case or a final full stop."""
    return label.casefold().strip().rstrip(".。") or label
