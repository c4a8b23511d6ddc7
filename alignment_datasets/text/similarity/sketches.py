"""MinHash sketches: the share of places in which two agree estimates how much their texts overlap.

Candidates come from sorting the sketches by a few of their places and comparing neighbours. Unlike
buckets, that costs the same for each text however many texts are alike.
"""

from collections.abc import Iterator

import numpy as np

from alignment_datasets.text.similarity.links import Links, distinct, joined
from alignment_datasets.text.similarity.words import Array

_PAIRS_AT_ONCE = 1 << 13
#: Each sorting finds most pairs again, so repeats are dropped after so many.
_SORTINGS_HELD = 12


def agreement(left: Array, right: Array, first: Array, second: Array) -> Array:
    """The share of places in which `left[first]` and `right[second]` are equal."""
    counts = np.empty(len(first), np.float32)
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        equal = left.take(first[part], axis=0) == right.take(second[part], axis=0)
        counts[part] = np.einsum("ij->i", equal.view(np.uint8))
    return counts / np.float32(left.shape[1])


def close_pairs(sketches: Array, least: float, *, sortings: int, reach: int) -> Links:
    """Pairs that agree in at least `least` of their places, the lower position first."""
    found = [np.empty(0, np.int64)]
    for turn, keys in enumerate(_sort_keys(sketches, sortings), 1):
        order = _order(keys)
        # A stretch at a time, which stays in the processor's cache while it is compared with itself.
        for start in range(0, len(order), _PAIRS_AT_ONCE):
            stretch = order[start : start + _PAIRS_AT_ONCE + reach]
            ordered = sketches.take(stretch, axis=0)
            for step in range(1, reach + 1):
                counts = np.einsum("ij->i", (ordered[:-step] == ordered[step:]).view(np.uint8))
                near = np.flatnonzero(counts >= least * sketches.shape[1])
                one, other = stretch[near], stretch[near + step]
                found.append(np.minimum(one, other) << 32 | np.maximum(one, other))
        found = found if turn % _SORTINGS_HELD else [distinct(np.concatenate(found))]
    return _scored(sketches, sketches, found)


def close_to(left: Array, right: Array, least: float, *, sortings: int, reach: int) -> Links:
    """Pairs of a sketch in `left` and one in `right` that agree in at least `least` of their places."""
    if not len(left) or not len(right):
        return joined(())
    found, at_once = [], _PAIRS_AT_ONCE // (2 * reach)
    both = zip(_sort_keys(left, sortings), _sort_keys(right, sortings), strict=True)
    for turn, (wanted, keys) in enumerate(both, 1):
        # Keys are found several times faster in ascending order.
        order, ascending, place = _order(keys), _order(wanted), np.empty(len(left), np.int64)
        place[ascending] = np.searchsorted(keys[order], wanted[ascending])
        for start in range(0, len(left), at_once):
            part = slice(start, start + at_once)
            others = order.take(place[part] + np.arange(-reach, reach)[:, None], mode="clip")
            counts = np.einsum("sij->si", (right.take(others, axis=0) == left[part]).view(np.uint8))
            step, near = np.nonzero(counts >= least * left.shape[1])
            found.append((start + near) << 32 | others[step, near])
        found = found if turn % _SORTINGS_HELD else [distinct(np.concatenate(found))]
    return _scored(left, right, found)


def _scored(left: Array, right: Array, found: list[Array]) -> Links:
    pairs = distinct(np.concatenate(found))
    first, second = pairs >> 32, pairs & 0xFFFFFFFF
    return Links(first, second, agreement(left, right, first, second))


def _sort_keys(sketches: Array, sortings: int) -> Iterator[Array]:
    """For each sorting, 40 bits taken from places of its own."""
    places = np.ascontiguousarray(sketches.T, np.uint8)
    for turn in range(sortings):
        lap, first = divmod(turn, len(places))
        keys = np.zeros(len(sketches), np.int64)
        # These gaps all differ, so no two sortings have more than a place or two in common.
        for gap in (0, 1, 4, 9, 15):
            keys = keys << 8 | places[(first + gap * (2 * lap + 1)) % len(places)]
        yield keys


def _order(keys: Array) -> Array:
    """A stable argsort. Sorting keys with their positions attached is several times faster."""
    if len(keys) >= 1 << 23:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << 23 | np.arange(len(keys))) & ((1 << 23) - 1)
