"""One process on one device."""

import contextlib
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from tuneboard.backends.interface import OptimizerState, PassOutOfMemoryError, StepResult, SummedLoss
from tuneboard.data.batch import Batch
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.scorer import Scorer
from tuneboard.optim.state import read_state, write_state

_FIRST_FP16_SCALE = 2.0**16
_SCALE_GROWTH_STEPS = 2000


class SingleDevice:
    replica, replicas = 0, 1

    def __init__(self, scorer: Scorer, optimizer: torch.optim.Optimizer, max_grad_norm: float) -> None:
        self._scorer = scorer
        self._optimizer = optimizer
        self._max_grad_norm = max_grad_norm
        self._full_rates = [group["lr"] for group in optimizer.param_groups]
        self._parameters = {name: p for name, p in scorer.model.named_parameters() if p.requires_grad}
        self._scales_loss = scorer.dtype == torch.float16
        self.loss_scale = _FIRST_FP16_SCALE if self._scales_loss else 1.0
        self._steps_since_overflow = 0

    def step(self, batches: Sequence[Batch], loss: SummedLoss, denominator: int, rate_factor: float) -> StepResult:
        mean_loss, norm = self._gradients(batches, loss, denominator)
        # GradScaler would skip an overflowing step. Repeating it at a lower scale keeps its examples in the run.
        while math.isfinite(mean_loss) and not math.isfinite(norm) and self.loss_scale > 1:
            self.loss_scale /= 2
            self._steps_since_overflow = 0
            mean_loss, norm = self._gradients(batches, loss, denominator)

        if finite := math.isfinite(mean_loss) and math.isfinite(norm):
            clip = min(1.0, self._max_grad_norm / (norm + 1e-6)) if self._max_grad_norm else 1.0
            if (factor := clip / self.loss_scale) != 1:
                torch._foreach_mul_(self._present_gradients(), factor)
            for group, rate in zip(self._optimizer.param_groups, self._full_rates, strict=True):
                group["lr"] = rate * rate_factor
            self._optimizer.step()
            self._steps_since_overflow += 1
            if self._scales_loss and self._steps_since_overflow % _SCALE_GROWTH_STEPS == 0:
                self.loss_scale *= 2
        self._optimizer.zero_grad()
        return StepResult(mean_loss, norm, finite, self._others)

    @torch.no_grad()
    def read(self, batch: Batch) -> Tensor:
        return self._scorer.eval()(batch)

    def weight(self, name: str) -> Tensor:
        return self._scorer.model.get_parameter(name).detach()

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        return read_state(self._optimizer, self._parameters[name])

    def load_optimizer_state(self, state: OptimizerState) -> None:
        for name, own in state.items():
            write_state(self._optimizer, self._parameters[name], own)

    def parked(self, weights: bool):
        return contextlib.nullcontext()

    def _gradients(self, batches: Sequence[Batch], loss: SummedLoss, denominator: int) -> tuple[float, float]:
        """Leaves the scaled gradients in place, and gives the mean loss and the unscaled norm."""
        self._optimizer.zero_grad()
        self._scorer.train()
        total = torch.zeros((), device=self._scorer.device)
        try:
            for own in batches:
                summed = loss(self._scorer(own.batch), own.batch).reshape(-1)
                (summed[0] * (self.loss_scale / denominator)).backward()
                total = total + summed.detach()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            self._optimizer.zero_grad()
            raise PassOutOfMemoryError from error
        norm = torch.nn.utils.get_total_norm(self._present_gradients())
        self._others = tuple(total[1:].tolist())
        return total[0].item() / denominator, norm.item() / self.loss_scale

    def _present_gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self._parameters.values() if parameter.grad is not None]
