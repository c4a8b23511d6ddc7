"""The data and lineage files of a release."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignment_datasets.records.errors import DataError
from alignment_datasets.records.list_columns import Indices, Mask
from alignment_datasets.records.tables import TableName
from alignment_datasets.records.tally import logger
from alignment_datasets.release.building.account import Account
from alignment_datasets.release.building.config_files import Survey, config_rows, surveys_of
from alignment_datasets.release.building.configs import ConfigPlan
from alignment_datasets.release.building.data_files import Sizes, sizes_of, write_files
from alignment_datasets.release.building.lineage_rows import write_rows
from alignment_datasets.release.building.staging import Part
from alignment_datasets.release.mix.files import mixture_rows
from alignment_datasets.release.mix.mixture import Mixture, after_mixing, compose
from alignment_datasets.stored.lineage import GROUP_ROWS, LEDGER_FILE, LINKS, LINKS_FILE, ROWS_FILE
from alignment_datasets.stored.manifest import Config, File, describe_file, digest_of
from alignment_datasets.stored.parquet import ParquetSink

#: Reasons that only say that a pair belongs in the other config.
_ROUTING = ("single-turn", "trajectory")


@dataclass(frozen=True)
class Contents:
    """Which rows the release will hold."""

    #: Of the configs that have rows.
    surveys: list[Survey]
    #: By config, for those that are mixed or counted.
    mixtures: dict[str, Mixture]
    published: dict[TableName, Mask]


def choose_contents(
    plans: Sequence[ConfigPlan],
    parts: Mapping[TableName, Part],
    account: Account,
    *,
    keep_repeats: bool,
    count_all: bool = False,
) -> Contents:
    """With `count_all`, each config's sources are counted even if it has no `mix` and no model."""
    surveys, mixtures = [], {}
    for found in surveys_of(plans, parts, keep_repeats=keep_repeats):
        plan = found.plan
        if plan.required and not len(found.first):
            raise DataError(
                f"The config {plan.name} would be empty ({found.tallies[0]}). "
                "Take it out of `configs`, or change its options."
            )
        if len(found.first) and (count_all or plan.mix or (plan.model and plan.trainer)):
            mixtures[plan.name] = compose(found, parts)
            found = after_mixing(found, mixtures[plan.name]) if plan.mix else found
        surveys.append(found)
        for tally in found.tallies if len(found.first) else ():
            account.count(f"config {plan.name}", tally)
    published = {table: _published(table, part, surveys, account) for table, part in parts.items()}
    surveys = [found for found in surveys if len(found.first)]
    account.require_rows(bool(surveys))
    return Contents(surveys, mixtures, published)


def write_contents(
    plans: Sequence[ConfigPlan],
    parts: Mapping[TableName, Part],
    folder: Path,
    scratch: Path,
    account: Account,
    *,
    keep_repeats: bool,
) -> tuple[dict[str, Config], list[File]]:
    contents = choose_contents(plans, parts, account, keep_repeats=keep_repeats)
    keys, characters = write_rows(parts, contents.published, folder)
    by_table = {table: sizes_of(part, characters[table]) for table, part in parts.items()}
    sizes, rows = {}, []
    for found in contents.surveys:
        plan, mixture = found.plan, contents.mixtures.get(found.plan.name)
        size = sizes[plan.name] = Sizes(
            *map(min, zip(*(by_table[table] for table in plan.tables), strict=True))
        )
        rows.append(
            mixture_rows(found, mixture, keys, scratch, size.group_rows)
            if mixture and plan.mix
            else config_rows(found, parts, keys)
        )
    with ParquetSink(folder, LINKS_FILE, LINKS, GROUP_ROWS) as links:
        by_config = write_files(rows, sizes, folder, links)
    configs, files = {}, []
    for plan in (found.plan for found in contents.surveys):
        written, mixture = by_config[plan.name], contents.mixtures.get(plan.name)
        splits: Counter[str] = Counter()
        for file in written:
            splits[str(file.split)] += file.rows or 0
        composition = mixture.composition if mixture else None
        configs[plan.name] = Config(plan.trainer or "table", digest_of(written), dict(splits), composition)
        files += written
        if "train" not in splits and any(len(part.splits.get("train", ())) for part in parts.values()):
            logger.warning("The config %s has no `train` split: its rows all fell in others.", plan.name)
    return configs, [*files, *(describe_file(folder, path) for path in (ROWS_FILE, LINKS_FILE, LEDGER_FILE))]


def _published(table: TableName, part: Part, surveys: Sequence[Survey], account: Account) -> Mask:
    """The rows that some config holds. Each of the others is set aside under one reason."""
    published = np.zeros(len(part.dataset), bool)
    for found in surveys:
        published |= found.reached.get(table, False)
    waiting = part.is_assigned & ~published
    gone: dict[str, list[Indices]] = {}
    reasons = [(why, rows) for found in surveys for (of, why), rows in found.left_out.items() if of == table]
    reasons.sort(key=lambda item: (item[0] in _ROUTING, item[0]))
    for reason, rows in [*reasons, ("in-no-config", np.flatnonzero(waiting))]:
        gone.setdefault(reason, []).append(rows[waiting[rows]])
        waiting[rows] = False
    rows_in = int(part.is_assigned.sum())
    account.set_aside(
        f"table {table}",
        "publish",
        part.dataset,
        rows_in,
        {why: np.concatenate(rows) for why, rows in gone.items()},
    )
    return published
