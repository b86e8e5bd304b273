"""Counts, from their shapes, the memory that feed-forward blocks, experts, recurrent layers and towers need.

The counts follow transformers' PyTorch code. The pre-flight builds its estimate from them. The memory budget measures
what is saved for backward, and takes from here only what comes and goes in between.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from peft.tuners.lora import ParamWrapper
from torch import nn

from tuneboard.data.media.processors import family_of
from tuneboard.data.tokens import Picture
from tuneboard.model.kernels.experts import experts_forward
from tuneboard.model.kernels.fused_layers import is_plain_lora, mlp_forward, mlp_layers
from tuneboard.model.structure import config_value

#: The gradients that flow through a layer, as a share of what the layer has saved.
BACKWARD_SHARE = 0.25
#: The share of a layer's activations that backward has freed by the time that it reaches the delta rule.
FREED_BEFORE_DELTA_RULE = 0.7


class Saved(NamedTuple):
    """The elements that are saved for each token, in the compute type and in fp32."""

    width: int = 0
    fp32_width: int = 0

    def size(self, itemsize: int) -> int:
        return itemsize * self.width + 4 * self.fp32_width


def saved_inside(modules: Collection[nn.Module], config: Any, layers: int, full: bool) -> Saved:
    """Return what these modules save besides the inputs of trained linear layers. `full` means fp32 weights."""
    adapted = {module.get_base_layer() for module in modules if isinstance(module, ParamWrapper)}
    blocks = [_feed_forward(module) or _experts(module, config, module in adapted, full) for module in modules]
    mixers = [_token_mixer(module, config) for module in modules]
    if not any(blocks) and not any(map(is_state_space, modules)):  # an older family, with names of its own
        blocks = [Saved(layers * feed_forward_width(config))]
    return Saved(*map(sum, zip(*filter(None, blocks + mixers), strict=True)))


def recomputed_width(module: Any) -> int:
    """Return the elements per token that a fused MLP does not save, and computes again in backward."""
    if not mlp_forward(module):
        return 0
    down = mlp_layers(module)[-1]
    return down.in_features * (2 if is_plain_lora(down) or down.weight.requires_grad else 1)


def passing_width(modules: Iterable[Any], config: Any, fused: bool) -> Saved:
    """Return the most that one of these modules holds for a moment, beyond `BACKWARD_SHARE` of what it saves."""

    def passing(module: Any) -> Saved:
        if is_state_space(module) and module.A_log.ndim == 2:  # each step of Mamba's scan has a gradient for all steps
            return Saved(0, 3 * module.A_log.numel())
        drops_out = any(isinstance(child, nn.Dropout) for child in getattr(module, "lora_dropout", {}).values())
        if drops_out and not (fused and is_plain_lora(module)):
            return Saved(0, module.in_features)  # peft drops out in fp32
        if fused and mlp_forward(module):  # its product, and the gradients of that and of its two factors
            return Saved(3 * mlp_layers(module)[-1].in_features)
        if fused and isinstance(getattr(module, "down_proj", None), nn.Parameter) and experts_forward(module):
            hidden = config.hidden_size
            return Saved((2 * hidden + 4 * module.down_proj.shape[1:].numel() // hidden) * _experts_per_token(config))
        return Saved()

    return max(map(passing, modules), key=sum)


def feed_forward_width(config: Any) -> int:
    names = ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size")
    return int(config_value(config, *names) or 4 * config.hidden_size)


def is_state_space(module: nn.Module) -> bool:
    return hasattr(module, "A_log") and hasattr(module, "ssm_state_size")


def _feed_forward(module: Any) -> Saved | None:
    children = dict(module.named_children())
    down: Any = children.get("down_proj") or children.get("w2") or children.get("output_linear")
    if not hasattr(down, "in_features"):
        return None
    is_gated = children.keys() & {"gate_proj", "gate_up_proj", "w3", "input_linear"}
    return Saved(down.in_features * (3 if is_gated else 1))


def _experts(module: Any, config: Any, is_adapted: bool, full: bool) -> Saved | None:
    down = getattr(module, "down_proj", None)
    if not isinstance(down, nn.Parameter) or down.ndim != 3:
        return None
    hidden = config.hidden_size
    width = down[0].numel() // hidden
    if experts_forward(module):  # It saves the first product's output, and the second's if a bias or a norm follows it.
        saved = width * (1 + module.has_gate) + hidden * (module.has_bias + 2 * module.has_post_expert_norm)
        return Saved(saved * _experts_per_token(config), len(down))
    # gpt-oss clamps and shifts the two halves, and saves each step.
    saved = hidden * (1 if is_adapted else 2) + width * (6 if hasattr(module, "limit") else 3)
    if is_adapted or down.requires_grad:
        saved += hidden + width
    routed = saved * _experts_per_token(config)
    # Autocast does not reach grouped products, which take the type of their weights. The router's softmax is in fp32.
    return Saved(0, routed + len(down)) if full and down.requires_grad else Saved(routed, len(down))


def _experts_per_token(config: Any) -> int:
    return config_value(config, "num_experts_per_tok", "top_k_experts") or 1


def _token_mixer(module: Any, config: Any) -> Saved | None:
    kind = type(module).__name__
    if kind.endswith("ShortConv"):
        return Saved(5 * config.hidden_size)
    if kind.endswith("GatedDeltaNet"):  # the convolution and the gated norm, around the delta rule itself
        values = module.num_v_heads * module.head_v_dim
        return Saved(3 * (2 * module.num_k_heads * module.head_k_dim + values) + values, 3 * values)
    if kind.endswith("Attention") and config_value(config, "linear_num_value_heads"):  # its output is gated
        return Saved(2 * config.num_attention_heads * config.head_dim)
    if not is_state_space(module):
        return None
    inner, state = module.intermediate_size, module.ssm_state_size
    if module.A_log.ndim == 2:  # Mamba's scan keeps every token's state, decay and input
        return Saved(inner * (state + 8), inner * (3 * state + 2))
    # Mamba-2 is attention within each chunk, and keeps a state for each.
    heads, chunk = len(module.A_log), module.chunk_size
    return Saved(
        heads * (2 * chunk + 4 * state) + inner * (7 + 2 * state // chunk), heads * (chunk + state) + 6 * inner
    )


@dataclass(frozen=True)
class Tower:
    """Counts a vision or audio tower's elements for each placeholder token, which stands for several positions."""

    layers: int = 0
    layer_input: int = 0
    #: What a layer that trains saves.
    layer: int = 0
    #: The most that a frozen tower holds at once. It is done before the language model has saved anything.
    frozen: Saved = field(default_factory=Saved)
    #: The patches, or the positions of audio, that make one token.
    positions: int = 0
    #: The tokens in a window of audio. The tower works on all of them, however short the clip is.
    window: int = 0

    def tokens(self, pictures: Iterable[Picture]) -> int:
        """Return how many tokens the tower works on."""
        return sum(self.window * len(picture.grid) or picture.end - picture.start for picture in pictures)

    @classmethod
    def of(cls, config: Any) -> "Tower":
        family = family_of(config)
        if family and family.hearing:
            return cls._for_audio(config.audio_config, family.hearing.merge_size)
        vision = getattr(config, "vision_config", None)
        if not vision:
            return cls()
        side = config_value(vision, "spatial_merge_size", "pooling_kernel_size") or config_value(config, "scale_factor")
        patches = (side or 1) ** 2
        if config_value(config, "mm_tokens_per_image"):
            patches = (vision.image_size // vision.patch_size) ** 2 // config.mm_tokens_per_image
        hidden = patches * (config_value(vision, "embed_dim", "hidden_size") or 0)
        inner = patches * (config_value(vision, "intermediate_size") or 0) or 4 * hidden
        frames = config_value(vision, "temporal_patch_size") or 1
        pixels = patches * 3 * frames * (config_value(vision, "patch_size") or 0) ** 2
        layers = config_value(vision, "depth", "num_hidden_layers") or 1
        moments = [Saved(5 * hidden + 2 * inner + pixels, pixels)]
        if config_value(vision, "spatial_merge_size"):  # Qwen's towers rotate queries and keys in fp32
            moments.append(Saved(5 * hidden + pixels, 7 * hidden + pixels))
        return cls(layers, hidden, 10 * hidden + 3 * inner, max(moments, key=lambda moment: moment.size(2)), patches)

    @classmethod
    def _for_audio(cls, audio: Any, positions: int) -> "Tower":
        length = config_value(audio, "max_source_positions", "max_position_embeddings")
        hidden, inner = positions * audio.hidden_size, positions * audio.intermediate_size
        spectrogram = positions * 2 * audio.num_mel_bins
        mask = positions * length if hasattr(audio, "max_source_positions") else 0  # GLM-ASR attends to its padding
        frozen = Saved(5 * hidden + 2 * inner + spectrogram + mask, spectrogram)
        layer = 10 * hidden + 2 * inner + mask
        return cls(audio.num_hidden_layers, hidden, layer, frozen, positions, length // positions)
