"""Digests of a batch's values, or of each row's, which chunks, slices and padding don't change."""

from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from alignment_datasets.records.list_columns import ints, mask_of
from alignment_datasets.text.similarity.words import Array, mix, spans


def batch_digest(batch: pa.Table) -> bytes:
    digest = xxhash.xxh3_128(batch.schema.remove_metadata().serialize())
    for column in batch.columns if len(batch) else ():
        _add(digest, column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    return digest.digest()


def _add(digest: Any, values: pa.Array) -> None:
    digest.update(b"%d,%d;" % (len(values), values.null_count))
    if values.null_count == len(values):
        return
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if values.null_count:
        # What lies under a null is arbitrary.
        digest.update(values.is_valid().to_numpy(zero_copy_only=False))
        values = values.drop_null()
    kind = values.type
    if pa.types.is_struct(kind):
        for child in values.flatten():
            _add(digest, child)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        digest.update(np.diff(values.offsets.to_numpy()))
        _add(digest, values.flatten())
    elif pa.types.is_string(kind) or pa.types.is_binary(kind):
        _, offsets, data = values.buffers()
        ends = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
        digest.update(np.diff(ends))
        digest.update(memoryview(data or b"")[ends[0] : ends[-1]])
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        digest.update(values.to_numpy(zero_copy_only=False))
    else:
        # A stream has a dictionary's values too. At worst it differs for equal values.
        digest.update(as_bytes(pa.table({"": values})))


def row_digests(batch: pa.Table) -> Array:
    """64 bits for each row, so that work on scattered rows can be looked up without gathering them."""
    seed = xxhash.xxh3_64_intdigest(batch.schema.remove_metadata().serialize())
    return _chained(np.full(len(batch), seed, np.uint64), [each.combine_chunks() for each in batch.columns])


def _chained(digests: Array, columns: list[pa.Array]) -> Array:
    for values in columns:
        digests = mix(digests + np.uint64(1)) + _of_each(values)
    return digests


def _of_each(values: pa.Array) -> Array:
    """0 for a null."""
    if values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    kind = values.type
    if pa.types.is_struct(kind):
        digests = _chained(np.zeros(len(values), np.uint64), values.flatten())
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        lengths = ints(values.value_lengths().fill_null(0))
        digests, places = mix(lengths), spans(np.ones_like(lengths), lengths)
        owners = np.repeat(np.arange(len(values)), lengths)
        np.add.at(digests, owners, mix(mix(places) + _of_each(values.flatten())))
    elif pa.types.is_string(kind) or pa.types.is_binary(kind):
        texts = values.cast(pa.binary()).fill_null(b"").to_pylist()
        digests = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64)
    else:
        texts = [ascii(value).encode() for value in values.to_pylist()]
        digests = np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64)
    return np.where(mask_of(values.is_valid()), mix(digests + np.uint64(1)), np.uint64(0))


def as_bytes(table: pa.Table) -> bytes:
    """In Arrow's stream format. A pickle of a slice would hold all that it was cut from."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
