"""The recipe's `audit` section: it stops a build, and gives the card its figures."""

from collections.abc import Mapping, Sequence, Set

import numpy as np

from alignment_datasets.auditing.audit import audited
from alignment_datasets.auditing.checks import require_known
from alignment_datasets.auditing.findings import SEVERITIES, Finding
from alignment_datasets.auditing.options import AuditOptions
from alignment_datasets.auditing.subject import Subject
from alignment_datasets.pipeline.batches import take
from alignment_datasets.records.errors import DataError
from alignment_datasets.records.tables import TableName
from alignment_datasets.release.building.staging import Part
from alignment_datasets.stored.manifest import Audited, Found, LengthFigures

IDS_SHOWN = 5


def pass_audit(
    parts: Mapping[TableName, Part], options: AuditOptions, kept: Set[tuple[str, str]] = frozenset()
) -> list[Audited]:
    """Audit each table. What is returned gets published, so it holds counts and no evidence.

    `kept` has the source and id of each row that a person has chosen to keep.
    """
    require_known([*options.only, *options.ignore])
    results, failures = [], []
    for table, part in parts.items():
        splits = {name: part.dataset.select(rows) for name, rows in part.splits.items() if len(rows)}
        if not splits:
            continue
        report = audited(splits, options, Subject(splits, {}, {}), part.dropped_prompts)
        for finding in report.failures():
            if kept and _is_overruled(finding, part, kept):
                continue
            more = ", ..." if len(finding.ids) > IDS_SHOWN else ""
            rows = f" Rows: {', '.join(finding.ids[:IDS_SHOWN])}{more}" if finding.ids else ""
            failures.append(f"{table} rows: {finding.message}{rows} [{finding.code}]")
        length = next(
            (
                LengthFigures(b.pairs, b.chosen_longer, b.rejected_longer, b.accuracy, b.interval)
                for b in report.length
            ),
            None,
        )
        results.append(Audited(table, report.rows, _by_code(report.findings), length))
    if failures:
        remedy = (
            "Correct the rows, remove them under `clean`, "
            "or accept a finding with `audit.ignore` or `audit.fail_on`."
        )
        raise DataError("\n".join(["The audit stopped the build:", *failures, remedy]))
    return results


def _is_overruled(finding: Finding, part: Part, kept: Set[tuple[str, str]]) -> bool:
    """Leakage is no fault of a row, so keeping one says nothing of it."""
    if not finding.rows or finding.code == "leakage":
        return False
    rows = take(
        part.dataset, np.concatenate(list(part.splits.values()))[list(finding.rows)], ["source", "id"]
    )
    return all(name in kept for name in zip(rows["source"].to_pylist(), rows["id"].to_pylist(), strict=True))


def _by_code(findings: Sequence[Finding]) -> list[Found]:
    """A check can give several findings, as for two slices, which only their messages tell apart."""
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.code, []).append(finding)
    return [
        Found(
            code,
            max((finding.severity for finding in group), key=SEVERITIES.index),
            len({row for finding in group for row in finding.rows}),
        )
        for code, group in groups.items()
    ]
