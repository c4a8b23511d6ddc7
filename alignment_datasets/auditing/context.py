"""What every check is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from alignment_datasets.auditing.batch import Scan, content_keys, run_scans
from alignment_datasets.auditing.findings import Finding, Severity
from alignment_datasets.auditing.options import AuditOptions
from alignment_datasets.pipeline.batches import column_of
from alignment_datasets.pipeline.cache_key import options_key
from alignment_datasets.pipeline.parallel import map_cached
from alignment_datasets.pipeline.step_cache import current_cache
from alignment_datasets.records import features
from alignment_datasets.records.tables import Record, TableName
from alignment_datasets.text.personal.redactor import pii_hint, redact_text, shown_key
from alignment_datasets.text.similarity.spool import Shelf, shelved
from alignment_datasets.text.similarity.words import Array

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Context:
    """The rows under audit. With named splits, `dataset` holds them all, one after another."""

    dataset: Dataset
    options: AuditOptions = field(default_factory=AuditOptions)
    #: The positions in `dataset` of each named split.
    splits: Mapping[str, range] = field(default_factory=dict)
    tokenizer: Any = None
    #: The user's own test of a row, for `prohibited`: a reason, or None for a row that is fine.
    judge: Callable[..., Any] | None = None
    #: See `relate`.
    dropped_prompts: Sequence[str] = ()
    _shared: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def table(self) -> TableName:
        return features.table_of(self.dataset)

    @cached_property
    def ids(self) -> list[str]:
        """Each row's id as a report prints it: one that holds personal data gives way to the row's place."""
        column = self.column("id")
        ids: list[str] = column.to_pylist()
        own = pc.indices_nonzero(self._origins[2])
        rows = own.filter(pc.match_substring_regex(column.take(own), pii_hint())).to_pylist()
        for row, place in zip(rows, self.places(rows), strict=True):
            ids[row] = shown_key(ids[row], place)
        return ids

    @cached_property
    def contents(self) -> Array:
        """For a cache's key, a digest of each row's `compared_columns`."""
        return np.concatenate(self.scanned(content_keys))

    def column(self, name: str, field: str | None = None) -> pa.ChunkedArray:
        return column_of(self.dataset, name, field)

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where each of these rows was read, as `file:line`. Empty for a row that came from no file."""
        files, lines, _ = self._origins
        shown = cache(redact_text)
        return [f"{shown(file)}:{lines[row].as_py()}" if (file := files[row].as_py()) else "" for row in rows]

    def names(self, rows: Sequence[int]) -> list[str]:
        """What a person can find each row by: its place where its id is only a digest, else the id."""
        has_own_id = self._origins[2]
        return [
            place if place and not has_own_id[row].as_py() else self.ids[row]
            for row, place in zip(rows, self.places(rows), strict=True)
        ]

    @cached_property
    def _origins(self) -> list[pa.Array]:
        return [self.column("origin", name).combine_chunks() for name in ("file", "line", "own_id")]

    def batches(self) -> Iterator[tuple[int, pa.Table]]:
        """Each batch of rows, with the position of its first."""
        start = 0
        for batch in features.batches(self.dataset):
            yield start, batch
            start += len(batch)

    def scan(self, scans: Iterable[Scan[Any]]) -> None:
        """Run those that have not run yet, in one pass over the rows, on the engine."""
        if new := [scan for scan in dict.fromkeys(scans) if scan not in self._shared]:
            task = partial(run_scans, new, self.options, self.tokenizer)
            results = map_cached(task, self._key(new), self.dataset, "Auditing")
            placed = ([(start, each) for each in result] for start, result in results)
            self._shared.update(zip(new, shelved(placed, len(new)), strict=True))

    def _key(self, scans: Sequence[Scan[Any]]) -> str | None:
        settings = options_key(self.options) if current_cache() and self.tokenizer is None else None
        return settings and " ".join(
            [settings, *(f"{scan.__module__}.{scan.__qualname__}" for scan in scans)]
        )

    def placed(self, scan: Scan[T]) -> Iterable[tuple[int, T]]:
        """The position of each batch's first row with what the scan made of the batch, in order."""
        self.scan([scan])
        results: Shelf[tuple[int, T]] = self._shared[scan]
        return results

    def scanned(self, scan: Scan[T]) -> list[T]:
        return [result for _, result in self.placed(scan)]

    def gathered(self, scan: Scan[list[T]]) -> list[T]:
        """The lists that the scan made of the batches, end to end."""
        return [item for items in self.scanned(scan) for item in items]

    def records(self) -> Iterator[Record]:
        return features.records(self.dataset)

    def shared(self, compute: Callable[["Context"], T]) -> T:
        """`compute(self)`, worked out once however many checks ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: T = self._shared[compute]
        return result

    def finding(
        self, code: str, severity: Severity, message: str, rows: Iterable[int], evidence: dict[str, Any]
    ) -> Finding:
        """A finding about the rows at these positions."""
        positions = sorted({int(row) for row in rows})
        return Finding(code, severity, message, [self.ids[row] for row in positions], evidence, positions)
