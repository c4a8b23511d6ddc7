"""The checks of an audit, one to a module.

A module here has `CODES`, the findings that it can report, and `check(context)`, which yields them.
Its `SCANS`, if it has any, read the rows: those of all checks run together, in one pass on the engine.
If it has `applies(context)` and that is false, neither it nor its scans run.
Adding the module is enough to add the check.
"""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from alignment_datasets.auditing.batch import Scan
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.findings import SEVERITIES, Finding
from alignment_datasets.records.errors import UsageError


@cache
def _modules() -> list[ModuleType]:
    return [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]


def all_codes() -> list[str]:
    return sorted({code for module in _modules() for code in module.CODES})


def require_known(codes: Collection[str]) -> None:
    for code in codes:
        if code not in all_codes():
            raise UsageError(f"There is no finding {code!r}. Findings: {', '.join(all_codes())}.")


def scans_of(context: Context, codes: Collection[str]) -> list[Scan[Any]]:
    return [scan for module in _modules_for(context, codes) for scan in getattr(module, "SCANS", ())]


def _modules_for(context: Context, codes: Collection[str]) -> list[ModuleType]:
    asked = (module for module in _modules() if any(code in codes for code in module.CODES))
    return [module for module in asked if not hasattr(module, "applies") or module.applies(context)]


def run_checks(context: Context, codes: Collection[str]) -> list[Finding]:
    """The findings with these codes, worst first."""
    require_known(codes)
    context.scan(scans_of(context, codes))
    findings = [
        finding
        for module in _modules_for(context, codes)
        if len(context.dataset)
        for finding in module.check(context)
        if finding.code in codes
    ]
    return sorted(
        findings, key=lambda found: (-SEVERITIES.index(found.severity), -len(found.ids), found.code)
    )
