"""What chat, serve and export take from a run, so that nothing has to be entered again."""

from dataclasses import dataclass
from pathlib import Path

from tuneboard import files
from tuneboard.config.resolve import with_weights
from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.runs.run import Run
from tuneboard.runs.submit import TRAINING_WORKER, settings_of


@dataclass(frozen=True)
class Trained:
    run: Run
    #: Holds the weights, the tokenizer with the trained template, and the stop ids.
    folder: Path
    #: The run's settings, which load the model that it started from.
    base: Settings

    @classmethod
    def of(cls, run: Run) -> "Trained":
        """The result of a finished run, or the newest checkpoint of one that ended early."""
        state = run.require_idle()
        if state.worker not in ("", TRAINING_WORKER):
            raise InputError("trained.not_training", name=run.name)
        settings = settings_of(run)
        marker = "adapter_config.json" if settings.uses_adapter else "config.json"
        # A run that was resumed and then stopped still has its earlier result at the top, but no train_results.json.
        folders = [run.path] if run.train_results.exists() else list(run.checkpoints().values())
        if not folders or not (folders[-1] / marker).is_file():
            raise InputError("runs.no_weights", name=run.name)
        return cls(run, folders[-1], settings)

    @property
    def name(self) -> str:
        return self.run.name if self.is_result else f"{self.run.name}/{self.folder.name}"

    @property
    def is_result(self) -> bool:
        return self.folder == self.run.path

    @property
    def is_lora(self) -> bool:
        return self.base.uses_adapter

    @property
    def tuned(self) -> Settings:
        return with_weights(self.base, self.folder)

    @property
    def compute_type(self) -> str:
        return str(files.read_json(self.run.train_results).get("compute_type", self.base.compute_type))
