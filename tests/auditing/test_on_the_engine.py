import pytest

import alignment_datasets as ad
from alignment_datasets.auditing import context
from alignment_datasets.pipeline import batches, parallel
from alignment_datasets.splitting import prompts, relations
from tests.hygiene_rows import pair, prose

FAULTS = ("", " Write to nora@lumen-mail.org.", " caf\ufffd", " <|im_end|>", " Buy it now." * 9, " It is the")


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    rows = [
        pair(prose(n, 20), prose(-n, 60) + FAULTS[n % 6], f"Sure, happy to help! {prose(1000 + n, 20)}")
        for n in range(1, 91)
    ]
    rows += [row | {"prompt": f"Now {row['prompt']}"} for row in rows[:20]] + rows[20:25]
    rows += [row | {"chosen": row["rejected"], "rejected": row["chosen"]} for row in rows[30:32]]
    loaded = ad.load(rows, cache_dir=tmp_path_factory.mktemp("cache"))
    return {"train": loaded.select(range(100)), "test": loaded.select(range(100, len(rows)))}


def audited_and_split(splits, **engine):
    relations._latest.clear()
    parts = ad.split(splits["train"], {"train": 0.5, "test": 0.5}, **engine)
    return ad.audit(splits, **engine).to_dict(), {name: list(part["id"]) for name, part in parts.items()}


@pytest.mark.parametrize(
    "engine", [{"num_proc": 1}, {"num_proc": 2}, pytest.param({"engine": "ray"}, marks=pytest.mark.heavy)]
)
def test_batches_and_workers_change_no_finding_and_no_split(splits, monkeypatch, request, engine):
    if "engine" in engine:
        request.getfixturevalue("ray")
    expected = audited_and_split(splits)
    assert {finding["code"] for finding in expected[0]["findings"]} >= {
        *("pii", "unicode", "template-marker", "degenerate-answer", "truncated", "phrase-shortcut"),
        *("duplicate", "near-duplicate", "label-conflict", "leakage", "format-shortcut"),
    }
    monkeypatch.setattr(batches, "BATCH_ROWS", 17)
    monkeypatch.setattr(prompts, "_CHARACTERS_IN_PIECE", 4000)
    assert audited_and_split(splits, **engine) == expected


def test_the_checks_share_one_pass_over_the_rows(splits, monkeypatch):
    passes = []
    monkeypatch.setattr(context, "map_cached", lambda *given: passes.append(1) or parallel.map_cached(*given))
    ad.audit(splits)
    assert len(passes) == 1
