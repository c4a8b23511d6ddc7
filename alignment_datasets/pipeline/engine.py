"""Runs a task over shards: in this process, in several, or on Ray."""

import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Literal, Protocol, TypeVar

import msgspec

from alignment_datasets.pipeline.memory import collect_seldom, give_back_memory, reuse_buffers
from alignment_datasets.records.errors import AlignmentError, UsageError


class Piece(Protocol):
    """What a worker gets at a time: a range of a file's bytes, or of a table's rows."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...


Shard = TypeVar("Shard", bound=Piece)
Result = TypeVar("Result")
Spreads = Literal["always", "asked", "ray", "never"]

#: Below this, starting processes costs more than it saves.
PARALLEL_FROM_BYTES = 16 << 20
#: A byte that is split into words costs as much as so many that are only read, so workers pay sooner.
COST_OF_WORDS = 8
MAX_DEFAULT_PROCESSES = 8


class Needs(msgspec.Struct, frozen=True):
    """What a task asks of the engine."""

    #: When it leaves this process. A user's function may keep state, so it does only when `asked`. A model
    #: uses every core by itself, so it does only on `ray`.
    spreads: Spreads = "always"
    #: For each worker on Ray.
    gpus: float = 0


class Engine(msgspec.Struct, frozen=True):
    num_proc: int | None = None
    name: str = "local"
    ray_address: str | None = None
    needs: Needs = Needs()

    def __post_init__(self) -> None:
        if self.num_proc is not None and (not isinstance(self.num_proc, int) or self.num_proc < 1):
            raise UsageError(f"num_proc must be 1 or more, not {self.num_proc!r}.")
        if self.name not in ("local", "ray"):
            raise UsageError(f'engine is "local" or "ray", not {self.name!r}.')
        if self.ray_address and self.name != "ray":
            raise UsageError('ray_address needs engine="ray" (--engine ray).')

    def meeting(self, needs: Needs) -> "Engine":
        is_asked = needs.spreads == "asked" and self.num_proc is not None
        if needs.spreads == "always" or is_asked or (self.name == "ray" and needs.spreads != "never"):
            return msgspec.structs.replace(self, needs=needs)
        return Engine(1)

    def processes(self, shards: Sequence[Piece]) -> int:
        if multiprocessing.current_process().daemon:  # Such as a DataLoader's worker; it may start none.
            return 1
        if self.num_proc is not None:
            return min(self.num_proc, len(shards))
        # Elsewhere than on Linux, a new process runs the user's script again unless it has a main guard.
        if sys.platform != "linux":
            return 1
        if sum(shard.size for shard in shards) < PARALLEL_FROM_BYTES:
            return 1
        return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_PROCESSES, len(shards))

    def map(
        self, task: Callable[[int, Shard], Result], shards: Sequence[Shard], title: str
    ) -> Generator[Result, None, None]:
        """`task(index, shard)` for each shard, in order, with a progress bar on a terminal."""
        from tqdm import tqdm

        total = sum(shard.size for shard in shards)
        with tqdm(total=total, desc=title, unit="B", unit_scale=True, disable=None, leave=False) as bar:
            for shard, result in zip(shards, self._results(task, shards), strict=True):
                bar.update(shard.size)
                yield result

    def _results(self, task: Callable[[int, Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
        if self.name == "ray":
            from alignment_datasets.pipeline.ray_engine import results

            yield from results(task, shards, self)
            return
        processes = self.processes(shards)
        if processes == 1:
            yield from map(task, range(len(shards)), shards)
            return
        give_back_memory()
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
        pool = ProcessPoolExecutor(processes, context, initializer=_start_worker, initargs=(task,))
        try:
            yield from pool.map(_work, range(len(shards)), shards)
        except BrokenProcessPool:
            raise AlignmentError("A worker process was killed, perhaps for memory. Try num_proc=1.") from None
        finally:
            pool.shutdown(cancel_futures=True)


def engine_of(num_proc: int | None, name: str | None, ray_address: str | None) -> Engine:
    """From a verb's keywords, in which an address is enough to ask for Ray."""
    return Engine(num_proc, name or ("ray" if ray_address else "local"), ray_address)


#: In a worker: its task, which may hold a whole dataset, and so is not sent again with each shard.
_task: list[Callable[[int, Any], Any]] = []


def _work(index: int, shard: Piece) -> Any:
    return _task[-1](index, shard)


def _start_worker(task: Callable[[int, Any], Any]) -> None:
    _task.append(task)
    gc.freeze()  # Keeps the collector off the parent's pages.
    collect_seldom()
    reuse_buffers()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A killed parent can't stop its workers, which would wait for ever with its stdout and locks open."""
    parent, started_by = multiprocessing.parent_process(), os.getppid()
    assert parent is not None
    # Any later fork of the parent holds open the pipe that `is_alive` watches, so the id is watched too.
    while parent.is_alive() and os.getppid() == started_by:
        parent.join(0.5)
    os._exit(1)
