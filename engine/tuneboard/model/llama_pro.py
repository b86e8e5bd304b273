"""Finds the blocks that LLaMA Pro has added to a model, which are the only ones that it trains."""

import re
from typing import Any

from tuneboard.config.schema import TuningMethod
from tuneboard.messages import InputError
from tuneboard.model.structure import block_stacks, in_any, names_of, transformers_model

#: Matches the names of the tensors through which a block writes to the residual stream. A new block has zeros there.
OUTPUT_PROJECTION = re.compile(
    r"\.(o_proj|out_proj|down_proj|down_proj_bias|c_proj|dense|dense_4h_to_h|fc2|fc_out|w2|output_linear)(\.|$)"
)


def decoder_blocks(model: Any) -> list[str]:
    """Return the names of the language model's blocks, in order."""
    stacks = block_stacks(transformers_model(model).get_decoder()).values()
    stack: Any = max(stacks, key=len, default=[])
    return [f"{name}.{index}" for name in names_of(model, stack)[:1] for index in range(len(stack))]


def new_blocks(model: Any, method: TuningMethod) -> list[str]:
    """Return the last block of each of `freeze_trainable_layers` equal groups, which is where expansion puts one."""
    blocks, count = decoder_blocks(model), method.freeze_trainable_layers
    if not blocks:
        raise InputError("method.no_blocks", name=method.model_name_or_path)
    if len(blocks) % count:
        raise InputError("expand.not_expanded_so", key="freeze_trainable_layers", count=count, layers=len(blocks))
    stride = len(blocks) // count
    return blocks[stride - 1 :: stride]


def require_output_projection(trained: list[str], setting: str) -> None:
    """Refuse these trained modules of the new blocks if no gradient can reach them, for the zeros that follow."""
    if not any(map(OUTPUT_PROJECTION.search, trained)):
        raise InputError("expand.no_gradient", key=setting)


def in_new_blocks(names: list[str], model: Any, method: TuningMethod) -> list[str]:
    blocks = new_blocks(model, method)
    return [name for name in names if in_any(name, blocks)]
