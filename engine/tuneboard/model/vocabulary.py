"""Room in the embeddings and the head for tokens that the base model lacks."""

from typing import Any

import torch

from tuneboard.config.schema import Settings
from tuneboard.messages import InputError
from tuneboard.model.structure import names_of


def vocabulary_modules(model: Any) -> list[str]:
    """The names of the input embeddings and, where there is one, the head."""
    return names_of(model, model.get_input_embeddings(), model.get_output_embeddings())


@torch.no_grad()
def grow_vocabulary(model: Any, rows: int, settings: Settings) -> None:
    """Each new row is the mean of the old ones plus noise."""
    old_rows, head = len(model.get_input_embeddings().weight), model.get_output_embeddings()
    if rows <= old_rows:
        return
    if head is not None and type(head) is not torch.nn.Linear:
        raise InputError("method.cannot_resize", name=settings.model_name_or_path)
    model.resize_token_embeddings(rows, mean_resizing=False)
    generator = torch.Generator().manual_seed(settings.seed)
    for weight in dict.fromkeys(model.get_submodule(name).weight for name in vocabulary_modules(model)):
        if not weight.is_meta:
            width = weight.shape[1]
            noise = torch.randn(rows - old_rows, width, generator=generator) / width**0.5
            # Rounded to bf16, so that the start does not depend on the type in which the weights are held.
            weight[old_rows:] = (weight[:old_rows].mean(0, dtype=torch.float32).cpu() + noise).bfloat16()
