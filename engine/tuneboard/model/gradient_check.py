"""The part of the parity check that compares gradients, since a wrong backward kernel leaves the loss right."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.loading import unwrap

#: A relative difference in a gradient below this is always put down to rounding.
TOLERANCES = {torch.float32: 0.005, torch.float16: 0.1, torch.bfloat16: 0.25}
#: So is one below this multiple of what rounding does to the plain model's own gradient.
_NOISE_MULTIPLE = 4
#: A wrong kernel is wrong on every input, but rounding changes a router's choice of experts only on some.
_TRIALS = 4
#: With fewer values, one trial says too little about the noise.
_FEWEST_VALUES = 32

#: For each compared parameter, its gradient reduced to one vector.
Gradients = dict[str, Tensor]
Outputs = Callable[[], Iterable[Tensor]]


def compared_parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    """Return each kind of trained parameter from the lowest layer that has it.

    Those gradients have passed through all the layers above, and take the memory of one layer.
    """
    kinds: dict[str, nn.Parameter] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            kinds.setdefault(re.sub(r"\.\d+\.", ".", name), parameter)
    return kinds


@contextmanager
def nonzero_lora_b(parameters: dict[str, nn.Parameter]) -> Iterator[None]:
    """Give a new adapter's B small values for a while. While B is zero, so is A's gradient, right or wrong."""
    # A streamed weight has no storage until its block runs, and is left as it is.
    b_matrices = (p.data for name, p in parameters.items() if "lora_B" in name and p.untyped_storage().nbytes())
    zeros = [matrix for matrix in b_matrices if not matrix.any()]
    try:
        for matrix in zeros:
            matrix.copy_(_fixed_noise(matrix.shape) * 0.03 / matrix.shape[-1] ** 0.5)
        yield
    finally:
        for matrix in zeros:
            matrix.zero_()


class GradientCheck:
    """Compares a fast path's gradients for the sum of some outputs with the plain model's.

    `plain_outputs` computes those outputs anew, one sequence at a time.
    """

    def __init__(
        self, model: nn.Module, parameters: dict[str, nn.Parameter], plain_outputs: Outputs, rounding: torch.dtype
    ) -> None:
        self._model = model
        self._parameters = parameters
        self._plain_outputs = plain_outputs
        self._rounding = rounding
        self._plain: dict[tuple[int, bool], Gradients] = {}

    def excess(self, outputs: Outputs) -> float | None:
        """Return the largest relative difference that rounding does not explain, or None if there is none."""
        suspects = dict.fromkeys(self._parameters, torch.inf)
        for trial in range(_TRIALS):
            expected = self._plain_gradients(trial, nudged=False) if suspects else {}
            if not expected:
                return None
            errors = _errors(self._gradients(outputs, trial, nudged=False), expected)
            suspects = {name: errors[name] for name in suspects if errors.get(name, 0) > TOLERANCES[self._rounding]}
            if suspects:
                # Rounding moves a gradient far where its true value is zero, as for a key's bias.
                noise = _errors(self._plain_gradients(trial, nudged=True), expected)
                suspects = {name: error for name, error in suspects.items() if error > _NOISE_MULTIPLE * noise[name]}
        return max(suspects.values(), default=None)

    def _plain_gradients(self, trial: int, nudged: bool) -> Gradients:
        if (trial, nudged) not in self._plain:
            try:
                found = self._gradients(self._plain_outputs, trial, nudged)
            except RuntimeError as error:  # Some models have a backward pass only in training mode.
                if is_out_of_memory(error):
                    raise
                found = {}
            # In fp16 a gradient may overflow here, where training would lower its loss scale.
            self._plain[trial, nudged] = {name: g for name, g in found.items() if g.isfinite().all() and g.any()}
        return self._plain[trial, nudged]

    @torch.enable_grad()
    def _gradients(self, outputs: Outputs, trial: int, nudged: bool) -> Gradients:
        """Each trial scales the embeddings in its own way. To nudge them is to add about one rounding error."""

        def vary(_module: object, _inputs: object, embedded: Tensor) -> Tensor:
            factor = 1 + 0.05 * _fixed_noise(embedded.shape[-1:], seed=trial)
            if nudged:
                factor = factor * (1 + torch.finfo(self._rounding).eps * _fixed_noise(embedded.shape))
            return (embedded * factor.to(embedded.device)).to(embedded.dtype)

        total: Gradients = {}
        with unwrap(self._model).get_input_embeddings().register_forward_hook(vary):
            for output in outputs():
                loss = -0.5 * output.sum()  # A kernel that ignores its output's gradient would lose this factor.
                gradients = torch.autograd.grad(loss, list(self._parameters.values()), allow_unused=True)
                for name, gradient in zip(self._parameters, gradients, strict=True):
                    if gradient is not None and max(gradient.shape, default=0) >= _FEWEST_VALUES:
                        total[name] = total.get(name, 0) + _reduced(gradient)
        return total


@torch.no_grad()
def explained_by_rounding(model: nn.Module, outputs: Callable[[], Tensor]) -> float:
    """Return the mean difference in an fp32 model's outputs that rounding explains. Some models magnify it greatly."""

    def nudge(_module: object, _inputs: object, embedded: Tensor) -> Tensor:
        return embedded * (1 + torch.finfo(torch.float32).eps * _fixed_noise(embedded.shape)).to(embedded.device)

    expected = outputs()
    with unwrap(model).get_input_embeddings().register_forward_hook(nudge):
        return _NOISE_MULTIPLE * (outputs() - expected).abs().mean().item()


def _errors(found: Gradients, expected: Gradients) -> dict[str, float]:
    differences = {name: (found.get(name, 0) - value).norm() / value.norm() for name, value in expected.items()}
    return {name: difference.nan_to_num(torch.inf, torch.inf).item() for name, difference in differences.items()}


def _reduced(gradient: Tensor) -> Tensor:
    """Project a gradient onto a fixed direction along all but its longest dimension, so that no copy need be kept."""
    longest = max(range(gradient.ndim), key=gradient.size)
    rows = gradient.movedim(longest, 0).reshape(gradient.size(longest), -1).float()
    return rows @ _fixed_noise(rows.shape[1:]).to(rows.device)


def _fixed_noise(shape: torch.Size, seed: int = 0) -> Tensor:
    """Return normal values from a generator of their own, which leaves the run's random state alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), device="cpu")
