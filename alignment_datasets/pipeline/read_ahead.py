"""Making the next table in a thread: Arrow frees the interpreter, so one process can use two cores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa


def read_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The next table is made while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = thread.submit(next, tables, None)
            yield table
