"""How often annotators who judged the same pair agree."""

from collections import Counter, defaultdict

import msgspec
import numpy as np

from alignment_datasets.auditing.comparisons import judgements
from alignment_datasets.auditing.context import Context
from alignment_datasets.records.spec import SPECS

#: For each pair, its votes: who cast each, if known, and 1 or -1 for the winner or 0 for a tie.
Ballots = dict[tuple[str, int], list[tuple[str | None, int]]]


class AnnotatorAgreement(msgspec.Struct, frozen=True):
    annotator: str
    #: The number of times that another's vote stands beside one of theirs, and the share that match.
    comparisons: int
    agreement: float


class Agreement(msgspec.Struct, frozen=True):
    """Over the pairs with two votes or more."""

    pairs: int
    votes: int
    #: The chance that two votes on one pair are the same.
    agreement: float
    #: Krippendorff's alpha: 1 is full agreement and 0 is chance. None if every vote is a tie.
    alpha: float | None
    #: Those who are named, lowest agreement first.
    annotators: tuple[AnnotatorAgreement, ...]


def agreement(context: Context) -> Agreement | None:
    """From the votes within judged rows, and from rows in which named annotators judge the same pair."""
    if not SPECS[context.table].compares:
        return None
    ballots = [votes for votes in _ballots(context).values() if len(votes) > 1]
    if not ballots:
        return None
    total, ties, matched = 0, 0, 0.0
    beside: Counter[str] = Counter()
    matching: Counter[str] = Counter()
    for votes in ballots:
        tally = Counter(vote for _, vote in votes)
        total, ties = total + len(votes), ties + tally[0]
        for annotator, vote in votes:
            matched += (tally[vote] - 1) / (len(votes) - 1)
            if annotator is not None:
                beside[annotator] += len(votes) - 1
                matching[annotator] += tally[vote] - 1
    observed = matched / total
    # Which answer is called the first is arbitrary, so by chance each gets half of the votes for a winner.
    expected = sum(count * (count - 1) for count in (ties, *[(total - ties) / 2] * 2)) / (total * (total - 1))
    alpha = round((observed - expected) / (1 - expected), 4) if ties < total else None
    named = [
        AnnotatorAgreement(name, count, round(matching[name] / count, 4)) for name, count in beside.items()
    ]
    named.sort(key=lambda one: (one.agreement, one.annotator))
    return Agreement(len(ballots), total, round(observed, 4), alpha, tuple(named))


def _ballots(context: Context) -> Ballots:
    votes, annotators = context.column("origin", "votes"), context.column("annotator")
    if votes.null_count == annotators.null_count == len(votes):
        return {}
    pairs = context.shared(judgements)
    ballots: Ballots = defaultdict(list)
    seen = set()
    for key, criterion, way, tie, own, annotator in zip(
        (pairs.chosen_key ^ pairs.rejected_key).tolist(),
        pairs.criterion,
        np.where(pairs.chosen_key < pairs.rejected_key, 1, -1).tolist(),
        pairs.tie,
        votes.take(pairs.row).to_pylist(),
        annotators.take(pairs.row).to_pylist(),
        strict=True,
    ):
        pair = (criterion.casefold(), key)
        # A repeated row is not a second opinion.
        if (own or annotator is not None) and (pair, annotator) not in seen:
            seen.add((pair, annotator))
            cast = own or [0 if tie else 1]
            ballots[pair] += [(annotator if len(cast) == 1 else None, vote * way) for vote in cast]
    return ballots
