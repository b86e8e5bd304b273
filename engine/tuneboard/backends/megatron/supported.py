"""Checks, from its config alone, that Megatron reproduces a model exactly and can divide it as asked."""

from importlib.util import find_spec
from typing import Any

from tuneboard.config.schema import Settings
from tuneboard.extras import package_command
from tuneboard.messages import InputError

_VISION = ("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe")
FAMILIES = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", *_VISION)
#: The other kinds change their frequencies with the length of the input.
_FIXED_ROPES = ("default", "linear", "llama3", "yarn")
#: FP8 matrix products take only widths that are a multiple of this.
FP8_MULTIPLE = 16


def check_model(config: Any, settings: Settings) -> None:
    if config.model_type not in FAMILIES:
        raise InputError("megatron.family", family=config.model_type, families=", ".join(FAMILIES))
    text = config.get_text_config()
    _check_features(config)
    _check_sizes(text, settings)
    if settings.expert_model_parallel_size > 1 and not count_experts(text):
        raise InputError("megatron.no_experts")
    if settings.mtp_num_layers and (count_experts(text) or config.model_type in _VISION):
        raise InputError("megatron.only_dense_text", key="mtp_num_layers")
    # Qwen3-VL adds features of the tower after each of its first layers, and the tower is in the first stage.
    fed_layers = len(getattr(getattr(config, "vision_config", None), "deepstack_visual_indexes", ()))
    if text.num_hidden_layers // settings.pipeline_model_parallel_size < min(fed_layers, text.num_hidden_layers):
        raise InputError("megatron.short_stage", layers=fed_layers)
    if settings.fp8 and not has_transformer_engine():
        raise fp8_refusal()


def has_transformer_engine() -> bool:
    return find_spec("transformer_engine") is not None


def head_width(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def count_experts(config: Any) -> int:
    """Return the number of experts in a layer, which is 0 for a dense model."""
    return getattr(config, "num_local_experts", None) or getattr(config, "num_experts", 0)


def sparse_layers(config: Any) -> list[bool]:
    """Return for each layer whether it has experts in place of an MLP."""
    dense, every = getattr(config, "mlp_only_layers", None) or (), getattr(config, "decoder_sparse_step", 1)
    layers = range(config.num_hidden_layers)
    return [count_experts(config) > 0 and layer not in dense and (layer + 1) % every == 0 for layer in layers]


def windowed_layers(config: Any) -> list[bool]:
    """Return for each layer whether it looks only `config.sliding_window` tokens back."""
    if config.model_type in ("qwen2", "qwen3", "qwen2_vl_text", "qwen2_5_vl_text"):
        return [kind == "sliding_attention" for kind in config.layer_types]
    has_window = config.model_type in ("mistral", "mixtral", "qwen3_moe") and config.sliding_window is not None
    return [has_window] * config.num_hidden_layers


def _check_features(whole_config: Any) -> None:
    config = whole_config.get_text_config()
    rope = config.rope_parameters
    features = {
        "hidden_act": (config.hidden_act, ("silu", "swish")),
        "attention_dropout": (config.attention_dropout, (0,)),
        "rope_type": (rope["rope_type"], _FIXED_ROPES),
        "partial_rotary_factor": (rope.get("partial_rotary_factor", 1), (1,)),
        "is_causal": (getattr(config, "is_causal", True), (True,)),
        "router_jitter_noise": (getattr(config, "router_jitter_noise", 0), (0,)),
        "quantization_config": (getattr(whole_config, "quantization_config", None), (None,)),
    }
    for key, (value, reproduced) in features.items():
        if value not in reproduced:
            raise InputError("megatron.feature", key=key, value=value)


def _check_sizes(config: Any, settings: Settings) -> None:
    ranks, groups = settings.tensor_model_parallel_size, config.num_key_value_heads
    fused_rows = (config.num_attention_heads + 2 * groups) * head_width(config)
    mlp_width = 0 if all(sparse_layers(config)) else config.intermediate_size
    by_tensor = {
        "num_attention_heads": config.num_attention_heads,
        # With more ranks than key heads, neighbouring ranks share one.
        "num_key_value_heads": groups if ranks % groups else 0,
        "intermediate_size": mlp_width,
        "q_proj + k_proj + v_proj": fused_rows,
        "hidden_size": config.hidden_size if settings.mtp_num_layers else 0,
    }
    divided = {
        "tensor_model_parallel_size": by_tensor,
        "pipeline_model_parallel_size": {"num_hidden_layers": config.num_hidden_layers},
        "expert_model_parallel_size": {"num_experts": count_experts(config)},
    }
    for key, sizes in divided.items():
        for name, size in sizes.items():
            if size % getattr(settings, key):
                raise InputError(
                    "megatron.does_not_divide", key=key, value=getattr(settings, key), name=name, size=size
                )
    if settings.fp8:
        split = (fused_rows, config.num_attention_heads * head_width(config), mlp_width)
        for width in (config.hidden_size, *(size // ranks for size in split)):
            if width % FP8_MULTIPLE:
                raise InputError("megatron.fp8_width", width=width, multiple=FP8_MULTIPLE)


def fp8_refusal() -> InputError:
    return InputError("megatron.fp8_needs", command=package_command("transformer-engine[pytorch]"))
