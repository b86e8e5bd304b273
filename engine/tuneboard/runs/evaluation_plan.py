"""Find the models that an evaluation scores, and store them with its options in evaluation.json."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from tuneboard import files
from tuneboard.compat.settings import merge, to_settings
from tuneboard.config import user, workspace
from tuneboard.config.endpoints import DEFAULT_RUBRIC, Address, is_endpoint
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import model_location, with_weights
from tuneboard.config.schema import Settings
from tuneboard.config.values import recorded_values, to_values
from tuneboard.messages import InputError, Message
from tuneboard.runs import records, store
from tuneboard.runs.kinds import TRAIN
from tuneboard.runs.provenance import holds_model
from tuneboard.runs.results import model_name
from tuneboard.runs.resuming import MANIFEST
from tuneboard.runs.run import Run
from tuneboard.runs.stored import read_versioned
from tuneboard.runs.task import Kind
from tuneboard.runs.trained import holds_weights, start_of

#: The settings that evaluation.json stores for each model. Models that are compared share all the others.
MODEL_KEYS = (
    *("model_name_or_path", "model_revision", "trust_remote_code", "adapter_name_or_path", "finetuning_type"),
    *("create_new_adapter", "quantization_bit", "quantization_type", "double_quantization"),
    *("add_tokens", "add_special_tokens", "resize_vocab", "rope_scaling"),
    *("template", "default_system", "enable_thinking"),
)
FORMAT_VERSION = 2
_SUBJECTS = ("tuned", "base", "reference", "judge")


@dataclass(frozen=True)
class Subject:
    """One model of an evaluation, as evaluation.json stores it. It is loaded from its `spec`."""

    name: str
    #: A value for each of MODEL_KEYS.
    model: dict[str, Any]
    #: The settings that trained it, where they are known, and the fingerprint of the tokens that they gave then.
    training: dict[str, Any] = field(default_factory=dict)
    data_fingerprint: str = ""

    @classmethod
    def of(
        cls, settings: Settings, name: str = "", training: Settings | None = None, data_fingerprint: str = ""
    ) -> "Subject":
        """Return the model that the settings name. By default it is called after its last weights."""
        model = {key: getattr(settings, key) for key in MODEL_KEYS}
        name = name or model_name(ModelSpec.from_settings(settings))
        return cls(name, model, to_values(training) if training else {}, data_fingerprint)

    @classmethod
    def reference_of(cls, settings: Settings) -> "Subject":
        """Return the reference model of a preference run with these settings."""
        spec = ModelSpec.reference(settings)
        model = cls.of(settings).model | {
            "model_name_or_path": spec.model_name_or_path,
            "model_revision": spec.model_revision,
            "adapter_name_or_path": ",".join(spec.adapters) or None,
            "quantization_bit": spec.quantization_bit,
        }
        if settings.ref_model:  # Its adapters must be valid settings, also where the run trains none.
            model |= {"finetuning_type": "lora", "create_new_adapter": True}
        return cls(model_name(spec), model)

    def spec(self, shared: Settings) -> ModelSpec:
        """Return what loads this model. The evaluation's settings add the hub, the kind of head and the length."""
        return ModelSpec.from_settings(self.settings_over(shared))

    def settings_over(self, shared: Settings) -> Settings:
        """Return the evaluation's settings with this model and its chat format in them."""
        return to_settings({**to_values(shared), **self.model})


def find_subject(name: str, corrections: Mapping[str, Any] | None = None) -> Subject:
    """Return the run, checkpoint, folder or hub model of this name. `corrections` is as for `start_of`."""
    folder = next((path for path in (Path(name).absolute(), workspace.locate(name)) if holds_weights(path)), None)
    if folder and not store.is_run(folder):
        return _from_folder(folder.resolve(), corrections or {})
    try:
        run = store.find_run(name)
    except InputError as error:
        # A bare word is more likely a mistyped run than a model on the hub.
        if error.message.key != "run.unknown" or "/" not in name or workspace.locate(name).parent.exists():
            raise
        location = model_location(user.path_override(name) or name)
        return Subject.of(Settings(model_name_or_path=location), name)
    return _from_run(run, corrections or {})


def check_second_models(settings: Settings) -> list[Message]:
    """Refuse an online stage's reward model, judge or teacher that is not there. Say which are on another machine."""
    stage, notices = settings.stage_spec, []
    keys = ("reward_model", "judge_model") if stage.uses_rewards else ("teacher_model",) if stage.online else ()
    for key in keys:
        name = getattr(settings, key)
        if not is_endpoint(name):
            if name:
                find_subject(name)
        elif key == "reward_model":
            raise InputError("llamafactory.refused", key=f"{key}: URL", instead="reward_funcs: FILE.py:FUNCTION")
        elif Address.parse(name).is_remote:
            notices.append(Message("online.sends_rows", key=key, host=Address.parse(name).host))
    return notices


def _from_run(run: Run, corrections: Mapping[str, Any]) -> Subject:
    if run.state().kind != TRAIN:
        raise InputError("evaluation.not_trained", name=run.name)
    weights, checkpoints = run.weights(), list(run.checkpoints().values())
    training = start_of(run, corrections)
    name = run.name if weights == run.path else f"{run.name}/{weights.name}"
    fingerprint = _train_state(checkpoints[-1]).get("data_fingerprint", "") if checkpoints else ""
    return Subject.of(records.settings_from_weights(run, training), name, training, fingerprint)


def _from_folder(folder: Path, corrections: Mapping[str, Any]) -> Subject:
    """Return the checkpoint, the adapter or the whole model in a folder that is not a run's."""
    state = _train_state(folder)
    if state:
        if store.is_run(folder.parent):  # The run's record follows renames and moves, and a checkpoint's cannot.
            training = start_of(Run(folder.parent), corrections)
        else:  # A checkpoint may come from anyone, so its word is not enough to run a model's own code.
            training = to_settings(merge(recorded_values(state["settings"]), {"trust_remote_code": False}, corrections))
        name = f"{folder.parent.name}/{folder.name}"
        return Subject.of(with_weights(training, folder), name, training, state.get("data_fingerprint", ""))
    adapter = files.read_json(folder / "adapter_config.json")
    if adapter and not holds_model(folder):
        base = to_settings({"model_name_or_path": adapter.get("base_model_name_or_path"), **corrections})
        return Subject.of(with_weights(base, folder), folder.name)
    return Subject.of(Settings(model_name_or_path=workspace.shorten(folder)), folder.name)


def _train_state(checkpoint: Path) -> dict[str, Any]:
    """Return the stored train state, or nothing if the folder is not one of our checkpoints."""
    state = files.read_json(checkpoint / MANIFEST).get("position")
    return state if isinstance(state, dict) and isinstance(state.get("settings"), dict) else {}


def outbound_notices(judge_endpoint: str, endpoint: str) -> list[Message]:
    """Say what would be sent to another machine, and to which. Either address may be empty."""
    addresses = {"judge.rows_leave": judge_endpoint, "deployed.rows_leave": endpoint}
    parsed = {key: Address.parse(address) for key, address in addresses.items() if address}
    return [Message(key, host=address.host) for key, address in parsed.items() if address.is_remote]


@dataclass(frozen=True)
class Plan:
    """The content of evaluation.json. The tuned model and the rows are also in training_args.yaml, as for any run."""

    tuned: Subject
    base: Subject | None
    #: Whether `base` is what `tuned` started from, and so reads the same tokens.
    own_base: bool
    forgetting_dataset: list[str]
    temperature: float
    #: Whether `columns` comes from the run, and so may not fit the file that is scored.
    columns_inherited: bool
    #: The settings that the user gave and that an evaluation has no use for.
    without_effect: list[str]
    #: The reference model, in the stages that have one.
    reference: Subject | None = None
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0
    #: Whether the rows are those that `dataset` holds out when it is trained on, rather than all of it.
    own_rows: bool = False
    #: Whether the rows that `tuned` was trained on are the ones to score. Otherwise they are left out.
    training_rows: Literal["never", "if_all_are", "only"] = "never"
    #: The kind of task, if the user named it.
    task: Kind | None = None
    #: The judge is a model that is loaded here, or one behind an endpoint.
    judge: Subject | None = None
    judge_endpoint: str = ""
    judge_rubric: str = DEFAULT_RUBRIC
    #: The server that answers in place of `tuned`. `base` is then the tuned model itself.
    endpoint: str = ""
    #: Whether the answers that the run wrote when it was scored can stand for it, where it was asked the same.
    recalls_answers: bool = False
    #: Tasks of lm-evaluation-harness, which are scored in place of any rows, and how many examples of each.
    benchmarks: list[str] = field(default_factory=list)
    benchmark_limit: int | None = None
    #: What the scores must reach, each as `accuracy>=0.9`.
    require: list[str] = field(default_factory=list)

    def outbound_notices(self) -> list[Message]:
        return outbound_notices(self.judge_endpoint, self.endpoint)

    @classmethod
    def read(cls, run: Run) -> "Plan":
        stored = read_versioned(run.plan_file, FORMAT_VERSION)
        try:
            subjects = {side: Subject(**stored[side]) for side in _SUBJECTS if stored.get(side)}
            return cls(**{**stored, **subjects})
        except (KeyError, TypeError) as error:
            raise InputError("evaluation.no_plan", path=run.plan_file) from error

    def write(self, run: Run) -> None:
        files.write_json(run.plan_file, {"format_version": FORMAT_VERSION, **asdict(self)})
