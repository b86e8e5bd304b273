"""Hold a completion to a JSON schema, a grammar or a regular expression, through llguidance."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import llguidance.hf
from llguidance import LLMatcher

from tuneboard.messages import InputError

#: A model may lay its JSON out as it was trained to, but cannot write white space for ever.
_WHITE_SPACE = r"[\x20\x0A\x0D\x09]{1,40}"


class Matcher:
    """Follows one completion through its grammar."""

    def __init__(self, matcher: LLMatcher) -> None:
        self._matcher = matcher

    def allowed(self) -> bytes:
        """Return a bit for each token, lowest first, which is set if the token may come next."""
        return self._matcher.compute_bitmask()

    def consume(self, token: int) -> None:
        # A grammar that has failed allows the stop token, which would pass a broken answer off as a whole one.
        if not self._matcher.consume_token(token) or self._matcher.is_error():
            raise InputError("generation.bad_constraint", reason=_brief(self._matcher.get_error()))


@dataclass(frozen=True)
class Constraint:
    """A compiled grammar, which any number of requests can share. It allows a stop token only where it is complete."""

    _at_start: LLMatcher

    def start(self) -> Matcher:
        return Matcher(self._at_start.deep_copy())


class Constraints:
    """Compiles constraints for one tokenizer. Making one takes about a second, so keep it.

    Each method raises `InputError` for what is invalid or cannot be enforced.
    """

    def __init__(self, tokenizer: Any, stop_ids: Sequence[int]) -> None:
        self._tokenizer = llguidance.hf.from_tokenizer(tokenizer, eos_token=list(stop_ids))

    def json(self, schema: Mapping[str, Any]) -> Constraint:
        """Allow the JSON that fits the schema. `{"type": "object"}` allows any object."""
        return self.lark(f"start: {json_rule(schema)}")

    def regex(self, pattern: str) -> Constraint:
        return self._compile(LLMatcher.grammar_from_regex(pattern))

    def lark(self, grammar: str) -> Constraint:
        """Allow what a grammar in llguidance's Lark syntax allows. Write an added token there as `<[ID]>`."""
        return self._compile(LLMatcher.grammar_from_lark(grammar))

    def _compile(self, grammar: str) -> Constraint:
        matcher = LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise InputError("generation.bad_constraint", reason=_brief(matcher.get_error()))
        return Constraint(matcher)


def json_rule(schema: Mapping[str, Any]) -> str:
    """Return the right side of a Lark rule for JSON that fits the schema, such as the arguments of a tool call."""
    return "%json " + json.dumps({**schema, "x-guidance": {"whitespace_pattern": _WHITE_SPACE}})


def _brief(error: str) -> str:
    """Leave out the grammar's text and the parser's state, which llguidance adds after the reason."""
    return error.strip().partition("\n")[0][:300]
