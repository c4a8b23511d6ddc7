"""Overlapping giveaways, merged into phrases that a person can read."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.shortcuts.answer_passes import map_all_answers, map_answers
from alignment_datasets.auditing.shortcuts.giveaways import Giveaway, giveaways, short_keys
from alignment_datasets.auditing.shortcuts.word_runs import START, WordRuns, runs_of, runs_of_pairs
from alignment_datasets.pipeline.step_cache import remembered
from alignment_datasets.records.list_columns import Ints
from alignment_datasets.text.personal.redactor import redact_text

MAX_PHRASES, MAX_WORDS = 20, 200
MAX_GIVEAWAYS, MAX_IN_SAME_PAIRS = 300, 12
#: A phrase is spelled from this many answers, and grows by a word that this share of them agree on.
EXAMPLES, AGREEMENT = 16, 0.8
HIDDEN = "[personal data]"


@dataclass(frozen=True)
class Phrase:
    text: str
    #: Whether it is the first words of the answer.
    opener: bool
    favours_chosen: bool
    #: Positions in `comparisons`: the pairs in which one side has it and the other does not.
    chosen_only: Ints
    rejected_only: Ints
    #: That of the strongest run of words in it.
    p_value: float


def phrases(context: Context) -> list[Phrase]:
    """The strongest phrases, each given once however many runs of words it holds."""
    found = _varied(giveaways(context))[:MAX_GIVEAWAYS]
    answers = _answers(context, found)
    kept: list[tuple[Giveaway, list[int]]] = []
    spellings = []
    for giveaway in found:
        texts = [answers[pair, giveaway.favours_chosen] for pair in _examples(giveaway).tolist()]
        words = runs_of(pa.array(texts, pa.string()))
        first, last = _grown(words, giveaway.key)[0]
        keys = words.keys[first : last + 1].tolist()
        if not any(_overlap(giveaway, set(keys), other, set(known)) for other, known in kept):
            kept.append((giveaway, keys))
            spellings.append(
                remembered(partial(_spelled, giveaway.key, texts), f"spelled {giveaway.key}", *texts)
            )
        if len(kept) == MAX_PHRASES:
            break
    sides = _sides(context, [keys for _, keys in kept])
    return [
        Phrase(
            " ".join(text.removeprefix(START).split()),
            text.startswith(START),
            giveaway.favours_chosen,
            np.flatnonzero(side > 0),
            np.flatnonzero(side < 0),
            giveaway.p_value,
        )
        for (giveaway, _), text, side in zip(kept, spellings, sides, strict=True)
    ]


def _sides(context: Context, wanted: list[list[int]]) -> NDArray[np.int8]:
    """For each whole phrase and each pair: 1 if only chosen has it, -1 if only rejected, else 0."""
    if not wanted:
        return np.zeros((0, 0), np.int8)
    ordered = sorted(wanted)  # One edit can change which is the stronger, and the cache should still hold.
    batches = map_all_answers(partial(_holders, ordered), f"holders of {ordered}", context)
    return np.hstack([sides for _, sides in batches])[list(map(ordered.index, wanted))]


def _holders(wanted: list[list[int]], chosen: pa.Array, rejected: pa.Array) -> NDArray[np.int8]:
    sides = np.zeros((len(wanted), len(chosen)), np.int8)
    for first, count, words in runs_of_pairs(chosen, rejected):
        for side, keys in zip(sides, wanted, strict=True):
            holds = np.zeros(2 * count, np.int8)
            holds[words.holding(keys)] = 1
            side[first : first + count] = holds[:count] - holds[count:]
    return sides


def _varied(found: list[Giveaway]) -> list[Giveaway]:
    """One long disclaimer holds hundreds of runs, all in the same pairs, and would crowd out the rest."""
    seen: Counter[bytes] = Counter()
    kept = []
    for giveaway in found:
        seen[pairs := giveaway.pairs.tobytes()] += 1
        if seen[pairs] <= MAX_IN_SAME_PAIRS:
            kept.append(giveaway)
    return kept


def _examples(giveaway: Giveaway) -> Ints:
    return giveaway.pairs[:: max(1, len(giveaway.pairs) // EXAMPLES)][:EXAMPLES]


def _answers(context: Context, found: list[Giveaway]) -> dict[tuple[int, bool], str]:
    wanted = {(pair, giveaway.favours_chosen) for giveaway in found for pair in _examples(giveaway).tolist()}
    pairs = np.array([pair for pair, _ in wanted], np.int64)
    return dict(chain.from_iterable(map_answers(partial(_texts, wanted), context, pairs)))


def _texts(
    wanted: set[tuple[int, bool]], positions: Ints, chosen: pa.Array, rejected: pa.Array
) -> list[tuple[tuple[int, bool], str]]:
    return [
        ((pair, on_chosen), side[index].as_py())
        for index, pair in enumerate(positions.tolist())
        for on_chosen, side in ((True, chosen), (False, rejected))
        if (pair, on_chosen) in wanted
    ]


def _grown(words: WordRuns, key: int) -> list[tuple[int, int]]:
    """The first and last word of the run in each text, widened for as long as the texts agree."""
    spans: dict[int, tuple[int, int]] = {}
    for size, keys in words.runs():
        for first in words.whole(np.flatnonzero(short_keys(keys) == key), size).tolist():
            spans.setdefault(int(words.owners[first]), (first, first + size - 1))
    agreeing, needed = list(spans.values()), max(2, AGREEMENT * len(spans))
    for left, right in ((-1, 0), (0, 1)):
        while agreeing and agreeing[0][1] - agreeing[0][0] + 1 < MAX_WORDS:
            wider = [
                (first + left, last + right)
                for first, last in agreeing
                if first + left >= 0
                and last + right < len(words.keys)
                and words.owners[first + left] == words.owners[last + right]
            ]
            added = [int(words.keys[span[right]]) for span in wider]
            word, count = Counter(added).most_common(1)[0] if added else (0, 0)
            if count < needed:
                break
            agreeing = [span for span, other in zip(wider, added, strict=True) if other == word]
    return agreeing


def _overlap(giveaway: Giveaway, words: set[int], other: Giveaway, other_words: set[int]) -> bool:
    """Whether it shares words with a phrase already kept, and mostly occurs in the same answers."""
    if giveaway.favours_chosen != other.favours_chosen or not words & other_words:
        return False
    return words <= other_words or float(np.isin(giveaway.pairs, other.pairs).mean()) >= 0.6


def _spelled(key: int, texts: list[str]) -> str:
    # A run may be a piece of an address or a key, which could no longer be recognised on its own.
    words = runs_of(pa.array(map(redact_text, texts), pa.string()))
    spellings = Counter(words.spelled(*span) for span in _grown(words, key))
    return spellings.most_common(1)[0][0] if spellings else HIDDEN
