"""The same examples through another model's tokenizer and template, one for one."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tuneboard.data.examples import Examples
from tuneboard.data.objectives import Objective, objective_for
from tuneboard.data.records import Record, UnusableRowError
from tuneboard.data.render import Renderer
from tuneboard.data.token_store import TokenStore, TokenStoreWriter
from tuneboard.data.tokenizer import context_length, load_config
from tuneboard.data.tokens import Example
from tuneboard.evaluation.sitting import Sitting
from tuneboard.evaluation.supply import Supply
from tuneboard.messages import InputError, Message


def reseat(sitting: Sitting, renderer: Renderer, names: dict[str, str], folder: Path) -> Message | None:
    """Gives the `base` of `names` its own tokens. Says so if its loss can then not be compared."""
    shared, stage = sitting.questions, sitting.supply.settings.stage
    same_words = renderer.tokenizer.get_vocab() == shared.renderer.tokenizer.get_vocab()
    if stage == "pt":  # no template is involved, and the loss is all there is
        if not same_words:
            raise InputError("stage.other_vocabulary", **names)
        return None
    own = retokenize(sitting.supply, renderer, names["base"], folder)
    sitting.questions = replace(shared, renderer=renderer, examples=own)
    sitting.supply = replace(sitting.supply, examples=own)
    sitting.measures_loss = stage == "rm" or (same_words and same_targets(own, shared.examples))
    return None if sitting.measures_loss else Message("evaluation.other_tokens", **names)


def retokenize(supply: Supply, renderer: Renderer, name: str, folder: Path) -> Examples:
    """A row that this model cannot take is refused: leaving it out of one side would unpair the rest."""
    examples, objective = supply.examples, objective_for(supply.settings)
    context = context_length(load_config(renderer.settings)) or np.iinfo(np.int32).max
    folder.mkdir(parents=True)
    with TokenStoreWriter(folder) as writer:
        for index, turn in enumerate(examples.column("answer_turn").tolist()):
            record = examples.record(index)
            try:
                writer.add(record, [_encode(objective, record, turn, renderer, (min(supply.cutoff, context), context))])
            except UnusableRowError as error:
                where = {"name": name, "row": record.row, "file": record.file}
                raise InputError("evaluation.row_unusable", **where, reason=error.message) from error
        writer.finish({})
    return Examples.concatenate([TokenStore(folder)])


def same_targets(first: Examples, second: Examples) -> bool:
    """Whether both predict the same ids. Their prompts may differ."""

    def targets(examples: Examples, index: int) -> list[bytes]:
        return [tokens.ids[tokens.trained].tobytes() for tokens in examples.group(index)]

    return all(targets(first, index) == targets(second, index) for index in range(len(first)))


def _encode(objective: Objective, record: Record, turn: int, renderer: Renderer, cutoffs: tuple[int, int]) -> Example:
    through_answer = replace(record, messages=record.messages[: turn + 1]) if turn >= 0 else record
    whole = objective.encode(through_answer, renderer)[-1]
    if max(whole.answer_starts, default=-1) != turn:
        raise UnusableRowError("unusable.no_answer_rendered")
    for cutoff in cutoffs:
        if (cut := whole.truncated(cutoff)) and max(cut.answer_starts, default=-1) == turn:
            return cut
    raise UnusableRowError("unusable.prompt_fills_cutoff", cutoff=cutoffs[-1], length=len(whole.group[0]))
