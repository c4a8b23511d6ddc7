"""Which characters of a rendered conversation the assistant produces."""

from collections.abc import Mapping, Sequence
from itertools import groupby, zip_longest
from typing import Any

import msgspec

from alignment_datasets.adapters.tokens.anchors import (
    Anchor,
    Piece,
    is_only_text,
    locate,
    locate_within,
    markup_of,
)
from alignment_datasets.adapters.tokens.boundaries import learn_boundaries
from alignment_datasets.adapters.tokens.rendering import Refusal, Tools, renderer_for
from alignment_datasets.records import exact_json
from alignment_datasets.records.message import Messages, Role

TOOL_DEFINITIONS = "tool definitions"


class Span(msgspec.Struct, frozen=True, gc=False):
    """From the end of the generation prompt to the end of the end-of-turn token."""

    turn: int
    start: int
    end: int
    #: False where the template gives the turn no end-of-turn token.
    closed: bool = True


class Lost(msgspec.Struct, frozen=True, gc=False):
    """Something that the template left out. Tool definitions belong to turn -1."""

    turn: int
    part: str


class Layout(msgspec.Struct, frozen=True, gc=False):
    text: str
    spans: Sequence[Span]
    lost: Sequence[Lost] = ()


class Template:
    """A tokenizer's chat template, and what has been learned about it."""

    def __init__(self, tokenizer: Any, variables: Mapping[str, Any] | None = None) -> None:
        self.render = renderer_for(tokenizer, variables or {})
        self.boundaries = learn_boundaries(self.render)
        self._markups: dict[tuple[Role, ...], list[str] | None] = {}

    def layout(
        self,
        messages: Messages,
        tools: Tools = None,
        *,
        generation_prompt: bool = False,
        text: str | None = None,
    ) -> Layout:
        """`text` is the rendering, if it is at hand. Raises `Refusal` rather than guess."""
        text = self.render(messages, tools) if text is None else text
        anchors, missing = self._locate(messages, tools, text)
        runs = [list(run) for _, run in groupby(anchors, lambda anchor: anchor.piece.turn)]
        spans: list[Span] = []
        place, previous, latest = 0, -1, -1
        for run, following in zip_longest(runs, [run[0] for run in runs[1:]]):
            turn = run[0].piece.turn
            if messages[turn].role == "assistant":
                after, skipped = messages[previous].role, turn > latest + 1
                if after == "assistant" and not skipped and messages[turn - 1].role == "tool":
                    start = self._resumption(text, place, run[0])
                else:
                    start = self._start(text, place, run[0], after, skipped=skipped)
                place, closed = self._end(text, run[-1], following, messages)
                spans.append(Span(turn, start, place, closed))
            else:
                place = run[-1].end
            previous, latest = turn, max(turn, latest)
        lost = [Lost(piece.turn, piece.part) for piece in missing]
        if tools and not self.boundaries.shows_tool_definitions:
            lost.append(Lost(-1, TOOL_DEFINITIONS))
        if generation_prompt:
            text = self.render(messages, tools, generation_prompt=True)
        return Layout(text, spans, lost)

    def _locate(self, messages: Messages, tools: Tools, text: str) -> tuple[list[Anchor], list[Piece]]:
        if not tools and all(map(is_only_text, messages)):
            if (roles := tuple([message.role for message in messages])) not in self._markups:
                self._markups[roles] = markup_of(self.render, roles)
            if (markup := self._markups[roles]) and (anchors := locate_within(markup, messages, text)):
                return anchors, []
        return locate(self.render, messages, tools, text)

    def _start(self, text: str, place: int, first: Anchor, after: str, *, skipped: bool) -> int:
        headers = self.boundaries.headers
        header = headers["user"] if skipped else headers.get(after, headers["user"])
        # A turn whose text the template dropped may have left its header behind.
        found = text.rfind(header.key, place, first.start) if skipped else -1
        if found < 0:
            found = text.find(header.key, place, first.start if after == "assistant" else first.end)
        if found < 0:
            if after == "assistant" and not text[place : first.start].strip():
                return place
            raise Refusal(
                "inexact-mask", f"the chat template doesn't open turn {first.piece.turn} with {header.key!r}"
            )
        start = found + len(header.key)
        for atom in header.prefill:
            if not text.startswith(atom, start, first.end):
                break
            start += len(atom)
        return start

    def _resumption(self, text: str, place: int, first: Anchor) -> int:
        """Gemma 4 moves a step's text behind its results, and then goes on with no header."""
        between = text[place : first.start]
        if self.boundaries.headers["user"].key in between:
            return self._start(text, place, first, "assistant", skipped=False)
        if self.boundaries.stop and self.boundaries.stop.search(between):
            raise Refusal(
                "inexact-mask", f"the chat template doesn't mark the start of turn {first.piece.turn}"
            )
        return place + len(between) - len(between.lstrip())

    def _end(self, text: str, last: Anchor, following: Anchor | None, messages: Messages) -> tuple[int, bool]:
        stop, calls = self.boundaries.stop, messages[last.piece.turn].tool_calls
        in_call = last.piece.part == "tool call"
        if stop:
            # A call is anchored at its name, and its arguments may spell an end-of-turn token.
            quoted = len(stop.findall(exact_json.dumps(calls[-1].arguments))) if calls and in_call else 0
            limit = following.start if following else len(text)
            for index, match in enumerate(stop.finditer(text, last.end, limit)):
                if index == quoted:
                    return match.end(), True
        if following is None:
            return (len(text.rstrip()) if in_call else last.end), False
        if in_call or (stop and messages[following.piece.turn].role != "assistant"):
            raise Refusal("inexact-mask", f"the chat template doesn't mark the end of turn {last.piece.turn}")
        return last.end, False
