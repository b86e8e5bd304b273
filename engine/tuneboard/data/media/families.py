"""The model families that take images. Any other model is trained on text, whatever else it could see."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    #: Modules, by their names in the transformers model. The projector may lie inside the tower.
    tower: str
    projector: str
    language_model: str
    #: An image is cut into tiles of one size. Otherwise it is a grid of patches, whose tokens have 3-D positions.
    tiled: bool = False
    #: A video's time is written out before each pair of frames, and is not part of the positions.
    timestamps: bool = False


_QWEN = ("model.visual", "model.visual.merger", "model.language_model")
_SMOL = ("model.vision_model", "model.connector", "model.text_model")
#: By `model_type`.
FAMILIES = {
    "idefics3": Family(*_SMOL, tiled=True),
    "smolvlm": Family(*_SMOL, tiled=True),
    "qwen2_vl": Family(*_QWEN),
    "qwen2_5_vl": Family(*_QWEN),
    "qwen3_vl": Family(*_QWEN, timestamps=True),
    "qwen3_vl_moe": Family(*_QWEN, timestamps=True),
}
