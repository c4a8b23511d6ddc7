"""The recipe's `clean` and `split` sections, applied to the tables of a release."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from datasets import Dataset, concatenate_datasets

from alignment_datasets.cleaning.clean import cleaned
from alignment_datasets.cleaning.doubtful_rows import draft_review
from alignment_datasets.cleaning.request import Cleaning
from alignment_datasets.cleaning.steps import cleaning_steps
from alignment_datasets.pipeline.memory import give_back_memory
from alignment_datasets.pipeline.output import Output
from alignment_datasets.pipeline.parallel import restaged
from alignment_datasets.pipeline.runner import Run
from alignment_datasets.records.tables import TableName
from alignment_datasets.records.tally import logger
from alignment_datasets.release.building.account import Account
from alignment_datasets.release.building.staging import Part, Repeats, training_split, without_gaps
from alignment_datasets.release.recipes.recipe import Recipe
from alignment_datasets.splitting.assign import assign_splits
from alignment_datasets.splitting.ledger import Ledger
from alignment_datasets.stored.folder import Release
from alignment_datasets.stored.lineage import LEDGER_FILE

Parts = dict[TableName, Part]


def clean_parts(
    parts: Mapping[TableName, Part],
    request: Cleaning,
    scratch: Path,
    account: Account,
    output: Output | None = None,
) -> Parts:
    """The steps that come before the split. Without `output`, no file of doubtful rows is written."""
    steps = list(cleaning_steps(request, training_only=False))
    runs = {table: Run(part.dataset, scratch).through(steps) for table, part in parts.items()}
    if output and (review := request.options.review):
        draft_review(output, review, [cleaned(parts[t].dataset, run, request) for t, run in runs.items()])
    if any(_redacts_row_without_id(parts[table], run) for table, run in runs.items()):
        logger.warning(
            "Some redacted rows have no id of their own, so theirs is a digest of the text before redaction, "
            "against which a reader could test guesses at a short value. Give these rows ids in their source."
        )
    for table, run in runs.items():
        account.record(f"table {table}", run, "clean")
    return {t: _after_cleaning(parts[t], run, scratch) for t, run in runs.items() if len(run.dataset)}


def _after_cleaning(part: Part, run: Run, scratch: Path) -> Part:
    if run.dataset is part.dataset:
        return part
    repeated = [(entry["row"], entry["kept"]["row"]) for entry in run.removed.entries() if entry["kept"]]
    removed, kept = np.array(repeated, np.int64).reshape(-1, 2).T
    dataset = without_gaps(run.dataset, scratch)
    repeats = Repeats(part.dataset, removed, np.searchsorted(run.rows, kept), part.source[removed])
    changes = run.changes(part.changes)
    return replace(part, dataset=dataset, source=part.source[run.rows], repeats=repeats, changes=changes)


def with_changes(
    changes: Mapping[int, list[str]], run: Run, place: Callable[[int], int]
) -> dict[int, list[str]]:
    """The reasons for each row's changes, with those of a run. `place` finds a row of the run's input."""
    result = dict(changes)
    for entry in run.changed.entries():
        row = place(entry["row"])
        result[row] = list(dict.fromkeys([*result.get(row, ()), entry["reason"]]))
    return result


def _redacts_row_without_id(part: Part, run: Run) -> bool:
    origins = part.dataset.data["origin"]
    changes = run.changed.entries()
    return any(not origins[each["row"]]["own_id"].as_py() for each in changes if each["reason"] == "redacted")


def clean_training_rows(
    parts: Mapping[TableName, Part], request: Cleaning, scratch: Path, account: Account
) -> Parts:
    """The steps that sample or reweight, which come after the split and leave held-out rows alone."""
    steps, result = list(cleaning_steps(request, training_only=True)), dict(parts)
    training = training_split(parts.values())
    for table, part in parts.items() if steps else ():
        rows = part.splits.get(training, np.zeros(0, np.int64))
        run = Run(part.dataset.select(rows, keep_in_memory=True), scratch).through(steps)
        account.record(f"table {table}", run, "clean training rows")
        dataset, left = part.dataset, rows[run.rows]
        if len(run.changed):
            order = np.arange(len(dataset))
            order[left] = len(dataset) + np.arange(len(left))
            merged = concatenate_datasets([dataset, run.dataset]).select(order, keep_in_memory=True)
            dataset = restaged(scratch, [merged], part.schema, "Weighing")
        changes = with_changes(part.changes, run, rows.tolist().__getitem__)
        result[table] = replace(part, dataset=dataset, changes=changes, splits=part.splits | {training: left})
    return result


def split_parts(
    parts: Mapping[TableName, Part],
    recipe: Recipe,
    previous: Release | None,
    folder: Path,
    account: Account,
    unedited: Mapping[TableName, Dataset] | None = None,
) -> Parts:
    """Assign each row its split, and write the ledger by which the next version keeps them.

    `unedited` has the tables in which a prompt was edited, as they were. Rows stay where those would go.
    """
    pins = np.array([source.split for source in recipe.sources], object)
    tables: dict[str, Dataset] = {table: part.dataset for table, part in parts.items()}
    assign = partial(
        assign_splits,
        options=recipe.split,
        pinned={table: pins[part.source].tolist() for table, part in parts.items()},
        previous=Ledger.read(previous.path / LEDGER_FILE) if previous else None,
        dropped=[prompt for part in parts.values() for prompt in part.dropped_prompts],
    )
    keep = (
        assign(tables | {str(table): rows for table, rows in unedited.items()}).ledger if unedited else None
    )
    assignment = assign(tables, keep=keep)
    (folder / LEDGER_FILE).parent.mkdir(exist_ok=True)
    give_back_memory()
    assignment.ledger.write(folder / LEDGER_FILE)
    for warning in assignment.report.warnings:
        logger.warning("%s", warning)
    for table, part in parts.items():
        rows = len(part.dataset)
        account.set_aside(f"table {table}", "split", part.dataset, rows, assignment.set_aside(table))
    return {table: replace(part, splits=assignment.rows(table)) for table, part in parts.items()}
