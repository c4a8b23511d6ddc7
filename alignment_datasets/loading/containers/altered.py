"""Rows that JSON values can't hold as they were written: a key that stands twice, or NaN."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import rapidjson

from alignment_datasets.loading.containers.decoder import LENIENT
from alignment_datasets.records import exact_json
from alignment_datasets.records.problems import Fault

#: A record's line, its text, and its value or the Fault that kept it from having one.
Frame = tuple[int, bytes, Any]

REPEATED_KEY, NAN_AS_NULL = "repeated-key", "nan-as-null"
_CHUNK_BYTES = 128 << 10
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


class Altered(bytes):
    """A row's text, with how its value differs from it."""

    repeated_keys: tuple[str, ...] = ()
    has_nan = False

    @property
    def changes(self) -> list[str]:
        return [REPEATED_KEY] * bool(self.repeated_keys) + [NAN_AS_NULL] * self.has_nan

    @property
    def warnings(self) -> list[Fault]:
        message = "stands twice in one object, and only its last value is read. Remove or rename one."
        return [Fault(REPEATED_KEY, key, message) for key in self.repeated_keys]


class _Members(list[tuple[str, Any]]):
    """An object with every one of its keys."""


class _MemberDecoder(rapidjson.Decoder):
    def start_object(self) -> _Members:
        return _Members()


_members_of = _MemberDecoder(parse_mode=LENIENT, number_mode=rapidjson.NM_NAN)


def examined(text: bytes) -> Altered:
    """Parses the text a second time, so it is for the few rows that may be altered."""
    found = Altered(text)
    with suppress(ValueError, RecursionError):
        value = _members_of(text.decode())
        found.repeated_keys, found.has_nan = tuple(dict.fromkeys(_repeated(value, ""))), holds_nan(value)
    return found


def _repeated(value: Any, path: str) -> Iterator[str]:
    if type(value) is _Members:
        seen = set()
        for key, item in value:
            inner = f"{path}.{key}" if path else key
            if key in seen:
                yield inner
            seen.add(key)
            yield from _repeated(item, inner)
    elif type(value) is list:
        for index, item in enumerate(value):
            yield from _repeated(item, f"{path}[{index}]")


def holds_nan(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isnan(value)


def with_repeated_keys(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The decoder drops a repeated key unseen, which leaves the text with more colons than the value has."""
    return chain.from_iterable(map(_marked, _chunks(frames)))


def _chunks(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    chunk, room = [], _CHUNK_BYTES
    for frame in frames:
        chunk.append(frame)
        if (room := room - len(frame[1])) <= 0:
            yield chunk
            chunk, room = [], _CHUNK_BYTES
    yield chunk


def _marked(chunk: list[Frame]) -> list[Frame]:
    read = [frame for frame in chunk if type(frame[2]) is not Fault]
    if not _may_repeat(b"".join([frame[1] for frame in read]), [frame[2] for frame in read]):
        return chunk
    return [
        (line, examined(text) if type(value) is not Fault and _may_repeat(text, value) else text, value)
        for line, text, value in chunk
    ]


def _may_repeat(text: bytes, value: Any) -> bool:
    """The value is written again, so that Python need not walk it. An escaped colon spoils the count."""
    return _colons(text) != _colons(exact_json.encode(value)) or bool(_ESCAPED_COLON.search(text))


def _colons(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")))
