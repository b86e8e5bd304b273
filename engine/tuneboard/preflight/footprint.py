"""What a model holds in memory for each parameter and each token, read from its modules on the meta device."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from peft import PeftConfig, get_peft_model
from torch import nn
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from tuneboard.config.resolve import model_location
from tuneboard.config.schema import Settings
from tuneboard.data.hub import explain_loading_errors
from tuneboard.data.tokenizer import load_config
from tuneboard.model.loading import add_lora, unwrap

#: These read the same tensor as a sibling does, and autograd keeps it once.
_SHARE_THEIR_INPUT = ("k_proj", "v_proj", "up_proj", "w3")
#: Written out in Python, so that each intermediate result is kept.
_UNFUSED_ACTIVATIONS = ("gelu_new", "gelu_fast", "gelu_python", "gelu_accurate")


@dataclass(frozen=True)
class Footprint:
    """Widths are in elements for one token, summed over the layers."""

    frozen: int
    trained: int
    #: Elements of trained matrices, of which autocast makes a narrow copy.
    trained_matrices: int
    #: Bytes of a parameter in the model's files.
    stored_size: int
    full: bool
    layers: int
    hidden: int
    vocab: int
    heads: int
    trains_head: bool
    can_checkpoint: bool
    query_width: int
    key_width: int
    mlp_width: int
    #: Of activation functions that are written out in Python.
    unfused_width: int
    rms_norm_width: int
    layer_norm_width: int
    #: Inputs of trained linear layers: each tensor once, and once for each layer that reads it.
    distinct_inputs: int
    all_inputs: int
    dropout_width: int
    attention_dropout: bool
    #: Its attention keeps a score for each pair of tokens, on any device.
    eager_attention: bool

    def bytes_per_token(self, size: int, length: int, cuda: bool) -> float:
        """What autograd keeps for a token of a sequence this long, with `size` bytes to the compute type."""
        stream = 4 if self.full else size
        # Flash attention gets a key head for each query head. The CPU's kernel keeps its output beside the joined one.
        attention = 3 * self.query_width + (0 if cuda else 2 * self.key_width - self.query_width)
        copies_inputs = (self.full and size < 4) or self.dropout_width
        inputs = self.all_inputs if copies_inputs else self.distinct_inputs
        # CUDA's autocast runs layer norms and powers in fp32.
        norms = self.rms_norm_width * (4 + stream * self.full) + self.layer_norm_width * (4 if cuda else stream)
        mlp = size * self.mlp_width + 3 * self.unfused_width * (4 if cuda else size)
        masks = self.dropout_width * (1 if cuda else size)
        return size * (attention + inputs) + mlp + norms + masks + self.score_bytes(length, cuda)

    def score_bytes(self, length: int, cuda: bool) -> int:
        """The part of that which grows with the length. The CPU's fused attention has no dropout."""
        copies = 3 if self.attention_dropout and not cuda else 2 * self.eager_attention
        return 4 * copies * self.layers * self.heads * length


def measure(settings: Settings) -> Footprint:
    stored = load_config(settings)
    stored_size = getattr(stored.dtype, "itemsize", 4)
    model = _empty_model(settings, stored)
    config, head = unwrap(model).config.get_text_config(), unwrap(model).get_output_embeddings()
    layers, hidden = config.num_hidden_layers, config.hidden_size
    heads = _first(config, "num_attention_heads") or 1
    head_width = _first(config, "head_dim") or hidden // heads
    key_heads = _first(config, "num_key_value_heads") or heads
    activation = _first(config, "hidden_act", "hidden_activation", "activation_function")
    repeats = {"q_norm": heads, "k_norm": key_heads}

    norms = {True: 0, False: 0}
    distinct_inputs = all_inputs = dropout_width = 0
    for name, module in model.named_modules():
        leaf, kind = name.rpartition(".")[2], type(module).__name__
        if kind.endswith("Norm"):
            width = module.weight.numel() if getattr(module, "weight", None) is not None else hidden
            norms["RMS" in kind] += width * (repeats.get(leaf, 1) if width == head_width else 1)
        elif type(module) is nn.Dropout and module.p and "lora" not in name and "attn_drop" not in leaf:
            dropout_width += hidden
        elif module is not head and "lora_" not in name and (width := _trained_input(module)):
            all_inputs += width
            distinct_inputs += 0 if leaf in _SHARE_THEIR_INPUT else width
            dropout_width += width if settings.lora_dropout and hasattr(module, "lora_A") else 0

    parameters = list(model.parameters())
    embeddings = unwrap(model).get_input_embeddings()
    lookups = sum(p.numel() for p in embeddings.parameters() if p.requires_grad and p is not head.weight)
    return Footprint(
        frozen=sum(p.numel() for p in parameters if not p.requires_grad),
        trained=sum(p.numel() for p in parameters if p.requires_grad),
        trained_matrices=sum(p.numel() for p in parameters if p.requires_grad and p.ndim > 1) - lookups,
        stored_size=stored_size,
        full=settings.finetuning_type == "full",
        layers=layers,
        hidden=hidden,
        vocab=config.vocab_size,
        heads=heads,
        trains_head=any(p.requires_grad for p in head.parameters()),
        can_checkpoint=bool(unwrap(model).supports_gradient_checkpointing),
        query_width=layers * heads * head_width,
        key_width=layers * key_heads * head_width,
        mlp_width=layers * _mlp_width(config, [name for name, _ in model.named_parameters()]),
        unfused_width=layers * _inner_width(config) * (activation in _UNFUSED_ACTIVATIONS),
        rms_norm_width=norms[True],
        layer_norm_width=norms[False],
        distinct_inputs=distinct_inputs,
        all_inputs=all_inputs,
        dropout_width=dropout_width,
        attention_dropout=bool(_first(config, "attention_dropout", "attn_pdrop")),
        eager_attention=bool(_first(config, "attn_logit_softcapping")) or config._attn_implementation == "eager",
    )


def _empty_model(settings: Settings, config: Any) -> Any:
    adapter = settings.adapter_name_or_path
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        with explain_loading_errors(settings.model_name_or_path or ""):
            model = AutoModelForCausalLM.from_config(config, trust_remote_code=settings.trust_remote_code)
        if settings.finetuning_type == "full":
            return model
        if not adapter:
            return add_lora(model, settings)
        with explain_loading_errors(adapter):
            own = PeftConfig.from_pretrained(model_location(adapter, "adapter_config.json"))
            own.inference_mode = False
            return get_peft_model(model, own)


def _trained_input(module: Any) -> int:
    if hasattr(module, "lora_A"):
        return int(getattr(module, "in_features", 0))
    if isinstance(module, nn.Linear | Conv1D) and module.weight.requires_grad:
        return int(module.weight.shape[0 if isinstance(module, Conv1D) else 1])
    return 0


def _mlp_width(config: Any, parameter_names: list[str]) -> int:
    """What one layer's feed-forward block keeps, besides the inputs of its trained linear layers."""
    width = _inner_width(config)
    if experts := _first(config, "num_experts_per_tok"):
        routed = 4 * (_first(config, "moe_intermediate_size") or width) + 3 * config.hidden_size
        return int(experts * routed + 3 * (_first(config, "shared_expert_intermediate_size") or 0))
    gated = any(part in name for name in parameter_names for part in ("gate_proj", "gate_up_proj", ".w3."))
    return int(width * (1 + 2 * gated))


def _inner_width(config: Any) -> int:
    return int(_first(config, "intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size") or 4 * config.hidden_size)


def _first(config: Any, *names: str) -> Any:
    """Where a value is given for each layer, the largest."""
    value = next(filter(None, (getattr(config, name, None) for name in names)), None)
    return max(value) if isinstance(value, list | tuple) else value
