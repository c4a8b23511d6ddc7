"""The distinct prompts of some tables. Their texts stay in the tables, where workers read them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.pipeline.batches import batch_rows, take
from alignment_datasets.pipeline.engine import COST_OF_WORDS
from alignment_datasets.pipeline.parallel import Rows, current_engine
from alignment_datasets.records.datasets_internals import selection
from alignment_datasets.splitting.columns import prompt_column
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.spool import Spool, text_digests
from alignment_datasets.text.similarity.vectors import Vectors, vectors_in
from alignment_datasets.text.similarity.words import Array

#: The row of each of a batch's prompts, ascending, and their texts.
Extract = Callable[[pa.Table], tuple[Array, list[str]]]

_CHARACTERS_IN_PIECE, _PIECES_HELD, _TEXTS_AT_ONCE = 1 << 19, 64, 1000
_NO_ROW = -1


class Seen(NamedTuple):
    """What the driver learns of each text."""

    digest: Array
    length: Array
    #: Counted through all tables.
    row: Array
    #: Its place among the texts of its row, or among those that are in none.
    nth: Array

    @classmethod
    def of(cls, rows: Array, texts: Sequence[str], seeds: Iterable[int] = ()) -> "Seen":
        nth = np.arange(len(rows)) - np.searchsorted(rows, rows)
        lengths = np.fromiter(map(len, texts), np.int32, len(texts))
        return cls(text_digests(texts, seeds), lengths, rows.astype(np.int64), nth.astype(np.int32))

    @classmethod
    def joined(cls, parts: Iterable["Seen"]) -> "Seen":
        return cls(*map(np.concatenate, zip(cls.of(np.empty(0, np.int64), []), *parts, strict=True)))

    def where(self, wanted: Array) -> "Seen":
        return Seen(*(values[wanted] for values in self))

    def once_each(self) -> "Seen":
        order = np.argsort(self.digest, kind="stable")
        return self.where(order[run_starts(self.digest[order])])


@dataclass(frozen=True, eq=False)
class Prompts:
    """They come in the order of their digests, whatever order the rows have."""

    tables: Sequence[Dataset]
    extract: Extract
    seen: Seen
    #: Texts that are in no table.
    given: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, position: int) -> str:
        return self._read(np.array([position]))[0]

    @property
    def digests(self) -> Array:
        return self.seen.digest

    def positions(self, digests: Array) -> Array:
        return np.searchsorted(self.digests, digests)

    def only(self, positions: Array) -> "Prompts":
        return replace(self, seen=self.seen.where(positions))

    def with_texts(self, texts: Sequence[str]) -> "Prompts":
        added = Seen.of(np.full(len(texts), _NO_ROW), texts)
        added = added._replace(nth=added.nth + len(self.given))
        return replace(self, seen=Seen.joined([self.seen, added]).once_each(), given=[*self.given, *texts])

    def texts(self, positions: Array) -> Iterator[str]:
        starts = range(0, len(positions), _TEXTS_AT_ONCE)
        return chain.from_iterable(self._read(positions[at : at + _TEXTS_AT_ONCE]) for at in starts)

    def spooled(self) -> Spool:
        """All the texts, for work that only the driver can do."""
        spool = Spool()
        spool.add(self.texts(self._as_stored))
        spool.seal()
        return spool

    def vectors(self) -> Vectors:
        return vectors_in(self._as_stored, self._map)

    @cached_property
    def _as_stored(self) -> Array:
        return np.lexsort((self.seen.nth, self.seen.row))

    def _map(self, task: Callable[[list[str]], Any]) -> Iterator[Any]:
        """`task` of one run of the texts after another, on the engine, with few results waiting at a time."""
        ends = np.cumsum(np.append(0, self.seen.length[self._as_stored] + 16))
        cuts = [*np.flatnonzero(run_starts(ends[:-1] // _CHARACTERS_IN_PIECE)).tolist(), len(self)]
        pieces = [Rows(a, b, COST_OF_WORDS * int(ends[b] - ends[a])) for a, b in pairwise(cuts)]
        for at in range(0, len(pieces), _PIECES_HELD):
            held = pieces[at : at + _PIECES_HELD]
            yield from current_engine().map(partial(self._of_piece, task), held, "Reading words")

    def _of_piece(self, task: Callable[[list[str]], Any], _: int, piece: Rows) -> Any:
        return task(self._read(self._as_stored[piece.start : piece.stop]))

    def _read(self, positions: Array) -> list[str]:
        rows, nth = self.seen.row[positions], self.seen.nth[positions]
        texts = [self.given[n] if row == _NO_ROW else "" for row, n in zip(rows, nth, strict=True)]
        for table, first in zip(self.tables, accumulate(map(len, self.tables), initial=0), strict=False):
            inside, step = np.flatnonzero((rows >= first) & (rows < first + len(table))), batch_rows(table)
            for places in (inside[at : at + step] for at in range(0, len(inside), step)):
                batch, which = _holding(table, rows[places] - first)
                owners, found = self.extract(batch)
                indices = np.searchsorted(owners, which) + nth[places]
                for place, index in zip(places.tolist(), indices.tolist(), strict=True):
                    texts[place] = found[index]
        return texts


def _holding(table: Dataset, rows: Array) -> tuple[pa.Table, Array]:
    """A batch that has the prompts of these rows, and the place of each in it."""
    columns, low, span = [prompt_column(table.column_names)], int(rows.min()), int(np.ptp(rows)) + 1
    if selection(table) is None and span <= 2 * len(rows):  # A slice copies no answers.
        return table.data.fast_slice(low, span).select(columns), rows - low
    wanted, which = np.unique(rows, return_inverse=True)
    return take(table, wanted, columns), which
