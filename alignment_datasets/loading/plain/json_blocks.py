"""JSON records as blocks.

The scanner still finds each record and its line, but only skims its text. Arrow then parses many at once,
under types that are given and never guessed, and refuses a repeated or unknown key. What Arrow would
change or forget, such as the spelling of a number or a null, comes from the skim.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import UNSET, Raw

from alignment_datasets.loading.containers.altered import Frame, with_repeated_keys
from alignment_datasets.loading.containers.decoder import (
    MAX_TYPED_KEYS,
    NAMEABLE,
    UNDECODABLE,
    PlainTurn,
    passes,
    struct_of,
)
from alignment_datasets.loading.containers.scanner import Scanner
from alignment_datasets.loading.containers.shards import Span, is_in_array, json_records
from alignment_datasets.loading.inputs import Input
from alignment_datasets.loading.layout import Layouts
from alignment_datasets.loading.options import ReadOptions
from alignment_datasets.loading.plain import blocks
from alignment_datasets.loading.plain.blocks import Block
from alignment_datasets.loading.plain.turns import ROLE_KEYS, TEXT_KEYS
from alignment_datasets.records.exact_json import Number
from alignment_datasets.records.list_columns import Ints, Mask, mask_of

#: The types come from the first rows, and grow with as many of each block's that did not fit.
SAMPLE_ROWS = 16
#: After a block that was not plain, so many rows go to the reader alone, and more each time.
FIRST_PAUSE = 2000
_MAX_DEPTH = 6
_NO_ROW = b"{}"
_LINE_BREAK = ord("\n")  # `in` finds a number much faster than one byte of bytes.
_SCALARS = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), Number: pa.float64()}
_PYTHON_TYPES: dict[pa.DataType, Any] = {
    pa.null(): None,
    pa.string(): str,
    pa.bool_(): bool,
    pa.int64(): Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    pa.float64(): float,
}


class JsonBlocks:
    """A span's records, each in a block or among the frames between blocks."""

    def __init__(
        self, item: Input, span: Span, options: ReadOptions, decode: Callable[[bytes], Any], layouts: Layouts
    ) -> None:
        self.options, self.decode, self._layouts = options, decode, layouts
        self._in_array = is_in_array(item, span, options)
        self._records = json_records(item, span, options, self._skim)
        self.kind = pa.struct([])
        self.skimmed: Any = None
        self._has_failed = False
        self._skim_decoder: Callable[[bytes], Any] | None = None

    def __iter__(self) -> Iterator[Block | Iterator[Frame]]:
        pause = FIRST_PAUSE
        while frames := self._rows(SAMPLE_ROWS):
            yield with_repeated_keys(frames)
            self._learn(value for _, _, value in frames)
            may_be_plain = any(self.fitting([text for _, text, _ in frames]))
            # A small block first, as these rows may still be of a kind that is never plain.
            count = blocks.FEWEST_ROWS
            while may_be_plain and self._skim_decoder and (frames := self._rows(count)):
                yield (block := JsonBlock(self, frames))
                if not block.was_plain:
                    break
                self._learn(block.misfits())
                count, pause = blocks.BLOCK_ROWS, FIRST_PAUSE
            self.kind, self._skim_decoder = pa.struct([]), None
            yield with_repeated_keys(islice(self._records, pause))
            pause *= 4

    def fitting(self, texts: list[bytes]) -> Iterator[bool]:
        decode = msgspec.json.Decoder(_python_type(self.kind)).decode
        return (passes(decode, text) for text in texts)

    def _skim(self, text: bytes) -> Any:
        """A skim may pass what the decoder refuses. The scanner must know that to find the next record,
        unless this one is a line of JSON Lines. After a failure, it may be several lines rewritten as one.
        """
        if self._skim_decoder is None:
            return self.decode(text)
        try:
            value = self._skim_decoder(text)
        except UNDECODABLE:
            self._has_failed = True
            return self.decode(text)
        if self._in_array or self._has_failed or _LINE_BREAK in text:
            self.decode(text)
            self._has_failed = False
        return value

    def _rows(self, count: int) -> list[Frame]:
        """So many frames, or fewer if they are long."""
        frames: list[Frame] = []
        room = blocks.BLOCK_BYTES
        for frame in islice(self._records, count):
            frames.append(frame)
            if (room := room - len(frame[1])) <= 0:
                break
        return frames

    def _learn(self, rows: Iterable[Any]) -> None:
        kind = self.kind
        for row in islice(rows, SAMPLE_ROWS):
            if type(row) is dict:
                # A row without unknown fields is plain only if it nests no deeper than turns.
                kind = _widened(kind, row, 0 if self._layouts.of(tuple(row)).unknown else _MAX_DEPTH - 3)
        if kind == self.kind:
            return
        unknown = self._layouts.of(tuple(kind.names)).unknown
        self.kind = pa.struct(
            [each if each.name in unknown else each.with_type(_bare_turns(each.type)) for each in kind]
        )
        self.skimmed = struct_of(
            tuple(kind.names), tuple(Any if name in unknown else Raw for name in kind.names)
        )
        self._skim_decoder = msgspec.json.Decoder(self.skimmed, float_hook=Number).decode


class JsonBlock(Block):
    def __init__(self, source: JsonBlocks, frames: list[Frame]) -> None:
        self._frames, self._decode, self._options = frames, source.decode, source.options
        self._skimmed = skimmed = source.skimmed
        self._names = dict(zip(source.kind.names, skimmed.__struct_fields__, strict=True))
        self.lines = np.fromiter(map(itemgetter(0), frames), np.int64, len(frames))
        self.room = source.options.max_row_bytes
        texts = [
            text if type(value) is skimmed and type(text) is bytes else _NO_ROW for _, text, value in frames
        ]
        if (table := _parsed(texts, source.kind)) is None:
            texts = [
                text if fits else _NO_ROW for text, fits in zip(texts, source.fitting(texts), strict=True)
            ]
            table = _parsed(texts, source.kind)
        self.table = pa.table({}) if table is None else table
        self._skims, self._misfits = [frame[2] for frame in frames], []
        if _NO_ROW in texts:
            self._misfits = [row for row, text in enumerate(texts) if text == _NO_ROW]
            for row in self._misfits:
                self._skims[row] = skimmed()

    def written_nulls(self, key: str) -> Mask:
        found = mask_of(self.table[key].is_null()).copy()
        rows, value = np.flatnonzero(found), attrgetter(self._names[key])
        found[rows] = [value(self._skims[row]) is not UNSET for row in rows.tolist()]
        return found

    def values(self, key: str) -> tuple[list[Any], Mask | None]:
        return list(map(attrgetter(self._names[key]), self._skims)), None

    def frames(self, rows: Ints) -> Iterator[Frame]:
        return with_repeated_keys(self._decoded(*self._frames[row]) for row in rows.tolist())

    def misfits(self) -> Iterator[Any]:
        """They may have a new key, or show the type of a field that was null or empty so far."""
        return (self._decoded(*self._frames[row])[2] for row in self._misfits)

    def _decoded(self, line: int, text: bytes, value: Any) -> Frame:
        if type(value) is not self._skimmed:
            return line, text, value
        with suppress(*UNDECODABLE):
            return line, text, self._decode(text)
        pieces = iter([bytes(text)])
        scanner = Scanner(lambda _: next(pieces, b""), self._decode, self._options, arrays=False, line=line)
        return next(scanner.records())


def _parsed(texts: list[bytes], kind: pa.StructType) -> pa.Table | None:
    from pyarrow import json

    data = b"\n".join(texts)
    try:
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            json.ParseOptions(pa.schema(kind), newlines_in_values=True, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    return table if len(table) == len(texts) else None


def _widened(kind: pa.DataType, value: Any, depth: int) -> pa.DataType:
    """A type that also holds the value, or else the same type."""
    is_open = pa.types.is_null(kind) and depth < _MAX_DEPTH
    if type(value) is PlainTurn:
        value = msgspec.structs.asdict(value)
    if type(value) is list and (is_open or pa.types.is_list(kind)):
        inner = pa.null() if is_open else kind.value_type
        for item in value[:4]:
            inner = _widened(inner, item, depth + 1)
        return pa.list_(inner)
    if type(value) is dict and (is_open or pa.types.is_struct(kind)):
        fields = {} if is_open else {field.name: field.type for field in kind}
        for key, item in value.items():
            if key in fields or (len(fields) < MAX_TYPED_KEYS and NAMEABLE.fullmatch(key)):
                fields[key] = _widened(fields.get(key, pa.null()), item, depth + 1)
        return pa.struct(fields)
    if is_open or (type(value) is Number and kind == pa.int64()):
        return _SCALARS.get(type(value), kind)
    return kind


def _bare_turns(kind: pa.DataType) -> pa.DataType:
    """A turn with a third key must not fit, since Arrow can't say whether that is null or absent."""
    if pa.types.is_list(kind):
        return pa.list_(_bare_turns(kind.value_type))
    if not pa.types.is_struct(kind):
        return kind
    found = ([name for name in kind.names if name in keys][:1] for keys in (ROLE_KEYS, TEXT_KEYS))
    return pa.struct({name: pa.string() for names in found for name in names})


def _python_type(kind: pa.DataType) -> Any:
    """The type that takes what Arrow's does."""
    if pa.types.is_struct(kind):
        return struct_of(tuple(kind.names), tuple(_python_type(field.type) for field in kind)) | None
    if pa.types.is_list(kind):
        return list[_python_type(kind.value_type)] | None  # type: ignore[misc]
    return _PYTHON_TYPES[kind] and _PYTHON_TYPES[kind] | None
