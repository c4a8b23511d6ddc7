"""Where a large JSON file can be cut between records, so that its pieces can be read apart."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np

from alignment_datasets.loading.containers import extents

# Fixed, so that the number of processes can't change a result.
SHARD_BYTES = 4 << 20
MAX_TRIES = 8

#: An offset, and the line that it is on.
Cut = tuple[int, int]

_LINE_STARTS = np.isin(np.arange(256), list(b"{[\r\n"))
_LINE_END = re.compile(rb"[\]}][ \t\r]{0,8}\n")
_BEFORE_ELEMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[,]\s*")


def cut_lines(file: BinaryIO, see: Callable[[memoryview], None]) -> list[Cut]:
    """Cuts for one record a line, and none for any other layout. `see` is given every byte, in order."""
    blocks = cycle([bytearray(SHARD_BYTES), bytearray(SHARD_BYTES)])
    scans: list[Future[_Lines]] = []
    # No worker starts before this is done, so one block is scanned while the next is read.
    with ThreadPoolExecutor(1) as scanner:
        while size := file.readinto(block := next(blocks)):  # type: ignore[attr-defined]
            see(memoryview(block)[:size])
            if not scans or scans[-1].result().one_a_line:
                scans.append(scanner.submit(_lines_in, block, size))
    cuts: list[Cut] = []
    offset, line = 0, 1
    for found in (scan.result() for scan in scans):
        if not found.one_a_line:
            return []
        if offset and found.cut:
            cuts.append((offset + found.cut[0], line + found.cut[1]))
        offset, line = offset + found.size, line + found.breaks
    return cuts


class _Lines(NamedTuple):
    size: int
    breaks: int
    #: Otherwise a cut could fall inside a comment or an indented record.
    one_a_line: bool
    #: Where the block's first record ends, and the line breaks up to there.
    cut: Cut | None


def _lines_in(block: bytearray, size: int) -> _Lines:
    data = np.frombuffer(block, np.uint8, size)
    breaks = np.flatnonzero(data == ord("\n"))
    one_a_line = bool(_LINE_STARTS[data[breaks[breaks < size - 1] + 1]].all())
    end = _LINE_END.search(block, 0, size - 1) if one_a_line else None
    cut = (end.end(), int(breaks.searchsorted(end.end()))) if end else None
    return _Lines(size, len(breaks), one_a_line, cut)


def cut_array(file: BinaryIO) -> list[Cut]:
    """Cuts just after elements of an array, for as far as it is sound JSON."""
    block = bytearray(SHARD_BYTES)
    cuts: list[Cut] = []
    offset, line = 0, 1
    while file.readinto(block) == len(block):  # type: ignore[attr-defined]
        breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        if (end := _end_of_elements(block)) is None:
            break
        offset, line = offset + end, line + int(breaks.searchsorted(end))
        cuts.append((offset, line))
        file.seek(offset)
    return cuts


def _end_of_elements(block: bytearray) -> int | None:
    """Where one of the block's last elements ends. Parsing up to there proves that it is no inner object."""
    before = _BEFORE_ELEMENT.match(block)
    opening = before and extents.OPENING.match(block, before.end())
    if not before or not opening:
        return None
    between = re.compile(rb"\}\s*,\s*" + re.escape(opening[0]))
    ends = [match.start() + 1 for match in between.finditer(block, len(block) - len(block) // 8)]
    block[before.end() - 1] = ord("[")
    for end in ends[: -MAX_TRIES - 1 : -1]:
        block[end] = ord("]")
        with suppress(msgspec.DecodeError, RecursionError):
            extents.skip_value(memoryview(block)[before.end() - 1 : end + 1])
            return end
    return None
