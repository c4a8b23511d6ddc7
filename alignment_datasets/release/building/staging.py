"""A release's rows of one table, between the steps of a build."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset
from numpy.typing import NDArray

from alignment_datasets.pipeline.batches import as_stored, assembled
from alignment_datasets.pipeline.parallel import restaged
from alignment_datasets.records.datasets_internals import selection
from alignment_datasets.records.features import features_of
from alignment_datasets.records.list_columns import Indices, Mask
from alignment_datasets.records.split_names import is_held_out


@dataclass(frozen=True)
class Repeats:
    """Rows of the table `before` cleaning, and the row of the cleaned table that stands for each."""

    before: Dataset
    removed: Indices
    kept: Indices
    source: Indices


@dataclass(frozen=True)
class Part:
    """All of a release's rows of one table, mapped from disk, and what the build has decided of each."""

    dataset: Dataset
    #: Each row's source, as a place in the recipe's list.
    source: Indices
    repeats: Repeats | None = None
    #: Why cleaning changed a row.
    changes: dict[int, list[str]] = field(default_factory=dict)
    #: The opening prompts of the rows that were dropped by hand, as they would have been published.
    dropped_prompts: Sequence[str] = ()
    #: The rows of each split. A row in none was set aside.
    splits: dict[str, Indices] = field(default_factory=dict)

    @property
    def schema(self) -> pa.Schema:
        return self.dataset.data.schema.remove_metadata()

    @cached_property
    def split_of(self) -> NDArray[np.object_]:
        names = np.full(len(self.dataset), "", object)
        for name, rows in self.splits.items():
            names[rows] = name
        return names

    @property
    def is_assigned(self) -> Mask:
        return self.split_of.astype(bool)

    def from_sources(self, places: Sequence[int] | None) -> Mask:
        """The rows of these sources, and those that stand for a repeat from one."""
        if places is None:
            return np.ones(len(self.source), bool)
        mask = np.isin(self.source, places)
        if self.repeats is not None:
            mask[self.repeats.kept[np.isin(self.repeats.source, places)]] = True
        return mask


def end_to_end(scratch: Path, datasets: Sequence[Dataset], schema: pa.Schema, title: str) -> Dataset:
    """One dataset without gaps. Rows are copied only if one has gaps or lacks a column."""
    features = features_of(schema)
    if any(selection(rows) is not None or rows.data.schema != features.arrow_schema for rows in datasets):
        return restaged(scratch, datasets, schema, title)
    return assembled(features, [as_stored(rows, 0, len(rows)) for rows in datasets])


def without_gaps(dataset: Dataset, scratch: Path) -> Dataset:
    """Later steps find a row by its position in the stored table, and a selection is slow to read."""
    if len(dataset) == dataset.data.num_rows:
        return dataset
    return restaged(scratch, [dataset], dataset.features.arrow_schema, "Closing gaps")


def training_split(parts: Iterable[Part]) -> str:
    """`train`, or else the largest split that has no held-out split's name."""
    sizes: Counter[str] = Counter()
    for part in parts:
        sizes.update({name: len(rows) for name, rows in part.splits.items() if not is_held_out(name)})
    return "train" if "train" in sizes or not sizes else sizes.most_common(1)[0][0]
