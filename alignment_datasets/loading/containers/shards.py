"""The pieces that an input is read in, and the digest that keeps the cache fresh."""

import uuid
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import msgspec
import xxhash
from msgspec.structs import replace

from alignment_datasets.loading.containers import cuts
from alignment_datasets.loading.containers.altered import with_repeated_keys
from alignment_datasets.loading.containers.columnar import arrow_tables, row_groups, table_frames
from alignment_datasets.loading.containers.scanner import BLOCK_BYTES, Frame, Scanner
from alignment_datasets.loading.containers.sheets import csv_frames, xlsx_frames
from alignment_datasets.loading.containers.spool import Spool, unpacked_range
from alignment_datasets.loading.containers.streams import is_utf8, open_bytes, open_text
from alignment_datasets.loading.inputs import Input, filesystem_of
from alignment_datasets.loading.names import is_turn
from alignment_datasets.loading.options import ReadOptions
from alignment_datasets.records import exact_json

_VERSION_KEYS = ("blob_id", "ETag", "etag", "md5Hash")
_MAX_GROUP_SHARDS = 256
_LARGER_FROM_BYTES, _MAX_TIMES_LARGER = 48 << 20, 4


class Span(msgspec.Struct, frozen=True):
    """A range of bytes that begins on `line`. `end` is None for a whole input."""

    start: int = 0
    end: int | None = None
    line: int = 1
    #: Whether its records are elements of an array, which may have opened before it.
    in_array: bool = False
    #: Of a Parquet file, whose bytes are counted as they are unpacked.
    groups: range | None = None
    #: Of a compressed file, whose bytes are counted so too.
    spool: Spool | None = None


class Survey(msgspec.Struct, frozen=True):
    digest: str
    spans: list[Span]


def survey(item: Input, options: ReadOptions, *, divisible: bool) -> Survey:
    """One pass for the content's digest and, if there is one record a line, the places to cut."""
    if item.container == "dataset":
        return Survey(getattr(item.data, "_fingerprint", None) or uuid.uuid4().hex, [Span()])
    if item.data is None and not item.is_local:
        filesystem, path = filesystem_of(item.url, item.storage_options)
        info = filesystem.info(path)
        if version := next(filter(None, map(info.get, _VERSION_KEYS)), None):
            return Survey(f"{item.url} {version}", [Span()])
    has_groups = divisible and item.is_local and (item.container, item.compression) == ("parquet", None)
    divisible = (
        divisible
        and item.is_local
        and item.size > cuts.SHARD_BYTES
        and (item.container, item.compression, options.field) == ("json", None, None)
        and is_utf8(options)
    )
    in_array = divisible and holds_arrays(item, options)
    digest, places = xxhash.xxh3_128(), []
    with item.open() as file:
        if divisible and not in_array:
            places = cuts.cut_lines(file, digest.update)
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
        if in_array:
            file.seek(0)
            places = cuts.cut_array(file)
    if has_groups:
        return Survey(digest.hexdigest(), _group_spans(row_groups(item, options)))
    # The last shards stay small, so that no worker waits long for another at the end.
    step = _times_larger(item.size)
    last = max(len(places) - 2 * step, 0)
    places = [*places[step - 1 : last : step], *places[last:]]
    return Survey(digest.hexdigest(), _spans(places, item.size, Span(in_array=in_array)))


def _times_larger(size: int) -> int:
    """A shard costs some milliseconds to start, so a file that is large enough has larger ones."""
    return min(max(size // _LARGER_FROM_BYTES, 1), _MAX_TIMES_LARGER)


def _spans(places: list[cuts.Cut], size: int, kind: Span) -> list[Span]:
    ends = [*(start for start, _ in places), size]
    pieces = zip([(0, 1), *places], ends, strict=True)
    return (
        [replace(kind, start=start, end=end, line=line) for (start, line), end in pieces]
        if places
        else [Span()]
    )


def unpacked_spans(item: Input, options: ReadOptions, *, kept: bool) -> list[Span]:
    """Pieces of a large compressed file of JSON Lines, which takes a pass. Any other is one."""
    is_large = item.is_local and item.size > cuts.SHARD_BYTES // 2
    if not (is_large and item.container == "json" and is_utf8(options)) or holds_arrays(item, options):
        return [Span()]
    spool = Spool(item, options, kept=kept)
    return _spans(spool.cuts, spool.size, Span(spool=spool))


def _group_spans(groups: list[tuple[int, int]]) -> list[Span]:
    """Each shard reads the whole footer, so a file has only so many."""
    total = sum(size for _, size in groups)
    least = max(cuts.SHARD_BYTES * _times_larger(total), total // _MAX_GROUP_SHARDS)
    smallest = max(cuts.SHARD_BYTES, least // 4)
    spans: list[Span] = []
    first, start, end, line, next_line = 0, 0, 0, 1, 1
    for after, (rows, size) in enumerate(groups, 1):
        end, next_line = end + size, next_line + rows
        # As with lines, the last shards are smaller.
        if end - start >= (least if total - start > 2 * least else smallest) or after == len(groups):
            spans.append(Span(start, end, line, groups=range(first, after)))
            first, start, line = after, end, next_line
    return spans or [Span()]


def is_in_array(item: Input, span: Span, options: ReadOptions) -> bool:
    return holds_arrays(item, options) if span.end is None else span.in_array


def holds_arrays(item: Input, options: ReadOptions) -> bool:
    """Whether a list at the top level holds records, rather than being one conversation's turns."""
    if options.field or item.data is not None:
        return bool(options.field)
    with _utf8_reader(item, Span(), options) as read:
        if not Scanner(read, exact_json.decode, options, arrays=False).opens_with_list():
            return False
    with _utf8_reader(item, Span(), options) as read:
        values = (value for _, _, value in Scanner(read, exact_json.decode, options, arrays=True).records())
        return not is_turn(
            next((value for value in islice(values, 20) if isinstance(value, dict | list)), None)
        )


@contextmanager
def _utf8_reader(item: Input, span: Span, options: ReadOptions) -> Iterator[Callable[[int], bytes]]:
    if item.data is None and not is_utf8(options):
        with open_text(item, options) as text:
            yield lambda size: text.read(size).encode(errors="surrogatepass")
    elif item.compression and span.end is not None:
        with unpacked_range(item, options, span.spool, span.start, span.end) as read:
            yield read
    else:
        with open_bytes(item, options) as file:
            if (end := span.end) is None:
                yield file.read
            else:
                file.seek(span.start)
                yield lambda size: file.read(min(size, end - file.tell()))


def frames(
    item: Input, span: Span, options: ReadOptions, decode: Callable[[bytes], Any], known: Collection[str]
) -> Generator[Frame, None, None]:
    """The records of a span. `known` are the folded field names by which a sheet's header is found."""
    if item.container == "csv":
        yield from csv_frames(item, options, known)
    elif item.container == "xlsx":
        yield from xlsx_frames(item, options, known)
    elif item.container == "json":
        with closing(json_records(item, span, options, decode)) as records:
            yield from with_repeated_keys(records)
    else:
        line = span.line
        for table in arrow_tables(item, options, span.groups):
            yield from table_frames(table, range(line, line + len(table)), options, decode)
            line += len(table)


def json_records(
    item: Input, span: Span, options: ReadOptions, decode: Callable[[bytes], Any]
) -> Generator[Frame, None, None]:
    arrays = is_in_array(item, span, options)
    with _utf8_reader(item, span, options) as read:
        scanner = Scanner(read, decode, options, arrays=arrays, line=span.line)
        yield from scanner.records(inside=arrays and span.start > 0, to_the_end=span.end in (None, item.size))
