"""Which of a model's own weights are trained, when no adapter is."""

from typing import Any

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.model.structure import block_stacks, ends_with, in_any, is_within
from tuneboard.model.vision import frozen_parts


def choose_trained(model: Any, settings: Settings, always: list[str]) -> None:
    """`always` names modules that freeze tuning trains beside the chosen ones."""
    if settings.finetuning_type == "freeze":
        model.requires_grad_(False)
        for name in (*_chosen_modules(model, settings), *always):
            for parameter in model.get_submodule(name).parameters():
                parameter.requires_grad_(parameter.is_floating_point())
    for name in frozen_parts(model, settings):
        model.get_submodule(name).requires_grad_(False)


def _chosen_modules(model: Any, settings: Settings) -> list[str]:
    stacks, count = block_stacks(model), settings.freeze_trainable_layers
    if not stacks:
        raise InputError("method.no_blocks", name=settings.model_name_or_path)
    holders = [name for name, module in model.named_modules() if name and next(module.parameters(), None) is not None]
    blocks = {stack: [f"{stack}.{index}" for index in range(len(stacks[stack]))] for stack in stacks}
    chosen = [block for all_ in blocks.values() for block in (all_[-count:] if count > 0 else all_[:-count])]
    if "all" not in settings.freeze_trainable_modules:
        inside = [name for name in holders if in_any(name, stacks)]
        found = _matches(inside, settings, "freeze_trainable_modules")
        chosen = [name for name in found if in_any(name, chosen)]
    outside = [name for name in holders if not any(is_within(name, s) or is_within(s, name) for s in stacks)]
    return chosen + _matches(outside, settings, "freeze_extra_modules")


def _matches(names: list[str], settings: Settings, key: str) -> list[str]:
    for target in getattr(settings, key):
        if not any(ends_with(name, [target]) for name in names):
            leaves = {leaf for name in names if not (leaf := name.rpartition(".")[2]).isdigit()}
            raise InputError("setting.no_such_module", key=key, name=target, known=", ".join(sorted(leaves)))
    return [name for name in names if ends_with(name, getattr(settings, key))]
