"""The Megatron back end, which runs whole steps through megatron-core's own pipeline schedules."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from megatron.core import parallel_state
from megatron.core.pipeline_parallel import get_forward_backward_func
from torch import Tensor

from tuneboard.backends.data_parallel import clipping_factor, set_learning_rates
from tuneboard.backends.interface import (
    Loss,
    LossScale,
    MicroBatch,
    MicroBatchOutOfMemoryError,
    OptimizerState,
    StepResult,
)
from tuneboard.backends.megatron.forward import Results, forward
from tuneboard.backends.megatron.grid import process_grid
from tuneboard.backends.megatron.model import PipelineStage
from tuneboard.backends.megatron.packing import fill_pipeline
from tuneboard.backends.megatron.shards import Shards
from tuneboard.backends.megatron.supported import check_model, fp8_refusal
from tuneboard.backends.megatron.vision import PictureReader
from tuneboard.backends.weight_source import WeightSource
from tuneboard.config import scaling
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.model.hardware import explaining_out_of_memory, is_out_of_memory
from tuneboard.model.scorer import OutputName, RewardScorer, TokenOutputs
from tuneboard.model.setup import Setup
from tuneboard.model.vision import sees_images
from tuneboard.offload.snapshot import Snapshot
from tuneboard.offload.storage import offloaded_model, open_storage
from tuneboard.optim.groups import ParameterGroup
from tuneboard.optim.optimizers import base_rates, build_optimizer, read_state, write_state

#: Runs on the last stage. It takes a micro-batch, its outputs and the summed log-probabilities of each MTP layer, and
#: returns the loss to differentiate and a result to keep.
_Finish = Callable[[MicroBatch, TokenOutputs, list[Tensor]], tuple[Tensor, Any]]


class Megatron:
    loss_scale = LossScale()

    def __init__(
        self,
        setup: Setup,
        source: WeightSource,
        groups: list[ParameterGroup],
        settings: Settings,
        dist_context: DistContext,
    ) -> None:
        original = setup.scorer.model
        check_model(original.config, settings)
        assert setup.scorer.dtype != torch.float16, "there is no loss scaling here"
        if settings.fp8 and setup.layout != "packed":
            raise fp8_refusal()
        self._setup, self._settings, self._dist_context = setup, settings, dist_context
        with ExitStack() as stack:
            stack.enter_context(process_grid(settings, dist_context))
            self._stage = PipelineStage(setup.scorer, settings)
            self._shards = Shards(self._stage, original, source, settings)
            self._optimizer = self._build_optimizer(groups)
            self._grid = stack.pop_all()
        self._trained = [name for group in groups for name in group.names]
        self._pictures = PictureReader(original, self._stage.pre_process) if sees_images(original.config) else None
        for layer in self._stage.decoder.layers:
            layer.register_forward_pre_hook(lambda *_: dist_context.watchdog.beat())
        self._base_rates = [group["lr"] for group in self._optimizer.param_groups]
        self.replica: int = parallel_state.get_data_parallel_rank()
        self.replicas: int = parallel_state.get_data_parallel_world_size()
        stage = self._stage
        #: All ranks of the last stage have the replica's results, and only this one reports them.
        self._reports = stage.post_process and stage.tp_group.rank() == stage.cp_group.rank() == 0

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        def finish(micro_batch: MicroBatch, outputs: TokenOutputs, mtp_sums: list[Tensor]) -> tuple[Tensor, Tensor]:
            sums = loss.sums(outputs, micro_batch.batch)
            mtp_gain = self._settings.mtp_loss_scaling_factor * torch.stack(mtp_sums).mean() if mtp_sums else 0
            return (sums[0] - mtp_gain) * (micro_batch.weight / denominator), sums.detach() * micro_batch.weight

        if self._settings.micro_batch_tokens == "auto":
            micro_batches = self._fill_pipeline(micro_batches)
        if self._setup.budget.checkpointing:
            self._stage.set_checkpointing()
        try:
            self._shards.exchange.zero_gradients()
            all_sums = self._run(micro_batches, loss.outputs, finish, training=True)
        except Exception as error:
            if not is_out_of_memory(error) or self._dist_context.size > 1:
                raise
            self._stage.zero_grad()
            self._shards.exchange.abandon_step()
            raise MicroBatchOutOfMemoryError from error

        local_sums = torch.stack(all_sums).sum(0).tolist() if self._reports else None
        local_squared_norm = self._shards.finish_gradients()
        by_rank = self._dist_context.gather([local_sums, local_squared_norm])
        replica_sums = [sums for sums, _ in by_rank if sums]
        loss_sum, *metric_sums = map(sum, zip(*replica_sums, strict=True))
        norm = math.sqrt(sum(squared_norm for _, squared_norm in by_rank))

        finite = math.isfinite(loss_sum) and math.isfinite(norm)
        if finite:
            gradient_factor = clipping_factor(norm, self._settings.max_grad_norm)
            if gradient_factor != 1:
                self._shards.exchange.scale_gradients(gradient_factor)
            set_learning_rates(self._optimizer, self._base_rates, lr_factor)
            with explaining_out_of_memory("training.optimizer_out_of_memory"):
                self._optimizer.step()
            self._shards.update_stage()
        self._optimizer.zero_grad()
        return StepResult(loss_sum / denominator, norm, finite, tuple(metric_sums))

    def set_learning_rate(self, learning_rate: float) -> None:
        self._base_rates = base_rates(self._optimizer, learning_rate, self._settings)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._shards.parameters())

    def start_over(self, snapshot: Snapshot) -> None:
        self._optimizer.state.clear()
        snapshot.restore()
        self._shards.update_stage()

    @torch.no_grad()
    def compute_outputs(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs | None:
        def finish(_micro_batch: MicroBatch, outputs: TokenOutputs, _mtp_sums: list[Tensor]) -> tuple[Tensor, Any]:
            return outputs[names[0]], outputs  # the schedule wants a loss, and does not use it

        results = self._run([MicroBatch(batch)], names, finish, training=False)
        return results[0] if self._reports else None

    def weight(self, name: str) -> Tensor:
        return self._shards.weight(name)

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        local = [read_state(self._optimizer, master) for master in self._shards.masters(name)]
        # Other processes learn from those that update the parameter which keys it has, and its counters.
        counters = {key: None if value.ndim else value.item() for state in local for key, value in state.items()}
        counters = max(self._dist_context.gather(counters), key=len)
        return {
            key: self._shards.join(name, [state[key] for state in local]) if counter is None else torch.tensor(counter)
            for key, counter in counters.items()
        }

    def load_optimizer_state(self, state: OptimizerState) -> None:
        for name in self._trained:
            masters = self._shards.masters(name)
            stored = state.get(name, {}) if masters else {}
            cut = {key: self._shards.cut(name, t) if t.ndim else [t] * len(masters) for key, t in stored.items()}
            for number, master in enumerate(masters):
                write_state(self._optimizer, master, {key: pieces[number] for key, pieces in cut.items()})

    @contextmanager
    def offloaded_model(self, weights: bool) -> Iterator[None]:
        device = self._dist_context.device
        storage = open_storage(scaling.offload_target(self._settings, device.type), device)
        modules: list[torch.nn.Module] = [self._stage, self._shards] if weights else []
        with self._shards.exchange.at_rest(), offloaded_model(modules, [self._optimizer], storage):
            yield

    def sampling(self, gather: bool) -> AbstractContextManager[None]:
        raise NotImplementedError("The settings refuse the online stages under Megatron.")

    def close(self) -> None:
        """Destroy Megatron's process groups, after which another back end can be built."""
        self._grid.close()

    def _build_optimizer(self, groups: list[ParameterGroup]) -> torch.optim.Optimizer:
        """Build it on the pieces that this process updates, each in the group of the tensor that it is cut from."""
        masters: dict[str, Tensor] = {}
        groups_of_pieces = []
        for group in groups:
            pieces: dict[str, Tensor] = {
                f"{name}/{at}": piece for name in group.names for at, piece in enumerate(self._shards.masters(name))
            }
            # A process may own nothing, and an optimizer refuses to be built on that.
            pieces = pieces or {f"{group.names[0]}/none": torch.empty(0, device=self._dist_context.device)}
            masters |= pieces
            groups_of_pieces.append(replace(group, names=tuple(pieces), members=(group.traits,) * len(pieces)))
        return build_optimizer(groups_of_pieces, masters, self._settings)

    def _fill_pipeline(self, micro_batches: Sequence[MicroBatch]) -> Sequence[MicroBatch]:
        """Split micro-batches for the pipeline. Replicas that exchange tokens with experts must keep equally many."""
        filled = fill_pipeline(micro_batches, self._settings.pipeline_model_parallel_size)
        if self._settings.expert_model_parallel_size == 1:
            return filled
        missing = max(self._dist_context.gather(len(filled))) - len(filled)
        batch = filled[-1].batch
        return [*filled, *[MicroBatch(Batch(batch.groups[-1:], batch.layout, batch.device), weight=0.0)] * missing]

    def _run(
        self, micro_batches: Sequence[MicroBatch], names: Sequence[OutputName], finish: _Finish, training: bool
    ) -> list[Any]:
        """Run the pipeline schedule, and return what `finish` keeps of each micro-batch: nothing on earlier stages."""
        scorer = self._setup.scorer.train(training)
        self._stage.train(training)
        self._stage.copies.follow_originals()

        def forward_step(remaining: Iterator[MicroBatch], stage: PipelineStage) -> tuple[Any, Callable[[Any], Any]]:
            micro_batch = next(remaining)
            batch = micro_batch.batch
            rows = Batch(batch.groups, "padded", batch.device)  # `forward` packs them by Megatron's rules
            trained = rows.pack([tokens.trained for tokens in rows.sequences])

            def loss_function(results: list[Results]) -> tuple[Tensor, int, Any]:
                if isinstance(scorer, RewardScorer):
                    available = {"rewards": scorer.pooled(results[0]["values"], rows)}
                else:
                    available = {"logprobs": results[0]["log_probs"].flatten()[rows.predictors]}
                mtp_sums = [depth["log_probs"].sum() for depth in results[1:]]
                outputs: TokenOutputs = {name: available[name] for name in names}
                if "balance" in results[0]:
                    outputs["balance"] = results[0]["balance"]
                loss, result = finish(micro_batch, outputs, mtp_sums)
                return loss, 0, result  # given only two items, the schedule would rescale the loss

            pictures = self._pictures.read(rows, training) if self._pictures else None
            inputs = (stage, rows.input_ids, rows.attention_mask)
            output = forward(*inputs, packed=batch.packed, trained=trained, pictures=pictures)
            return output, loss_function

        return get_forward_backward_func()(
            forward_step_func=forward_step,
            data_iterator=iter(micro_batches),
            model=self._stage,
            num_microbatches=len(micro_batches),
            forward_only=not training,
            seq_length=1,  # these two go unused: stages tell each other the shape of each micro-batch
            micro_batch_size=1,
        )
