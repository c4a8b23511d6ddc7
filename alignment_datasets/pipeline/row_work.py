"""A row step as a worker runs it. Rows go to files, and only their names and verdicts to the runner."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from alignment_datasets.pipeline.changed_rows import patched
from alignment_datasets.pipeline.parallel import Batches
from alignment_datasets.pipeline.step import Outcome, RowStep
from alignment_datasets.pipeline.step_cache import cached, current_cache
from alignment_datasets.pipeline.widening import Alike, write_alike

_NAMES = ("source", "id", "origin")


class Applied(NamedTuple):
    start: int
    rows: int
    #: The columns that name the batch's rows, if the outcome is about any.
    names: pa.Table
    #: Without its table.
    outcome: Outcome


def range_task(
    step: RowStep, key: str | None, folder: Path | None, *, writes_unchanged: bool
) -> Callable[[Batches], tuple[list[Applied], list[Alike]]]:
    """Without `writes_unchanged`, a range in which no row changed or went gives no pieces."""
    apply: Callable[[pa.Table], Outcome] = step.apply
    if key and current_cache():
        apply = partial(_whole, cached(partial(_as_patch, step), key))
    return partial(_apply_to_range, apply, step.rewrites, writes_unchanged, folder)


def _apply_to_range(
    apply: Callable[[pa.Table], Outcome],
    rewrites: bool,
    writes_unchanged: bool,
    folder: Path | None,
    batches: Batches,
) -> tuple[list[Applied], list[Alike]]:
    applied = []

    def tables() -> Iterator[pa.Table]:
        held, is_writing = [], writes_unchanged
        for start, batch in batches:
            outcome = apply(batch)
            names_rows = outcome.removed or outcome.changed or outcome.doubted or outcome.unmade
            names = batch.select([name for name in _NAMES if names_rows and name in batch.column_names])
            names = names.take(np.arange(len(names)))  # The pickle of a slice has all that it was cut from.
            applied.append(Applied(start, len(batch), names, replace(outcome, table=None)))
            if rewrites:
                table, going_on = (
                    batch if outcome.table is None else outcome.table,
                    outcome.going_on(len(batch)),
                )
                held.append(table if len(going_on) == len(table) else table.take(going_on))
                if is_writing := is_writing or held[-1] is not batch:
                    yield from held
                    held = []

    written = write_alike(folder, tables())
    return applied, written


def _as_patch(step: RowStep, batch: pa.Table) -> tuple[Outcome, list[int] | None]:
    """For the cache: the table cut down to the changed rows, and their places, if that loses nothing."""
    outcome = step.apply(batch)
    table, places = outcome.table, sorted({verdict.row for verdict in outcome.changed})
    if table is None or table is batch:
        return replace(outcome, table=None), None
    if places and outcome.made_from is None and table.schema == batch.schema:
        rows = table.take(places)
        if patched(batch, places, rows).equals(table):
            return replace(outcome, table=rows), places
    return outcome, None


def _whole(patch_of: Callable[[pa.Table], tuple[Outcome, list[int] | None]], batch: pa.Table) -> Outcome:
    outcome, places = patch_of(batch)
    return outcome if places is None else replace(outcome, table=patched(batch, places, outcome.table))
