"""Making the next tables in a thread: Arrow frees the interpreter, so one process can use two cores."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa


def read_ahead(tables: Iterator[pa.Table], most: int = 1) -> Iterator[pa.Table]:
    """Up to `most` of the next tables are made while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, tables, None) for _ in range(most))
        while (table := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, tables, None))
            yield table
