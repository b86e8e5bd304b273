"""The model's forward for training and evaluation: a micro-batch in, named outputs for each trained token out."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.data.tokens import Tokens
from tuneboard.model import reward
from tuneboard.model.hardware import keep_freed_memory
from tuneboard.model.kernels import attention
from tuneboard.model.kernels.chunked_cross_entropy import (
    LazyLogits,
    LogitTransform,
    token_divergences,
    token_entropies,
    token_log_probs,
)
from tuneboard.model.kernels.fused_layers import FastLayers
from tuneboard.model.kernels.hybrid_layers import teach_packing
from tuneboard.model.loading import unwrap
from tuneboard.model.regularization import NoDropout, apply_oft_dropout
from tuneboard.model.value_head import VALUE_HEAD
from tuneboard.model.vision import VisionInputs, processor_inputs, sees_images

#: `logprobs` is the log-probability of each trained token, and `rewards` the reward of the text up to it.
#: `values` is the value head's output for the text before the token, and `divergences` says how far the distribution
#: from which the token is drawn lies from a teacher's. `entropies` is that distribution's entropy among its likeliest
#: tokens, and has no gradient.
OutputName = Literal["logprobs", "rewards", "values", "divergences", "entropies", "balance"]
_ENTROPY_CANDIDATES = 20
#: Each has shape [trained tokens], in fp32, in the order of `batch.targets`.
#: Only `balance` is one number: the load-balancing loss, which a back end adds if it runs a model of its own.
#: A plain dict, because DDP, FSDP2 and DeepSpeed look for the tensors in what a module returns.
TokenOutputs = dict[OutputName, Tensor]


@dataclass(frozen=True)
class Teacher:
    """What a model's `divergences` are measured against. It is no module, so that no back end takes it for trained."""

    logits: Callable[[Batch], LazyLogits]
    beta: float


class TokenScorer(nn.Module):
    """Wraps a language model, and computes log-probabilities without holding the logits of a whole micro-batch.

    The head runs inside this module's forward, so a back end that wraps the module also covers the head's parameters.
    If the sequences have the extra `temperature`, the logits are divided by it.
    """

    #: The output that `plain_output` gives, and that the parity check compares.
    output: OutputName = "logprobs"

    def __init__(self, model: Any, dtype: torch.dtype, device: torch.device | None = None) -> None:
        super().__init__()
        self.model = model
        self.config = unwrap(model).config
        self.dtype = dtype
        #: Where it computes. Offloaded or sharded weights may be held elsewhere.
        self.device = device or next(model.parameters()).device
        #: Whether the chunked cross-entropy takes the place of the model's head.
        self.fused_head = True
        self.fast_layers = FastLayers(model)
        teach_packing(model)
        #: Set by a back end that needs no hook to see the head's gradient, which can then be added to in place.
        self.accumulates_head_gradient = False
        #: Set by sharded back ends, under which every micro-batch must use every module, with images or without.
        self.in_lockstep = False
        #: Further arguments for the model's forward in training mode.
        self.training_inputs: dict[str, Any] = {}
        self.no_dropout: NoDropout | None = None
        self.teacher: Teacher | None = None
        self._vision = VisionInputs(unwrap(model)) if sees_images(self.config) else None
        self._attention_config = self._vision.text_config if self._vision else self.config
        self._own_attention = self._attention_config._attn_implementation
        self.eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.no_dropout:
            self.no_dropout.follow(mode)
        if self.fast_layers.in_use:  # transformers has just reset each norm's forward to the one for this mode
            self.fast_layers.use(True)
        return self

    @property
    def head(self) -> nn.Module:
        """The output layer. `forward` may read its parameters without calling it."""
        return unwrap(self.model).get_output_embeddings()

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def use_own_attention(self) -> None:
        """Put back the attention that the model was loaded with. Call it before `generate` or any other direct use."""
        self._attention_config._attn_implementation = self._own_attention

    def model_inputs(self, batch: Batch, pack: attention.Pack | None = None) -> dict[str, Any]:
        """Return the arguments of the model's forward, and switch to the attention that they are meant for."""
        inputs: dict[str, Any] = {"input_ids": batch.input_ids, "use_cache": False}
        if self.training:
            inputs.update(self.training_inputs)
        # The attention stays switched afterwards, because gradient checkpointing runs the layers again in backward.
        if batch.packed:
            self._attention_config._attn_implementation = attention.IMPLEMENTATION
            inputs.update(position_ids=batch.position_ids, tuneboard_pack=pack or attention.Pack(batch.segments))
        else:
            self.use_own_attention()
            inputs.update(attention_mask=batch.attention_mask)
        if self._vision:
            inputs.update(self._vision.inputs(batch))
        return inputs

    def forward(
        self, batch: Batch, outputs: Collection[OutputName], pack: attention.Pack | None = None
    ) -> TokenOutputs:
        """Return the outputs that are asked for. The parity check passes a `pack`, to see how the model used it."""
        if "divergences" in outputs and self.teacher:
            teacher_logits = self.teacher.logits(batch)
            with self.autocast():
                found = token_divergences(self.lazy_logits(batch), teacher_logits, batch.targets, self.teacher.beta)
            return {"divergences": found[0], "logprobs": found[1]}
        if "entropies" in outputs:
            logits = self.lazy_logits(batch)
            entropies = token_entropies(logits, _ENTROPY_CANDIDATES)
            return {"entropies": entropies, "logprobs": self._logprobs(batch, logits.states, logits.vocab)}
        if "values" in outputs:
            return self._compute_with_values(batch)
        if set(outputs) != {self.output}:
            raise ValueError(f"This model computes {self.output}, and was asked for {sorted(outputs)}.")
        return {self.output: self._compute(batch, pack)}

    def lazy_logits(self, batch: Batch) -> LazyLogits:
        """Run the model as far as its head, and return the logits that predict the trained tokens."""
        states, vocab = self._predicting_states(batch, None)
        transform = self._transform(batch)

        def project(rows: Tensor) -> Tensor:
            # This skips the head's hooks: under ZeRO-3 they communicate, and ranks differ in their number of chunks.
            with self.autocast():
                return transform((self.head.forward(rows) if self.fused_head else rows).float())

        return LazyLogits(states, project, vocab)

    def _compute(self, batch: Batch, pack: attention.Pack | None) -> Tensor:
        return self._logprobs(batch, *self._predicting_states(batch, pack))

    def _compute_with_values(self, batch: Batch) -> TokenOutputs:
        hidden_states: list[Tensor] = []
        states, vocab = self._predicting_states(batch, None, hidden_states.append)
        with self.autocast():
            values = unwrap(self.model).get_submodule(VALUE_HEAD)(hidden_states[0])
        return {"logprobs": self._logprobs(batch, states, vocab), "values": values}

    def _logprobs(self, batch: Batch, states: Tensor, vocab: int) -> Tensor:
        transform = self._transform(batch)
        with self.autocast():
            if not self.fused_head:
                return -nn.functional.cross_entropy(transform(states.float()), batch.targets, reduction="none")
            return token_log_probs(states, batch.targets, self.head, transform, vocab, self.accumulates_head_gradient)

    def _transform(self, batch: Batch) -> LogitTransform:
        """Return what is left to do to the head's output, or to the model's own logits where the head is not fused."""
        transform = LogitTransform.of(self.config) if self.fused_head else LogitTransform()
        return transform.at_temperature(batch.sequences[0].extras.get("temperature", 1.0))

    def _predicting_states(
        self, batch: Batch, pack: attention.Pack | None, on_hidden: Callable[[Tensor], None] | None = None
    ) -> tuple[Tensor, int]:
        """Run the model. Return what predicts each trained token, and the size of the vocabulary.

        That is the head's input, shape [trained tokens, hidden], or without a fused head the logits. `on_hidden` gets
        the head's input in either case.
        """
        # A tower that trains gets zero gradients from text, and not None, so that every back end updates it alike.
        if self._vision and not pack and (self.in_lockstep or (self.training and self._vision.is_trained)):
            batch = self._vision.ensure_image(batch)
        inputs = self.model_inputs(batch, pack)
        with self.autocast(), _intercept_input(self.head, skips_head=self.fused_head) as intercepted:
            logits = self.model(**inputs).logits

        def predicting(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, batch.predictors)

        if on_hidden:
            on_hidden(predicting(intercepted[0]))
        return predicting(intercepted[0] if self.fused_head else logits), logits.shape[-1]

    def plain_output(self, tokens: Tokens) -> Tensor:
        """Return what `forward` must give for one sequence, computed by the model alone with no fast path.

        The sequence must be trained from some token to its end.
        """
        ids = torch.from_numpy(tokens.ids).long().to(self.device)
        trained = int(tokens.trained.sum())
        inputs = {"input_ids": ids[None], "use_cache": False}
        if tokens.pictures:
            inputs.update(processor_inputs(self.model, ids[None], [tokens]), logits_to_keep=trained + 1)
        self.use_own_attention()
        with self.autocast(), self.fast_layers.set_aside():
            logits = self.model(**inputs).logits[0, -trained - 1 : -1]  # [trained tokens, vocab]
        return logits.float().log_softmax(-1).gather(1, ids[-trained:, None]).squeeze(1)

    def heaviest_tokens(self, length: int) -> Tokens:
        """Return a sequence that saves the most for backward: an image if the vision tower trains, else any text."""
        tokens = Tokens(np.zeros(length, np.int32), np.zeros(length, np.bool_))
        if self._vision and self._vision.is_trained:
            tokens = self._vision.blank_image(length)
        return replace(tokens, trained=np.arange(len(tokens)) > 0)

    @property
    def can_checkpoint(self) -> bool:
        return bool(unwrap(self.model).supports_gradient_checkpointing)

    def set_checkpointing(self, uncheckpointed_layers: int = 0) -> None:
        """Turn on gradient checkpointing for all layers but the top `uncheckpointed_layers`."""
        model = unwrap(self.model)
        enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
        enable({"use_reentrant": False})
        if uncheckpointed_layers:
            modules = model.get_decoder().modules()
            layers = [module for module in modules if isinstance(module, GradientCheckpointingLayer)]
            for layer in layers[-uncheckpointed_layers:]:
                layer.gradient_checkpointing = False
        if self._vision:  # transformers has just made a frozen tower's input need a gradient, and so a backward pass
            model.disable_input_require_grads()
        if self.device.type == "cpu":
            keep_freed_memory(False)


@contextmanager
def _intercept_input(head: nn.Module, skips_head: bool) -> Iterator[list[Tensor]]:
    """Collect the hidden states that the model hands its head. With `skips_head`, it gets no tokens to work on."""
    intercepted: list[Tensor] = []
    thread = threading.get_ident()

    def hook(_: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor | None:
        if threading.get_ident() != thread:  # another CPU worker's micro-batch
            return None
        intercepted.append(arguments[0])
        return arguments[0][:, :0] if skips_head else None

    with head.register_forward_pre_hook(hook):
        yield intercepted


class RewardScorer(TokenScorer):
    """Wraps a sequence classifier, and computes for each trained token the reward of the text up to it."""

    output: OutputName = "rewards"

    @property
    def head(self) -> nn.Module:
        return unwrap(self.model).get_submodule(reward.HEAD)

    def _compute(self, batch: Batch, pack: attention.Pack | None) -> Tensor:
        # The classifier's own forward would keep one reward for a whole packed row.
        with self.autocast():
            hidden = unwrap(self.model).base_model(**self.model_inputs(batch, pack)).last_hidden_state
            values = self.head(hidden).squeeze(-1).float()  # [rows, length]
        return self.pooled(values, batch)

    def pooled(self, values: Tensor, batch: Batch) -> Tensor:
        """Return the rewards, shape [trained tokens], from the head's value at every position, shape [rows, length]."""
        by_sequence = zip(batch.unpack(values), batch.sequences, strict=True)
        return torch.cat([sequence_values[self._pooled_positions(tokens)] for sequence_values, tokens in by_sequence])

    def plain_output(self, tokens: Tokens) -> Tensor:
        ids = torch.from_numpy(tokens.ids).long().to(self.device)
        head_outputs: list[Tensor] = []
        self.use_own_attention()
        hook = self.head.register_forward_hook(lambda _module, _inputs, output: head_outputs.append(output))
        with self.autocast(), self.fast_layers.set_aside(), hook:
            last_reward = self.model(input_ids=ids[None], use_cache=False).logits[0]
        earlier_rewards = head_outputs[0][0, self._pooled_positions(tokens)[:-1], 0]
        return torch.cat([earlier_rewards, last_reward]).float()

    def _pooled_positions(self, tokens: Tokens) -> Tensor:
        """Return, for each trained token, the position at which transformers reads the reward of the text up to it.

        That is the last token other than the pad token, which in some templates also ends a turn.
        """
        is_not_pad = tokens.ids != getattr(self.config, "pad_token_id", None)
        positions = np.maximum.accumulate(np.arange(len(tokens)) * is_not_pad)
        return torch.from_numpy(positions[tokens.trained]).to(self.device)


def scorer_for(model: Any, settings: Settings, dtype: torch.dtype, device: torch.device) -> TokenScorer:
    """Wrap the model that a run trains, with the head and the dropout that its stage calls for."""
    stage = settings.stage_spec
    scorer = (RewardScorer if stage.trains_reward_model else TokenScorer)(model, dtype, device)
    if stage.disables_dropout:
        scorer.no_dropout = NoDropout(model)
    elif settings.data_version > 1:  # Older runs began without OFT's dropout, and resume without it.
        apply_oft_dropout(model)
    return scorer
