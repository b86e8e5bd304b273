"""Models that a loss reads without training them, such as the reference model of DPO and KTO.

A frozen model is one of three things: the policy with its adapter off, the policy before its first step, or a second
model loaded from a `ModelSpec`.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Protocol

from torch import Tensor

from tuneboard.backends.runner import ForwardRunner, Runner
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.data.tokens import Group
from tuneboard.distributed.context import DistContext
from tuneboard.messages import InputError
from tuneboard.model.adapters.stacking import reference_model
from tuneboard.model.setup import may_share_prefixes, set_up


class FrozenModel(Protocol):
    def compute_logprobs(self, groups: Sequence[Group]) -> list[Tensor]:
        """Return each group's log-probabilities, shape [its trained tokens], on the CPU. All processes must call it."""


@contextmanager
def open_reference(
    settings: Settings, policy: Runner, renderer: Renderer, data: Sequence[Examples], policy_is_untrained: bool
) -> Iterator[FrozenModel]:
    """Yield a training run's reference model, in the cheapest form that gives its log-probabilities.

    The policy must not be used meanwhile. `data` is all that the reference will see.
    """
    spec = ModelSpec.reference(settings)
    if reference_is_adapter_off(settings):
        with reference_model(policy.setup.scorer.model):
            yield policy
    elif reference_is_starting_model(settings) and policy_is_untrained:
        yield policy
    else:
        require_same_vocabulary(spec, renderer)
        with policy.backend.offloaded_model(weights=True):
            second_model = load_frozen_model(spec, settings, policy.setup.compute_type, policy.dist_context, data)
            with closing(second_model):
                yield second_model


def reference_is_adapter_off(settings: Settings) -> bool:
    """Say whether the policy gives the reference's log-probabilities when its trained adapter is switched off."""
    return reference_is_starting_model(settings) and settings.uses_adapter and not settings.continued_adapter


def reference_is_starting_model(settings: Settings) -> bool:
    return not settings.ref_model and ModelSpec.reference(settings) == ModelSpec.from_settings(settings)


def load_frozen_model(
    spec: ModelSpec, settings: Settings, compute_type: str, dist_context: DistContext, data: Sequence[Examples]
) -> ForwardRunner:
    """Load a second model, whole in every process. The settings say only how it runs."""
    setup = set_up(
        spec,
        settings,
        dist_context.device,
        *data,
        compute_type=compute_type,
        layout="auto",  # one that was asked for the policy may not suit this model
        share_prefixes=may_share_prefixes(settings),
        completion_tokens=settings.completion_tokens,
    )
    return ForwardRunner(setup, dist_context)


def require_same_vocabulary(spec: ModelSpec, renderer: Renderer) -> None:
    """Refuse a frozen model to which the renderer's token ids would mean something else."""
    name = renderer.settings.model_name_or_path
    if spec.model_name_or_path != name and load_tokenizer(spec).get_vocab() != renderer.tokenizer.get_vocab():
        raise InputError("stage.reference_tokenizer", reference=spec.model_name_or_path, name=name)
