"""Pairs of texts in much the same words: exactly among few texts, and by way of sketches among many."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import csr_array

from alignment_datasets.text.similarity.links import Links, joined
from alignment_datasets.text.similarity.sketches import close_pairs, close_to
from alignment_datasets.text.similarity.vectors import Vectors
from alignment_datasets.text.similarity.words import Array

THRESHOLD = 0.6
#: A cosine moves a little with the texts around it. From here up, two prompts are related in any company.
CERTAIN = 0.7
_SAME_FILLING = 0.85
_EXACT_PAIRS = 25_000_000
_SCORES_AT_ONCE = 4_000_000
_PAIRS_AT_ONCE, _THREADS = 2_000, 4
_SORTINGS = 64
_ROUNDING = 1e-5
# A feature is common if this part of the texts has it.
_COMMON = 0.02
# As a part of the threshold. Below 1, so no pair can reach the threshold on skipped features alone.
_SKIPPED = 0.7


def similar(vectors: Vectors, threshold: float = THRESHOLD) -> Links:
    """Pairs with a cosine of `threshold` or more, the lower position first."""
    rows = _worded(vectors, vectors.row)
    if len(rows) ** 2 <= _EXACT_PAIRS:
        links = _between_texts(vectors, exact_search(vectors, rows, rows, threshold))
        return links.where(links.first < links.second)
    found = close_pairs(vectors.sketches[rows], _least_agreement(threshold), sortings=_SORTINGS, reach=3)
    return _between_texts(vectors, _checked(vectors, rows[found.first], rows[found.second], threshold))


def similar_across(vectors: Vectors, left: Array, right: Array, threshold: float = THRESHOLD) -> Links:
    """The same, for pairs of a text in `left` and one in `right`."""
    left, right = _worded(vectors, vectors.row[left]), _worded(vectors, vectors.row[right])
    if len(left) * len(right) <= 4 * _EXACT_PAIRS:
        return _between_texts(vectors, exact_search(vectors, left, right, threshold))
    sketches = vectors.sketches
    found = close_to(
        sketches[left], sketches[right], _least_agreement(threshold), sortings=_SORTINGS, reach=2
    )
    return _between_texts(vectors, _checked(vectors, left[found.first], right[found.second], threshold))


def _between_texts(vectors: Vectors, of_rows: Links) -> Links:
    return Links(vectors.text[of_rows.first], vectors.text[of_rows.second], of_rows.similarity)


def exact_search(vectors: Vectors, left: Array, right: Array, threshold: float) -> Links:
    """Every such pair of rows, in time that grows with the pairs that share an uncommon word."""
    if not len(left) or not len(right):
        return joined(())
    targets = vectors.own[right]
    known, columns, holders = np.unique(targets.indices, return_inverse=True, return_counts=True)
    index = csr_array((targets.data, columns, targets.indptr), (len(right), len(known) + 1)).T.tocsr()
    # A template's words would make work of every pair. Skip them, and allow for the most they could add.
    holders = np.append(np.where(holders >= _COMMON * len(right), holders, 0), 0)
    common = np.sqrt(np.add.reduceat(targets.data**2 * (holders[columns] > 0), targets.indptr[:-1]))

    def blocks() -> Iterator[Links]:
        step = max(_SCORES_AT_ONCE // len(right), 1)
        for start in range(0, len(left), step):
            rows = left[start : start + step]
            block = vectors.own[rows]
            place = np.searchsorted(known, block.indices)
            place[known.take(place, mode="clip") != block.indices] = len(known)
            skipped, length = _commonest(block, holders[place], _SKIPPED * threshold)
            place[skipped] = len(known)
            scores = (
                csr_array((block.data, place, block.indptr), (len(rows), len(known) + 1)) @ index
            ).tocoo()
            near = np.flatnonzero(scores.data >= threshold - length.max() - _ROUNDING)
            first, second = scores.row[near], scores.col[near]
            possible = scores.data[near] + length[first] * common[second] >= threshold - 2 * _ROUNDING
            yield _checked(vectors, rows[first[possible]], right[second[possible]], threshold)

    return joined(blocks())


def _commonest(block: csr_array, holders: Array, longest: float) -> tuple[Array, Array]:
    """Each row's entries with most holders, up to a vector of length `longest`, and that vector's length."""
    entries = np.flatnonzero(holders)
    row = np.searchsorted(block.indptr, entries, side="right") - 1
    entries = entries[np.lexsort((-holders[entries], row))]
    mass = block.data[entries].astype(np.float64) ** 2
    running = np.cumsum(mass)
    within = running - (running - mass)[np.searchsorted(row, row)] <= longest**2
    return entries[within], np.sqrt(np.bincount(row[within], mass[within], block.shape[0]))


def _worded(vectors: Vectors, rows: Array) -> Array:
    worded: Array = rows[np.diff(vectors.own.indptr)[rows] > 0]
    return worded


def _least_agreement(cosine: float) -> float:
    """Well below what sketches of texts with this cosine are expected to share."""
    return max(cosine / (2 - cosine) - 0.17, 0.05)


def _checked(vectors: Vectors, first: Array, second: Array, threshold: float) -> Links:
    """The pairs that are alike, without those that rest on a word or two in the slots of templates."""
    # Two templates are not one prompt for being filled with the same word.
    doubtful = np.flatnonzero(vectors.slight[first] | vectors.slight[second])
    apart = doubtful[_cosines(vectors.whole, first[doubtful], second[doubtful]) < threshold - _ROUNDING]
    first, second = np.delete(first, apart), np.delete(second, apart)
    links = Links(first, second, _cosines(vectors.own, first, second))
    # Prompts that have only some of their slots in common would chain into one cluster.
    are_chained = vectors.slight[first] & vectors.slight[second] & (links.similarity < _SAME_FILLING)
    return links.where((links.similarity >= threshold - _ROUNDING) & ~are_chained)


def _cosines(matrix: csr_array, first: Array, second: Array) -> Array:
    cosines = np.empty(len(first), np.float32)

    def fill(start: int) -> None:
        part = slice(start, start + _PAIRS_AT_ONCE)
        cosines[part] = matrix[first[part]].multiply(matrix[second[part]]).sum(axis=1)

    # SciPy lets go of the GIL, and a crowd of near copies has millions of pairs.
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(fill, range(0, len(first), _PAIRS_AT_ONCE)))
    return cosines
