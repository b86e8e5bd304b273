"""Decides which settings may change when a run resumes, and whether a run that has ended can be trained further."""

from collections.abc import Collection, Iterable

from tuneboard import files
from tuneboard.config.ray import RaySection
from tuneboard.config.resolve import SECOND_MODEL_KEYS, WEIGHT_KEYS
from tuneboard.config.sections.execution import ExecutionSection, MegatronSection, ScalingSection
from tuneboard.config.sections.training import OutputSection
from tuneboard.messages import InputError
from tuneboard.runs.run import Run

#: These apply from the next step on. A change to any other would make it a different run.
CHANGEABLE = {
    *ExecutionSection.model_fields,
    *ScalingSection.model_fields,
    *RaySection.model_fields,
    *MegatronSection.model_fields,
    *("hub_name", "cache_dir", "report_to", "run_name", "media_dir"),
    *OutputSection.model_fields,
    *("learning_rate", "lr_scheduler_type", "num_train_epochs", "max_steps", "weight_decay", "max_grad_norm"),
    *("max_record_mb", "max_record_depth", "max_unpacked_mb", "trust_remote_code"),
    *("decoder_weight_decay", "num_cycles", "reward_timeout"),
} - {"output_dir", "mtp_num_layers", "mtp_loss_scaling_factor"}
#: The file in a checkpoint that holds the training state and the checksums of the other files.
MANIFEST = "checkpoint.json"
#: Where the inputs are and how they are decoded may change on resume, because the fingerprints of the weights and
#: of the tokens then show that the content is the same.
MOVABLE = {
    *(*WEIGHT_KEYS, "dataset", "eval_dataset", "dataset_dir", "template"),
    *("dataset_options", "columns", "encoding", "sheet", "tokenized_path"),
    *SECOND_MODEL_KEYS,  # Only the rename of their run moves these. They may name an endpoint, so `resume` cannot.
}


def refuse_fixed_changes(changed: Iterable[str]) -> None:
    fixed = sorted(set(changed) - CHANGEABLE)
    if fixed:
        raise InputError("run.cannot_change", keys=", ".join(fixed))


def check_extension(run: Run, settings: OutputSection, changed: Collection[str], finished: bool) -> None:
    """Refuse a resume that is meant to train further and could not. `changed` names the settings that it changes.

    A run that was cut off after its last step may always resume unchanged, to publish and score its result.
    """
    lengthened = "max_steps" in changed or "num_train_epochs" in changed
    newest = list(run.checkpoints().values())[-1:]
    train_state = files.read_json(newest[0] / MANIFEST).get("position", {}) if newest else {}
    evals_since_best = train_state.get("evaluations_since_best", 0)
    earlier_patience = train_state.get("settings", {}).get("early_stopping_steps")
    stopped_early = bool(earlier_patience) and evals_since_best >= earlier_patience
    if not lengthened and not (stopped_early and "early_stopping_steps" in changed):
        if finished:
            raise InputError("run.already_finished", name=run.name)
        return
    if train_state.get("only_model"):
        raise InputError("checkpoint.only_model", name=newest[0].name)
    if settings.early_stopping_steps and evals_since_best >= settings.early_stopping_steps:
        raise InputError("training.out_of_patience", name=run.name, step=train_state["step"], count=evals_since_best)
