"""The most memory that one process of a run holds at a time."""

import numpy as np
import torch

from tuneboard.config import scaling
from tuneboard.config.schema import Settings
from tuneboard.data.batch import Batch, Layout
from tuneboard.data.shares import share_out
from tuneboard.data.tokens import Group
from tuneboard.model import hardware
from tuneboard.model.budget import Budget, Needs, choose_budget
from tuneboard.model.head import chunk_elements
from tuneboard.model.quantization import quantizes
from tuneboard.model.reentrancy import suits_lanes
from tuneboard.preflight.footprint import Footprint
from tuneboard.preflight.holdings import holdings, offloaded

#: Python, torch and transformers on a CPU; cuBLAS's workspaces on a GPU.
_BASELINE = {"cpu": 520 * 2**20, "cuda": 64 * 2**20}
#: The C heap cannot reuse every gap between activations: in a step of one pass, and in one of several.
_HEAP_SLACK = (1.2, 1.5)


class Process:
    def __init__(self, settings: Settings, model: Footprint, device: torch.device, available: int) -> None:
        self._settings, self._model, self._device, self._available = settings, model, device, available
        self._cuda = device.type == "cuda"
        self._size = hardware.DTYPES[hardware.precisions(settings.compute_type, device)[0]].itemsize
        self._held = holdings(settings, model.sizes, self._size, device)
        self._away = offloaded(settings, device)
        self._baseline = _BASELINE.get(device.type, 0)

    def peak(self, steps: list[list[Group]]) -> int:
        held = self._held
        longest = max(len(tokens) for step in steps for group in step for tokens in group)
        budget = self._budget(longest)
        layout, replicas = self._layout(), scaling.data_parallel_size(self._settings)
        working = 0.0
        for step in steps:
            lanes = budget.lanes_for(step, layout)
            shares = lanes or share_out(step, layout, budget.tokens_for(step, layout), replicas)
            needed = [self._working(share, layout, budget) for share in shares if share]
            working = max(working, sum(needed) if lanes else max(needed))
        return int(self._baseline + held.weights + max(self._loading(), held.optimizer + working))

    def _working(self, share: list[list[Group]], layout: Layout, budget: Budget) -> float:
        held, passes = self._held, [Batch(groups, layout, self._device) for groups in share]
        slack = _HEAP_SLACK[len(passes) > 1] if self._device.type == "cpu" and not budget.checkpointing else 1.0
        largest = max(self._pass(batch, budget, slack) for batch in passes) + held.copies
        # In a lone pass, gradients appear only as activations go. Later passes start with all of them in place.
        if len(passes) > 1 or budget.checkpointing or scaling.world_size(self._settings) > 1:
            largest += held.gradients
        return max(largest, held.gradients + self._head_gradient())

    def _loading(self) -> int:
        """On a CPU, a converted model's files stay mapped beside it until it is loaded."""
        model, settings = self._model, self._settings
        piecewise = "weights" in self._away or scaling.named_backend(settings) in scaling.SHARDED
        converted = quantizes(settings) or model.stored_size != (4 if model.full else self._size)
        mapped = self._device.type == "cpu" and converted and not piecewise
        return model.stored_size * (model.sizes.frozen + model.sizes.trained) if mapped else 0

    def _layout(self) -> Layout:
        settings = self._settings
        if settings.layout == "padded":
            return "padded"
        cannot_share = self._model.has_dropout or settings.moe_aux_loss_coef or settings.backend == "megatron"
        return "shared" if settings.share_prefixes and not cannot_share else "packed"

    def _budget(self, longest: int) -> Budget:
        checkpointed = self._per_token(longest, True) if self._model.can_checkpoint else None
        model, per_token = self._model, self._per_token(longest, False)
        reentrant = model.plain_adapter and not (model.has_dropout or model.tower.layer or quantizes(self._settings))
        allows_lanes = reentrant and suits_lanes(self._settings, self._device)
        needs = Needs(int(self._held.gradients), per_token, checkpointed, model.layers, allows_lanes)
        free = self._available - self._baseline - self._held.weights
        return choose_budget(needs, self._settings, self._device, free, longest)

    def _per_token(self, length: int, checkpointing: bool) -> float:
        model = self._model
        layer = model.bytes_per_token(self._size, length, self._cuda) / model.layers
        kept = self._layer_inputs() + layer if checkpointing else self._layers_present() * layer
        return (kept + layer / 2) * self._held.activation_share  # and the gradients that pass through one layer

    def _pass(self, batch: Batch, budget: Budget, slack: float) -> float:
        activations, head = slack * self._activations(batch, budget.checkpointing), self._head(batch)
        if not budget.checkpointing:
            return activations + head
        inputs = batch.shape[0] * batch.shape[1] * self._layer_inputs()
        spared = self._activations(batch, False) * budget.spared_layers / self._model.layers
        return max(activations, inputs + spared + head)  # the top of the model is done before a layer is recomputed

    def _layers_present(self) -> int:
        return 1 if "activations" in self._away else self._model.layers

    def _layer_inputs(self) -> int:
        return self._layers_present() * self._model.hidden * (4 if self._model.full else self._size)

    def _activations(self, batch: Batch, checkpointing: bool) -> float:
        lengths = np.array([len(tokens) for tokens in batch.sequences])
        typical = int(np.average(lengths, weights=lengths))
        per_token = self._per_token(typical, checkpointing)
        if self._device.type == "cpu" and not checkpointing:  # short-lived scores leave gaps that stay pinned down
            per_token += self._model.score_bytes(typical, cuda=False)
        placeholders = sum(picture.end - picture.start for picture in batch.pictures)
        tower = placeholders * self._size * self._model.tower.width(checkpointing)
        return batch.shape[0] * batch.shape[1] * per_token + tower

    def _head(self, batch: Batch) -> int:
        model = self._model
        trained = sum(int(tokens.trained.sum()) for tokens in batch.sequences)
        logits = min(trained * model.vocab, chunk_elements(self._device))
        # A head that trains beside an adapter is called whole. A CPU takes any other in slices too small to matter.
        per_logit = 12 if model.trains_head and not model.full else 0 if self._device.type == "cpu" else 10
        return logits * per_logit + 20 * trained * model.hidden + self._head_gradient()

    def _head_gradient(self) -> int:
        """A chunk's share, before it is added to the sum."""
        return 4 * self._model.vocab * self._model.hidden * self._model.trains_head
