"""The parity check: compares each fast path with the model's own forward, on the user's model, data and device.

A check returns None if the path agrees, and otherwise a message with the reason for not using it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tuneboard.data.micro_batches import MIN_SHARED_TOKENS, Batch, Layout
from tuneboard.data.tokens import Group, Tokens
from tuneboard.messages import InputError, Message, first_line
from tuneboard.model.gradient_check import GradientCheck, compared_parameters, nonzero_lora_b
from tuneboard.model.hardware import is_out_of_memory
from tuneboard.model.kernels.attention import CannotPackError, Pack
from tuneboard.model.loading import unwrap
from tuneboard.model.regularization import has_dropout_layers
from tuneboard.model.scorer import TokenScorer

#: The largest mean difference in log-probability that is put down to rounding.
TOLERANCES = {torch.float32: 2e-4, torch.float16: 0.03, torch.bfloat16: 0.15}
_PROBE_LENGTH = 24


def rounding_tolerance(dtype: torch.dtype, quantization_bit: int | None) -> float:
    return TOLERANCES[_rounds_like(dtype, quantization_bit)]


def _rounds_like(dtype: torch.dtype, quantization_bit: int | None) -> torch.dtype:
    # In 8 bits, which columns are outliers depends on the whole micro-batch, and the rest round about as bf16 does.
    return torch.bfloat16 if quantization_bit == 8 else dtype


class NotFiniteError(Exception):
    """The model's own forward overflows in this compute type."""


@dataclass(frozen=True)
class ParityResult:
    layout: Layout
    #: Say which fast paths were given up, and why.
    notices: list[Message]


def choose_fast_paths(
    scorer: TokenScorer,
    samples: Sequence[Tokens],
    longest: int,
    quantization_bit: int | None,
    requested_layout: str,
    share_prefixes: bool,
    trains: bool,
) -> ParityResult:
    """Return the fastest layout that agrees with the plain model, and turn off a head or layers that disagree.

    The layouts are tried in the order shared, packed, padded, alone. One that the user asked for is refused if it
    disagrees. `longest` is the length of the longest sequence that the model will see. If the model `trains`,
    its gradients must agree too.
    """
    parameters = compared_parameters(scorer.model) if trains else {}
    with nonzero_lora_b(parameters):
        probe = _Probe(scorer, samples, longest, _rounds_like(scorer.dtype, quantization_bit), parameters)
        result = _choose(scorer, probe, longest, requested_layout, share_prefixes)
        # Backward passes cost time, so every path's gradients are compared only once the chosen one's have differed.
        if probe.check_gradients(result.layout):
            probe.includes_gradients = scorer.fused_head = True
            scorer.fast_layers.use(True)
            result = _choose(scorer, probe, longest, requested_layout, share_prefixes)
        return result


def _choose(
    scorer: TokenScorer, probe: "_Probe", longest: int, requested_layout: str, share_prefixes: bool
) -> ParityResult:
    must_run_alone = _depends_on_other_sequences(scorer, longest)
    may_share = share_prefixes and not _has_dropout(scorer)  # or examples would share a prefix's dropout mask
    # Most models agree on the fastest path, which takes in the head and the layers too.
    fastest: Layout = "shared" if may_share else "packed"
    if requested_layout != "padded" and not must_run_alone and not probe.check_packed(fastest):
        return ParityResult(fastest, [])

    notices = _choose_head_and_layers(scorer, probe)
    if requested_layout != "padded":
        if may_share and not must_run_alone and not probe.check_packed("shared"):
            return ParityResult("shared", notices)
        reason = must_run_alone or probe.check_packed("packed")
        if not reason:
            return ParityResult("packed", notices)
        if requested_layout == "packed":
            raise InputError("comparison.packed_refused", reason=reason)
        notices.append(Message("comparison.padded", reason=reason))

    reason = must_run_alone or probe.check_text("padded") or probe.check_pictures("padded")
    if not reason:
        return ParityResult("padded", notices)
    if requested_layout == "padded":
        raise InputError("comparison.padded_refused", reason=reason)

    pictures_differ = probe.check_pictures("alone")
    if pictures_differ:
        raise InputError("vision.differs", reason=pictures_differ)
    notices[-1] = Message("comparison.alone", reason=reason)  # in place of the notice about padding
    return ParityResult("alone", notices)


def _choose_head_and_layers(scorer: TokenScorer, probe: "_Probe") -> list[Message]:
    """Turn off the chunked head, the fused layers or both, until single sequences agree with the plain model."""
    reason = probe.check_text("alone")
    if not reason:
        return []
    for fused_head, fast_layers in ((False, True), (True, False), (False, False)):
        scorer.fused_head = fused_head
        scorer.fast_layers.use(fast_layers)
        if not probe.check_text("alone"):
            break
    notices = []
    if not scorer.fused_head:
        notices.append(Message("comparison.own_head", reason=reason))
    if not scorer.fast_layers.in_use:
        notices.append(Message("comparison.own_layers", reason=reason))
    return notices


class _Probe:
    """A few short sequences made from the user's data, and the plain model's outputs for them."""

    @torch.no_grad()
    def __init__(
        self,
        scorer: TokenScorer,
        samples: Sequence[Tokens],
        longest: int,
        rounding: torch.dtype,
        parameters: dict[str, nn.Parameter],
    ) -> None:
        self._scorer = scorer
        self._longest = longest
        self._tolerance = TOLERANCES[rounding]

        # Three lengths, so that wrong padding shows. The last two have a common prefix, so that wrong sharing shows.
        endings = [tokens.ids_after_pictures()[-_PROBE_LENGTH:] for tokens in samples]
        text = np.resize(np.concatenate(endings), 2 * _PROBE_LENGTH)
        first = text[: _PROBE_LENGTH // 2]
        second = text[_PROBE_LENGTH:]
        third = np.concatenate([second[: MIN_SHARED_TOKENS + 2], text[:7]])
        if np.array_equal(first[:2], second[:2]):  # The first must share nothing, for the test of leaks.
            first = first[::-1]
        self._groups = [(Tokens(ids.copy(), np.arange(len(ids)) > 0),) for ids in (first, second, third)]

        self._expected = torch.cat(list(self._plain_outputs(self._groups)))
        self._with_pictures = [(tokens, scorer.plain_output(tokens)) for tokens in _picture_probes(samples, second)]
        outputs = [self._expected, *(output for _, output in self._with_pictures)]
        if not all(output.isfinite().all() for output in outputs):
            raise NotFiniteError
        self._gradients = GradientCheck(
            scorer.model, parameters, partial(self._plain_outputs, self._groups[1:]), rounding
        )
        #: Whether `check_text` and `check_packed` compare gradients too.
        self.includes_gradients = False

    def check_text(self, layout: Layout) -> Message | None:
        return _reason_from(self._compare_text, layout) or self._gradients_if_included(layout)

    def check_gradients(self, layout: Layout) -> Message | None:
        return _reason_from(self._compare_gradients, layout)

    def check_pictures(self, layout: Layout) -> Message | None:
        return _reason_from(self._compare_pictures, layout)

    def check_packed(self, layout: Layout) -> Message | None:
        reason = _reason_from(self._compare_packed, layout) or self.check_pictures(layout)
        return reason or self._gradients_if_included(layout)

    def _gradients_if_included(self, layout: Layout) -> Message | None:
        return self.check_gradients(layout) if self.includes_gradients else None

    def _run(self, groups: Sequence[Group], layout: Layout) -> Tensor:
        name = self._scorer.output
        return self._scorer(Batch(groups, layout, self._scorer.device), [name])[name]

    def _plain_outputs(self, groups: Sequence[Group]) -> Iterator[Tensor]:
        return (self._scorer.plain_output(tokens) for (tokens,) in groups)

    def _outputs(self, groups: Sequence[Group], layout: Layout) -> Iterator[Tensor]:
        micro_batches: list[Sequence[Group]] = [[group] for group in groups] if layout == "alone" else [groups]
        return (self._run(members, layout) for members in micro_batches)

    @torch.no_grad()
    def _compare_text(self, layout: Layout) -> Message | None:
        found = torch.cat(list(self._outputs(self._groups, layout)))
        return self._compare(found, self._expected)

    def _compare_gradients(self, layout: Layout) -> Message | None:
        excess = self._gradients.excess(partial(self._outputs, self._groups[1:], layout))
        return None if excess is None else Message("comparison.gradients_differ", difference=f"{excess:.0%}")

    @torch.no_grad()
    def _compare_pictures(self, layout: Layout) -> Message | None:
        # Each follows a text, so that its positions must start anew. It comes twice where the second can share it.
        text_before = [] if layout == "alone" else self._groups[:1]
        copies = 2 if layout == "shared" else 1
        for tokens, expected in self._with_pictures:
            found = self._run(text_before + copies * [(tokens,)], layout)
            reason = self._compare(found[-len(expected) :], expected)
            if reason:
                return reason
        return None

    def _compare_packed(self, layout: Layout) -> Message | None:
        scorer = self._scorer
        batch = Batch(self._groups, layout, scorer.device)
        pack = Pack(batch.segments)
        embedded: list[Tensor] = []

        def track(_module: object, _inputs: object, output: Tensor) -> Tensor:
            embedded.append(output.detach().requires_grad_())
            return embedded[-1].clone()

        with unwrap(scorer.model).get_input_embeddings().register_forward_hook(track), torch.enable_grad():
            found = scorer(batch, [scorer.output], pack)[scorer.output]
        # However faint a leak is, it gives the first sequence a gradient from the others, where there must be none.
        later_outputs = torch.cat(batch.unpack_trained(found)[1:])
        (gradient,) = torch.autograd.grad(later_outputs.mean(), embedded[0])
        if batch.unpack(gradient)[0].any():
            return Message("comparison.leaks")
        missed = feature_beyond_probe(scorer.config, pack.windows_seen, self._longest)
        return missed or self._compare(found.detach(), self._expected)

    def _compare(self, found: Tensor, expected: Tensor) -> Message | None:
        difference = (found - expected).abs().mean().item()
        agrees = difference <= self._tolerance  # False for NaN too
        return None if agrees else Message("comparison.differs", difference=f"{difference:.2g}")


def feature_beyond_probe(model_config: Any, windows_seen: set[int | None], longest: float) -> Message | None:
    """Name a feature that our attention would miss, and that shows only in sequences longer than a probe's."""
    config = model_config.get_text_config()
    window = getattr(config, "sliding_window", None)
    layer_types = getattr(config, "layer_types", None) or ["sliding_attention"]
    if window and "sliding_attention" in layer_types and window not in windows_seen and longest > window:
        return Message("comparison.uses", feature="sliding_window")
    for feature in ("attention_chunk_size", "attn_temperature_tuning"):
        if getattr(config, feature, None):
            return Message("comparison.uses", feature=feature)
    return None


def _picture_probes(samples: Sequence[Tokens], text: np.ndarray) -> list[Tokens]:
    """Return, for images and for video, the shortest prefix of a sample that ends in one, followed by trained text."""
    pictures = [(tokens, picture) for tokens in samples for picture in tokens.pictures]
    pictures.sort(key=lambda pair: -pair[1].end)
    shortest = {picture.kind: tokens.head(picture.end) for tokens, picture in pictures}
    probes = []
    for prefix in shortest.values():
        ids = np.concatenate([prefix.ids, text])
        probes.append(replace(prefix, ids=ids, trained=np.arange(len(ids)) >= len(prefix)))
    return probes


def _reason_from(compare: Callable[[Layout], Message | None], layout: Layout) -> Message | None:
    """Run a comparison, and count an exception in the model as a disagreement."""
    try:
        return compare(layout)
    except CannotPackError as error:
        return error.message
    except Exception as error:  # An unknown model can fail in any way, and each means the same: do not use this path.
        if is_out_of_memory(error) or isinstance(error, InputError):
            raise
        return Message("verbatim", text=f"{type(error).__name__}: {first_line(error)}")


def _depends_on_other_sequences(scorer: TokenScorer, longest: int) -> Message | None:
    """Detect LongRoPE, which switches its frequencies for a whole micro-batch when any sequence in it is long."""
    rope = getattr(scorer.config.get_text_config(), "rope_parameters", None) or {}
    switches = rope.get("rope_type") == "longrope" and longest > rope.get("original_max_position_embeddings", 0)
    return Message("comparison.uses", feature="longrope") if switches else None


def _has_dropout(scorer: TokenScorer) -> bool:
    config = scorer.config.get_text_config().to_dict()
    in_config = any("dropout" in key and isinstance(rate, float) and rate for key, rate in config.items())
    return in_config or has_dropout_layers(scorer)
