"""LLaMA Pro's block expansion: writes a model with more blocks, which computes what the original does.

A new block is a copy of the one before it with zeros in its output projections, so it adds nothing to the residual
stream until it is trained. The result is loaded and compared with the original before it gets its name.
"""

import copy
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tuneboard.config import workspace
from tuneboard.config.model_spec import ModelSpec
from tuneboard.data.rendering.tokenizer import stored_config
from tuneboard.hub.models import OnProgress, complete_folder
from tuneboard.messages import InputError, Message, first_line
from tuneboard.model.llama_pro import OUTPUT_PROJECTION, decoder_blocks
from tuneboard.model.loading import load_model
from tuneboard.model.parity_check import rounding_tolerance
from tuneboard.reshard import hf_folder
from tuneboard.reshard.reading import LazyStateDict, read_object
from tuneboard.reshard.writing import write
from tuneboard.runs.conversions import CONFIG

_IN_BLOCK = re.compile(r"(.+?)\.(\d+)(\..+)")
_NOT_THE_DECODER = re.compile(r"vis|audio|encoder|mtp")
#: The entries of a config that list layers by their numbers, and those that count the first layers.
_LAYER_NUMBERS = ("mlp_only_layers", "moe_layers", "full_attn_idxs", "attn_layer_indices", "cross_attention_layers")
_FIRST_LAYERS = ("first_k_dense_replace", "num_dense_layers", "max_window_layers")
#: These treat a layer by its place in ways that a short text would not show.
_BY_PLACE = ("per_layer_attributes", "num_kv_shared_layers")
_PROBE_TOKENS = 16


def expand(
    spec: ModelSpec,
    target: Path,
    num_expand: int,
    on_download: OnProgress = lambda *_: None,
    on_write: OnProgress = lambda *_: None,
) -> list[Message]:
    """Write the model with `num_expand` evenly spaced new blocks, and return what the user should know of it."""
    config = stored_config(spec)
    sources = _plan_blocks(config, num_expand, spec.model_name_or_path)
    folder = complete_folder(spec, on_download)
    weights = _expand_weights(hf_folder.read_weights(folder), sources, spec.model_name_or_path)
    output = hf_folder.output_of(
        weights, _expand_config(read_object(folder / CONFIG), config.get_text_config(), sources)
    )
    write(replace(output, verify=partial(_verify, spec, sources)), folder, target, on_write)

    notices = [Message("expand.train_it", path=workspace.shorten(target), count=num_expand, layers=len(sources))]
    if any("post_feedforward_layernorm" in name for name in weights):
        notices.append(Message("expand.normalized_output"))
    return notices


def _plan_blocks(config: Any, num_expand: int, name: str) -> list[int]:
    """Return for each block of the result the block that it copies. The second copy of a block is a new one."""
    text_config = config.get_text_config()
    if getattr(config, "quantization_config", None):
        raise InputError("reshard.quantized", path=name)
    layers = text_config.num_hidden_layers
    if layers % num_expand:
        divisors = ", ".join(str(count) for count in range(1, layers + 1) if layers % count == 0)
        raise InputError("expand.uneven", key="num_expand", name=name, layers=layers, divisors=divisors)
    stride = layers // num_expand
    by_place = [key for key in _BY_PLACE if getattr(text_config, key, None)]
    # Qwen3-VL adds image features after each of its first few blocks, so none of those may be new.
    if stride < len(getattr(getattr(config, "vision_config", None), "deepstack_visual_indexes", ())):
        by_place.append("deepstack_visual_indexes")
    if by_place:
        raise InputError("expand.changes_model", name=name, reason=by_place[0])
    return sorted([*range(layers), *range(stride - 1, layers, stride)])


def _is_new(sources: list[int], index: int) -> bool:
    return index > 0 and sources[index] == sources[index - 1]


def _expand_config(stored: dict[str, Any], text_config: Any, sources: list[int]) -> dict[str, Any]:
    """Return config.json with each block described as its source is.

    The values are the loaded config's, where a pattern such as "every sixth layer" has become a list.
    """
    layers = text_config.num_hidden_layers
    changes: dict[str, Any] = {text_config.attribute_map.get("num_hidden_layers", "num_hidden_layers"): len(sources)}
    for key, value in text_config.to_dict().items():
        if key in _LAYER_NUMBERS and isinstance(value, list):
            changes[key] = [index for index, source in enumerate(sources) if source in value]
        elif key in _FIRST_LAYERS and isinstance(value, int):
            changes[key] = sum(source < value for source in sources)
        elif isinstance(value, list) and len(value) == layers and re.search("layer|intermediate_size|heads", key):
            changes[key] = [value[source] for source in sources]
    expanded = copy.deepcopy(stored)
    (expanded.get("text_config") or expanded).update(changes)
    # Some files repeat the language model's entries at the top.
    return expanded | {key: value for key, value in changes.items() if key in stored}


def _expand_weights(weights: LazyStateDict, sources: list[int], name: str) -> LazyStateDict:
    layers = sources[-1] + 1
    numbers = defaultdict(set)
    for found in filter(None, map(_IN_BLOCK.fullmatch, weights)):
        numbers[found[1]].add(int(found[2]))
    stacks = [stack for stack in numbers if len(numbers[stack]) >= layers and not _NOT_THE_DECODER.search(stack)]
    if len(stacks) != 1:
        raise InputError("expand.no_blocks", name=name)

    expanded = {}
    for key, tensor in weights.items():
        match = _IN_BLOCK.fullmatch(key)
        if not match or match[1] != stacks[0]:
            expanded[key] = tensor
            continue
        stack, number, rest = match[1], int(match[2]), match[3]
        # A layer for multi-token prediction may be stored after the last block.
        index = sources.index(number) if number < layers else number - layers + len(sources)
        expanded[f"{stack}.{index}{rest}"] = tensor
        if sources.count(number) > 1:
            is_output = OUTPUT_PROJECTION.search(rest)
            expanded[f"{stack}.{index + 1}{rest}"] = tensor.map(torch.zeros_like) if is_output else tensor
    return expanded


@torch.no_grad()
def _verify(spec: ModelSpec, sources: list[int], draft: Path) -> None:
    """Refuse the result unless each new block returns its input exactly, and the whole gives the original's output."""
    name = spec.model_name_or_path
    expected, dtype = _probe(spec, [])
    try:
        new = [index for index in range(len(sources)) if _is_new(sources, index)]
        found, _ = _probe(replace(spec, model_name_or_path=str(draft)), new)
    except MemoryError:
        raise
    except Exception as error:  # A family that ties something to a block's number can fail in any way.
        raise InputError("expand.changes_model", name=name, reason=first_line(error)) from error
    difference = (found - expected).abs().mean().item()
    if not difference <= rounding_tolerance(dtype, None):
        reason = Message("comparison.differs", difference=f"{difference:.2g}")
        raise InputError("expand.changes_model", name=name, reason=reason)


def _probe(spec: ModelSpec, identities: list[int]) -> tuple[Tensor, torch.dtype]:
    """Return the log-probabilities after a few tokens, with the weights mapped from their files, and their dtype."""
    model = load_model(spec, torch.float32, torch.device("cpu"), "mapped")

    def require_identity(index: int, _block: Any, inputs: tuple[Tensor, ...], output: Any) -> None:
        if not torch.equal(output if isinstance(output, Tensor) else output[0], inputs[0]):
            raise InputError("expand.not_identity", index=index)

    blocks = decoder_blocks(model)
    for index in identities:
        model.get_submodule(blocks[index]).register_forward_hook(partial(require_identity, index))
    ids = torch.arange(5, 5 + _PROBE_TOKENS)[None]
    return model(input_ids=ids, use_cache=False).logits.float().log_softmax(-1), model.dtype
