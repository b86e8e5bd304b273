"""DeepSpeed's ZeRO stages 2 and 3, around our own optimizer and parameter groups."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tuneboard.backends import nvme
from tuneboard.backends.data_parallel import DataParallel, set_learning_rates, without_hooks
from tuneboard.backends.interface import Loss, LossScale, MicroBatch, OptimizerState, StepResult
from tuneboard.backends.weight_source import WeightSource
from tuneboard.config.deepspeed import deepspeed_config, loss_scaling_in_user_file
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.model.hardware import explaining_out_of_memory
from tuneboard.model.scorer import OutputName, TokenOutputs
from tuneboard.model.setup import Setup, blocks_of
from tuneboard.offload.snapshot import Snapshot
from tuneboard.optim.groups import ParameterGroup


class Zero(DataParallel):
    def __init__(
        self,
        setup: Setup,
        source: WeightSource,
        groups: Sequence[ParameterGroup],
        settings: Settings,
        dist_context: DistContext,
        config: dict[str, Any],
    ) -> None:
        self._library = deepspeed = _import_deepspeed(dist_context)
        deepspeed.init_distributed("nccl" if dist_context.device.type == "cuda" else "gloo", auto_mpi_discovery=False)
        config = nvme.in_own_folders(config, owner=self)
        self._shards_weights = config["zero_optimization"]["stage"] == 3
        scorer = setup.scorer
        blocks = blocks_of(scorer.model)
        self._swapper = nvme.weight_swapper(config, blocks, scorer.dtype, dist_context.size)
        for module in (*blocks, scorer):
            source.fill(module, scorer.dtype)
            if self._shards_weights:
                deepspeed.zero.Init(module, config_dict_or_path=config, dtype=scorer.dtype, param_swapper=self._swapper)
        super().__init__(scorer, groups, settings, dist_context)
        units = {**{block: block for block in blocks}, scorer.head: scorer} if self._shards_weights else {}
        with _gathering_whole_modules(deepspeed, units):
            self._engine, *_ = deepspeed.initialize(model=scorer, optimizer=self._optimizer, config=config)
        self._module = self._engine
        self._state_is_linked = False
        self._scaling = loss_scaling_in_user_file(settings) if scorer.dtype == torch.float16 else {}
        if "initial_scale_power" in self._scaling:
            self.loss_scale = LossScale(2.0 ** self._scaling["initial_scale_power"])
        if scorer.dtype != torch.float32:  # DeepSpeed made its fp32 copies from the rounded weights
            for group in groups:
                for name in group.names:
                    self._write(self._parameters[name], source.take(name))

    def step(self, micro_batches: Sequence[MicroBatch], loss: Loss, denominator: int, lr_factor: float) -> StepResult:
        zero, fixed = self._engine.optimizer, self._scaling.get("loss_scale")
        lowest = fixed or self._scaling.get("min_loss_scale", 1)
        first = scale = float(fixed or max(lowest, self.loss_scale.value))
        set_learning_rates(self._optimizer, self._base_rates, lr_factor)
        while True:
            zero.loss_scale = scale  # DeepSpeed multiplies the loss by it, and divides the gradient and its norm
            local_sums = self._forward_backward(micro_batches, loss, denominator).cpu().double()
            loss_sum, *metric_sums = self._dist_context.all_reduce(local_sums).tolist()
            with explaining_out_of_memory("training.optimizer_out_of_memory"):
                self._engine.step()
            applied = self._engine.was_step_applied()
            if not applied and getattr(zero, "swap_optimizer", False):
                zero.optimizer_swapper.flush_gradients()  # or their late writes could land on the next gradients' files
            if applied or not math.isfinite(loss_sum) or scale <= lowest:
                break
            # DeepSpeed has dropped the gradient. As on the other back ends, the step is repeated at a lower scale.
            scale = max(lowest, scale / 2)

        if applied and self._scorer.dtype == torch.float16:
            before, window = LossScale(first, self.loss_scale.steady_steps), self._scaling.get("loss_scale_window")
            self.loss_scale = LossScale(first) if fixed else before.after_step(scale < first, window)
        norm = float(self._engine.get_global_grad_norm()) if applied else math.nan
        return StepResult(loss_sum / denominator, norm, applied, tuple(metric_sums))

    @torch.no_grad()
    def compute_outputs(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs:
        self._scorer.eval()
        return self._engine(batch, names)

    def snapshot(self) -> Snapshot:
        return Snapshot(flat for _, flat in self._present_flat_weights())

    @torch.no_grad()
    def start_over(self, snapshot: Snapshot) -> None:
        zero = self._engine.optimizer

        def to_restore() -> Iterator[Tensor]:
            for index, flat in self._present_flat_weights():
                # ZeRO keeps views of the state, so it stays allocated. To Adam and SGD, zeros are the same as no state.
                for value in self._optimizer.state.get(flat, {}).values():
                    value.zero_()
                yield flat
                if self._shards_weights:  # As after an update, the weights that compute are made from the fp32 ones.
                    zero._reassign_or_swap_out_partitioned_parameters(index)

        if self._shards_weights:
            zero._partition_all_parameters()
            snapshot.restore(to_restore())
            zero._post_step(timer_names=[])
        else:
            snapshot.restore(to_restore())
            zero.update_lp_params()

    def weight(self, name: str) -> Tensor:
        parameter = self._parameters[name]
        if hasattr(parameter, "_hp_mapping") or (self._shards_weights and parameter.requires_grad):
            return self._library.utils.safe_get_full_fp32_param(parameter)
        with self._library.zero.GatheredParameters([parameter]):
            return parameter.detach().clone()

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        self._link_state()
        read = self._library.utils.safe_get_full_optimizer_state
        flat = self._optimizer.state.get(self._flat_weights()[0], {})
        return {key: read(self._parameters[name], key) if value.ndim else value.clone() for key, value in flat.items()}

    def load_optimizer_state(self, state: OptimizerState) -> None:
        if not state:
            return
        # ZeRO has one step counter for many parameters. They differ only where some went unused.
        most_stepped = max((state[name] for name in state), key=lambda entry: float(entry.get("step", 0)))
        for _, flat in self._present_flat_weights():
            self._optimizer.state[flat] = {
                key: torch.zeros_like(flat) if key != "step" else value.to(flat.device, copy=True)
                for key, value in most_stepped.items()
            }
        self._link_state()
        for name in state:
            for key, value in state[name].items():
                if key != "step":
                    self._write(self._parameters[name], value, key)

    @contextmanager
    def sampling(self, gather: bool) -> Iterator[None]:
        if not (gather and self._shards_weights):
            yield
            return
        # ZeRO's hooks would partition each module again after its forward, and expect the same calls in every process.
        offload = self._engine.optimizer.parameter_offload
        offload.partition_all_parameters()
        parameters = list(self._parameters.values())
        with ExitStack() as gathered, without_hooks([*offload.forward_hooks, *offload.backward_hooks]):
            # There are not buffers enough to read all weights from NVMe at once, so each gives its own back.
            for together in [[each] for each in parameters] if self._swapper else [parameters]:
                gathered.enter_context(self._library.zero.GatheredParameters(together))
                if self._swapper and together[0].ds_tensor.final_location == "nvme":
                    self._swapper.remove_partition_and_release_buffers(together)
            yield

    def _backward(self, loss: Tensor) -> None:
        # DeepSpeed skips a step by its gradient alone, so a loss that is not finite has to show there.
        self._engine.backward(loss * torch.where(loss.isfinite(), 1.0, math.nan), scale_wrt_gas=False)

    def _flat_weights(self) -> list[Tensor]:
        zero = self._engine.optimizer
        return zero.fp32_partitioned_groups_flat if self._shards_weights else zero.single_partition_of_fp32_groups

    def _present_flat_weights(self) -> Iterator[tuple[int, Tensor]]:
        """Yield each flat fp32 weight with its index. One on NVMe is in memory meanwhile, with its state."""
        zero = self._engine.optimizer
        for index, flat in enumerate(self._flat_weights()):
            is_swapped = self._shards_weights and zero._swappable_optimizer_subgroup(index)
            if is_swapped:
                zero._optimizer_states_and_gradient_swap_in(index)
            yield index, flat
            if is_swapped:
                zero._optimizer_states_and_gradient_swap_out(index)

    def _link_state(self) -> None:
        """Link every parameter to its optimizer state. ZeRO-2 does so after one group's update, and misses the rest."""
        if not self._shards_weights and not self._state_is_linked and any(self._optimizer.state.values()):
            self._engine.optimizer._relink_hp_params_optimizer_state()
            self._state_is_linked = True

    def _write(self, parameter: Any, whole: Tensor, key: str | None = None) -> None:
        """Write this process's part of a tensor to the fp32 weight, or to the optimizer's state under `key`."""
        utils, zero = self._library.utils, self._engine.optimizer
        if self._shards_weights:  # Its own setters fail where a parameter is padded, or is on NVMe.
            part, index = zero._get_fp32_opt_state_partition(parameter, release_swap_buffers=False, optim_state_key=key)
            own = whole.flatten()[len(part) * self._dist_context.rank :][: len(part)]
            part.detach().zero_()[: len(own)] = own
            if zero._swappable_optimizer_subgroup(index):
                zero._optimizer_states_and_gradient_swap_out(index)
        elif key:
            utils.safe_set_full_optimizer_state(parameter, whole, key)
        else:
            utils.safe_set_full_fp32_param(parameter, whole)


def check_nvme(settings: Settings, dist_context: DistContext) -> None:
    """Refuse offload to NVMe where it cannot work, before a model is loaded."""
    _import_deepspeed(dist_context)
    nvme.require_nvme(deepspeed_config(settings, "fp32", dist_context.device.type))


@contextmanager
def _gathering_whole_modules(deepspeed: Any, units: dict[nn.Module, nn.Module]) -> Iterator[None]:
    """Make ZeRO-3 gather all of each key's parameters while its value runs, with no hooks on the key's submodules.

    Enter this around `deepspeed.initialize`. The fast paths read weights without calling the modules that hold them.
    DeepSpeed's own "leaf modules" will not do: they reduce gradients too early in a block whose input needs none, such
    as the first under LoRA.
    """
    for unit, gatherer in units.items():
        for parameter in unit.parameters():
            for module in {unit, gatherer}:  # generation calls the head without the scorer
                deepspeed.zero.register_external_parameter(module, parameter)
    parts = [part for unit in units for part in unit.modules() if part is not unit]
    earlier = [(hooks, set(hooks)) for part in parts for hooks in (part._forward_pre_hooks, part._forward_hooks)]
    yield
    for hooks, before in earlier:
        for added in set(hooks) - before:
            del hooks[added]


def _import_deepspeed(dist_context: DistContext) -> Any:
    os.environ["DS_ACCELERATOR"] = dist_context.device.type
    for name, value in {"RANK": dist_context.rank, "WORLD_SIZE": dist_context.size, "LOCAL_RANK": 0}.items():
        os.environ.setdefault(name, str(value))
    import deepspeed

    # It would spend half a minute compiling a shared-memory collective for CPUs, and then probe every other extension.
    vars(deepspeed.ops).setdefault("__compatible_ops__", {})["deepspeed_shm_comm"] = False
    if dist_context.device.type == "cpu":  # It asks for hardware, but torch computes in fp16 on any CPU.
        deepspeed.get_accelerator().is_fp16_supported = lambda: True
    return deepspeed
