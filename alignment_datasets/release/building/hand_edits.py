"""The recipe's edits, within a build: after its steps, and before `clean`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset
from msgspec import structs

from alignment_datasets.cleaning.edits import REASONS
from alignment_datasets.cleaning.erased import DropErased
from alignment_datasets.cleaning.request import Cleaning
from alignment_datasets.cleaning.steps import redaction
from alignment_datasets.pipeline.batches import stage, take, walk
from alignment_datasets.pipeline.changed_rows import with_rows
from alignment_datasets.pipeline.runner import Run
from alignment_datasets.records.arrow import from_arrow
from alignment_datasets.records.identity import opening_prompt
from alignment_datasets.records.message import Messages
from alignment_datasets.records.spec import spec_of
from alignment_datasets.records.tables import TableName
from alignment_datasets.release.building.account import Account
from alignment_datasets.release.building.staging import Part, without_gaps
from alignment_datasets.splitting.columns import opening_prompts
from alignment_datasets.stored.tombstones import Tombstones

#: As a part of the rows. More could make the copies that are left of one prompt look like a template.
FEW_DROPPED = 0.001
#: By source and id, the opening that a row had before its prompt was edited.
Openings = dict[tuple[str, str], Messages]


def edit_parts(
    parts: Mapping[TableName, Part],
    cleaning: Cleaning,
    tombstones: Tombstones,
    scratch: Path,
    account: Account,
) -> tuple[dict[TableName, Part], dict[TableName, Openings]]:
    """The edited rows, and what the split needs to know of them."""
    editing = cleaning.editing
    if editing is None or not any(edit.id for edit in editing.edits.lines):
        return dict(parts), {}
    # An edit may have typed an erased conversation into another row.
    rewritten = frozenset(edit.id for edit in editing.edits.lines if edit.id and edit.values)
    steps = [editing, *([DropErased(tombstones, among=rewritten)] if tombstones and rewritten else [])]
    result, openings = {}, {}
    for table, part in parts.items():
        run = Run(part.dataset, scratch).through(steps)
        account.record(f"table {table}", run)
        if len(dataset := run.dataset):
            dataset = without_gaps(dataset, scratch)
            changes = run.changes(part.changes)
            dropped = _dropped_prompts(part.dataset, run, cleaning)
            result[table] = Part(dataset, part.source[run.rows], changes=changes, dropped_prompts=dropped)
            if found := _former_openings(part.dataset, run, cleaning):
                openings[table] = found
    return result, openings


def _dropped_prompts(before: Dataset, run: Run, cleaning: Cleaning) -> list[str]:
    rows = [entry["row"] for entry in run.removed.entries() if entry["reason"] == REASONS["drop"]]
    if not rows or len(rows) > FEW_DROPPED * len(before):
        return []
    return opening_prompts(_as_published(take(before, np.array(rows), before.column_names), cleaning))


def _as_published(rows: pa.Table, cleaning: Cleaning) -> pa.Table:
    """As the split sees them."""
    for step in redaction.steps(cleaning):
        rows = step.apply(rows).table
    return rows


def _former_openings(before: Dataset, run: Run, cleaning: Cleaning) -> Openings:
    rows = np.array([row for row, why in run.changes().items() if REASONS["edit"] in why], np.int64)
    if not len(rows):
        return {}
    old, new = take(before, run.rows[rows], before.column_names), take(run.dataset, rows, before.column_names)
    old, new = _as_published(old, cleaning), _as_published(new, cleaning)
    return {
        (was.source, was.id): was.parts()[0][1]
        for was, now in zip(from_arrow(old), from_arrow(new), strict=True)
        if opening_prompt(was.parts()[0][1]) != opening_prompt(now.parts()[0][1])
    }


def with_openings(dataset: Dataset, openings: Openings, scratch: Path) -> Dataset:
    """The rows with the prompts that they had before the edits."""
    schema = dataset.features.arrow_schema
    name, ids = spec_of(schema).opening, pa.array([id for _, id in openings], pa.string())

    def tables() -> Iterator[pa.Table]:
        for _, batch in walk(dataset):
            rows = np.flatnonzero(pc.is_in(batch["id"], ids).to_numpy())
            records = {
                row: structs.replace(record, **{name: openings[record.source, record.id]})
                for row, record in zip(rows.tolist(), from_arrow(batch.take(rows)), strict=True)
                if (record.source, record.id) in openings
            }
            yield with_rows(batch, records)

    return stage(scratch, schema, tables()) if openings else dataset
