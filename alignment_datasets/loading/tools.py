"""Tool calls and tool definitions, in the spellings that files use."""

import re
from typing import Any

from alignment_datasets.loading import names
from alignment_datasets.loading.definitions import functions_in
from alignment_datasets.loading.values import Values
from alignment_datasets.records import exact_json
from alignment_datasets.records.message import ToolCall

_THOUGHT = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
#: A call with no other keys than these needs no search for its name, its id or what is unread.
_USUAL_FUNCTION, _USUAL_WRAPPER = {"name", "arguments"}, {"id", "type", "function"}


def read_calls(row: Values, value: Any, field: str) -> list[ToolCall]:
    """One call or a list of them, as objects or as JSON text."""
    before = len(row.faults)
    if type(value) is str:
        value = row.from_json(value, field, "bad-tool-call")
        if len(row.faults) > before:
            return []
    if type(value) is not list:
        return [_call(row, value, field)]
    return [_call(row, call, f"{field}[{index}]") for index, call in enumerate(value)]


def read_call_turn(row: Values, value: Any, field: str) -> tuple[str, list[ToolCall]]:
    """The text and the calls of a ShareGPT `function_call` turn, which may think or speak first."""
    if type(value) is not str:
        return "", read_calls(row, value, field)
    if _OPEN in value and value.rstrip().endswith(_CLOSE):
        text, *blocks = value.split(_OPEN)
        bodies = (block.rstrip().removesuffix(_CLOSE) for block in blocks)
        return text, [call for body in bodies for call in read_calls(row, body, field)]
    thought = _THOUGHT.match(value)
    start = thought.end() if thought else 0
    return value[:start], read_calls(row, value[start:], field)


def _call(row: Values, call: Any, field: str) -> ToolCall:
    function = call.get("function", call) if type(call) is dict else None
    if type(function) is not dict:
        return _nameless(row, field)
    name_key, key, id_key = "name", "arguments", "id"
    is_usual = function.keys() == _USUAL_FUNCTION and (function is call or call.keys() <= _USUAL_WRAPPER)
    if not is_usual:
        name_key = names.key_in(function, names.CALL_NAME_KEYS)
    name = function[name_key] if name_key else None
    if type(name) is not str or not name.strip():
        return _nameless(row, field)
    if not is_usual:
        key = next((key for key in names.ARGUMENT_KEYS if key in function), "arguments")
        key = "arguments" if key == "input" and not row.reads_anew() else key
    arguments = function.get(key)
    if call.get("type") == "custom_tool_call":
        arguments = {key: arguments}  # Such a tool takes free text, and templates take only named arguments.
    if (arguments := _arguments(row, arguments, f"{field}.arguments")) is None:
        return ToolCall(name, {})
    if not is_usual:
        id_key = names.key_in(call, names.CALL_ID_KEYS)
        id_key = "id" if id_key not in ("", "id") and not row.reads_anew() else id_key
        row.keep_unread(call, field, (id_key, "type", "function", name_key, key))
        if function is not call:
            row.keep_unread(function, f"{field}.function", (name_key, key))
    if type(call_id := call.get(id_key)) is not str and call_id is not None:
        call_id = row.as_text(call_id, f"{field}.{id_key}")
    return ToolCall(name, arguments, call_id or None)


def _nameless(row: Values, field: str) -> ToolCall:
    row.problem("bad-tool-call", field, 'names no tool. Write {"name": ..., "arguments": {...}}.')
    return ToolCall("", {})


def _arguments(row: Values, arguments: Any, field: str) -> Any:
    """None if they are no object."""
    if type(arguments) is str:
        row.spelled["text_arguments"] = True
        arguments = row.from_json(arguments, field, "bad-tool-call") if arguments.strip() else None
    if arguments is None:
        return {}
    if type(arguments) is not dict:
        row.problem("bad-tool-call", field, "is not a JSON object. Write arguments by name.")
        return None
    try:
        return exact_json.storable(arguments)
    except exact_json.UnstorableNumberError as error:
        row.problem("bad-tool-call", field, f"{error}, so it can't be stored. Write it as text.")
        return arguments


def read_definitions(row: Values, value: Any, field: str) -> tuple[str | None, bool]:
    """The definitions as JSON text in their full form, and whether the file left out the wrapper."""
    if type(value) is str:
        value = row.from_json(value, field, "bad-tool-call") if value.strip() else None
        if value is not None and type(value) not in (list, dict):
            value = [value]  # Text is the right type, so the fault is in what it holds.
    if value is not None and type(value) not in (list, dict):
        row.wrong_type(value, field, "a list of tool definitions")
        return None, False
    if not value:
        return None, False
    definitions, bare = [], False
    for index, tool in enumerate(value if type(value) is list else [value]):
        if type(tool) is str:
            tool = row.from_json(tool, f"{field}[{index}]", "bad-tool-call")
        tools = [tool]
        if type(tool) is dict and "function" not in tool:
            tools, bare = [{"function": each} for each in functions_in(row, tool, f"{field}[{index}]")], True
        for each in tools:
            function = each["function"] if type(each) is dict else None
            if type(function) is not dict or type(function.get("name")) is not str:
                row.problem(
                    "bad-tool-call", f"{field}[{index}]", "is not a tool definition. Give it a `name`."
                )
                return None, False
            definitions.append(
                each if each.get("type") == "function" else {"type": "function"} | each | {"type": "function"}
            )
    return exact_json.spaced(definitions) if definitions else None, bare
