"""Records to Arrow and back, a column at a time."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, repeat
from operator import attrgetter, is_
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from alignment_datasets.records import exact_json, schemas
from alignment_datasets.records.images import IMAGES, IMAGES_COLUMN, has_images, images_array, row_images
from alignment_datasets.records.message import Message, ToolCall
from alignment_datasets.records.spec import SPECS, spec_of
from alignment_datasets.records.tables import (
    Origin,
    Parent,
    Provenance,
    Record,
    ResponseScores,
    Score,
    TableName,
)
from alignment_datasets.records.typed_parts import with_marks

_STRUCTS: dict[tuple[str, ...], Any] = {
    kind.__struct_fields__: kind for kind in (Provenance, Origin, Parent, Score, ResponseScores)
}
_NONE_BY_DEFAULT = {name for name, value in msgspec.structs.asdict(Record()).items() if value is None}


def to_arrow(table: TableName, records: Sequence[Record], kept: Sequence[pa.Field] = ()) -> pa.Table:
    """The records as a table, with a column for each field in `kept`, and for their images."""
    if all(field.name != IMAGES for field in kept) and any(map(attrgetter(IMAGES), records)):
        kept = [*kept, IMAGES_COLUMN]
    schema = SPECS[table].schema
    arrays = list(map(to_array, _fields(records, schema.names), schema.types))
    for field in kept:
        if field.name == IMAGES and field.type == IMAGES_COLUMN.type:
            arrays.append(images_array([record.images for record in records]))
            continue
        values = [record.columns.get(field.name) if record.columns else None for record in records]
        arrays.append(
            to_array(values, field.type) if field.type == pa.json_() else pa.array(values, field.type)
        )
    return pa.Table.from_arrays(arrays, schema=pa.schema([*schema, *kept]))


def to_array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Messages, other structs, lists of them or plain values as one array."""
    if not values or (values[0] is None and values.count(None) == len(values)):
        return pa.nulls(len(values), kind)
    if pa.types.is_list(kind):
        mask = _null_mask(values)
        lists = values if mask is None else [value or () for value in values]
        offsets = np.zeros(len(values) + 1, np.int32)
        np.fromiter(map(len, lists), np.int32, len(lists)).cumsum(out=offsets[1:])
        items = to_array(list(chain.from_iterable(lists)), kind.value_type)
        return pa.ListArray.from_arrays(offsets, items, kind, mask=mask)
    if pa.types.is_struct(kind):
        mask = _null_mask(values)
        if mask is not None:
            blank = SimpleNamespace(**dict.fromkeys(kind.names))
            values = [blank if value is None else value for value in values]
        children = list(map(to_array, _fields(values, kind.names), (field.type for field in kind)))
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=mask)
    if kind == pa.json_():
        return pa.ExtensionArray.from_storage(kind, pa.array(map(_stored, values), pa.string()))
    return pa.array(values, kind, from_pandas=False)


def _fields(values: Sequence[Any], names: list[str]) -> Iterator[list[Any]]:
    """Each field of all the values. Structs of one type give all theirs at once, which is quicker."""
    kinds = set(map(type, values))
    own = getattr(kinds.pop(), "__struct_fields__", ()) if len(kinds) == 1 else ()
    flat = list(chain.from_iterable(map(msgspec.structs.astuple, values))) if own else []
    for name in names:
        yield flat[own.index(name) :: len(own)] if name in own else list(map(attrgetter(name), values))


def _null_mask(values: list[Any]) -> pa.Array | None:
    nulls = list(map(is_, values, repeat(None)))
    return pa.array(nulls, pa.bool_()) if any(nulls) else None


def _stored(value: Any) -> str | None:
    if value is None:
        return None
    return value.to_stored() if isinstance(value, ToolCall) else exact_json.stored(value)


def from_arrow(table: pa.Table, **known: Sequence[Any]) -> list[Record]:
    """The rows of one of the five tables as records. `known` has fields that need no decoding, by row."""
    spec = spec_of(table.schema)
    table, fields = spec.completed(table), dict(known)
    for name in spec.record.__struct_fields__:
        is_absent = name in _NONE_BY_DEFAULT and (
            name in ("columns", IMAGES) or table[name].null_count == len(table)
        )
        if name not in known and not is_absent:
            fields[name] = from_array(table[name])
    if has_images(table.schema):
        if IMAGES not in known:
            fields[IMAGES] = [images or None for images in row_images(table)]
        table = table.drop_columns(IMAGES)
    if kept := {field.name: from_array(table[field.name]) for field in spec.kept_fields(table.schema)}:
        fields["columns"] = [dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True)]
    record_type: Any = spec.record
    return [record_type(**dict(zip(fields, row, strict=True))) for row in zip(*fields.values(), strict=True)]


def from_array(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """A column as Python values: messages as `Message`, JSON parsed exactly.

    Message structs may lack fields, as those of adapted datasets do.
    """
    if isinstance(array, pa.ChunkedArray):
        return list(chain.from_iterable(map(from_array, array.chunks)))
    if array.null_count == len(array):
        return [None] * len(array)
    array = with_marks(array)
    kind = array.type
    values: list[Any]
    if pa.types.is_list(kind):
        offsets = array.offsets.to_numpy()
        items = from_array(array.values[offsets[0] : offsets[-1]])
        values = [items[start:end] for start, end in pairwise((offsets - offsets[0]).tolist())]
    elif pa.types.is_struct(kind) and _is_message(kind):
        values = list(_messages(array))
    elif pa.types.is_struct(kind) and tuple(kind.names) in _STRUCTS:
        values = list(map(_STRUCTS[tuple(kind.names)], *map(from_array, array.flatten())))
    elif kind == pa.json_():
        return [None if text is None else msgspec.json.decode(text) for text in array.storage.to_pylist()]
    else:
        return list(array.to_pylist())
    if array.null_count:
        for index in np.flatnonzero(array.is_null().to_numpy(zero_copy_only=False)):
            values[index] = None
    return values


def _is_message(kind: pa.StructType) -> bool:
    return kind.names[:2] == ["role", "content"] and all(field in list(schemas.MESSAGE) for field in kind)


def _messages(array: pa.StructArray) -> list[Message]:
    fields: dict[str, Any] = dict(zip(array.type.names, map(from_array, array.flatten()), strict=True))
    if any(fields.get("tool_calls", ())):
        fields["tool_calls"] = [
            [ToolCall.from_dict(call) for call in calls] if calls else None for calls in fields["tool_calls"]
        ]
    return list(map(Message, *(fields.get(name, repeat(None)) for name in Message.__struct_fields__)))
