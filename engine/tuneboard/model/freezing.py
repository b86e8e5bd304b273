"""Decides which of a model's own weights are trained, and which stay frozen."""

from typing import Any

from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import TuningMethod
from tuneboard.data.media.processors import family_of
from tuneboard.messages import InputError
from tuneboard.model import llama_pro, reward
from tuneboard.model.structure import block_stacks, encoders, ends_with, in_any, is_within, vocabulary_modules


def frozen_parts(model: Any, method: TuningMethod) -> list[str]:
    """Return the names of the parts of a multimodal model that neither train nor get an adapter."""
    family = family_of(model.config)
    # No input ever reaches Gemma 4's audio tower, or the towers of a model that is trained on text only.
    parts = [name for name in encoders(model) if not family or name not in (family.tower, family.projector)]
    if not family:
        if method.freeze_language_model:
            raise InputError("vision.only_language_model", name=method.model_name_or_path)
        return parts
    if method.freeze_vision_tower:  # Some families keep the projector inside the tower.
        in_tower = [f"{family.tower}.{name}" for name, _ in model.get_submodule(family.tower).named_children()]
        parts += [name for name in in_tower if name != family.projector]
    elif family.hearing and hasattr(model.get_submodule(family.tower), "embed_positions"):
        parts.append(f"{family.tower}.embed_positions")  # Whisper's fixed sinusoids
    if method.freeze_multi_modal_projector:
        parts.append(family.projector)
    if method.freeze_language_model:
        parts += [family.language_model, "lm_head"]
    return parts


def always_trained(model: Any, spec: ModelSpec, method: TuningMethod) -> list[str]:
    """Return the names of the modules that are trained whole, whichever targets the user chose."""
    names = vocabulary_modules(model) if spec.changes_vocabulary else []
    for name in names:
        if in_any(name, frozen_parts(model, method)):
            raise InputError("method.frozen_vocabulary", name=name)
    if spec.reward_head:
        names.append(reward.HEAD)
    family = family_of(model.config)
    if family and method.finetuning_type == "freeze":
        names.append(family.projector)  # frozen again later, if it is among the frozen parts
    return names


def choose_trained_weights(model: Any, method: TuningMethod, trained_whole: list[str]) -> None:
    """Set `requires_grad` for full or freeze tuning. `trained_whole` is what `always_trained` returned."""
    if method.finetuning_type == "freeze":
        model.requires_grad_(False)
        for name in (*_freeze_tuning_modules(model, method), *trained_whole):
            for parameter in model.get_submodule(name).parameters():
                parameter.requires_grad_(parameter.is_floating_point())
    for name in frozen_parts(model, method):
        model.get_submodule(name).requires_grad_(False)


def _freeze_tuning_modules(model: Any, method: TuningMethod) -> list[str]:
    """Return the names of the modules that the `freeze_*` settings train."""
    stacks = block_stacks(model)
    if not stacks:
        raise InputError("method.no_blocks", name=method.model_name_or_path)
    count = method.freeze_trainable_layers
    chosen: list[str] = []
    for stack, blocks in stacks.items():
        names = [f"{stack}.{index}" for index in range(len(blocks))]
        chosen += names[-count:] if count > 0 else names[:-count]  # a negative count means the first layers
    if method.use_llama_pro:
        chosen = llama_pro.new_blocks(model, method)

    modules = [name for name, module in model.named_modules() if name and next(module.parameters(), None) is not None]
    if "all" not in method.freeze_trainable_modules:
        inside = [name for name in modules if in_any(name, stacks)]
        matched = _match(inside, method.freeze_trainable_modules, "freeze_trainable_modules")
        chosen = [name for name in matched if in_any(name, chosen)]
        if method.use_llama_pro:
            trained = [name for name, _ in model.named_parameters() if in_any(name, chosen)]
            llama_pro.require_output_projection(trained, "freeze_trainable_modules")
    outside = [name for name in modules if not any(is_within(name, s) or is_within(s, name) for s in stacks)]
    return chosen + _match(outside, method.freeze_extra_modules, "freeze_extra_modules")


def _match(names: list[str], targets: tuple[str, ...], setting: str) -> list[str]:
    """Return the names that end in one of the targets, and refuse a target that matches none."""
    for target in targets:
        if not any(ends_with(name, [target]) for name in names):
            leaves = {name.rpartition(".")[2] for name in names}
            known = sorted(leaf for leaf in leaves if not leaf.isdigit())
            raise InputError("setting.no_such_module", key=setting, name=target, known=", ".join(known))
    return [name for name in names if ends_with(name, targets)]
