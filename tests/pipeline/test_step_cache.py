import os
import pickle
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from alignment_datasets.pipeline import cache_entry
from alignment_datasets.pipeline.batch_digest import batch_digest, row_digests
from alignment_datasets.pipeline.batches import steady_starts
from alignment_datasets.pipeline.step import Outcome, Verdict
from alignment_datasets.pipeline.step_cache import StepCache
from alignment_datasets.records.tally import logger

TURN = pa.struct({"text": pa.string(), "weight": pa.float64(), "last": pa.bool_()})
SCHEMA = pa.schema({"turns": pa.list_(TURN)})
turns = st.fixed_dictionaries(
    {
        "text": st.none() | st.text("a好", max_size=2),
        "weight": st.sampled_from([None, 0.0, 1.0]),
        "last": st.none() | st.booleans(),
    }
)
tables = st.lists(st.none() | st.lists(st.none() | turns, max_size=2), max_size=3)


def table(rows):
    return pa.table([rows], schema=SCHEMA)


@given(tables, tables, tables)
def test_a_batchs_digest_follows_its_values_and_not_its_layout(rows, before, other):
    cut_out = table([*before, *rows, *other]).slice(len(before), len(rows))
    chunked = pa.concat_tables([table(rows[:1]), table(rows[1:])])
    assert batch_digest(table(rows)) == batch_digest(cut_out) == batch_digest(chunked)
    assert (batch_digest(table(rows)) == batch_digest(table(other))) == (rows == other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["ab", ""], ["a", "b"]),
        (["", None], [None, ""]),
        ([[1], []], [[], [1]]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"]).dictionary_encode()),
    ],
)
def test_values_that_share_their_bytes_have_different_digests(one, other):
    assert batch_digest(pa.table({"a": one})) != batch_digest(pa.table({"a": other}))


def test_a_dropped_row_changes_one_batch():
    def batches(names):
        starts = steady_starts(pa.chunked_array([names]), 100)
        return {tuple(names[start:stop]) for start, stop in pairwise([*starts, len(names)])}

    names = [f"r{n}" for n in range(5000)]
    assert sum(map(len, batches(names))) == 5000 and max(map(len, batches(names))) <= 100
    assert len(batches(names[:7] + names[8:]) - batches(names)) == 1


def test_a_result_comes_back_with_its_warning_and_a_damaged_one_is_worked_out_again(tmp_path, caplog):
    cache, calls = StepCache(tmp_path, "1"), []

    def compute():
        calls.append(1)
        logger.warning("%s%% odd", 5)
        return Outcome(removed=[Verdict(1, "odd")], table=pa.table({"a": [1]}), made_from=np.array([0]))

    assert cache.result(compute, "key") == cache.result(compute, "key")
    assert (len(calls), caplog.messages) == (1, ["5% odd"] * 2)
    [entry] = tmp_path.glob("*/*")
    entry.write_bytes(entry.read_bytes().replace(b"odd", b"old"))
    assert cache.result(compute, "key").removed == [Verdict(1, "odd")]
    StepCache(tmp_path, "2").result(compute, "key")
    assert len(calls) == 3


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert StepCache(tmp_path / "file", "1").result(lambda: 3, "key") == 3


def test_an_entry_that_is_not_plain_data_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    body = pickle.dumps(Maker())
    with pytest.raises(pickle.UnpicklingError, match="not plain data"):
        cache_entry.decode(cache_entry.encode(None)[:8] + xxhash.xxh3_64_digest(body) + body)
    assert not (tmp_path / "made").exists()


@given(tables, tables)
def test_a_rows_digest_follows_its_values_and_not_its_neighbours(rows, others):
    digests = row_digests(pa.concat_tables([table([[], *others])[1:], table(rows)]))
    assert digests[len(others) :].tolist() == row_digests(table(rows)).tolist()
    both = [*others, *rows]
    assert (digests[:, None] == digests).tolist() == [[one == other for other in both] for one in both]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["a", "b"], ["b", "a"]),
        ([["a"], []], [[], ["a"]]),
        ([""], [None]),
        ([0.1], [0.1 + 2**-55]),
        ([], None),
    ],
)
def test_rows_that_share_their_parts_have_different_digests(one, other):
    assert len(set(row_digests(pa.table({"a": [one, other]})))) == 2
