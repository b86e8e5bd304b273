"""Chooses the tokens in a micro-batch and the layers to checkpoint, from memory measured on the loaded model."""

import math
import sys
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor, nn

from tuneboard.config.schema import Settings
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.data.micro_batches import Batch, Layout, median_prefix_length, split_among_replicas, split_step
from tuneboard.data.tokens import Group, Tokens
from tuneboard.model.hardware import keeping_random_state
from tuneboard.model.kernels.blocked_attention import MAX_SAVED_KEYS, saved_attention_weights
from tuneboard.model.kernels.chunked_cross_entropy import scratch_bytes
from tuneboard.model.kernels.hybrid_layers import DELTA_RULE_CHUNK, delta_rule_bytes, delta_rule_peak
from tuneboard.model.layer_widths import BACKWARD_SHARE, FREED_BEFORE_DELTA_RULE, Tower, passing_width
from tuneboard.model.loading import unwrap
from tuneboard.model.scorer import TokenScorer
from tuneboard.model.structure import config_value

#: By type of device. A larger micro-batch gains too little speed for its memory.
MAX_TOKENS = {"cuda": 16384, "default": 1280}
#: A micro-batch smaller than this loses more speed than checkpointing fewer layers would gain.
_SMALL_MICRO_BATCH = 1024
#: Where memory allows, a micro-batch is at least this many times as long as its shared prefix.
_TOKENS_PER_PREFIX_TOKEN = 5
#: The most of a step's tokens that one CPU worker may get. Uneven shares, or a prefix that both compute, undo the gain.
_BUSIEST_WORKER_SHARE = 0.55
#: The share of the free memory that activations may take.
_USABLE_SHARE = 0.7
#: Kernels pad some tensors to a multiple of this, which at other lengths would pass for growth with the square.
_PROBE_TOKENS = 32


@dataclass(frozen=True)
class Budget:
    """How a step is split into micro-batches, and how much of each is recomputed in backward."""

    #: The usual size of a micro-batch.
    tokens: int
    checkpointing: bool
    #: The size that memory allows, where that is more than `tokens` and the user has not chosen one.
    most_tokens: int = 0
    #: With checkpointing, this many top layers keep their activations all the same, since memory allows it.
    uncheckpointed_layers: int = 0
    #: How many CPU workers may each run a micro-batch at the same time.
    cpu_workers: int = 1
    #: Whether a training step is one micro-batch whatever its size, for an optimizer that updates during backward.
    whole_steps: bool = False

    def split_whole_step(self, groups: Sequence[Group], layout: Layout) -> list[list[Group]]:
        """Return a step as one micro-batch, unless the model must see each group alone."""
        parts = split_step(groups, layout, sys.maxsize)
        return parts if layout == "alone" else [[group for part in parts for group in part]]

    def tokens_for(self, groups: Sequence[Group], layout: Layout) -> int:
        """Return this step's micro-batch size. Each computes a shared prefix again, so a long prefix raises it."""
        if layout != "shared" or self.most_tokens <= self.tokens:
            return self.tokens
        return max(self.tokens, min(self.most_tokens, _TOKENS_PER_PREFIX_TOKEN * median_prefix_length(groups)))

    def split_among_cpu_workers(self, groups: Sequence[Group], layout: Layout) -> list[list[list[Group]]]:
        """Return each CPU worker's micro-batches, or an empty list if the step is better run by one worker."""
        if self.cpu_workers == 1 or len(groups) < self.cpu_workers:
            return []

        def sizes(micro_batches: list[list[Group]]) -> list[int]:
            return [math.prod(Batch(members, layout, torch.device("cpu")).shape) for members in micro_batches]

        sequential_sizes = sizes(split_step(groups, layout, self.tokens_for(groups, layout)))
        if sum(sequential_sizes) <= self.tokens // self.cpu_workers:
            return []
        # Together the workers hold no more tokens than one would.
        shares = split_among_replicas(groups, layout, self.tokens // self.cpu_workers, self.cpu_workers)
        sizes_by_worker = [sizes(micro_batches) for micro_batches in shares]
        is_faster = max(map(sum, sizes_by_worker)) <= _BUSIEST_WORKER_SHARE * sum(sequential_sizes)
        fits = sum(max(sizes, default=0) for sizes in sizes_by_worker) <= self.most_tokens
        return shares if is_faster and fits else []


@dataclass(frozen=True)
class Needs:
    """The memory that a model needs beyond its weights, measured here or estimated by the pre-flight."""

    #: The size of the trained parameters, from which that of gradients and optimizer state follows.
    trained_bytes: int
    #: The bytes of activations and of their gradients for each token, in sequences as long as the longest example.
    per_token: float
    #: The same with every layer checkpointed. None if the model has no gradient checkpointing.
    per_token_checkpointed: float | None
    layers: int = 1
    #: Whether two CPU workers may run micro-batches through the model at the same time.
    allows_cpu_workers: bool = False
    #: What the layers save whatever the number of tokens, such as the merged weights of an adapter that is not fused.
    fixed_bytes: float = 0
    #: What the delta rule holds in backward for the longest example, beyond the head's reserve.
    delta_rule_bytes: int = 0
    #: The gradients and state of an optimizer that saves memory, which do not follow from `trained_bytes`.
    update_bytes: int | None = None

    def bytes_for(self, tokens: int, checkpointed_layers: int = 0) -> float:
        """Return the peak of a micro-batch of this many tokens, apart from the head's reserve."""
        whole = self.fixed_bytes + tokens * self.per_token
        layer = whole / self.layers
        delta_rule = max(0.0, self.delta_rule_bytes - FREED_BEFORE_DELTA_RULE * layer)
        if not checkpointed_layers or not self.per_token_checkpointed:
            return whole + delta_rule
        checkpointed = self.fixed_bytes / self.layers + tokens * self.per_token_checkpointed
        return checkpointed + (self.layers - checkpointed_layers) * layer + delta_rule

    def tokens_within(self, room: float, checkpointed_layers: int = 0) -> int:
        """Return the most tokens that fit, and at least 1."""
        return max(1, bisect(range(1, 2**40), room, key=lambda tokens: self.bytes_for(tokens, checkpointed_layers)))


def choose_budget(needs: Needs, settings: Settings, device: torch.device, free_bytes: float, longest: int) -> Budget:
    """Return the budget for training. `longest` is the length of the longest example, which must fit whole."""
    # In units of the trained parameters: gradients, the optimizer's scratch space or autocast's copies, and its state.
    state_copies = 0 if "optimizer" in settings.offload else settings.optimizer_state_bytes / 4
    room = _room_for_activations(device, free_bytes, needs.update_bytes or needs.trained_bytes * (2 + state_copies))
    requested = None if settings.micro_batch_tokens == "auto" else settings.micro_batch_tokens
    if settings.updates_in_backward:  # the largest step that there can be must fit whole
        examples = (settings.global_batch_size or 1) * settings.completions_per_prompt
        longest = max(examples * longest, settings.tokens_per_step or 0)

    if settings.gradient_checkpointing == "auto":
        too_large = needs.bytes_for(max(longest, requested or 0)) > room
        # Whoever streams weights is short of memory, whatever the system calls free.
        checkpointing = needs.per_token_checkpointed is not None and (too_large or "weights" in settings.offload)
    else:
        checkpointing = settings.gradient_checkpointing

    checkpointed_layers = needs.layers if checkpointing else 0
    if checkpointing and _may_spare_layers(settings):
        tokens = max(longest, requested or _SMALL_MICRO_BATCH)
        enough = (count for count in range(1, needs.layers) if needs.bytes_for(tokens, count) <= room)
        checkpointed_layers = next(enough, needs.layers)

    ceiling = _most_useful_tokens(device)
    fitting = needs.tokens_within(room, checkpointed_layers)
    two_workers = needs.allows_cpu_workers and fitting >= ceiling and not checkpointing
    return Budget(
        tokens=requested or min(fitting, ceiling),
        checkpointing=checkpointing,
        most_tokens=requested or fitting,
        uncheckpointed_layers=needs.layers - checkpointed_layers if checkpointing else 0,
        cpu_workers=2 if two_workers else 1,
        whole_steps=settings.updates_in_backward,
    )


def gathered_bytes(itemsize: int, largest_block: int, outside_blocks: int, trained: int) -> int:
    """Return what FSDP2 and ZeRO-3 hold beside their shards, from counts of parameters.

    Gathered are the current block, the next, and all that is outside the blocks, with unsharded gradients.
    """
    return itemsize * (2 * largest_block + outside_blocks) + 4 * min(trained, largest_block + outside_blocks)


def row_padding(rows: int, shards: int) -> float:
    """Return the factor by which FSDP2 enlarges a parameter, whose first dimension it pads to divide it evenly.

    It is near 1 unless there are more processes than rows, as with stacked experts or an adapter's rank.
    """
    return math.ceil(rows / shards) * shards / rows if rows else 1.0


def inference_budget(needs: Needs, execution: ExecutionSection, device: torch.device, free_bytes: float) -> Budget:
    """Return the budget for a frozen model. It saves nothing for backward, so `needs.per_token` is a safe bound."""
    if execution.micro_batch_tokens != "auto":
        return Budget(execution.micro_batch_tokens, checkpointing=False, most_tokens=execution.micro_batch_tokens)
    fitting = needs.tokens_within(_room_for_activations(device, free_bytes))
    return Budget(min(fitting, _most_useful_tokens(device)), checkpointing=False, most_tokens=fitting)


def _room_for_activations(device: torch.device, free_bytes: float, reserved_bytes: float = 0) -> float:
    return _USABLE_SHARE * (free_bytes - (reserved_bytes + scratch_bytes(device)))


def _most_useful_tokens(device: torch.device) -> int:
    return MAX_TOKENS.get(device.type, MAX_TOKENS["default"])


def _may_spare_layers(settings: Settings) -> bool:
    # Whoever offloads wants to use as little memory as can be, and a pipeline holds several micro-batches at once.
    return settings.gradient_checkpointing == "auto" and not settings.offload and settings.backend != "megatron"


def measure_needs(
    scorer: TokenScorer,
    layout: Layout,
    longest: int = _PROBE_TOKENS,
    training: bool = False,
    has_pictures: bool = True,
    windows_per_token: float = 0.0,
) -> Needs:
    """Measure what autograd saves on short sequences, and extend that to sequences of `longest` tokens.

    With pictures in the data, every token is taken for a picture's. A short clip of audio costs the tower a whole
    window, so every token is taken to bring the data's largest `windows_per_token`.
    """
    model, config = unwrap(scorer.model), scorer.config.get_text_config()
    layers, itemsize, device = config.num_hidden_layers, scorer.dtype.itemsize, scorer.device
    trained = [parameter for parameter in scorer.parameters() if parameter.requires_grad]
    tower = Tower.of(scorer.config) if has_pictures else Tower()
    tower_tokens = tower.window * windows_per_token or 1.0  # for each of the language model's

    fixed, saved = _saved_bytes_at(longest, scorer, layout, _text, training)
    in_tower = 0.0
    if tower.layers and scorer.heaviest_tokens(1).pictures:  # the tower trains
        fixed, with_tower = _saved_bytes_at(longest, scorer, layout, scorer.heaviest_tokens, training)
        in_tower = tower_tokens * max(0.0, with_tower - saved)
    if itemsize < 4:  # `choose_budget` counts the 16-bit copies of trained weights, which a back end may shard
        fixed = max(0.0, fixed - itemsize * sum(parameter.numel() for parameter in trained))

    layer = saved / layers
    passing = passing_width(model.get_decoder().modules(), config, scorer.fast_layers.in_use).size(itemsize)
    backward = BACKWARD_SHARE * layer + min(layer, passing)
    head = 16 * config.hidden_size  # four fp32 tensors beside the one that it saves
    tower_forward = tower_tokens * tower.frozen.size(itemsize)
    delta_rule = delta_rule_bytes(config, itemsize, device) if layout in ("shared", "packed") else 0
    needs = Needs(
        trained_bytes=sum(parameter.nbytes for parameter in trained),
        per_token=max(in_tower + saved + max(backward, head), tower_forward),
        per_token_checkpointed=None,
        fixed_bytes=fixed,
        delta_rule_bytes=max(0, delta_rule_peak([longest], delta_rule, device) - scratch_bytes(device)),
    )
    if not scorer.can_checkpoint:
        return needs
    # Each layer's input, and the one layer that is being recomputed.
    checkpointed = layers * config.hidden_size * model.get_input_embeddings().weight.element_size() + layer + backward
    if in_tower:
        tower_layer = (1 + BACKWARD_SHARE) * in_tower / tower.layers
        checkpointed = tower_tokens * tower.layers * tower.layer_input * itemsize + max(checkpointed, tower_layer)
    return replace(needs, per_token_checkpointed=min(needs.per_token, max(checkpointed, tower_forward)), layers=layers)


def scan_chunk(config: Any) -> int:
    """Return the tokens that a recurrent layer works on at once, and pads each row to. It is 1 for other models."""
    if config_value(config, "linear_num_value_heads"):
        return DELTA_RULE_CHUNK
    return int(config_value(config, "mamba_chunk_size", "chunk_size") or 1)


def _text(length: int) -> Tokens:
    return Tokens(np.zeros(length, np.int32), np.arange(length) > 0)


def _saved_bytes_at(
    longest: int, scorer: TokenScorer, layout: Layout, sequence_of: Callable[[int], Tokens], training: bool
) -> tuple[float, float]:
    """Return the bytes that are saved in any micro-batch, and for each token of a sequence this long.

    Three lengths tell apart what is fixed, what grows with the length, and what grows with its square.
    """
    config, device = scorer.config.get_text_config(), scorer.device
    is_packed = layout in ("shared", "packed")
    chunk = 1 if is_packed else scan_chunk(config)
    step = len(sequence_of(max(_PROBE_TOKENS, chunk)))  # Gemma 3's images come only in one size
    batches = [_probe_batch(sequence_of(multiple * step), layout, device) for multiple in (1, 2, 3)]
    was_training = scorer.training
    scorer.train(training)
    scorer.training = False  # Only the layers need that mode, for dropout's masks. This is no micro-batch of the run.
    with keeping_random_state(device):
        sizes = [_saved_bytes(scorer, batch) for batch in batches]
    scorer.train(was_training)
    terms = [(1, rows * length, rows * length**2) for rows, length in (batch.shape for batch in batches)]
    fixed, per_token, per_pair = map(float, np.linalg.solve(terms, sizes).clip(0))

    length = max(1, longest)
    # Packed attention saves scores only with dropout, or in the CPU's blocks, which do so up to a certain length.
    if is_packed and not (training and config_value(config, "attention_dropout", "attn_pdrop")):
        return fixed, max(1.0, per_token + per_pair * saved_attention_weights(min(length, MAX_SAVED_KEYS)))
    return fixed, max(1.0, (per_token + per_pair * length) * max(1, chunk / length))


def _probe_batch(tokens: Tokens, layout: Layout, device: torch.device) -> Batch:
    # transformers builds an attention mask only where some row is padded.
    shorter = [(tokens.head(len(tokens) - 1),)] if layout == "padded" and not tokens.pictures else []
    return Batch([(tokens,), *shorter], layout, device)


def _saved_bytes(scorer: TokenScorer, batch: Batch) -> int:
    """Count what autograd saves besides the parameters. It is let go at once, so the probe needs little memory."""
    seen: WeakSet[torch.UntypedStorage] = WeakSet()
    sizes = []

    def record(tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        if storage not in seen and not isinstance(tensor if tensor._base is None else tensor._base, nn.Parameter):
            seen.add(storage)
            sizes.append(storage.nbytes())

    with torch.autograd.graph.saved_tensors_hooks(record, lambda _: torch.empty(0)), torch.enable_grad():
        scorer(batch, [scorer.output])
    return sum(sizes)
