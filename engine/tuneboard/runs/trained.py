"""Find the model that a run trained, for chat, `serve` and export, so that nothing has to be entered again."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuneboard import files
from tuneboard.compat.settings import check_weights, merge, to_settings
from tuneboard.compat.templates import template_file
from tuneboard.config import trust, workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import last_weights, resolve, weights_folder, with_relative_paths
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values
from tuneboard.config.yaml_files import write_settings
from tuneboard.messages import InputError, Message
from tuneboard.runs import llamaboard_runs, provenance, store
from tuneboard.runs.kinds import TRAIN
from tuneboard.runs.records import recorded_settings, settings_of
from tuneboard.runs.run import Run

MODEL_MARKERS = ("adapter_config.json", "config.json")
#: The settings that name the weights that a run started from.
START_KEYS = ("model_name_or_path", "adapter_name_or_path")
#: What a user may say about a run when using it: where its inputs are now, and whether its model's code may run.
CORRECTIONS = (*START_KEYS, "dataset", "eval_dataset", "dataset_dir", "trust_remote_code")


def start_of(run: Run, corrections: Mapping[str, Any]) -> Settings:
    """Return the run's settings with the user's CORRECTIONS, having checked that an adapter's base is still its own.

    A permission is remembered, and so is a new path whose weights prove to be the same.
    """
    recorded = with_relative_paths(settings_of(run))
    settings = with_relative_paths(to_settings(merge(to_values(recorded), corrections))) if corrections else recorded
    moved = [key for key in START_KEYS if key in corrections and getattr(settings, key) != getattr(recorded, key)]
    if moved and "trust_remote_code" not in corrections:  # The permission was for the other folder.
        settings = settings.model_copy(update={"trust_remote_code": False})
    needed = ["model_name_or_path"] if settings.uses_adapter else []
    provenance.require_same_weights(run.path, settings, dict.fromkeys([*needed, *moved]))

    proven = {key: getattr(settings, key) for key in moved} if provenance.Provenance.read(run.path) else {}
    if proven and not settings.trust_remote_code:
        trust.revoke(run.path)
    if settings.trust_remote_code and not recorded.trust_remote_code and len(proven) == len(moved):
        trust.grant(run.path)
    if proven:
        with contextlib.suppress(OSError):  # A run on a read-only disk can still be used.
            write_settings(run.settings_file, recorded_settings(run).model_copy(update=proven))
    return provenance.pin_revision(run.path, settings)


def holds_weights(folder: Path) -> bool:
    return any(os.path.isfile(folder / marker) for marker in MODEL_MARKERS)  # noqa: PTH113 - never raises


@dataclass(frozen=True)
class Trained:
    """A trained model: where its weights are, the settings that trained it, and the specs that load it and its base."""

    run: Run
    #: It holds the weights and, for our own runs, the tokenizer with the trained template and the stop ids.
    #: It does not exist for a model on a hub.
    folder: Path
    settings: Settings
    #: The model, if it is not a run of ours but one of LlamaBoard's, or one that the user named in settings.
    described: ModelSpec | None = None

    @classmethod
    def of(cls, run: Run, corrections: Mapping[str, Any] | None = None, checkpoint: Path | None = None) -> "Trained":
        """Return a run's result, or its newest checkpoint if it ended early. `corrections` is as for `start_of`."""
        if run.require_idle().kind != TRAIN:
            raise InputError("trained.not_training", name=run.name)
        folder, settings = checkpoint or run.weights(), start_of(run, corrections or {})
        if not llamaboard_runs.is_llamaboard_run(run.path):
            return cls(run, folder, settings)
        result = llamaboard_runs.with_result(settings, folder)
        return cls(run, workspace.locate(last_weights(result)), settings, ModelSpec.from_settings(result))

    @classmethod
    def find(cls, name: str, corrections: Mapping[str, Any] | None = None) -> "Trained":
        """Return the run, the run's checkpoint, the folder or the hub model of this name."""
        folders = (Path(os.path.normpath(path)) for path in (Path(name).absolute(), workspace.locate(name)))
        folder = next((path for path in folders if holds_weights(path) and not store.is_run(path)), None)
        if folder and store.is_run(folder.parent) and folder in Run(folder.parent).checkpoints().values():
            return cls.of(Run(folder.parent), corrections, folder)
        if not folder:
            try:
                return cls.of(store.find_run(name), corrections)
            except InputError as error:
                # A bare word is more likely a mistyped run than a model on the hub.
                if error.message.key != "run.unknown" or "/" not in name or workspace.locate(name).parent.exists():
                    raise
        values = {"model_name_or_path": workspace.shorten(folder) if folder else name}
        if folder and not provenance.holds_model(folder):
            base = files.read_json(folder / "adapter_config.json").get("base_model_name_or_path")
            values = {"model_name_or_path": str(base or ""), "adapter_name_or_path": workspace.shorten(folder)}
        return cls.named_by(to_settings({**values, **(corrections or {})}))

    @classmethod
    def named_by(cls, settings: Settings) -> "Trained":
        """Return any model under any adapters, as LLaMA-Factory's chat and export files name one."""
        settings = resolve(settings)
        if not settings.model_name_or_path:
            raise InputError("llamafactory.no_model")
        check_weights(settings)
        template_file(settings)
        if not settings.adapter_names:
            settings = settings.model_copy(update={"finetuning_type": "full"})
        named = workspace.locate(last_weights(settings))
        folder = weights_folder(named) if named.is_dir() else named
        # The adapters count as what was trained, so the run is taken to have started from the bare model.
        start = settings.model_copy(update={"adapter_name_or_path": None})
        return cls(Run(named), folder, start, ModelSpec.from_settings(settings))

    def to_json(self) -> dict[str, Any]:
        """Return the form in which it is handed to another process."""
        return {
            "run": str(self.run.path),
            "folder": str(self.folder),
            "settings": to_values(self.settings),
            "described": self.described.to_json() if self.described else None,
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Trained":
        described = ModelSpec.from_json(values["described"]) if values["described"] else None
        return cls(Run(Path(values["run"])), Path(values["folder"]), to_settings(values["settings"]), described)

    @property
    def base_spec(self) -> ModelSpec:
        """Return the model that the run started from."""
        return ModelSpec.from_settings(self.settings)

    @property
    def tuned_spec(self) -> ModelSpec:
        return self.described or ModelSpec.from_weights(self.settings, self.folder)

    def changed_start(self) -> Message | None:
        """Say why the model that the run started from can no longer be loaded, if it has moved or changed."""
        return None if self.described else provenance.changed_weights(self.run.path, self.settings, START_KEYS)

    def require_language_model(self, action: str) -> None:
        """Refuse an action that a reward model cannot do."""
        if self.settings.stage_spec.trains_reward_model:
            raise InputError("stage.reward_model_cannot", name=self.name, action=action)

    @property
    def name(self) -> str:
        return self.run.name if self.is_result else f"{self.run.name}/{self.folder.name}"

    @property
    def has_base(self) -> bool:
        """Say whether it was trained from another model that is known. A plain model was not."""
        return self.described is None or self.described != self.base_spec

    @property
    def is_result(self) -> bool:
        """Say whether the weights are the run's final ones, rather than a checkpoint's."""
        return self.folder == self.run.path

    @property
    def uses_adapter(self) -> bool:
        return self.settings.uses_adapter

    @property
    def has_tokenizer(self) -> bool:
        """Say whether the chat format is the one saved in `folder`. If it is not, `tuned_spec` names it."""
        if self.described is None:
            return True
        saved = files.read_json(self.folder / "tokenizer_config.json")
        has_template = saved.get("chat_template") or (self.folder / "chat_template.jinja").is_file()
        return bool(saved and has_template) and self.described.template is None

    @property
    def compute_type(self) -> str:
        """Return the compute type that the user named for a described model, or else the one that the run chose."""
        if self.described and self.settings.compute_type != "auto":
            return self.settings.compute_type
        return str(files.read_json(self.run.train_results).get("compute_type", self.settings.compute_type))
