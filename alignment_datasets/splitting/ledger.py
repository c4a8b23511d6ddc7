"""What a release remembers of its splits, so that the next can keep them. It holds no text and no ids."""

import os
from collections.abc import Sequence
from typing import BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from alignment_datasets.pipeline.output import atomic_file
from alignment_datasets.records.errors import UsageError
from alignment_datasets.splitting.relations import Relations
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.sketches import close_to
from alignment_datasets.text.similarity.vectors import SKETCH_PLACES
from alignment_datasets.text.similarity.words import Array, mix

LEDGER_FILE = "splits.ledger"
_VERSION = 1
_MARK = b"alignment-datasets split ledger"
# What the sketches of two prompts share, on average, at the default threshold of similarity.
_AGREEMENT = 0.43
#: Arrow's own sizes of a row group and of a page, so that the bytes are those of one whole table.
_GROUP_ROWS, _PIECE_ROWS = 1 << 20, 20_000


class Ledger(msgspec.Struct, frozen=True):
    """Key `keys[i]` has been published in `names[split[i]]`. Sorted by key, then split."""

    names: list[str]
    keys: Array
    split: Array
    #: The entries that are prompts, and their sketches.
    sketched: Array
    sketches: Array

    @classmethod
    def empty(cls) -> "Ledger":
        none = np.empty(0, np.int64)
        return cls([], np.empty(0, np.uint64), none, none, np.empty((0, SKETCH_PLACES), np.uint8))

    def splits_of(self, keys: Array, names: Sequence[str]) -> Array:
        """For each key, a bit for each of `names` that it has been in."""
        masks = np.zeros(len(keys), np.int64)
        for code, name in enumerate(self.names):
            masks |= _among(keys, self.keys[self.split == code]).astype(np.int64) << names.index(name)
        return masks

    def splits_near(self, relations: Relations, names: Sequence[str]) -> Array:
        """For each new prompt, a bit for each split in which a prompt like it was before it left."""
        masks = np.zeros(len(relations.prompts), np.int64)
        if relations.sketches is not None and self.names:
            new = np.flatnonzero(
                ~_among(relations.prompts.digests, self.keys) & relations.sketches.any(axis=1)
            )
            left = np.flatnonzero(~_among(self.keys[self.sketched], relations.prompts.digests))
            links = close_to(relations.sketches[new], self.sketches[left], _AGREEMENT, sortings=64, reach=2)
            bits = np.array([1 << names.index(name) for name in self.names])
            np.bitwise_or.at(masks, new[links.first], bits[self.split[self.sketched[left[links.second]]]])
        return masks

    def extended(self, relations: Relations, split: Array, names: Sequence[str]) -> "Ledger":
        """With the rows that now have a split. What earlier rows left behind stays."""
        rows = np.flatnonzero(split >= 0)
        holding = np.flatnonzero(split[relations.holder] >= 0)
        held = relations.held[holding]
        own = np.concatenate([relations.identity[rows], row_keys(relations)[rows]])
        # A row that its source has moved is now in one split only.
        earlier = ~_among(self.keys, np.sort(own))
        codes = np.array([names.index(name) for name in self.names], np.int8)
        keys = np.concatenate([relations.keys[held], own, self.keys[earlier]])
        splits = np.concatenate(
            [split[relations.holder[holding]], *[split[rows]] * 2, codes[self.split[earlier]]], dtype=np.int8
        )

        fresh = self.sketches[:0] if relations.sketches is None else relations.sketches
        before = np.full(len(self.keys), -1)
        before[self.sketched] = len(fresh) + np.arange(len(self.sketched))
        sketch = np.concatenate(
            [np.where(held < len(fresh), held, -1), np.full(len(own), -1), before[earlier]]
        )
        del rows, holding, held, own, before

        used = sorted(names[code] for code in np.flatnonzero(np.bincount(splits)).tolist())
        splits = np.array([used.index(name) if name in used else -1 for name in names], np.int8)[splits]
        order = np.lexsort((sketch < 0, splits, keys))
        order = order[run_starts(keys[order]) | run_starts(splits[order])]
        sketched = np.flatnonzero(sketch[order] >= 0)
        sketch = sketch[order[sketched]]
        sketches = (np.concatenate([fresh, self.sketches]) if len(self.sketches) else fresh)[sketch]
        return Ledger(used, keys[order], splits[order], sketched, sketches)

    def write(self, path: str | os.PathLike[str]) -> None:
        kind = pa.binary(SKETCH_PLACES)
        sketches = pa.Array.from_buffers(
            kind, len(self.sketches), [None, pa.py_buffer(np.ascontiguousarray(self.sketches).ravel())]
        )
        place = np.full(len(self.keys), -1)
        place[self.sketched] = np.arange(len(self.sketched))
        schema = pa.schema({"key": pa.uint64(), "split": pa.string(), "sketch": kind}, {_MARK: str(_VERSION)})
        # A null takes as much memory as a sketch, so the pieces that have none share theirs.
        nulls, names = pa.nulls(min(_PIECE_ROWS, len(place)), kind), pa.array(self.names, pa.string())

        def piece(start: int) -> pa.RecordBatch:
            here = slice(start, min(start + _PIECE_ROWS, (start // _GROUP_ROWS + 1) * _GROUP_ROWS))
            own = place[here]
            found = sketches.take(pa.array(own, mask=own < 0)) if (own >= 0).any() else nulls[: len(own)]
            return pa.record_batch([self.keys[here], names.take(self.split[here]), found], schema=schema)

        with (
            atomic_file(path) as file,
            pq.ParquetWriter(file, schema, use_dictionary=["split"], compression="zstd") as writer,
        ):
            for start in range(0, max(len(place), 1), _GROUP_ROWS):
                starts = range(start, min(start + _GROUP_ROWS, max(len(place), 1)), _PIECE_ROWS)
                writer.write_table(pa.Table.from_batches(map(piece, starts), schema))

    @classmethod
    def read(cls, file: str | os.PathLike[str] | BinaryIO) -> "Ledger":
        try:
            table = pq.ParquetFile(file).read()
            version = int((table.schema.metadata or {})[_MARK])
        except (pa.ArrowInvalid, KeyError):
            raise UsageError(
                f"{file} is not a ledger of splits. Give the folder of the earlier version."
            ) from None
        if version > _VERSION:
            raise UsageError(f"{file} was written by a newer alignment-datasets. Upgrade to read it.")
        split = table["split"].combine_chunks().dictionary_encode()
        sketches = table["sketch"].drop_null().combine_chunks()
        data = np.frombuffer(sketches.buffers()[1] or b"", np.uint8, len(sketches) * SKETCH_PLACES)
        return cls(
            split.dictionary.to_pylist(),
            table["key"].to_numpy(),
            split.indices.to_numpy(),
            np.flatnonzero(table["sketch"].is_valid().to_numpy()),
            data.reshape(-1, SKETCH_PLACES),
        )


def row_keys(relations: Relations) -> Array:
    """For each row, a key that lasts as long as its source, id and prompt do."""
    return mix(mix(relations.identity) ^ relations.keys[relations.prompt])


def _among(keys: Array, ordered: Array) -> Array:
    if not len(ordered):
        return np.zeros(len(keys), bool)
    found: Array = ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys
    return found
