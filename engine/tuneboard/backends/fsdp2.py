"""FSDP2: every process holds a slice of each parameter, and gathers one block at a time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, MixedPrecisionPolicy, OffloadPolicy, fully_shard
from torch.distributed.tensor import DTensor

from tuneboard.backends.data_parallel import TorchUpdate, without_hooks
from tuneboard.backends.interface import OptimizerState
from tuneboard.backends.weight_source import WeightSource, is_packed
from tuneboard.config.schema import Settings
from tuneboard.data.micro_batches import Batch
from tuneboard.distributed.context import DistContext
from tuneboard.model.quantization import is_quantized
from tuneboard.model.scorer import OutputName, TokenOutputs
from tuneboard.model.setup import Setup, blocks_of
from tuneboard.offload.snapshot import Snapshot
from tuneboard.optim.groups import ParameterGroup


class Fsdp2(TorchUpdate):
    def __init__(
        self,
        setup: Setup,
        source: WeightSource,
        groups: Sequence[ParameterGroup],
        settings: Settings,
        dist_context: DistContext,
    ) -> None:
        scorer = setup.scorer
        offload_policy = OffloadPolicy()
        if "optimizer" in settings.offload or "weights" in settings.offload:
            offload_policy = CPUOffloadPolicy(pin_memory=dist_context.device.type == "cuda")
        options: dict[str, Any] = {
            "mesh": init_device_mesh(dist_context.device.type, (dist_context.size,)),
            # Casting a block's inputs would round the rotary tables.
            "mp_policy": MixedPrecisionPolicy(scorer.dtype, torch.float32, cast_forward_inputs=False),
            "offload_policy": offload_policy,
        }
        for module in (*blocks_of(scorer.model), scorer):
            source.fill(module)
            fully_shard(module, **options, ignored_params=_prepare_quantized_layers(module))
        self._root: Any = scorer
        super().__init__(scorer, groups, settings, dist_context)

    def compute_outputs(self, batch: Batch, names: Sequence[OutputName]) -> TokenOutputs:
        outputs = super().compute_outputs(batch, names)
        self._root.reshard()  # the root keeps its parameters for a backward that is not coming
        return outputs

    def snapshot(self) -> Snapshot:
        trained = (parameter.detach() for group in self._optimizer.param_groups for parameter in group["params"])
        return Snapshot(weight.to_local() if isinstance(weight, DTensor) else weight for weight in trained)

    def start_over(self, snapshot: Snapshot) -> None:
        self._optimizer.state.clear()
        snapshot.restore()

    def weight(self, name: str) -> Tensor:
        return self._whole(self._parameters[name])

    def optimizer_state(self, name: str) -> dict[str, Tensor]:
        state = self._optimizer.state.get(self._parameters[name], {})
        return {key: self._whole(value) for key, value in state.items()}

    def load_optimizer_state(self, state: OptimizerState) -> None:
        for name in state:
            parameter = self._parameters[name]
            self._optimizer.state[parameter] = {
                key: self._shard(value, parameter) for key, value in state[name].items()
            }

    @contextmanager
    def offloaded_model(self, weights: bool) -> Iterator[None]:
        """Also gather the root's parameters if the weights stay, so that the model can be called without the scorer."""
        with super().offloaded_model(weights):
            if not weights:
                self._root.unshard()
            try:
                yield
            finally:
                self._root.reshard()

    @contextmanager
    def sampling(self, gather: bool) -> Iterator[None]:
        self._root._get_fsdp_state()._lazy_init()  # or the first block to run would take itself for the root
        blocks: list[Any] = blocks_of(self._scorer.model) if gather else []
        for module in (self._root, *blocks):
            module.unshard()
        # The hooks would reshard each block, and record an order of calls that differs between the processes.
        states = [block._get_fsdp_state() for block in blocks]
        handles = [
            each for state in states for each in (state._pre_forward_hook_handle, state._post_forward_hook_handle)
        ]
        try:
            with without_hooks(handles):
                yield
        finally:
            for module in (self._root, *blocks):
                module.reshard()

    def _gradients(self) -> list[Tensor]:
        return [gradient.to_local() for gradient in super()._gradients() if isinstance(gradient, DTensor)]

    def _counts_in_norm(self) -> bool:
        return True

    def _whole(self, tensor: Tensor) -> Tensor:
        tensor = tensor.detach().to(self._dist_context.device)
        return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor

    def _shard(self, whole: Tensor, parameter: Any) -> Tensor:
        """Return this process's rows of a state tensor, as a DTensor like the parameter."""
        if whole.shape != parameter.shape:  # a step counter
            return whole.to(parameter.device, copy=True)
        shard: Any = torch.zeros_like(parameter)
        rows = math.ceil(len(whole) / self._dist_context.size)
        shard.to_local().copy_(whole[rows * self._dist_context.rank :][:rows])
        return shard


def _prepare_quantized_layers(module: nn.Module) -> set[nn.Parameter]:
    """Make the module's 4-bit layers ready for sharding. Return the parameters of 8-bit layers, which must stay whole.

    FSDP2 hands a layer its weight as plain bytes. A 4-bit layer then takes the scales from its own `quant_state`,
    whereas an 8-bit layer goes on multiplying by the tensor that it first had.
    """
    whole: set[nn.Parameter] = set()
    # peft's wrappers have the same class names as the layers inside them.
    layers: list[Any] = [layer for layer in module.modules() if is_quantized(layer) and isinstance(layer, nn.Linear)]
    for layer in layers:
        if layer.weight.dtype == torch.int8:
            whole.update(layer.parameters())
        elif is_packed(layer.weight):
            layer.quant_state = layer.weight.quant_state
            # A checkpoint may store its bytes as floats, which mixed precision would round.
            layer.weight = nn.Parameter(layer.weight.data.view(torch.uint8), requires_grad=False)
    return whole
