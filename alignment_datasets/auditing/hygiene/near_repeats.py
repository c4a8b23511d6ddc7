"""Rows that say the same as an earlier row, apart from a few words.

Each part of a row is compared apart, so that one long prompt doesn't join its different answers, nor one
long refusal its different prompts. Sketches narrow the rows to groups, and exact comparison decides.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.auditing.batch import Batch, compared_columns, content_keys
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.hygiene.repeats import in_company, prose_keys, repeats
from alignment_datasets.auditing.hygiene.row_likeness import Profile, likeness, profiles
from alignment_datasets.pipeline.batches import batch_rows, row_bytes, steady_starts, take
from alignment_datasets.pipeline.engine import COST_OF_WORDS
from alignment_datasets.pipeline.parallel import Rows, map_pieces, map_rows
from alignment_datasets.records.arrow import from_arrow
from alignment_datasets.records.spec import spec_of
from alignment_datasets.records.turn_columns import Turns
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.near_duplicates import close_groups, sketches_of
from alignment_datasets.text.similarity.spool import concatenated
from alignment_datasets.text.similarity.words import Array

SIMILARITY = 0.8
# A sketch only estimates the similarity, so it gets some slack.
_SLACK = 0.1
# A row is compared with at most this many kept rows of its group, which keeps the time linear.
_COMPARED = 24


class NearRepeat(msgspec.Struct, frozen=True, gc=False):
    original: int
    #: That of the least alike part.
    similarity: float


def first_sketches(batch: Batch) -> Array:
    """Those of the first part by which rows are told apart. Most rows need no other."""
    return _sketches(batch.rows, *_parts(batch.rows.schema)[0])


NEAR_SCANS = (prose_keys, first_sketches, content_keys)


def near_repeats(context: Context) -> dict[int, NearRepeat]:
    """Each near repeat, with a row that is not one. Exact repeats are left out."""
    context.scan(NEAR_SCANS)
    threshold = context.options.near_duplicate_similarity or SIMILARITY
    rows = np.delete(np.arange(len(context.dataset)), list(context.shared(repeats)))
    if len(rows) < 2:
        return {}
    (sketches,) = concatenated(
        [found[rows[slice(*rows.searchsorted([start, start + len(found)]))] - start]]
        for start, found in context.placed(first_sketches)
    )
    rows, groups = _in_company(rows, close_groups(sketches, threshold - _SLACK))
    del sketches
    # Most groups are copies of one row. Where that is not so, the rows' other parts divide the group.
    found, unsettled = _compared(context, rows, groups, threshold, to_the_end=False)
    crowded = np.isin(groups, unsettled)
    rows, groups = rows[crowded], groups[crowded]
    for part in _parts(context.dataset.features.arrow_schema)[1:]:
        if len(rows):
            task = partial(_sketches_at, part)
            sketches = np.concatenate(list(map_rows(task, context.dataset, rows, "Sketching", part[:1])))
            rows, groups = _in_company(rows, groups * len(rows) + close_groups(sketches, threshold - _SLACK))
    found |= _compared(context, rows, groups, threshold, to_the_end=True)[0]
    return dict(sorted(found.items()))


def _parts(schema: pa.Schema) -> list[tuple[str, str]]:
    spec = spec_of(schema)
    return [*((name, "assistant") for name in spec.columns_with_answers), (spec.opening, "user")]


def _sketches(rows: pa.Table, column: str, role: str) -> Array:
    texts = Turns(rows[column]).written(role).dictionary_encode()
    sketches = sketches_of(texts.dictionary.to_pylist(), by_facts=role == "assistant")
    spread: Array = sketches[np.asarray(texts.indices)]
    return spread


def _sketches_at(part: tuple[str, str], _: Array, batch: pa.Table) -> Array:
    return _sketches(batch, *part)


def _in_company(rows: Array, groups: Array) -> tuple[Array, Array]:
    """The rows whose group has another, and their groups, numbered from 0."""
    shared = in_company(groups)
    return rows[shared], np.unique(groups[shared], return_inverse=True)[1]


def _compared(
    context: Context, rows: Array, groups: Array, threshold: float, *, to_the_end: bool
) -> tuple[dict[int, NearRepeat], list[int]]:
    """The near repeats in each group, and the groups that were given up for having too many kept rows."""
    found: dict[int, NearRepeat] = {}
    unsettled: list[int] = []
    if not len(rows):
        return found, unsettled
    dataset, order = context.dataset, np.argsort(groups, kind="stable")
    rows, groups = rows[order], groups[order]
    firsts = np.flatnonzero(run_starts(groups))
    # Whole groups go to a piece, and the next build cuts between the same ones: hence a power of two.
    names = take(dataset, rows[firsts], ["id"])["id"]
    step = batch_rows(dataset)
    fitting = max(1, len(firsts) * step // len(rows))
    starts = steady_starts(names, 1 << fitting.bit_length() - 1)
    size = COST_OF_WORDS * row_bytes(dataset)
    cuts = pairwise([*firsts[starts].tolist(), len(rows)])
    pieces = [Rows(start, stop, (stop - start) * size) for start, stop in cuts]

    def key(piece: Rows) -> tuple[str, bytes, bytes]:
        here = slice(piece.start, piece.stop)
        own = groups[here] - groups[piece.start]
        return f"near {threshold} {to_the_end}", own.tobytes(), context.contents[rows[here]].tobytes()

    task = partial(_of_piece, _Grouped(dataset, rows, groups, step), threshold, to_the_end)
    for piece, (matches, given_up) in zip(pieces, map_pieces(task, pieces, key, "Comparing"), strict=True):
        own = rows[piece.start : piece.stop].tolist()
        found |= {own[at]: NearRepeat(own[match.original], match.similarity) for at, match in matches.items()}
        unsettled += [int(groups[piece.start]) + group for group in given_up]
    return found, unsettled


class _Grouped(NamedTuple):
    dataset: Dataset
    rows: Array
    groups: Array
    #: How many rows are gathered at a time.
    step: int


def _of_piece(
    grouped: _Grouped, threshold: float, to_the_end: bool, piece: Rows
) -> tuple[dict[int, NearRepeat], list[int]]:
    """Rows and groups are counted from the piece's first."""
    dataset, step = grouped.dataset, grouped.step
    rows, groups = grouped.rows[piece.start : piece.stop], grouped.groups[piece.start : piece.stop]
    columns = ["id", *compared_columns(dataset.data.schema)]
    batches = (take(dataset, rows[start : start + step], columns) for start in range(0, len(rows), step))
    return _compare(batches, groups - groups[0], threshold, to_the_end)


def _compare(
    batches: Iterable[pa.Table], groups: Array, threshold: float, to_the_end: bool
) -> tuple[dict[int, NearRepeat], list[int]]:
    """Rows are counted from the first of these."""
    found: dict[int, dict[int, NearRepeat]] = {}
    given_up: set[int] = set()
    kept: dict[Hashable, deque[tuple[int, Profile]]] = {}
    for row, group, profile in _profiles(batches, groups, given_up):
        if group not in found:
            found[group], kept = {}, {}
        others = kept.setdefault(profile.key, deque(maxlen=_COMPARED))
        for original, other in others:
            if similarity := likeness(profile, other, threshold):
                found[group][row] = NearRepeat(original, round(similarity, 3))
                break
        else:
            if len(others) == _COMPARED and not to_the_end:
                given_up.add(group)
            others.append((row, profile))
    settled = (matches for group, matches in found.items() if group not in given_up)
    return {row: match for matches in settled for row, match in matches.items()}, sorted(given_up)


def _profiles(
    batches: Iterable[pa.Table], groups: Array, given_up: set[int]
) -> Iterator[tuple[int, int, Profile]]:
    """Each row with its group and profile, a batch at a time, but for the groups given up meanwhile."""
    start = 0
    for batch in batches:
        is_wanted = ~np.isin(groups[start : start + len(batch)], list(given_up))
        if len(wanted := start + np.flatnonzero(is_wanted)):
            measured = profiles(from_arrow(batch if is_wanted.all() else batch.filter(is_wanted)))
            found = zip(wanted.tolist(), groups[wanted].tolist(), measured, strict=True)
            yield from (each for each in found if each[1] not in given_up)
        start += len(batch)
