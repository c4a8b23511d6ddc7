"""A build whose inputs are all as they were, answered with the files that it gave before."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from alignment_datasets.cleaning.pseudonyms import Pseudonymiser
from alignment_datasets.exports.first_places import FirstPlaces
from alignment_datasets.pipeline.cache_key import file_digest, options_key
from alignment_datasets.pipeline.options import option_files
from alignment_datasets.pipeline.output import Output
from alignment_datasets.pipeline.step_cache import current_cache, log_again, noting_log
from alignment_datasets.records.datasets_internals import fingerprint_of
from alignment_datasets.release.building.account import files_beside
from alignment_datasets.release.building.sources import Loaded
from alignment_datasets.release.recipes.recipe import Recipe
from alignment_datasets.stored.folder import Release
from alignment_datasets.stored.lineage import LEDGER_FILE, LINKS_FILE, ROWS_FILE
from alignment_datasets.stored.manifest import MANIFEST, Manifest


class _Built(msgspec.Struct, frozen=True):
    """The cache has no copy of a release: only where it was put, and each file's digest."""

    folder: str
    files: dict[str, str]
    #: That of the list of removed rows beside it, if there was one.
    listing: str | None
    manifest: Manifest


def build_key(
    recipe: Recipe,
    loaded: Sequence[Loaded],
    pseudonymiser: Pseudonymiser | None,
    previous: Release | None,
    scratch: Path,
) -> list[str | bytes] | None:
    """All that decides the release. None if some of that can't be seen, or if the build has other outputs."""
    steps = [*recipe.steps, *(step for source in recipe.sources for step in source.steps)]
    if any(step.score or (step.kind in ("map", "filter") and not step.cache) for step in steps):
        return None
    if option_files(recipe, "output") or (recipe.split and "semantic" in recipe.split.groupings):
        return None
    if (settings := options_key(recipe, may_be_absent=(recipe.edits, recipe.tombstones))) is None:
        return None
    key: list[str | bytes] = ["build", settings, repr(pseudonymiser and pseudonymiser.describe())]
    for each in loaded:
        rows = FirstPlaces(each.builder.inputs).restored(each.dataset, scratch)
        key += [each.builder.hash, fingerprint_of(rows), repr(each.read)]
    for name in (MANIFEST, ROWS_FILE, LINKS_FILE, LEDGER_FILE) if previous else ():
        key.append(file_digest(previous.path / name) if previous and (previous.path / name).is_file() else "")
    return key


def built_once(
    key: list[str | bytes] | None, target: Path, output: Output, write: Callable[[], Manifest]
) -> Manifest:
    """Draft the release by `write`, unless that of this key is still whole where it was put."""
    if key is None or (cache := current_cache()) is None:
        return write()
    folder, listing = output.draft(target), output.draft(files_beside(target)[1])
    built, logged = cache.get(*key) or (None, [])
    if isinstance(built, _Built) and _copied(built, folder, listing):
        log_again(logged)
        if built.folder != os.fspath(target):
            cache.put(msgspec.structs.replace(built, folder=os.fspath(target)), logged, *key)
        return built.manifest
    with noting_log() as logged:
        manifest = write()
    names = [MANIFEST, *(file.path for file in manifest.files)]
    files = {name: file_digest(folder / name) for name in names}
    built = _Built(os.fspath(target), files, file_digest(listing) if listing.exists() else None, manifest)
    cache.put(built, logged, *key)
    return manifest


def _copied(built: _Built, folder: Path, listing: Path) -> bool:
    earlier = Path(built.folder)
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in built.files):
        return False
    copies = [(earlier / name, folder / name, digest) for name, digest in built.files.items()]
    copies += [(files_beside(earlier)[1], listing, built.listing)] if built.listing else []
    with suppress(OSError):
        if all(_copy(source, copy) == digest for source, copy, digest in copies):
            return True
    shutil.rmtree(folder)
    folder.mkdir()
    return False


def _copy(source: Path, copy: Path) -> str:
    copy.parent.mkdir(parents=True, exist_ok=True)
    return file_digest(shutil.copyfile(source, copy))
