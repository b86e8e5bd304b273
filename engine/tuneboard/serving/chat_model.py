"""A run's model, loaded for chat, `serve` and `predict`: how it is prompted, and the engine that answers."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import llguidance.hf
import torch
import transformers

from tuneboard.checkpoint.chat_format import check_rope_scaling, trained_renderer, trained_stop_ids
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.template import Tools
from tuneboard.data.rendering.tokenizer import adds_start_token, context_length
from tuneboard.data.tokens import Prompt
from tuneboard.generation.engine import BASE, DEFAULT_BATCH_SIZE, Engine, FinishReason, Request
from tuneboard.generation.text_stream import TextStream
from tuneboard.messages import InputError, Message
from tuneboard.model import hardware
from tuneboard.model.loading import load_model, unwrap
from tuneboard.runs.trained import Trained
from tuneboard.serving.grammars import Grammars


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: FinishReason
    #: How many tokens were sampled, including the stop token.
    tokens: int


class ChatModel:
    def __init__(
        self,
        trained: Trained,
        devices: Sequence[str] = (),
        max_batch_size: int | None = None,
        compute_type: str = "auto",
        on_notice: Callable[[Message], None] = lambda notice: print(notice, file=sys.stderr),
    ) -> None:
        """Load the tuned model. With `compute_type` at `auto`, it computes as it did in training."""
        transformers.logging.disable_progress_bar()
        trained.require_language_model("chat")
        check_rope_scaling(trained)
        self.trained = trained
        self.device = hardware.pick_device(ExecutionSection(devices=tuple(devices)))
        if compute_type == "auto":
            compute_type = _precision(trained.compute_type, self.device)
        self._dtype = hardware.DTYPES[compute_type]
        self.renderer = trained_renderer(trained)
        self._stop_ids = trained_stop_ids(trained, self.renderer)
        self._max_batch_size, self._on_notice = max_batch_size or DEFAULT_BATCH_SIZE, on_notice
        self.engine = self._load(trained.tuned_spec, keep_cache=True)
        #: It is loaded when it is first asked for, unless switching the adapter off gives it.
        self._base_engine: Engine | None = None
        self.context = context_length(unwrap(self.engine.model).config)

    @property
    def takes_media(self) -> bool:
        return self.renderer.processor is not None

    @property
    def system(self) -> str | None:
        """Return the system prompt that a chat gets if it has none."""
        return self.renderer.settings.default_system

    @cached_property
    def grammars(self) -> Grammars:
        return Grammars(self.renderer, self._stop_ids)

    def prompt(self, messages: Sequence[Turn]) -> Prompt:
        return self.rendered(messages)[1]

    def rendered(self, messages: Sequence[Turn], tools: Tools = None) -> tuple[str, Prompt]:
        """Return the text and the ids to continue from. Refuse a chat that the template rejects or that is too long."""
        try:
            text, ids = self.renderer.prompt(messages, tools, limit=self.context)
        except UnusableRowError as error:
            if error.message.key != "unusable.template_refused":
                raise
            raise InputError("chat.template_refused", reason=error.message.values["reason"]) from error
        return text, self._fitting(ids)

    def raw_prompt(self, given: str | list[int]) -> Prompt:
        """Return the ids of text that gets no chat template. Its control tokens count as such."""
        tokenizer = self.renderer.tokenizer
        if not isinstance(given, str):
            if min(given) < 0 or max(given) >= len(tokenizer):
                raise InputError("generation.bad_ids", vocabulary=len(tokenizer))
            return self._fitting(Prompt(given, (), False))
        if adds_start_token(tokenizer) and not given.startswith(tokenizer.bos_token):
            given = tokenizer.bos_token + given
        # An empty prompt asks for a new document.
        text = given or tokenizer.bos_token or tokenizer.eos_token
        ids, _, is_partial = self.renderer.template.control.encode_start(text, [], self.context)
        return self._fitting(Prompt(ids, (), is_partial))

    def room(self, prompt: Sequence[int], limit: int) -> int:
        """Return how many tokens an answer may have: `limit`, or what is left of the context."""
        return min(limit, self.context - len(prompt)) if self.context else limit

    def decode(self, ids: list[int]) -> str:
        return str(self.renderer.tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def token_bytes(self, token: int) -> bytes:
        """Return a token's own bytes, which may be only a part of a character."""
        return self._byte_tokenizer.decode_bytes([token]) if token < self._byte_tokenizer.vocab_size else b""

    @cached_property
    def _byte_tokenizer(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self.renderer.tokenizer)

    def answer(
        self,
        prompt: list[int],
        sampling: Sampling,
        on_text: Callable[[str], None] = lambda _: None,
        interrupted: Callable[[], bool] = lambda: False,
        side: str = "tuned",
    ) -> Answer:
        """Generate an answer with the `tuned` or the `base` model, and pass its text to `on_text` as it grows."""
        if interrupted():
            return Answer("", "stopped", 0)
        sampling = sampling.model_copy(update={"max_new_tokens": self.room(prompt, sampling.max_new_tokens)})
        text = TextStream(self.renderer.tokenizer, on_text, self.renderer.template.around_words)
        engine, adapter = self._engine_for(side)
        with hardware.explaining_out_of_memory("chat.out_of_memory"):
            completion = engine.stream(Request(prompt, sampling, adapter), text.add, interrupted)
        text.finish()
        return Answer(text.text, completion.finish_reason, len(completion.ids))

    def _fitting(self, ids: Prompt) -> Prompt:
        if self.context and len(ids) >= self.context:
            raise InputError("chat.too_long", length=f"{len(ids)}+" if ids.partial else len(ids), context=self.context)
        return ids

    def _engine_for(self, side: str) -> tuple[Engine, str | None]:
        """Return a side's engine and adapter. The base is what the run started from, which may have an adapter too."""
        base = self.trained.base_spec
        base_is_as_stored = not (base.adapters or base.changes_vocabulary or base.rope_scaling != "none")
        if side == "tuned":
            return self.engine, None
        if self.trained.uses_adapter and base_is_as_stored:
            return self.engine, BASE
        if self._base_engine is None:
            problem = self.trained.changed_start()
            if problem:
                raise InputError("verbatim", text=problem)
            self.engine.release()  # A second model needs the memory more than the cached prefixes do.
            self._base_engine = self._load(base, keep_cache=False)
        return self._base_engine, None

    def _load(self, spec: ModelSpec, keep_cache: bool) -> Engine:
        with hardware.explaining_out_of_memory("chat.out_of_memory"):
            model = load_model(spec, self._dtype, self.device)
        return Engine(
            model,
            self._dtype,
            self.device,
            self._stop_ids,
            self._max_batch_size,
            keep_cache=keep_cache,
            on_notice=self._on_notice,
        )


def _precision(trained_in: str, device: torch.device) -> str:
    """Return the compute type that the run trained in, unless this device is slow at it or lacks it."""
    fast = hardware.precisions("auto", device)
    if trained_in == "auto":
        return fast[0]
    is_supported = trained_in in fast or (trained_in == "fp16" and device.type == "cuda")
    return trained_in if is_supported else "fp32"
