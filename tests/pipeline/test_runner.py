import json

import numpy as np
import pyarrow as pa
import pytest

import alignment_datasets as ad
from alignment_datasets.pipeline.runner import Run
from alignment_datasets.pipeline.step import GlobalStep, Outcome, RowStep, Verdict, verdicts


@pytest.fixture(scope="module")
def chats():
    return ad.load([{"id": str(n), "instruction": f"Ask {n}", "output": "Yes."} for n in range(2500)])


class DropOdd(RowStep):
    name = "odd"

    def apply(self, batch):
        return Outcome(removed=verdicts(np.asarray(batch["id"].cast(pa.int64())) % 2 == 1, "odd"))


class Twice(RowStep):
    name, rewrites = "twice", True

    def apply(self, batch):
        rows = np.repeat(np.arange(len(batch)), 2)
        return Outcome(table=batch.take(rows), made_from=rows)


class Merge(GlobalStep):
    name = "merge"

    def __init__(self, row, into):
        self.verdict = Verdict(row, "duplicate", kept=into)

    def decide(self, rows):
        return Outcome(
            removed=[self.verdict], columns={"weight": pa.array(np.arange(len(rows), dtype=float))}
        )


def test_each_step_is_counted_and_each_row_keeps_its_first_position(chats):
    run = Run(chats).through([DropOdd(), Twice()])
    assert [(t.step, t.rows_in, t.rows_out) for t in run.tallies] == [
        ("odd", 2500, 1250),
        ("twice", 1250, 2500),
    ]
    assert list(run.dataset["id"]) == [str(row) for row in run.rows] and run.rows[-1] == 2498
    assert [(note.row, note.id, note.line) for note in run.removed.notes()[-1:]] == [(2499, "2499", 2500)]
    assert run.total("all").set_aside == {"odd": 1250}


def test_a_duplicate_points_at_the_row_that_is_left(chats):
    run = Run(chats).through([DropOdd(), Merge(2, into=1), Merge(1, into=0)])
    lines = [json.loads(line) for line in run.removed.lines()]
    assert {line["id"]: line["kept"]["id"] for line in lines if "kept" in line} == {"2": "0", "4": "0"}
    assert run.dataset[:2]["weight"] == [0.0, 2.0] and set(chats["weight"]) == {1.0}


def test_a_step_cannot_lose_a_row_in_silence(chats):
    class Lose(RowStep):
        name, rewrites = "lose", True

        def apply(self, batch):
            return Outcome(table=batch[1:], made_from=np.arange(1, len(batch)))

    with pytest.raises(RuntimeError, match="without giving a reason"):
        Run(chats).through([Lose()])


class Reweigh(RowStep):
    name, rewrites = "reweigh", True

    def apply(self, batch):
        if "1500" not in batch["id"].to_pylist():
            return Outcome()
        weights = pa.array([2.0 if name == "1500" else 1.0 for name in batch["id"].to_pylist()])
        return Outcome(table=batch.set_column(batch.column_names.index("weight"), "weight", weights))


def test_in_a_build_only_changed_batches_are_written_but_a_users_result_stands_alone(chats, tmp_path):
    in_build, alone = Run(chats, tmp_path).through([Reweigh()]), Run(chats).through([Reweigh()])
    assert in_build.dataset.to_list() == alone.dataset.to_list()
    assert np.flatnonzero(np.array(alone.dataset["weight"]) == 2).tolist() == [1500]
    assert [len(pa.ipc.open_stream(path).read_all()) for path in tmp_path.iterdir()] == [1000]
    assert not [file for file in alone.dataset.cache_files if file in chats.cache_files]
