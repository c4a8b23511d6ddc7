"""A recipe's sources: loaded, narrowed to the rows asked for, and gathered by table."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import replace as replace_field
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from msgspec.structs import replace

from alignment_datasets import api
from alignment_datasets.cleaning.edits import REASONS
from alignment_datasets.cleaning.erased import DropErased
from alignment_datasets.cleaning.listed_steps import check_steps, warn_of_idle_steps
from alignment_datasets.cleaning.mended_rows import Mended, load_mended
from alignment_datasets.cleaning.pseudonyms import Pseudonymiser
from alignment_datasets.cleaning.sample import TakeSample
from alignment_datasets.cleaning.where import Where
from alignment_datasets.exports.first_places import FirstPlaces
from alignment_datasets.loading.builder import RecordsBuilder
from alignment_datasets.loading.options import ReadOptions
from alignment_datasets.pipeline.batches import merged_schema
from alignment_datasets.pipeline.runner import Run
from alignment_datasets.pipeline.step import Step
from alignment_datasets.records.errors import UsageError, ValidationError
from alignment_datasets.records.features import table_of
from alignment_datasets.records.tables import RECORD_TYPES, TableName
from alignment_datasets.records.tally import logger
from alignment_datasets.release.building.account import Account
from alignment_datasets.release.building.inputs import data_files, described, not_data, recipe_edits
from alignment_datasets.release.building.invalid_rows import ErasedInvalidRows
from alignment_datasets.release.building.own_steps import own_steps, through_recipe_steps
from alignment_datasets.release.building.shared_ids import warn_of_shared_ids
from alignment_datasets.release.building.staging import Part, end_to_end
from alignment_datasets.release.recipes.recipe import Recipe, Source
from alignment_datasets.release.recipes.request import Request
from alignment_datasets.stored.edits import Edits
from alignment_datasets.stored.manifest import SourceRead
from alignment_datasets.stored.tombstones import Tombstones, read_tombstones


@dataclass(frozen=True)
class Loaded:
    source: Source
    builder: RecordsBuilder
    dataset: Dataset
    read: SourceRead
    #: All the recipe's edits, and what they made of this source's invalid rows.
    edits: Edits
    mended: Mended


def open_source(
    source: Source, *, avoid: Collection[Path] = (), data: Any = None, **loading: Any
) -> RecordsBuilder:
    """The builder of all of a source's rows, named as a build names them. `data` stands in for its files."""
    files = data_files(source, avoid, loading.get("storage_options")) if data is None else data
    options: dict[str, Any] = {"on_error": source.on_error, **_options(source), **loading}
    return api.load_builder(files, source.format, **options)


def _options(source: Source) -> dict[str, Any]:
    options = {name: getattr(source, name) for name in ReadOptions.__struct_fields__}
    return options | {"source": source.name or source.source}


def with_one_table_a_source(request: Request, target: Path, loading: dict[str, Any]) -> Request:
    """Without a recipe, a folder or pattern that holds several tables becomes a source for each file."""
    if not request.is_bare or request.data:
        return request
    sources: list[Source] = []
    for source in request.recipe.sources:
        storage = loading.get("storage_options")
        files = data_files(source, not_data(request.recipe, target), storage)
        found = api.plan(
            files, source.format, one_table=False, storage_options=storage, **_options(source)
        ).sources
        is_mixed = len({format.table for _, format in found}) > 1
        sources += [replace(source, path=(item.url,)) for item, _ in found] if is_mixed else [source]
    return replace_field(request, recipe=replace(request.recipe, sources=tuple(sources)))


def load_sources(request: Request, target: Path, loading: dict[str, Any]) -> list[Loaded]:
    """Load every source, so that one error lists the invalid rows of them all."""
    check_steps(
        [*(entry for source in request.recipe.sources for entry in source.steps), *request.recipe.steps]
    )
    avoid = not_data(request.recipe, target)
    builders = []
    for place, source in enumerate(request.recipe.sources):
        with _naming(source, request):
            builders.append(open_source(source, avoid=avoid, data=request.data.get(place), **loading))
    loaded, problems = [], []
    edits, tombstones = recipe_edits(request.recipe), read_tombstones(request.recipe.tombstones)
    for source, builder in zip(request.recipe.sources, builders, strict=True):
        try:
            with _naming(source, request):
                mended = load_source(source, builder, edits, tombstones)
        except ValidationError as error:
            problems += error.problems
            continue
        read = SourceRead(
            name=source.label,
            format=builder.report.format,
            table=table_of(mended.dataset),
            rows=builder.report.rows,
            inputs=[described(item) for item in builder.inputs if item.data is None],
        )
        loaded.append(Loaded(source, builder, mended.dataset, read, edits, mended))
    if problems:
        raise ValidationError(problems)
    _warn_of_shared_names(loaded)
    for each in loaded:
        warn_of_idle_steps(each.source.steps, [each.read.table], f"source {each.read.name}")
    warn_of_idle_steps(request.recipe.steps, {each.read.table for each in loaded}, "the recipe")
    return loaded


def load_source(source: Source, builder: RecordsBuilder, edits: Edits, tombstones: Tombstones) -> Mended:
    """With its mended rows. One that was erased stays out, whatever its edit has left of its names."""
    name = source.name or source.source
    return load_mended(builder, edits, name, ErasedInvalidRows(builder, name, tombstones))


@contextmanager
def _naming(source: Source, request: Request) -> Iterator[None]:
    """The loader's advice is about options, and in a recipe each source has its own."""
    try:
        yield
    except UsageError as error:
        if request.is_bare and len(request.recipe.sources) == 1:
            raise
        raise UsageError(f"source {source.label}: {error}") from None


def _warn_of_shared_names(loaded: Sequence[Loaded]) -> None:
    unnamed = (each for each in loaded if not (each.source.name or each.source.source))
    files = {(item.stem, item.url) for each in unnamed for item in each.builder.inputs if item.url}
    for stem, count in sorted(Counter(stem for stem, _ in files).items()):
        if count > 1:
            logger.warning(
                "%s files give their rows the source %r, so lineage can't tell equal ids in them apart. "
                "Give each a source with its own `name`.",
                count,
                stem,
            )


def stage_sources(
    loaded: Sequence[Loaded],
    recipe: Recipe,
    pseudonymiser: Pseudonymiser | None,
    scratch: Path,
    account: Account,
) -> dict[TableName, Part]:
    tombstones = read_tombstones(recipe.tombstones)
    taken, changes = [], []
    for each in loaded:
        of = f"source {each.read.name}"
        account.count(of, each.mended.tally)
        dataset = FirstPlaces(each.builder.inputs).restored(each.dataset, scratch)
        run = Run(dataset, scratch).through(_steps(each, tombstones, None if recipe.steps else pseudonymiser))
        account.record(of, run)
        taken.append(run.dataset)
        changes.append(run.changes({row: [REASONS["mend"]] for row in each.mended.rows}))
    warn_of_shared_ids(taken)

    parts = {}
    for table in RECORD_TYPES:
        places = [
            place for place, each in enumerate(loaded) if each.read.table == table and len(taken[place])
        ]
        # Of a set of repeats the first stays, and that should be the one in a held-out split.
        places.sort(key=lambda place: {None: 2, "train": 1}.get(loaded[place].source.split, 0))
        if places:
            schema = merged_schema([taken[place].features.arrow_schema for place in places])
            rows = end_to_end(scratch, [taken[place] for place in places], schema, f"Gathering {table} rows")
            source = np.repeat(places, [len(taken[place]) for place in places])
            starts = accumulate((len(taken[place]) for place in places), initial=0)
            changed = {
                start + row: reasons
                for place, start in zip(places, starts, strict=False)
                for row, reasons in changes[place].items()
            }
            parts[table] = Part(rows, source, changes=changed)
    if recipe.steps:
        return through_recipe_steps(parts, recipe, tombstones, pseudonymiser, scratch, account)
    return parts


def _steps(loaded: Loaded, tombstones: Tombstones, pseudonymiser: Pseudonymiser | None) -> Iterator[Step]:
    """Filter, sample, then erase: in that order an erasure changes no other row's place in the sample."""
    source = loaded.source
    if source.where:
        yield Where(source.where, source.label)
    if source.sample:
        yield TakeSample(source.sample, f"source {source.label}")
    if tombstones:
        yield DropErased(tombstones.through(loaded.builder.former_records()))
    yield from own_steps(source.steps, table_of(loaded.dataset), f"source {source.label}", tombstones)
    if pseudonymiser:
        yield pseudonymiser
