"""Decides whether two CPU workers may run training micro-batches through one model at the same time."""

from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer

from tuneboard.config import scaling
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch, Layout
from tuneboard.model.kernels.experts import experts_forward, router_forward
from tuneboard.model.kernels.fused_layers import is_plain_lora
from tuneboard.model.loading import unwrap
from tuneboard.model.scorer import TokenScorer
from tuneboard.model.vision import sees_images

_PROBE_TOKENS = 7
#: Two workers share one interpreter, and their smaller micro-batches make more calls. With more threads than this, the
#: products are so quick that those calls would cost more than the workers gain. docs/performance.md has the sums.
MOST_THREADS_FOR_WORKERS = 8


def suits_cpu_workers(settings: Settings, device: torch.device) -> bool:
    """Return whether the settings allow CPU workers. Each holds gradients of its own, so the adapter must be small."""
    is_small = settings.finetuning_type == "lora" and not settings.additional_target
    keeps_state = settings.offload or settings.neftune_noise_alpha or settings.moe_aux_loss_coef
    # A teacher and ASFT's reference run in each forward pass.
    keeps_state = keeps_state or "teacher" in settings.stage_spec.frozen_models or settings.is_anchored
    is_one_cpu_process = device.type == "cpu" and scaling.named_backend(settings) == "single"
    threads = torch.get_num_threads()
    can_split = settings.micro_batch_tokens == "auto" and threads % 2 == 0 and threads <= MOST_THREADS_FOR_WORKERS
    return is_small and is_one_cpu_process and can_split and not keeps_state


def has_plain_adapter(model: Any) -> bool:
    """Return whether every adapter layer has a fused forward. peft's own may change the model while it runs."""
    adapters = [module for module in model.modules() if isinstance(module, BaseTunerLayer)]
    return bool(adapters) and all(
        is_plain_lora(each) or experts_forward(each) or router_forward(each) for each in adapters
    )


def is_reentrant(scorer: TokenScorer, layout: Layout) -> bool:
    """Return whether the model's forward can safely run in two threads."""
    rope = str(getattr(scorer.config.get_text_config(), "rope_parameters", ""))
    # These keep state only for long sequences or for images, so a short text would not show it.
    if "dynamic" in rope or "longrope" in rope or sees_images(scorer.config):
        return False
    is_transformers_code = type(unwrap(scorer.model)).__module__.startswith("transformers.")
    is_fused = scorer.fast_layers.in_use and has_plain_adapter(scorer.model)
    return is_transformers_code and is_fused and _forward_is_stateless(scorer, layout)


def _forward_is_stateless(scorer: TokenScorer, layout: Layout) -> bool:
    """Return whether a forward in training mode draws no random numbers, and changes no attribute or buffer."""

    def attributes() -> list[Any]:
        return [value for module in scorer.modules() for value in vars(module).values()] + list(scorer.buffers())

    def versions(values: list[Any]) -> list[tuple[int, int]]:
        return [(id(value), value._version if isinstance(value, torch.Tensor) else 0) for value in values]

    batch = Batch([(scorer.heaviest_tokens(_PROBE_TOKENS),)], layout, scorer.device)
    scorer.train()
    held = attributes()  # alive until the end, so that no new object gets the id of an old one
    before = versions(held)
    random_state = torch.get_rng_state()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        scorer(batch, [scorer.output])
        unchanged = versions(attributes()) == before and torch.equal(torch.get_rng_state(), random_state)
    scorer.eval()
    return unchanged
