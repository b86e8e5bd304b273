"""The files of a prediction: what it was asked to do, and what came of it.

A prediction is a run. Its `training_args.yaml` says which rows are read and how, and the rest is in `prediction.json`.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.runs.outputs import OutputResult, first_free_name, safe_stem, stored_plan
from tuneboard.runs.run import Run

FORMAT_VERSION = 1
OUTPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet")
#: The columns that are added after the input's. The last two appear only if some row has a value for them.
PREDICTION, CONFIDENCE, REASONING, ERROR = "prediction", "confidence", "prediction_reasoning", "prediction_error"
PREVIEW_ROWS = 100
PLAN_FILE = "prediction.json"


@dataclass(frozen=True)
class PredictionPlan:
    #: The model, as `Trained.to_json` gives it.
    model: dict[str, Any]
    #: The file to write, relative to the workspace if it is inside.
    output: str
    overwrite_output: bool = False
    #: The labels to choose from. None stands for those that the run learned, and an empty list for free answers.
    labels: list[str] | None = None
    json_schema: dict[str, Any] | None = None
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0
    #: The settings that were given, and that change nothing in a prediction.
    without_effect: list[str] = field(default_factory=list)

    @property
    def output_path(self) -> Path:
        return workspace.locate(self.output)

    @classmethod
    def read(cls, run: Run) -> "PredictionPlan":
        return cls(**stored_plan(run.path / PLAN_FILE, FORMAT_VERSION))

    def write(self, run: Run) -> None:
        files.write_json(run.path / PLAN_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})


@dataclass(frozen=True)
class PredictionResult(OutputResult):
    file_name, format_version = "prediction_results.json", FORMAT_VERSION

    #: The rows that are done, and how many of them have a reason in the column of errors.
    rows: int = 0
    errors: int = 0
    #: How often each label was chosen. It is empty for free answers.
    label_counts: dict[str, int] = field(default_factory=dict)
    #: The output's columns, and its first rows as text.
    columns: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)


def answers_file(run: Run) -> Path:
    """Return the file to which the worker appends each row's answer, so that an interruption loses none."""
    return run.path / "answers.jsonl"


def default_output(dataset: str, suffix: str = "") -> Path:
    """Return a file in the workspace's predictions/ that does not exist yet, by default in the input's format."""
    name = Path(dataset.removesuffix(".gz"))
    suffix = suffix or (name.suffix.lower() if name.suffix.lower() in OUTPUT_SUFFIXES else ".csv")
    stem = safe_stem(name) + "_predicted"
    folder = workspace.root() / "predictions"
    return folder / (first_free_name(stem, [path.stem for path in folder.glob(f"*{suffix}")]) + suffix)
