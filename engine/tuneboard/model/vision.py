"""Builds the inputs of a multimodal model beside its token ids: pixels or spectrograms, grids and 3D positions.

An audio tower takes the place of a vision tower, and a clip of audio that of an image.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoModelForSeq2SeqLM

from tuneboard.data.media.processors import FAMILIES, FEWEST_AUDIO_TOKENS, family_of
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Picture, Prompt, Tokens
from tuneboard.model.kernels.attention import CannotPackError
from tuneboard.model.layer_widths import Tower
from tuneboard.model.structure import transformers_model

_READING_THREADS = 8


def sees_images(config: Any) -> bool:
    """Say whether the model has a tower that its prompts can reach, be it for images or for audio."""
    return family_of(config) is not None


def language_model_class(config: Any) -> Any:
    family = family_of(config)
    if not family:
        return AutoModelForCausalLM
    return AutoModelForSeq2SeqLM if family.hearing else AutoModelForImageTextToText


def processor_inputs(model: Any, ids: Tensor, prompts: Sequence[Sequence[int] | Tokens]) -> dict[str, Any]:
    """Return what the model's own processor would add to `ids`, shape [prompts, length]. For text that is nothing."""
    pictures = [picture for prompt in prompts if isinstance(prompt, Prompt | Tokens) for picture in prompt.pictures]
    return _scheme_of(model).for_prompts(ids, pictures) if pictures else {}


class VisionInputs:
    """Builds the inputs for a whole micro-batch, whose images and videos go through the vision tower in one call."""

    def __init__(self, model: Any) -> None:
        config = model.config
        family = FAMILIES[config.model_type]
        self._scheme = _scheme_of(model)
        self._kinds = ["audio"] if family.hearing else ["image", "video"] if family.takes_video else ["image"]
        self._placeholders = [getattr(config, f"{kind}_token_id") for kind in self._kinds]
        parts = (model.get_submodule(name) for name in (family.tower, family.projector))
        #: Whether anything in the vision tower or the projector is trained.
        self.is_trained = any(parameter.requires_grad for part in parts for parameter in part.parameters())
        #: The language model's config, whose attention can be switched without switching the tower's.
        self.text_config = model.get_submodule(family.language_model).config

    def ensure_image(self, batch: Batch) -> Batch:
        """Add the smallest blank image, on which no output depends, to a batch that has none."""
        if batch.pictures:
            return batch
        return Batch([*batch.groups, (self.blank_image(1),)], batch.layout, batch.device)

    def blank_image(self, length: int) -> Tokens:
        """Return a sequence that is nothing but a blank image of this many tokens, or of the next possible number."""
        length, grid, shape = self._scheme.blank(length)
        picture = Picture(self._kinds[0], "", "", "", grid, 0.0, _BlankProcessor(shape), 0, length)
        return Tokens(np.full(length, self._placeholders[0], np.int32), np.zeros(length, np.bool_), pictures=(picture,))

    def inputs(self, batch: Batch) -> dict[str, Any]:
        """Return the arguments that add to, or replace, those of a text model's forward."""
        if not batch.pictures:
            assert not any(np.isin(tokens.ids, self._placeholders).any() for tokens in batch.sequences), "lost pictures"
            return {}
        return self._scheme.for_batch(batch)

    def positions(self, batch: Batch) -> Tensor:
        """Return Qwen's positions, shape [3, rows, length], without reading any picture's file."""
        assert isinstance(self._scheme, _Qwen)
        return self._scheme.positions(batch)


@dataclass(frozen=True)
class _BlankProcessor:
    """Stands in for the image processor of a blank image."""

    shape: tuple[int, ...]

    def pixels(self, picture: Picture) -> np.ndarray:
        """Return ones, because SmolVLM takes a tile of zeros for padding."""
        return np.ones(self.shape, np.float32)


class _Scheme(ABC):
    """The arguments in which one kind of model takes its pictures."""

    def __init__(self, model: Any) -> None:
        self._config = model.config

    @abstractmethod
    def for_prompts(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        """Return them as the model's own processor would."""

    def for_batch(self, batch: Batch) -> dict[str, Any]:
        """Return them for a micro-batch, which may be packed."""
        return self.for_prompts(batch.input_ids, batch.pictures)

    @abstractmethod
    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        """Return the tokens, the grid and the shape of the pixels of an image with at least `length` tokens."""


class _Smol(_Scheme):
    def for_prompts(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        return {"pixel_values": _pixels(pictures, ids.device)[None]}

    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        side = self._config.vision_config.patch_size * self._config.scale_factor
        return length, [1, length], (length, 3, side, side)


class _Qwen(_Scheme):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._rope_index = transformers_model(model).model.get_rope_index

    def for_prompts(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        names = {"image": "pixel_values", "video": "pixel_values_videos"}
        pixels = {names[kind]: _pixels(of_kind, ids.device) for kind, of_kind in _by_kind(pictures).items()}
        return {**pixels, **_geometry(self._config, ids, pictures)}

    def for_batch(self, batch: Batch) -> dict[str, Any]:
        # Once its positions are given, the model treats a video as it treats an image.
        image, video = self._config.image_token_id, self._config.video_token_id
        return {
            "input_ids": batch.input_ids.masked_fill(batch.input_ids == video, image),
            "pixel_values": _pixels(batch.pictures, batch.device),
            "image_grid_thw": torch.tensor([picture.grid for picture in batch.pictures], device=batch.device),
            "position_ids": self.positions(batch),
        }

    def positions(self, batch: Batch) -> Tensor:
        return batch.pack(list(map(self._positions, batch.sequences))).permute(2, 0, 1)  # [3, B, T]

    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        vision = self._config.vision_config
        grid = [1, vision.spatial_merge_size, vision.spatial_merge_size * length]
        return length, grid, (math.prod(grid), 3 * vision.temporal_patch_size * vision.patch_size**2)

    def _positions(self, tokens: Tokens) -> np.ndarray:
        """Return time, height and width, shape [tokens, 3], as the model counts them for this sequence alone."""
        ids = torch.from_numpy(tokens.ids).long()[None]
        positions = self._rope_index(ids, **_geometry(self._config, ids, tokens.pictures))[0]  # [3, 1, tokens]
        return positions[:, 0].T.numpy()


class _Gemma(_Scheme):
    """The tokens of an image may attend to each other in both directions, which packed attention cannot do."""

    #: The argument that marks the image tokens, from which the model builds that mask.
    _token_types: str

    @abstractmethod
    def _images(self, pictures: Sequence[Picture], device: torch.device) -> dict[str, Any]:
        """Return the vision tower's arguments."""

    @property
    def _is_bidirectional(self) -> bool:
        return True

    def for_prompts(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        return {**self._images(pictures, ids.device), self._token_types: (ids == self._config.image_token_id).int()}

    def for_batch(self, batch: Batch) -> dict[str, Any]:
        if not batch.packed:
            return super().for_batch(batch)
        # No output depends on a blank image, so text can stay packed where it needs one.
        if self._is_bidirectional and not all(isinstance(p.processor, _BlankProcessor) for p in batch.pictures):
            raise CannotPackError("comparison.uses", feature=self._token_types)
        return self._images(batch.pictures, batch.device)


class _Gemma3(_Gemma):
    _token_types = "token_type_ids"

    def _images(self, pictures: Sequence[Picture], device: torch.device) -> dict[str, Any]:
        return {"pixel_values": _pixels(pictures, device)}

    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        per_image, side = self._config.mm_tokens_per_image, self._config.vision_config.image_size
        images = math.ceil(length / per_image)
        return images * per_image, [1, images], (images, 3, side, side)


class _Gemma4(_Gemma):
    _token_types = "mm_token_type_ids"

    @property
    def _is_bidirectional(self) -> bool:
        return bool(self._config.text_config.use_bidirectional_attention)

    def _images(self, pictures: Sequence[Picture], device: torch.device) -> dict[str, Any]:
        """Return each image's patches and their columns and rows, padded to those of the largest image."""
        grids = [picture.grid for picture in pictures]
        patches = _pixels(pictures, device).split([rows * columns for rows, columns in grids])
        positions = [torch.cartesian_prod(*map(torch.arange, grid)).flip(1) for grid in grids]
        return {
            "pixel_values": pad_sequence(list(patches), batch_first=True),  # [images, patches, pixels]
            "image_position_ids": pad_sequence(positions, batch_first=True, padding_value=-1).to(device),
        }

    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        vision = self._config.vision_config
        grid = [vision.pooling_kernel_size, vision.pooling_kernel_size * length]
        return length, grid, (math.prod(grid), 3 * vision.patch_size**2)


class _Whisper(_Scheme):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        family = FAMILIES[model.config.model_type]
        assert family.hearing
        self._hearing = family.hearing
        self._tower = transformers_model(model).get_submodule(family.tower)

    def for_prompts(self, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Any]:
        # Not every tower casts its input, and generation runs without autocast.
        features = _pixels(pictures, ids.device).to(self._tower.conv1.weight.dtype)  # [windows, mel bins, frames]
        frames = torch.tensor([count for picture in pictures for count in picture.grid], device=ids.device)
        mask = torch.arange(features.shape[-1], device=ids.device) < frames[:, None]
        return {"input_features": features, self._hearing.mask_name: mask.int()}

    def blank(self, length: int) -> tuple[int, list[int], tuple[int, ...]]:
        """Anything but the shortest clip is whole windows, less a token each so that the tower builds its mask."""
        window, frames_per_token = Tower.of(self._config).window, 2 * self._hearing.merge_size
        tokens = [FEWEST_AUDIO_TOKENS] if length == 1 else [window - 1] * math.ceil(length / (window - 1))
        shape = (len(tokens), self._config.audio_config.num_mel_bins, window * frames_per_token)
        return sum(tokens), [count * frames_per_token for count in tokens], shape


_SCHEMES: dict[str, type[_Scheme]] = {
    "smol": _Smol,
    "qwen": _Qwen,
    "gemma3": _Gemma3,
    "gemma4": _Gemma4,
    "whisper": _Whisper,
}


def _scheme_of(model: Any) -> _Scheme:
    return _SCHEMES[FAMILIES[model.config.model_type].scheme](model)


def _geometry(config: Any, ids: Tensor, pictures: Sequence[Picture]) -> dict[str, Tensor]:
    """Return the arguments from which Qwen-VL computes its positions."""
    inputs = {"mm_token_type_ids": (ids == config.image_token_id).int() + 2 * (ids == config.video_token_id).int()}
    for kind, of_kind in _by_kind(pictures).items():
        inputs[f"{kind}_grid_thw"] = torch.tensor([picture.grid for picture in of_kind], device=ids.device)
        if kind == "video" and hasattr(config.vision_config, "tokens_per_second"):
            inputs["second_per_grid_ts"] = torch.tensor([p.seconds_per_step for p in of_kind], device=ids.device)
    return inputs


def _by_kind(pictures: Sequence[Picture]) -> dict[str, list[Picture]]:
    by_kind: dict[str, list[Picture]] = {}
    for picture in pictures:
        by_kind.setdefault(picture.kind, []).append(picture)
    return by_kind


def _pixels(pictures: Sequence[Picture], device: torch.device) -> Tensor:
    with ThreadPoolExecutor(min(_READING_THREADS, len(pictures))) as threads:  # the decoders release the GIL
        arrays = list(threads.map(lambda picture: picture.processor.pixels(picture), pictures))
    return torch.from_numpy(np.concatenate(arrays)).to(device)
