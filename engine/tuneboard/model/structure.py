"""A model's repeated blocks, found from its structure and not from a list of names."""

from typing import Any

from torch import nn


def block_stacks(model: Any) -> dict[str, nn.ModuleList]:
    """The outermost lists of blocks, by name: a decoder's layers, and those of an encoder or a vision tower."""
    stacks: dict[str, nn.ModuleList] = {}
    for name, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and not any(name.startswith(f"{outer}.") for outer in stacks):
            if len(module) and all(any(block.children()) and any(True for _ in block.parameters()) for block in module):
                stacks[name] = module
    return stacks
