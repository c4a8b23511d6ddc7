"""A batch of the rows under audit, as a worker sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa

from alignment_datasets.auditing.options import AuditOptions
from alignment_datasets.pipeline.batch_digest import row_digests
from alignment_datasets.pipeline.row_languages import row_languages
from alignment_datasets.records.schemas import HISTORY_COLUMNS
from alignment_datasets.text.loops import loops
from alignment_datasets.text.similarity.words import Array

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Batch:
    rows: pa.Table
    options: AuditOptions
    tokenizer: Any = None
    _shared: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def shared(self, compute: Callable[["Batch"], T]) -> T:
        """`compute(self)`, worked out once however many scans ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result


#: The per-row part of a check. It runs in a worker, and returns something small that can be pickled.
#: Rows are counted from the batch's first, so that a cached result holds wherever the batch comes to lie.
Scan: TypeAlias = Callable[[Batch], T]


def run_scans(scans: Sequence[Scan[Any]], options: AuditOptions, tokenizer: Any, rows: pa.Table) -> list[Any]:
    batch = Batch(rows, options, tokenizer)
    return [batch.shared(scan) for scan in scans]


def with_language(batch: Batch) -> pa.Table:
    """The rows with `language` filled in. Ask for it through `batch.shared`."""
    languages = pa.array(row_languages(batch.rows), pa.string())
    return batch.rows.set_column(batch.rows.schema.get_field_index("language"), "language", languages)


def compared_columns(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if name not in HISTORY_COLUMNS]


def content_keys(batch: Batch) -> Array:
    """The scan behind `Context.contents`."""
    return row_digests(batch.rows.select(compared_columns(batch.rows.schema)))


def loop_test(_: Batch) -> Callable[[str], bool]:
    """`loops`, which reads each of the batch's texts once. Ask for it through `batch.shared`."""
    return cache(loops)
