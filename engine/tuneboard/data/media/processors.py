"""Says for each model family how many placeholders stand for an image, a video or audio, and computes its values.

A model of any other family is trained on text only. transformers' combined processors need torchvision, so only their
Pillow image processors are used. That also keeps the pixels the same wherever a run is resumed.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tuneboard import files
from tuneboard.data.media.decoding import Clip, Limits, MediaSource, UnreadableError, content_digest, read_clip
from tuneboard.data.media.sound import read_sound
from tuneboard.data.records import UnusableRowError
from tuneboard.data.tokens import Picture
from tuneboard.messages import InputError, first_line

IMAGE_FILE, VIDEO_FILE, COMBINED_FILE = (
    "preprocessor_config.json",
    "video_preprocessor_config.json",
    "processor_config.json",
)
_PIXEL_OPTIONS = ("size", "min_pixels", "max_pixels", "image_mean", "image_std", "rescale_factor", "resample")
_TILE_SEPARATOR = "<fake_token_around_image>"


@dataclass(frozen=True)
class Hearing:
    """How a model with Whisper's encoder takes audio. The encoder always works on whole windows, of 30 seconds."""

    #: The argument of the model's forward that says which of a window's frames are not padding.
    mask_name: str
    #: How many of the encoder's positions make one token. A position is two frames of the spectrogram.
    merge_size: int
    #: The tokens before and after a clip's placeholders, if there are any.
    markers: tuple[str, ...] = ()
    #: The default of its processor's `max_audio_len`. None for a model that takes only one window for a clip.
    most_seconds: int | None = None

    def tokens(self, frames: int) -> int:
        return (frames + 1) // 2 // self.merge_size


@dataclass(frozen=True)
class Family:
    #: These three are the modules' names in the transformers model. The projector may lie inside the tower.
    tower: str
    projector: str
    language_model: str
    #: Whose way of turning an image into tokens it follows. Each has a `Processor` here, and inputs in `model.vision`.
    scheme: Literal["qwen", "smol", "gemma3", "gemma4", "whisper"]
    #: A video's time is written out before each pair of frames, and is not part of the positions.
    timestamps: bool = False
    #: Set for a model that takes audio instead of images.
    hearing: Hearing | None = None

    @property
    def takes_video(self) -> bool:
        return self.scheme == "qwen"


_QWEN = Family("model.visual", "model.visual.merger", "model.language_model", "qwen")
_QWEN3 = replace(_QWEN, timestamps=True)
_SMOL = Family("model.vision_model", "model.connector", "model.text_model", "smol")
_WHISPER = Family("model.audio_tower", "model.multi_modal_projector", "model.language_model", "whisper")
#: The families that take images or audio, by the config's `model_type`.
FAMILIES = {
    "gemma3": Family("model.vision_tower", "model.multi_modal_projector", "model.language_model", "gemma3"),
    "gemma4": Family("model.vision_tower", "model.embed_vision", "model.language_model", "gemma4"),
    "idefics3": _SMOL,
    "smolvlm": _SMOL,
    "qwen2_vl": _QWEN,
    "qwen2_5_vl": _QWEN,
    "qwen3_vl": _QWEN3,
    "qwen3_vl_moe": _QWEN3,
    "qwen3_5": _QWEN3,
    "qwen3_5_moe": _QWEN3,
    "qwen2_audio": replace(_WHISPER, hearing=Hearing("feature_attention_mask", 2, ("<|audio_bos|>", "<|audio_eos|>"))),
    "audioflamingo3": replace(_WHISPER, hearing=Hearing("input_features_mask", 2, (), 600)),
    "glmasr": replace(
        _WHISPER, hearing=Hearing("input_features_mask", 4, ("<|begin_of_audio|>", "<|end_of_audio|>"), 655)
    ),
}
#: Audio models that have no `Family`, and that transformers cannot load as text models either.
_OTHER_AUDIO_MODELS = (
    *("granite_speech", "granite_speech_plus", "kyutai_speech_to_text", "musicflamingo", "qwen3_asr", "vibevoice_asr"),
    *("qwen2_5_omni", "qwen2_5_omni_thinker", "qwen3_omni_moe", "qwen3_omni_moe_thinker"),
    *("voxtral", "voxtral_realtime"),
)
#: Qwen2-Audio takes a lone placeholder for one that its processor has not expanded.
FEWEST_AUDIO_TOKENS = 2


def family_of(config: Any) -> Family | None:
    """Return how this model takes media, or None if it is trained on text only. Gemma 4 may come without a tower."""
    family = FAMILIES.get(config.model_type)
    return family if family and (family.hearing or getattr(config, "vision_config", None)) else None


def refuse_other_audio_model(config: Any, name: str) -> None:
    if config.model_type in _OTHER_AUDIO_MODELS:
        families = ", ".join(model_type for model_type, family in FAMILIES.items() if family.hearing)
        raise InputError("audio.family", name=name, family=config.model_type, families=families)


@dataclass(frozen=True)
class Description:
    """Holds, as JSON values, all that decides the placeholders and the pixels. A token store saves it."""

    model_type: str
    #: The processor's files, by name.
    files: dict[str, dict[str, Any]]
    #: From the model's config: sizes of patches, and the text of each placeholder token.
    sizes: dict[str, int]
    tokens: dict[str, str]
    limits: dict[str, Any]

    def options(self, kind: str) -> dict[str, Any]:
        """Return the options for a kind of media, from the files in the order that transformers tries."""
        combined = self.files.get(COMBINED_FILE, {})
        nested = combined.get(f"{kind}_processor")
        if kind == "audio":
            nested = combined.get("feature_extractor") or nested
        if kind == "video":
            return nested or self.files.get(VIDEO_FILE) or self.options("image")
        return nested or self.files.get(IMAGE_FILE, {})


class Processor(ABC):
    #: The special tokens that it writes. The model's config has the id of each as `NAME_token_id`.
    token_names: tuple[str, ...] = ("image",)
    #: The kinds of media that are read from a dataset for it. A family without video refuses that row by row.
    kinds: tuple[str, ...] = ("image", "video")

    def __init__(self, description: Description) -> None:
        self.description = description
        self.family: Family = FAMILIES[description.model_type]
        self.tokens = description.tokens

    @staticmethod
    @abstractmethod
    def sizes_in(config: Any) -> dict[str, int]:
        """Return the description's `sizes` from the model's config."""

    def mark(self, kind: str) -> str:
        """Return what a chat template writes for one image, video or clip of audio."""
        return self.tokens[kind]

    def _decode(self, kind: str, source: MediaSource, name: str) -> Clip:
        return read_clip(kind, source, Limits(**self.description.limits))

    @abstractmethod
    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        """Return the clip's grid, the seconds per temporal step, and the text that replaces its mark."""

    @abstractmethod
    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the pixel values, with patches or tiles along the first axis."""

    @cached_property
    def digest(self) -> str:
        return files.json_digest(asdict(self.description))

    def measure(self, kind: str, source: MediaSource, name: str) -> tuple[Picture, str]:
        """Return a Picture and the text that replaces its mark, or raise UnreadableError.

        The whole file is decoded, so that damage shows before training.
        """
        digest = self._digest_of(kind, source)
        grid, seconds, text = self._plan(kind, self._decode(kind, source, name))
        return Picture(kind, source, name, digest, grid, seconds, self), text

    def clip(self, picture: Picture) -> Clip:
        """Decode a picture again, and refuse it if its file has changed since it was tokenized."""
        try:
            if self._digest_of(picture.kind, picture.source) == picture.digest:
                return self._decode(picture.kind, picture.source, picture.name)
        except UnreadableError:
            pass
        if not picture.origin:
            raise InputError("vision.changed_in_chat", name=picture.name)
        raise InputError("vision.changed", file=picture.origin[0], row=picture.origin[1], name=picture.name)

    def pixels(self, picture: Picture) -> np.ndarray:
        return self._pixels(picture, self.clip(picture))

    def _digest_of(self, kind: str, source: MediaSource) -> str:
        return hashlib.sha256(f"{self.digest}{kind}{content_digest(source)}".encode()).hexdigest()[:32]


class PatchProcessor(Processor):
    """Qwen-VL's processor. An image or a video keeps its shape, and a square of merged patches is a token."""

    token_names = ("image", "video", "vision_start", "vision_end")

    @staticmethod
    def sizes_in(config: Any) -> dict[str, int]:
        vision = config.vision_config
        return {
            "patch_size": vision.patch_size,
            "merge_size": vision.spatial_merge_size,
            "temporal_patch_size": vision.temporal_patch_size,
        }

    @cached_property
    def _by_kind(self) -> dict[str, Any]:
        """Return an image processor for each kind. A video's frames go through one that has the video's options."""
        from transformers import Qwen2VLImageProcessorPil

        processors = {}
        for kind in ("image", "video"):
            stored = self.description.options(kind)
            options = {key: stored[key] for key in _PIXEL_OPTIONS if stored.get(key) is not None}
            options["size"] = dict(options["size"]) if "size" in options else None
            processors[kind] = Qwen2VLImageProcessorPil(**options, **self.description.sizes)
        return processors

    def mark(self, kind: str) -> str:
        return self._placeholders(kind, 1)

    def _placeholders(self, kind: str, length: int) -> str:
        return self.tokens["vision_start"] + self.tokens[kind] * length + self.tokens["vision_end"]

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        sizes = self.description.sizes
        depth = sizes["temporal_patch_size"]
        times = _pad_to_multiple(clip.times, depth)
        steps = len(times) // depth
        rows, columns = (side // sizes["patch_size"] for side in self._shape(kind, clip, len(times)))
        per_step = rows * columns // sizes["merge_size"] ** 2
        if kind == "video" and self.family.timestamps:
            middles = [
                (first + last) / 2 for first, last in zip(times[::depth], times[depth - 1 :: depth], strict=True)
            ]
            text = "".join(f"<{middle:.1f} seconds>{self._placeholders(kind, per_step)}" for middle in middles)
        else:
            text = self._placeholders(kind, steps * per_step)
        return [steps, rows, columns], depth / clip.frames_per_second, text

    def _shape(self, kind: str, clip: Clip, frames: int) -> tuple[int, int]:
        """Return the height and the width to which the frames are resized."""
        from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

        sizes, bounds = self.description.sizes, self._by_kind[kind].size
        side = sizes["patch_size"] * sizes["merge_size"]
        width, height = (max(side, length) for length in clip.frames[0].size)
        share = frames if kind == "video" and self.family.timestamps else 1  # Qwen3-VL bounds the whole video
        try:
            return smart_resize(height, width, side, bounds.shortest_edge / share, bounds.longest_edge / share)
        except ValueError as error:
            raise UnreadableError(first_line(error)) from error

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the patches, shape [steps * rows * columns, 3 * depth * patch_size ** 2]."""
        images, (steps, rows, columns) = self._by_kind[picture.kind], picture.grid
        size = (columns * images.patch_size, rows * images.patch_size)
        frames = [frame.resize(size, images.resample) for frame in clip.frames]
        patches = np.asarray(images(frames, do_resize=False, return_tensors="np")["pixel_values"], np.float32)
        # Each frame comes repeated through the depth of its patches, where a video has successive frames.
        depth = images.temporal_patch_size
        flat = patches.reshape(len(frames), rows * columns, 3, depth, -1)[:, :, :, 0]  # [frames, patches, 3, pixels]
        deep = np.stack(_pad_to_multiple(list(flat), depth)).reshape(steps, depth, rows * columns, 3, -1)
        return deep.transpose(0, 2, 3, 1, 4).reshape(steps * rows * columns, -1)


def _pad_to_multiple(frames: list[Any], depth: int) -> list[Any]:
    """Repeat the last frame until the number of frames is a multiple of `depth`."""
    return frames + frames[-1:] * (-len(frames) % depth)


def keep_to_one_tile(files: dict[str, dict[str, Any]], token_side: int, most_pixels: int) -> None:
    """Turn image splitting off in the processor's files, so that an export reads images as the run did."""
    side = max(1, math.isqrt(most_pixels) // token_side) * token_side
    for options in filter(None, (files.get(IMAGE_FILE), files.get(COMBINED_FILE, {}).get("image_processor"))):
        options["do_image_splitting"] = False
        if side < (options.get("max_image_size") or {}).get("longest_edge", 0):
            options.update(size={"longest_edge": side}, max_image_size={"longest_edge": side})
            files.setdefault(COMBINED_FILE, {})["image_seq_len"] = (side // token_side) ** 2


class TileProcessor(Processor):
    """SmolVLM's and Idefics3's processor. An image is some square tiles and a view of the whole.

    Each of them becomes the same number of tokens.
    """

    @staticmethod
    def sizes_in(config: Any) -> dict[str, int]:
        return {"patch_size": config.vision_config.patch_size, "merge_size": config.scale_factor}

    @cached_property
    def _images(self) -> Any:
        from transformers import Idefics3ImageProcessorPil

        return Idefics3ImageProcessorPil.from_dict(self.description.options("image"))

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        image, sizes = clip.frames[0], self.description.sizes
        _, rows, columns = self._images.get_number_of_image_patches(image.height, image.width, {})
        side = self._images.max_image_size["longest_edge"] // sizes["patch_size"] // sizes["merge_size"]
        run = self.tokens["image"] * side**2
        lines = [
            "".join(f"{_TILE_SEPARATOR}<row_{row + 1}_col_{column + 1}>{run}" for column in range(columns)) + "\n"
            for row in range(rows)
        ]
        whole = f"{_TILE_SEPARATOR}<global-img>{run}{_TILE_SEPARATOR}"
        return [rows, columns], 0.0, "".join(lines) + "\n" * bool(lines) + whole

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the tiles, shape [tiles, 3, side, side]."""
        return np.asarray(self._images([clip.frames], return_tensors="np")["pixel_values"][0], np.float32)


class Gemma3Processor(Processor):
    """Gemma 3's processor. Every image is stretched to one square, and becomes the same number of tokens."""

    token_names = ("image", "boi", "eoi")

    @staticmethod
    def sizes_in(config: Any) -> dict[str, int]:
        return {"tokens_per_image": config.mm_tokens_per_image}

    @cached_property
    def _images(self) -> Any:
        from transformers import Gemma3ImageProcessorPil

        return Gemma3ImageProcessorPil.from_dict(self.description.options("image"))

    def mark(self, kind: str) -> str:
        return self.tokens["boi"]

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        run = self.tokens["image"] * self.description.sizes["tokens_per_image"]
        return [1, 1], 0.0, f"\n\n{self.tokens['boi']}{run}{self.tokens['eoi']}\n\n"

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the image, shape [1, 3, side, side]. As in transformers, the files cannot turn on pan and scan."""
        processed = self._images(clip.frames, do_pan_and_scan=False, return_tensors="np")
        return np.asarray(processed["pixel_values"], np.float32)


class Gemma4Processor(Processor):
    """Gemma 4's processor. An image keeps its shape, and is scaled up or down to just under `max_soft_tokens`."""

    token_names = ("image", "boi", "eoi")

    @staticmethod
    def sizes_in(config: Any) -> dict[str, int]:
        vision = config.vision_config
        return {"patch_size": vision.patch_size, "pooling_kernel_size": vision.pooling_kernel_size}

    @cached_property
    def _images(self) -> Any:
        from transformers import Gemma4ImageProcessorPil

        return Gemma4ImageProcessorPil.from_dict({**self.description.options("image"), **self.description.sizes})

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        from transformers.models.gemma4.image_processing_pil_gemma4 import get_aspect_ratio_preserving_size

        image, patch_size, pooling = clip.frames[0], self._images.patch_size, self._images.pooling_kernel_size
        max_patches = self._images.max_soft_tokens * pooling**2
        shape = get_aspect_ratio_preserving_size(image.height, image.width, patch_size, max_patches, pooling)
        rows, columns = (side // patch_size for side in shape)
        run = self.tokens["image"] * (rows * columns // pooling**2)
        return [rows, columns], 0.0, self.tokens["boi"] + run + self.tokens["eoi"]

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the patches row by row and without padding, shape [rows * columns, 3 * patch_size ** 2]."""
        patches = self._images(clip.frames, do_resize=True, return_tensors="np")["pixel_values"][0]
        return np.asarray(patches[: math.prod(picture.grid)], np.float32)


class WhisperProcessor(Processor):
    """The processor of the audio models. A clip becomes the spectrograms of one or more windows.

    Its grid has for each window the number of frames that are not padding.
    """

    token_names = kinds = ("audio",)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        assert self.family.hearing
        self._hearing = self.family.hearing

    @staticmethod
    def sizes_in(config: Any) -> dict[str, int]:
        return {}

    @cached_property
    def _extractor(self) -> Any:
        from transformers import WhisperFeatureExtractor

        # Dither is random noise, which a resumed run could not repeat.
        return WhisperFeatureExtractor.from_dict({**self.description.options("audio"), "dither": 0.0})

    def mark(self, kind: str) -> str:
        return self._placeholders(1)

    def _placeholders(self, length: int) -> str:
        before, after = self._hearing.markers or ("", "")
        return before + self.tokens["audio"] * length + after

    def _decode(self, kind: str, source: MediaSource, name: str) -> Clip:
        assert isinstance(source, str)
        extractor, most_seconds = self._extractor, self._extractor.chunk_length
        if self._hearing.most_seconds:  # The model's own processor would cut a clip after this many whole windows.
            stated = self.description.files.get(COMBINED_FILE, {}).get("max_audio_len", self._hearing.most_seconds)
            most_seconds *= int(stated // extractor.chunk_length)
        rate = extractor.sampling_rate
        clip = Clip([], [], 0.0, read_sound(source, name, rate, most_seconds), rate)
        if sum(map(self._hearing.tokens, self._frames(clip))) < FEWEST_AUDIO_TOKENS:
            raise UnusableRowError("audio.too_short", name=name, seconds=f"{len(clip.samples) / rate:.2f}")
        return clip

    def _windows(self, clip: Clip) -> list[np.ndarray]:
        size = self._extractor.n_samples
        return [clip.samples[start : start + size] for start in range(0, len(clip.samples), size)]

    def _frames(self, clip: Clip) -> list[int]:
        return [math.ceil(len(window) / self._extractor.hop_length) for window in self._windows(clip)]

    def _plan(self, kind: str, clip: Clip) -> tuple[list[int], float, str]:
        frames = self._frames(clip)
        return frames, self._extractor.chunk_length, self._placeholders(sum(map(self._hearing.tokens, frames)))

    def _pixels(self, picture: Picture, clip: Clip) -> np.ndarray:
        """Return the log-mel spectrograms, shape [windows, mel bins, frames]."""
        features = self._extractor(self._windows(clip), sampling_rate=self._extractor.sampling_rate)["input_features"]
        return np.asarray(features, np.float32)


#: By a family's `scheme`.
PROCESSORS: dict[str, type[Processor]] = {
    "qwen": PatchProcessor,
    "smol": TileProcessor,
    "gemma3": Gemma3Processor,
    "gemma4": Gemma4Processor,
    "whisper": WhisperProcessor,
}
