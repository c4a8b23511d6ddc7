"""A chat template, called the way it wants to be."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.message import Message, Messages, ToolCall

Tools = list[dict[str, Any]] | None


class Refusal(Exception):
    """This conversation can't be given an exact mask."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason


@dataclass(frozen=True)
class Renderer:
    tokenizer: Any
    variables: Mapping[str, Any] = field(default_factory=dict)
    #: The templates of vision models read content only as a list of typed parts.
    typed_parts: bool = False
    #: A few templates read a call's arguments only as JSON text.
    text_arguments: bool = False

    def __call__(self, messages: Messages, tools: Tools = None, *, generation_prompt: bool = False) -> str:
        text: str = self._apply(list(map(self._turn, messages)), tools, generation_prompt)
        return text

    def each(self, conversations: Sequence[Messages]) -> list[str]:
        """Conversations without tools, in one call. It refuses all if the template refuses one."""
        texts: list[str] = self._apply([list(map(self._turn, each)) for each in conversations], None, False)
        return texts

    def _apply(self, turns: list[Any], tools: Tools, generation_prompt: bool) -> Any:
        try:
            return self.tokenizer.apply_chat_template(
                turns, tools=tools, tokenize=False, add_generation_prompt=generation_prompt, **self.variables
            )
        except Exception as error:  # A template is a program, and can raise anything.
            raise Refusal("template-error", f"the chat template raises an error: {error}") from error

    def _turn(self, message: Message) -> dict[str, Any]:
        turn = message.to_dict()
        if self.typed_parts:
            turn["content"] = [{"type": "text", "text": message.content}]
        if self.text_arguments:
            for call in turn.get("tool_calls", ()):
                call["function"]["arguments"] = json.dumps(call["function"]["arguments"], ensure_ascii=False)
        return turn


def renderer_for(tokenizer: Any, variables: Mapping[str, Any]) -> Renderer:
    """Try the usual shape of a message first, and another only where the template can't read it."""
    if not tokenizer.chat_template:
        raise UsageError(
            "This tokenizer has no chat template. Use the instruct version of the model, or set one with "
            "tokenizer.chat_template (--chat-template)."
        )
    question, word = Message("user", "Question"), "Zebra"
    chat = [question, Message("assistant", word)]
    usual = Renderer(tokenizer, variables)
    render = next((r for r in (usual, replace(usual, typed_parts=True)) if _shows(r, chat, word)), None)
    if render is None:
        try:
            usual(chat)
            reason = "the answer is missing from its output"
        except Refusal as refusal:
            reason = refusal.reason
        raise UsageError(f"The chat template can't render one question and its answer: {reason}.")
    call = [question, Message("assistant", "", tool_calls=[ToolCall("look", {"at": word}, "call00001")])]
    as_text = replace(render, text_arguments=True)
    return as_text if not _shows(render, call, word) and _shows(as_text, call, word) else render


def _shows(render: Renderer, messages: Messages, word: str) -> bool:
    try:
        return word in render(messages)
    except Refusal:
        return False
