"""A shard's rows in order: runs of plain ones, and between them what the reader makes of the others."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from alignment_datasets.loading.account import Account
from alignment_datasets.loading.containers.altered import Frame
from alignment_datasets.loading.containers.shards import Span
from alignment_datasets.loading.inputs import Input
from alignment_datasets.loading.plain.blocks import Block, table_blocks
from alignment_datasets.loading.plain.json_blocks import JsonBlocks
from alignment_datasets.loading.plain.reader import PlainReader, PlainRows
from alignment_datasets.loading.reader import RowReader
from alignment_datasets.loading.unread import UnreadFields
from alignment_datasets.records.arrow import to_arrow
from alignment_datasets.records.tables import Chat

Read = TypeVar("Read")

#: More pieces than this are copied into one.
_MAX_PIECES = 8


class Run(msgspec.Struct, frozen=True, gc=False):
    table: pa.Table
    start: int
    end: int


def reads_and_runs(
    item: Input, span: Span, reader: RowReader, read: Callable[[Frame], Read], account: Account
) -> Iterator[Read | Run]:
    options, plain = reader.format.options, PlainReader(reader.format, item)
    if item.container == "json":
        pieces = iter(JsonBlocks(item, span, options, reader.decode, reader.layouts))
    else:
        pieces = table_blocks(item, span, options, reader.decode)
    for piece in pieces:
        if not isinstance(piece, Block):
            yield from map(read, piece)
        elif rows := plain.read(piece):
            piece.was_plain = True
            for each in _in_order(piece, rows, reader.unread):
                yield each if isinstance(each, Run) else read(each)
            rows.count(account)
        else:
            yield from map(read, piece.frames(np.arange(len(piece.lines))))


def _in_order(block: Block, rows: PlainRows, unread: UnreadFields) -> Iterator[Frame | Run]:
    others = np.flatnonzero(~rows.plain)
    frames, suspects, start = block.frames(others), rows.unknown.suspects(unread, rows.plain), 0
    for row in sorted([*others.tolist(), *suspects]):
        if row in suspects and unread.passes(suspects[row]):
            continue
        if start < row:
            yield Run(rows.table, start, row)
        yield next(block.frames(np.array([row])) if row in suspects else frames)
        rows.plain[row], start = False, row + 1
    if start < len(rows.table):
        yield Run(rows.table, start, len(rows.table))


def woven(read: pa.Table, runs: Sequence[tuple[int, Run]]) -> pa.Table:
    """The reader's rows, and each run after so many of them. A run is blank in the columns that it lacks."""
    pieces, done = [], 0
    for before, run in runs:
        pieces += [Run(read, done, before), run]
        done = before
    pieces = [piece for piece in (*pieces, Run(read, done, len(read))) if piece.start < piece.end]
    spans = {id(piece.table): piece for piece in reversed(pieces)}
    if len(pieces) <= _MAX_PIECES:
        return pa.concat_tables([_widened(each.table[each.start : each.end], read.schema) for each in pieces])
    ends = {id(piece.table): piece.end for piece in pieces}
    used = [_widened(first.table[first.start : ends[key]], read.schema) for key, first in spans.items()]
    offsets = np.cumsum([0, *map(len, used)]).tolist()
    shifts = {key: offset - first.start for (key, first), offset in zip(spans.items(), offsets, strict=False)}
    order = [np.arange(each.start, each.end) + shifts[id(each.table)] for each in pieces]
    return pa.concat_tables(used).take(np.concatenate(order))


def _widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for field in list(schema)[table.num_columns :]:
        blank = to_arrow("chat", [Chat(())], [field])[field.name]
        table = table.append_column(field, blank.take(np.zeros(len(table), np.int64)))
    return table
