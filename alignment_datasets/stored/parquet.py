"""Parquet whose bytes depend on the rows alone, not on the batches they arrived in."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from alignment_datasets.records.features import features_of
from alignment_datasets.records.images import FEW_ROWS, has_images, image_bytes

#: The Hub's viewer reads a whole row group to show one row.
GROUP_IMAGE_BYTES = 32 << 20


def read_batches(file: pq.ParquetFile) -> Iterator[pa.Table]:
    return map(pa.table, file.iter_batches(FEW_ROWS if has_images(file.schema_arrow) else 1000))


def _described(schema: pa.Schema) -> dict[str, Any]:
    """The features for the footer. `datasets` 4 has none for a digest, so those are written as 5 does."""
    digests = [field for field in schema if pa.types.is_fixed_size_binary(field.type)]
    features = features_of(pa.schema(field for field in schema if field not in digests)).to_dict()
    features |= {field.name: {"dtype": str(field.type), "_type": "Value"} for field in digests}
    return {name: features[name] for name in schema.names}


class ParquetSink:
    """Writes row groups of a fixed number of rows, or fewer if they hold much in images."""

    def __init__(
        self, folder: Path, path: str, schema: pa.Schema, group_rows: int, stream: io.IOBase | None = None
    ) -> None:
        """With a `stream`, the bytes go to it, and the caller sees to the file."""
        features = _described(schema)
        self._schema = schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        self._path, self._group_rows, self._stream = folder / path, group_rows, stream
        self._waiting = pa.Table.from_batches([], self._schema)
        self._writer: pq.ParquetWriter | None = None
        self.rows = 0

    def write(self, batch: pa.Table) -> None:
        self.rows += len(batch)
        self._waiting = pa.concat_tables([self._waiting, batch])
        while len(self._waiting) >= (rows := self._next_group_rows()):
            self._flush(rows)

    def _next_group_rows(self) -> int:
        if not has_images(self._schema):
            return self._group_rows
        filling = np.searchsorted(np.cumsum(image_bytes(self._waiting)), GROUP_IMAGE_BYTES)
        return min(self._group_rows, int(filling) + 1)

    def _flush(self, rows: int) -> None:
        group, self._waiting = self._waiting[:rows], self._waiting[rows:]
        if self._writer is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Content-defined pages let the Hub upload only what changed since the last version.
            self._writer = pq.ParquetWriter(
                self._stream or self._path,
                self._schema,
                use_content_defined_chunking=True,
                write_page_index=True,
            )
        self._writer.write_table(group.combine_chunks())

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None and (len(self._waiting) or self._writer is None):
                self._flush(self._group_rows)
        finally:
            if self._writer is not None:
                self._writer.close()
