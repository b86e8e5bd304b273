"""Qwen-VL: an image or a video keeps its shape, and each square of merged patches is one token."""

from functools import cached_property
from typing import Any

import numpy as np

from tuneboard.data.media.decoding import Clip, UnreadableError
from tuneboard.data.media.processor import Processor
from tuneboard.data.tokens import Picture
from tuneboard.messages import first_line

_PIXEL_OPTIONS = ("size", "min_pixels", "max_pixels", "image_mean", "image_std", "rescale_factor", "resample")


class PatchProcessor(Processor):
    @cached_property
    def _by_kind(self) -> dict[str, Any]:
        """A video's frames go through an image processor that has the video's options."""
        from transformers import Qwen2VLImageProcessorPil

        def build(options: dict[str, Any]) -> Any:
            own = {key: options[key] for key in _PIXEL_OPTIONS if options.get(key) is not None}
            return Qwen2VLImageProcessorPil(**{**own, "size": dict(own["size"]) if "size" in own else None}, **sizes)

        sizes = self.description.sizes
        return {kind: build(self.description.options(kind)) for kind in ("image", "video")}

    def mark(self, kind: str) -> str:
        return self._run(kind, 1)

    def _run(self, kind: str, length: int) -> str:
        return self.tokens["vision_start"] + self.tokens[kind] * length + self.tokens["vision_end"]

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        sizes = self.description.sizes
        depth = sizes["temporal_patch_size"]
        times = _whole_steps(clip.times, depth)
        steps = len(times) // depth
        rows, columns = (side // sizes["patch_size"] for side in self._shape(kind, clip, len(times)))
        per_step = rows * columns // sizes["merge_size"] ** 2
        if kind == "video" and self.family.timestamps:
            middles = [
                (first + last) / 2 for first, last in zip(times[::depth], times[depth - 1 :: depth], strict=True)
            ]
            text = "".join(f"<{middle:.1f} seconds>{self._run(kind, per_step)}" for middle in middles)
        else:
            text = self._run(kind, steps * per_step)
        return [steps, rows, columns], depth / clip.frames_per_second, text

    def _shape(self, kind: str, clip: Clip, frames: int) -> tuple[int, int]:
        from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

        sizes, bounds = self.description.sizes, self._by_kind[kind].size
        side = sizes["patch_size"] * sizes["merge_size"]
        width, height = (max(side, own) for own in clip.frames[0].size)
        share = frames if kind == "video" and self.family.timestamps else 1  # Qwen3-VL bounds the whole video
        try:
            return smart_resize(height, width, side, bounds.shortest_edge / share, bounds.longest_edge / share)
        except ValueError as error:
            raise UnreadableError(first_line(error)) from error

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """[patches, 3 * depth * patch_size ** 2]"""
        images, (steps, rows, columns) = self._by_kind[picture.kind], picture.grid
        size = (columns * images.patch_size, rows * images.patch_size)
        frames = [frame.resize(size, images.resample) for frame in clip.frames]
        patches = np.asarray(images(frames, do_resize=False, return_tensors="np")["pixel_values"], np.float32)
        # Each frame comes repeated through the depth of its patches, where a video has successive frames.
        depth = images.temporal_patch_size
        flat = patches.reshape(len(frames), rows * columns, 3, depth, -1)[:, :, :, 0]
        deep = np.stack(_whole_steps(list(flat), depth)).reshape(steps, depth, rows * columns, 3, -1)
        return deep.transpose(0, 2, 3, 1, 4).reshape(steps * rows * columns, -1)


def _whole_steps(frames: list[Any], depth: int) -> list[Any]:
    return frames + frames[-1:] * (-len(frames) % depth)
