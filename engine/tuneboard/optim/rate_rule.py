"""The rule from which `learning_rate: auto` starts. It reads only settings and the model's config.

docs/learning-rate.md gives the same factors as a table. `training.rate_trials` refines the result.
"""

import math
from typing import Any

from peft import LoraConfig

from tuneboard.config.schema import Settings
from tuneboard.model.structure import config_value, transformers_model

#: The rates for AdamW at this hidden size and batch size, and for LoRA at this alpha.
_RATES = {"full": 2e-5, "freeze": 5e-5, "lora": 3e-4, "oft": 3e-4}
_HIDDEN_SIZE, _BATCH_SIZE, _ALPHA = 2048, 8, 16
#: With `tokens_per_step`, this many tokens count as one example.
_TOKENS_PER_EXAMPLE = 512
#: PiSSA's matrices start large, so the same step changes their product far more than it does LoRA's.
_PISSA_FACTOR = 0.25
#: SGD's step is the gradient times the rate, and not about the rate itself as Adam's is. Momentum adds to it.
_SGD_FACTOR = 500


def starting_rate(settings: Settings, model: Any) -> float:
    """Return `learning_rate`, or the rule's rate if that is `auto`. The model may be on the meta device."""
    if settings.learning_rate != "auto":
        return settings.learning_rate
    rate = _RATES[settings.finetuning_type] * _width_factor(model) * _batch_factor(settings)
    if settings.uses_adapter and isinstance(model.active_peft_config, LoraConfig):
        rate *= _lora_factor(settings, model.active_peft_config)
    if settings.optim == "sgd":  # The other optimizers are scaled to take AdamW's rates.
        rate *= _SGD_FACTOR * (1 - settings.momentum)
    return rounded(rate / settings.stage_spec.rate_divisor)


def rounded(rate: float) -> float:
    """Keep two digits, so that the rate that is shown is exactly the one that is used."""
    return float(f"{rate:.1e}")


def _width_factor(model: Any) -> float:
    """Adam moves every weight by about the rate, and a wider layer adds up more of those moves."""
    config = transformers_model(model).config.get_text_config()
    return math.sqrt(_HIDDEN_SIZE / (config_value(config, "hidden_size") or _HIDDEN_SIZE))


def _batch_factor(settings: Settings) -> float:
    """Follow the square root of the batch size up to a factor of 2, since a large batch has little noise to lose."""
    examples = settings.global_batch_size or (settings.tokens_per_step or 0) / _TOKENS_PER_EXAMPLE
    return min(max(math.sqrt(examples / _BATCH_SIZE), 0.5), 2.0)


def _lora_factor(settings: Settings, adapter: LoraConfig) -> float:
    """Make up for what scales the adapter's updates. A continued adapter has its own config, not the settings'."""
    alpha = adapter.lora_alpha * (math.sqrt(adapter.r) if adapter.use_rslora else 1)
    factor = math.sqrt(_ALPHA / (alpha * (settings.loraplus_lr_ratio or 1)))
    return factor * _PISSA_FACTOR if settings.pissa_init and not settings.continued_adapter else factor
