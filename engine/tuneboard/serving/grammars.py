"""Builds the grammars that hold a model to a JSON answer, or make it call a tool, in its own format.

No model is looked up by name. The chat template writes a made-up answer, and the grammar is that text with a rule in
place of each made-up part.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.control_text import common_length
from tuneboard.data.rendering.preludes import probe_tool
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.generation.constraints import Constraint, Constraints, json_rule

Schema = Mapping[str, Any]

_QUESTION: Turn = {"role": "user", "content": "Hello"}
_NAME, _WORDS, _REASONING = "probe_name", "ProbeWords", "ProbeReasoning"
_ARGUMENTS = {"key": "ProbeKey"}
_ARGUMENTS_AS_JSON = re.compile(r'\{\s*"key"\s*:\s*"ProbeKey"\s*\}')
#: A model that is made to call could otherwise go on calling until its limit.
_MOST_CALLS = 16


class Grammars:
    def __init__(self, renderer: Renderer, stop_ids: list[int]) -> None:
        self._template = renderer.template
        self._tokenizer = renderer.tokenizer
        self._stop_ids = stop_ids
        has_channel = self._template.around_words[0] or self._template.channel.closing.strip() in str(
            self._template.given
        )
        #: Whether an answer has reasoning. A model that thinks may write either kind.
        self._kinds = (False, True) if has_channel and renderer.settings.enable_thinking else (False,)
        # Added white space is matched as text, like any token that is not a tag.
        self._tag_ids = {text: number for text, number in self._tokenizer.get_added_vocab().items() if text.strip()}
        tags = sorted(self._tag_ids, key=len, reverse=True)
        self._pieces = re.compile("(" + "|".join(map(re.escape, [_REASONING, *tags])) + ")")
        self._compile = lru_cache(maxsize=32)(lambda grammar: self._constraints.lark(grammar))

    @cached_property
    def _constraints(self) -> Constraints:
        return Constraints(self._tokenizer, self._stop_ids)

    def constraint(
        self, answer: Schema | None = None, tools: Mapping[str, Schema] | None = None, several_calls: bool = False
    ) -> Constraint:
        """Allow an answer that fits the schema `answer`, or calls of `tools`, which has each one's schema by name."""
        ways, rules = [], [r"TEXT: /(.|\n)+/"]
        if answer is not None:
            ways += [self._answer_rule(reasons) for reasons in self._kinds]
            rules.append(f"answer: {json_rule(answer)}")
        if tools:
            ways += [self._calls_rule(list(tools), several_calls, reasons) for reasons in self._kinds]
            rules += [f"arguments_{number}: {json_rule(schema)}" for number, schema in enumerate(tools.values())]
        return self._compile("\n".join([f"start: {' | '.join(dict.fromkeys(ways))}", *rules]))

    def _answer_rule(self, reasons: bool) -> str:
        before, _, after = self._written({"content": _WORDS}, reasons).partition(_WORDS)
        return f"{self._literal(before)} answer {self._literal(after.strip())}"

    def _calls_rule(self, names: list[str], several: bool, reasons: bool) -> str:
        parts = _ARGUMENTS_AS_JSON.split(self._written_calls([_ARGUMENTS], reasons))
        if len(parts) != 2:
            return self._free_call_rule(names, reasons)

        def any_call(opening: str) -> str:
            openings = [self._literal(opening.replace(_NAME, name)) for name in names]
            return " | ".join(f"{rule} arguments_{number}" for number, rule in enumerate(openings))

        before, after = parts
        later_calls = ""
        with suppress(UnusableRowError):  # Some templates write only one call in a turn.
            two_calls = _ARGUMENTS_AS_JSON.split(self._written_calls([_ARGUMENTS] * 2, reasons))
            if several and two_calls[::2] == [before, after]:
                later_calls = f"({any_call(two_calls[1])}){{0,{_MOST_CALLS - 1}}}"
        return f"({any_call(before)}) {later_calls} {self._literal(after)}"

    def _free_call_rule(self, names: list[str], reasons: bool) -> str:
        """Fix a call as far as its name, in a format whose arguments are not JSON. The rest is left to the model."""
        call = self._written_calls([_ARGUMENTS], reasons)
        # What every call has after its name keeps the model from making the name longer.
        end = max(call.rindex(_NAME) + len(_NAME), common_length(call, self._written_calls([{}], reasons)))
        end = next((tag.start() for tag in self._pieces.finditer(call) if tag.start() < end < tag.end()), end)
        openings = " | ".join(self._literal(call[:end].replace(_NAME, name)) for name in names)
        tags = [f"<[{number}]>" for number in self._tag_ids.values() if number not in self._stop_ids]
        return f"({openings}) ({' | '.join(['TEXT', *tags])})+"

    def _written_calls(self, arguments: list[dict[str, str]], reasons: bool) -> str:
        calls = [{"type": "function", "function": {"name": _NAME, "arguments": each}} for each in arguments]
        return self._written({"content": "", "tool_calls": calls}, reasons)

    def _written(self, turn: Turn, reasons: bool) -> str:
        """Return what the model writes for this turn. It has reasoning only if a tag ends that, which text cannot."""
        turns = [_QUESTION, {"role": "assistant", **turn, **({"reasoning_content": _REASONING} if reasons else {})}]
        tools = [probe_tool(_NAME)] if "tool_calls" in turn else None
        answer = self._template.answer(turns, tools, 1, self._template.render)
        text = self._template.closed_with(answer, "").text[answer.start :]
        if not reasons:
            return text
        opening, _, rest = text.partition(_REASONING)
        return opening + _REASONING + rest.lstrip() if self._pieces.match(rest.lstrip()) else self._written(turn, False)

    def _literal(self, text: str) -> str:
        """Return the rule for exactly this text. A tag is allowed only as its own token, not spelled out."""

        def rule(piece: str) -> str:
            if piece == _REASONING:
                return "TEXT?"
            if piece in self._tag_ids:
                return f"<[{self._tag_ids[piece]}]>"
            # The lexer never backtracks, so a longer literal would shut out whatever else starts as it does.
            return " ".join(json.dumps(character, ensure_ascii=False) for character in piece)

        return " ".join(rule(piece) for piece in self._pieces.split(text) if piece)
