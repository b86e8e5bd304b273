"""NEFTune: uniform noise on the input embeddings, in training passes only."""

import zlib
from typing import Any

import torch
from torch import Tensor, nn


def add_neftune(model: Any, alpha: float) -> None:
    """A sequence's noise follows from its own tokens and the step's seed, so it is the same however a step is split.

    `model` is the module that training calls with `input_ids`.
    """
    #: The row, start and length of each sequence of the pass that is under way.
    spans: list[tuple[int, int, int]] = []

    def find_sequences(_: nn.Module, arguments: tuple[Any, ...], inputs: dict[str, Any]) -> None:
        spans[:] = _spans(inputs) if model.training and "input_ids" in inputs else []

    def add_noise(embeddings: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not embeddings.training or not spans:
            return output
        ids, noise = arguments[0].cpu().numpy(), torch.zeros_like(output)
        for row, start, length in spans:
            seed = zlib.crc32(ids[row, start : start + length].tobytes(), torch.initial_seed() % 2**32)
            generator = torch.Generator(output.device).manual_seed(seed)
            uniform = torch.rand(length, output.shape[-1], generator=generator, device=output.device)
            noise[row, start : start + length] = (2 * uniform - 1) * (alpha / uniform.numel() ** 0.5)
        spans.clear()  # some models look up single tokens afterwards
        return output + noise

    model.register_forward_pre_hook(find_sequences, with_kwargs=True)
    model.get_input_embeddings().register_forward_hook(add_noise)


def _spans(inputs: dict[str, Any]) -> list[tuple[int, int, int]]:
    if pack := inputs.get("tuneboard_pack"):
        lengths = pack.segments.query_lengths
        starts = pack.segments.query_edges.tolist()
        return [(0, start, length) for start, length in zip(starts, lengths, strict=False) if length]
    mask = inputs.get("attention_mask")
    mask = torch.ones_like(inputs["input_ids"]) if mask is None else mask
    return [(row, 0, length) for row, length in enumerate(mask.sum(1).tolist()) if length]
