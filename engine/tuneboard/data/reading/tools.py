"""Tool definitions and tool calls, in the form that chat templates take."""

from typing import Any

from tuneboard.data.reading.cells import is_blank
from tuneboard.data.reading.errors import BadRow
from tuneboard.data.reading.json_values import plain, structure
from tuneboard.data.records import ReadLimits


def tool_definitions(cell: Any, name: str, limits: ReadLimits) -> list[dict[str, Any]] | None:
    definitions = []
    for tool in _as_list(cell, name, limits):
        function = _function_of(tool, "reading.row.bad_tools")
        if isinstance(function.get("parameters"), str) and function["parameters"].strip():
            function = {**function, "parameters": structure(function["parameters"], name, limits)}
        definitions.append({"type": "function", "function": plain(function)})
    return definitions or None


def tool_calls(cell: Any, name: str, limits: ReadLimits) -> list[dict[str, Any]]:
    calls = []
    for call in _as_list(cell, name, limits):
        function = _function_of(call, "reading.row.bad_tool_call")
        written = function.get("arguments", function.get("parameters"))
        arguments = {} if is_blank(written) else structure(written, "arguments", limits)
        if not isinstance(arguments, dict):
            raise BadRow("reading.row.bad_tool_call")
        identity = {} if is_blank(call.get("id")) else {"id": str(call["id"])}
        function = {"name": str(function["name"]), "arguments": plain(arguments)}
        calls.append({**identity, "type": "function", "function": function})
    return calls


def _as_list(cell: Any, name: str, limits: ReadLimits) -> list[Any]:
    value = None if is_blank(cell) else structure(cell, name, limits)
    if is_blank(value):
        return []
    return value if isinstance(value, list) else [value]


def _function_of(item: Any, complaint: str) -> dict[str, Any]:
    function = item.get("function", item) if isinstance(item, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str) or is_blank(function["name"]):
        raise BadRow(complaint)
    return {key: value for key, value in function.items() if (key, value) != ("type", "function")}
