"""Prompts stay in their tables, and only their keys reach the driver."""

import pickle

import numpy as np
import pytest

import alignment_datasets as ad
from alignment_datasets.pipeline import batches
from alignment_datasets.pipeline.engine import Engine
from alignment_datasets.splitting import prompts, relations
from alignment_datasets.splitting.contamination import find_contamination
from alignment_datasets.splitting.relations import relate
from alignment_datasets.text.similarity import wording
from alignment_datasets.text.similarity.vectors import vectors_of
from tests.prompts import chat, chinese, pair, reworded, sentence, table

TEXTS = [*map(sentence, range(40)), *map(chinese, range(20)), *(reworded(sentence(n)) for n in range(10)), ""]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 7)
    monkeypatch.setattr(prompts, "_CHARACTERS_IN_PIECE", 500)
    monkeypatch.setattr(prompts, "_PIECES_HELD", 3)
    relations._latest.clear()


def linked(links, texts):
    return {
        (texts[a], texts[b], float(s))
        for a, b, s in zip(links.first, links.second, links.similarity, strict=True)
    }


@pytest.mark.parametrize("exact_pairs", [0, 10**6])
def test_prompts_read_from_tables_are_compared_as_a_list_of_them_is(monkeypatch, exact_pairs):
    monkeypatch.setattr(wording, "_EXACT_PAIRS", exact_pairs)
    chats = table([*TEXTS[:50], "left out"]).select(range(49, -1, -1))
    found = relate([chats, table([pair(text) for text in TEXTS[30:]])], ["prompt"])
    listed = list(found.prompts.spooled())
    assert sorted(listed) == sorted(TEXTS)
    assert [found.prompts[position] for position in found.prompt] == [*TEXTS[49::-1], *TEXTS[30:]]
    expected = vectors_of(listed)
    assert np.array_equal(found.sketches, expected.sketches)
    assert len(found.links) >= 8 and linked(found.links, listed) == linked(wording.similar(expected), listed)


def test_a_later_turn_is_read_back_as_the_one_that_matches(jsonl):
    rows = table([chat(sentence(n), sentence(100 + n), sentence(200 + n)) for n in range(30)])
    benchmark = jsonl([{"prompt": reworded(sentence(117), changes=1)}, {"prompt": sentence(203)}])
    found = [(match.row, match.kind, match.text) for match in find_contamination(rows, benchmark)]
    assert found == [(3, "same", sentence(203)), (17, "rewords", sentence(117))]


def test_no_worker_sends_a_prompt_to_the_driver(monkeypatch, jsonl):
    sent, results = [], Engine._results

    def watched(self, task, shards):
        for result in results(self, task, shards):
            sent.append(pickle.dumps(result))
            yield result

    rows = table([chat(text, id=str(number)) for number, text in enumerate(TEXTS[:40])])
    monkeypatch.setattr(Engine, "_results", watched)
    ad.split(rows, {"train": 0.5, "test": 0.5})
    assert not find_contamination(rows, jsonl([{"prompt": sentence("other")}]))
    assert len(sent) > 20 and not any(text.encode() in b"".join(sent) for text in TEXTS[:40])


def test_a_dropped_prompt_relates_nothing():
    one = sentence(1, 12)
    between = reworded(one, changes=3)
    other = reworded(between, seed=5, changes=3)
    assert len(set(relate([table([one, between, other])], ["prompt"]).clusters())) == 1
    found = relate([table([one, other])], ["prompt"], dropped=[between])
    assert len(set(found.clusters())) == len(found.sketches) == 2
