"""A rebuild does only what changed, and gives what a build on an empty cache gives."""

import json
import logging
from collections import Counter
from itertools import count

import pytest

import alignment_datasets as ad
from alignment_datasets.auditing.hygiene import near_repeats
from alignment_datasets.pipeline import batches
from alignment_datasets.pipeline.step_cache import FOLDER, StepCache
from alignment_datasets.release.building import hand_edits
from alignment_datasets.splitting import relations
from tests.release.building import files, ids, pair, words, write_recipe

RECIPE = {
    "configs": ["dpo"],
    "clean": {"redact": True, "against": ["benchmark.jsonl"]},
    "audit": {"fail_on": "never", "prohibited": "words.txt"},
}


@pytest.fixture
def work(monkeypatch):
    """How many results were found in the cache, under True, and how many were not."""
    found, get = Counter(), StepCache.get

    def counted(self, *key):
        entry = get(self, *key)
        found[entry is not None] += 1
        return entry

    monkeypatch.setattr(StepCache, "get", counted)
    return found


@pytest.fixture
def project(tmp_path, jsonl, monkeypatch):
    """Builds 60 pairs, in several batches, and gives all that was written."""
    monkeypatch.setattr(batches, "BATCH_ROWS", 16)
    jsonl([*map(pair, range(58)), pair(58, chosen="Write to nora.berg@mailbox.org."), pair(0, id="copy")])
    jsonl([{"prompt": words("prompt 3")}], "benchmark.jsonl")
    (tmp_path / "words.txt").write_text("darn\n")
    numbers = count()

    def build(cache="cache", out=None, **changes):
        recipe = write_recipe(tmp_path, ["rows.jsonl"], **RECIPE | changes)
        folder = tmp_path / (out or f"out-{next(numbers)}")
        ad.build(recipe, folder / "pref", cache_dir=tmp_path / cache)
        return files(folder)

    return build


def test_an_unchanged_build_is_one_look_in_the_cache_and_warns_again(project, work, caplog):
    first = project(out="dist")
    warnings = [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]
    assert "pref.removed.jsonl" in first and work[False] > 10
    for out in ("dist", "elsewhere"):
        work.clear()
        caplog.clear()
        assert (project(out=out), work) == (first, {True: 1})
        assert [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING] == warnings


def test_a_damaged_release_is_built_again_from_the_cached_steps(project, work, tmp_path):
    first = project(out="dist")
    (tmp_path / "dist/pref/data/dpo/train-00000.parquet").write_bytes(b"cut")
    work.clear()
    assert project(out="dist") == first
    assert work[True] > 10 and not work[False]


def edit(action):
    return json.dumps({"source": "rows", "id": "p5", "action": action}) + "\n"


@pytest.mark.parametrize(
    ("file", "added"),
    [
        ("edits.jsonl", edit("drop")),
        ("edits.jsonl", edit("flip")),
        ("rows.jsonl", json.dumps(pair(99)) + "\n"),
        ("benchmark.jsonl", json.dumps({"prompt": words("prompt 4")}) + "\n"),
        ("words.txt", words("chosen 9").split()[0]),
    ],
    ids=["drop", "flip", "source", "benchmark", "word list"],
)
def test_no_change_to_a_file_leaves_a_stale_result(project, work, tmp_path, file, added):
    before = project()
    with (tmp_path / file).open("a") as lines:
        lines.write(added)
    work.clear()
    after = project()
    assert work[True] >= 8
    assert before != after == project(cache="empty")


@pytest.fixture
def crowd(project, jsonl, monkeypatch):
    """With near copies, a phrase that gives the label away, and a split. Counts the costly work."""
    jsonl(
        pair(
            n % 30,
            id=f"p{n}",
            chosen=words(-1 - n % 30, 44),
            rejected=f"As ever, {words(n % 30, 40)} {words(n, 1)}",
        )
        for n in range(90)
    )
    monkeypatch.setattr(hand_edits, "FEW_DROPPED", 0.02)
    calls = Counter()

    def counting(function):
        return lambda *given: calls.update([function.__name__]) or function(*given)

    for module, name in ((relations, "_searched"), (near_repeats, "_compare")):
        monkeypatch.setattr(module, name, counting(getattr(module, name)))

    def build(**options):
        calls.clear()
        relations._latest.clear()
        return project(clean={}, split={"train": 0.8, "test": 0.2}, **options), calls.copy()

    return build


@pytest.mark.parametrize(
    "line",
    [
        edit("flip"),
        edit("drop"),
        json.dumps({"source": "rows", "id": "p5", "action": "edit", "values": {"rejected": "No."}}),
    ],
    ids=["flip", "drop", "edit"],
)
def test_one_edit_repeats_little_of_the_audit_and_none_of_the_search(crowd, tmp_path, line):
    before, first = crowd()
    found = {each["code"] for each in json.loads(before["pref/manifest.json"])["audit"][0]["findings"]}
    assert found >= {"near-duplicate", "phrase-shortcut"} and first["_searched"] == 1
    (tmp_path / "edits.jsonl").write_text(line)
    after, again = crowd()
    assert not again["_searched"]
    # In so few rows, a drop moves every cut between the groups of near copies.
    assert line == edit("drop") or 0 < again["_compare"] <= first["_compare"] / 2
    assert before != after == crowd(cache="empty")[0]


def test_dropping_the_only_row_of_a_prompt_repeats_no_search_unless_many_go(crowd, jsonl, tmp_path):
    jsonl(map(pair, range(90)))
    crowd()
    (tmp_path / "edits.jsonl").write_text(edit("drop"))
    after, calls = crowd()
    assert not calls["_searched"] and after == crowd(cache="empty")[0]
    (tmp_path / "edits.jsonl").write_text(edit("drop") + edit("drop").replace("p5", "p6"))
    assert crowd()[1]["_searched"] == 1


def test_no_change_to_an_option_leaves_a_stale_result(project):
    before, changes = project(), {"clean": {"redact": ["phone"]}}
    assert before != project(**changes) == project(cache="empty", **changes)


def test_a_users_function_runs_again_unless_it_is_marked_as_cached(tmp_path, jsonl):
    script = "def keep(row):\n    return row['id'] != open(__file__ + '.txt').read()\n"
    (tmp_path / "steps.py").write_text(script)
    source = jsonl(map(pair, range(3)))

    def kept(blocked, **options):
        (tmp_path / "steps.py.txt").write_text(blocked)
        recipe = write_recipe(tmp_path, [source], steps=[{"filter": "steps.py:keep", **options}])
        return ids(ad.build(recipe, tmp_path / "dist"), "dpo")

    assert (kept("p0"), kept("p1")) == (["p1", "p2"], ["p0", "p2"])
    assert kept("p0", cache=True) == kept("p1", cache=True) == ["p1", "p2"]
    (tmp_path / "steps.py").write_text(script + "# edited\n")
    assert kept("p1", cache=True) == ["p0", "p2"]


def test_erase_leaves_none_of_a_rows_text_in_the_cache(project, tmp_path):
    def holding():
        return {name.split("/")[0] for name, data in files(tmp_path / "cache").items() if text in data}

    text = words("rejected 58").encode()
    project()
    assert FOLDER in holding()
    ad.erase(tmp_path / "recipe.yaml", id="p58", cache_dir=tmp_path / "cache", yes=True)
    assert not holding()


def test_the_command_shows_and_clears_the_cache_but_spares_scores(project, tmp_path, cli, monkeypatch):
    def sizes():
        return {part["name"]: part["bytes"] for part in cli("cache", "--json").json["parts"] if part["bytes"]}

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    project()
    (tmp_path / "cache/alignment_datasets_scores").mkdir()
    (tmp_path / "cache/alignment_datasets_scores/a").write_text("12345")
    assert sizes().keys() == {"rows", "steps", "scores"} and "steps" in cli("cache").out
    assert cli("cache", "--clear", "--only", "step").code == 2
    cli("cache", "--clear", "--only", "steps")
    assert sizes().keys() == {"rows", "scores"}
    assert "Cleared" in cli("cache", "--clear").out
    assert sizes() == {"scores": 5}
