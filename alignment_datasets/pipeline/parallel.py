"""Per-row work on the engine that the user chose: `on_engine` takes the choice, and `map_batches` uses it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from itertools import compress, pairwise, starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.pipeline.batches import (
    Written,
    assembled,
    batch_rows,
    column_of,
    row_bytes,
    steady_starts,
    take,
    write,
)
from alignment_datasets.pipeline.engine import Engine, engine_of
from alignment_datasets.pipeline.step_cache import StepCache, cached, current_cache, entry_name
from alignment_datasets.records.features import batch_at, features_of
from alignment_datasets.records.list_columns import Indices

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
#: Each with the position of its first row.
Batches = Iterator[tuple[int, pa.Table]]

#: Enough ranges to keep every worker busy to the end. Beyond that they grow, as each costs Ray a task.
_RANGES, _MAX_BATCHES_IN_RANGE = 64, 16

_chosen: ContextVar[Engine | None] = ContextVar("engine", default=None)


class Rows(msgspec.Struct, frozen=True):
    """A range of a dataset's rows, as a piece of work."""

    start: int
    stop: int
    size: int

    @property
    def name(self) -> str:
        return f"rows {self.start:,} to {self.stop - 1:,}"


def current_engine() -> Engine:
    return _chosen.get() or Engine()


@contextmanager
def using_engine(keywords: Mapping[str, Any]) -> Iterator[None]:
    """Work where `num_proc`, `engine` and `ray_address` say. Without any of them, an outer choice stands."""
    given = [keywords.get(name) for name in ("num_proc", "engine", "ray_address")]
    token = _chosen.set(engine_of(*given) if any(each is not None for each in given) else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def on_engine(verb: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a verb that takes the keywords of `load`: all that it calls works on the engine that they name."""

    @wraps(verb)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with using_engine(keywords):
            return verb(*arguments, **keywords)

    return run


def working_folder(prefix: str) -> TemporaryDirectory[str]:
    """For a run that has no output folder. On Ray it lies in the cache, which every node can reach."""
    if current_engine().name != "ray" or (cache := current_cache()) is None:
        return TemporaryDirectory(prefix=prefix)
    cache.folder.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(prefix=prefix, dir=cache.folder)


def map_ranges(
    task: Callable[[Batches], Result],
    dataset: Dataset,
    title: str,
    engine: Engine | None = None,
    *,
    steady: bool = False,
) -> Iterator[Result]:
    """`task(batches)` for each range of rows, in order. The batches are the same on any engine.

    They are those of `walk`, or with `steady` those of `steady_starts`, for a task that is cached. The task
    and its results must pickle. Workers read the dataset's mapped files themselves.
    """
    if not len(dataset):
        return
    rows, each = batch_rows(dataset), row_bytes(dataset)
    starts = np.arange(0, len(dataset), rows)
    if steady and len(starts) > 1 and dataset.data.schema.field("id").type == pa.string():
        starts = steady_starts(column_of(dataset, "id"), rows)
    step = min(max(len(starts) // _RANGES, 1), _MAX_BATCHES_IN_RANGE)
    bounds = pairwise([*starts[::step].tolist(), len(dataset)])
    ranges = [Rows(start, stop, (stop - start) * each) for start, stop in bounds]
    yield from (engine or current_engine()).map(partial(_run, task, dataset, starts), ranges, title)


def map_batches(
    task: Callable[[int, pa.Table], Result], dataset: Dataset, title: str, engine: Engine | None = None
) -> Iterator[Result]:
    """`task(start, batch)` for each batch of `walk`, in order."""
    for results in map_ranges(partial(_each, task), dataset, title, engine):
        yield from results


def map_cached(
    task: Callable[[pa.Table], Result], key: str | None, dataset: Dataset, title: str
) -> Iterator[tuple[int, Result]]:
    """Each batch's start with `task(batch)`, in order, and from the step cache if it is there."""
    work = partial(_each, partial(_with_start, cached(task, key)))
    for results in map_ranges(work, dataset, title, steady=True):
        yield from results


def map_pieces(
    task: Callable[[Rows], Result],
    pieces: Sequence[Rows],
    key: Callable[[Rows], Sequence[str | bytes]],
    title: str,
) -> Iterator[Result]:
    """`task(piece)` for each, in order. The driver knows their keys, so a cached one needs no worker."""
    cache = current_cache()
    names = [entry_name(*key(piece)) if cache else "" for piece in pieces]
    is_new = [not (cache and cache.has(name)) for name in names]
    new = list(compress(pieces, is_new))
    work = partial(_run_piece, task, cache, dict(zip(pieces, names, strict=True)))
    with closing(current_engine().map(work, new, title)) as results:
        for piece, is_due in zip(pieces, is_new, strict=True):
            yield next(results) if is_due else work(0, piece)


def restaged(folder: Path, datasets: Sequence[Dataset], schema: pa.Schema, title: str) -> Dataset:
    """The rows end to end in new files, which hold no others: a selection is slow to read."""
    features = features_of(schema)
    task = partial(_write, folder, features.arrow_schema)
    return assembled(features, [piece for rows in datasets for piece in map_ranges(task, rows, title)])


def map_rows(
    task: Callable[[Indices, pa.Table], Result],
    dataset: Dataset,
    rows: Indices,
    title: str,
    columns: Sequence[str] | None = None,
) -> Iterator[Result]:
    """`task(positions, batch)` for these rows alone, in batches and in order."""
    step, each = batch_rows(dataset), row_bytes(dataset)
    bounds = ((start, min(start + step, len(rows))) for start in range(0, len(rows), step))
    if ranges := [Rows(start, stop, (stop - start) * each) for start, stop in bounds]:
        work = partial(_run_taken, task, dataset, rows, columns or dataset.column_names)
        yield from current_engine().map(work, ranges, title)


def _run_piece(
    task: Callable[[Rows], Result], cache: StepCache | None, names: Mapping[Rows, str], _: int, piece: Rows
) -> Result:
    return cache.result(partial(task, piece), names[piece]) if cache else task(piece)


def _run_taken(
    task: Callable[[Indices, pa.Table], Result],
    dataset: Dataset,
    rows: Indices,
    columns: Sequence[str],
    _: int,
    piece: Rows,
) -> Result:
    rows = rows[piece.start : piece.stop]
    return task(rows, take(dataset, rows, columns))


def _run(task: Callable[[Batches], Result], dataset: Dataset, starts: Indices, _: int, piece: Rows) -> Result:
    own = starts[slice(*np.searchsorted(starts, [piece.start, piece.stop]))].tolist()
    return task(
        (start, batch_at(dataset, start, stop - start)) for start, stop in pairwise([*own, piece.stop])
    )


def _each(task: Callable[[int, pa.Table], Result], batches: Batches) -> list[Result]:
    return list(starmap(task, batches))


def _with_start(task: Callable[[pa.Table], Result], start: int, batch: pa.Table) -> tuple[int, Result]:
    return start, task(batch)


def _write(folder: Path, schema: pa.Schema, batches: Batches) -> Written:
    return write(folder, schema, (batch for _, batch in batches))
