"""A disclaimer, an opener or a model's signature gives the label away."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from alignment_datasets.auditing.batch import content_keys
from alignment_datasets.auditing.comparisons import Comparisons, comparisons, judged
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.findings import Finding
from alignment_datasets.auditing.shortcuts.phrases import Phrase, phrases
from alignment_datasets.auditing.shortcuts.significance import leaning
from alignment_datasets.auditing.shortcuts.surface import surfaces

CODES = ("phrase-shortcut",)
IN_MESSAGE = 3


SCANS = (
    judged,
    surfaces,
    content_keys,
)


def check(context: Context) -> Iterator[Finding]:
    found = phrases(context)
    if not found:
        return
    pairs = context.shared(comparisons)
    # A lone common word tells a reader less than a weaker but longer phrase.
    telling = [found[0], *sorted(found[1:], key=_is_one_short_word)]
    listed = "; ".join(
        leaning(f'"{_short(phrase.text)}"', *_counts(pairs, phrase), pairs.unit)
        for phrase in telling[:IN_MESSAGE]
    )
    more = f"; and {len(found) - IN_MESSAGE} more" if found[IN_MESSAGE:] else ""
    message = (
        f"Wording gives the label away: {listed}{more}. A model will learn the words and not the quality. "
        "Strip them with `clean --strip-opener TEXT` or `clean --remove-phrase TEXT`, or draw both sides "
        "from the same models."
    )
    row = pairs.row
    rows = [row[phrase.chosen_only if phrase.favours_chosen else phrase.rejected_only] for phrase in found]
    evidence = {
        "phrases": [_describe(context, phrase, int(own[0])) for phrase, own in zip(found, rows, strict=True)]
    }
    yield context.finding("phrase-shortcut", "warning", message, np.concatenate(rows), evidence)


def _is_one_short_word(phrase: Phrase) -> bool:
    return " " not in phrase.text and len(phrase.text.encode()) < 10


def _counts(pairs: Comparisons, phrase: Phrase) -> tuple[int, int]:
    return round(pairs.weight[phrase.chosen_only].sum()), round(pairs.weight[phrase.rejected_only].sum())


def _describe(context: Context, phrase: Phrase, example: int) -> dict[str, Any]:
    chosen_only, rejected_only = _counts(context.shared(comparisons), phrase)
    return {
        "phrase": phrase.text,
        "favours": "chosen" if phrase.favours_chosen else "rejected",
        "chosen_only": chosen_only,
        "rejected_only": rejected_only,
        "opener": phrase.opener,
        "p_value": phrase.p_value,
        "row": example,
        "id": context.ids[example],
    }


def _short(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"
