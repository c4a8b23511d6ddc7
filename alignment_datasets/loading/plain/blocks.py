"""Some rows of an input, both as columns and as the frames that the reader takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import UNSET

from alignment_datasets.loading.containers.altered import Frame
from alignment_datasets.loading.containers.columnar import arrow_tables, column_values, table_frames
from alignment_datasets.loading.containers.shards import Span
from alignment_datasets.loading.inputs import Input
from alignment_datasets.loading.options import ReadOptions
from alignment_datasets.loading.plain.texts import is_text
from alignment_datasets.pipeline.read_ahead import read_ahead
from alignment_datasets.records.list_columns import Ints, Mask, column

BLOCK_ROWS, BLOCK_BYTES = 8192, 4 << 20
#: Columns cost more than they save for fewer rows than this.
FEWEST_ROWS = 48
_CATEGORY_BYTES = 4096


class Block(ABC):
    #: A row for each of the block's, or none. One that doesn't fit the columns is null throughout.
    table: pa.Table
    lines: Ints
    #: The most bytes of JSON that a row may have in its unknown fields, to be within `max_row_bytes`.
    room: int
    #: Whether enough of its rows turned out to be plain.
    was_plain = False

    @abstractmethod
    def written_nulls(self, key: str) -> Mask:
        """The rows that have this key with null, as against lacking it."""

    @abstractmethod
    def values(self, key: str) -> tuple[list[Any], Mask | None]:
        """As the reader gets them, with UNSET where the key is absent. And the rows for which that fails."""

    @abstractmethod
    def frames(self, rows: Ints) -> Iterator[Frame]: ...


class TableBlock(Block):
    """Rows that came as columns."""

    def __init__(
        self, table: pa.Table, line: int, options: ReadOptions, decode: Callable[[bytes], Any]
    ) -> None:
        self.table, self.lines = table, np.arange(line, line + len(table))
        self._options, self._decode = options, decode
        # JSON spells a byte of text in six at most.
        names = sum(6 * len(name.encode()) + 40 for name in table.column_names)
        self.room = options.max_row_bytes - 6 * table.nbytes - names

    def written_nulls(self, key: str) -> Mask:
        return np.zeros(len(self.table), np.bool_)

    def values(self, key: str) -> tuple[list[Any], Mask | None]:
        array = column(self.table, key)
        values, altered = column_values(array, self._options.max_depth)
        if array.null_count:
            for row in np.flatnonzero(array.is_null()).tolist():
                values[row] = UNSET
        return values, altered

    def frames(self, rows: Ints) -> Iterator[Frame]:
        if len(rows):
            table = self.table.slice(rows[0], rows[-1] - rows[0] + 1)
            table = table if len(table) == len(rows) else table.take(rows - rows[0])
            yield from table_frames(table, self.lines[rows].tolist(), self._options, self._decode)


def table_blocks(
    item: Input, span: Span, options: ReadOptions, decode: Callable[[bytes], Any]
) -> Iterator[Block | Iterator[Frame]]:
    tables, line = _joined(arrow_tables(item, options, span.groups)), span.line
    # Decoding Parquet is up to half the work, and a file of one row group has only one process.
    for table in read_ahead(tables) if item.container == "parquet" else tables:
        if len(table) >= FEWEST_ROWS and _can_take(pa.struct(table.schema)):
            yield TableBlock(_without_categories(table.combine_chunks()), line, options, decode)
        else:
            yield table_frames(table, range(line, line + len(table)), options, decode)
        line += len(table)


def _joined(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    rows = size = 0
    for table, more in (piece for each in filter(len, tables) for piece in _pieces(each)):
        if held and (rows >= BLOCK_ROWS or size + more > BLOCK_BYTES or table.schema != held[0].schema):
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
        held.append(table)
        rows, size = rows + len(table), size + more
    if held:
        yield pa.concat_tables(held)


def _pieces(table: pa.Table) -> Iterator[tuple[pa.Table, int]]:
    size = table.nbytes
    step = max(FEWEST_ROWS, BLOCK_BYTES * len(table) // max(size, 1))
    for start in range(0, len(table), step):
        piece = table.slice(start, step)
        yield piece, size * len(piece) // len(table)


def _without_categories(table: pa.Table) -> pa.Table:
    """A column of a few short texts, as pandas saves one, becomes text."""
    for index, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and is_text(field.type.value_type):
            array = column(table, field.name)
            if array.dictionary.nbytes <= _CATEGORY_BYTES:
                table = table.set_column(index, field.name, array.dictionary_decode())
    return table


def _can_take(kind: pa.DataType) -> bool:
    """False for repeated names, and types whose rows Arrow can't pick or whose nulls it doesn't count."""
    inner = [kind.field(index) for index in range(kind.num_fields)]
    if pa.types.is_dictionary(kind):
        return _can_take(kind.value_type)
    odd = (pa.types.is_union, pa.types.is_run_end_encoded, pa.types.is_string_view, pa.types.is_binary_view)
    return (
        not any(test(getattr(kind, "storage_type", kind)) for test in odd)
        and len({field.name for field in inner}) == len(inner)
        and all(_can_take(field.type) for field in inner)
    )
