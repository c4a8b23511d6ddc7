"""Texts, arrays and other values that move to disk once they are large."""

import pickle
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, repeat
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, TypeVar

import numpy as np
import xxhash

from alignment_datasets.text.similarity.words import Array

T = TypeVar("T")

_IN_MEMORY = 8 << 20


def text_digests(texts: Iterable[str], seeds: Iterable[int] = ()) -> Array:
    """The ledger stores these. With another seed than 0, an equal text counts as another."""
    encoded = (text.encode(errors="replace") for text in texts)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded, chain(seeds, repeat(0))), np.uint64)


class Spool(Sequence[str]):
    """Add texts, `seal`, then read. They come in the order of their digests, whatever order they had."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._seen: dict[int, None] = {}
        self._offsets = array("q", [0])
        self._order: Array = np.empty(0, np.int64)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            data = text.encode(errors="replace")
            if (digest := xxhash.xxh3_64_intdigest(data)) not in self._seen:
                self._seen[digest] = None
                self._offsets.append(self._offsets[-1] + self._file.write(data))

    def seal(self) -> None:
        self._order = np.argsort(np.fromiter(self._seen, np.uint64, len(self._seen)))
        self._seen.clear()

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, position: Any) -> Any:
        stored = self._order[position]
        start = self._file.seek(self._offsets[stored])
        return self._file.read(self._offsets[stored + 1] - start).decode()


def concatenated(batches: Iterator[Sequence[Array]]) -> list[Array]:
    """For each place in the batches, its arrays end to end. Large ones are mapped from temporary files."""
    first = next(batches)
    with ExitStack() as stack:
        files = [stack.enter_context(SpooledTemporaryFile(_IN_MEMORY)) for _ in first]
        for batch in chain([first], batches):
            for file, piece, model in zip(files, batch, first, strict=True):
                file.write(np.ascontiguousarray(piece, model.dtype).reshape(-1).view(np.uint8).data)
        return [
            _array(file, model.dtype).reshape(-1, *model.shape[1:])
            for file, model in zip(files, first, strict=True)
        ]


@dataclass(frozen=True)
class Shelf(Generic[T]):
    """Values that are made again from their pickles whenever they are read."""

    data: Array
    sizes: Sequence[int]

    def __iter__(self) -> Iterator[T]:
        bounds = pairwise(accumulate(self.sizes, initial=0))
        return (pickle.loads(self.data[start:stop].data) for start, stop in bounds)


def shelved(batches: Iterable[Sequence[T]], places: int) -> list[Shelf[T]]:
    """For each place in the batches, its values."""
    sizes: list[list[int]] = [[] for _ in range(places)]

    def pickled(batch: Sequence[T]) -> list[Array]:
        pickles = [np.frombuffer(pickle.dumps(value), np.uint8) for value in batch]
        for own, each in zip(sizes, pickles, strict=True):
            own.append(len(each))
        return pickles

    data = concatenated(chain([[np.empty(0, np.uint8)] * places], map(pickled, batches)))
    return list(map(Shelf, data, sizes))


def _array(file: Any, kind: np.dtype[Any]) -> Array:
    is_large = file.tell() > _IN_MEMORY
    file.seek(0)
    return np.asarray(np.memmap(file, kind)) if is_large else np.frombuffer(bytearray(file.read()), kind)
