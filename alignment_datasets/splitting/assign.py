"""One assignment of splits for all the tables of a release."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import time
from itertools import accumulate, pairwise
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from datasets import Dataset

from alignment_datasets.pipeline.fields import field_texts
from alignment_datasets.pipeline.memory import give_back_memory
from alignment_datasets.records.errors import DataError, UsageError
from alignment_datasets.records.features import batches
from alignment_datasets.records.tally import Tally
from alignment_datasets.splitting.contamination import find_contamination
from alignment_datasets.splitting.ledger import Ledger
from alignment_datasets.splitting.options import SplitOptions
from alignment_datasets.splitting.placement import CHALLENGE_COPY, FREE, REASONS, Placement
from alignment_datasets.splitting.relations import digests, relate
from alignment_datasets.splitting.report import SplitReport, largest_clusters, missed_shares, skewed_sources
from alignment_datasets.splitting.shares import deal
from alignment_datasets.splitting.strata import strata_of
from alignment_datasets.text.dates import moment
from alignment_datasets.text.similarity.words import Array

_MAX_SPLITS = 62


class Assignment(msgspec.Struct, frozen=True):
    names: list[str]
    #: For each row of each table, a position in `names`, or a negative code for why it is set aside.
    codes: dict[str, Array]
    report: SplitReport
    #: A prompt from each of `report.largest`.
    examples: list[str]
    ledger: Ledger

    def rows(self, key: str) -> dict[str, Array]:
        """For each split, the positions of its rows in one table."""
        codes = self.codes[key]
        return {name: np.flatnonzero(codes == self.names.index(name)) for name in self.report.rows}

    def set_aside(self, key: str) -> dict[str, Array]:
        """For each reason that applies, the positions of its rows in one table."""
        found = {reason: np.flatnonzero(self.codes[key] == code) for code, reason in REASONS.items()}
        return {reason: rows for reason, rows in found.items() if len(rows)}

    def tally(self, key: str | None = None) -> Tally:
        if key is None:
            total, set_aside = sum(map(len, self.codes.values())), self.report.set_aside
        else:
            total, set_aside = len(self.codes[key]), {k: len(v) for k, v in self.set_aside(key).items()}
        return Tally("split", total, total - sum(set_aside.values()), set_aside)


def assign_splits(
    tables: Mapping[str, Dataset],
    options: SplitOptions | None,
    *,
    pinned: Mapping[str, Sequence[str | None]] | None = None,
    previous: Ledger | None = None,
    keep: Ledger | None = None,
    dropped: Sequence[str] = (),
    base: Path = Path(),
    out: Path | None = None,
) -> Assignment:
    """Give each row a split or a reason to be set aside.

    `pinned` gives the split that a row's source names. Without options, free rows go to `train`.
    `keep` is a later ledger than `previous`, which places rows and is not remembered.
    For `dropped`, see `relate`.
    Challenge files are relative to `base`, and may not lie in `out`.
    """
    options = options or SplitOptions(shares={"train": 1}, by=())
    previous, pinned = previous or Ledger.empty(), pinned or {}
    ends = list(accumulate(map(len, tables.values()), initial=0))
    spans = {key: slice(*bounds) for key, bounds in zip(tables, pairwise(ends), strict=True)}
    shares = dict(sorted(options.shares.items(), key=lambda item: (-item[1], item[0])))
    given = {name for names in pinned.values() for name in names if name is not None}
    names = [*shares, *sorted({*given, *options.named_splits, *previous.names} - set(shares))]
    if len(names) > _MAX_SPLITS:
        raise UsageError(f"There are {len(names)} splits, and the limit is {_MAX_SPLITS}. Ask for fewer.")

    warnings: list[str] = []
    late = _late(tables.values(), options, warnings)
    strata = strata_of(tables, options.stratify)
    challenge = _challenge_files(options, base, out)
    relations = relate(
        tables.values(),
        options.groupings,
        threshold=options.prompt_similarity,
        model=options.embedding_model,
        dropped=dropped,
    )

    start = np.full(ends[-1], FREE)
    for key, table in tables.items():
        if key in pinned:
            start[spans[key]] = [FREE if name is None else names.index(name) for name in pinned[key]]
        if challenge:
            semantic = "semantic" in options.groupings
            matches = find_contamination(table, challenge, semantic=semantic, model=options.embedding_model)
            start[spans[key]][[match.row for match in matches]] = CHALLENGE_COPY
    placement = Placement(relations, names, keep or previous)
    placement.place(np.arange(len(start)), start)
    if (keep or previous).names and (moved := placement.keep_previous()):
        warnings.append(
            f"{moved:,} rows changed split since the previous version, as their source now names another."
        )
    if late is not None:
        placement.hold_out(late, names.index(options.after_split))
    groups = placement.follow(len(shares))

    split = placement.split
    free, bound = split == FREE, (split >= 0) & (split < len(shares))
    lots, seed = relations.keys[relations.prompt], digests("seed", [str(options.seed)])
    split[free] = deal(split, free, groups, lots, strata, list(shares.values()), seed)

    cluster = relations.clusters()
    ids = pa.chunked_array(
        [_ids(batch) for table in tables.values() for batch in batches(table)], pa.string()
    )
    largest = largest_clusters(relations, cluster, ids)
    counts = {name: int(np.count_nonzero(split == code)) for code, name in enumerate(names)}
    rows = {name: counts[name] for name in (*options.named_splits, *filter(counts.get, names))}
    reasons = {reason: int(np.count_nonzero(split == code)) for code, reason in REASONS.items()}
    if missed := missed_shares(rows, options.shares, largest, int(bound.sum())):
        warnings.append(missed)
    dealt = (start == FREE) & (split >= 0) & (split < len(shares))
    if skewed := skewed_sources(strata.sources, strata.source[dealt], split[dealt], shares):
        warnings.append(skewed)
    if crossing := placement.crossing():
        warnings.append(
            f"{crossing:,} rows have a relative in another split, and stay where their source or the "
            "previous version put them. `audit` lists related prompts under `leakage`."
        )
    set_aside = {reason: count for reason, count in reasons.items() if count}
    give_back_memory()
    return Assignment(
        names,
        {key: split[span] for key, span in spans.items()},
        SplitReport(rows, set_aside, int(cluster.max(initial=-1)) + 1, largest, warnings),
        [relations.prompts[relations.prompt[cluster == number].min()] for number in range(len(largest))],
        previous.extended(relations, split, names),
    )


def _ids(batch: pa.Table) -> pa.Array:
    return pa.array(field_texts(batch, "id", in_extra=False), pa.string())


def _values(table: Dataset, name: str) -> Iterator[str | None]:
    for batch in batches(table):
        yield from field_texts(batch, name)


def _late(tables: Iterable[Dataset], options: SplitOptions, warnings: list[str]) -> Array | None:
    """Whether each row is after the date."""
    cutoff = moment(options.after or "", bare_date_at=time.max)
    if cutoff is None:
        return None
    late, undated = [], 0
    for table in tables:
        for row, text in enumerate(_values(table, options.date_column)):
            when = None if text is None else moment(text)
            if text is not None and when is None:
                raise DataError(
                    f"Row {table[row].get('id', row)} has {options.date_column} {text[:40]!r}, which is not "
                    "a date, or doesn't show which is the day and which the month. "
                    "Write it as 2025-06-30 or 2025-06-30T12:00:00Z."
                )
            undated += when is None
            late.append(when is not None and when > cutoff)
    if late and undated == len(late):
        raise UsageError(f"No row has a date in {options.date_column!r}. Name the field with `date_column`.")
    if undated:
        warnings.append(
            f"{undated:,} rows have no {options.date_column}, and count as before {options.after}."
        )
    if not any(late):
        warnings.append(f"No row is after {options.after}.")
    return np.array(late, bool)


def _challenge_files(options: SplitOptions, base: Path, out: Path | None) -> list[str]:
    files = [name if "://" in name else str(base / name) for name in options.challenge]
    for name in files:
        if out is not None and "://" not in name and Path(name).resolve().is_relative_to(out.resolve()):
            raise UsageError(f"The challenge set {name} is inside {out}, which gets published. Move it out.")
    return files
