"""Computes the log-probabilities of the trained tokens a chunk at a time, so that the full logits never exist."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tuneboard.model.hardware import autocast_dtype
from tuneboard.model.kernels import elementwise

#: How many logits exist at once, by type of device. A GPU needs large chunks to stay busy.
CHUNK_ELEMENTS = {"cuda": 2**27, "default": 2**24}
#: On a CPU a slice of the vocabulary is smaller still, so that its logits stay in the cache.
_SLICE_ELEMENTS = {"cpu": 2**21}


@dataclass(frozen=True)
class LogitTransform:
    """What a model does to its head's output. The parity check catches a model that does anything else."""

    scale: float = 1.0
    softcap: float | None = None

    @classmethod
    def of(cls, config: Any) -> "LogitTransform":
        def first(*names: str) -> float | None:
            values = [getattr(config.get_text_config(), name, None) for name in names]
            return next(filter(None, values), None)

        scale = (first("logit_scale", "lm_head_multiplier") or 1.0) / (first("logits_scaling") or 1.0)
        return cls(scale, first("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap"))

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits * self.scale if self.scale != 1 else logits
        return torch.tanh(logits / self.softcap) * self.softcap if self.softcap else logits

    def at_temperature(self, temperature: float) -> "LogitTransform":
        """Return the transform whose output is this one's divided by the temperature."""
        return LogitTransform(self.scale / temperature, self.softcap and self.softcap / temperature)

    def slope(self, capped: Tensor) -> Tensor | float:
        """Return the soft cap's derivative, from its output."""
        return 1 - (capped / self.softcap).square() if self.softcap else 1.0


def chunk_elements(device: torch.device) -> int:
    return CHUNK_ELEMENTS.get(device.type, CHUNK_ELEMENTS["default"])


def scratch_bytes(device: torch.device) -> int:
    """Return the memory that is reserved for the head, which holds about three fp32 tensors of a chunk's size.

    Layers that work in parts size them to fit in the same reserve, since they never run while the head does.
    """
    return 12 * chunk_elements(device)


def token_log_probs(
    hidden: Tensor, targets: Tensor, head: nn.Module, transform: LogitTransform, vocab: int, accumulates: bool = False
) -> Tensor:
    """Return each target's log-probability, shape [tokens] in fp32, from `hidden` of shape [tokens, hidden].

    With `accumulates`, backward adds to the `.grad` that the head's weight has, and autograd never sees that gradient.
    """
    if type(head) is nn.Linear:
        dtype = autocast_dtype(hidden.device, head.weight.dtype)
        return _SlicedHead.apply(hidden.to(dtype), head.weight, head.bias, targets[:, None], transform, accumulates)

    def one_chunk(hidden: Tensor, targets: Tensor) -> Tensor:
        # This skips the head's hooks: under ZeRO-3 they communicate, and ranks differ in their number of chunks.
        return -nn.functional.cross_entropy(transform(head.forward(hidden).float()), targets, reduction="none")

    # A head under an adapter, or a quantized one, can only be called whole. Backward calls it again.
    chunks = math.ceil(len(targets) * vocab / chunk_elements(hidden.device))
    pairs = zip(hidden.tensor_split(chunks), targets.tensor_split(chunks), strict=True)
    return torch.cat([checkpoint(one_chunk, *pair, use_reentrant=False) for pair in pairs])


@dataclass(frozen=True)
class LazyLogits:
    """The logits of some tokens, held as the head's input and computed for a few tokens at a time."""

    #: [tokens, hidden], or the logits themselves for a model whose head cannot be called apart.
    states: Tensor
    #: From some rows of `states` to their logits, shape [rows, vocab] in fp32.
    project: Callable[[Tensor], Tensor]
    vocab: int


def token_divergences(student: LazyLogits, teacher: LazyLogits, targets: Tensor, beta: float) -> tuple[Tensor, Tensor]:
    """Return each token's generalized Jensen-Shannon divergence, and the student's log-probability of its target.

    A `beta` of 0 gives KL(teacher || student) and 1 gives KL(student || teacher). Backward computes the logits again.
    """
    # Models of one family often pad their heads to different sizes, with rows that no token has.
    width = min(student.vocab, teacher.vocab)

    def kl(first: Tensor, second: Tensor) -> Tensor:
        return (first.exp() * (first - second)).sum(-1)

    def one_chunk(student_states: Tensor, teacher_states: Tensor, targets: Tensor) -> Tensor:
        logits = student.project(student_states)
        whole = logits.log_softmax(-1)
        logprobs = whole.gather(1, targets[:, None]).squeeze(1)
        own = whole if width == student.vocab else logits[:, :width].log_softmax(-1)
        taught = teacher.project(teacher_states)[:, :width].log_softmax(-1)
        if beta in (0, 1):
            return torch.stack([kl(own, taught) if beta else kl(taught, own), logprobs])
        mixture = torch.logaddexp(own + math.log(1 - beta), taught + math.log(beta))
        return torch.stack([beta * kl(taught, mixture) + (1 - beta) * kl(own, mixture), logprobs])

    # A chunk holds about four times as many tensors as one of the cross-entropy.
    chunks = min(len(targets), math.ceil(4 * len(targets) * student.vocab / chunk_elements(targets.device)))
    parts = zip(*(tensor.tensor_split(chunks) for tensor in (student.states, teacher.states, targets)), strict=True)
    divergences, logprobs = torch.cat([checkpoint(one_chunk, *part, use_reentrant=False) for part in parts], dim=1)
    return divergences, logprobs


@torch.no_grad()
def token_entropies(logits: LazyLogits, count: int) -> Tensor:
    """Return the entropy among each token's `count` likeliest candidates, shape [tokens], without a gradient."""
    rows = max(1, chunk_elements(logits.states.device) // logits.vocab)
    top = torch.cat([logits.project(part).topk(min(count, logits.vocab)).values for part in logits.states.split(rows)])
    return torch.special.entr(top.softmax(-1)).sum(-1)


class _SlicedHead(torch.autograd.Function):
    """Goes through the vocabulary in slices, with an online softmax.

    The gradient of a token's log-probability with respect to its hidden state is the target's row of the head, less
    the mean of all rows under the softmax. Forward sums that up while the logits are at hand, and backward only scales
    it: two matmuls in all. The gradient of a trained head needs the logits again, which makes four.
    """

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        transform: LogitTransform,
        accumulates: bool,
    ) -> Tensor:
        # These three are [tokens, 1], as `targets` is.
        max_logit = hidden.new_full(targets.shape, torch.finfo(torch.float32).min, dtype=torch.float32)
        target_logit = torch.zeros_like(max_logit)
        sum_of_others = torch.zeros_like(max_logit)  # of exp(logit - max_logit), over all tokens but the target
        # [tokens, hidden]. The target's row is kept out until the end, where its share cancels in fp32, not in bf16.
        other_rows = torch.zeros_like(hidden, dtype=torch.float32)

        for span, rows, logits in _slices(hidden, weight, bias, transform):
            slope = transform.slope(logits)
            column, in_span = _targets_in(span, targets)
            picked = logits.gather(1, column)
            target_logit = torch.where(in_span, picked, target_logit)
            logits.scatter_(1, column, picked.masked_fill(in_span, -torch.inf))
            previous_max = max_logit
            max_logit, exps, sums = elementwise.softmax_slice(logits, max_logit, rows.dtype)  # exps: [tokens, slice]
            rescale = (previous_max - max_logit).exp_()
            sum_of_others = sums.addcmul_(sum_of_others, rescale)
            if ctx.needs_input_grad[0]:
                exps = exps.mul_(slope) if transform.softcap else exps
                other_rows.mul_(rescale).add_(exps @ rows)
            del logits, exps, slope

        previous_max, max_logit = max_logit, torch.maximum(max_logit, target_logit)
        rescale = (previous_max - max_logit).exp_()
        sum_of_others, other_rows = sum_of_others.mul_(rescale), other_rows.mul_(rescale)
        total = sum_of_others + (target_logit - max_logit).exp()
        target_rows = weight[targets.squeeze(1)].to(hidden.dtype).float()
        target_rows = target_rows * (sum_of_others * transform.slope(target_logit))
        grad_hidden = (target_rows - other_rows) * (transform.scale / total)
        trains_head = any(ctx.needs_input_grad[1:3])
        for_head = (hidden, weight, bias, targets, max_logit + total.log()) if trains_head else ()
        ctx.save_for_backward(grad_hidden, *for_head)
        ctx.transform, ctx.accumulated = transform, weight if accumulates else None
        return (target_logit - max_logit - total.log()).squeeze(1)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        grad_hidden, *for_head = ctx.saved_tensors
        grad_weight = grad_bias = None
        if for_head:
            # With tied embeddings, autograd would hold a second gradient of this size through all of backward.
            onto = None if ctx.accumulated is None else ctx.accumulated.grad
            grad_weight, grad_bias = _head_gradients(grad_output[:, None], ctx.transform, onto, *for_head)
        return grad_hidden * grad_output[:, None], grad_weight, grad_bias, None, None, None


def _head_gradients(
    grad_output: Tensor,
    transform: LogitTransform,
    onto: Tensor | None,
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    logsumexp: Tensor,
) -> tuple[Tensor | None, Tensor | None]:
    """Return the gradients of the head's weight and bias, computing the logits again a slice at a time.

    If `onto` is given, the weight's gradient is added to it, and not returned.
    """
    grad_weight = torch.zeros_like(weight) if onto is None else onto
    grad_bias = None if bias is None else torch.empty_like(bias)
    factor = grad_output * -transform.scale
    for span, _, logits in _slices(hidden, weight, bias, transform):
        column, in_span = _targets_in(span, targets)
        grad_logits = elementwise.scaled_probabilities(logits, logsumexp, factor, hidden.dtype)
        # The target's probability less 1 is taken in fp32, since in 16 bits little would be left of it.
        at_target = ((logits.gather(1, column) - logsumexp).exp_() - in_span.float()) * factor
        grad_logits.scatter_(1, column, at_target.to(hidden.dtype))
        if transform.softcap:
            grad_logits.mul_(transform.slope(logits))
        grad_weight[span].add_(grad_logits.T @ hidden)
        if grad_bias is not None:
            grad_bias[span] = grad_logits.sum(0, dtype=torch.float32)
        del logits, grad_logits
    return grad_weight if onto is None else None, grad_bias


def _slices(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, transform: LogitTransform
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield each span of the vocabulary, its rows of the head in the compute type, and its logits."""
    elements = _SLICE_ELEMENTS.get(hidden.device.type, chunk_elements(hidden.device))
    width = max(1, elements // len(hidden) // 64) * 64  # matmul kernels are fastest on multiples of 64
    for start in range(0, len(weight), width):
        span = slice(start, min(start + width, len(weight)))
        rows = weight[span].to(hidden.dtype)
        span_bias = None if bias is None else bias[span].to(hidden.dtype)
        if transform == LogitTransform():
            yield span, rows, nn.functional.linear(hidden, rows, span_bias)
        else:
            yield span, rows, transform(nn.functional.linear(hidden, rows, span_bias).float())


def _targets_in(span: slice, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return a column within the span for each target, and whether the target really lies there."""
    column = (targets - span.start).clamp(0, span.stop - span.start - 1)
    return column, column == targets - span.start
