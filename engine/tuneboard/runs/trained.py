"""What chat, serve and export take from a run, so that nothing has to be entered again."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.config import workspace
from tuneboard.config.resolve import check_weights, last_weights, resolve, template_file, with_weights
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_settings, to_values
from tuneboard.messages import InputError
from tuneboard.runs import past_runs
from tuneboard.runs.run import Run
from tuneboard.runs.submit import TRAINING_WORKER, settings_of


@dataclass(frozen=True)
class Trained:
    run: Run
    #: Holds the weights and, for our own runs, the tokenizer with the trained template and the stop ids.
    #: It does not exist for a model on a hub.
    folder: Path
    #: The run's settings, which load the model that it started from.
    base: Settings
    #: What loads weights that are not a run of ours.
    described: Settings | None = None

    @classmethod
    def of(cls, run: Run) -> "Trained":
        """The result of a finished run, or the newest checkpoint of one that ended early."""
        state = run.require_idle()
        if state.worker not in ("", TRAINING_WORKER):
            raise InputError("trained.not_training", name=run.name)
        settings, is_past = settings_of(run), past_runs.is_past_run(run.path)
        marker = "adapter_config.json" if settings.uses_adapter else "config.json"
        # A run that was resumed and then stopped still has its earlier result at the top, but no train_results.json.
        has_result = state.status == "finished" if is_past else run.train_results.exists()
        folders = [run.path] if has_result else list(run.checkpoints().values())
        if not folders or not (folders[-1] / marker).is_file():
            raise InputError("runs.no_weights", name=run.name)
        if not is_past:
            return cls(run, folders[-1], settings)
        described = past_runs.with_result(settings, folders[-1])
        return cls(run, workspace.locate(last_weights(described)), settings, described)

    @classmethod
    def named_by(cls, settings: Settings) -> "Trained":
        """Any model, under any adapters, as LLaMA-Factory's chat and export files name one."""
        if not (settings := resolve(settings)).model_name_or_path:
            raise InputError("llamafactory.no_model")
        check_weights(settings)
        template_file(settings)
        if not settings.adapter_names:
            settings = settings.model_copy(update={"finetuning_type": "full"})
        folder = workspace.locate(last_weights(settings))
        return cls(Run(folder), folder, settings.model_copy(update={"adapter_name_or_path": None}), settings)

    def to_json(self) -> dict[str, Any]:
        """For a child process."""
        described = self.described and to_values(self.described)
        return {"run": str(self.run.path), "folder": str(self.folder), "base": to_values(self.base), "tuned": described}

    @classmethod
    def from_json(cls, sent: Mapping[str, Any]) -> "Trained":
        described = to_settings(sent["tuned"]) if sent["tuned"] else None
        return cls(Run(Path(sent["run"])), Path(sent["folder"]), to_settings(sent["base"]), described)

    def require_writing(self, action: str) -> None:
        if self.base.stage == "rm":
            raise InputError("stage.reward_model_cannot", name=self.name, action=action)

    @property
    def name(self) -> str:
        return self.run.name if self.is_result else f"{self.run.name}/{self.folder.name}"

    @property
    def is_result(self) -> bool:
        return self.folder == self.run.path

    @property
    def uses_adapter(self) -> bool:
        return self.base.uses_adapter

    @property
    def has_tokenizer(self) -> bool:
        """Whether the chat format is the one saved in `folder`. If not, `tuned` says what it is."""
        if self.described is None:
            return True
        saved = files.read_json(self.folder / "tokenizer_config.json")
        has_template = saved.get("chat_template") or (self.folder / "chat_template.jinja").is_file()
        return bool(saved and has_template) and self.described.template is None

    @property
    def tuned(self) -> Settings:
        return self.described or with_weights(self.base, self.folder)

    @property
    def compute_type(self) -> str:
        if self.described and self.described.compute_type != "auto":
            return self.described.compute_type
        return str(files.read_json(self.run.train_results).get("compute_type", self.base.compute_type))
