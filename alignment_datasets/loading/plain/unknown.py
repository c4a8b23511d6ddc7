"""A block's unknown fields: the text of `extra`, and what the account says of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.loading.containers.decoder import struct_of
from alignment_datasets.loading.plain.blocks import Block
from alignment_datasets.loading.unread import UnreadFields
from alignment_datasets.records import exact_json
from alignment_datasets.records.list_columns import Mask, ints


class UnknownColumns:
    def __init__(self, block: Block, keys: Sequence[str], also_read: Mapping[str, Mask]) -> None:
        rows = len(block.table)
        self.plain: Mask = np.ones(rows, np.bool_)
        self.extra: pa.Array = pa.nulls(rows, pa.string())
        self._values: dict[str, list[Any]] = {}
        #: For each key, the rows in which it counts as unread.
        self.unread: dict[str, Mask] = {}
        for key in keys:
            values, altered = block.values(key)
            if altered is not None:
                self.plain &= ~altered
            self._values[key] = values
            self.unread[key] = np.array([bool(value) or value == 0 for value in values])
            if key in also_read:
                self.unread[key] &= ~also_read[key]
        if keys:
            lines = exact_json.encode_lines(list(map(struct_of(tuple(keys)), *self._values.values())))
            extra = pc.split_pattern(pa.array([lines[:-1]], pa.binary()), b"\n").values.cast(pa.string())
            self.extra = pc.if_else(pc.equal(extra, "{}"), None, extra)
        self.plain &= ints(pc.binary_length(self.extra)) <= block.room

    def suspects(self, fields: UnreadFields, rows: Mask) -> dict[int, list[str]]:
        """Those of the rows that the reader may want a close look at, with the keys that are the reason."""
        found: dict[int, list[str]] = {}
        for key, values in self._values.items():
            if suspect := fields.suspect(key):
                may_matter = suspect.may_matter
                for row in np.flatnonzero(self.unread[key] & rows).tolist():
                    if may_matter(values[row]):
                        found.setdefault(row, []).append(key)
        return found
