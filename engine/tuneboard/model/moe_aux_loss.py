"""The auxiliary load-balancing loss, which keeps a mixture of experts from routing all tokens to a few."""

import sys
from typing import Any

from torch import Tensor

from tuneboard.config.sections.method import ModelSection
from tuneboard.messages import InputError
from tuneboard.model.scorer import TokenOutputs, TokenScorer
from tuneboard.model.structure import transformers_model


def has_moe_aux_loss(model: Any) -> bool:
    """Return whether the model computes this loss. Dense models, bias-balanced ones and reward models do not."""
    top = transformers_model(model)
    modules = (sys.modules.get(cls.__module__) for cls in type(top).__mro__)
    routes = getattr(top.config.get_text_config(), "num_experts_per_tok", 1) > 0
    return routes and top.can_generate() and any(hasattr(module, "load_balancing_loss_func") for module in modules)


class MoeAuxLoss:
    """Collects the loss that the model computes in its own forward, over one micro-batch without its padding."""

    def __init__(self, scorer: TokenScorer, settings: ModelSection) -> None:
        applies = settings.moe_aux_loss_coef and has_moe_aux_loss(scorer.model)
        self._coefficient = settings.moe_aux_loss_coef if applies else None
        self._loss: Tensor | None = None
        if self._coefficient:
            scorer.training_inputs["output_router_logits"] = True
            # The loss of a micro-batch that ran out of memory is never taken, and would hold on to its activations.
            scorer.model.register_forward_pre_hook(lambda *_: setattr(self, "_loss", None))
            scorer.model.register_forward_hook(self._record)

    def take(self, outputs: TokenOutputs) -> Tensor | None:
        """Return the last forward's loss times its coefficient, or None if the run has no such loss."""
        if not self._coefficient:
            return None
        loss, self._loss = outputs.get("balance", self._loss), None
        if not isinstance(loss, Tensor):  # a family with experts, in a configuration without any
            raise InputError("optimizer.no_router_output")
        return self._coefficient * loss.float()

    def _record(self, _module: object, _inputs: object, output: Any) -> None:
        self._loss = getattr(output, "aux_loss", None)
