"""Measures how fast this machine trains a model, by running the engine's own steps on a stand-in, and remembers it.

The stand-in is a slice of the model with random weights: a few of its layers, and the same share of its vocabulary. It
gets the run's method, optimizer and micro-batches, so whatever makes the engine faster makes the quote shorter too.
"""

import copy
import hashlib
import json
import math
import platform
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
import transformers

from tuneboard import files
from tuneboard.backends.interface import Loss
from tuneboard.backends.lean_steps import replicated_backend
from tuneboard.backends.runner import Runner
from tuneboard.config import scaling, workspace
from tuneboard.config.lean_optimizers import LeanOptimizerSection
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.sections.method import MethodSection
from tuneboard.data.tokens import Group, Tokens
from tuneboard.distributed.context import DistContext
from tuneboard.importing import hidden
from tuneboard.model import hardware
from tuneboard.model.flops import Flops
from tuneboard.model.layer_widths import feed_forward_width
from tuneboard.model.loading import load_for_training
from tuneboard.model.setup import load_or_stream, unchecked_setup
from tuneboard.optim.groups import plan_groups
from tuneboard.preflight.memory_estimate import Execution
from tuneboard.preflight.workload import Workload

#: A run's process starts by importing what this one has imported by now.
_IMPORT_SECONDS = time.process_time()
_REMEMBERED_SECONDS = 7 * 86_400
#: No stand-in's files are needed for longer than this.
_LOADING_SECONDS = 300
#: A stand-in has as many layers as come to this many parameters, and at least two.
_USUAL_PARAMETERS = 4e6
#: By type of device. A larger stand-in is made narrower.
_MOST_PARAMETERS = {"cuda": 6e8, "default": 6e7}
_NARROWED = ("hidden_size", "intermediate_size", "moe_intermediate_size", "num_attention_heads", "num_key_value_heads")
_LEAST_VOCABULARY = 256
#: A timed step is cut down to what the device could multiply in this many seconds.
_STEP_SECONDS = 0.5
#: Steps are timed for this long, but at least and at most this many.
_TIMED_SECONDS, _FEWEST_STEPS, _MOST_STEPS = 2.0, 3, 16
_TINY_TOKENS = 4
_TINY: list[Group] = [(Tokens(np.arange(_TINY_TOKENS, dtype=np.int32), np.arange(_TINY_TOKENS) > 0),)]
#: Other programs spoil a measurement if they take this many of the cores that it wants, or this much of a GPU's memory.
_FOREIGN_CORES, _FOREIGN_BYTES = 0.3, 3 * 2**30
_LOSS = Loss(("logprobs",), lambda outputs, _batch: -outputs["logprobs"].sum()[None])


@dataclass(frozen=True)
class Speed:
    """How long one process takes over the whole model. Each pair is seconds at no tokens, and seconds for a FLOP."""

    step: tuple[float, float]
    forward: tuple[float, float]
    #: From the start of a process until it can load a model.
    import_seconds: float
    #: Whether other programs were using the device meanwhile.
    disturbed: bool = False


class Calibration:
    """The measurement for runs of one model, method and size of step, on one device."""

    def __init__(self, execution: Execution, workload: Workload, device: torch.device) -> None:
        self._execution, self._workload, self._device = execution, workload, device
        digest = hashlib.sha256(json.dumps(self._key(), sort_keys=True, default=str).encode()).hexdigest()
        self._file = workspace.cache() / "calibrations" / f"{digest[:32]}.json"

    def remembered(self) -> Speed | None:
        with suppress(OSError, TypeError):  # There is none, or it is damaged.
            if time.time() - self._file.stat().st_mtime < _REMEMBERED_SECONDS:
                return Speed(**files.read_json(self._file))
        return None

    def measure(self, between_steps: Callable[[], None]) -> Speed:
        """Measure and remember. `between_steps` may raise to end it. The process is set up as a run's, for good."""
        transformers.logging.disable_progress_bar()
        hardware.limit_cached_kernels()
        hardware.keep_freed_memory(not self._execution.settings.offload)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        for path in self._file.parent.iterdir():  # What has expired goes, and the stand-in of a process that was ended.
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > (_LOADING_SECONDS if path.is_dir() else _REMEMBERED_SECONDS):
                    files.remove(path)
        try:
            with torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
                runner, flops = self._start(between_steps)
                speed = self._time(runner, flops, between_steps)
        finally:
            hardware.keep_freed_memory(False)
        files.write_json(self._file, asdict(speed))
        return speed

    def _key(self) -> list[Any]:
        """Return all that the speed depends on. Steps and rows of about the same size share a measurement."""
        execution, step, device = self._execution, self._workload.step, self._device
        settings = execution.settings
        config = {key: value for key, value in execution.footprint.config.to_dict().items() if key[0] != "_"}
        unused = ("lora_alpha", "adapter_name_or_path", "create_new_adapter")
        methods = (*MethodSection.model_fields, *LeanOptimizerSection.model_fields)
        keys = ("finetuning_type", "optim", "offload", "offload_to", "micro_batch_tokens", *methods)
        threads = torch.get_num_threads() if scaling.world_size(settings) == 1 else None  # A rank has only its share.
        return [
            [platform.node(), hardware.device_name(device), threads],
            [torch.__version__, _engine_digest(), config, execution.compute_type, execution.layout],
            [getattr(settings, key) for key in keys if key not in unused],
            [execution.budget.checkpointing, execution.budget.cpu_workers],
            [round(math.log2(size)) for size in (step.tokens, step.pairs / step.tokens)],
        ]

    def _start(self, between_steps: Callable[[], None]) -> tuple[Runner, Flops]:
        """Load a slice of the model. Where its family cannot be sliced, a Llama of its widths stands in."""
        execution, config = self._execution, self._execution.footprint.config
        most = _MOST_PARAMETERS.get(self._device.type, _MOST_PARAMETERS["default"])
        if type(config).__module__.startswith("transformers."):  # The user's leave to run remote code is for the model.
            with suppress(Exception):
                return self._load(_sliced(config, execution.footprint.parameters, most), execution.settings)
        between_steps()
        llama = _llama_like(config)
        parameters = llama.num_hidden_layers * llama.hidden_size * (4 * llama.hidden_size + 3 * llama.intermediate_size)
        targets = ("lora_target", "oft_target", "freeze_trainable_modules", "galore_target", "apollo_target")
        any_target = dict.fromkeys(targets, ("all",))
        no_extras = dict.fromkeys(("additional_target", "freeze_extra_modules"), ())
        settings = execution.settings.model_copy(update=any_target | no_extras)
        return self._load(_sliced(llama, parameters, most / 4), settings)

    def _load(self, config: Any, settings: Settings) -> tuple[Runner, Flops]:
        execution, device = self._execution, self._device
        dtype, share = hardware.DTYPES[execution.compute_type], config.num_hidden_layers / execution.all_layers
        with tempfile.TemporaryDirectory(dir=self._file.parent, ignore_cleanup_errors=True) as folder:
            stand_in = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
            with hidden("deepspeed"):  # transformers would spend seconds importing it
                stand_in.save_pretrained(folder)
            del stand_in
            settings = _for_stand_in(settings, Path(folder), share)
            load = partial(load_for_training, ModelSpec.from_settings(settings), settings)
            flops = Flops.of(load(dtype, device, "meta"))
            model, stream = load_or_stream(load, settings, dtype, device, None)
        setup = unchecked_setup(settings, model, execution.compute_type, device, ())
        setup = replace(setup, layout=execution.layout, budget=execution.budget, stream=stream)
        if execution.budget.checkpointing:
            setup.scorer.set_checkpointing()
        dist_context = DistContext(device)
        backend = replicated_backend(setup, plan_groups(model, 1e-6, settings), settings, dist_context)
        runner = Runner(setup, backend, dist_context)
        runner.step(_TINY, _LOSS, _TINY_TOKENS, 1.0)  # A slice that loads may yet be unable to run.
        return runner, flops

    def _time(self, runner: Runner, flops: Flops, between_steps: Callable[[], None]) -> Speed:
        """Time the stand-in on a few tokens and on the run's own steps, and scale both to the whole model."""
        setup, whole = runner.setup, self._execution.footprint.flops
        checkpointed = float(setup.budget.checkpointing)
        work = self._workload.step
        scale = whole.training(work, checkpointed) / flops.training(work, checkpointed)
        most_flops = _STEP_SECONDS * hardware.matrix_rate(self._device, setup.scorer.dtype, seconds=0)
        most_tokens = int(most_flops * work.tokens / flops.training(work, checkpointed))
        vocabulary = setup.scorer.config.vocab_size
        probes = [_probe(groups, vocabulary, most_tokens) for groups in self._workload.samples]

        def seconds(run: Callable[[list[Group]], object], groups: list[Group]) -> float:
            between_steps()
            started = time.perf_counter()
            run(groups)  # Both kinds end by reading a result, and so wait for a GPU.
            return time.perf_counter() - started

        def line(run: Callable[..., object], count: Callable[..., float], limit: float) -> tuple[float, float]:
            seconds(run, probes[-1])  # Kernels are loaded, and memory is touched for the first time.
            timed: list[tuple[float, float]] = []
            for groups in islice(cycle(probes), _MOST_STEPS):
                timed.append((seconds(run, groups), count(flops.work(setup.micro_batches(groups)))))
                if len(timed) >= _FEWEST_STEPS and sum(taken for taken, _ in timed) > limit:
                    break
            least = min(statistics.median(seconds(run, _TINY) for _ in range(3)), 0.9 * min(timed)[0])
            return scale * least, statistics.median((taken - least) / operations for taken, operations in timed)

        with _watching_others(self._device) as was_disturbed:
            take_step = partial(runner.step, loss=_LOSS, denominator=max(1, int(work.trained_tokens)), lr_factor=1.0)
            step = line(take_step, partial(flops.training, checkpointed_share=checkpointed), _TIMED_SECONDS)
            forward = line(runner.compute_logprobs, flops.forward, 0)
            return Speed(step, forward, _IMPORT_SECONDS, was_disturbed())


@cache
def _engine_digest() -> str:
    """Tell this version of the layers and back ends from others, in a checkout too."""
    package = Path(__file__).parents[1]
    sources = sorted(path for part in ("model", "backends", "optim") for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in [*sources, Path(__file__)])).hexdigest()


def _sliced(whole: Any, parameters: float, most_parameters: float) -> Any:
    """Return the config of the model's first layers, with one of each kind, and of the same share of its vocabulary."""
    config, layers = copy.deepcopy(whole), whole.num_hidden_layers
    kinds = [kind.replace("sliding", "full") for kind in getattr(whole, "layer_types", None) or ()]
    has_every_kind = max((kinds.index(kind) + 1 for kind in kinds), default=0)
    kept = min(layers, max(2, has_every_kind, int(layers * _USUAL_PARAMETERS / parameters)))
    for key, value in vars(whole).items():
        if isinstance(value, list | tuple) and len(value) == layers and key != "architectures":
            setattr(config, key, value[:kept])
    config.num_hidden_layers = kept

    # Halving the widths leaves a quarter of a layer, and so must leave a quarter of the head.
    divisor = 2 ** max(0, math.ceil(math.log(parameters * kept / layers / most_parameters, 4)))
    for key in _NARROWED if divisor > 1 else ():
        if getattr(config, key, None):
            setattr(config, key, max(1, getattr(config, key) // divisor))
    config.vocab_size = max(_LEAST_VOCABULARY, whole.vocab_size * kept // layers // divisor // 8 * 8)
    config.pad_token_id = config.bos_token_id = config.eos_token_id = None
    vars(config).pop("quantization_config", None)
    return config


def _llama_like(config: Any) -> Any:
    hidden = max(64, config.hidden_size // 256 * 256)
    widths = {"hidden_size": hidden, "intermediate_size": feed_forward_width(config), "head_dim": 64}
    sizes = {"num_attention_heads": hidden // 64, "num_hidden_layers": config.num_hidden_layers}
    return transformers.AutoConfig.for_model("llama", vocab_size=config.vocab_size, **widths, **sizes)


def _for_stand_in(settings: Settings, folder: Path, share_of_layers: float) -> Settings:
    """Return the settings without what concerns the real model's files, its tokenizer or other processes."""
    defaults = (
        *("adapter_name_or_path", "create_new_adapter", "add_tokens", "add_special_tokens", "resize_vocab"),
        *("rope_scaling", "pissa_init", "trust_remote_code", "freeze_language_model", "use_llama_pro"),
        *("lr_multipliers", "no_weight_decay", "no_layer_decay", "badam_start_block"),
    )
    changes = {key: Settings.model_fields[key].default for key in defaults}
    # Backward goes down to LLaMA Pro's lowest new block, much as it does when the first layers are trained.
    layers = settings.freeze_trainable_layers * share_of_layers * (-1 if settings.use_llama_pro else 1)
    changes["freeze_trainable_layers"] = math.ceil(layers) if layers > 0 else math.floor(layers)
    if settings.stage_spec.trains_reward_model:
        changes["stage"] = Settings.model_fields["stage"].default
    if settings.backend in scaling.SHARDED:  # These offload in ways of their own.
        changes["offload"] = ()
    return settings.model_copy(update={**changes, "model_name_or_path": str(folder), "backend": "single"})


def _probe(groups: list[Group], vocabulary: int, most_tokens: int) -> list[Group]:
    """Return a step's first groups as text that the stand-in can read. Shared prefixes stay shared."""
    most_tokens = max(most_tokens, 16 * _TINY_TOKENS)
    ends = accumulate(sum(map(len, group)) for group in groups)
    kept = [group for group, end in zip(groups, ends, strict=True) if end <= most_tokens] or groups[:1]

    def readable(tokens: Tokens) -> Tokens:
        ids, trained = tokens.ids[-most_tokens:] % vocabulary, tokens.trained[-most_tokens:]
        return Tokens(ids, trained & (np.arange(len(ids)) > 0))

    return [tuple(map(readable, group)) for group in kept]


@contextmanager
def _watching_others(device: torch.device) -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether other programs have been using the device since."""

    def foreign_seconds() -> float:
        system = psutil.cpu_times()
        return system.user + system.system + getattr(system, "nice", 0) - time.process_time()

    started, before = time.perf_counter(), foreign_seconds()

    def was_disturbed() -> bool:
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info(device)
            return total - free - torch.cuda.memory_reserved(device) > _FOREIGN_BYTES
        spare_cores = (psutil.cpu_count() or 1) - torch.get_num_threads()
        # The system counts in ticks, so a moment's measurement is given the benefit of a whole second.
        return (foreign_seconds() - before) / max(1, time.perf_counter() - started) > spare_cores + _FOREIGN_CORES

    yield was_disturbed
