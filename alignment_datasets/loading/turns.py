"""The one reader of turns, for every dialect."""

import math
import re
from typing import Any

from msgspec.structs import replace

from alignment_datasets.loading import names
from alignment_datasets.loading.containers.decoder import PlainTurn
from alignment_datasets.loading.images.fields import media_named, refuse_media
from alignment_datasets.loading.images.named import IMAGE_KEYS, with_turns_images
from alignment_datasets.loading.parts import is_parts, read_parts, read_result, read_text
from alignment_datasets.loading.text_calls import read_written_calls, with_text_calls
from alignment_datasets.loading.tools import read_call_turn, read_calls, read_definitions
from alignment_datasets.loading.values import Values
from alignment_datasets.records import exact_json
from alignment_datasets.records.message import Message, ToolCall

_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant):[ ]?")
_SPEAKERS: dict[str, Any] = {name: role for name, role in names.ROLES.items() if role != names.CALL}


def read_turns(row: Values, value: Any, field: str) -> list[Message]:
    """A list of turns, or a single one."""
    if type(value) is dict:
        return _turn(row, value, field)
    messages: list[Message] = []
    simple: list[Message | None] = []
    has_results = False
    renames_roles = bool(row.options.roles)
    for turn in row.as_list(value, field):
        if message := None if renames_roles or type(turn) is not dict else _simple_turn(turn):
            messages.append(message)
            if message.role == "tool":
                has_results = True
        else:
            found = _turn(row, turn, f"{field}[{len(simple)}]")
            if found and messages and _continues(messages[-1], found[0], turn):
                found[0] = _joined(row, messages.pop(), found[0], f"{field}[{len(simple)}]")
            messages += found
            for each in found:
                has_results = has_results or each.role == "tool"
        simple.append(message)
    row.placed.append((field, simple, True))
    if has_results:
        messages = with_text_calls(row, messages)
    return _without_blank_system(messages) if messages else messages


def read_plain_turns(row: Values, turns: list[PlainTurn], field: str) -> list[Message]:
    """Turns that the decoder has checked already."""
    messages = []
    for turn in turns:
        messages.append(Message(turn.role, turn.content))
    row.placed.append((field, messages, True))
    return _without_blank_system(messages) if turns[0].role == "system" else messages


def _continues(before: Message, message: Message, turn: Any) -> bool:
    """Whether `turn` is a piece of the answer before it, as Responses' items and ms-swift's calls are."""
    if before.role != "assistant" or message.role != "assistant" or before.weight != message.weight:
        return False
    if type(turn) is not dict:
        return False
    role = turn.get("role") or turn.get("from")
    if type(role) is str and names.ROLES.get(names.fold(role)) == names.CALL:
        return not (before.tool_calls and message.content)
    is_thought = not before.content and not before.tool_calls and before.reasoning_content is not None
    return is_thought or "observation" in turn or str(turn.get("type")) in ("message", *names.ITEMS)


def _joined(row: Values, before: Message, message: Message, field: str) -> Message:
    reasoning = "\n\n".join(filter(None, (before.reasoning_content, message.reasoning_content)))
    joined = replace(
        before,
        content="\n\n".join(filter(None, (before.content, message.content))),
        tool_calls=[*(before.tool_calls or ()), *(message.tool_calls or ())] or None,
        reasoning_content=reasoning or None,
    )
    row.placed.append((field, (joined,), False))
    return joined


def _without_blank_system(messages: list[Message]) -> list[Message]:
    return messages[1:] if messages[0].role == "system" and not messages[0].content.strip() else messages


def _simple_turn(turn: dict[str, Any]) -> Message | None:
    """A usual role with text and at most a call's id, which is most turns of any dialect."""
    if len(turn) == 2:
        role, content = turn.get("role") or turn.get("from"), turn.get("content") or turn.get("value")
        if type(content) is str and type(role) is str and role in _SPEAKERS:
            return Message(_SPEAKERS[role], content)
    elif len(turn) == 3 and turn.get("role") == "tool":
        content, call_id = turn.get("content"), turn.get("tool_call_id")
        if type(content) is str and type(call_id) is str:
            return Message("tool", content, None, call_id or None)
    return None


def is_transcript(text: str) -> bool:
    return text[:40].lstrip().startswith("Human:") and "\nAssistant:" in text


def read_transcript(row: Values, text: str, field: str) -> list[Message]:
    """Turns written as `Human: ...` and `Assistant: ...`, with a blank line between them."""
    _, *pieces = _SPEAKER.split(text)
    messages = [
        Message("user" if speaker == "Human" else "assistant", content)
        for speaker, content in zip(pieces[::2], pieces[1::2], strict=True)
    ]
    row.placed.append((field, messages, True))
    return list(messages)


def _turn(row: Values, turn: Any, field: str) -> list[Message]:
    if type(turn) is list and len(turn) == 2:
        return [
            row.as_message("user", turn[0], f"{field}[0]"),
            row.as_message("assistant", turn[1], f"{field}[1]"),
        ]
    if type(turn) is not dict:
        row.wrong_type(turn, field, "a turn", 'Write {"role": ..., "content": ...} or [question, answer].')
        return []
    if not row.options.roles and (message := _usual_call(row, turn, field)):
        row.placed.append((field, (message,), False))
        return [message]
    values: dict[str, Any] = {}
    keys: dict[str, str] = {}
    unknown = {}
    for key, value in turn.items():
        folded = key if key in names.TURN_KEYS else names.fold(key)
        name = names.TURN_KEYS.get(folded)
        if folded in names.NEWER_KEYS and value is not None and not row.reads_anew():
            name = None
        if name and keys.get(name) in names.FALLBACK_KEYS and values[name] is not None and value is not None:
            unknown[keys[name]], values[name] = values[name], None
        if name and values.get(name) is None:
            values[name], keys[name] = value, key
        elif value is not None:
            unknown[key] = value
    if values.get("role") is None and str(turn.get("type")) in names.ITEMS:
        messages = [_item(row, turn, field)]
    elif values.get("role") is None and keys.get("content") != "parts":
        return _exchange(row, turn, field)
    elif (role := _role(row, _said_role(values), keys.get("role", "role"), field)) is None:
        return []
    elif role == "tool" and "observation" in unknown and "content" not in values:
        messages = _call_with_result(row, turn, keys["role"], field)
    else:
        if unknown.get("type") == "message":
            del unknown["type"]
        if type(unknown.get("refusal")) is str and not values.get("content"):
            values["content"], keys["content"] = unknown.pop("refusal"), "refusal"
        images = {}
        if unknown:
            own = [key for key in unknown if role in ("user", "tool") and unknown[key] and _is_images(key)]
            images = {key: unknown.pop(key) for key in own}
            _keep(row, unknown, field)
        messages = _rich_turn(row, role, values, keys, field)
        for key, value in images.items():
            text = with_turns_images(row, messages[-1].content, value, f"{field}.{key}")
            messages[-1] = replace(messages[-1], content=text)
    row.placed.append((field, tuple(messages), False))
    return messages


def _usual_call(row: Values, turn: dict[str, Any], field: str) -> Message | None:
    """A turn with calls and nothing else, as OpenAI or ShareGPT spells it, which needs no interpreting."""
    if len(turn) == 3 and turn.get("role") == "assistant":
        if type(content := turn.get("content")) is str and type(turn.get("tool_calls")) is list:
            calls = read_calls(row, turn["tool_calls"], f"{field}.tool_calls")
            return Message("assistant", content, None, None, calls or None)
    elif len(turn) == 2 and turn.get("from") == "function_call" and type(turn.get("value")) is str:
        content, calls = read_call_turn(row, turn["value"], f"{field}.value")
        return Message("assistant", content, None, None, calls or None)
    return None


def _is_images(key: str) -> bool:
    return names.fold(key) in IMAGE_KEYS


def _said_role(values: dict[str, Any]) -> Any:
    """Gemini lets a user's turn leave out its role."""
    return "user" if values.get("role") is None else values["role"]


def _item(row: Values, item: dict[str, Any], field: str) -> Message:
    """An item of OpenAI's Responses that is not a message."""
    kind = names.ITEMS[item["type"]]
    if kind == names.RESULT:
        return read_result(row, item, field)
    if kind == names.CALL:
        return Message("assistant", "", tool_calls=read_calls(row, item, field))
    key = "content" if item.get("content") else "summary"
    row.keep_unread(item, field, ("type", key))
    return Message("assistant", "", reasoning_content=read_text(row, item.get(key) or "", f"{field}.{key}"))


def _call_with_result(row: Values, turn: dict[str, Any], role_key: str, field: str) -> list[Message]:
    """ChatGLM3 writes a call and its result as one turn."""
    call = {key: value for key, value in turn.items() if key not in (role_key, "observation")}
    result = read_result(row, {"output": turn["observation"]}, field)
    return [Message("assistant", "", tool_calls=read_calls(row, call, field)), result]


def _keep(row: Values, unknown: dict[str, Any], field: str) -> None:
    for key, value in unknown.items():
        if names.fold(key) in names.MEDIA_KEYS and value:
            refuse_media(row, f"{field}.{key}", media_named(key))
        row.unknown[f"{field}.{key}"] = value


def _role(row: Values, value: Any, key: str, field: str) -> Any:
    if type(value) is not str:
        row.wrong_type(value, f"{field}.{key}", "the name of a role")
        return None
    if not row.options.roles and value in names.ROLES:
        return names.ROLES[value]
    folded = names.fold(value)
    own = {names.fold(name): role for name, role in row.options.roles.items()}
    role = own.get(folded) or names.ROLES.get(folded)
    if role is None and folded == "function":
        role = names.FUNCTION_ROLE[names.fold(key)]
    if role is None:
        message = f"the role {value[:40]!r} is unknown. Write system, user, assistant or tool."
        row.problem("unknown-role", field, message)
    return role


def _exchange(row: Values, turn: dict[str, Any], field: str) -> list[Message]:
    if type(kind := turn.get("type")) is str and kind.endswith(
        ("_call", "_output", "_reference", "compaction")
    ):
        message = f"is an item of type {kind[:40]!r}, which is no message, call or result. Remove the row."
        row.problem("unsupported-content", field, message)
        return []
    keys = {names.fold(key): key for key in turn}
    for question, answer in names.EXCHANGES:
        if question in keys and answer in keys:
            speakers = {keys.get("system"): "system", keys[question]: "user", keys[answer]: "assistant"}
            _keep(row, {key: value for key, value in turn.items() if key not in speakers}, field)
            return [
                row.as_message(role, turn[key], f"{field}.{key}")
                for key, role in speakers.items()
                if key is not None and (role != "system" or turn[key])
            ]
    row.problem("missing-field", f"{field}.role", "the turn has no `role` or `from`. Add one.")
    return []


def _rich_turn(
    row: Values, role: Any, values: dict[str, Any], keys: dict[str, str], field: str
) -> list[Message]:
    content, content_field = values.get("content"), f"{field}.{keys.get('content', 'content')}"
    *before, last = _content(row, role, content, content_field, keys.get("content") == "parts")
    calls: list[ToolCall] = list(last.tool_calls or ())
    if values.get("tool_calls") not in (None, ""):
        calls += read_written_calls(row, values["tool_calls"], f"{field}.{keys['tool_calls']}")
        if content is None:
            row.spelled["call_content"] = "null" if "content" in values else "absent"
    elif "content" not in values:
        row.problem("missing-field", content_field, "the turn has no `content` or `value`. Add one.")
    if values.get("definitions"):
        _note_definitions(row, values["definitions"], f"{field}.{keys['definitions']}")
    weight = _weight(row, values["weight"], f"{field}.{keys['weight']}") if "weight" in values else None
    if values.get("masked") is not None and row.as_flag(values["masked"], f"{field}.{keys['masked']}"):
        weight = 0.0
    reasoning = (
        _text(row, values, keys, field, "reasoning_content") if "reasoning_content" in values else None
    )
    if reasoning and last.reasoning_content not in (None, reasoning):
        row.unknown[f"{content_field}.reasoning"] = last.reasoning_content
    last = Message(
        last.role,
        last.content,
        ("name" in values and _text(row, values, keys, field, "name")) or last.name,
        ("tool_call_id" in values and _text(row, values, keys, field, "tool_call_id")) or last.tool_call_id,
        calls or None,
        reasoning or last.reasoning_content,
        # Only the assistant is ever trained, so 0 says nothing on another turn.
        weight if last.role == "assistant" else weight or None,
    )
    if not before:
        return [last]
    return [*(replace(each, weight=weight) if each.role == "assistant" else each for each in before), last]


def _text(row: Values, values: dict[str, Any], keys: dict[str, str], field: str, name: str) -> str | None:
    value = values[name]
    if name == "reasoning_content" and type(value) is list:
        return read_text(row, value or "", f"{field}.{keys[name]}") or None
    return row.as_text(value, f"{field}.{keys[name]}") or None


def _content(row: Values, role: Any, content: Any, field: str, is_listed: bool) -> list[Message]:
    if role == names.CALL:
        text, calls = read_call_turn(row, content, field)
        return [Message("assistant", text, tool_calls=calls)]
    if role == "tool" and type(content) in (dict, list) and not is_parts(content, keyed=is_listed):
        return [Message(role, exact_json.spaced(content))]
    if type(content) is list and (not content or is_listed or is_parts(content) or _are_typed(content)):
        return read_parts(row, role, content, field)
    return [Message(role, row.as_text(content, field))]


def _are_typed(content: list[Any]) -> bool:
    return all(type(part) is dict and type(part.get("type")) is str for part in content)


def _note_definitions(row: Values, value: Any, field: str) -> None:
    """OLMo puts the definitions on a turn. They serve a row that has none of its own."""
    definitions = read_definitions(row, value, field)[0]
    if row.definitions in (None, definitions):
        row.definitions = definitions
    else:
        row.unknown[field] = value


def _weight(row: Values, value: Any, field: str) -> float | None:
    weight = float(value) if type(value) is bool else row.as_number(value, field)
    if weight is not None and not 0 <= weight < math.inf:
        row.problem("score-range", field, f"is {weight:g}. Use a weight of 0 or more.")
    return weight
