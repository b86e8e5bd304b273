"""A forced call or a JSON answer may be written just as the template writes it, and is then read back."""

import json

import pytest

from tests.data.rendering.test_every_template import renderer_for
from tests.data.rendering.test_replies import FAMILIES, NOW, SCHEMA, TOOLS, written
from tuneboard.data.rendering.replies import Reply
from tuneboard.messages import InputError
from tuneboard.serving.grammars import Grammars

#: A grammar takes the arguments in the schema's order, and some templates sort them.
WEATHER = {"type": "function", "function": {"name": "get_weather", "arguments": {"city": "São {x}, <b>", "days": -3}}}


def accepts(constraint, renderer, text):
    matcher = constraint.start()
    try:
        for token in [*renderer.tokenizer.encode(text, add_special_tokens=False), renderer.stop_ids[0]]:
            matcher.consume(token)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("name", FAMILIES)
def test_a_grammar_allows_what_was_asked_for_and_nothing_else(name):
    renderer = renderer_for(name, enable_thinking=True)
    grammars = Grammars(renderer, renderer.stop_ids)
    weather, now = (written(renderer, Reply("", "", [call]))[1] for call in (WEATHER, NOW))
    as_json, in_words = (written(renderer, Reply(text))[1] for text in (json.dumps({"days": 3}), "Sunny."))
    texts = (weather, now, as_json, in_words)
    any_tool = {tool["function"]["name"]: SCHEMA for tool in TOOLS}
    for constraint, expected in [
        (grammars.constraint(tools={"get_weather": SCHEMA}), [True, False, False, False]),
        (grammars.constraint(tools=any_tool, several_calls=True), [True, True, False, False]),
        (grammars.constraint({**SCHEMA, "additionalProperties": False}, {"now": SCHEMA}), [False, True, True, False]),
    ]:
        assert [accepts(constraint, renderer, text) for text in texts] == expected, texts
    if name in ("qwen3", "qwen3_8", "gptoss", "gemma4"):
        after_thought = written(renderer, Reply("", "I look up.", [NOW]))[1]
        assert accepts(grammars.constraint(tools=any_tool), renderer, after_thought), after_thought
    if name in ("smollm2", "qwen3", "deepseekv3", "mistral_large_4"):
        both = written(renderer, Reply("", "", [WEATHER, NOW]))[1]
        for several in (True, False):
            assert accepts(grammars.constraint(tools=any_tool, several_calls=several), renderer, both) == several
