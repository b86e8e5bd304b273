"""Log-probabilities of the trained tokens, a chunk at a time, so that the full logits never exist."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

#: Logits alive at once. A GPU needs large chunks to stay busy.
CHUNK_ELEMENTS = {"cuda": 2**27, "default": 2**24}
#: Lifts small probabilities above fp16's smallest number while they pass through a product.
_FP16_LIFT = 256.0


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


def chunk_elements(device: torch.device) -> int:
    return CHUNK_ELEMENTS.get(device.type, CHUNK_ELEMENTS["default"])


def token_log_probs(hidden: Tensor, targets: Tensor, head: nn.Module, transform: LogitTransform, vocab: int) -> Tensor:
    """[tokens, width] and [tokens] to [tokens], in fp32."""
    chunks = -(-len(targets) * vocab // chunk_elements(hidden.device))
    if type(head) is nn.Linear and not any(parameter.requires_grad for parameter in head.parameters()):
        return _FrozenHead.apply(hidden, targets, head, transform, chunks)

    def one_chunk(hidden: Tensor, targets: Tensor) -> Tensor:
        return -nn.functional.cross_entropy(transform(head(hidden).float()), targets, reduction="none")

    # The head's own gradient needs the logits again, so backward recomputes them: four products in place of three.
    pairs = zip(hidden.tensor_split(chunks), targets.tensor_split(chunks), strict=True)
    return torch.cat([checkpoint(one_chunk, *pair, use_reentrant=False) for pair in pairs])


class _FrozenHead(torch.autograd.Function):
    """Each token's gradient is worked out while its logits are at hand, and backward only scales it: two products."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, targets: Tensor, head: nn.Linear, transform: LogitTransform, chunks: int
    ) -> Tensor:
        weight = head.weight
        lift = _FP16_LIFT if weight.dtype == torch.float16 else 1.0
        log_probs, gradients = [], []
        buffer = weight.new_empty(-(-len(targets) // chunks), len(weight))  # reused: fresh memory is slow on a CPU
        for states, wanted in zip(hidden.tensor_split(chunks), targets[:, None].tensor_split(chunks), strict=True):
            logits = torch.mm(states.to(weight.dtype), weight.T, out=buffer[: len(states)]).float()
            logits = transform(logits if head.bias is None else logits.add_(head.bias))
            slope = 1 - (logits / transform.softcap).square_() if transform.softcap else None
            chosen = logits.sub_(logits.amax(1, keepdim=True)).gather(1, wanted)
            total = logits.exp_().sum(1, keepdim=True)
            log_probs.append((chosen - total.log()).squeeze(1))
            if ctx.needs_input_grad[0]:
                error = logits.scatter_add_(1, wanted, -total).mul_(lift / total)  # softmax less one-hot
                error = error if slope is None else error.mul_(slope)
                gradients.append((error.to(weight.dtype) @ weight).float() * (-transform.scale / lift))
        if gradients:
            ctx.save_for_backward(torch.cat(gradients))
        return torch.cat(log_probs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None, None]:
        return ctx.saved_tensors[0] * upstream[:, None], None, None, None, None
