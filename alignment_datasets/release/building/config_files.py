"""One config's files. A first pass learns which rows and message fields it has, and a second writes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from msgspec import structs
from numpy.typing import NDArray

from alignment_datasets.adapters import images
from alignment_datasets.adapters.batch import Adapt
from alignment_datasets.adapters.unfit_rows import ADVICE
from alignment_datasets.pipeline.batch_digest import batch_digest
from alignment_datasets.pipeline.batches import batch_rows, conformed, merged_schema
from alignment_datasets.pipeline.parallel import Batches
from alignment_datasets.pipeline.step import Counts
from alignment_datasets.records.arrow import from_array
from alignment_datasets.records.digests import digest
from alignment_datasets.records.features import batch_at
from alignment_datasets.records.images import IMAGES, has_images, image_counts
from alignment_datasets.records.list_columns import Indices, Mask
from alignment_datasets.records.pruning import prune_messages, used_message_fields
from alignment_datasets.records.schemas import HISTORY_COLUMNS, holds_json
from alignment_datasets.records.tables import TableName
from alignment_datasets.records.tally import Tally, logger
from alignment_datasets.records.text_arguments import calls_type, with_text_arguments
from alignment_datasets.records.typed_parts import with_parts
from alignment_datasets.release.building.adapting import (
    Adapted,
    Feed,
    Origins,
    adapt_rows,
    feeds_of,
    map_together,
)
from alignment_datasets.release.building.configs import ConfigPlan
from alignment_datasets.release.building.data_files import ConfigRows, SplitRows
from alignment_datasets.release.building.staging import Part
from alignment_datasets.stored.lineage import GROUP_ROWS, LINKS


@dataclass(frozen=True)
class Survey:
    plan: ConfigPlan
    schema: pa.Schema
    message_fields: set[str]
    feeds: list[Feed]
    origins: Origins
    #: For each adapted row, in order, the first one that is equal to it: mostly itself.
    first: Indices
    #: The rows of each table that lead to a row of this config, and why the others don't.
    reached: dict[TableName, Mask]
    left_out: dict[tuple[TableName, str], Indices]
    tallies: list[Tally]
    #: A digest of all the adapted rows.
    content: bytes


class _Surveyed(NamedTuple):
    #: Without its rows.
    adapted: Adapted
    message_fields: set[str]
    shows_images: bool
    digests: bytes
    content: bytes


def _finds_repeats(plan: ConfigPlan, keep_repeats: bool) -> bool:
    return plan.can_repeat and not keep_repeats


def _surveyed(keep_repeats: bool, feed: Feed, batches: Batches) -> list[_Surveyed]:
    find_repeats = _finds_repeats(feed.plan, keep_repeats)
    return [
        _Surveyed(
            batch._replace(made=structs.replace(batch.made, table=pa.table({}))),
            used_message_fields(batch.made.table),
            bool(image_counts(batch.made.table).any()),
            _digests(batch.made.table) if find_repeats else b"",
            batch_digest(batch.made.table),
        )
        for batch in feed.adapted(batches)
    ]


def surveys_of(
    plans: Sequence[ConfigPlan], parts: Mapping[TableName, Part], *, keep_repeats: bool
) -> Iterator[Survey]:
    feeds = [feeds_of(plan, parts) for plan in plans]
    ranges = map_together(partial(_surveyed, keep_repeats), list(chain.from_iterable(feeds)))
    for plan, own in zip(plans, feeds, strict=True):
        batches = (batch for feed in own for some in ranges[feed] for batch in some)
        yield _survey(plan, parts, own, batches, _finds_repeats(plan, keep_repeats))


def _survey(
    plan: ConfigPlan,
    parts: Mapping[TableName, Part],
    feeds: list[Feed],
    batches: Iterator[_Surveyed],
    find_repeats: bool,
) -> Survey:
    counts, fields, digests = Counts(), set[str](), bytearray()
    reached = {table: np.zeros(len(parts[table].dataset), bool) for table in plan.tables}
    left_out: dict[tuple[TableName, str], list[int]] = {}
    shows_images = False
    behind, content = [np.zeros((2, 0), np.int64)], xxhash.xxh3_128()
    for some in batches:
        place, rows, adapted = some.adapted
        table, source_rows = plan.tables[place], rows[adapted.made_from]
        counts.add(len(rows), adapted)
        reached[table][source_rows] = True
        behind.append(np.stack([np.full(len(source_rows), place), source_rows]))
        for verdict in adapted.removed:
            left_out.setdefault((table, verdict.reason), []).append(rows[verdict.row])
        fields |= some.message_fields
        shows_images |= some.shows_images
        digests += some.digests
        content.update(some.content)
    origins = Origins(*np.hstack(behind))

    tallies = [counts.tally(Adapt.name)]
    total = tallies[0].rows_out
    first = np.arange(total)
    if find_repeats:
        # Equal rows of two splits are no repeats.
        splits = _split_codes(origins, plan, parts)[1]
        keys = np.hstack([np.frombuffer(digests, np.uint8).reshape(-1, 16), splits[:, None]])
        _, firsts, inverse = np.unique(keys.view("V17").ravel(), return_index=True, return_inverse=True)
        first = firsts[inverse]
        tallies.append(Tally("repeats", total, len(firsts), {"duplicate": total - len(firsts)}))
    schema = merged_schema(
        [adapt_rows(parts[t].dataset.data.table[:0], plan).table.schema for t in plan.tables]
    )
    if has_images(schema) and not shows_images:
        schema = schema.remove(schema.get_field_index(IMAGES))
    if plan.trainer and (total or plan.required):
        images.advise(tallies[0], plan.trainer, plan.options)
        for note in sorted(ADVICE.keys() & tallies[0].notes.keys()):
            logger.warning("config %s: %s", plan.name, ADVICE[note])
    reasons = {key: np.array(rows, np.int64) for key, rows in left_out.items()}
    if plan.text_arguments:
        _warn_of_json(plan.name, schema)
    return Survey(plan, schema, fields, feeds, origins, first, reached, reasons, tallies, content.digest())


def _warn_of_json(config: str, schema: pa.Schema) -> None:
    for field in schema:
        if holds_json(field.type) and calls_type(field) is None:
            logger.warning(
                "A `datasets` before 4.7 can't read the config %s: %s holds JSON.", config, field.name
            )


def _split_codes(
    origins: Origins, plan: ConfigPlan, parts: Mapping[TableName, Part]
) -> tuple[list[str], NDArray[np.uint8]]:
    """The names of the splits, and the place in them of each adapted row's."""
    names = sorted({name for table in plan.tables for name in parts[table].splits}, key=split_order)
    codes = [np.zeros(len(parts[table].dataset), np.uint8) for table in plan.tables]
    for own, table in zip(codes, plan.tables, strict=True):
        for name, rows in parts[table].splits.items():
            own[rows] = names.index(name)
    return names, origins.values(codes)


def config_rows(
    found: Survey, parts: Mapping[TableName, Part], keys: Mapping[TableName, Indices]
) -> ConfigRows:
    """Each split's rows in the order of the tables, without repeats."""
    names, codes = _split_codes(found.origins, found.plan, parts)
    is_new = found.first == np.arange(len(found.first))
    members = {name: np.flatnonzero(is_new & (codes == code)) for code, name in enumerate(names)}
    schema = published_schema(found, found.message_fields)
    manner = (found.content, found.plan.trainer is None, found.plan.text_arguments, bytes(schema.serialize()))
    splits = [
        SplitRows(name, len(own), partial(_between, found, own), (*manner, xxhash.xxh3_128_digest(own.data)))
        for name, own in members.items()
        if len(own)
    ]

    def links(ids: Mapping[str, pa.Array]) -> Iterator[pa.Table]:
        """A repeat points at the row that was kept."""
        numbers = np.zeros(len(codes), np.int64)
        for own in members.values():
            numbers[own] = np.arange(len(own))
        starts = np.cumsum([0, *map(len, members.values())])
        every_id = pa.concat_arrays([ids[split.name] for split in splits])
        key = found.origins.values([keys[table] for table in found.plan.tables])
        for start in range(0, len(codes), GROUP_ROWS):
            here = slice(start, start + GROUP_ROWS)
            code, number = codes[here], numbers[found.first[here]]
            config, split = pa.repeat(found.plan.name, len(code)), pa.array(names).take(code)
            own_ids = every_id.take(starts[code] + number).cast(pa.string())
            yield pa.table([key[here], config, split, number, own_ids, ~is_new[here]], schema=LINKS)

    return ConfigRows(found.plan.name, schema, splits, links)


def _between(found: Survey, members: Indices, start: int, stop: int) -> Iterator[pa.Table]:
    members = members[start:stop]
    for feed in found.feeds:
        if not len(rows := found.origins.row[members[found.origins.table[members] == feed.table]]):
            continue
        wanted, step = np.zeros(len(feed.dataset), bool), batch_rows(feed.dataset)
        wanted[rows] = True
        batches = ((at, batch_at(feed.dataset, at, step)) for at in range(rows[0], rows[-1] + 1, step))
        for adapted in replace(feed, wanted=wanted).adapted(batches):
            positions = found.origins.positions(adapted)
            is_member = members.take(np.searchsorted(members, positions), mode="clip") == positions
            batch = as_published(adapted.made.table, found, found.message_fields)
            yield batch if is_member.all() else batch.filter(is_member)


def published_schema(found: Survey, message_fields: set[str]) -> pa.Schema:
    return as_published(pa.Table.from_batches([], found.schema), found, message_fields).schema


def as_published(batch: pa.Table, found: Survey, message_fields: set[str]) -> pa.Table:
    batch = conformed(batch, found.schema)
    if found.plan.trainer is not None:
        batch = with_parts(prune_messages(batch, message_fields))
    return with_text_arguments(batch) if found.plan.text_arguments else batch


def split_order(name: str) -> tuple[int, str]:
    return {"train": 0, "validation": 1, "test": 3}.get(name, 2), name


def _digests(table: pa.Table) -> bytes:
    names = [name for name in table.column_names if name not in HISTORY_COLUMNS]
    rows = zip(*(from_array(table[name]) for name in names), strict=True)
    # A config may draw on tables with different kept columns, which are null in one another's rows.
    return b"".join(
        digest({name: value for name, value in zip(names, values, strict=True) if value is not None})
        for values in rows
    )
