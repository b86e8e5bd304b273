"""The ways in which models write tool calls, and how each is read back.

No model is looked up by name. `replies.py` has the chat template write a made-up call, and takes the format that reads
that call back whole. A reader raises ValueError on text that is not in its format.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from tuneboard.data.answer_checks import refuse_constant

#: A function's `name`, and its `arguments` as a map.
Function = dict[str, Any]
#: The JSON schema of each parameter, by the tool's name and then the parameter's.
Parameters = dict[str, dict[str, Any]]
#: Reads what follows the head of a call. It returns the functions that are called, and where their text ends.
BodyReader = Callable[[re.Match[str], Parameters], tuple[list[Function], int]]

_NAME = r"(?P<name>[^\s<>\[\]{}\"]+)"
_PYTHON_CONSTANTS = {"true": True, "false": False, "null": None}
_GEMMA_PIECE = re.compile(r'<\|"\|>(?P<text>.*?)<\|"\|>|(?P<key>[^\s{}\[\],:<][^{}\[\],:<]*):|(?P<none>None)', re.S)


@dataclass(frozen=True)
class CallFormat:
    #: The texts with which a call or its markup can start. A stream holds back all that follows one.
    starts: tuple[str, ...]
    #: The pattern of a call up to its body. It has a group `name`, unless the body holds the name.
    head: str
    read_body: BodyReader
    #: The pattern of what must follow the body.
    tail: str = ""
    #: The pattern of markup that belongs neither to a call nor to the words around it.
    markup: str = "(?!)"

    def read(self, text: str, parameters: Parameters) -> tuple[list[str], list[Function], bool]:
        """Return the pieces of text around the calls, the calls, and whether a broken call was left in the text."""
        pieces, functions, is_malformed, position = [], [], False, 0
        for head in re.finditer(self.head, text):
            if head.start() < position:  # It is inside an argument of the call before.
                continue
            try:
                found, end = self.read_body(head, parameters)
                tail = re.compile(self.tail).match(text, end)
            except (ValueError, RecursionError):
                tail = None
            if tail:
                pieces.append(text[position : head.start()])
                functions += found
                position = tail.end()
            else:
                is_malformed = True
        return [*pieces, text[position:]], functions, is_malformed


def formats_to_try(probe: str) -> Iterator[CallFormat]:
    """Yield the known formats, and then those that the text of a made-up call suggests: JSON between any two marks."""
    yield from _FORMATS
    for bracket in re.finditer(r"[\[{]", probe):
        with suppress(ValueError):
            end = _decode(probe, bracket.start())[1]
            before, after = probe[: bracket.start()].strip(), probe[end:].strip()
            if before:
                yield CallFormat((before,), re.escape(before) + r"\s*", _json_calls, r"\s*" + re.escape(after))
            else:
                head = r"\A\s*(?:<\|python_tag\|>)?(?=[\[{])"
                yield CallFormat(("<|python_tag|>",), head, _bare_json_calls, r"\s*\Z")


def is_bare(call_format: CallFormat) -> bool:
    """Say whether a call has no mark of its own, and so looks like any other JSON answer."""
    return call_format.read_body is _bare_json_calls


# Calls in JSON


_decode = json.JSONDecoder(parse_constant=refuse_constant, strict=False).raw_decode


def _function(name: Any, arguments: Any) -> Function:
    if isinstance(arguments, str):
        arguments = _decode(arguments.strip())[0]
    if not (isinstance(name, str) and name and isinstance(arguments, dict)):
        raise ValueError(name)
    return {"name": name, "arguments": arguments}


def _json_arguments(head: re.Match[str], _: Parameters) -> tuple[list[Function], int]:
    arguments, end = _decode(head.string, head.end())
    return [_function(head["name"], arguments)], end


def _json_calls(head: re.Match[str], _: Parameters) -> tuple[list[Function], int]:
    """Read an object with a name and arguments, or a list of them."""
    value, end = _decode(head.string, head.end())
    functions = []
    for item in value if value and isinstance(value, list) else [value]:
        call = item.get("function", item) if isinstance(item, dict) else None
        if not isinstance(call, dict):
            raise ValueError(item)
        arguments: Any = next((call[key] for key in ("arguments", "parameters", "args") if key in call), {})
        functions.append(_function(call.get("name", call.get("tool_name")), arguments))
    return functions, end


def _bare_json_calls(head: re.Match[str], parameters: Parameters) -> tuple[list[Function], int]:
    functions, end = _json_calls(head, parameters)
    if any(function["name"] not in parameters for function in functions):
        raise ValueError(functions)
    return functions, end


def _gemma_arguments(head: re.Match[str], _: Parameters) -> tuple[list[Function], int]:
    """Read Gemma's spelling of JSON, which has bare keys, and a token of its own around strings."""

    def as_json(piece: re.Match[str]) -> str:
        if piece["none"]:
            return "null"
        return json.dumps(piece["key"]) + ":" if piece["key"] else json.dumps(piece["text"])

    end = head.string.index("<tool_call|>", head.end())
    arguments = json.loads(_GEMMA_PIECE.sub(as_json, head.string[head.end() : end]), parse_constant=refuse_constant)
    return [_function(head["name"], arguments)], end


# Calls with a pair of tags for each argument


def _tagged_arguments(pattern: str, head: re.Match[str], parameters: Parameters) -> tuple[list[Function], int]:
    argument = re.compile(r"\s*" + pattern, re.S)
    arguments: dict[str, Any] = {}
    end = head.end()
    while found := argument.match(head.string, end):
        schema = parameters.get(head["name"], {}).get(found["key"])
        arguments[found["key"]] = _tagged_value(found, schema)
        end = found.end()
    return [_function(head["name"], arguments)], end


def _types(schema: Any) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    own = schema.get("type", [])
    alternatives = [*(schema.get("anyOf") or ()), *(schema.get("oneOf") or ())]
    return [*(own if isinstance(own, list) else [own]), *(name for other in alternatives for name in _types(other))]


def _tagged_value(found: re.Match[str], schema: Any) -> Any:
    """Return an argument's value. The text `7` may be a number or a string, so the tool's schema decides."""
    text, types = found["value"], _types(schema)
    declared = found.groupdict().get("is_string")
    is_null = "null" in types and text in ("null", "None")
    if declared == "true" or (declared is None and "string" in types and not is_null):
        return text
    with suppress(ValueError):
        return json.loads(text, parse_constant=refuse_constant)
    with suppress(ValueError):  # Some templates print values as Python does.
        return _literal(_parse_python(text.strip(), "eval").body)
    return text


# Calls in Python's syntax, which are parsed and never run


def _python_calls(closing: str, head: re.Match[str], _: Parameters) -> tuple[list[Function], int]:
    end = head.string.index(closing, head.end())
    functions = []
    for statement in _parse_python(head.string[head.end() : end].strip(), "exec").body:
        value = getattr(statement, "value", None)
        for call in value.elts if isinstance(value, ast.List) else [value]:
            if not isinstance(call, ast.Call) or call.args or not all(keyword.arg for keyword in call.keywords):
                raise ValueError(call)
            arguments = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
            functions.append(_function(ast.unparse(call.func), arguments))
    if not functions:
        raise ValueError(closing)
    return functions, end + len(closing)


def _parse_python(text: str, mode: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # A path in a string has "invalid escape sequences".
            return ast.parse(text, mode=mode)
    except (SyntaxError, MemoryError) as error:
        raise ValueError(text) from error


def _literal(node: ast.expr | None) -> Any:
    """Return the JSON value that a Python expression spells, with JSON's own constants allowed."""
    if isinstance(node, ast.Name) and node.id in _PYTHON_CONSTANTS:
        return _PYTHON_CONSTANTS[node.id]
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return {str(_literal(key)): _literal(item) for key, item in zip(node.keys, node.values, strict=True)}
    value = ast.literal_eval(node) if isinstance(node, ast.Constant | ast.UnaryOp) else ...
    if not isinstance(value, str | int | float | None):
        raise ValueError(node)
    return value


_ARGUMENT = r"(?P<key>[^<>\"]+)"
#: In gpt-oss and Muse an answer is a series of messages. The prompt has already opened the header of the first.
_HEADERS = r"(?:\A(?: ?to=|<\|channel\|>)|<\|start\|>)(?s:.*?)(?:<\|message\|>|\Z)|<\|end\|>|<\|eom\|>"
_FORMATS = (
    # Qwen 2.5 and 3, Granite 4, SmolLM3, and the built-in format for a template that knows no tools.
    CallFormat(("<tool_call>",), r"<tool_call>\s*", _json_calls, r"\s*</tool_call>"),
    # Qwen 3.5 and later, Qwen3-Coder and Nemotron 3.
    CallFormat(
        ("<tool_call>",),
        rf"<tool_call>(?:\s*<function={_NAME}>)?",
        partial(_tagged_arguments, rf"<parameter={_ARGUMENT}>\n?(?P<value>.*?)\n?</parameter>"),
        r"\s*</function>\s*</tool_call>",
    ),
    # GLM 4.5 and later, and Laguna.
    CallFormat(
        ("<tool_call>",),
        rf"<tool_call>\s*{_NAME}?",
        partial(_tagged_arguments, rf"<arg_key>{_ARGUMENT}</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"),
        r"\s*</tool_call>",
    ),
    # Gemma 4.
    CallFormat(("<|tool_call>",), rf"<\|tool_call>(?:call:{_NAME})?", _gemma_arguments, r"<tool_call\|>"),
    # Mistral, from its tokenizer's version 11 on.
    CallFormat(("[TOOL_CALLS]",), rf"\[TOOL_CALLS\]{_NAME}?(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?\s*", _json_arguments),
    # gpt-oss, which names the function before its channel or after it.
    CallFormat(
        ("<|start|>", "<|channel|>", "<|end|>", "to=functions."),
        rf"(?:\A|<\|start\|>assistant)(?:<\|channel\|>\w+)? ?to=functions\.{_NAME}(?s:.*?)<\|message\|>\s*",
        _json_arguments,
        markup=_HEADERS,
    ),
    # Muse.
    CallFormat(
        ("<atem:", "<|start|>", "<|eom|>", "to="),
        rf'<atem:invoke name="{_NAME}">',
        partial(_tagged_arguments, rf'<atem:parameter name="{_ARGUMENT}">(?P<value>.*?)</atem:parameter>'),
        r"\s*</atem:invoke>",
        _HEADERS + r"|</?atem:function_calls>",
    ),
    # DeepSeek V4.
    CallFormat(
        ("<｜DSML｜",),
        rf'<｜DSML｜ ?invoke name="{_NAME}">',
        partial(
            _tagged_arguments,
            rf'<｜DSML｜ ?parameter name="{_ARGUMENT}" string="(?P<is_string>\w+)">'
            r"(?P<value>.*?)</｜DSML｜ ?parameter>",
        ),
        r"\s*</｜DSML｜ ?invoke>",
        r"</?｜DSML｜ ?\w*calls>",
    ),
    # DeepSeek V3 and R1, which fence the arguments, and V3.1, which does not.
    CallFormat(
        ("<｜tool▁call",),
        rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?{_NAME}(?:<｜tool▁sep｜>|\s*```json)\s*",
        _json_arguments,
        r"\s*(?:```)?<｜tool▁call▁end｜>",
        r"<｜tool▁calls▁(?:begin|end)｜>",
    ),
    # Inkling, which writes the name twice.
    CallFormat(
        ("<|content_", "<|message_model|>", "<|end_message|>"),
        r"[^\s<>]*<\|content_invoke_tool_json\|>",
        _json_calls,
        markup=r"<\|message_model\|>(?:[^\s<>]+\Z)?|<\|content_text\|>|<\|end_message\|>",
    ),
    # LFM2 and Olmo 3.
    CallFormat(("<|tool_call_start|>",), r"<\|tool_call_start\|>", partial(_python_calls, "<|tool_call_end|>")),
    CallFormat(("<function_calls>",), "<function_calls>", partial(_python_calls, "</function_calls>")),
)
