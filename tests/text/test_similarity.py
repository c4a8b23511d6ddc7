import numpy as np
import pytest

from alignment_datasets.text.similarity import spool, wording
from alignment_datasets.text.similarity.hash_counts import HashCounts, slots_of
from alignment_datasets.text.similarity.near_duplicates import close_groups, sketches_of
from alignment_datasets.text.similarity.sketches import close_pairs
from alignment_datasets.text.similarity.templates import own_texts
from alignment_datasets.text.similarity.vectors import vectors_of
from alignment_datasets.text.similarity.words import words_of
from tests.prompts import chinese, reworded, sentence


def pairs(links):
    return set(zip(links.first.tolist(), links.second.tolist(), strict=True))


def test_words_ignore_case_width_spacing_and_punctuation_but_not_order_or_symbols():
    texts = ["Café, 42 ÉTÉ?", " cafe\u0301 ４２\nété", "42 café été", "x > 1", "x < 1", "", "?!", "你好 😀a"]
    words = words_of(texts)
    wholes = words.wholes()
    assert wholes[0] == wholes[1] != wholes[2]
    assert wholes[3] != wholes[4]
    assert words.counts.tolist()[:7] == [3, 3, 3, 3, 3, 0, 0]


def test_near_duplicates_are_copies_with_a_few_changes_in_any_script():
    english, mandarin = sentence(1, 200), chinese(1, 300)
    texts = [english, sentence(2, 200), reworded(english), mandarin, mandarin[:150] + "改" + mandarin[151:]]
    texts += [reworded(english, changes=60), "Yes.", "yes", "No", "", ""]
    assert close_groups(sketches_of(iter(texts)), 0.8).tolist() == [0, 1, 0, 3, 3, 5, 6, 6, 8, 9, 9]
    assert len(sketches_of([])) == 0


def test_a_large_group_of_copies_is_whole_without_every_pair_being_listed():
    links = close_pairs(sketches_of([sentence(1, 20)] * 3000), 0.8, sortings=32, reach=2)
    assert set(links.groups(3000)) == {0}
    assert len(links) < 30_000


def test_the_search_by_sketches_keeps_nearly_all_exact_matches_and_adds_none(monkeypatch):
    texts = [sentence(number) for number in range(1500)]
    texts += [reworded(text, number, 1 + number % 4) for number, text in enumerate(texts)]
    vectors, left, right = vectors_of(texts), np.arange(1500), np.arange(1500, 3000)
    exact = pairs(wording.similar(vectors))
    assert pairs(wording.similar_across(vectors, left, right)) == exact
    monkeypatch.setattr(wording, "_EXACT_PAIRS", 0)
    for found in (wording.similar(vectors), wording.similar_across(vectors, left, right)):
        assert pairs(found) <= exact
        assert len(found) > 0.97 * len(exact) > 1000


def test_a_sample_of_a_long_texts_features_keeps_its_cosine():
    long = sentence(1, 5000)
    vectors = vectors_of([long, reworded(long, changes=1000), sentence(2, 5000)])
    links = wording.similar(vectors)
    assert vectors.own.nnz <= 3 * 256
    assert pairs(links) == {(0, 1)}
    assert links.similarity[0] == pytest.approx(0.8, abs=0.1)


def test_own_texts_lose_a_long_template_and_nothing_else():
    own = [f"{sentence(number)}, 😀 {sentence(-number, 1)}" for number in range(8)]
    texts = [
        f"Read the note below and give its main point in a line.\n{text}\nBe brief, and use plain words."
        for text in own
    ]
    assert list(own_texts([*texts, "What is it?"])) == [*own, "What is it?"]


def test_a_spool_on_disk_gives_each_text_once_in_an_order_of_its_own(monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 10)
    texts = ["一", "", sentence(1), "一"]
    one, other = spool.Spool(), spool.Spool()
    one.add(texts)
    other.add(reversed(texts))
    one.seal()
    other.seal()
    assert list(one) == sorted(set(texts), key=lambda text: spool.text_digests([text])[0])
    assert list(one) == list(other)
    assert len(one) == 3


def test_vectors_mapped_from_disk_equal_those_in_memory(monkeypatch):
    texts = [*map(sentence, range(40)), *map(chinese, range(40))]
    in_memory = vectors_of(texts)
    monkeypatch.setattr(spool, "_IN_MEMORY", 10)
    mapped = vectors_of(texts)
    assert isinstance(mapped.sketches.base.base, np.memmap)
    assert np.array_equal(mapped.sketches, in_memory.sketches)
    assert (mapped.own != in_memory.own).nnz == 0


@pytest.mark.parametrize("apart", [977, 1 << 16])
def test_hashes_are_counted_exactly_however_common(apart):
    counts, draw = HashCounts(1000), np.random.default_rng(0)
    hashes = np.repeat(np.arange(6) * apart, [1, 254, 255, 256, 1000, 70_000])
    for some in np.array_split(draw.permutation(hashes), 40):
        counts.add(slots_of(np.arange(len(some)), some, 1000))
    assert counts[np.arange(6) * apart].tolist() == [1, 254, 255, 256, 1000, 70_000]
