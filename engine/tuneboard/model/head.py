"""Log-probabilities of the trained tokens, a chunk at a time, so that the full logits never exist."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

#: Logits alive at once. A GPU needs large chunks to stay busy.
CHUNK_ELEMENTS = {"cuda": 2**27, "default": 2**24}
#: A slice of the frozen head's logits that stays in a CPU's cache.
_SLICE_ELEMENTS = {"cpu": 2**21}


@dataclass(frozen=True)
class LogitTransform:
    """What a model does to its head's output. The start-up comparison catches the ones that are not listed here."""

    scale: float = 1.0
    softcap: float | None = None

    @classmethod
    def of(cls, config: Any) -> "LogitTransform":
        def first(*names: str) -> float | None:
            return next(filter(None, (getattr(config.get_text_config(), name, None) for name in names)), None)

        scale = (first("logit_scale", "lm_head_multiplier") or 1.0) / (first("logits_scaling") or 1.0)
        return cls(scale, first("final_logit_softcapping", "logits_soft_cap", "output_logit_soft_cap"))

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits * self.scale if self.scale != 1 else logits
        return torch.tanh(logits / self.softcap) * self.softcap if self.softcap else logits

    def slope(self, capped: Tensor) -> Tensor | float:
        """The soft cap's derivative, from its output."""
        return 1 - (capped / self.softcap).square() if self.softcap else 1.0


def chunk_elements(device: torch.device) -> int:
    return CHUNK_ELEMENTS.get(device.type, CHUNK_ELEMENTS["default"])


def token_log_probs(hidden: Tensor, targets: Tensor, head: nn.Module, transform: LogitTransform, vocab: int) -> Tensor:
    """[tokens, width] and [tokens] to [tokens], in fp32."""
    if type(head) is nn.Linear and not any(parameter.requires_grad for parameter in head.parameters()):
        return _FrozenHead.apply(hidden, targets, head, transform)

    def one_chunk(hidden: Tensor, targets: Tensor) -> Tensor:
        # Past the head's hooks: under ZeRO-3 they communicate, and processes differ in their number of chunks.
        return -nn.functional.cross_entropy(transform(head.forward(hidden).float()), targets, reduction="none")

    # The head's own gradient needs the logits again, so backward recomputes them: four products in place of three.
    chunks = -(-len(targets) * vocab // chunk_elements(hidden.device))
    pairs = zip(hidden.tensor_split(chunks), targets.tensor_split(chunks), strict=True)
    return torch.cat([checkpoint(one_chunk, *pair, use_reentrant=False) for pair in pairs])


class _FrozenHead(torch.autograd.Function):
    """Goes through the vocabulary in slices, with a running softmax.

    Each token's gradient is gathered while its logits are at hand, and backward only scales it: two products in all.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, targets: Tensor, head: nn.Linear, transform: LogitTransform) -> Tensor:
        weight, targets = head.weight, targets[:, None]
        states = hidden.to(weight.dtype)
        # [tokens, 1] each. `others` sums exp(logit - peak) over all tokens but the target.
        peak = states.new_full(targets.shape, -torch.inf, dtype=torch.float32)
        chosen, others = torch.zeros_like(peak), torch.zeros_like(peak)
        # [tokens, width]. The target is kept out until the end, where its share cancels in fp32 and not in bf16.
        pull = torch.zeros_like(states, dtype=torch.float32)
        width = (
            max(1, _SLICE_ELEMENTS.get(hidden.device.type, chunk_elements(hidden.device)) // len(targets) // 64) * 64
        )
        for start in range(0, len(weight), width):
            rows = weight[start : start + width]
            bias = None if head.bias is None else head.bias[start : start + width]
            logits = transform(nn.functional.linear(states, rows, bias).float())
            slope = transform.slope(logits)
            place = (targets - start).clamp(0, len(rows) - 1)
            here = place == targets - start
            chosen = torch.where(here, logits.gather(1, place), chosen)
            earlier_peak, peak = peak, torch.maximum(peak, logits.amax(1, keepdim=True))
            shrink = (earlier_peak - peak).exp()
            shares = logits.sub_(peak).exp_()
            shares.scatter_(1, place, shares.gather(1, place).masked_fill_(here, 0))
            others = others * shrink + shares.sum(1, keepdim=True)
            if ctx.needs_input_grad[0]:
                shares = shares.mul_(slope) if transform.softcap else shares
                pull.mul_(shrink).add_(shares.to(weight.dtype) @ rows)
        total = others + (chosen - peak).exp()
        if ctx.needs_input_grad[0]:
            push = weight[targets.squeeze(1)].float() * (others * transform.slope(chosen))
            ctx.save_for_backward((push - pull) * (transform.scale / total))
        return (chosen - peak - total.log()).squeeze(1)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.saved_tensors[0] * upstream[:, None], None, None, None
