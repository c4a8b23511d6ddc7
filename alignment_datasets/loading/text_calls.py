"""Calls that an answer spells in its text: in `<tool_call>` tags, as JSON, or as Python."""

import ast
import json
import re
import warnings
from itertools import pairwise
from typing import Any

from msgspec.structs import force_setattr

from alignment_datasets.loading import names
from alignment_datasets.loading.containers.decoder import UNDECODABLE
from alignment_datasets.loading.tools import read_calls
from alignment_datasets.loading.values import Values
from alignment_datasets.records import exact_json
from alignment_datasets.records.message import Message, ToolCall

_THOUGHT = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
_ENDINGS = (")", "]", "}")
_JSON_CONSTANTS = {"true": True, "false": False, "null": None}
# Strings are matched so that they are passed over. ToolACE has names such as `Get Weather`.
_STRING_OR_NAME = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![^\[,\n]) *+(\w[\w ./-]{0,200}+)\("""
)
_UNPARSED = (SyntaxError, ValueError, TypeError, MemoryError, *UNDECODABLE)


def read_written_calls(row: Values, value: Any, field: str) -> list[ToolCall]:
    """A field that holds calls and nothing else: as objects, as JSON text or as Python."""
    return read_calls(row, (type(value) is str and _python_calls(value)) or value, field)


def read_last_calls(row: Values, messages: list[Message], tools: Any) -> None:
    """Structure the calls of a last answer that has no result yet, if the row's `tools` name them all."""
    if not messages or not _is_text_answer(last := messages[-1]):
        return
    if "<tool_call>" not in last.content and not last.content.rstrip().endswith(_ENDINGS):
        return
    text, found = _calls_in(last.content)
    if found and all(type(call) is dict and type(call.get("name")) is str for call in found):
        defined = tools if type(tools) is str else exact_json.dumps(tools)
        if all(exact_json.dumps(call["name"]) in defined for call in found) and row.reads_anew():
            _set_calls(row, last, text, found)


def with_text_calls(row: Values, messages: list[Message]) -> list[Message]:
    """The turns with their calls structured, if a tool result answers a turn that has only text.

    With no result and no definition, such text may be an answer about calls, so it stays as it is.
    """
    for turn, after in pairwise(messages):
        if after.role == "tool" and _is_text_answer(turn):
            break
    else:
        return messages
    turns: list[Message] = []
    calls = 0
    for message in messages:
        if message.role == "tool" and calls:
            turns += _results(row, message, calls)
            continue
        text, found = _calls_in(message.content) if _is_text_answer(message) else ("", [])
        if calls := len(found):
            _set_calls(row, message, text, found)
        turns.append(message)
    return turns


def _is_text_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.tool_calls


def _calls_in(content: str) -> tuple[str, list[Any]]:
    """What an answer says beside its calls, and the calls."""
    thought = _THOUGHT.match(content)
    start = thought.end() if thought else 0
    text, bodies = _tagged(content[start:], "tool_call")
    found: list[Any] = [_literal(body) or body for body in bodies]
    if not found and text.rstrip().endswith(_ENDINGS):
        whole = _literal(text) if "{" in text else None
        listed = whole if type(whole) is list else [whole]
        is_json = all(
            type(call) is dict and "name" in call and names.key_in(call, names.ARGUMENT_KEYS)
            for call in listed
        )
        text, found = "", listed if is_json else _python_calls(text)
    return (content[:start] + text).rstrip(), found


def _set_calls(row: Values, message: Message, text: str, found: list[Any]) -> None:
    field = row.place_of(message) or ""
    # Changed in place, since the row knows a turn's place in the file by the object.
    force_setattr(
        message, "tool_calls", [call for each in found for call in read_written_calls(row, each, field)]
    )
    force_setattr(message, "content", text)


def _results(row: Values, message: Message, calls: int) -> list[Message]:
    """One message for each call, where a turn holds the results of several."""
    outside, texts = _tagged(message.content, "tool_response")
    if outside.strip() or not texts:
        listed: Any = _literal(message.content) if calls > 1 else None
        is_each = type(listed) is list and len(listed) == calls
        if not is_each or not all(type(item) is dict and "name" in item for item in listed):
            return [message]
        texts = list(map(exact_json.spaced, listed))
    results = [Message("tool", text, message.name, message.tool_call_id) for text in texts]
    row.placed.append((row.place_of(message) or "", results, False))
    return results


def _tagged(text: str, tag: str) -> tuple[str, list[str]]:
    """The text outside a tag, and the text inside each."""
    before, *blocks = text.split(f"<{tag}>")
    pieces = [block.partition(f"</{tag}>") for block in blocks]
    after = "".join(rest for _, _, rest in pieces if rest.strip())
    return before + after, [body.strip() for body, _, _ in pieces]


def _literal(text: str) -> Any:
    """JSON, or a Python literal. None if it is neither."""
    try:
        return exact_json.decode(text)
    except UNDECODABLE:
        try:
            return _value(_parse(text)[0])
        except (IndexError, *_UNPARSED):
            return None


def _python_calls(text: str) -> list[dict[str, Any]]:
    """`[f(x=1), g()]`, or a call on each line. Nothing is run. Empty if the text is anything else."""
    tools: list[str] = []

    def numbered(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        tools.append(match[1].strip())
        return f"_{len(tools) - 1}("

    try:
        nodes = _parse(_STRING_OR_NAME.sub(numbered, text.strip()))
        if len(nodes) == 1 and isinstance(nodes[0], ast.List | ast.Tuple):
            nodes = nodes[0].elts
        calls = []
        for node in nodes:
            # Arguments by position have no names to be stored under.
            if not isinstance(node, ast.Call) or node.args or not all(each.arg for each in node.keywords):
                return []
            arguments = {each.arg: _value(each.value) for each in node.keywords}
            calls.append({"name": tools[int(ast.unparse(node.func)[1:])], "arguments": arguments})
    except (IndexError, *_UNPARSED):
        return []
    return calls


def _parse(text: str) -> list[ast.expr]:
    with warnings.catch_warnings(action="ignore"):  # Of escapes such as "\d".
        statements = ast.parse(text.strip()).body
    expressions = [each.value for each in statements if isinstance(each, ast.Expr)]
    return expressions if len(expressions) == len(statements) else []


class _JsonConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_CONSTANTS[node.id]) if node.id in _JSON_CONSTANTS else node


def _value(node: ast.expr) -> Any:
    return exact_json.decode(json.dumps(ast.literal_eval(_JsonConstants().visit(node)), allow_nan=False))
