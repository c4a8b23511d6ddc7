"""The one message type that every format is read into."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from alignment_datasets.records import exact_json

Role = Literal["system", "user", "assistant", "tool"]


class ToolCall(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The shape that chat templates read. A missing id is left out, or they would print `None`."""
        return self._around(self.arguments)

    def to_stored(self) -> str:
        return exact_json.dumps(self._around(exact_json.respelled(self.arguments)))

    def _around(self, arguments: Any) -> dict[str, Any]:
        function = {"name": self.name, "arguments": arguments}
        if self.id is None:
            return {"type": "function", "function": function}
        return {"id": self.id, "type": "function", "function": function}

    @classmethod
    def from_dict(cls, call: dict[str, Any]) -> "ToolCall":
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if type(arguments) is str:  # From a config that is written for older readers.
            arguments = msgspec.json.decode(arguments, type=dict[str, Any])
        return cls(name, arguments, call.get("id"))


class Message(msgspec.Struct, frozen=True, gc=False):
    """One turn. A turn that only calls tools has `content=""`."""

    role: Role
    content: str
    name: str | None = None
    tool_call_id: str | None = None
    tool_calls: Sequence[ToolCall] | None = None
    reasoning_content: str | None = None
    weight: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields that are present, as a chat template takes them."""
        turn: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.name is not None:
            turn["name"] = self.name
        if self.tool_call_id is not None:
            turn["tool_call_id"] = self.tool_call_id
        if self.tool_calls:
            turn["tool_calls"] = [call.to_dict() for call in self.tool_calls]
        if self.reasoning_content is not None:
            turn["reasoning_content"] = self.reasoning_content
        if self.weight is not None:
            turn["weight"] = self.weight
        return turn

    @classmethod
    def from_dict(cls, turn: dict[str, Any]) -> "Message":
        calls = list(map(ToolCall.from_dict, turn.get("tool_calls") or ()))
        return cls(**{**turn, "tool_calls": calls or None})


Messages = Sequence[Message]
