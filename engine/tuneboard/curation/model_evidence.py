"""What a run's model says about each row: the losses that training recorded, and those of the model that it saved."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from tuneboard.backends.runner import ForwardRunner
from tuneboard.config.inference_options import Sampling
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.curation import ranking
from tuneboard.curation.ranking import Floats, Losses
from tuneboard.data.answer_checks import final_answer
from tuneboard.data.examples import Examples
from tuneboard.data.prepare import PreparedData
from tuneboard.data.records import Record
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Tokens
from tuneboard.evaluation.labels import Choice, choose_labels
from tuneboard.evaluation.similar_rows import answer_text
from tuneboard.generation.engine import Engine
from tuneboard.generation.requests import Request
from tuneboard.hub.models import download
from tuneboard.messages import ExplainedError, Message
from tuneboard.model import hardware
from tuneboard.model.setup import Setup, may_share_prefixes, set_up
from tuneboard.objectives.base import chunks
from tuneboard.runs import row_losses
from tuneboard.runs.progress import Phase
from tuneboard.runs.run import Run
from tuneboard.runs.task import Task

_MAX_ANSWER_TOKENS = 512
#: An answer shows in its first tokens whether it belongs to its prompt. Later ones follow from the answer itself.
_COMPARED_TOKENS = 64

#: Is told the phase, and how many rows of how many are done.
Report = Callable[[Phase, int, int], None]


@dataclass(frozen=True)
class ModelEvidence:
    """Each array has a value for each row, the training rows first."""

    #: See `ranking.loss_deviations`.
    loss_deviation: Floats
    #: Log-odds of a wrong answer.
    from_losses: Floats
    from_gains: Floats
    #: None if the model could not be loaded.
    setup: Setup | None
    notices: list[Message]
    #: See `ranking.learned_share`.
    learned: float = 0.0


def gather_model_evidence(
    run: Run,
    settings: Settings,
    data: PreparedData,
    task: Task,
    report: Report,
    on_download: Callable[[int, int], None],
) -> ModelEvidence:
    examples = data.train.followed_by(data.set_aside)
    passes = _recorded_passes(run, data.train)
    notices = [] if passes else [Message("review.no_losses")]
    setup, gains = None, np.full(len(examples), np.nan)
    try:
        with hardware.explaining_out_of_memory("review.out_of_memory"):
            spec = ModelSpec.from_weights(settings, run.weights())
            download(spec, on_download)
            report("loading", 0, 0)
            device, shares = hardware.pick_device(settings), may_share_prefixes(settings)
            setup = set_up(spec, settings, device, examples, share_prefixes=shares, completion_tokens=_COMPARED_TOKENS)
            final, gains = _score(setup, examples, data.cutoff, task.kind != "labels", report)
        # Trained examples have lower losses than unseen ones, so each is compared with its own kind.
        order = np.random.RandomState(0).permutation(np.flatnonzero(np.isfinite(final)))
        was_trained = np.isin(order, passes[0].example) if passes else order < len(data.train)
        passes += [Losses(kind, final[kind]) for kind in (order[was_trained], order[~was_trained]) if len(kind)]
    except ExplainedError as error:  # The recorded losses and the probe need no model.
        setup = None
        notices.append(Message("review.no_model", reason=error.message))

    labels, tokens = None, examples.column("trained_tokens")
    if task.kind == "labels":
        labels = np.array([task.class_of(answer_text(examples.record(index))) for index in range(len(examples))])
    row_of = np.concatenate([data.train.row_numbers(), data.set_aside.row_numbers() + len(data.train.rows())])

    def by_row(by_example: Floats) -> Floats:
        """A chat that is several examples is as doubtful as the worst of them."""
        values = np.full(row_of.max() + 1, -np.inf)
        np.maximum.at(values, row_of, by_example)
        return values

    deviations = by_row(ranking.loss_deviations(passes, tokens, labels))
    learned = ranking.learned_share(passes, tokens)
    from_losses = ranking.doubt_from_losses(deviations, learned)
    return ModelEvidence(deviations, from_losses, by_row(ranking.doubt_from_gains(gains)), setup, notices, learned)


def _recorded_passes(run: Run, train: Examples) -> list[Losses]:
    """Return the losses that training recorded, an epoch at a time."""
    entries = row_losses.read(run.path, train.fingerprint())
    epochs = [entries[start : start + len(train)] for start in range(0, len(entries), len(train))]
    return [Losses(epoch["example"].astype(np.int64), epoch["loss"].astype(np.float64)) for epoch in epochs]


def _score(setup: Setup, examples: Examples, cutoff: int, with_gains: bool, report: Report) -> tuple[Floats, Floats]:
    """Return each example's loss, and how much likelier its last answer is after its own prompt than after another.

    The loss is all that is known of a held-out row, and of one that was trained only before anything was learned.
    The gain tells an answer that belongs elsewhere from one that is merely hard, which the loss of free text cannot.
    """
    runner = ForwardRunner(setup)
    losses, gains = np.zeros(len(examples)), np.full(len(examples), np.nan)
    order = np.random.RandomState(0).permutation(len(examples))  # so that a row's neighbour is unrelated to it
    for chunk in chunks(order, lambda done: report("scoring", done, len(examples))):
        sequences = [examples.group(index)[0].through_last_trained() for index in chunk]
        own = runner.compute_logprobs([(tokens,) for tokens in sequences])
        losses[chunk] = [-logprobs.sum().item() for logprobs in own]
        if not with_gains or len(chunk) < 2:
            continue
        moved = [(_after_prompt_of(sequences[at - 1], tokens, cutoff),) for at, tokens in enumerate(sequences)]
        for index, tokens, logprobs, other in zip(chunk, sequences, own, runner.compute_logprobs(moved), strict=True):
            same_tokens = logprobs[_answer_start(tokens) - len(tokens) :][: len(other)]
            gains[index] = (same_tokens - other).sum().item() / math.sqrt(len(other))
    return losses, gains


def _answer_start(tokens: Tokens) -> int:
    """Return where the last answer begins, in a sequence that ends with it."""
    return int(np.flatnonzero(~tokens.trained)[-1]) + 1


def _after_prompt_of(other: Tokens, tokens: Tokens, cutoff: int) -> Tokens:
    """Return the start of the last answer in `tokens`, put in the place of the last answer in `other`."""
    prompt = other.head(_answer_start(other))
    answer = tokens.ids[_answer_start(tokens) :][: min(_COMPARED_TOKENS, cutoff - len(prompt))]
    ids = np.concatenate([prompt.ids, answer])
    return replace(prompt, ids=ids, trained=np.arange(len(ids)) >= len(prompt))


def model_answers(setup: Setup, renderer: Renderer, records: list[Record], task: Task, report: Report) -> list[Choice]:
    """Return the model's answer to each row. The confidence in a written one is its tokens' mean probability."""
    report("suggesting", 0, len(records))
    engine = Engine.from_setup(setup, renderer.stop_ids)
    # The row was trained within the cutoff, but a chat's last prompt may lie beyond it.
    prompts = [renderer.prompt(record.before_answer, record.tools)[1] for record in records]
    cutoff = renderer.cutoff or renderer.settings.cutoff_len
    fitting = [prompt for prompt in prompts if len(prompt) < cutoff]
    if task.labels:
        choices = choose_labels(engine, renderer, fitting, task.labels)
    else:
        limits = [min(cutoff - len(prompt), _MAX_ANSWER_TOKENS) for prompt in fitting]
        requests = [Request(ids, Sampling(max_new_tokens=limit)) for ids, limit in zip(fitting, limits, strict=True)]
        choices = []
        for completion in engine.complete(requests, lambda done: report("suggesting", done, len(records))):
            text = renderer.tokenizer.decode(completion.text_ids, clean_up_tokenization_spaces=False)
            is_whole = completion.finish_reason == "stop"
            choices.append(Choice(final_answer(text), math.exp(fmean(completion.logprobs)) if is_whole else 0.0))
    found = iter(choices)
    return [next(found) if len(prompt) < cutoff else Choice("", 0.0) for prompt in prompts]
