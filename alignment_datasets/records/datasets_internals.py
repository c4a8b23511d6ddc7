"""All use of the private names of `datasets`: stored rows, views of them, and the hooks of a builder."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from datasets import ArrowBasedBuilder, Dataset, DatasetInfo, Features
from datasets.builder import Key as Key
from datasets.fingerprint import update_fingerprint
from datasets.table import ConcatenationTable, InMemoryTable, MemoryMappedTable

from alignment_datasets.records.list_columns import Indices
from alignment_datasets.records.pruning import pruned_schema, used_message_fields

# We open files through fsspec. This mark, in each module of a builder, spares it `datasets`' patching,
# which imports SciPy.
_patched_for_streaming = True


class View(msgspec.Struct, frozen=True):
    """Some columns, and some rows in some order, of the table stored behind a dataset."""

    base: Dataset
    columns: list[str]
    rows: Indices
    #: Small new columns, with a value for each stored row.
    added: pa.Table | None = None

    def message_fields(self) -> set[str]:
        stored = stored_table(self.base)
        is_shown = np.zeros(len(stored), np.bool_)
        is_shown[self.rows] = True
        return used_message_fields(
            stored.select([name for name in self.columns if name in stored.column_names]), is_shown
        )

    def dataset(self, message_fields: Collection[str], fingerprint: str) -> Dataset:
        data = _projected(self.base.data, self.columns, message_fields)
        if self.added is not None:
            data = ConcatenationTable.from_tables([data, InMemoryTable(self.added)], axis=1)
        indices = None
        if not len(self.rows):
            data = InMemoryTable(pa.Table.from_batches([], data.schema))
        elif not np.array_equal(self.rows, np.arange(len(data))):
            indices = InMemoryTable(pa.table({"indices": pa.array(self.rows, pa.uint64())}))
        # A kept column keeps its feature, which may say more than its type, as ClassLabel does.
        given, fields = self.base.features, list(self.base.features.type)
        features = {
            name: given[name] if data.schema.field(name) in fields else feature
            for name, feature in Features.from_arrow_schema(data.schema.remove_metadata()).items()
        }
        return Dataset(data, DatasetInfo(features=Features(features)), self.base.split, indices, fingerprint)


class OwnFilesBuilder(ArrowBasedBuilder):
    """A builder that writes its cache files itself."""

    @property
    def folder(self) -> Path:
        return Path(self._output_dir)

    def write_cache(self, write_splits: Callable[[], None]) -> None:
        """Runs while the cache is locked, and before its folder gets its final name."""
        write_splits()

    def write_split(self, split_generator: Any, file_format: str) -> None:
        raise NotImplementedError

    def finish_split(self, split: str, dataset: Dataset) -> None:
        """Called with each dataset that is read from the cache."""

    def _download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        self.write_cache(partial(super()._download_and_prepare, *args, **kwargs))

    def _prepare_split(self, split_generator: Any, file_format: str = "arrow", **kwargs: Any) -> None:
        self.write_split(split_generator, file_format)

    def _as_dataset(self, split: Any = "train", in_memory: bool = False) -> Dataset:
        name = str(split)
        if name in self.info.splits and not self.info.splits[name].num_examples:
            # The stock method refuses a split without rows.
            empty = pa.Table.from_batches([], self.info.features.arrow_schema)
            dataset = Dataset(
                empty, self.info.copy(), split, fingerprint=self._get_dataset_fingerprint(split)
            )
        else:
            dataset = super()._as_dataset(split, in_memory)
        self.finish_split(name, dataset)
        return dataset


def selection(dataset: Dataset) -> Any:
    """The table of the places of the dataset's rows in its stored table, or None if it has all in order."""
    return dataset._indices


def stored_table(dataset: Dataset) -> pa.Table:
    """The table behind the dataset, before any `select`, `filter` or `shuffle`."""
    return dataset.data.table


def stored_rows(dataset: Dataset, rows: Indices | None = None) -> Indices:
    """Where these rows of the dataset, or all, are in its stored table."""
    if dataset._indices is None:
        return np.arange(len(dataset)) if rows is None else rows
    places = dataset._indices.column(0)
    return np.asarray(places if rows is None else places.take(rows), dtype=np.int64)


def stored_dataset(dataset: Dataset) -> Dataset:
    """The stored table as a dataset, to be read in the order in which it lies."""
    return Dataset(dataset.data, dataset.info, dataset.split, fingerprint=fingerprint_of(dataset))


def fingerprint_of(dataset: Dataset) -> str:
    return str(dataset._fingerprint)


def extend_fingerprint(dataset: Dataset, key: str) -> None:
    dataset._fingerprint = update_fingerprint(dataset._fingerprint, "extend", {"key": key})


def _projected(data: Any, columns: list[str], message_fields: Collection[str]) -> Any:
    if isinstance(data, ConcatenationTable):
        blocks = [[_projected(block, columns, message_fields) for block in row] for row in data.blocks]
        return ConcatenationTable.from_blocks(blocks)
    data = data.select([name for name in columns if name in data.column_names])
    schema = pruned_schema(data.schema, message_fields)
    if schema == data.schema:
        return data
    if not isinstance(data, MemoryMappedTable):
        return InMemoryTable(data.table.cast(schema))
    # A mapped table is pickled as its path and the calls to replay on it. A replay named `cast` goes to the
    # cast of `datasets`, which can't drop a field; these two reach Arrow's own.
    arrow_cast: list[Any] = [("__getattribute__", ("cast",), {}), ("__call__", (schema,), {})]
    return MemoryMappedTable(data.table.cast(schema), data.path, [*data.replays, *arrow_cast])
