"""What would let a run look successful and still teach the wrong thing."""

from contextlib import suppress

import numpy as np

from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples, Indices
from tuneboard.data.hub import model_source
from tuneboard.data.prepare import PreparedData
from tuneboard.data.tokenizer import load_config
from tuneboard.messages import Message

FEW_STEPS = 20
MUCH_TRUNCATION = 0.1
_HEAD_NAMES = ("lm_head", "embed_out", "output_layer")


def doubts(settings: Settings, data: PreparedData, total_steps: int) -> list[Message]:
    train = data.train.rows()
    found = (
        _duplicates(train),
        _overlap(train, data.held_out.rows()),
        _much_truncation(row_lengths(data), data.cutoff),
        _unlearned_end(settings, data),
        _one_kind_of_feedback(settings, data.train),
        _unused_embedding_rate(settings),
        Message("preflight.few_steps", steps=total_steps) if total_steps < FEW_STEPS else None,
    )
    return [message for message in found if message]


def row_lengths(data: PreparedData) -> Indices:
    return np.concatenate([store.row_lengths() for store in data.stores])


def _duplicates(rows: Examples) -> Message | None:
    _, firsts, kinds = np.unique(rows.column("row_digest"), return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[kinds] != np.arange(len(rows)))
    if not len(repeats):
        return None
    repeat, first = rows.record(repeats[0]), rows.record(firsts[kinds[repeats[0]]])
    places = {"file": repeat.file, "row": repeat.row, "first_file": first.file, "first_row": first.row}
    return Message("preflight.duplicates", count=len(repeats), **places)


def _overlap(train: Examples, held_out: Examples) -> Message | None:
    seen = np.flatnonzero(np.isin(held_out.column("row_digest"), train.column("row_digest")))
    if not len(seen):
        return None
    record = held_out.record(seen[0])
    return Message("preflight.overlap", count=len(seen), rows=len(held_out), file=record.file, row=record.row)


def _much_truncation(lengths: Indices, cutoff: int) -> Message | None:
    if (count := int((lengths > cutoff).sum())) <= MUCH_TRUNCATION * len(lengths):
        return None
    needed = int(np.percentile(lengths, 95, method="higher"))
    return Message("preflight.much_truncation", count=count, rows=len(lengths), cutoff=cutoff, needed=needed)


def _one_kind_of_feedback(settings: Settings, train: Examples) -> Message | None:
    is_bad = train.column("answer_turn") < 0
    return Message("stage.one_kind_of_feedback") if settings.stage == "kto" and is_bad.all() == is_bad.any() else None


def _unused_embedding_rate(settings: Settings) -> Message | None:
    changed = settings.loraplus_lr_embedding != Settings.model_fields["loraplus_lr_embedding"].default
    return Message("optimizer.unused_embedding_rate") if changed and not settings.loraplus_lr_ratio else None


def _unlearned_end(settings: Settings, data: PreparedData) -> Message | None:
    """A base model that ships its instruct sibling's template does not list that template's end token as its own."""
    from transformers import GenerationConfig

    trains_head = any(
        name.endswith(_HEAD_NAMES) for name in (*settings.additional_target, *settings.freeze_extra_modules)
    )
    if settings.finetuning_type == "full" or trains_head or settings.stage == "rm":
        return None
    if (data.train.column("answer_turn") < 0).all():  # raw text ends in the EOS
        return None
    configs = [load_config(settings)]
    configs.append(configs[0].get_text_config())
    with suppress(OSError, ValueError):  # many models have none
        source = model_source(settings)
        configs.append(GenerationConfig.from_pretrained(source.pop("pretrained_model_name_or_path"), **source))
    stated = [getattr(config, "eos_token_id", None) for config in configs]
    own = {token for ids in stated for token in (ids if isinstance(ids, list) else [ids]) if token is not None}
    if data.renderer.stop_ids[0] in (own or {data.renderer.tokenizer.eos_token_id}):
        return None
    return Message("preflight.unlearned_end", token=data.renderer.end_token)
