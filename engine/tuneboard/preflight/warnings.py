"""Warns of data and settings that would let a run look successful and still teach less than was meant."""

from dataclasses import replace

import numpy as np

from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.sections.stage import StageSection
from tuneboard.config.sections.training import OptimizerSection
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.prepare import PreparedData
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.evaluation.similar_rows import similar_row_warnings
from tuneboard.messages import Message
from tuneboard.model.flops import EXPERT_COUNTS

FEW_STEPS = 20
MUCH_TRUNCATION = 0.1


def data_warnings(settings: Settings, data: PreparedData, total_steps: int) -> list[Message]:
    found = (
        *similar_row_warnings(data, settings.stage_spec),
        _much_truncation(row_lengths(data), data.cutoff),
        _one_kind_of_feedback(settings, data.train),
        _unused_embedding_rate(settings),
        Message("optimizer.no_clipping") if settings.updates_in_backward and settings.max_grad_norm else None,
        Message("preflight.few_steps", steps=total_steps) if total_steps < FEW_STEPS else None,
    )
    return [message for message in found if message]


def row_lengths(data: PreparedData) -> Indices:
    return np.concatenate([store.row_lengths() for store in data.stores])


def _much_truncation(lengths: Indices, cutoff: int) -> Message | None:
    count = int((lengths > cutoff).sum())
    if count <= MUCH_TRUNCATION * len(lengths):
        return None
    needed = int(np.percentile(lengths, 95, method="higher"))
    return Message("preflight.much_truncation", count=count, rows=len(lengths), cutoff=cutoff, needed=needed)


def _one_kind_of_feedback(stage: StageSection, train: Examples) -> Message | None:
    """Warn if all answers are thumbs-up, or all are thumbs-down."""
    if stage.stage_spec.rows != "feedback":
        return None
    is_thumbs_down = train.column("answer_turn") < 0
    return Message("stage.one_kind_of_feedback") if is_thumbs_down.all() or not is_thumbs_down.any() else None


def _unused_embedding_rate(settings: OptimizerSection) -> Message | None:
    changed = settings.loraplus_lr_embedding != Settings.model_fields["loraplus_lr_embedding"].default
    return Message("optimizer.unused_embedding_rate") if changed and not settings.loraplus_lr_ratio else None


def method_warnings(spec: ModelSpec, settings: Settings) -> list[Message]:
    """Return warnings for choices that are allowed, but do less on this model than their names suggest."""
    unscaled = load_config(replace(spec, rope_scaling="none")).get_text_config()
    warnings = []
    if spec.rope_scaling != "none" and load_config(spec).get_text_config().to_dict() == unscaled.to_dict():
        warnings.append(Message("method.rope_unneeded", length=unscaled.max_position_embeddings))
    if any(getattr(unscaled, key, None) for key in EXPERT_COUNTS):
        if spec.quantization_bit:
            warnings.append(Message("method.experts_not_quantized"))
        if settings.pissa_init and settings.finetuning_type == "lora":
            warnings.append(Message("method.experts_without_pissa"))
    return warnings
