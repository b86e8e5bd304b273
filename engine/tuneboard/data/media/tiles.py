"""SmolVLM and Idefics3: an image is a few square tiles and a view of the whole, each worth a fixed run of tokens."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from tuneboard.data.media.decoding import Clip
from tuneboard.data.media.processor import COMBINED_FILE, IMAGE_FILE, Processor
from tuneboard.data.tokens import Picture

_AROUND = "<fake_token_around_image>"


def keep_to_one_tile(files: dict[str, dict[str, Any]], token_side: int, most_pixels: int) -> None:
    """Changes the processor's own files, so that an export reads images as the run did."""
    side = max(1, math.isqrt(most_pixels) // token_side) * token_side
    for options in filter(None, (files.get(IMAGE_FILE), files.get(COMBINED_FILE, {}).get("image_processor"))):
        options["do_image_splitting"] = False
        if side < (options.get("max_image_size") or {}).get("longest_edge", 0):
            options.update(size={"longest_edge": side}, max_image_size={"longest_edge": side})
            files.setdefault(COMBINED_FILE, {})["image_seq_len"] = (side // token_side) ** 2


class TileProcessor(Processor):
    @cached_property
    def _images(self) -> Any:
        from transformers import Idefics3ImageProcessorPil

        return Idefics3ImageProcessorPil.from_dict(self.description.options("image"))

    def mark(self, kind: str) -> str:
        return self.tokens[kind]

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        image, sizes = clip.frames[0], self.description.sizes
        _, rows, columns = self._images.get_number_of_image_patches(image.height, image.width, {})
        side = self._images.max_image_size["longest_edge"] // sizes["patch_size"] // sizes["merge_size"]
        run = self.tokens["image"] * side**2
        lines = [
            "".join(f"{_AROUND}<row_{row + 1}_col_{column + 1}>{run}" for column in range(columns)) + "\n"
            for row in range(rows)
        ]
        whole = f"{_AROUND}<global-img>{run}{_AROUND}"
        return [rows, columns], 0.0, "".join(lines) + "\n" * bool(lines) + whole

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """[tiles, 3, side, side]"""
        return np.asarray(self._images([clip.frames], return_tensors="np")["pixel_values"][0], np.float32)
