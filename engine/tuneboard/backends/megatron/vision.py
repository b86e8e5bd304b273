"""What Qwen's vision-language models add to a stage: the features of pictures, and positions in three dimensions."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tuneboard.backends.megatron.packing import Placement
from tuneboard.data.micro_batches import Batch
from tuneboard.model.loading import unwrap
from tuneboard.model.vision import VisionInputs


@dataclass(frozen=True)
class Pictures:
    """A micro-batch's images and videos. The first two have a row for each real token, sequence after sequence."""

    #: Time, height and width. None for text alone, whose three positions are the usual one.
    positions: Tensor | None
    #: Counts the placeholders from 1, and is 0 at text.
    numbers: Tensor
    #: The tower's input, in the stage that has the tower.
    pixels: Tensor | None = None
    grids: Tensor | None = None


class PictureReader:
    def __init__(self, original: Any, has_tower: bool) -> None:
        self._inputs, self._has_tower = VisionInputs(unwrap(original)), has_tower
        self._placeholders = torch.tensor([original.config.image_token_id, original.config.video_token_id])

    def read(self, rows: Batch, training: bool) -> Pictures | None:
        """Return the pictures of a padded micro-batch, or None if this stage can treat it as text."""
        # A tower that trains must get a gradient from every micro-batch, and a blank image gives it zeros.
        needs_blank = training and self._has_tower and self._inputs.is_trained
        if not rows.pictures and not needs_blank:
            return None
        real = rows.attention_mask.bool()
        is_placeholder = torch.isin(rows.input_ids[real], self._placeholders.to(rows.device))
        numbers = is_placeholder.cumsum(0) * is_placeholder
        positions = self._inputs.positions(rows).permute(1, 2, 0)[real] if rows.pictures else None
        if not self._has_tower:
            return Pictures(positions, numbers)
        inputs = self._inputs.inputs(self._inputs.ensure_image(rows))
        return Pictures(positions, numbers, inputs["pixel_values"], inputs["image_grid_thw"])


def run_tower(tower: Any, pictures: Pictures) -> list[Tensor]:
    """Return the placeholders' embeddings, and then what Qwen3-VL adds to them after each of the first layers."""
    assert pictures.pixels is not None
    dtype = tower.dtype
    with torch.autocast(pictures.pixels.device.type, dtype, enabled=dtype != torch.float32):
        output = tower(pictures.pixels.to(dtype), grid_thw=pictures.grids, return_dict=True)
    return [features.to(dtype) for features in (output.pooler_output, *getattr(output, "deepstack_features", ()))]


def rotary_angles(rotary: Any, positions: Tensor, placement: Placement) -> Tensor:
    """Return each token's own angles as Megatron takes them, [positions, sequences, 1, head width]."""
    by_axis = placement.pack(positions).permute(2, 1, 0)[..., None].float() * rotary.inv_freq.to(positions.device)
    angles = rotary.recomposition_frequencies(by_axis)[:, :, None]
    if not placement.packed:
        return angles
    # Megatron picks a context-parallel rank's tokens from the angles of the whole pack.
    whole = angles.new_zeros(sum(placement.padded_lengths), *angles.shape[1:])
    return whole.index_copy(0, torch.from_numpy(placement.indices).to(angles.device), angles)
