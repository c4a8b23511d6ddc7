"""The parts of a cache key that come from our own source code, from libraries, and from options."""

import hashlib
import os
import re
import sys
from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path

import msgspec
import xxhash

from alignment_datasets.pipeline.options import option_files, walk
from alignment_datasets.pipeline.output import local_paths
from alignment_datasets.version import __version__

PACKAGE = Path(__file__).parent.parent
_IMPORTED_PART = re.compile(rb" alignment_datasets\.(\w+)")
_MODELS = ("model", "tokenizer", "embedding_model", "semantic")


@cache
def code_key(*parts: str, package: Path = PACKAGE) -> str:
    """A digest of these folders of the package, at any depth, and of every folder that they import."""
    sources: dict[str, bytes] = {}
    waiting, seen = set(parts), set[str]()
    while waiting:
        seen.add(part := waiting.pop())
        for path in (*(package / part).rglob("*.py"), *package.glob(f"{part}.py")):
            source = sources[path.relative_to(package).as_posix()] = path.read_bytes()
            waiting |= {name.decode() for name in _IMPORTED_PART.findall(source)} - seen
    digest = xxhash.xxh3_64(__version__.encode())
    for name in sorted(sources):
        digest.update(name.encode() + sources[name])
    return digest.hexdigest()


@cache
def installation_key() -> str:
    """Changes with any file of the package, with Python, and with the version of anything installed."""
    digest = xxhash.xxh3_128(sys.version.encode())
    for folder in dict.fromkeys([PACKAGE, *map(Path, import_module("alignment_datasets.builders").__path__)]):
        for path in sorted(folder.rglob("*.*")):
            if "__pycache__" not in path.parts and path.is_file():
                digest.update(os.fsencode(path.relative_to(folder)) + path.read_bytes())
    # These folders' names hold the versions, and reading each one's metadata would take a second.
    installed = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    digest.update(os.fsencode("\n".join(sorted(installed))))
    return digest.hexdigest()


def options_key(options: msgspec.Struct, may_be_absent: Collection[str | None] = ()) -> str | None:
    """The options, with the content of the files that they name.

    None if they name what could change unseen: a model, an object, or a file that is not on this machine.
    """
    if any(value and option.name in _MODELS for option, value in walk(options)):
        return None
    try:
        digest = xxhash.xxh3_128(msgspec.msgpack.encode(options))
    except (TypeError, ValueError, OverflowError):
        return None
    for name in option_files(options):
        if not (found := local_paths(name)) and name not in may_be_absent:
            return None
        for path in sorted(each for top in found for each in (top, *top.rglob("*")) if each.is_file()):
            digest.update(os.fsencode(path) + file_digest(path).encode())
    return digest.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
