"""Runs of words that give the label away, found by counting."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from alignment_datasets.auditing.comparisons import Keys, comparisons
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.shortcuts.answer_passes import map_all_answers, map_answers
from alignment_datasets.auditing.shortcuts.significance import (
    ALARM_RATES,
    Floats,
    corrected,
    effective_split,
    sign_test,
    upper_tail,
)
from alignment_datasets.auditing.shortcuts.surface import surface
from alignment_datasets.auditing.shortcuts.word_runs import LONGEST_RUN, WordRuns, runs_of_pairs
from alignment_datasets.pipeline.step_cache import remembered
from alignment_datasets.records.list_columns import Ints, Mask
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.words import Array

#: Candidates come from this much text at most, and are then counted in all of it.
SAMPLE_BYTES, SAMPLE_PAIRS = 12_000_000, 200_000
MAX_CANDIDATES = 1500
#: A run that is one-sided in fewer pairs can't be significant, and is not counted as a test.
MIN_PAIRS, MIN_PAIRS_IN_SAMPLE = 10, 4
#: A longer answer holds more phrases of every kind, so a giveaway must also beat what length predicts.
MIN_ODDS_OVER_LENGTH, P_OVER_LENGTH = 3.0, 1e-4
_USES_IN_AN_ANSWER = np.geomspace(1e-3, 10, 24)[:, None]

# An occurrence is one number: the run's digest, then the pair, then the side.
_LOW_BITS = np.uint64(20)
_ONE = np.uint64(1)
_ENTRIES_AT_ONCE = 1 << 16
_FILTER_BITS = np.uint64(46)


@dataclass(frozen=True)
class Giveaway:
    #: The run's digest, as `short_keys` gives it.
    key: int
    favours_chosen: bool
    #: Positions in `comparisons`: the pairs in which only the favoured side has it.
    pairs: Ints
    p_value: float


def short_keys(keys: Keys) -> Keys:
    return keys >> _LOW_BITS


def giveaways(context: Context) -> list[Giveaway]:
    """Every run of up to four words that passes the tests, strongest first."""
    pairs = context.shared(comparisons)
    total = pairs.chosen_length + pairs.rejected_length
    chosen_share = np.clip(pairs.chosen_length / np.maximum(total, 1), 0.01, 0.99)
    tested = np.flatnonzero(pairs.independent & (pairs.weight > 0))
    if len(tested) < MIN_PAIRS:
        return []
    # The digest orders the pairs at random, whichever side won.
    order = tested[np.argsort((pairs.chosen_key ^ pairs.rejected_key)[tested])]
    fitting = int(np.searchsorted(np.cumsum(context.shared(surface).sizes[order]), SAMPLE_BYTES))
    sample = order[: min(max(fitting, MIN_PAIRS), SAMPLE_PAIRS)]
    complete = len(sample) == len(tested)
    least, rows = MIN_PAIRS if complete else MIN_PAIRS_IN_SAMPLE, pairs.row[sample]
    in_row = sample - np.searchsorted(pairs.row, rows)
    candidates, tests = remembered(
        partial(_candidates, context, sample, chosen_share, least),
        f"candidates {least}",
        *(
            each.tobytes()
            for each in (context.contents[rows], in_row, pairs.weight[sample], chosen_share[sample])
        ),
    )
    if not len(candidates):
        return []
    which, positions, on_chosen, on_both, word_count = _count(context, candidates)
    if not complete:
        # No more runs than this can be common enough to test, whichever of them the sample offered.
        tests = word_count * LONGEST_RUN // MIN_PAIRS
    found = []
    bounds = np.searchsorted(which, np.arange(len(candidates) + 1))
    lengths = np.stack([pairs.chosen_length, pairs.rejected_length])
    verdicts = {}
    for key, both, low, high in zip(candidates.tolist(), on_both, bounds[:-1], bounds[1:], strict=True):
        here, sides = positions[low:high], on_chosen[low:high]
        # The runs of one phrase are mostly in the same pairs.
        if (uses := (here.tobytes(), sides.tobytes(), both)) not in verdicts:
            counted = pairs.independent[here]
            tried, shared = here[counted], int(both * counted.mean())
            verdicts[uses] = _test(sides[counted], pairs.weight[tried], lengths[:, tried], shared, tests)
        if verdict := verdicts[uses]:
            strength, favours_chosen, p_value = verdict
            agreeing = here[sides == favours_chosen]
            found.append((strength, Giveaway(key, favours_chosen, agreeing, p_value)))
    return [giveaway for _, giveaway in sorted(found, key=lambda item: -item[0])]


def _test(
    on_chosen: Mask, weights: Floats, lengths: Ints, on_both: int, tests: int
) -> tuple[float, bool, float] | None:
    """The strength, the side and the corrected p-value of a run, from the pairs in which one side has it."""
    wins, losses = effective_split(np.where(on_chosen, 1, -1), weights)
    count, p_value = wins + losses, corrected(sign_test(wins, losses), tests)
    if count < MIN_PAIRS or p_value > ALARM_RATES["phrase-shortcut"]:
        return None
    favours_chosen = wins > losses
    expected = _share_from_length(lengths, weights, on_both / (len(on_chosen) + on_both))
    strength = float(_strength(np.array(wins), np.array(count), np.array(expected * count)))
    over_length = upper_tail(max(wins, count - wins), count, expected if favours_chosen else 1 - expected)
    return (strength, favours_chosen, p_value) if strength and over_length <= P_OVER_LENGTH else None


def _share_from_length(lengths: Ints, weights: Floats, on_both: float) -> float:
    """How often chosen would be the one side to have a run that is strewn evenly over the text.

    For a rare run that is chosen's share of the text. A common one is missing only from short answers, so
    its rate is fitted to how often both sides have it.
    """
    some = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // 500]
    lengths, weights = np.maximum(lengths[:, some], 1), weights[some]
    rates = _USES_IN_AN_ANSWER / lengths.mean()
    chosen, rejected = (np.minimum(1 - np.exp(-rates * side), 1 - 1e-9) for side in lengths)
    chosen_alone, rejected_alone = chosen * (1 - rejected), rejected * (1 - chosen)
    both = (chosen * rejected / (chosen + rejected_alone)).mean(axis=1)
    shares = np.average(chosen_alone / (chosen_alone + rejected_alone), axis=1, weights=weights)
    return float(np.interp(on_both, both, shares))


def _strength(wins: Floats, count: Floats, expected_wins: Floats) -> Floats:
    """The log-likelihood ratio against chance or length, whichever explains more. 0 for a weak lean."""
    share, expected = wins / count, expected_wins / count
    expected = np.maximum(0.5, np.where(share > 0.5, expected, 1 - expected))
    share = np.minimum(np.maximum(share, 1 - share), 1 - 1e-9)
    gain = share * np.log(share / expected) + (1 - share) * np.log((1 - share) / (1 - expected))
    strong = share / (1 - share) >= MIN_ODDS_OVER_LENGTH * expected / (1 - expected)
    return np.where(strong, count * gain, 0.0)


def _candidates(context: Context, sample: Ints, chosen_share: Floats, min_pairs: int) -> tuple[Keys, int]:
    """The most lopsided runs of the sample, and the number of runs that were common enough to consider."""
    by_position = np.argsort(sample)
    found = list(map_answers(partial(_sampled, sample[by_position], by_position), context, sample))
    entries = np.concatenate(found)
    found.clear()
    entries.sort()
    # By pair and side, as an entry's low bits count them.
    weights = np.repeat(context.shared(comparisons).weight[sample], 2)
    parts = [weights * part for part in (np.arange(len(weights)) % 2, 1, np.repeat(chosen_share[sample], 2))]
    # Whole runs at a time, few enough to stay in the processor's cache.
    cuts = np.searchsorted(entries, short_keys(entries[_ENTRIES_AT_ONCE::_ENTRIES_AT_ONCE]) << _LOW_BITS)
    weighed = (_common_runs(some, parts, min_pairs) for some in np.split(entries, cuts))
    keys, strength = map(np.concatenate, zip(*weighed, strict=True))
    best = np.argsort(-strength, kind="stable")[:MAX_CANDIDATES]
    return np.sort(keys[best[strength[best] > 0]]), len(keys)


def _common_runs(entries: Keys, parts: list[Floats], min_pairs: int) -> tuple[Keys, Floats]:
    """The key and the strength of each run that has enough entries."""
    keys = short_keys(entries)
    firsts = np.flatnonzero(run_starts(keys))
    counts = np.diff(firsts, append=len(keys))
    common = counts >= min_pairs
    places, counts = _place(entries[np.repeat(common, counts)]), counts[common]
    sums = (np.add.reduceat(part.take(places), np.cumsum(counts) - counts) for part in parts)
    return keys[firsts[common]], _strength(*sums)


def _sampled(ascending: Ints, places: Ints, positions: Ints, chosen: pa.Array, rejected: pa.Array) -> Keys:
    """The one-sided runs of some pairs, which are numbered by their place in the sample."""
    own = places[np.searchsorted(ascending, positions)]
    pieces = runs_of_pairs(chosen, rejected)
    return np.concatenate([_occurrences(words, own[at : at + count])[0] for at, count, words in pieces])


def _count(context: Context, candidates: Keys) -> tuple[Ints, Ints, Mask, Ints, int]:
    """Each one-sided use of a candidate in the whole data: which one, its pair and its side, by candidate.

    Then the number of pairs in which both sides have each candidate, and the number of words.
    """
    parts, on_both, word_count = [], np.zeros(len(candidates), np.int64), 0
    key = f"uses of {candidates.tobytes().hex()}"
    for first, (uses, shared, words) in map_all_answers(partial(_counted, candidates), key, context):
        parts += [(which, first + pair, on_chosen) for which, pair, on_chosen in uses]
        on_both, word_count = on_both + shared, word_count + words
    which, pair, on_chosen = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(which, kind="stable")
    return which[order], pair[order], on_chosen[order], on_both, word_count


def _counted(
    candidates: Keys, chosen: pa.Array, rejected: pa.Array
) -> tuple[list[tuple[Array, Array, Mask]], Ints, int]:
    maybe = np.zeros(1 << 64 - int(_FILTER_BITS), bool)
    maybe[candidates >> _FILTER_BITS - _LOW_BITS] = True
    uses, on_both, word_count = [], np.zeros(len(candidates), np.int64), 0
    for first, count, words in runs_of_pairs(chosen, rejected):
        entries, shared = _occurrences(words, np.arange(count), maybe)
        word_count += len(words.keys)
        which, known = _look_up(candidates, shared)
        on_both += np.bincount(which[known], minlength=len(candidates))
        which, known = _look_up(candidates, entries)
        pair, side = np.divmod(_place(entries[known]), 2)
        uses.append((which[known].astype(np.int16), (first + pair).astype(np.int32), side == 1))
    return uses, on_both, word_count


def _look_up(candidates: Keys, entries: Keys) -> tuple[Ints, Mask]:
    which = np.searchsorted(candidates, short_keys(entries))
    return which, candidates.take(which, mode="clip") == short_keys(entries)


def _occurrences(words: WordRuns, pairs: Ints, maybe: Mask | None = None) -> tuple[Keys, Keys]:
    """The runs that one side of a pair has alone, and those that both have. `maybe` narrows them down."""
    places = np.concatenate([2 * pairs + 1, 2 * pairs]).astype(np.uint64)
    found = []
    for size, keys in words.runs():
        if maybe is None:
            firsts = np.arange(len(keys))
        else:
            firsts = np.flatnonzero(maybe.take((keys >> _FILTER_BITS).view(np.int64)))
        firsts = words.whole(firsts, size)
        found.append(short_keys(keys[firsts]) << _LOW_BITS | places[words.owners[firsts]])
    entries = np.sort(np.concatenate(found))
    entries = entries[np.diff(entries, prepend=~entries[:1]) != 0]
    both = np.flatnonzero(entries[1:] >> _ONE == entries[:-1] >> _ONE)
    return np.delete(entries, np.concatenate([both, both + 1])), entries[both]


def _place(entries: Keys) -> Ints:
    return (entries & (_ONE << _LOW_BITS) - _ONE).view(np.int64)
