"""Where each piece of a conversation lies in the rendered text.

The conversation is rendered a second time with a numbered mark at the end of each piece. With the marks
taken out, that text must equal the real one, so the places hold whatever the template trims, escapes,
moves or drops, and whatever the data contains. Most conversations need no rendering of their own for this:
their text is their turns, word for word, within what the template writes around any turns of those roles.
"""

import re
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from alignment_datasets.adapters.tokens.rendering import Refusal, Renderer, Tools
from alignment_datasets.records.message import Message, Messages, Role

Part = Literal["system text", "user text", "answer text", "reasoning", "tool call", "tool result"]
_CONTENT: dict[str, Part] = {"system": "system text", "tool": "tool result", "assistant": "answer text"}

# Letters and digits pass through every kind of escaping.
MARK = re.compile(r"qZx(\d+)xZq")
# Templates test what a text ends with, so a mark goes before an ending such as these.
_ENDING = re.compile(r"(?:<[^<>\n]{1,40}>|/(?:no_?)?think)$")


class Piece(msgspec.Struct, frozen=True, gc=False):
    turn: int
    part: Part
    #: The length of its text, without the white space at either end.
    size: int
    #: The end of its text, where that comes after the mark.
    ending: str = ""


class Anchor(msgspec.Struct, frozen=True, gc=False):
    """A piece, and the place where it ends. A tool call is anchored at its name."""

    piece: Piece
    end: int

    @property
    def start(self) -> int:
        return self.end - self.piece.size


def mark(number: int) -> str:
    return f"qZx{number}xZq"


def markup_of(render: Renderer, roles: Sequence[Role]) -> list[str] | None:
    """What the template writes before, between and after turns. None unless it shows each once, in order."""
    try:
        parts = MARK.split(render([Message(role, mark(turn)) for turn, role in enumerate(roles)]))
    except Refusal:
        return None
    return parts[::2] if parts[1::2] == list(map(str, range(len(roles)))) else None


def is_only_text(message: Message) -> bool:
    """Whether a turn is one piece."""
    if message.role == "tool" or message.tool_calls or message.reasoning_content:
        return False
    return "think>" not in message.content and message.content != "" and not message.content.isspace()


def locate_within(markup: Sequence[str], messages: Messages, text: str) -> list[Anchor] | None:
    """The anchors of turns that are only text, if `text` is nothing but they and this markup."""
    anchors, parts, place = [], list[str](), 0
    for turn, message in enumerate(messages):
        content, before = message.content, markup[turn]
        body, start = content.rstrip(), place + len(before)
        piece = Piece(turn, _CONTENT.get(message.role, "user text"), len(body.lstrip()))
        anchors.append(Anchor(piece, start + len(body)))
        parts += before, content
        place = start + len(content)
    return anchors if "".join(parts) + markup[-1] == text else None


def locate(render: Renderer, messages: Messages, tools: Tools, text: str) -> tuple[list[Anchor], list[Piece]]:
    """The anchors in the order of `text`, and the pieces that the template left out."""
    # An empty tool result is marked too, unless the template writes something else for it.
    for marks_blanks in (True, False):
        pieces: list[Piece] = []
        marked = [_marked(message, turn, pieces, marks_blanks) for turn, message in enumerate(messages)]
        parts = MARK.split(render(marked, tools))
        if "".join(parts[::2]) == text:
            break
    else:
        raise Refusal(
            "inexact-mask", "what the chat template writes depends on the wording, so turns can't be located"
        )
    unseen = dict(enumerate(pieces))
    anchors, place = [], 0
    for before, number in zip(parts[::2], parts[1::2], strict=False):
        place += len(before)
        # Some templates repeat a call's name above its result.
        if piece := unseen.pop(int(number), None):
            anchors.append(Anchor(piece, place + len(piece.ending) * text.startswith(piece.ending, place)))
    return anchors, list(unseen.values())


def _marked(message: Message, turn: int, pieces: list[Piece], marks_blanks: bool) -> Message:
    def with_mark(text: str, part: Part) -> str:
        body = text.rstrip()
        if body.lstrip() in ("", "<think>") and not (marks_blanks and part == "tool result"):
            return text
        ending = _ENDING.search(body[-42:]) if body.endswith((">", "k")) else None
        cut = len(body) - (len(ending[0]) if ending else 0)
        pieces.append(Piece(turn, part, len(body.lstrip()), body[cut:]))
        return f"{text[:cut]}{mark(len(pieces) - 1)}{text[cut:]}"

    if message.role != "assistant":
        return replace(message, content=with_mark(message.content, _CONTENT.get(message.role, "user text")))
    thought, close, answer = message.content.rpartition("</think>")
    return replace(
        message,
        reasoning_content=message.reasoning_content and with_mark(message.reasoning_content, "reasoning"),
        content=with_mark(thought, "reasoning") + close + with_mark(answer, "answer text"),
        tool_calls=[
            replace(call, name=with_mark(call.name, "tool call")) for call in message.tool_calls or ()
        ],
    )
