"""Completes a chat template with what it cannot express, by putting Jinja in front of it that rewrites the messages.

The result is the model's template from then on. It is saved with every checkpoint and export, so other programs build
the prompts of training. A prelude changes nothing in a chat that the template could already express, and is added only
if a made-up chat shows that the template needs it.

llama.cpp's Jinja has no `dict()`, so the preludes spell out each message that they rebuild.
"""

import json
from typing import Any

from jinja2 import TemplateError

from tuneboard.config.sections.data import ChatSection
from tuneboard.data.reasoning import channel_named_in
from tuneboard.data.records import Turn

#: All that a template has been seen to raise on a chat that it cannot express.
TEMPLATE_ERRORS = (TemplateError, TypeError, LookupError, ValueError, ArithmeticError, RecursionError)

_TEXT_AS_PARTS = """\
{#- This template knows content only as a list of parts. -#}
{%- set as_parts = namespace(turns=[]) -%}
{%- for turn in messages -%}
  {%- set parts = [{'type': 'text', 'text': turn['content']}] if turn['content'] is string else turn['content'] -%}
  {%- set as_parts.turns = as_parts.turns + [{'role': turn['role'], 'content': parts}] -%}
{%- endfor -%}
{%- set messages = as_parts.turns -%}
"""

_THINKING_SWITCH = """\
{#- This template calls the switch `thinking`. -#}
{%- if enable_thinking is defined and thinking is not defined -%}{%- set thinking = enable_thinking -%}{%- endif -%}
"""

_SYSTEM_IN_USER = """\
{#- This template has no system role, so a system prompt starts the first user turn. -#}
{%- if messages[0]['role'] == 'system' and messages | length > 1 and messages[1]['role'] == 'user' -%}
  {%- set first_system = messages[0]['content'] ~ '\\n\\n' -%}
  {%- set first_user = messages[1]['content'] -%}
  {%- set first_user = first_system ~ first_user if first_user is string
    else [{'type': 'text', 'text': first_system}] + first_user -%}
  {%- set messages = [{'role': 'user', 'content': first_user}] + messages[2:] -%}
{%- endif -%}
"""

_REASONING = """\
{#- Put each turn's `reasoning_content` where this template shows it. -#}
{%- if messages | selectattr('reasoning_content') | list -%}
  {%- set reasoned = namespace(turns=[]) -%}
  {%- for turn in messages -%}
    {%- if turn['reasoning_content'] and turn['tool_calls'] -%}
      {%- set reasoned.turns = reasoned.turns + [{'role': turn['role'], FIELDS, 'tool_calls': turn['tool_calls']}] -%}
    {%- elif turn['reasoning_content'] -%}
      {%- set reasoned.turns = reasoned.turns + [{'role': turn['role'], FIELDS}] -%}
    {%- else -%}
      {%- set reasoned.turns = reasoned.turns + [turn] -%}
    {%- endif -%}
  {%- endfor -%}
  {%- set messages = reasoned.turns -%}
{%- endif -%}
"""
_REASONING_AS_THINKING = _REASONING.replace(
    "FIELDS", "'content': turn['content'] or '', 'thinking': turn['reasoning_content']"
)

_TOOL_LIST = """\
{#- This template does not list the tools, so the system prompt does. -#}
{%- if tools -%}
  {%- set listing = namespace(text='You can call these tools:\\n<tools>') -%}
  {%- for tool in tools -%}
    {%- set listing.text = listing.text ~ '\\n' ~ ((tool['function'] or tool) | tojson) -%}
  {%- endfor -%}
  {%- set listing.text = listing.text ~ '\\n</tools>' ~ HOW_TO_CALL -%}
  {%- if messages[0]['role'] == 'system' -%}
    {%- set messages = [{'role': 'system', 'content': messages[0]['content'] ~ '\\n\\n' ~ listing.text}]
      + messages[1:] -%}
  {%- else -%}
    {%- set messages = [{'role': 'system', 'content': listing.text}] + messages -%}
  {%- endif -%}
  {%- set tools = none -%}
{%- endif -%}
"""
_HOW_TO_CALL = '\nWrite each call as <tool_call>{"name": NAME, "arguments": {...}}</tool_call>.'

_CALLS_AS_TEXT = """\
{#- This template knows no tool calls, so they follow the assistant's text, and their results are a user turn. -#}
{%- if messages | selectattr('tool_calls') | list -%}
  {%- set written = namespace(turns=[], text='', results='') -%}
  {%- for turn in messages -%}
    {%- if turn['role'] == 'tool' -%}
      {%- set written.results = written.results ~ '<tool_response>\\n' ~ turn['content'] ~ '\\n</tool_response>' -%}
      {%- if not loop.last and messages[loop.index]['role'] == 'tool' -%}
        {%- set written.results = written.results ~ '\\n' -%}
      {%- else -%}
        {%- set written.turns = written.turns + [{'role': 'user', 'content': written.results}] -%}
        {%- set written.results = '' -%}
      {%- endif -%}
    {%- elif turn['tool_calls'] -%}
      {%- set written.text = turn['content'] or '' -%}
      {%- for call in turn['tool_calls'] -%}
        {%- set arguments = call['function']['arguments'] -%}
        {%- set written.text = written.text ~ ('\\n' if written.text else '') ~ '<tool_call>\\n{"name": '
          ~ (call['function']['name'] | tojson) ~ ', "arguments": '
          ~ (arguments if arguments is string else arguments | tojson) ~ '}\\n</tool_call>' -%}
      {%- endfor -%}
      {%- set written.turns = written.turns
        + [{'role': turn['role'], 'content': written.text, 'reasoning_content': turn['reasoning_content'] or ''}] -%}
    {%- else -%}
      {%- set written.turns = written.turns + [turn] -%}
    {%- endif -%}
  {%- endfor -%}
  {%- set messages = written.turns -%}
{%- endif -%}
"""

_FITTED_CALLS = """\
{#- Give each call an id and its arguments in the form that this template takes, and tie each result to its call. -#}
{%- if messages | selectattr('tool_calls') | list -%}
  {%- set fitted = namespace(turns=[], calls=[], count=0, answered=0, name='') -%}
  {%- for turn in messages -%}
    {%- if turn['tool_calls'] -%}
      {%- set fitted.calls = [] -%}
      {%- set fitted.answered = 0 -%}
      {%- for call in turn['tool_calls'] -%}
        {%- set fitted.count = fitted.count + 1 -%}
        {%- set call_id = call['id'] or 'call' ~ ('00000' ~ fitted.count)[-5:] -%}
        {%- set arguments = call['function']['arguments'] -%}
        {%- set function = {'name': call['function']['name'], 'arguments': ARGUMENTS} -%}
        {%- set fitted.calls = fitted.calls + [{'id': CALL_ID, 'type': 'function', 'function': function}] -%}
      {%- endfor -%}
      {%- set fitted.turns = fitted.turns + [{'role': turn['role'], 'content': turn['content'] or '',
        'reasoning_content': turn['reasoning_content'] or '', 'tool_calls': fitted.calls}] -%}
    {%- elif turn['role'] == 'tool' and fitted.calls -%}
      {%- set next_call = fitted.calls[fitted.answered if fitted.answered < fitted.calls | length else -1] -%}
      {%- set fitted.answered = fitted.answered + 1 -%}
      {%- set call_id = turn['tool_call_id'] or next_call['id'] -%}
      {%- set call_id = CALL_ID -%}
      {%- set fitted.name = next_call['function']['name'] -%}
      {%- for call in fitted.calls -%}
        {%- if call['id'] == call_id -%}{%- set fitted.name = call['function']['name'] -%}{%- endif -%}
      {%- endfor -%}
      {%- set fitted.turns = fitted.turns + [{'role': 'tool', 'content': turn['content'], 'tool_call_id': call_id,
        'name': turn['name'] or fitted.name}] -%}
    {%- else -%}
      {%- set fitted.turns = fitted.turns + [turn] -%}
    {%- endif -%}
  {%- endfor -%}
  {%- set messages = fitted.turns -%}
{%- endif -%}
"""
_ARGUMENT_FORMS = ("arguments", "arguments if arguments is string else arguments | tojson")
#: Mistral's templates refuse an id that is not nine letters and digits.
_ID_FORMS = ("call_id", "('000000000' ~ (call_id | string | replace('_', '') | replace('-', '')))[-9:]")

_QUESTION: Turn = {"role": "user", "content": "Hello"}
_ANSWER: Turn = {"role": "assistant", "content": "ProbeAnswer"}
_REASONING_TEXT = "ProbeReasoning"


def probe_tool(name: str) -> dict[str, Any]:
    """Return a made-up tool that has every field which some template insists on."""
    parameters = {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}}}
    described = {"name": name, "description": f"About{name}", "parameters": {**parameters, "required": ["key"]}}
    return {"type": "function", "function": described}


def probe_call(name: str, key: str) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "arguments": {"key": key}}}


_TOOLS = [probe_tool("first_tool"), probe_tool("second_tool")]


def completed_templates(tokenizer: Any) -> tuple[Any, str | None]:
    """Return the tokenizer's template with the preludes that it needs, and a quicker one for plain chats.

    The second leaves out the preludes for reasoning and tools. It is None if the model has several templates, by name.
    """
    if isinstance(tokenizer.chat_template, dict):
        named = tokenizer.chat_template.items()
        return {name: _Template(tokenizer, text).for_plain_chats().for_all_chats().source for name, text in named}, None
    plain = _Template(tokenizer, tokenizer.chat_template).for_plain_chats()
    return plain.for_all_chats().source, plain.source


def standalone_template(template: Any, chat: ChatSection, pin_thinking: bool = False) -> Any:
    """Return the template with the run's system prompt and thinking mode as its defaults, for other programs.

    With `pin_thinking`, the caller cannot change the thinking mode.
    """
    if isinstance(template, dict):
        return {name: standalone_template(text, chat, pin_thinking) for name, text in template.items()}
    lines = []
    if chat.default_system:
        system = f"{{'role': 'system', 'content': {json.dumps(chat.default_system, ensure_ascii=False)} }}"
        lines.append(
            f"{{% if messages[0]['role'] != 'system' %}}{{% set messages = [{system}] + messages %}}{{% endif %}}"
        )
    if "enable_thinking" in template:
        choice = f"{{% set enable_thinking = {json.dumps(chat.enable_thinking)} %}}"
        lines.append(choice if pin_thinking else f"{{% if enable_thinking is not defined %}}{choice}{{% endif %}}")
    return "\n".join([*lines, template])  # Chat templates are rendered without the newline after a tag.


class _Template:
    """One template's source, and what made-up chats show about it."""

    def __init__(self, tokenizer: Any, source: str) -> None:
        self._tokenizer = tokenizer
        self.source = source

    # Preludes are added from the inside out, since each hands its messages on to those that were added before.

    def for_plain_chats(self) -> "_Template":
        with_text = self._after(self._text())
        with_switch = with_text._after(with_text._switch())
        return with_switch._after(with_switch._system())

    def for_all_chats(self) -> "_Template":
        with_reasoning = self._after(self._reasoning())
        return with_reasoning._after(with_reasoning._tools())

    def _after(self, prelude: str) -> "_Template":
        # A prelude's last tag would swallow the white space with which some templates start.
        joined = prelude.removesuffix("-%}\n") + "%}\n" + self.source if prelude else self.source
        return _Template(self._tokenizer, joined)

    def _render(self, turns: list[Turn], **options: Any) -> str:
        """Return the rendered chat, or nothing if the template refuses it."""
        options = {"add_generation_prompt": turns[-1]["role"] != "assistant", "enable_thinking": True, **options}
        try:
            return str(self._tokenizer.apply_chat_template(turns, chat_template=self.source, tokenize=False, **options))
        except TEMPLATE_ERRORS:
            return ""

    def _text(self) -> str:
        if "Hello" in self._render([_QUESTION]):
            return ""
        return _TEXT_AS_PARTS if "Hello" in self._after(_TEXT_AS_PARTS)._render([_QUESTION]) else ""

    def _switch(self) -> str:
        if "enable_thinking" in self.source:
            return ""
        on, off = (self._render([_QUESTION], thinking=choice) for choice in (True, False))
        return _THINKING_SWITCH if on != off else ""

    def _system(self) -> str:
        has_role = "ProbeSystem" in self._render([{"role": "system", "content": "ProbeSystem"}, _QUESTION])
        return "" if has_role else _SYSTEM_IN_USER

    def _reasoning(self) -> str:
        calling = {"role": "assistant", "content": "", "tool_calls": [probe_call("first_tool", "FirstKey")]}

        def shows(answer: Turn, **fields: str) -> bool:
            return _REASONING_TEXT in self._render([_QUESTION, {**answer, **fields}])

        if any(shows(answer, reasoning_content=_REASONING_TEXT) for answer in (_ANSWER, calling)):
            return ""
        if shows(_ANSWER, thinking=_REASONING_TEXT):
            return _REASONING_AS_THINKING
        channel = channel_named_in(self.source)
        if not shows(_ANSWER, content=channel.around(_REASONING_TEXT) + _ANSWER["content"]):
            return ""  # It keeps reasoning out of the history on purpose. The renderer writes an answer's own.
        opening, closing = json.dumps(channel.opening), json.dumps(channel.closing)
        content = f"{opening} ~ turn['reasoning_content'] ~ {closing} ~ (turn['content'] or '')"
        return _REASONING.replace("FIELDS", f"'content': {content}")

    def _tools(self) -> str:
        fittings = (
            _FITTED_CALLS.replace("ARGUMENTS", arguments).replace("CALL_ID", call_id)
            for call_id in _ID_FORMS
            for arguments in _ARGUMENT_FORMS
        )
        candidates = ["", *fittings] if "tool_calls" in self.source else []
        fitting = next((prelude for prelude in candidates if self._after(prelude)._writes_calls()), None)
        if fitting is None:
            return _CALLS_AS_TEXT + _TOOL_LIST.replace("HOW_TO_CALL", json.dumps(_HOW_TO_CALL))
        lists_tools = "Aboutsecond_tool" in self._render([_QUESTION], tools=_TOOLS)
        return fitting + ("" if lists_tools else _TOOL_LIST.replace("HOW_TO_CALL", "''"))

    def _writes_calls(self) -> bool:
        """Say whether calls and results are shown, with any ids, and as they would be with ids if they have none."""

        def render(names: tuple[str, ...], ids: tuple[str, ...] = ()) -> str:
            calls = [probe_call(name, f"KeyOf{name}") for name in names]
            results: list[Turn] = [{"role": "tool", "content": f"ResultOf{name}"} for name in names]
            for call, result, call_id in zip(calls, results, ids, strict=False):
                call["id"] = call_id
                result |= {"tool_call_id": call_id, "name": call["function"]["name"]}
            calling = {"role": "assistant", "content": "", "tool_calls": calls}
            return self._render([_QUESTION, calling, *results], tools=_TOOLS)

        one, both = ("first_tool",), ("first_tool", "second_tool")
        with_long_id = render(one, ("call_with_a_long_id",))
        is_shown = "KeyOffirst_tool" in with_long_id and "ResultOffirst_tool" in with_long_id
        return is_shown and all(render(names) == render(names, ("call00001", "call00002")) for names in (one, both))
