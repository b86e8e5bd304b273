"""Runs the pre-flight: it prepares the data exactly as a run does, and reports on it and on the run's cost."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from tuneboard.compat.settings import check_inputs
from tuneboard.config.cards import Card
from tuneboard.config.combinations import check_combinations
from tuneboard.config.dataset_options import unused_settings
from tuneboard.config.lean_optimizers import LeanOptimizerSection
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.ray import LOCAL, cluster_address
from tuneboard.config.resolve import resolve
from tuneboard.config.scaling import under_torchrun, uses_ray
from tuneboard.config.schema import Settings, TuningMethod
from tuneboard.config.sections.training import OptimizerSection
from tuneboard.config.values import without_effect
from tuneboard.data.examples import Indices
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import PreparedData, prepare_data
from tuneboard.data.records import Problem
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.evaluation.trained_rows import TrainedRows, inherited_rows, leave_out_trained
from tuneboard.launch import devices
from tuneboard.messages import InputError, Message, first_line
from tuneboard.model.hardware import device_name, pick_device, unusable_gpu
from tuneboard.model.moe_aux_loss import has_moe_aux_loss
from tuneboard.objectives import objective_for
from tuneboard.objectives.rewards import require_answers
from tuneboard.preflight.footprint import Footprint, empty_model, measure
from tuneboard.preflight.groups import describe_groups
from tuneboard.preflight.memory_estimate import available_memory
from tuneboard.preflight.preview import ExamplePreview
from tuneboard.preflight.quote import Quoter
from tuneboard.preflight.warnings import data_warnings, method_warnings, row_lengths
from tuneboard.runs.evaluation_plan import check_second_models
from tuneboard.runs.preflight_report import Groups, Histogram, ListedProblem, Report
from tuneboard.runs.quote import Quote, record_promise
from tuneboard.runs.run import Run

_LISTED_PROBLEMS = 200
_MOST_BINS = 40


@dataclass(frozen=True)
class Preflight:
    report: Report
    preview: ExamplePreview
    #: It gives further quotes for the same run. None if the model is built in a way that it cannot follow.
    quoter: Quoter | None = None

    def problems(self) -> Iterator[Problem]:
        """Yield every row's problem. The report lists only the first few."""
        return _problems(self.preview.data)


@dataclass
class _Assessment:
    total_steps: int
    warnings: list[Message]
    quoter: Quoter | None = None
    quote: Quote | None = None
    groups: Groups | None = None


class Loaded:
    """Keeps the last tokenizer and the last model without weights, which take most of a small pre-flight's time."""

    def __init__(self) -> None:
        self._tokenizer = lru_cache(maxsize=1)(load_tokenizer)
        self._model: tuple[object, Any] | None = None
        self._footprint: tuple[object, Footprint] | None = None

    def tokenizer(self, spec: ModelSpec, follow_origin: bool) -> Any:
        return self._tokenizer(replace(spec, rope_length=0, seed=0, quantization_bit=None), follow_origin)

    def model(self, settings: Settings) -> Any:
        spec = ModelSpec.from_settings(settings)
        spec = replace(spec, rope_length=0) if spec.rope_scaling == "none" else spec
        key = (spec, [getattr(settings, name) for name in TuningMethod.model_fields if name != "dataset"])
        if not self._model or self._model[0] != key:
            self._model = (key, empty_model(settings))
        return self._model[1]

    def footprint(self, settings: Settings) -> Footprint:
        model = self.model(settings)
        names = (*OptimizerSection.model_fields, *LeanOptimizerSection.model_fields)
        key = (model, [getattr(settings, name) for name in names], not settings.learning_rate)
        if not self._footprint or self._footprint[0] != key:
            self._footprint = (key, measure(model, settings))
        return self._footprint[1]


def run_preflight(
    settings: Settings,
    on_row: Callable[[int], None] = lambda _: None,
    loaded: Loaded | None = None,
    card: Card | None = None,
) -> Preflight:
    """Report on the run that these settings describe. `on_row` is called with the number of rows read so far.

    With a `card`, the run's cost is that on such GPUs. Nothing is calibrated here.
    """
    loaded = loaded or Loaded()
    settings = resolve(settings)
    check_inputs(settings)
    check_combinations(settings, elsewhere=bool(card))
    check_second_models(settings)
    device = torch.device("cuda") if card else _device_of_a_run(settings)
    data = prepare_data(settings, objective_for(settings).encode, on_row, load=loaded.tokenizer)
    if len(data.set_aside):
        inherited = inherited_rows(ModelSpec.from_settings(settings), on_row)
        data = leave_out_trained(data, TrainedRows.of(data.train) | inherited)
    assessed = _assess(settings, data, device, loaded, card)
    tallies = [store.tally for store in data.stores]
    listed = islice(_problems(data), _LISTED_PROBLEMS)
    report = Report(
        rows_read=sum(tally.rows_read for tally in tallies),
        rows_kept=sum(tally.rows_kept for tally in tallies),
        rows_dropped=sum(tally.rows_dropped for tally in tallies),
        rows_truncated=sum(tally.rows_truncated for tally in tallies),
        rows_repaired=sum(tally.rows_repaired for tally in tallies),
        held_out_rows=len(data.set_aside.rows()),
        rows_left_out=len(data.set_aside.rows()) - len(data.held_out.rows()),
        tokens=int(data.train.column("tokens").sum()),
        trained_tokens=int(data.train.column("trained_tokens").sum()),
        total_steps=assessed.total_steps,
        memory_bytes=assessed.quote.memory_bytes if assessed.quote else None,
        available_bytes=assessed.quote.available_bytes if assessed.quote else available_memory(settings, device, card),
        device=card.name if card else device_name(device),
        histogram=_histogram(row_lengths(data), data.cutoff),
        problems=[ListedProblem(**vars(problem)) for problem in listed],
        warnings=[*without_effect(settings).values(), *data.notices, *assessed.warnings],
        groups=assessed.groups,
        columns=list(data.columns),
        quote=assessed.quote,
        sampled_rows=data.sampled_rows,
    )
    return Preflight(report, ExamplePreview.of(data), assessed.quoter)


def warnings_for(settings: Settings, data: PreparedData, device: torch.device, run: Run | None = None) -> list[Message]:
    """Return the warnings that the pre-flight would add to `data.notices`, for a run that is starting.

    A `run` that starts from its first step also gets its quote, to be set against the outcome.
    """
    assessed = _assess(resolve(settings), data, device, Loaded())
    if run and assessed.quote and not run.checkpoints():
        record_promise(run, assessed.quote, assessed.total_steps)
    return assessed.warnings


def _assess(
    settings: Settings, data: PreparedData, device: torch.device, loaded: Loaded, card: Card | None = None
) -> _Assessment:
    """Count the steps, and work out the quote and the parameter groups on a model without weights."""
    require_answers(settings, data.train)
    total_steps = StepPlan(data.train.column("tokens"), settings).total_steps
    found = _Assessment(total_steps, data_warnings(settings, data, total_steps))
    found.warnings += unused_settings(settings)
    found.warnings += check_second_models(settings)
    found.warnings += method_warnings(ModelSpec.from_settings(settings), settings)
    try:
        model = loaded.model(settings)
        found.groups = describe_groups(model, settings)
        if settings.moe_aux_loss_coef and not settings.stage_spec.trains_reward_model and not has_moe_aux_loss(model):
            found.warnings.append(Message("optimizer.no_balancing_loss"))
        quoter = Quoter(settings, data, loaded.footprint(settings), device)
        quote = quoter.on(card) if card else quoter.here()
    except InputError:
        raise
    except Exception as error:  # an unknown model can be built in any way, and may well train without an estimate
        found.warnings.append(Message("preflight.memory_unknown", reason=first_line(error)))
    else:
        found.quoter, found.quote = quoter, quote
        shortages = (quote.refusal, quote.memory_warning(), None if card else quoter.disk_warning(quote))
        found.warnings[:0] = filter(None, shortages)
    is_on_a_worker = under_torchrun()  # Ray's ranks get the same variables.
    if not (card or is_on_a_worker) and uses_ray(settings) and cluster_address(settings) != LOCAL:
        found.warnings.insert(0, Message("ray.estimated_here"))
    gpu_problem = None if card else unusable_gpu(settings)
    if gpu_problem:
        found.warnings.insert(0, gpu_problem)
    return found


def _device_of_a_run(settings: Settings) -> torch.device:
    """Return the first device that a run would get.

    A GPU is found by its UUID, because no supervisor has narrowed the visible ones here, and torch may number them
    differently from nvidia-smi.
    """
    first = devices.candidates(settings.devices)[0]
    device = pick_device(settings)
    if device.type != "cuda":
        return device
    for index in range(torch.cuda.device_count()):
        if str(torch.cuda.get_device_properties(index).uuid) in first:
            return torch.device("cuda", index)
    return torch.device("cuda", 0)


def _problems(data: PreparedData) -> Iterator[Problem]:
    return chain.from_iterable(store.problems() for store in data.stores)


def _histogram(lengths: Indices, cutoff: int) -> Histogram:
    """Bin the rows' lengths. The last bin takes all beyond twice the cutoff, so that huge rows squeeze nothing."""
    top = min(int(lengths.max()), 2 * cutoff)
    width = 2 ** max(0, math.ceil(math.log2(top / _MOST_BINS)))
    bins = (np.minimum(lengths, top) - 1) // width
    over = np.bincount(bins[lengths > cutoff], minlength=bins.max() + 1)
    return Histogram(width, np.bincount(bins).tolist(), over.tolist(), int(lengths.max()), cutoff)
