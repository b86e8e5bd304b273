"""Score multiple choice: is the expected answer likelier than each of the others? Nothing is generated.

These are the choices beside a task's own measure, such as the two answers of a preference pair. They can be long, so
they go through the chunked head. `labels.py` chooses where the choice is the task.
"""

from collections.abc import Sequence

from tuneboard.data.answer_checks import final_answer
from tuneboard.data.reasoning import without_reasoning
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.tokens import Group
from tuneboard.evaluation.answers import Question
from tuneboard.evaluation.loss import score_tokens
from tuneboard.evaluation.task import FEW_CLASSES, lettered_options
from tuneboard.model.setup import Setup
from tuneboard.runs.task import Task


def choice_statistics(
    setup: Setup, renderer: Renderer, questions: Sequence[Question], task: Task, cutoff: int
) -> list[tuple[float, float]]:
    """Return for each question whether the model chose right, and a weight, which is 0 if there was no choice."""
    options = [_encode_options(renderer, question, task, cutoff) for question in questions]
    scores = iter(score_tokens(setup, [group for groups in options for group in groups]))
    statistics: list[tuple[float, float]] = []
    for groups in options:
        likelihoods = [next(scores).logprobs.sum().item() for _ in groups]
        statistics.append((likelihoods[0] > max(likelihoods[1:]), 1) if groups else (0, 0))
    return statistics


def wrong_answers(question: Question, task: Task) -> list[Turn]:
    """Return the question's other lettered options, or else a pair's rejected answer, or else the other classes."""
    label = final_answer(question.label)
    options = lettered_options(question.user_text, label)
    if options:
        return [_assistant_turn(option) for option in options if option != label]
    if question.record.rejected and question.turn == len(question.record.messages) - 1:
        return [question.record.rejected]
    classes = task.classes if len(task.classes) <= FEW_CLASSES else ()
    return [_assistant_turn(name) for index, name in enumerate(classes) if index != task.class_of(label)]


def _encode_options(renderer: Renderer, question: Question, task: Task, cutoff: int) -> list[Group]:
    """Return the tokens of each option, the right one first. Return none if any of them cannot be scored whole."""
    wrong = wrong_answers(question, task)
    if not wrong:
        return []
    *context, right = question.record.messages[: question.turn + 1]
    groups: list[Group] = []
    for turn in (right, *wrong):
        # Reasoning that leads up to the right answer would give it away, or count against it.
        answer = without_reasoning(turn)
        try:
            example = renderer.conversation([*context, answer], question.record.tools)[-1]
        except UnusableRowError:
            return []
        (tokens,) = example.group
        start = example.answer_starts.get(question.turn)
        if start is None or len(tokens) > cutoff:
            return []
        groups.append((tokens.trained_from(start),))
    return groups


def _assistant_turn(text: str) -> Turn:
    return {"role": "assistant", "content": text}
