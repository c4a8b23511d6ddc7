"""In how many texts each hash occurs, in bounded memory."""

import math

import numpy as np

from alignment_datasets.text.similarity.links import distinct, run_starts
from alignment_datasets.text.similarity.words import Array

_FULL, _GUESSES = 255, 1 << 16


class HashCounts:
    """A byte for each slot. What the few common hashes have beyond that is kept apart."""

    def __init__(self, texts: int) -> None:
        self._mask = _mask(texts)
        self._slots = np.zeros(self._mask + 1, np.uint8)
        self._full, self._beyond = np.empty(0, np.int32), np.empty(0, np.int32)
        self._added = 0

    def add(self, slots: Array) -> None:
        """Count what `slots_of` gave."""
        self._added += len(slots)
        ordered = np.sort(slots)
        firsts = np.flatnonzero(run_starts(ordered))
        slots = ordered[firsts]
        before = self._slots.take(slots)
        totals = before + np.diff(firsts, append=len(ordered))
        self._slots[slots] = np.minimum(totals, _FULL)
        is_full = totals >= _FULL
        if len(new := slots[is_full & (before < _FULL)]):
            places = np.searchsorted(self._full, new)
            self._full, self._beyond = np.insert(self._full, places, new), np.insert(self._beyond, places, 0)
        self._beyond[np.searchsorted(self._full, slots[is_full])] += totals[is_full] - _FULL

    def __getitem__(self, hashes: Array) -> Array:
        slots = (hashes.astype(np.int64) & self._mask).astype(np.int32)
        counts: Array = self._slots.take(slots).astype(np.int32)
        full = np.flatnonzero(counts == _FULL)
        counts[full] += self._beyond.take(self._places(slots[full]))
        # In a crowded table, take off what unrelated hashes may have put in the same slot.
        load = self._added / len(self._slots)
        counts -= int(load + 2 * math.sqrt(load))
        return counts.clip(1)

    def _places(self, slots: Array) -> Array:
        """In `_full`. A table by the lowest bits knows most, and is quicker than a search."""
        guesses = np.zeros(_GUESSES, np.int32)
        guesses[self._full & _GUESSES - 1] = np.arange(len(self._full))
        places: Array = guesses.take(slots & _GUESSES - 1)
        wrong = np.flatnonzero(self._full.take(places) != slots)
        places[wrong] = np.searchsorted(self._full, slots[wrong])
        return places


def slots_of(text: Array, hashes: Array, texts: int) -> Array:
    """Where `HashCounts(texts)` counts each hash, once for each text that it is in."""
    mask = _mask(texts)
    slots: Array = distinct(text.astype(np.int64) << 32 | hashes.astype(np.int64) & mask) & mask
    return slots.astype(np.int32)


def _mask(texts: int) -> int:
    return (1 << min(max((texts * 256).bit_length(), 20), 26)) - 1
