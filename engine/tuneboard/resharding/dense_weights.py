"""A dense Llama's tensors, between Meta's names and row order and those of transformers."""

import re
from collections.abc import Iterator
from pathlib import Path

from tuneboard.messages import InputError
from tuneboard.resharding.dense_config import Dense
from tuneboard.resharding.layouts import EXTRA_STATE, is_named
from tuneboard.resharding.lazy import Lazy, Plan
from tuneboard.resharding.shards import ShardSet
from tuneboard.resharding.split import Split

EMBEDDINGS, HEAD = "model.embed_tokens.weight", "lm_head.weight"

#: Meta's module, transformers' module, and the sizes that make its weight's shape.
_OUTER = (
    ("tok_embeddings", "model.embed_tokens", ("vocabulary", "hidden")),
    ("norm", "model.norm", ("hidden",)),
    ("output", "lm_head", ("vocabulary", "hidden")),
)
_LAYER = (
    ("attention_norm", "input_layernorm", ("hidden",)),
    ("attention.wq", "self_attn.q_proj", ("queries", "hidden")),
    ("attention.wk", "self_attn.k_proj", ("keys", "hidden")),
    ("attention.wv", "self_attn.v_proj", ("keys", "hidden")),
    ("attention.wo", "self_attn.o_proj", ("hidden", "queries")),
    ("ffn_norm", "post_attention_layernorm", ("hidden",)),
    ("feed_forward.w1", "mlp.gate_proj", ("ffn", "hidden")),
    ("feed_forward.w2", "mlp.down_proj", ("hidden", "ffn")),
    ("feed_forward.w3", "mlp.up_proj", ("ffn", "hidden")),
)
#: Meta's other spellings, with the plain name of each fused part. The first that fits is taken.
_SPELLINGS = {
    r"attention\.wqkv\.layer_norm_weight": ["attention_norm.weight"],
    r"feed_forward\.(mlp\.layer_norm_weight|norm\.weight)": ["ffn_norm.weight"],
    r"attention\.wqkv\.(weight|bias)": [r"attention.wq.\1", r"attention.wk.\1", r"attention.wv.\1"],
    r"feed_forward\.(?:w13\.|mlp\.fc1_)(weight|bias)": [r"feed_forward.w1.\1", r"feed_forward.w3.\1"],
    r"feed_forward\.w13": ["feed_forward.w1.weight", "feed_forward.w3.weight"],
    r"feed_forward\.mlp\.fc([123])[._](weight|bias)": [r"feed_forward.w\1.\2"],
}
_NOT_WEIGHTS = rf"rope\.freqs|rotary_emb\.inv_freq|{EXTRA_STATE}"


def whole_and_unfused(shards: ShardSet) -> Plan:
    plan: Plan = {}
    for name, entry in shards.entries.items():
        pattern = next((pattern for pattern in _SPELLINGS if is_named(name, pattern)), None)
        names = [re.sub(f"{pattern}$", spelling, name) for spelling in _SPELLINGS[pattern]] if pattern else [name]
        for number, plain in enumerate(names):
            plan[plain] = entry.share(0, 1, number) if isinstance(entry, Split) else entry
    return plan


def rename(plan: Plan, dense: Dense, biased: set[str], to_meta: bool, source: Path) -> Plan:
    """Every tensor that the model has must be there with its shape, and no other. `biased` holds Meta's modules."""
    renamed: Plan = {}
    left = {name: value for name, value in plan.items() if not is_named(name, _NOT_WEIGHTS)}
    for meta, hf, shape in _tensors(dense, biased):
        old, new = (hf, meta) if to_meta else (meta, hf)
        renamed[new] = tensor = left.pop(old, None)
        if not isinstance(tensor, Lazy):
            raise InputError("reshard.model_lacks", path=source, name=old)
        if tensor.shape != shape:
            raise InputError("reshard.model_shape", path=source, name=old, found=[*tensor.shape], expected=[*shape])
    if left:
        raise InputError("reshard.no_place", path=source, name=next(iter(left)))
    return renamed


def reorder_rotary_rows(plan: Plan, head_size: int, to_meta: bool) -> Plan:
    """Within each head, Meta's Q and K rows interleave the rotary pairs, and transformers' hold them in two halves."""
    pairs = (-1, 2, head_size // 2) if to_meta else (-1, head_size // 2, 2)
    return {
        name: value.then(lambda rows: rows.unflatten(0, pairs).transpose(1, 2).flatten(0, 2))
        if is_named(name, r"(attention\.w[qk]|self_attn\.[qk]_proj)\.(weight|bias)")
        else value
        for name, value in plan.items()
    }


def biased_modules(family: str, attention_bias: bool, mlp_bias: bool) -> set[str]:
    modules = {meta for meta, _, _ in _LAYER}
    attention = {name for name in modules if name.startswith("attention.")}
    if family != "llama":
        return attention - {"attention.wo"} if family == "qwen2" else set()
    feed_forward = {name for name in modules if name.startswith("feed_forward.")}
    return (attention if attention_bias else set()) | (feed_forward if mlp_bias else set())


def _tensors(dense: Dense, biased: set[str]) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    sizes = {
        "vocabulary": dense.vocab_size,
        "hidden": dense.hidden_size,
        "queries": dense.num_attention_heads * dense.head_dim,
        "keys": dense.num_key_value_heads * dense.head_dim,
        "ffn": dense.intermediate_size,
    }
    for layer in range(-1, dense.num_hidden_layers):
        meta_prefix, hf_prefix = (f"layers.{layer}.", f"model.layers.{layer}.") if layer >= 0 else ("", "")
        for meta, hf, dimensions in _LAYER if layer >= 0 else _OUTER:
            shape = tuple(sizes[name] for name in dimensions)
            yield f"{meta_prefix}{meta}.weight", f"{hf_prefix}{hf}.weight", shape
            if meta in biased:
                yield f"{meta_prefix}{meta}.bias", f"{hf_prefix}{hf}.bias", shape[:1]
