"""This process's part of a Megatron GPTModel that computes what a transformers model does."""

from functools import partial
from typing import Any

import torch
from megatron.core import parallel_state, tensor_parallel
from megatron.core.extensions import transformer_engine
from megatron.core.fp8_utils import get_fp8_context
from megatron.core.models.gpt import GPTModel
from megatron.core.packed_seq_params import PackedSeqParams
from megatron.core.transformer.transformer_config import TransformerConfig
from torch import Tensor, nn

from tuneboard.backends.megatron import names, vision
from tuneboard.backends.megatron.copies import Copies
from tuneboard.backends.megatron.experts import Mixture, attach_routing, detach_routing
from tuneboard.backends.megatron.layers import block_specs
from tuneboard.backends.megatron.lora import add_lora
from tuneboard.backends.megatron.packing import Placement, cumulative
from tuneboard.backends.megatron.supported import (
    count_experts,
    fp8_refusal,
    has_transformer_engine,
    head_width,
    sparse_layers,
    windowed_layers,
)
from tuneboard.config.schema import Settings
from tuneboard.config.sections.execution import MegatronSection
from tuneboard.model import reward
from tuneboard.model.moe_aux_loss import has_moe_aux_loss
from tuneboard.model.scorer import TokenScorer

_FP8_CAPABILITY = (8, 9)


class PipelineStage(GPTModel):
    """One stage of the pipeline, with zero weights. The last one stops before the head, which forward.py applies."""

    def __init__(self, scorer: TokenScorer, settings: Settings) -> None:
        """Build it like the scorer's model, of which no weight is read."""
        original, dtype, device = scorer.model, scorer.dtype, scorer.device
        text = original.config.get_text_config()
        # Transformer Engine has no packed attention in fp32.
        use_transformer_engine = device.type == "cuda" and dtype == torch.bfloat16 and has_transformer_engine()
        has_fp8 = use_transformer_engine and torch.cuda.get_device_capability(device) >= _FP8_CAPABILITY
        if settings.fp8 and not has_fp8:
            raise fp8_refusal()
        rotary = type(names.language_model(original).rotary_emb)(text)
        locations = names.find_locations(original, settings.tensor_model_parallel_size)
        config = _megatron_config(text, locations, settings, dtype, device, rotary.attention_scaling)
        count = text.num_hidden_layers // settings.pipeline_model_parallel_size
        first = parallel_state.get_pipeline_model_parallel_rank() * count
        layers, mtp_layers = block_specs(config, sparse_layers(text)[first : first + count], use_transformer_engine)
        vocab, last = text.vocab_size, parallel_state.is_pipeline_last_stage()
        super().__init__(
            config,
            layers,
            vocab_size=vocab + -vocab % config.tensor_model_parallel_size,
            max_sequence_length=text.max_position_embeddings,
            pre_process=parallel_state.is_pipeline_first_stage(),
            post_process=last,
            position_embedding_type="rope",
            mtp_block_spec=mtp_layers if last else None,
        )
        self.device, self.locations = device, locations
        #: Rows after these are there only so that the tensor-parallel size divides the vocabulary.
        self.real_vocab_size = vocab
        self.rotary_pos_emb.inv_freq = rotary.inv_freq.detach().to(device)
        self._original_angles = partial(vision.rotary_angles, rotary)
        #: The number of experts, if the run has a load-balancing loss.
        self._balanced = count_experts(text) * bool(settings.moe_aux_loss_coef and has_moe_aux_loss(original))
        self._recomputes = False
        self.value_head = None
        value_head = getattr(original, reward.HEAD, None)
        if last and value_head is not None:
            self.value_head = nn.Linear(config.hidden_size, 1, value_head.bias is not None, dtype=dtype)
            del self.output_layer
        if hasattr(self, "embedding"):
            self._padding_id = original.get_input_embeddings().padding_idx
            self.embedding.register_forward_hook(self._freeze_padding_row, with_kwargs=True)
            if last and names.is_tied(original):
                self.output_layer.weight = self.embedding.word_embeddings.weight
        self.tower: Any = None
        self.copies = Copies(scorer, locations, settings.expert_model_parallel_size)
        self._add_copies(scorer)
        for parameter in self.to(device).parameters():
            parameter.detach().zero_()

    def set_checkpointing(self) -> None:
        """Turn gradient checkpointing on for every layer."""
        self._recomputes = True

    def setup_embeddings_and_output_layer(self) -> None:
        """Do nothing. Megatron would copy the embedding to the last stage, but both copies are loaded later."""

    def parameters_by_first_use(self) -> list[tuple[nn.Module, list[nn.Parameter]]]:
        """Return modules in the order in which they are called, each with the parameters that it is first to need."""
        early = (
            [*(self.tower.parameters() if self.tower else ()), *self.embedding.parameters()] if self.pre_process else []
        )
        uses = [(self, early), *((layer, list(layer.parameters())) for layer in self.decoder.layers)]
        seen = {parameter for _, parameters in uses for parameter in parameters}
        late = [parameter for parameter in self.parameters() if parameter not in seen]
        return [*uses, (self.decoder.final_layernorm, late)] if self.post_process else uses

    def forward(
        self, ids: Tensor, placement: Placement, pictures: vision.Pictures | None
    ) -> tuple[Tensor, Tensor | None]:
        """Run the stage on flat token ids. Return hidden states, [depths x positions, sequences, hidden].

        In training with a load-balancing loss, the last stage also returns the routing of all layers. Megatron's own
        loop over the layers could neither collect that nor add pictures between them, once layers are recomputed.
        """
        input_ids, balances = placement.pack(ids), self.training and self._balanced
        routing = torch.zeros(2, self._balanced, device=ids.device)
        added: list[Tensor] = []
        if self.pre_process:
            hidden = self.embedding(input_ids=input_ids, position_ids=placement.positions)
            if pictures:
                hidden, *added = self._with_pictures(hidden, pictures, placement)
            if self.training and self._recomputes and not hidden.requires_grad:
                hidden = hidden.detach().requires_grad_()  # or a recomputed layer would have no backward pass
        elif balances:
            hidden, routing = detach_routing(self.decoder.input_tensor, self._balanced)
        else:
            hidden = self.decoder.input_tensor

        if pictures and pictures.positions is not None:
            angles = self._original_angles(pictures.positions, placement)
        else:
            angles = self.rotary_pos_emb(max(placement.padded_lengths), packed_seq=placement.packed)
        packing = _packed_seq_params(placement.padded_lengths, ids.device) if placement.packed else None
        inputs = {"attention_mask": None, "rotary_pos_emb": angles, "packed_seq_params": packing}
        padding = self._own_tokens(~placement.pack(torch.ones_like(ids, dtype=torch.bool)).T) if balances else None
        for number, layer in enumerate(self.decoder.layers):
            hidden, *routed = self._run_layer(layer, hidden, inputs, padding)
            routing = sum(routed, routing)
            if number < len(added):
                hidden = hidden + added[number]

        if not self.post_process:
            return attach_routing(hidden, routing) if balances else hidden, None
        hidden = self.decoder.final_layernorm(hidden)
        if self.mtp_process and self.training:
            hidden = self.mtp(input_ids, placement.positions, hidden, embedding=self.embedding, **inputs)
        return hidden, routing if balances else None

    def _run_layer(self, layer: Any, hidden: Tensor, inputs: dict[str, Any], padding: Tensor | None) -> Any:
        """Return the layer's output, and also its routing if it has experts and is told where the padding is."""
        padding = padding if isinstance(layer.mlp, Mixture) else None

        def run(hidden: Tensor) -> tuple[Tensor, ...]:
            with get_fp8_context(self.config, layer.layer_number - 1):
                output, _ = layer(hidden_states=hidden, padding_mask=padding, **inputs)
            return (output,) if padding is None else (output, layer.mlp.take_routing())

        if not (self.training and self._recomputes):
            return run(hidden)
        if self.config.fp8:
            tracker = tensor_parallel.get_cuda_rng_tracker
            return transformer_engine.te_checkpoint(run, False, tracker, self.tp_group, hidden)
        return tensor_parallel.checkpoint(run, False, hidden)

    def _add_copies(self, scorer: TokenScorer) -> None:
        """Add this stage's mixtures of experts, LoRA factors and vision tower."""
        original, sequence_parallel = scorer.model, self.config.sequence_parallel
        layers = {f"decoder.layers.{layer.layer_number - 1}": layer for layer in self.decoder.layers}
        experts, fast_layers = count_experts(original.config.get_text_config()), scorer.fast_layers.in_use
        with scorer.fast_layers.set_aside():
            for plain, name in names.copied_modules(original).items():
                layer = layers.get(plain.replace("model.", "decoder.").removesuffix(".mlp"))
                if layer:
                    layer.mlp = Mixture(
                        self.copies.of(original.get_submodule(name)), experts, sequence_parallel, fast_layers
                    )
                elif plain == names.TOWER and self.pre_process:
                    self.tower = self.copies.of(original.get_submodule(name))
                    # Megatron exchanges parameters in the order in which they are listed, so the tower goes first.
                    self._modules.update({key: self._modules.pop(key) for key in list(self._modules) if key != "tower"})
        for name, adapted in names.adapted_layers(original).items():
            location = self.locations[f"{name}.base_layer.weight"]
            *layer_name, block, linear, _ = str(location.target).split(".")
            layer = layers.get(".".join(layer_name))
            if layer:
                add_lora(layer.get_submodule(f"{block}.{linear}"), adapted, location, self.copies, sequence_parallel)

    def _with_pictures(self, embedded: Tensor, pictures: vision.Pictures, placement: Placement) -> list[Tensor]:
        """Return the embeddings with the tower's features at the placeholders, and what to add after each layer.

        Every rank runs the whole tower, and takes from it the features, and so the gradient, of its own tokens.
        """
        numbers = placement.pack(pictures.numbers).T
        own, placed = self._own_tokens(numbers), []
        for features in vision.run_tower(self.tower, pictures):
            values = nn.functional.embedding(own, nn.functional.pad(features, (0, 0, 1, 0)), padding_idx=0)
            if not self.config.sequence_parallel:
                values = tensor_parallel.gather_from_sequence_parallel_region(values, tensor_parallel_output_grad=False)
            placed.append(values)
        is_picture = (own if self.config.sequence_parallel else numbers) > 0
        return [torch.where(is_picture[..., None], placed[0], embedded).contiguous(), *placed[1:]]

    def _own_tokens(self, values: Tensor) -> Tensor:
        """Return the positions of [positions, sequences] that sequence parallelism gives this rank."""
        return values.chunk(self.tp_group.size())[self.tp_group.rank()].contiguous()

    def _freeze_padding_row(self, _: nn.Module, __: Any, inputs: dict[str, Tensor], embedded: Tensor) -> Tensor:
        """Give the pad token's embedding no gradient, as transformers does, even where it is also the end token."""
        if self._padding_id is None:
            return embedded
        is_padding = (self._padding_id == inputs["input_ids"].T)[..., None]
        if self.config.sequence_parallel:
            is_padding = self._own_tokens(is_padding)
        return torch.where(is_padding, embedded.detach(), embedded).contiguous()


def _packed_seq_params(padded_lengths: list[int], device: torch.device) -> PackedSeqParams:
    """Count padding as part of its sequence. It comes last, where causal attention hides it from every real token."""
    cu_seqlens, longest = cumulative(padded_lengths, device), max(padded_lengths)
    return PackedSeqParams("thd", cu_seqlens, cu_seqlens, cu_seqlens, cu_seqlens, longest, longest)


def _megatron_config(
    config: Any,
    locations: dict[str, names.Location],
    settings: MegatronSection,
    dtype: torch.dtype,
    device: torch.device,
    rotary_scale: float,
) -> TransformerConfig:
    windowed = windowed_layers(config)

    def has(*endings: str) -> bool:
        return any(str(location.target).endswith(endings) for location in locations.values())

    return TransformerConfig(
        num_layers=config.num_hidden_layers,
        hidden_size=config.hidden_size,
        ffn_hidden_size=config.intermediate_size,
        num_attention_heads=config.num_attention_heads,
        num_query_groups=config.num_key_value_heads,
        kv_channels=head_width(config),
        # YaRN lengthens both queries and keys.
        softmax_scale=rotary_scale**2 * head_width(config) ** -0.5,
        window_size=(config.sliding_window - 1, 0) if any(windowed) else None,
        window_attn_skip_freq=windowed + windowed[-1:] * settings.mtp_num_layers,
        normalization="RMSNorm",
        layernorm_epsilon=config.rms_norm_eps,
        qk_layernorm=has("q_layernorm.weight"),
        gated_linear_unit=True,
        activation_func=nn.functional.silu,
        add_qkv_bias=has("linear_qkv.bias"),
        # One switch gives every linear layer a bias. Those that the original lacks stay zero.
        add_bias_linear=has("linear_proj.bias", "linear_fc2.bias"),
        hidden_dropout=0.0,
        attention_dropout=0.0,
        mtp_num_layers=settings.mtp_num_layers or None,
        tensor_model_parallel_size=settings.tensor_model_parallel_size,
        pipeline_model_parallel_size=settings.pipeline_model_parallel_size,
        context_parallel_size=settings.context_parallel_size,
        sequence_parallel=settings.sequence_parallel,
        variable_seq_lengths=True,
        moe_token_dispatcher_type="alltoall",  # the default refuses variable lengths, even where it goes unused
        calculate_per_token_loss=True,  # the schedules then leave the loss as it is given
        params_dtype=dtype,
        pipeline_dtype=dtype,
        bf16=dtype == torch.bfloat16,
        fp8="hybrid" if settings.fp8 else None,
        fp8_recipe="tensorwise",  # scales come from the tensors at hand, so a checkpoint needs no history of them
        perform_initialization=False,
        use_cpu_initialization=device.type == "cpu",
    )
