"""The Arrow types that the tables are made of. Each table's schema is in its spec."""

import pyarrow as pa

from alignment_datasets.records.tables import Provenance

MESSAGE = pa.struct(
    {
        "role": pa.string(),
        "content": pa.string(),
        "name": pa.string(),
        "tool_call_id": pa.string(),
        "tool_calls": pa.list_(pa.json_()),
        "reasoning_content": pa.string(),
        "weight": pa.float64(),
    }
)
MESSAGES = pa.list_(MESSAGE)
_FUNCTION = pa.struct({"name": pa.string(), "arguments": pa.string()})
#: `tool_calls` in a config that is written for older readers.
TEXT_CALLS = pa.list_(pa.struct({"id": pa.string(), "type": pa.string(), "function": _FUNCTION}))
PROVENANCE = pa.struct(dict.fromkeys(Provenance.__struct_fields__, pa.string()))
ORIGIN = pa.struct(
    {
        "file": pa.string(),
        "line": pa.int64(),
        "format": pa.string(),
        "own_id": pa.bool_(),
        "own_source": pa.bool_(),
        "style": pa.string(),
        "input_start": pa.int64(),
        "spelled": pa.string(),
        "winner_slot": pa.int8(),
        "votes": pa.list_(pa.int8()),
    }
)
PARENT = pa.struct({"source": pa.string(), "id": pa.string()})
SCORE = pa.struct({"dimension": pa.string(), "chosen": pa.float64(), "rejected": pa.float64()})
RESPONSE_SCORES = pa.struct({"dimension": pa.string(), "values": pa.list_(pa.float64())})

SHARED_COLUMNS: dict[str, pa.DataType] = {
    "source": pa.string(),
    "weight": pa.float64(),
    "tools": pa.string(),
    "criterion": pa.string(),
    "confidence": pa.float64(),
    "annotator": pa.string(),
    "policy_version": pa.string(),
    "created_at": pa.string(),
    "language": pa.string(),
    "provenance": PROVENANCE,
    "origin": ORIGIN,
    "parents": pa.list_(PARENT),
    "extra": pa.string(),
}
#: These say where a row came from. Rows that differ in no other column are repeats.
HISTORY_COLUMNS = frozenset(
    ("id", "source", "parents", "language", "annotator", "created_at", "provenance", "origin", "extra")
)


def holds_json(kind: pa.DataType) -> bool:
    return kind == pa.json_() or any(holds_json(kind.field(index).type) for index in range(kind.num_fields))
