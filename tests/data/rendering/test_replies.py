"""What a template writes for a turn is parsed back into that turn, whole or streamed, in each family's format."""

import random

import pytest

from tests.data.rendering.test_every_template import renderer_for
from tests.support import templates, tiny
from tuneboard.config.schema import Settings
from tuneboard.data.records import UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply

#: One of TRL's templates for each way of writing calls and reasoning.
FAMILIES = """
    smollm2 gemma3 phi4_mini qwen2_5 qwen3 qwen3_8 qwen3_coder_v2 nemotron_3_nano glm4moe glm5_3 laguna_v4 gemma4
    gemma4_v10 gptoss muse_spark inkling deepseekv3 deepseekv3_v5 deepseekv4_1_flash lfm2_2_5 olmo3_instruct llama3_1
    mistral_large_4
""".split()  # noqa: SIM905
TYPES = {"city": "string", "zip": "string", "days": "integer", "exact": "boolean", "filter": "object"}
SCHEMA = {"type": "object", "properties": {key: {"type": kind, "description": key} for key, kind in TYPES.items()}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": name, "parameters": {**SCHEMA, "required": []}}}
    for name in ("get_weather", "now")
]
ARGUMENTS = {"city": "São Paulo: {x}, <b>", "zip": "10", "days": -3, "exact": True, "filter": {"in": [1.5, None, "a"]}}
WEATHER = {"type": "function", "function": {"name": "get_weather", "arguments": ARGUMENTS}}
NOW = {"type": "function", "function": {"name": "now", "arguments": {}}}
QUESTION = {"role": "user", "content": "Weather?"}
REPLIES = [
    Reply("It is 3 < 4, and going to rain."),
    Reply("Sunny.", "I look up."),
    Reply("", "", [WEATHER]),
    Reply("", "I look up.", [WEATHER]),
    Reply("Wait.", "", [WEATHER, NOW]),
]


def written(renderer, reply):
    """Return the prompt, and the text that the model is trained to write after it."""
    example = renderer.conversation([QUESTION, reply.turn()], TOOLS)[-1]
    ids = example.group[0].ids[example.answer_starts[1] : example.answer_ends[1] - 1]
    return renderer.prompt([QUESTION], TOOLS)[0], renderer.tokenizer.decode(ids)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_reply_is_read_back_whole_and_a_stream_never_takes_anything_back(name):
    renderer = renderer_for(name, enable_thinking=True)
    assert renderer.replies.reads_calls
    for reply in REPLIES:
        try:
            prompt, text = written(renderer, reply)
        except UnusableRowError:
            assert reply is REPLIES[-1]
            continue
        assert renderer.replies.parse(prompt, text, TOOLS) == reply, text
        label = renderer.answer_text([QUESTION, reply.turn()], TOOLS)
        assert renderer.replies.parse("", label, TOOLS) == reply, label
        ids, sent = renderer.tokenizer.encode(text, add_special_tokens=False), Reply("")
        for count in range(len(ids) + 1):
            so_far = renderer.replies.parse_so_far(prompt, renderer.tokenizer.decode(ids[:count]), TOOLS)
            assert so_far.content.startswith(sent.content) and reply.content.startswith(so_far.content), text
            assert so_far.reasoning.startswith(sent.reasoning) and reply.reasoning.startswith(so_far.reasoning), text
            sent = so_far
        assert reply.tool_calls or sent == reply


@pytest.mark.parametrize(
    "name", ["smollm2", "qwen3_6", "glm5", "gemma4", "gptoss", "lfm2_v2", "llama3_1", "mistral_large_4"]
)
def test_no_damage_to_a_call_makes_the_parser_fail(name):
    renderer, draw = renderer_for(name), random.Random(0)
    prompt, text = written(renderer, REPLIES[2])
    for _ in range(300):
        start = draw.randrange(len(text))
        damaged = text[:start] + draw.choice(["", "{", '"', "\0", "(", "-"]) + text[start + draw.randrange(12) :]
        for call in renderer.replies.parse(prompt, damaged, TOOLS).tool_calls:
            assert call["function"]["name"] and isinstance(call["function"]["arguments"], dict)


def test_a_broken_call_stays_text_and_a_closing_tag_in_an_argument_is_text():
    parse = renderer_for("smollm2").replies.parse
    broken = '<tool_call>\n{"name": "now", "arguments": {\n</tool_call>'
    assert parse("", broken) == Reply(broken, has_malformed_call=True)
    whole = '<tool_call>{"name": "say", "arguments": {"text": "</tool_call><tool_call>"}}</tool_call>'
    assert parse("", whole).tool_calls[0]["function"]["arguments"] == {"text": "</tool_call><tool_call>"}
    assert parse("", whole, calls=False) == Reply(whole)


def test_json_without_a_mark_is_a_call_only_to_a_tool_on_offer():
    parse = renderer_for("llama3_1").replies.parse
    assert parse("", '{"name": "Ada"}', TOOLS) == Reply('{"name": "Ada"}')
    assert parse("", '<|python_tag|>{"name": "now", "parameters": {}}', TOOLS) == Reply("", "", [NOW])


def test_gpt_oss_may_name_the_function_after_the_channel():
    text = (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
        "<|channel|>commentary to=functions.now <|constrain|>json<|message|>{}"
    )
    assert renderer_for("gptoss").replies.parse("", text, TOOLS) == Reply("", "Hm.", [NOW])


def test_json_between_the_marks_of_an_unknown_template_is_read():
    renderer = Renderer(tiny.make_tokenizer(templates.TOOLS), Settings())
    assert renderer.replies.parse(*written(renderer, REPLIES[-1]), TOOLS) == REPLIES[-1]
