"""Texts as TF-IDF vectors of their words and stems, or of Chinese characters and pairs of them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
from scipy.sparse import csr_array

from alignment_datasets.text.similarity.hash_counts import HashCounts, slots_of
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.spool import concatenated
from alignment_datasets.text.similarity.templates import Templates, wordings_of
from alignment_datasets.text.similarity.words import (
    Array,
    Words,
    mix,
    spans,
    text_batches,
    word_batches,
    words_of,
)

#: Releases store sketches. A change to how they are made needs a new version of the ledger.
SKETCH_PLACES = 64
_FEATURE_BITS = 30
_STEM = 4
_LONG_WORD = 14
_PAIR_WEIGHT = 0.5
_MAX_FEATURES = 256
_TEMPLATE_SHARE = 0.1
_FEW_FEATURES = 8
_DRAWS = 1 << 13
# A few texts can't show which words are common, so they count as if among this many more, half of
# which have each function word.
_PRIOR_TEXTS = 200
_FUNCTION_WORDS = (
    "a an the of to in on at for from by with about as and or but if that this these those it its s "
    "is are was were be been am do does did has have had can could would should will please "
    "i me my you your we our he his she her they their them there what which who how why when where "
    "的 了 是 在 和 与 吗 呢 吧 请 我 你 他 她 它 们 这 那 一个 什么 怎么 如何 哪 些 有"
)


class Vectors(msgspec.Struct, frozen=True):
    """A row of unit length for each text, or an empty one for a text without words."""

    #: A template has at most a tenth of the weight.
    own: csr_array
    #: The template at its full weight.
    whole: csr_array
    #: Whether the text adds only a few words to a template.
    slight: Array
    sketches: Array
    #: For each row, the position of its text.
    text: Array

    @property
    def row(self) -> Array:
        """For each text, its row."""
        rows = np.empty_like(self.text)
        rows[self.text] = np.arange(len(rows))
        return rows


#: Gives a function one run of the texts after another, here or in workers.
Mapper = Callable[[Callable[[list[str]], Any]], Iterator[Any]]


def vectors_of(texts: Sequence[str]) -> Vectors:
    """The texts should be distinct. A text's vector depends on the other texts, but not on their order."""
    return vectors_in(np.arange(len(texts)), lambda task: map(task, text_batches(texts, 1 << 19)))


def vectors_in(order: Array, mapper: Mapper) -> Vectors:
    """The same for texts that `mapper` goes through in this order, which is then that of the rows."""
    lengths, features, own, whole, slight, sketches = concatenated(_weighed_batches(len(order), mapper))
    offsets = np.zeros(len(order) + 1, np.int32 if len(features) < 2**31 else np.int64)
    np.cumsum(lengths, out=offsets[1:])
    shape = (len(order), 1 << _FEATURE_BITS)
    matrices = (csr_array((weights, features, offsets), shape) for weights in (own, whole))
    return Vectors(next(matrices), next(matrices), slight, sketches, order)


def _weighed_batches(total: int, mapper: Mapper) -> Iterator[tuple[Array, ...]]:
    templates, counts = Templates(total), HashCounts(total)
    for found in mapper(partial(_slots, total)):
        for wordings, features in found:
            templates.learn(wordings)
            counts.add(features)
    yield _weigh(words_of([]), templates, counts, total)
    for weighed in mapper(partial(_weighed, templates, counts, total)):
        yield from weighed


def _slots(total: int, texts: list[str]) -> list[tuple[Array, Array]]:
    found = []
    for words in word_batches(texts):
        word, feature, _ = _features(words)
        found.append((wordings_of(words, total), slots_of(words.text[word], feature, total)))
    return found


def _weighed(
    templates: Templates, counts: HashCounts, total: int, texts: list[str]
) -> list[tuple[Array, ...]]:
    return [_weigh(words, templates, counts, total) for words in word_batches(texts)]


def _features(words: Words) -> tuple[Array, Array, Array]:
    """Each feature's word, hash and weight."""
    length = words.end - words.start
    spelled = np.flatnonzero(~words.alone)
    paired = np.flatnonzero(words.alone[:-1] & words.alone[1:] & (words.end[:-1] == words.start[1:]))
    # Scripts that put no space between words, such as Thai, give long runs: take every piece of those.
    long = np.flatnonzero(length >= _LONG_WORD)
    pieces = length[long] - _STEM + 1
    # A number has no stem: 10001 is not a form of 10002.
    is_number = words.numbers()[spelled]
    stems = np.where(is_number, words.hash[spelled], _letters(words, words.start[spelled], length[spelled]))
    kinds = (
        (np.arange(len(length)), words.hash, 1.0),
        (spelled, stems, 1.0),
        (
            paired,
            words.hash[paired].astype(np.uint64) << np.uint64(32) | words.hash[paired + 1],
            _PAIR_WEIGHT,
        ),
        (np.repeat(long, pieces), _letters(words, spans(words.start[long], pieces), _STEM), 0.5),
    )
    hashes = np.concatenate([mix(mix(hashes) + np.uint64(kind)) for kind, (_, hashes, _) in enumerate(kinds)])
    return (
        np.concatenate([word for word, _, _ in kinds]),
        (hashes >> np.uint64(64 - _FEATURE_BITS)).astype(np.int32),
        np.concatenate([np.full(len(word), weight, np.float32) for word, _, weight in kinds]),
    )


def _letters(words: Words, start: Array, length: Array | int) -> Array:
    """Up to four letters from each start, as one number."""
    packed = np.zeros(len(start), np.uint64)
    for step in range(_STEM):
        packed = packed << np.uint64(16) | words.folded[start + step] * (step < length)
    return packed


def _weigh(words: Words, templates: Templates, counts: HashCounts, total: int) -> tuple[Array, ...]:
    texts = len(words.counts)
    word, feature, weight = _features(words)
    marked = templates.mark(words)

    # One entry for each feature of a text, which is the text's own if it ever occurs outside the template.
    keys = words.text[word].astype(np.int64) << _FEATURE_BITS | feature
    order = np.argsort(keys << 1 | marked[word])
    order = order[run_starts(keys[order])]
    text, feature, in_template = words.text[word[order]], feature[order], marked[word[order]]
    common = _function_words().take(np.searchsorted(_function_words(), feature), mode="clip") == feature
    rarity = (total + _PRIOR_TEXTS) / (counts[feature] + 1 + common * _PRIOR_TEXTS / 2)
    mass = (weight[order] * (np.log(rarity).clip(0) + 1)) ** 2

    template_mass = np.bincount(text, mass * in_template, texts)
    allowed = (np.bincount(text, mass, texts) - template_mass) * _TEMPLATE_SHARE / (1 - _TEMPLATE_SHARE)
    cut = np.divide(allowed, template_mass, out=np.ones(texts), where=template_mass > allowed).clip(1e-6)
    own_mass = mass * ~in_template
    # Whether the weight of the text's own words rests on few features, however many common ones it has.
    few = np.bincount(text, own_mass, texts) ** 2 < _FEW_FEATURES * np.bincount(text, own_mass**2, texts)
    slight = few & (template_mass > 0)
    scale = np.where(in_template, cut[text], 1.0)
    keep, mass = _sample(text, feature, mass * scale, texts)
    text, feature, scale = text[keep], feature[keep], scale[keep]

    lengths = np.bincount(text, minlength=texts)
    own, whole = (np.sqrt(m / np.bincount(text, m)[text]).astype(np.float32) for m in (mass, mass / scale))
    return lengths, feature, own, whole, slight, _sketches(lengths, feature, own)


def _sample(text: Array, feature: Array, mass: Array, texts: int) -> tuple[Array | slice, Array]:
    """Priority sampling of a long text's features. Texts draw the same lots, so cosines hold."""
    counts = np.bincount(text, minlength=texts)
    if not len(long := np.flatnonzero(counts > _MAX_FEATURES)):
        return slice(None), mass
    priorities, sampled, ends = mass * (1 << _FEATURE_BITS) / (feature + 1.0), mass.copy(), np.cumsum(counts)
    for own in map(slice, (ends - counts)[long].tolist(), ends[long].tolist()):
        least = np.partition(priorities[own], -_MAX_FEATURES)[-_MAX_FEATURES]
        sampled[own] = np.maximum(mass[own], least) * (priorities[own] >= least)
    keep = np.flatnonzero(sampled)
    return keep, sampled[keep]


def _sketches(lengths: Array, feature: Array, weight: Array) -> Array:
    """Weighted MinHash: features race for each place, heavier ones faster, and the winner leaves a byte."""
    times, marks = _draws()
    draw, speed, tag = feature & (_DRAWS - 1), weight * weight, feature >> 13 & 0xFF
    sketches = np.zeros((len(lengths), SKETCH_PLACES), np.uint8)
    starts = np.cumsum(lengths) - lengths
    # Texts of one length at a time, whose arrays stay in the processor's cache.
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        entries = starts[rows] + np.arange(length)[:, None]
        race = times.take(own := draw[entries], axis=0)
        race /= speed[entries, None]
        # Positive floats sort as their bits do, so the lowest byte can carry the mark.
        bits = race.view(np.int32)
        bits &= ~0xFF
        bits |= marks.take(own, axis=0)
        bits ^= tag[entries, None]
        sketches[rows] = bits.min(axis=0).astype(np.uint8)
    return sketches


@cache
def _function_words() -> Array:
    return np.unique(_features(words_of([_FUNCTION_WORDS]))[1])


@cache
def _draws() -> tuple[Array, Array]:
    # From our own hash, since NumPy doesn't promise the same random numbers in every version.
    bits = mix(mix(np.arange(1, _DRAWS * SKETCH_PLACES + 1))).reshape(_DRAWS, SKETCH_PLACES)
    uniform = ((bits >> np.uint64(24)) + 0.5) / 2**40
    return (-np.log(uniform)).astype(np.float32), bits.astype(np.uint8).astype(np.int32)
