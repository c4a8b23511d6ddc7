"""Settings of the garbage collector and the allocators."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def collect_seldom() -> None:
    """For a process of our own. Imports and batches make many objects, and next to no garbage in cycles."""
    gc.set_threshold(100_000)


def reuse_buffers() -> None:
    """For a worker. Otherwise each batch's buffers go back to the system, and are paged in again."""
    _glibc("mallopt", _M_MMAP_THRESHOLD, 16 << 20)
    _glibc("mallopt", _M_TRIM_THRESHOLD, 64 << 20)


def give_back_memory() -> None:
    """The allocators keep what earlier stages have freed, and a worker or the next stage adds to it."""
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    _glibc("malloc_trim", 0)


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
