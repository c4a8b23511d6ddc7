"""Walking a dataset and writing one, so that memory holds a batch at a time."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from datasets import Dataset, DatasetInfo, Features
from datasets.table import InMemoryTable, MemoryMappedTable, Table, concat_tables
from tqdm import tqdm

from alignment_datasets.records.datasets_internals import fingerprint_of, selection, stored_rows
from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.features import BATCH_ROWS, batches, features_of, rows_that_fit
from alignment_datasets.records.images import IMAGES, has_images
from alignment_datasets.records.list_columns import Indices

BATCH_BYTES = 8 << 20

_row_bytes: WeakKeyDictionary[Dataset, int] = WeakKeyDictionary()


def row_bytes(dataset: Dataset) -> int:
    if dataset not in _row_bytes:  # Arrow walks every chunk of every column for it.
        _row_bytes[dataset] = max(1, int(dataset.data.nbytes) // max(1, int(dataset.data.num_rows)))
    return _row_bytes[dataset]


def batch_rows(dataset: Dataset) -> int:
    return rows_that_fit(dataset, max(1, min(BATCH_ROWS, BATCH_BYTES // row_bytes(dataset))))


def walk(dataset: Dataset, title: str | None = None) -> Iterator[tuple[int, pa.Table]]:
    """Each batch with the position of its first row. A title gives a progress bar."""
    start = 0
    with tqdm(
        total=len(dataset), desc=title, unit=" rows", leave=False, disable=None if title else True
    ) as bar:
        for batch in batches(dataset, batch_rows(dataset)):
            yield start, batch
            start += len(batch)
            bar.update(len(batch))


def take(dataset: Dataset, rows: Indices, columns: Sequence[str]) -> pa.Table:
    """Some columns of these rows. `Table.take` would first join every chunk of the column in memory."""
    if not len(rows):
        return dataset.data.table.select(columns)[:0]
    rows = stored_rows(dataset, rows)
    order = np.argsort(rows)
    span = 1 if IMAGES in columns else BATCH_ROWS
    blocks = np.split(rows[order], np.flatnonzero(np.diff(rows[order] // span)) + 1)
    pieces = [piece for block in blocks for piece in _taken(dataset, block, columns)]
    table = pa.Table.from_batches(pieces)
    return table.combine_chunks() if (np.diff(order) > 0).all() else table.take(np.argsort(order))


def _taken(dataset: Dataset, rows: Indices, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """These stored rows, which ascend, from each chunk that has any."""
    start = int(rows[0])
    for chunk in dataset.data.fast_slice(start, int(rows[-1]) - start + 1).select(columns).to_batches():
        low, high = np.searchsorted(rows, [start, start + len(chunk)])
        if low < high:
            yield chunk.take(rows[low:high] - start)
        start += len(chunk)


def column_of(dataset: Dataset, name: str, field: str | None = None) -> pa.ChunkedArray:
    """With `field`, that of the column's structs alone."""
    # `select_columns` would copy the whole dataset's description first, which can take a second.
    column, places = dataset.data.column(name), selection(dataset)
    column = pc.struct_field(column, field) if field else column
    return column if places is None else column.take(places.column(0))


def steady_starts(names: pa.ChunkedArray, most: int) -> Indices:
    """Where runs of at most so many rows begin. A row more or fewer moves few of them."""
    starts, least, joined = [0], most - most // 4, names.cast(pa.large_string()).combine_chunks()
    while (start := starts[-1]) + most < len(names):
        possible = joined[start + least : start + most + 1].to_pylist()
        lots = [xxhash.xxh3_64_intdigest((name or "").encode()) for name in possible]
        starts.append(start + least + lots.index(min(lots)))
    return np.array(starts)


class Written(msgspec.Struct, frozen=True):
    """Batches in Arrow's stream format: a file that is named by its content, or else the bytes.

    Rows that are stored already stay where they are, as a slice of their table.
    """

    digest: str
    data: Path | pa.Buffer | Table

    def table(self) -> Table:
        if isinstance(self.data, Table):
            return self.data
        if isinstance(self.data, Path):
            return MemoryMappedTable.from_file(str(self.data))
        return InMemoryTable(pa.ipc.open_stream(self.data).read_all())


def write(folder: Path | None, schema: pa.Schema, tables: Iterable[pa.Table]) -> Written:
    draft = folder and folder / f"tmp-{uuid.uuid4().hex}"
    digest = xxhash.xxh3_64(schema.serialize())
    try:
        with pa.OSFile(str(draft), "wb") if draft else pa.BufferOutputStream() as sink:
            with pa.ipc.new_stream(sink, schema) as writer:
                for table in tables:
                    for batch in conformed(table, schema).combine_chunks().to_batches():
                        digest.update(batch.serialize())
                        writer.write_batch(batch)
            if not draft:
                return Written(digest.hexdigest(), sink.getvalue())
        return Written(
            digest.hexdigest(), draft.replace(draft.with_name(f"cache-{digest.hexdigest()}.arrow"))
        )
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def as_stored(dataset: Dataset, start: int, stop: int) -> Written:
    """These rows of a dataset that has no gaps."""
    return Written(f"{fingerprint_of(dataset)} {start} {stop}", dataset.data.slice(start, stop - start))


def assembled(features: Features, pieces: Sequence[Written]) -> Dataset:
    """The pieces, end to end, as a dataset."""
    data = concat_tables([piece.table() for piece in pieces])
    fingerprint = xxhash.xxh3_64_hexdigest("".join(piece.digest for piece in pieces).encode())
    return Dataset(data, DatasetInfo(features=features), fingerprint=fingerprint)


def stage(folder: Path | None, schema: pa.Schema, tables: Iterable[pa.Table]) -> Dataset:
    """The batches as a dataset: mapped from a file that is named by its content, or else in memory."""
    features = features_of(schema)
    return assembled(
        features, [write(folder, features.arrow_schema if has_images(schema) else schema, tables)]
    )


def cache_folder(dataset: Dataset) -> Path | None:
    """Where rows made from this dataset belong: beside its own, which is where `erase` looks."""
    return Path(dataset.cache_files[0]["filename"]).parent if dataset.cache_files else None


def merged_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """One schema for batches that differ in their kept columns."""
    types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for column in schema:
            known = types.setdefault(column.name, column.type)
            if pa.types.is_null(known):
                types[column.name] = column.type
            elif {known, column.type} == {pa.int64(), pa.float64()}:
                types[column.name] = pa.float64()
            elif column.type not in (known, pa.null()):
                raise UsageError(
                    f"The column {column.name!r} is {known} in one source and {column.type} in another. "
                    "Give it one type, or list both sources' files under one `path`."
                )
    return pa.schema(types)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in this schema, with nulls for the columns that it lacks."""
    present = set(table.column_names)
    columns = [table[f.name] if f.name in present else pa.nulls(len(table), f.type) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)
