"""One stream of bytes to several files, written by a thread while the caller makes the next."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

#: Parquet's writer hands over a page of about 1 MB, or its header, at a time.
_MOST_WAITING = 16


class _Queued(io.RawIOBase):
    def __init__(self, files: Sequence[BinaryIO], thread: ThreadPoolExecutor) -> None:
        self._files, self._thread = files, thread
        self._waiting: deque[Future[int]] = deque()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        data = bytes(data)
        self._waiting.extend(self._thread.submit(file.write, data) for file in self._files)
        self.wait(_MOST_WAITING * len(self._files))
        return len(data)

    def wait(self, left: int = 0) -> None:
        while len(self._waiting) > left:
            self._waiting.popleft().result()


@contextmanager
def writing_behind(paths: Sequence[Path]) -> Iterator[io.RawIOBase]:
    """A write that fails is raised by a later one, or at the end."""
    with ExitStack() as stack:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        files = [stack.enter_context(path.open("wb")) for path in paths]
        stream = _Queued(files, stack.enter_context(ThreadPoolExecutor(1)))
        yield stream
        stream.wait()
