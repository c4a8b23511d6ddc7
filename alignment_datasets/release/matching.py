"""Which row of one version became which row of the next."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alignment_datasets.cleaning.edits import REASONS
from alignment_datasets.pipeline.memory import give_back_memory
from alignment_datasets.stored.folder import Release
from alignment_datasets.stored.manifest import Change

Kind = Literal["added", "removed", "edited", "flipped", "moved"]
Numbers = NDArray[np.signedinteger[Any]]

ABSENT = -1


@dataclass(frozen=True)
class Matching:
    """Source row `before[i]` became `after[i]`. Both count published rows, and either may be `ABSENT`."""

    before: Numbers
    after: Numbers
    #: For each kind of change, the places in those two arrays that have it.
    changes: dict[Kind, Numbers]

    @property
    def counts(self) -> Change:
        return Change(**{kind: len(places) for kind, places in self.changes.items()})

    @property
    def unchanged(self) -> int:
        return len(self.before) - len(np.unique(np.concatenate(list(self.changes.values()))))


def match_rows(old: Release, new: Release) -> Matching:
    """The rows of both versions stand in one line here, the old ones first, and each value is a number."""

    def numbered(name: str) -> Numbers:
        give_back_memory()
        both = pa.concat_tables([old.published([name]), new.published([name])])[name]
        return _narrow(np.asarray(pc.rank(both, tiebreaker="dense")))

    has_id = [release.published(["own_id"])["own_id"].to_numpy() for release in (old, new)]
    own_id, first_new = np.concatenate(has_id), len(has_id[0])
    table, split, content, match, verdict = map(numbered, ("table", "split", "content", "match", "verdict"))
    name = _combined(table, numbered("source"), numbered("id"))
    # A row whose id is in one version only may have gained an id, or taken over from its repeat.
    lasting = np.intersect1d(name[:first_new][has_id[0]], name[first_new:][has_id[1]])
    by_text = ~(own_id & np.isin(name, lasting))

    # A generated id stands for its content, except where an edit has rewritten the row under that id.
    by_name = own_id | np.isin(name, name[np.concatenate([_rewritten(old), _rewritten(new)])])

    give_back_memory()
    became = np.full(len(name), ABSENT)
    # The surest matches go first, since ids can repeat.
    for eligible, key in (
        (np.ones_like(own_id), (name, content, split)),
        (by_name, (name, match)),
        (by_name, (name,)),
        (by_text, (table, content)),
        (by_text, (table, match, verdict)),
        (by_text, (table, match)),
    ):
        rows = np.flatnonzero(eligible & (became == ABSENT))
        olds, news = _equal_in_order(_combined(*(column[rows] for column in key)), rows < first_new)
        became[rows[olds]], became[rows[news]] = rows[news], rows[olds]

    removed = np.flatnonzero(became[:first_new] == ABSENT)
    before = np.concatenate([became[first_new:], removed])
    after = np.concatenate([np.arange(first_new, len(name)), np.full(len(removed), ABSENT)])

    def differ(column: Numbers) -> NDArray[np.bool_]:
        return np.asarray((before != ABSENT) & (after != ABSENT) & (column[before] != column[after]))

    flipped = differ(verdict) & ~differ(match)
    masks = (before == ABSENT, after == ABSENT, differ(content) & ~flipped, flipped, differ(split))
    return Matching(
        before,
        np.where(after == ABSENT, ABSENT, after - first_new),
        dict(zip(get_args(Kind), map(np.flatnonzero, masks), strict=True)),
    )


def _rewritten(release: Release) -> NDArray[np.bool_]:
    changes = release.published(["changes"])["changes"].combine_chunks()
    found = np.zeros(len(changes), bool)
    found[pc.list_parent_indices(changes).filter(pc.equal(changes.flatten(), REASONS["edit"]))] = True
    return found


def _combined(first: Numbers, *others: Numbers) -> Numbers:
    for column in others:
        pairs = first.astype(np.int64) * (int(column.max(initial=0)) + 1) + column
        first = _narrow(np.unique(pairs, return_inverse=True)[1])
    return first


def _narrow(numbers: Numbers) -> Numbers:
    return numbers.astype(np.min_scalar_type(-1 - int(numbers.max(initial=0))))


def _equal_in_order(keys: Numbers, is_old: NDArray[np.bool_]) -> tuple[Numbers, Numbers]:
    """Positions that pair the nth old row of each key with the nth new one. The old rows come first."""
    first_new = int(is_old.sum())
    old, new = (
        np.argsort(keys[:first_new], kind="stable"),
        first_new + np.argsort(keys[first_new:], kind="stable"),
    )
    old_keys, new_keys = keys[old], keys[new]
    nth = np.arange(len(new)) - np.searchsorted(new_keys, new_keys)
    partner = np.searchsorted(old_keys, new_keys) + nth
    found = partner < np.searchsorted(old_keys, new_keys, side="right")
    return old[partner[found]], new[found]
