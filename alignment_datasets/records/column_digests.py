"""`content_id` for many rows at once: the same MessagePack bytes, put together by Arrow."""

from collections.abc import Mapping
from functools import cache
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from alignment_datasets.records.list_columns import Ints, ints

#: The first byte of a length of 0, 1, 2 or 4 bytes, and the lengths from which the last three are used.
_TEXT = (0xA0, 0xD9, 0xDA, 0xDB), (32, 1 << 8, 1 << 16)
_LIST = (0x90, 0, 0xDC, 0xDD), (16, 16, 1 << 16)
_WIDTHS = np.array([0, 1, 2, 4])
_NIL = b"\xc0"
_ID_BYTES, _USUAL_LENGTHS = 10, 1 << 13
_packed = msgspec.msgpack.encode
_ABSENT = b"".join(
    _packed(name) + _NIL for name in ("name", "tool_call_id", "tool_calls", "reasoning_content", "weight")
)


def content_ids(
    parts: Mapping[str, pa.ListArray], verdict: pa.Array | None, criterion: pa.Array, policy_version: pa.Array
) -> NDArray[np.uint8]:
    """The bytes of each id, for rows without tools or images whose messages have only a role and a text."""
    pieces: list[Any] = [bytes([0x95, 0x90 + len(parts)])]
    for name, lists in parts.items():
        pieces += [b"\x92" + _packed(name), *_turns(lists)]
    pieces += [_NIL, _NIL if verdict is None else pc.if_else(verdict, _packed(True), _packed(False))]
    for texts in (criterion, policy_version):
        pieces.append(_NIL if texts.null_count == len(texts) else _joined(*_text(texts)).fill_null(_NIL))
    digests = b"".join(map(xxhash.xxh3_128_digest, _joined(*pieces).to_numpy(zero_copy_only=False)))
    return np.ascontiguousarray(np.frombuffer(digests, np.uint8).reshape(-1, 16)[:, :_ID_BYTES])


def _turns(lists: pa.ListArray) -> list[Any]:
    roles, lengths = lists.values.field("role").dictionary_encode(), ints(lists.value_lengths())
    openings = [
        b"\x87" + b"".join(map(_packed, ("role", role, "content"))) for role in roles.dictionary.to_pylist()
    ]
    opening = pa.array(openings, pa.binary()).take(roles.indices)
    turns = [opening, *_text(lists.values.field("content")), _ABSENT]
    # Most answers are one turn, and joining those would only copy them.
    if len(lists.values) == len(lists) and (lengths == 1).all():
        return [b"\x91", *turns]
    whole = pc.binary_join(pa.ListArray.from_arrays(lists.offsets, _joined(*turns)), pa.scalar(b""))
    return [_heads(lengths, *_LIST), whole]


def spelled_ids(ids: NDArray[np.uint8]) -> pa.Array:
    offsets = np.arange(len(ids) + 1, dtype=np.int32) * (2 * _ID_BYTES)
    return pa.StringArray.from_buffers(
        len(ids), pa.py_buffer(offsets), pa.py_buffer(ids.tobytes().hex().encode())
    )


def _joined(*pieces: Any) -> pa.Array:
    """Each piece costs as much as any other, so neighbours that are the same in every row become one."""
    runs = groupby(pieces, lambda piece: type(piece) is bytes)
    fewer = [piece for is_fixed, run in runs for piece in ([b"".join(run)] if is_fixed else run)]
    return pc.binary_join_element_wise(*fewer, b"")


def _text(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    return _heads(ints(pc.binary_length(texts)), *_TEXT), texts.cast(pa.binary())


def _heads(lengths: Ints, marks: tuple[int, ...], limits: tuple[int, ...]) -> pa.Array:
    """What stands before a text or a list of each length."""
    if lengths.max(initial=0) < _USUAL_LENGTHS:
        return _usual_heads(marks, limits).take(lengths)
    return _spelled_heads(lengths, marks, limits)


@cache
def _usual_heads(marks: tuple[int, ...], limits: tuple[int, ...]) -> pa.Array:
    return _spelled_heads(np.arange(_USUAL_LENGTHS), marks, limits)


def _spelled_heads(lengths: Ints, marks: tuple[int, ...], limits: tuple[int, ...]) -> pa.Array:
    size = np.searchsorted(limits, lengths, side="right")
    width = _WIDTHS[size]
    heads = (np.array(marks)[size] << (8 * width)) | lengths
    wanted = np.arange(8) >= 7 - width[:, None]
    offsets = np.concatenate([[0], np.cumsum(width + 1)]).astype(np.int32)
    data = heads.astype(">i8").view(np.uint8)[wanted.ravel()]
    return pa.Array.from_buffers(pa.binary(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
