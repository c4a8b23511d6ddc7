"""Further passes over the answers of the pairs, for what can't be known from the first."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.auditing.batch import content_keys
from alignment_datasets.auditing.comparisons import answers_of, comparisons
from alignment_datasets.auditing.context import Context
from alignment_datasets.pipeline.batches import row_bytes
from alignment_datasets.pipeline.parallel import Rows, map_pieces, map_rows
from alignment_datasets.records.features import batch_at
from alignment_datasets.records.list_columns import Ints, Mask
from alignment_datasets.text.similarity.words import spans

T = TypeVar("T")


def map_all_answers(
    task: Callable[[pa.Array, pa.Array], T], key: str, context: Context
) -> Iterator[tuple[int, T]]:
    """`task(chosen, rejected)` on the engine, in order, each after the position of its first comparison."""
    dataset, row = context.dataset, context.shared(comparisons).row
    size, starts = row_bytes(dataset), [start for start, _ in context.placed(content_keys)]
    pieces = [Rows(start, stop, (stop - start) * size) for start, stop in pairwise([*starts, len(dataset)])]

    def piece_key(piece: Rows) -> tuple[str, bytes]:
        return key, context.contents[piece.start : piece.stop].tobytes()

    found = map_pieces(partial(_of_piece, task, dataset), pieces, piece_key, "Phrases")
    for piece, results in zip(pieces, found, strict=True):
        first = int(np.searchsorted(row, piece.start))
        yield from ((first + place, result) for place, result in results)


def map_answers(task: Callable[[Ints, pa.Array, pa.Array], T], context: Context, wanted: Ints) -> Iterator[T]:
    """`task(positions, chosen, rejected)` on the engine, in order, for some of the `comparisons`."""
    row = context.shared(comparisons).row
    work = partial(_of_rows, task, row, np.isin(np.arange(len(row)), wanted))
    for results in map_rows(work, context.dataset, np.unique(row[wanted]), "Phrases"):
        yield from results


def _of_piece(task: Callable[..., T], dataset: Dataset, piece: Rows) -> list[tuple[int, T]]:
    batch = batch_at(dataset, piece.start, piece.stop - piece.start)
    return [(int(places[0]), task(chosen, rejected)) for places, chosen, rejected in answers_of([batch])]


def _of_rows(task: Callable[..., T], row: Ints, is_wanted: Mask, rows: Ints, batch: pa.Table) -> list[T]:
    firsts = np.searchsorted(row, rows)
    positions = spans(firsts, np.searchsorted(row, rows, side="right") - firsts)
    return [
        task(positions[places][keep], chosen.filter(keep), rejected.filter(keep))
        for places, chosen, rejected in answers_of([batch])
        if (keep := is_wanted[positions[places]]).any()
    ]
