"""An adapter on disk, in peft's plain format."""

from pathlib import Path
from typing import Any

from peft import set_peft_model_state_dict
from safetensors.torch import load_file
from torch import Tensor


def save_adapter(model: Any, trained: dict[str, Tensor], folder: Path) -> None:
    """`trained` holds the whole of every trained parameter, by name. The model's own may be shards or absent."""
    whole = {**dict(model.named_parameters(remove_duplicate=False)), **dict(model.named_buffers()), **trained}
    model.save_pretrained(folder, state_dict=whole, save_embedding_layers=False)  # "auto" asks the hub about the base
    (folder / "README.md").unlink(missing_ok=True)  # an empty form


def restore_adapter(model: Any, folder: Path) -> None:
    """Into a model fresh from `load_for_training`, before any back end has it."""
    report = set_peft_model_state_dict(model, load_file(folder / "adapter_model.safetensors"))
    assert not report.unexpected_keys, report.unexpected_keys
