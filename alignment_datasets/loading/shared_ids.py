"""Rows with one text get one generated id. Where their weights, scores or kept columns differ, it grows.

Which ids those are is known only once every row has been read, so the shards that hold them are read again.
"""

from collections.abc import Sequence, Set

import msgspec
import numpy as np
from msgspec.structs import force_setattr

from alignment_datasets.records.former_reading import FORMER_ID
from alignment_datasets.records.signals import signals_key
from alignment_datasets.records.tables import Record

_sorted_json = msgspec.json.Encoder(order="deterministic").encode


def generated_ids(records: Sequence[Record]) -> bytes:
    """For each row without an id of its own, the start of its id and its `signals_key`: 16 bytes a row."""
    unnamed = [record for record in records if not record.origin.own_id]
    starts = np.frombuffer(bytes.fromhex("".join([record.id[:16] for record in unnamed])), ">u8")
    signals = np.fromiter(map(signals_key, unnamed), np.uint64)
    return np.column_stack([starts.astype(np.uint64), signals]).tobytes()


def _start(id_: str) -> int:
    return int(id_[:16], 16)


def shared_ids(shards: Sequence[bytes | bytearray]) -> list[frozenset[int]]:
    """From the `generated_ids` of each shard, those of its ids that differing rows of any shards share."""
    entries = [np.frombuffer(shard, np.uint64).reshape(-1, 2) for shard in shards]
    if not any(each[:, 1].any() for each in entries):
        return [frozenset()] * len(shards)
    ids, signals = np.concatenate(entries).T
    order = np.argsort(ids)
    ids, signals = ids[order], signals[order]
    shared = np.unique(ids[1:][(ids[1:] == ids[:-1]) & (signals[1:] != signals[:-1])])
    if not len(shared):
        return [frozenset()] * len(shards)
    starts = (each[:, 0] for each in entries)
    return [
        frozenset(own[shared.take(shared.searchsorted(own), mode="clip") == own].tolist()) for own in starts
    ]


def tell_apart(records: Sequence[Record], shared: Set[int]) -> None:
    """Lengthen these ids. Each row notes the shared one, by which it may have been erased or placed."""
    for record in records:
        if not record.origin.own_id and _start(record.id) in shared:
            spelled = {FORMER_ID: record.id} | msgspec.json.decode(record.origin.spelled or "{}")
            force_setattr(record.origin, "spelled", _sorted_json(spelled).decode())
            force_setattr(record, "id", f"{record.id}-{signals_key(record):016x}")
