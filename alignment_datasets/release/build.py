"""From a recipe, files or a dataset to a release folder."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, Literal, Unpack

from msgspec.structs import replace

from alignment_datasets.auditing.hygiene.personal_fields import warn_of_personal_keys
from alignment_datasets.cleaning.pseudonyms import Pseudonymiser
from alignment_datasets.hub.fetch import fetch_release
from alignment_datasets.loading.builder import input_paths
from alignment_datasets.pipeline.data import Data
from alignment_datasets.pipeline.keywords import LoadKeywords
from alignment_datasets.pipeline.memory import give_back_memory
from alignment_datasets.pipeline.options import option_files
from alignment_datasets.pipeline.output import Output, writing
from alignment_datasets.pipeline.parallel import on_engine
from alignment_datasets.pipeline.step_cache import with_cache
from alignment_datasets.records.errors import UsageError
from alignment_datasets.release.building.account import Account, files_beside
from alignment_datasets.release.building.configs import check_configs
from alignment_datasets.release.building.contents import write_contents
from alignment_datasets.release.building.draft import carry_over, files_to_replace
from alignment_datasets.release.building.earlier_build import build_key, built_once
from alignment_datasets.release.building.gate import pass_audit
from alignment_datasets.release.building.inputs import other_inputs, settings_files
from alignment_datasets.release.building.invalid_rows import invalid_rows
from alignment_datasets.release.building.sources import Loaded, load_sources, with_one_table_a_source
from alignment_datasets.release.building.stages import Stages, pseudonymiser_of
from alignment_datasets.release.card.hub_codes import stated_languages
from alignment_datasets.release.card.render import load_template, make_card
from alignment_datasets.release.matching import match_rows
from alignment_datasets.release.recipes.public import public_recipe
from alignment_datasets.release.recipes.recipe import Recipe
from alignment_datasets.release.recipes.request import Request, read_request, take_source_keywords
from alignment_datasets.stored.folder import Release
from alignment_datasets.stored.manifest import (
    CARD,
    MANIFEST,
    Input,
    Manifest,
    Previous,
    describe_file,
    digest_of,
)
from alignment_datasets.stored.tombstones import read_tombstones
from alignment_datasets.version import __version__


@on_engine
@with_cache
def build(
    recipe: "Data | Mapping[str, Any]",
    out: str | os.PathLike[str],
    *,
    name: str | None = None,
    version: str | None = None,
    license: str | None = None,
    configs: Sequence[str] | Mapping[str, Any] | None = None,
    split: Mapping[str, Any] | None = None,
    previous: str | os.PathLike[str] | None = None,
    repo: str | None = None,
    model: str | os.PathLike[str] | None = None,
    chat_template: str | os.PathLike[str] | None = None,
    edits: str | os.PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] | None = None,
    **options: Unpack[LoadKeywords],
) -> Release:
    """Build a release in the folder `out`, which is replaced only when the new one is whole.

    `recipe` is a YAML file, its content as a dict, or anything that `ad.load` takes. The named keywords
    replace the recipe's settings. The others go to `ad.load`; those that only say how to read, such as
    `num_proc`, `engine`, `ray_address` and `cache_dir`, leave no trace in the release.
    """
    settings: dict[str, Any] = {"name": name, "version": version, "license": license, "configs": configs}
    settings |= {"split": split, "previous": previous, "repo": repo}
    settings |= {"model": model, "chat_template": chat_template, "edits": edits}
    loading: dict[str, Any] = dict(options)
    target = Path(out).resolve()
    request = checked_request(recipe, target, settings, on_error, loading)
    with writing(
        target, *files_beside(target), *option_files(request.recipe, "output"), folder=True
    ) as output:
        replaced = files_to_replace(target)
        manifest = _write_draft(with_one_table_a_source(request, target, loading), target, output, loading)
        carry_over(target, output.draft(target), replaced)
    return Release(Path(out), manifest)


def checked_request(
    recipe: Any, target: Path, settings: dict[str, Any], on_error: str | None, loading: dict[str, Any]
) -> Request:
    """All that can be refused before a row is read. `loading` is left with how to read."""
    if loading.pop("streaming", False):
        raise UsageError("A build reads its rows several times, from files on disk. Leave `streaming` out.")
    reading = take_source_keywords(loading) | {"on_error": on_error}
    request = read_request(recipe, target, _given(settings), _given(reading))
    check_configs(request.recipe)
    stated_languages(request.recipe.card.languages)
    return request


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def previous_release(recipe: Recipe, target: Path) -> Release | None:
    if recipe.previous is None:
        return None
    if Path(recipe.previous).resolve().is_relative_to(target):
        raise UsageError(
            "`previous` is the folder that this build would replace. Build each version in its own folder, "
            "or name the pushed version as org/name@tag."
        )
    if os.path.isabs(recipe.previous) and not os.path.exists(recipe.previous):
        raise UsageError(
            f"`previous` names {recipe.previous}, and there is no such folder. "
            "A version on the Hub needs its tag, as in org/name@v1.0.0."
        )
    previous = fetch_release(recipe.previous)
    if (previous.manifest.name, previous.manifest.version) == (recipe.name, recipe.version):
        raise UsageError(f"`previous` is also version {recipe.version}. Give this release a new version.")
    return previous


def _write_draft(request: Request, target: Path, output: Output, loading: dict[str, Any]) -> Manifest:
    recipe, folder = request.recipe, output.draft(target)
    folder.mkdir()
    load_template(recipe.card.template)  # A broken one is refused before any row is read.
    pseudonymiser = pseudonymiser_of(recipe)
    previous = previous_release(recipe, target)
    others = other_inputs(recipe, target)
    output.protect(settings_files(recipe))
    loaded = load_sources(request, target, loading)
    output.protect(item.url for source in loaded for item in source.builder.inputs)
    output.protect(path for data in request.data.values() for path in input_paths(data))
    output.write_lines(files_beside(target)[0], invalid_rows(loaded, read_tombstones(recipe.tombstones)))
    key = build_key(recipe, loaded, pseudonymiser, previous, output.scratch)
    write = partial(_write_release, recipe, loaded, pseudonymiser, previous, others, target, output)
    return built_once(key, target, output, write)


def _write_release(
    recipe: Recipe,
    loaded: list[Loaded],
    pseudonymiser: Pseudonymiser | None,
    previous: Release | None,
    others: list[Input],
    target: Path,
    output: Output,
) -> Manifest:
    folder, listing = output.draft(target), files_beside(target)[1]

    with output.draft(listing).open("wb") as removed:
        account = Account(removed)
        stages = Stages(recipe, loaded, pseudonymiser, output.scratch, account)
        parts = stages.cleaned(output)
        warn_of_personal_keys(part.dataset for part in parts.values())
        plans = stages.configs(parts)
        parts = stages.split(parts, previous, folder)
        audited = pass_audit(parts, recipe.audit, stages.kept) if recipe.audit else None
        configs, files = write_contents(
            plans, parts, folder, output.scratch, account, keep_repeats=not recipe.clean.duplicates
        )
    if not output.draft(listing).stat().st_size:
        output.draft(listing).unlink()

    manifest = Manifest(
        name=recipe.name,
        version=recipe.version,
        digest=digest_of(files),
        built_with={"alignment-datasets": __version__}
        | {library: installed_version(library) for library in ("datasets", "pyarrow")},
        pseudonyms=pseudonymiser.describe() if pseudonymiser else None,
        recipe=public_recipe(recipe),
        sources=[source.read for source in loaded],
        other_inputs=others,
        steps=account.steps,
        edits=account.edits,
        audit=audited,
        configs=configs,
        files=files,
    )
    if previous is not None:
        before = previous.manifest
        change = match_rows(previous, Release(folder, manifest)).counts
        manifest = replace(
            manifest, previous=Previous(before.name, before.version, before.digest), change=change
        )
    give_back_memory()
    make_card(Release(folder, manifest), recipe, load_template(recipe.card.template)).save(folder / CARD)
    manifest = replace(manifest, files=[describe_file(folder, CARD), *files])
    (folder / MANIFEST).write_bytes(manifest.encode())
    return manifest
