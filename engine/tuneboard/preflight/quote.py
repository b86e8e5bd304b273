"""Quotes a run's time, memory and disk, on this machine or on a GPU that is not here.

Both count the same work. This machine's speed comes from a calibration, and another GPU's from its maker's figures,
once with hopeful shares of them and once with cautious ones.
"""

import math
import os
import shutil
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch

from tuneboard.backends.factory import sharding_refusal
from tuneboard.checkpoint.store import MAX_UNSCHEDULED
from tuneboard.config import scaling, workspace
from tuneboard.config.cards import Card, find_card
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.config.values import to_values
from tuneboard.data.plan import AUTO_SAVE_MINUTES, AUTO_SAVE_SHARE, save_interval, validation_interval
from tuneboard.data.prepare import PreparedData
from tuneboard.evaluation.answers import DEFAULT_ANSWER_TOKENS
from tuneboard.generation.engine import DEFAULT_BATCH_SIZE
from tuneboard.hub.models import has_weights
from tuneboard.launch import devices
from tuneboard.launch.child import Child, Event
from tuneboard.messages import ExplainedError, InputError, Message, first_line
from tuneboard.model.flops import Work
from tuneboard.model.hardware import device_name
from tuneboard.preflight.calibration import Calibration, Speed
from tuneboard.preflight.footprint import Footprint
from tuneboard.preflight.megatron import check_megatron
from tuneboard.preflight.memory_estimate import (
    Execution,
    Footprints,
    MemoryEstimate,
    available_memory,
    estimate_memory,
    shards_weights,
)
from tuneboard.preflight.workload import Workload
from tuneboard.runs.preflight_report import log_file
from tuneboard.runs.quote import DEVICE_BUSY, Quote, SupersededError, size

#: If it is 0, nothing is measured.
CALIBRATE_VARIABLE = "TUNEBOARD_CALIBRATE"
_WORKER = "tuneboard.preflight.calibration_worker"
#: An ordinary SSD's bytes a second: for loading weights, and for writing a checkpoint with its checksums.
_READ_RATE, _WRITE_RATE = 1e9, 3e8
#: What each loading and each save takes besides, for configs, the tokenizer and the adapter.
_LOAD_SECONDS, _SAVE_SECONDS = 0.5, 0.2
#: The parity check and the memory probes come to about this many short training steps, of this many tokens each.
_CHECK_STEPS, _CHECK_TOKENS = 6, 64
#: A tokenizer's files have about this many bytes for each token.
_TOKENIZER_BYTES = 70
#: How long the base model's answers are taken to be, where nothing limits them sooner.
_BASE_ANSWER_TOKENS = 128
_GPUS_IN_A_MACHINE = 8
#: The trials of `learning_rate: auto` add this share to a run of at least so many steps, and grow no further with more.
_TRIALS_SHARE, _SHORTEST_WITH_TRIALS, _LONGEST_WITH_TRIALS = 0.087, 200, 2000


class _Assumptions(NamedTuple):
    """What a run gets out of a GPU's figures."""

    share_of_flops: float
    share_of_bandwidth: float
    #: What launching one layer's forward and backward takes, at any number of tokens.
    layer_seconds: float
    #: Bytes a second between a GPU and its host, and between GPUs in different machines.
    host_rate: float
    network_rate: float
    #: The share of the communication that computing hides.
    overlap: float
    import_seconds: float
    #: The time for reading and writing files, as a multiple of an ordinary SSD's.
    disk_time: float


_HOPEFUL = _Assumptions(0.6, 0.8, 0.5e-3, 20e9, 40e9, 0.8, 5, 0.3)
_CAUTIOUS = _Assumptions(0.25, 0.4, 3e-3, 6e9, 10e9, 0.0, 30, 1.5)
#: Element-wise kernels read and write about this many times the bytes that a layer saves.
_PASSES_OVER_ACTIVATIONS = 6
#: For a GPU of this machine that is not in the table.
_PCIE_GIGABYTES = 12


class _DeviceBusyError(Exception):
    """A job wants the device that is being calibrated."""


class Quoter:
    """Quotes one run. `footprint` is that of the settings as they are."""

    def __init__(self, settings: Settings, data: PreparedData, footprint: Footprint, device: torch.device) -> None:
        if settings.backend == "megatron":  # What is installed beside another device cannot be known.
            check_megatron(settings.model_copy(update={"fp8": False}))
        self.settings, self._data, self._device = settings, data, device
        #: Those that remedies have needed are kept from one device to the next.
        self._footprints: Footprints = {(settings.finetuning_type, settings.quantization_bit): footprint}

    @cached_property
    def memory(self) -> MemoryEstimate:
        """The memory estimate for this machine."""
        available = available_memory(self.settings, self._device)
        return estimate_memory(self.settings, self._data.train, self._device, available, self._footprints)

    def here(self) -> Quote:
        """Quote this machine with the calibration that is remembered. Without one, there is no time."""
        device, run = self._device, self._run_here
        name = device_name(device)
        speed, settings = self._calibration.remembered(), run.execution.settings
        phases, notes = {}, []
        if speed:
            # Processes on a CPU share its cores, and on GPUs they wait for each other.
            sharing = scaling.local_processes(settings) if device.type == "cpu" else 1
            shared = replace(speed, step=(speed.step[0], sharing * speed.step[1]))
            waiting = run.link_seconds(_link_of(name), _CAUTIOUS) / 2 if device.type == "cuda" else 0
            phases = run.phases(shared, waiting)
            notes += run.time_notes()
            notes += [Message("quote.disturbed")] * speed.disturbed
            notes += [Message("quote.one_process_measured")] * (scaling.world_size(settings) > 1)
        download = 0 if has_weights(ModelSpec.from_settings(settings)) else run.stored_bytes
        quote = run.quote(name, self.memory, phases, download, notes)
        wanted = (not speed or speed.disturbed) and os.environ.get(CALIBRATE_VARIABLE) != "0"
        return replace(quote, remedy=self.memory.typed_remedy(), wants_calibration=wanted and quote.fits)

    def calibrated(self, own_process: bool, between_steps: Callable[[], None] = lambda: None) -> Quote:
        """Quote this machine, and measure it first if that is wanted and no job wants the device.

        `own_process` says that this process may be set up as a run's. `between_steps` may raise `SupersededError`.
        """
        quote = self.here()
        if not quote.wants_calibration:
            return quote
        device, notes = devices.candidates(self.settings.devices)[0], []

        def give_way() -> None:
            between_steps()
            if devices.is_wanted(device):
                raise _DeviceBusyError

        try:
            give_way()
            if own_process:
                self._calibration.measure(give_way)
            else:
                self._calibrate_in_child(give_way)
        except SupersededError:
            raise
        except _DeviceBusyError:
            notes = [DEVICE_BUSY]
        except Exception as error:  # The rest of the report still holds.
            traceback.print_exc()
            notes = [Message("quote.not_measured", reason=first_line(error))]
        quote = self.here()
        return replace(quote, notes=notes + quote.notes, wants_calibration=False)

    @property
    def is_on_cpu(self) -> bool:
        return self._device.type == "cpu"

    def _calibrate_in_child(self, give_way: Callable[[], None]) -> None:
        events: list[Event] = []
        child = Child(_WORKER, log_file(), events.append)
        try:
            child.send(settings=to_values(self.settings))
            while child.alive:
                give_way()
                time.sleep(0.1)
        finally:
            child.end()
        for event in events:
            if event.get("ended") or event.get("reason"):
                raise ExplainedError("verbatim", text=event.get("ended") or event["reason"])

    def on(self, card: Card) -> Quote:
        """Quote the run on one such card for each of its processes."""
        settings, device = self.settings, torch.device("cuda")
        _check_backend(settings)
        available = available_memory(settings, device, card)
        memory = estimate_memory(settings, self._data.train, device, available, self._footprints, card)
        quote = self._on(card, memory)
        if not memory.remedied:
            return quote
        remedied = self._on(card, MemoryEstimate(memory.remedied, available))
        return replace(quote, remedy=memory.typed_remedy(), remedied=remedied)

    def disk_warning(self, quote: Quote) -> Message | None:
        folder = workspace.locate(self.settings.output_dir or "saves")
        free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
        if quote.disk_bytes <= free:
            return None
        return Message("quote.disk_too_small", needed=size(quote.disk_bytes), free=size(free))

    def _on(self, card: Card, memory: MemoryEstimate) -> Quote:
        run = self._run(memory.execution)
        low, high = run.phases_on(card.fastest or card, _HOPEFUL), run.phases_on(card, _CAUTIOUS)
        # The middle of a range that is several times wide is its geometric mean.
        middle = {name: math.sqrt(low[name] * high[name]) for name in low}
        notes = [*run.time_notes(), *run.memory_notes()]
        quote = run.quote(card.name, memory, middle, run.stored_bytes, notes)
        return replace(quote, seconds_range=[sum(low.values()), sum(high.values())])

    def _run(self, execution: Execution) -> "_Run":
        return _Run(execution, Workload.of(execution, self._data))

    @cached_property
    def _run_here(self) -> "_Run":
        return self._run(self.memory.execution)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(self._run_here.execution, self._run_here.workload, self._device)


def _check_backend(settings: Settings) -> None:
    """Refuse what FSDP2 or DeepSpeed would refuse on any device."""
    backend = scaling.named_backend(settings)
    refusal = sharding_refusal(settings, backend) if backend in ("fsdp2", "deepspeed") else None
    if refusal:
        raise refusal


def _link_of(name: str) -> float:
    try:
        return find_card(name).link
    except InputError:
        return _PCIE_GIGABYTES


@dataclass(frozen=True)
class _Run:
    """Adds up the parts of one run."""

    execution: Execution
    workload: Workload

    def quote(
        self, device: str, memory: MemoryEstimate, phases: dict[str, float], download: int, notes: list[Message]
    ) -> Quote:
        settings = self.execution.settings
        return Quote(
            device=device,
            processes=scaling.world_size(settings),
            backend=settings.backend,
            compute_type=self.execution.compute_type,
            memory_bytes=memory.needed,
            available_bytes=memory.available,
            disk_bytes=self._disk_bytes(phases.get("training")),
            download_bytes=download,
            phases=phases,
            refusal=memory.refusal,
            notes=notes,
        )

    def phases(self, speed: Speed, waiting_seconds: float, disk_time: float = 1.0) -> dict[str, float]:
        """Return the seconds of each part of the run. `waiting_seconds` is what each step spends on moving tensors."""
        execution, workload, settings = self.execution, self.workload, self.execution.settings
        flops, stage = execution.footprint.flops, settings.stage_spec
        steps, replicas = workload.total_steps, scaling.data_parallel_size(settings)
        parts = scaling.world_size(settings) / replicas  # the processes that work on the same examples

        def forward(work: Work, passes: float = 1) -> float:
            return passes * speed.forward[0] + speed.forward[1] * flops.forward(work)

        def writing(count: float, length: float) -> float:
            """Return the seconds for this many answers, without their prompts. Each pass adds a token to many."""
            return forward(Work(count * length, count * length), math.ceil(count / DEFAULT_BATCH_SIZE) * length)

        # A pipeline's later stages wait until the first micro-batch has reached them.
        bubble = 1 + (settings.pipeline_model_parallel_size - 1) / workload.micro_batches
        computing = speed.step[1] * flops.training(workload.step, execution.checkpointed_share) / parts * bubble
        step = (speed.step[0] + computing + waiting_seconds) * (settings.ppo_epochs if stage.has_value_head else 1)
        one_pass, reference = forward(workload.step) / parts, 0.0
        if stage.online:
            sampled = writing(len(workload.samples[0]), settings.completion_tokens)
            prompts = forward(workload.step) - forward(Work(workload.step.trained_tokens, workload.step.trained_tokens))
            readers = settings.uses_reference + stage.has_value_head + ("teacher" in stage.frozen_models)
            step += (sampled + max(0, prompts) + readers * one_pass) / settings.steps_per_batch
        elif settings.is_anchored:
            step += one_pass
        elif settings.uses_reference:
            mismatched = stage.rows == "feedback"  # KTO reads a second answer to each prompt, in every step too.
            step += mismatched * one_pass
            reference = (1 + mismatched) * min(steps, workload.steps_per_epoch) * one_pass

        loading = _LOAD_SECONDS + disk_time * self.stored_bytes / _READ_RATE
        check = speed.step[0] + speed.step[1] * flops.training(Work(_CHECK_TOKENS, _CHECK_TOKENS)) / parts
        setting_up = loading + _CHECK_STEPS * check
        phases = {"starting": speed.import_seconds + loading + setting_up + reference, "training": steps * step}
        if settings.learning_rate == "auto" and steps >= _SHORTEST_WITH_TRIALS and not stage.online:
            phases["starting"] += _TRIALS_SHARE * min(steps, _LONGEST_WITH_TRIALS) * step
        if workload.held_out_examples:
            limit = settings.completion_tokens or settings.max_new_tokens or DEFAULT_ANSWER_TOKENS
            loss = forward(workload.held_out)
            sequences = workload.questions * settings.num_beams
            prompts = loss * sequences / workload.held_out_examples
            # The longest answer decides how many passes a batch takes.
            tuned_length = limit if stage.online else min(limit, 2 * workload.answer_tokens)
            tuned = prompts + writing(sequences, tuned_length)
            base = prompts + writing(sequences, min(limit, max(tuned_length, _BASE_ANSWER_TOKENS)))
            validations = math.ceil(steps / validation_interval(settings, steps, workload.steps_per_epoch))
            writes = bool(stage.online or settings.predict_with_generate)
            phases["validating"] = validations * (loss / scaling.world_size(settings) + writes * tuned)
            phases["scoring"] = setting_up + 2 * loss + base + tuned
        saves = sum(self._saves(phases["training"]))
        phases["saving"] = disk_time * (saves * self._save_seconds + self._model_bytes / _WRITE_RATE) + loading
        return phases

    def phases_on(self, card: Card, assumed: _Assumptions) -> dict[str, float]:
        execution, step = self.execution, self.workload.step
        model, flops = execution.footprint, execution.footprint.flops
        peak = card.teraflops_fp32 if execution.compute_type == "fp32" else card.teraflops_16_bit
        per_flop = 1 / (assumed.share_of_flops * peak * 1e12)
        bandwidth = assumed.share_of_bandwidth * card.bandwidth * 1e9
        # A narrow model spends much of its time in element-wise kernels, which the memory's speed limits.
        moved = _PASSES_OVER_ACTIVATIONS * execution.activation_bytes_per_token * step.tokens
        per_flop += moved / bandwidth / flops.training(step)
        # Each pass reads all weights, and writes and reads them again where they are quantized.
        parts = scaling.world_size(execution.settings) / scaling.data_parallel_size(execution.settings)
        reading = execution.itemsize * model.parameters * (3 if model.quantized else 1) / bandwidth
        launching = execution.all_layers * assumed.layer_seconds
        update = 2 * (execution.resident.optimizer + execution.resident.gradients) / bandwidth
        fixed = self.workload.micro_batches * (launching + 2 * reading / parts) + update
        speed = Speed((fixed, per_flop), (launching / 3 + reading, per_flop), assumed.import_seconds)
        waiting = (1 - assumed.overlap) * self.link_seconds(card.link, assumed) + self._host_bytes() / assumed.host_rate
        return self.phases(speed, waiting, assumed.disk_time)

    def link_seconds(self, gigabytes_a_second: float, assumed: _Assumptions) -> float:
        """Return how long one step's communication between the GPUs takes."""
        execution, workload, settings = self.execution, self.workload, self.execution.settings
        model, world, replicas = execution.footprint, scaling.world_size(settings), scaling.data_parallel_size(settings)
        near = assumed.share_of_bandwidth * gigabytes_a_second * 1e9
        far = min(near, assumed.network_rate) if settings.nnodes > 1 or world > _GPUS_IN_A_MACHINE else near
        # In a ring, a process sends its buffer once to gather or to scatter it, and twice to reduce it.
        gradients = 4 * model.sizes.trained * replicas / world
        sent = 2 * gradients
        if shards_weights(settings):
            sent = workload.micro_batches * (2 * execution.itemsize * model.parameters + gradients)
        # Tensor and context parallelism exchange each layer's activations four times.
        dividing = (settings.tensor_model_parallel_size > 1) + (settings.context_parallel_size > 1)
        layers = execution.all_layers / settings.pipeline_model_parallel_size
        activations = workload.step.tokens / settings.context_parallel_size * model.hidden * execution.itemsize
        exchanged = 8 * dividing * layers * activations * (settings.backend == "megatron")
        # A token's row goes to each of its experts and back, in forward and in backward.
        expert_ranks, chosen = settings.expert_model_parallel_size, getattr(model.config, "num_experts_per_tok", 0)
        routed = 4 * chosen * layers * activations / settings.tensor_model_parallel_size * (1 - 1 / expert_ranks)
        routing = routed / (near if expert_ranks <= _GPUS_IN_A_MACHINE else far) * (settings.backend == "megatron")
        return sent * (replicas - 1) / replicas / far + exchanged / near + routing

    def time_notes(self) -> list[Message]:
        settings = self.execution.settings
        return [Message("quote.longest_completions", tokens=settings.completion_tokens)] * bool(
            settings.completion_tokens
        )

    def memory_notes(self) -> list[Message]:
        notes = [
            Message("quote.second_model", key=key, needed=size(held))
            if held
            else Message("quote.second_models", keys=key)
            for key, held in self.execution.second_models.items()
        ]
        if self.execution.offloaded_bytes:
            notes.append(Message("quote.host_memory", needed=size(self.execution.offloaded_bytes)))
        return notes

    @property
    def stored_bytes(self) -> int:
        return self.execution.footprint.stored_size * self.execution.footprint.parameters

    def _host_bytes(self) -> float:
        """Return what offloading moves in one step. Weights come in each forward and backward, and state goes back."""
        execution, workload = self.execution, self.workload
        trips = workload.micro_batches if "weights" in execution.settings.offload else 1
        saved = execution.activation_bytes_per_token * workload.step.tokens * (1 - execution.checkpointed_share)
        return 2 * trips * execution.offloaded_bytes + 2 * saved * ("activations" in execution.settings.offload)

    @property
    def _model_bytes(self) -> int:
        model = self.execution.footprint
        frozen = self.execution.itemsize * model.sizes.frozen if model.full else 0
        return 4 * model.sizes.trained + frozen + _TOKENIZER_BYTES * model.config.vocab_size

    @property
    def _save_seconds(self) -> float:
        return _SAVE_SECONDS + (self._model_bytes + self.execution.footprint.sizes.stored_state_bytes) / _WRITE_RATE

    def _saves(self, training_seconds: float | None) -> tuple[int, int]:
        """Return how many checkpoints `save_steps` asks for, and how many the clock and the run's end add."""
        settings, steps = self.execution.settings, self.workload.total_steps
        scheduled = (steps - 1) // save_interval(settings, steps, self.workload.steps_per_epoch)
        if training_seconds is None:
            return scheduled, 1
        affordable = int(AUTO_SAVE_SHARE * training_seconds / self._save_seconds)
        if settings.save_steps == "auto":
            scheduled = min(scheduled, max(1, affordable))
        minutes = AUTO_SAVE_MINUTES if settings.save_minutes == "auto" else settings.save_minutes
        timed = (scheduled + 1) * int(training_seconds / (scheduled + 1) / 60 / minutes)
        if settings.save_minutes == "auto":
            timed = min(timed, max(1, affordable))
        return scheduled, timed + 1

    def _disk_bytes(self, training_seconds: float | None) -> int:
        settings = self.execution.settings
        scheduled, others = self._saves(training_seconds)
        kept = min(scheduled + min(others, MAX_UNSCHEDULED), settings.save_total_limit or math.inf)
        kept += settings.load_best_model_at_end
        state = 0 if settings.save_only_model else self.execution.footprint.sizes.stored_state_bytes
        return int(kept * (self._model_bytes + state) + self._model_bytes)
