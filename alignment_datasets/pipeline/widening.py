"""Writing batches whose added columns show their types only as the rows go by."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import msgspec
import pyarrow as pa
from datasets import Dataset, Features

from alignment_datasets.pipeline.batches import Written, as_stored, assembled, write
from alignment_datasets.records.arrow import from_array, to_array
from alignment_datasets.records.features import features_of


class Alike(msgspec.Struct, frozen=True):
    """Batches of one schema, as a worker wrote them."""

    written: Written
    schema: pa.Schema
    with_values: frozenset[str]


def write_alike(folder: Path | None, tables: Iterable[pa.Table]) -> list[Alike]:
    pieces = []
    for (schema, with_values), alike in groupby(tables, _shape):
        pieces.append(Alike(write(folder, schema, alike), schema, with_values))
    return pieces


def unchanged(dataset: Dataset, start: int, stop: int) -> list[Alike]:
    """These rows as they are stored, if there are any."""
    if start == stop:
        return []
    written = as_stored(dataset, start, stop)
    return [Alike(written, *_shape(written.table().table))]


def _shape(table: pa.Table) -> tuple[pa.Schema, frozenset[str]]:
    columns = zip(table.column_names, table.columns, strict=True)
    return table.schema.remove_metadata(), frozenset(n for n, each in columns if each.null_count < len(each))


def widened(folder: Path | None, before: Features, pieces: Sequence[Alike]) -> Dataset:
    """One dataset, with the columns of all pieces. Only one that lacks a column or type is written again."""
    types: dict[str, pa.DataType] = {}
    has_values: set[str] = set()
    for piece in pieces:
        for name, kind in zip(piece.schema.names, piece.schema.types, strict=True):
            if name in piece.with_values:
                types[name] = _wider(types[name], kind) if name in has_values else kind
                has_values.add(name)
            types.setdefault(name, kind)
    schema, known = pa.schema(types), list(before.type)
    # A feature may say more than its type, so it is kept.
    features = Features(
        {
            name: before[name] if schema.field(name) in known else new
            for name, new in features_of(schema).items()
        }
    )

    def fitting(piece: Alike) -> Written:
        if piece.schema == schema:
            return piece.written
        tables = (pa.table(batch) for batch in piece.written.table().to_batches())
        return write(folder, schema, (_retyped(table, schema) for table in tables))

    return assembled(features, list(map(fitting, pieces)))


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second:
        return first
    return pa.float64() if {first, second} == {pa.int64(), pa.float64()} else pa.json_()


def _retyped(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for place, field in enumerate(table.schema):
        if field.type != (kind := schema.field(field.name).type):
            table = table.set_column(place, field.name, to_array(from_array(table[place]), kind))
    return table
