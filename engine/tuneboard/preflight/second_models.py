"""Finds the frozen models that a run loads beside the one that it trains, and counts their weights without them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import torch

from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.rendering.tokenizer import load_config
from tuneboard.messages import InputError
from tuneboard.model.loading import load_model
from tuneboard.objectives.frozen_model import reference_is_adapter_off, reference_is_starting_model
from tuneboard.objectives.rewards import reward_model_settings
from tuneboard.objectives.writers import named_model
from tuneboard.preflight.footprint import Sizes, count_sizes


@dataclass(frozen=True)
class SecondModel:
    """A model that is never sharded. The main process holds all of them, and so has the run's peak."""

    #: The setting that names it.
    key: str
    spec: ModelSpec
    sizes: Sizes
    #: Whether it is there during training. If not, it is used before the first step, while the policy is moved aside.
    stays: bool

    def bytes_on_device(self, itemsize: int, streamed: bool) -> float:
        streaming = max(0, self.sizes.frozen_in_blocks - 2 * self.sizes.largest_block)
        whole = self.sizes.frozen_bytes(itemsize, self.spec)
        return whole - itemsize * streaming if streamed and not self.spec.quantization_bit else whole


def second_models(settings: Settings) -> tuple[list[SecondModel], list[str]]:
    """Return the run's second models, and the settings that name one whose config cannot be read from here."""
    found, unread = [], []
    for key, describe in _loaded_by(settings).items():
        try:
            spec = replace(describe(), adapters=())
            sizes = _sizes(spec, load_config(spec).to_json_string())
        except InputError:
            unread.append(key)
        else:
            found.append(SecondModel(key, spec, sizes, stays=_reads_in_each_step(settings)))
    return found, unread


def _reads_in_each_step(settings: Settings) -> bool:
    return bool(settings.stage_spec.online) or settings.is_anchored


def named_models(settings: Settings) -> dict[str, Callable[[], ModelSpec]]:
    """Return a function that finds each local reward model, judge or teacher, by the setting that names it."""

    def named(key: str) -> ModelSpec:
        own = (
            reward_model_settings(settings) if key == "reward_model" else named_model(getattr(settings, key), settings)
        )
        return ModelSpec.from_settings(own)

    stage = settings.stage_spec
    keys = ("reward_model", "judge_model") if stage.uses_rewards else ("teacher_model",) if stage.online else ()
    return {
        key: partial(named, key) for key in keys if getattr(settings, key) and not is_endpoint(getattr(settings, key))
    }


def _loaded_by(settings: Settings) -> dict[str, Callable[[], ModelSpec]]:
    """Follow `FrozenModels.load` and `open_reference`. PPO's critic is no model, but a head on the policy."""
    loaded = named_models(settings)
    # Before the first step, the policy itself can stand in for the model that it starts from.
    is_read_later = _reads_in_each_step(settings) or settings.is_streamed
    is_policy = reference_is_adapter_off if is_read_later else reference_is_starting_model
    if settings.uses_reference and not is_policy(settings):
        loaded["ref_model"] = partial(ModelSpec.reference, settings)
    return loaded


@lru_cache(maxsize=8)
def _sizes(spec: ModelSpec, _config: str) -> Sizes:
    """The config's text is part of the cache's key, since a folder's model may be replaced."""
    with warnings.catch_warnings(action="ignore"):
        model = load_model(spec, torch.float32, torch.device("cpu"), "meta")
    return count_sizes(model.requires_grad_(False), None)
