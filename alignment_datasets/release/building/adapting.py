"""A config's rows as its trainer takes them, made on the engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.adapters import images
from alignment_datasets.adapters.batch import Adapt
from alignment_datasets.adapters.draft import Derived
from alignment_datasets.pipeline.parallel import Batches, map_ranges
from alignment_datasets.records.images import IMAGES, has_images, image_counts
from alignment_datasets.records.list_columns import Indices, Mask
from alignment_datasets.records.tables import TableName
from alignment_datasets.release.building.configs import ConfigPlan
from alignment_datasets.release.building.staging import Part
from alignment_datasets.text.similarity.spool import shelved

Result = TypeVar("Result")


class Adapted(NamedTuple):
    #: A place in the config's tables, and the positions in that table of the rows that went in.
    table: int
    rows: Indices
    made: Derived


@dataclass(frozen=True, eq=False)
class Feed:
    """The rows of one table that a config takes."""

    plan: ConfigPlan
    table: int
    dataset: Dataset
    wanted: Mask
    #: The rows of text sources are adapted as they would be if no other source had images.
    drops_images: bool

    def adapted(self, batches: Batches) -> Iterator[Adapted]:
        for start, whole in batches:
            whole = whole.drop_columns(IMAGES) if self.drops_images else whole
            for offset, batch in images.pieces(whole, self.plan.trainer, self.plan.options):
                mask = self.wanted[start + offset : start + offset + len(batch)]
                if mask.any():
                    made = adapt_rows(batch if mask.all() else batch.filter(mask), self.plan)
                    yield Adapted(self.table, start + offset + np.flatnonzero(mask), made)


def feeds_of(plan: ConfigPlan, parts: Mapping[TableName, Part]) -> list[Feed]:
    feeds = []
    for place, part in enumerate(parts[table] for table in plan.tables):
        wanted = part.from_sources(plan.sources) & part.is_assigned
        is_text = has_images(part.schema) and not image_counts(part.dataset.data.table)[wanted].any()
        feeds.append(Feed(plan, place, part.dataset, wanted, is_text))
    return feeds


def adapt_rows(batch: pa.Table, plan: ConfigPlan) -> Derived:
    """The row-wise work, which depends on nothing but the batch."""
    if plan.trainer is None:
        return Derived(table=batch, made_from=np.arange(len(batch)))
    return Adapt(plan.trainer, plan.options).apply(batch)


def map_adapted(
    task: Callable[[Iterator[Adapted]], Result], feeds: list[Feed], doing: str
) -> Iterator[Result]:
    """`task` of the adapted batches of one range of rows after another."""
    for feed in feeds:
        title = f"{doing} {feed.plan.name}"
        yield from map_ranges(partial(_of_range, task, feed), feed.dataset, title, steady=True)


def map_together(
    task: Callable[[Feed, Batches], Result], feeds: Sequence[Feed]
) -> dict[Feed, Iterable[Result]]:
    """For each feed, `task` of one range of its rows after another. A table is read once for all."""
    found: dict[Feed, Iterable[Result]] = {}
    for dataset in dict.fromkeys(feed.dataset for feed in feeds):
        own = [feed for feed in feeds if feed.dataset is dataset]
        results = map_ranges(partial(_for_each_feed, task, own), dataset, "Adapting", steady=True)
        found.update(zip(own, shelved(results, len(own)), strict=True))
    return found


def _for_each_feed(
    task: Callable[[Feed, Batches], Result], feeds: list[Feed], batches: Batches
) -> list[Result]:
    held = list(batches)  # Slices of mapped files.
    return [task(feed, iter(held)) for feed in feeds]


def _of_range(task: Callable[[Iterator[Adapted]], Result], feed: Feed, batches: Batches) -> Result:
    return task(feed.adapted(batches))


@dataclass(frozen=True)
class Origins:
    """The row behind each of a config's adapted rows. They ascend by table, then by row."""

    table: Indices
    row: Indices

    def positions(self, batch: Adapted) -> Indices:
        """Those of a batch's adapted rows among all."""
        start, stop = np.searchsorted(self.table, [batch.table, batch.table + 1])
        rows = batch.rows[batch.made.made_from]
        among_siblings = np.arange(len(rows)) - np.searchsorted(rows, rows)
        return np.asarray(start + np.searchsorted(self.row[start:stop], rows) + among_siblings)

    def values(self, by_table: list[np.ndarray[Any, Any]]) -> np.ndarray[Any, Any]:
        """For each adapted row, the value of the row behind it."""
        return np.concatenate([own[self.row[self.table == place]] for place, own in enumerate(by_table)])
