"""The one runner of steps: it applies their outcomes, counts, and lists what went or changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.pipeline.batch_digest import batch_digest
from alignment_datasets.pipeline.batches import cache_folder, walk
from alignment_datasets.pipeline.listing import Listing
from alignment_datasets.pipeline.parallel import current_engine, map_cached, map_ranges
from alignment_datasets.pipeline.row_work import range_task
from alignment_datasets.pipeline.step import Counts, GlobalStep, Outcome, RowStep, Step, Verdict
from alignment_datasets.pipeline.step_cache import current_cache, remembered
from alignment_datasets.pipeline.widening import Alike, unchanged, widened, write_alike
from alignment_datasets.records.datasets_internals import selection
from alignment_datasets.records.list_columns import Indices, Mask, with_columns
from alignment_datasets.records.tally import Tally


class Run:
    """A dataset on its way through steps. The input is never changed."""

    def __init__(self, dataset: Dataset, scratch: Path | None = None) -> None:
        #: The rows that are left.
        self.dataset = dataset
        #: For each of them, the position in the input of the row that it is or was made from.
        self.rows: Indices = np.arange(len(dataset))
        #: One for each step.
        self.tallies: list[Tally] = []
        self.removed, self.doubted, self._changed = Listing(), Listing(), Listing()
        #: For each reason, the rows of `dataset` that it changed.
        self._changed_by: dict[str, Mask] = {}
        self._rows_in = len(dataset)
        self._notes: Counter[str] = Counter()
        self._folder = scratch or cache_folder(dataset)
        #: A result that the user keeps must not lean on files that hold, say, the text before redaction.
        self._stands_alone = scratch is None

    @property
    def changed(self) -> Listing:
        """The changes to rows that are left."""
        return self._changed.only(self.rows)

    def changes(self, earlier: Mapping[int, list[str]] | None = None) -> dict[int, list[str]]:
        """The reasons for the changes to each row of `dataset`, after the `earlier` ones to the input's."""
        found = {}
        if earlier:
            found = {row: list(earlier[was]) for row, was in enumerate(self.rows.tolist()) if was in earlier}
        for reason, mask in self._changed_by.items():
            for row in np.flatnonzero(mask).tolist():
                found[row] = list(dict.fromkeys([*found.get(row, ()), reason]))
        return found

    def through(self, steps: Iterable[Step]) -> "Run":
        for step in steps:
            counts = Counts()
            if len(self.dataset) and isinstance(step, GlobalStep):
                self._decide(step, counts)
            elif len(self.dataset) and isinstance(step, RowStep):
                self._apply(step, counts)
            self.tallies.append(counts.tally(step.name))
        return self

    def total(self, name: str) -> Tally:
        """All the steps as one, counted in rows of the input."""
        left = set(self.rows.tolist()) if len(self.removed) else set()
        reasons, notes = {}, self._notes.copy()
        for entry in self.removed.entries():
            if entry["row"] in left:
                notes[f"derived-{entry['reason']}"] += 1
            else:
                reasons[entry["row"]] = entry["reason"]
        notes.update(entry["reason"] for entry in self.changed.entries())
        return Tally(name, self._rows_in, len(self.rows), dict(Counter(reasons.values())), dict(+notes))

    def _decide(self, step: GlobalStep, counts: Counts) -> None:
        if current_cache() and (key := _key(step)):
            digests = b"".join(each for _, each in map_cached(batch_digest, None, self.dataset, step.name))
            outcome = remembered(partial(step.decide, self.dataset), key, digests)
        else:
            outcome = step.decide(self.dataset)
        going_on = self._account(step, self.dataset, 0, len(self.dataset), outcome, counts)
        if outcome.columns:
            pieces = write_alike(self._folder, _with_values(self.dataset, outcome.columns))
            self.dataset = widened(self._folder, self.dataset.features, pieces)
        self._narrow(going_on)

    def _apply(self, step: RowStep, counts: Counts) -> None:
        places: list[Indices] = []
        pieces: list[Alike] = []
        done = 0
        seen: set[str] = set()
        key, engine = _key(step), current_engine().meeting(step.needs)
        task = range_task(
            step,
            key,
            self._folder,
            writes_unchanged=self._stands_alone or selection(self.dataset) is not None,
        )
        for applied, written in map_ranges(task, self.dataset, step.name, engine, steady=key is not None):
            if written:
                pieces += [*unchanged(self.dataset, done, applied[0].start), *written]
                done = applied[-1].start + applied[-1].rows
            for start, rows, names, outcome in applied:
                going_on = self._account(step, names, start, rows, outcome, counts)
                places.append(
                    start + (going_on if outcome.made_from is None else outcome.made_from[going_on])
                )
                seen.update(outcome.seen)
        if step.rewrites:
            pieces += unchanged(self.dataset, done, len(self.dataset))
            self.dataset = widened(self._folder, self.dataset.features, pieces)
            self._follow(np.concatenate(places))
        else:
            self._narrow(np.concatenate(places))
        step.finish(seen)

    def _account(
        self, step: Step, rows: Dataset | pa.Table, start: int, count: int, outcome: Outcome, counts: Counts
    ) -> Indices:
        behind = self.rows[start : start + count]
        self.removed.add(step.name, rows, behind, [*_first_of_each(outcome.removed), *outcome.unmade])
        self.doubted.add(step.name, rows, behind, _first_of_each(outcome.doubted))
        self._changed.add(step.name, rows, behind, outcome.changed)
        for verdict in outcome.changed:
            if verdict.reason not in self._changed_by:
                self._changed_by[verdict.reason] = np.zeros(len(self.rows), np.bool_)
            self._changed_by[verdict.reason][start + verdict.row] = True
        self._notes.update(outcome.notes)
        return counts.add(len(behind), outcome)

    def _narrow(self, going_on: Indices) -> None:
        if len(going_on) < len(self.dataset):
            self.dataset = self.dataset.select(going_on, keep_in_memory=True)
            self._follow(going_on)

    def _follow(self, places: Indices) -> None:
        self.rows = self.rows[places]
        self._changed_by = {reason: mask[places] for reason, mask in self._changed_by.items()}


def _key(step: Step) -> str | None:
    own = step.identity()
    return own and f"{type(step).__qualname__} {own}"


def _first_of_each(found: Iterable[Verdict]) -> list[Verdict]:
    first: dict[int, Verdict] = {}
    for verdict in found:
        first.setdefault(verdict.row, verdict)
    return list(first.values())


def _with_values(dataset: Dataset, columns: Mapping[str, pa.Array]) -> Iterator[pa.Table]:
    for start, batch in walk(dataset):
        yield with_columns(
            batch, **{name: values.slice(start, len(batch)) for name, values in columns.items()}
        )
