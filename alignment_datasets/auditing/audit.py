"""`ad.audit`: run every check, and gather the figures."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import msgspec
from datasets import Dataset
from msgspec.structs import replace

from alignment_datasets.auditing import checks
from alignment_datasets.auditing.agreement import agreement
from alignment_datasets.auditing.comparisons import judged
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.findings import Finding
from alignment_datasets.auditing.length import audited_length_bias
from alignment_datasets.auditing.options import AuditOptions, audit_options
from alignment_datasets.auditing.report import AuditReport
from alignment_datasets.auditing.slices import slice_tallies, slices_of
from alignment_datasets.auditing.subject import Subject
from alignment_datasets.inputs import joined, take_loading, viewed
from alignment_datasets.pipeline.data import Data
from alignment_datasets.pipeline.keywords import (
    AuditInputKeywords,
)
from alignment_datasets.pipeline.options import option_files, take_objects
from alignment_datasets.pipeline.output import File, writing
from alignment_datasets.pipeline.parallel import on_engine
from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.tally import tally
from alignment_datasets.text.personal.redactor import Redactor

_ID_KEYS = ("id", "ids", "like_id", "other_id")


@on_engine
def audit(
    data: Data,
    options: AuditOptions | None = None,
    /,
    *,
    html: File | None = None,
    **given: Unpack[AuditInputKeywords],
) -> AuditReport:
    """Find what a model would learn by accident from one of the five tables.

    `data` is a loaded dataset, anything that `load` takes, or a recipe, which is cleaned and split first.
    Splits are audited as a whole, and for prompts that cross them. `html` names a page to write. The other
    keywords are those of `load` and the fields of `AuditOptions`. `tokenizer` may also be a loaded one, and
    `prohibited` a function of a row.
    """
    own, reading = take_loading(given)
    plain, objects = take_objects(own, AuditOptions)
    settings = audit_options(plain, options)
    checks.require_known([*settings.only, *settings.ignore])
    parts, files = viewed(data, reading, split=True)
    subject = Subject(data, reading, objects)
    if html is None:
        return audited(parts, settings, subject)
    with writing(html, inputs=[*files, *option_files(settings)]) as output:
        report = audited(parts, settings, subject)
        report.to_html(output.draft(html))
    return report


def audited(
    data: Mapping[str, Dataset], settings: AuditOptions, subject: Subject, dropped_prompts: Sequence[str] = ()
) -> AuditReport:
    """For splits whose rows are known to be valid."""
    objects = subject.objects
    dataset, splits = joined(data)
    context = Context(
        dataset,
        settings,
        splits,
        _tokenizer(objects.get("tokenizer"), settings),
        objects.get("prohibited"),
        dropped_prompts,
    )
    codes = set(settings.only or checks.all_codes()) - set(settings.ignore)
    context.scan([judged, slice_tallies, *checks.scans_of(context, codes)])
    # Annotators and sources can be known by email addresses. One numbering keeps them apart.
    redactor = Redactor()
    return AuditReport(
        rows=len(dataset),
        skipped=sum(map(_skipped, data.values())),
        table=context.table,
        findings=[_redacted_finding(finding, redactor) for finding in checks.run_checks(context, codes)],
        length=_redacted(context.shared(audited_length_bias), redactor),
        slices=_redacted(slices_of(context.gathered(slice_tallies)), redactor),
        agreement=_redacted(agreement(context), redactor),
        tokens=_token_summary(context),
        _context=context,
        _subject=subject,
        unread=_redacted(_unread(data.values()), redactor),
    )


def _skipped(dataset: Dataset) -> int:
    return sum(step.rows_in - step.kept for step in tally(dataset) if step.step == "load")


def _unread(datasets: Iterable[Dataset]) -> dict[str, int]:
    counts = (Counter(step.unread) for dataset in datasets for step in tally(dataset))
    return dict(sorted(sum(counts, Counter()).items()))


def _tokenizer(model: Any, options: AuditOptions) -> Any:
    if model is None and options.tokenizer is None:
        if options.chat_template:
            raise UsageError("A chat template needs a tokenizer to check it with. Name the model as well.")
        return None
    from alignment_datasets.adapters.tokens.tokenizer import load_tokenizer

    return load_tokenizer(options.tokenizer if model is None else model, options.chat_template)


def _token_summary(context: Context) -> dict[str, int]:
    if context.tokenizer is None or not len(context.dataset):
        return {}
    from alignment_datasets.auditing.token_survey import token_survey

    return dict(context.shared(token_survey).summary())


def _redacted_finding(finding: Finding, redactor: Redactor) -> Finding:
    return replace(
        finding, message=redactor.text(finding.message), evidence=_redacted(finding.evidence, redactor)
    )


def _redacted(value: Any, redactor: Redactor) -> Any:
    """Part of a report, with placeholders in its texts and in the names that it counts by."""
    if isinstance(value, msgspec.Struct):
        return replace(value, **_redacted(msgspec.structs.asdict(value), redactor))
    if isinstance(value, dict):
        return {
            # An id has to stay as it is to name its row, and `Context.ids` are fit to print.
            _redacted(key, redactor): item if key in _ID_KEYS else _redacted(item, redactor)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        items = [_redacted(item, redactor) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return redactor.text(value) if isinstance(value, str) else value
