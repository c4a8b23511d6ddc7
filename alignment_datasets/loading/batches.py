"""Reads one shard into batches of records, and accounts for every row."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec

from alignment_datasets.loading.account import Account
from alignment_datasets.loading.advice import Adviser, advised_repair
from alignment_datasets.loading.containers.altered import Altered, Frame
from alignment_datasets.loading.containers.columnar import arrow_tables
from alignment_datasets.loading.containers.python_values import as_json
from alignment_datasets.loading.containers.shards import Span, frames
from alignment_datasets.loading.format import Format
from alignment_datasets.loading.gathering import Placed, gathered
from alignment_datasets.loading.inputs import Input
from alignment_datasets.loading.layout import Layout
from alignment_datasets.loading.plain.reader import has_plain_rows
from alignment_datasets.loading.plain.runs import Run, reads_and_runs
from alignment_datasets.loading.reader import Outcome, RowReader
from alignment_datasets.loading.rejected import rejected_line
from alignment_datasets.loading.repairs import repair
from alignment_datasets.loading.row import Row
from alignment_datasets.loading.shared_ids import generated_ids, tell_apart
from alignment_datasets.loading.stored_tables import whole_rows
from alignment_datasets.loading.user_schema import schema_check
from alignment_datasets.records import rules
from alignment_datasets.records.arrow import from_arrow
from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.score_rules import Scoring
from alignment_datasets.records.tables import Record

BATCH_ROWS = 4096
BATCH_BYTES = 4 << 20
MAX_GROUP_ROWS = 10_000
#: A smaller JSON file is quicker to read row by row.
COLUMNS_FROM_BYTES = 128 << 10
_PEEKED_ROWS = 20

#: A row's line, its text, and what came of it.
Read = tuple[int, bytes, Outcome]


class StoredTable(Format):
    """Data that is one of the five tables already. It is checked again and loads unchanged."""

    name = "table"
    table = "chat"
    other_tables = ("pair", "ranking", "unpaired", "prompt")


class Shard(msgspec.Struct, frozen=True):
    input: Input
    format: Format
    span: Span = Span()
    #: The generated ids that a first reading found in rows that differ.
    shared_ids: frozenset[int] = frozenset()
    #: For a format that gathers rows, the other files that are read with this one.
    others: tuple[Input, ...] = ()

    @property
    def name(self) -> str:
        return self.input.name

    @property
    def size(self) -> int:
        own = self.input.size if self.span.end is None else self.span.end - self.span.start
        return own + sum(item.size for item in self.others)


def joined(shards: Iterable[Shard]) -> list[Shard]:
    """The shards, with all those of a format that gathers rows as one, in the place of the first."""
    groups: dict[str | int, list[Shard]] = {}
    for place, shard in enumerate(shards):
        groups.setdefault(shard.format.name if shard.format.gathers else place, []).append(shard)
    return [
        msgspec.structs.replace(first, others=tuple(shard.input for shard in rest))
        for first, *rest in groups.values()
    ]


class Batch(msgspec.Struct, frozen=True):
    records: list[Record]
    #: The lines of the file of rejected rows.
    rejected: list[bytes]
    #: Rows that were read as columns, each run after so many of the records.
    runs: Sequence[tuple[int, Run]] = ()


def read_shard(shard: Shard, account: Account, *, in_columns: bool = False) -> Iterator[Batch]:
    """Without `in_columns`, every row is among the records."""
    in_columns = in_columns and _has_plain_rows(shard)
    reads: Iterator[Read | Run]
    if isinstance(shard.format, StoredTable):
        reads = _stored_rows(shard)
    elif in_columns:
        reads = reads_and_runs(shard.input, shard.span, *_advised_reader(shard, account), account)
    else:
        reads = (_gathered_rows if shard.format.gathers else _rows)(shard, account)
    while True:
        with _no_collection():
            batch = _next_batch(reads, account)
        if batch is None:
            if not shard.format.gathers:
                account.sort_ids()
            return
        if sum(account.reasons.values()) > shard.format.options.max_rejected:
            raise UsageError(
                f"{shard.input.name} has over {shard.format.options.max_rejected:,} invalid rows, "
                "the first being "
                f"{account.problems[0]} To read on, raise max_rejected (--max-rejected). [too-large]"
            )
        if shard.shared_ids:
            tell_apart(batch.records, shard.shared_ids)
        if not isinstance(shard.format, StoredTable):  # A stored id stays as it is.
            account.generated_ids += generated_ids(batch.records)
        yield batch


def _has_plain_rows(shard: Shard) -> bool:
    item = shard.input
    is_worth_it = (
        shard.size >= COLUMNS_FROM_BYTES
        if item.container == "json"
        else item.container not in ("csv", "xlsx")
    )
    return is_worth_it and not shard.shared_ids and has_plain_rows(shard.format)


@contextmanager
def _no_collection() -> Iterator[None]:
    """A batch makes many lists and no cycles, so the collector would only walk them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _next_batch(reads: Iterator[Read | Run], account: Account) -> Batch | None:
    records: list[Record] = []
    rejected = []
    runs = []
    rows = size = in_runs = 0
    for read in reads:
        if type(read) is Run:
            runs.append((len(records), read))
            in_runs += read.end - read.start
            if read.table is not runs[0][1].table or read.end == len(read.table):
                break
            continue
        assert isinstance(read, tuple)
        line, text, outcome = read
        rows, size = rows + 1, size + len(text) + outcome.image_bytes
        error = None
        if type(text) is Altered:
            outcome = Outcome(
                outcome.records,
                outcome.faults + text.warnings,
                [*outcome.repairs, *text.changes],
                outcome.notes,
                outcome.image_bytes,
            )
        if outcome.faults:
            faults = list(dict.fromkeys(outcome.faults))
            account.problems += [fault.at(account.file, line) for fault in faults]
            if error := next((fault.code for fault in faults if fault.is_error), None):
                account.reasons[error] = account.reasons.get(error, 0) + 1
                rejected.append(rejected_line(account.file, line, text, faults))
        if error is None:
            records += outcome.records
            if outcome.image_bytes:
                account.has_images = True
            for name in outcome.repairs:
                account.repaired[name] = account.repaired.get(name, 0) + 1
            for name, count in outcome.notes:
                account.notes[name] = account.notes.get(name, 0) + count
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            break
    account.rows += rows + in_runs
    account.records += len(records) + in_runs
    account.note_ids(records)
    return Batch(records, rejected, runs) if rows or runs else None


def _advised_reader(shard: Shard, account: Account) -> tuple[RowReader, Callable[[Frame], Read]]:
    reader = RowReader(shard.format, shard.input, account)
    adviser = Adviser(shard.format, shard.input, reader.layouts)
    advised, reader.unread.offer = adviser.advised, adviser.offer

    def read(frame: Frame) -> Read:
        line, text, value = frame
        found = reader.row(value)
        outcome = Outcome((), found) if isinstance(found, list) else reader.read(line, *found, (), value)
        if outcome.faults:
            outcome.faults = advised(outcome.faults, value, len(text))
        return line, text, outcome

    return reader, read


def _rows(shard: Shard, account: Account) -> Iterator[Read]:
    reader, read = _advised_reader(shard, account)
    rows = frames(shard.input, shard.span, shard.format.options, reader.decode, reader.layouts.known_keys)
    if (group_by := shard.format.group_by) is None:
        yield from map(read, rows)
        return
    group: list[tuple[int, bytes, Row, Layout]] = []
    for line, text, value in rows:
        if isinstance(found := reader.row(value), list):
            yield read((line, text, value))
            continue
        if group and (group[0][2][group_by] != found[0][group_by] or len(group) >= MAX_GROUP_ROWS):
            yield from _group_rows(reader, group)
            group = []
        group.append((line, text, *found))
    yield from _group_rows(reader, group)


def _gathered_rows(shard: Shard, account: Account) -> Iterator[Read]:
    """One account serves all the files, so it names the file of the row that is being counted."""

    def rows() -> Iterator[Placed]:
        for item in (shard.input, *shard.others):
            yield from ((item.name, *read) for read in _rows(Shard(item, shard.format), account))
            for path, doubt in account.doubts.items():
                account.doubts[path] = msgspec.structs.replace(doubt, file=doubt.file or item.name)

    for account.file, line, text, outcome in gathered(shard.format, rows()):
        yield line, text, outcome
    account.file = shard.input.name


def peeked(shard: Shard) -> Account:
    """Says whether one of the first rows has variables for the chat template, or images."""
    account = Account(shard.name)
    if not isinstance(shard.format, StoredTable):
        for _, _, outcome in islice(_rows(shard, account), _PEEKED_ROWS):
            if outcome.image_bytes and not any(fault.is_error for fault in outcome.faults):
                account.has_images = True
    return account


def former_records(shard: Shard) -> Iterator[tuple[Record, Record]]:
    """Each record that version 0.1 read in another way: as it is now, and as it was."""
    reader = RowReader(shard.format, shard.input)
    options, known = shard.format.options, reader.layouts.known_keys
    for line, _, value in frames(shard.input, shard.span, options, reader.decode, known):
        if not isinstance(found := reader.row(value), list):
            records = reader.read(line, *found).records
            if found[0].anew:
                yield from zip(records, reader.former(line, value), strict=False)


def _group_rows(reader: RowReader, group: Sequence[tuple[int, bytes, Row, Layout]]) -> Iterable[Read]:
    if group:
        (line, text, row, layout), *others = group
        outcome = reader.read(line, row, layout, [other[2] for other in others])
        errors = [fault for fault in outcome.faults if fault.is_error][:1]
        yield line, text, outcome
        yield from ((other[0], other[1], Outcome((), errors)) for other in others)


def _stored_records(shard: Shard) -> Iterator[Record]:
    options, start = shard.format.options, shard.span.line - 1
    for table in arrow_tables(shard.input, options, shard.span.groups):
        yield from from_arrow(whole_rows(table, shard.name, start, options.source or shard.input.stem))
        start += len(table)


def _stored_rows(shard: Shard) -> Iterator[Read]:
    options = shard.format.options
    scoring = Scoring(options.core_dimensions, options.score_scale)
    user_check: Any = schema_check(options.schema) if isinstance(options.schema, dict) else None
    for line, stored in enumerate(_stored_records(shard), shard.span.line):
        record, repairs = repair(stored, options)
        text = as_json(record)
        faults = rules.check(record, scoring) + (user_check(msgspec.json.decode(text)) if user_check else [])
        yield line, text, Outcome([record], advised_repair(faults, stored, options, scoring), repairs)
