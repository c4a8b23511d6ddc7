"""What a build has worked out before, found again by all that it depends on."""

import logging
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import datasets.config
import msgspec
import pyarrow as pa
import xxhash

from alignment_datasets.pipeline import cache_entry
from alignment_datasets.pipeline.batch_digest import batch_digest
from alignment_datasets.pipeline.cache_key import installation_key
from alignment_datasets.pipeline.output import File
from alignment_datasets.records.tally import Tally, logger

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Logged = list[tuple[int, str | Tally]]

FOLDER = "alignment_datasets_steps"

_chosen: ContextVar["StepCache | None"] = ContextVar("step_cache", default=None)


class StepCache(msgspec.Struct, frozen=True):
    """A file for each result. One that can't be read or written only costs time."""

    folder: Path
    installation: str

    def result(self, compute: Callable[[], Result], *key: str | bytes) -> Result:
        """`compute()`, or what it gave under this key before. What it logged then is logged again."""
        if (entry := self.get(*key)) is not None:
            log_again(entry[1])
            return entry[0]  # type: ignore[return-value]
        with noting_log() as logged:
            result = compute()
        self.put(result, logged, *key)
        return result

    def has(self, *key: str | bytes) -> bool:
        return os.path.exists(self._path(key))

    def get(self, *key: str | bytes) -> tuple[object, Logged] | None:
        with suppress(OSError, pickle.UnpicklingError):
            entry: tuple[object, Logged] = cache_entry.decode(self._path(key).read_bytes())
            return entry
        return None

    def put(self, result: object, logged: Logged, *key: str | bytes) -> None:
        path = self._path(key)
        draft = path.with_name(f"tmp-{uuid.uuid4().hex}")
        try:
            with suppress(OSError, pickle.PicklingError):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(cache_entry.encode((result, logged)))
                draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()

    def _path(self, key: tuple[str | bytes, ...]) -> Path:
        name = entry_name(self.installation, *key)
        return self.folder / name[:2] / name[2:]


def entry_name(*key: str | bytes) -> str:
    """A long key as a short one."""
    return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(list(map(_as_bytes, key))))


def _as_bytes(part: str | bytes) -> bytes:
    return part.encode(errors="surrogatepass") if isinstance(part, str) else part


def cache_root(cache_dir: File | None = None) -> Path:
    return Path(os.path.abspath(os.path.expanduser(cache_dir or datasets.config.HF_DATASETS_CACHE)))


def current_cache() -> StepCache | None:
    return _chosen.get()


@contextmanager
def using_cache(cache_dir: File | None) -> Iterator[None]:
    """Outside such a block, nothing is cached."""
    token = _chosen.set(StepCache(cache_root(cache_dir) / FOLDER, installation_key()))
    try:
        yield
    finally:
        _chosen.reset(token)


def with_cache(verb: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a verb that takes the keywords of `load`, whose `cache_dir` says where."""

    @wraps(verb)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with using_cache(cast("File | None", keywords.get("cache_dir"))):
            return verb(*arguments, **keywords)

    return run


def cached(task: Callable[[pa.Table], Result], key: str | None) -> Callable[[pa.Table], Result]:
    """The task, for any worker. `key` states all but the batch and our code that decides its result."""
    cache = current_cache()
    return task if cache is None or key is None else partial(_of_batch, cache, task, key)


def remembered(compute: Callable[[], Result], *key: str | bytes) -> Result:
    """`compute()`, from the cache if one is in use."""
    cache = current_cache()
    return compute() if cache is None else cache.result(compute, *key)


def _of_batch(cache: StepCache, task: Callable[[pa.Table], Result], key: str, batch: pa.Table) -> Result:
    return cache.result(partial(task, batch), key, batch_digest(batch))


@contextmanager
def noting_log() -> Iterator[Logged]:
    """What this thread logs meanwhile, since a warning is part of a result."""
    logged: Logged = []
    thread = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            # The command line knows a tally by its type.
            tallies = (each for each in record.args or () if isinstance(each, Tally) and record.msg == "%s")
            logged.append((record.levelno, next(tallies, record.getMessage())))
        return True

    logger.filters.insert(0, note)
    try:
        yield logged
    finally:
        logger.removeFilter(note)


def log_again(logged: Logged) -> None:
    for level, message in logged:
        logger.log(level, "%s", message)
