"""Rows that differ from an earlier row by a few words, or only in case, spacing and punctuation."""

from collections.abc import Iterator
from itertools import islice

from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.findings import Finding
from alignment_datasets.auditing.hygiene.flags import EXAMPLES, rows_phrase
from alignment_datasets.auditing.hygiene.near_repeats import NEAR_SCANS, SIMILARITY, near_repeats

CODES = ("near-duplicate",)
SCANS = NEAR_SCANS


def check(context: Context) -> Iterator[Finding]:
    found = context.shared(near_repeats)
    if not found:
        return
    threshold = context.options.near_duplicate_similarity or SIMILARITY
    message = (
        f"{rows_phrase(len(found), 'nearly repeats', 'nearly repeat')} an earlier row: the prompt and every "
        f"answer are at least {threshold:.0%} alike. Remove them with `clean --near-duplicates`, "
        "unless the small differences are the point."
    )
    examples = [
        {
            "row": row,
            "id": context.ids[row],
            "like_row": match.original,
            "like_id": context.ids[match.original],
            "similarity": match.similarity,
        }
        for row, match in islice(found.items(), EXAMPLES)
    ]
    yield context.finding(
        "near-duplicate", "warning", message, found, {"threshold": threshold, "examples": examples}
    )
