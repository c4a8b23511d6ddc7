import hashlib
import json
import subprocess
import sys

import pytest
from datasets import Dataset, DatasetDict, load_dataset

import alignment_datasets as ad
from alignment_datasets.records.errors import DataError, UsageError
from alignment_datasets.release.building import contents, data_files
from tests.release.building import build, chat, files, ids, lines, pair, ranking, rows, tally, write_recipe
from tests.turns import a, call, result, tool, u


def test_a_release_has_a_config_for_each_trainer_that_its_sources_feed(tmp_path, jsonl):
    release = build(tmp_path, [jsonl([chat(1)], "a.jsonl"), jsonl([pair(2)], "b.jsonl"), jsonl([ranking(3)])])
    splits = {name: config.splits for name, config in release.manifest.configs.items()}
    assert splits == {"sft": {"train": 1}, "dpo": {"train": 4}, "reward": {"train": 4}}
    assert ids(release, "dpo") == ["p2", "r3#0-1", "r3#0-2", "r3#1-2"]


def test_a_process_without_this_package_loads_tool_calls_exactly(tmp_path, jsonl):
    arguments = {"rate": 0.7, "zip": "01234"}
    turns = [u("Rate?"), a("", tool_calls=[call("f", arguments)]), result("ok"), a("Done.")]
    sources = [jsonl([{"messages": turns, "tools": [tool("f")]}], "a.jsonl"), jsonl([pair(1)])]
    release = build(tmp_path, sources)
    script = f"""
import json, sys
sys.modules["alignment_datasets"] = None
from datasets import load_dataset
print(json.dumps([load_dataset({str(release.path)!r}, name)["train"][0] for name in ("sft", "dpo")]))
"""
    sft, dpo = json.loads(
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )
    assert sft["messages"][1]["tool_calls"] == [call("f", arguments)]
    assert dpo["chosen"] == [a(pair(1)["chosen"])]


def test_a_message_field_that_appears_in_one_late_row_is_in_every_split(tmp_path, jsonl):
    late = {"messages": [u("Why?"), a("So.", reasoning_content="Hm.")]}
    release = build(
        tmp_path, [jsonl(map(chat, range(1100))), {"path": jsonl([late], "b.jsonl"), "split": "test"}]
    )
    loaded = load_dataset(str(release.path), "sft")
    assert list(loaded["train"][0]["messages"][0]) == ["role", "content", "reasoning_content"]
    assert loaded["test"][0]["messages"][1]["reasoning_content"] == "Hm."


def test_a_rebuilt_folder_never_loads_stale_rows(tmp_path, jsonl):
    for n in (1, 2):
        release = build(tmp_path, [jsonl([pair(n)])])
        assert list(load_dataset(str(release.path), "dpo")["train"]["id"]) == [f"p{n}"]


def test_repeats_go_across_sources_and_again_after_a_ranking_expands(tmp_path, jsonl):
    sources = [jsonl([pair(1), pair(2)], "a.jsonl"), jsonl([pair(2, id="x")], "b.jsonl"), jsonl([ranking(1)])]
    release = build(tmp_path, sources)
    assert ids(release, "dpo") == ["p1", "p2", "r1#0-2", "r1#1-2"]
    assert tally(release, "table pair", "clean").set_aside == {"duplicate": 1}
    assert tally(release, "config dpo", "repeats").set_aside == {"duplicate": 1}
    assert len(ids(build(tmp_path, sources, clean={"duplicates": False}), "dpo")) == 6


def test_every_row_read_is_published_or_listed_beside_the_release(tmp_path, jsonl):
    data = [
        pair(0),
        pair(1, rejected=pair(1)["chosen"]),
        pair(2, language="de"),
        pair(0, id="again"),
        pair(4, score_chosen=3, score_rejected=3),
    ]
    release = build(
        tmp_path, [{"path": jsonl(data), "on_error": "skip", "where": {"language": {"not": "de"}}}]
    )
    assert ids(release, "dpo") == ["p0"]
    assert [row["line"] for row in lines(tmp_path / "dist.rejected.jsonl")] == [2]
    removed = {row["line"]: row["reason"] for row in lines(tmp_path / "dist.removed.jsonl")}
    assert removed == {3: "where", 4: "duplicate", 5: "tie"}
    steps = [step.tally for step in release.manifest.steps if not step.of.startswith("config")]
    assert [step.rows_in for step in steps] == [5, *(step.rows_out for step in steps[:-1])]
    assert steps[-1].rows_out == 1

    build(tmp_path, [jsonl([pair(0)])])
    assert not list(tmp_path.glob("dist.*"))


def test_invalid_rows_of_all_sources_stop_the_build_together(tmp_path, jsonl):
    sources = [
        jsonl([pair(1), pair(2, chosen="")], "a.jsonl"),
        jsonl([chat(1), chat(2, output="")], "b.jsonl"),
    ]
    with pytest.raises(ad.ValidationError) as raised:
        build(tmp_path, sources)
    assert [(problem.file, problem.line) for problem in raised.value.problems] == [
        ("a.jsonl", 2),
        ("b.jsonl", 2),
    ]
    assert not (tmp_path / "dist").exists()


def test_pairs_feed_sft_beside_chats_only_when_asked(tmp_path, jsonl):
    chats, pairs = jsonl([chat(1)], "chats.jsonl"), jsonl([pair(2)], "pairs.jsonl")
    configs = {"sft": None, "both": {"trainer": "sft", "tables": ["chat", "pair"]}, "kto": None}
    release = build(
        tmp_path, [chats, pairs], configs=configs | {"best": {"trainer": "sft", "sources": "pairs"}}
    )
    assert [len(ids(release, name)) for name in ("sft", "both", "kto", "best")] == [1, 2, 2, 1]
    assert rows(release, "best")[0]["messages"][-1] == a(pair(2)["chosen"])


def test_a_config_of_one_source_keeps_a_row_that_another_source_repeats(tmp_path, jsonl):
    sources = [jsonl([pair(1), pair(2)], "a.jsonl"), jsonl([pair(2, id="x"), pair(3)], "b.jsonl")]
    assert ids(build(tmp_path, sources, configs={"dpo": {"sources": "b"}}), "dpo") == ["p2", "p3"]


def test_a_margin_is_scaled_over_the_whole_data(tmp_path, jsonl):
    data = [pair(n, score_chosen=3 if n < 1100 else 5, score_rejected=1) for n in range(1101)]
    release = build(tmp_path, [jsonl(data)], configs={"reward": {"margin": "overall"}})
    margins = [row["margin"] for row in rows(release, "reward")]
    assert (margins[0], margins[-1]) == (0.5, 1)


@pytest.mark.parametrize(
    ("configs", "error", "message"),
    [
        (["dpo"], UsageError, "configs.dpo: Chat rows have one answer"),
        (["stf"], UsageError, "Did you mean sft"),
        ({"sft": {"margin": "rank"}}, UsageError, "margin has no effect on sft"),
        ({"sft": {"sources": "rowz"}}, UsageError, "Did you mean rows"),
        ({"sft": {"min_confidence": 0.9}}, DataError, "1 low-confidence"),
    ],
)
def test_a_config_that_cannot_be_made_says_why(tmp_path, jsonl, configs, error, message):
    with pytest.raises(error, match=message):
        build(tmp_path, [jsonl([chat(1, confidence=0.5)])], configs=configs)


def test_a_release_of_no_rows_is_refused_with_the_counts(tmp_path, jsonl):
    with pytest.raises(DataError, match=r"(?s)No row is left.*1 tie"):
        build(tmp_path, [jsonl([pair(1, score_chosen=2, score_rejected=2)])])


def test_kept_columns_of_different_sources_are_joined(tmp_path, jsonl):
    sources = [
        jsonl([{"prompt": "1+1?", "answer": "2"}], "a.jsonl"),
        jsonl([{"prompt": "Sing.", "level": 3}]),
    ]
    found = rows(build(tmp_path, sources), "prompt")
    assert [(row["answer"], row["level"]) for row in found] == [("2", None), (None, 3)]
    with pytest.raises(UsageError, match="'answer' is string in one source and int64"):
        build(tmp_path, [sources[0], jsonl([{"prompt": "2+2?", "answer": 4}])])


def test_files_and_folders_need_no_recipe(tmp_path, jsonl):
    jsonl([chat(1)], "data/a.jsonl"), jsonl([pair(2)], "data/b.jsonl")
    manifest = ad.build(tmp_path / "data", tmp_path / "mine", license="mit").manifest
    assert (manifest.name, manifest.version, list(manifest.configs)) == (
        "mine",
        "0.0.0",
        ["sft", "dpo", "reward"],
    )


def test_a_dataset_dict_keeps_its_splits(tmp_path):
    data = DatasetDict(train=ad.load([pair(1), pair(2)]), test=Dataset.from_list([pair(3)]))
    release = ad.build(data, tmp_path / "dist", version="2.0.0")
    assert (ids(release, "dpo"), ids(release, "dpo", "test")) == (["p1", "p2"], ["p3"])


def test_keywords_replace_the_recipes_settings(tmp_path, jsonl):
    recipe = write_recipe(tmp_path, [jsonl([pair(1), pair(2, chosen="")])])
    manifest = ad.build(recipe, tmp_path / "dist", version="v3.1", configs=["dpo"], on_error="skip").manifest
    assert (manifest.version, list(manifest.configs)) == ("3.1", ["dpo"])
    with pytest.raises(UsageError, match="encoding belongs to a source"):
        ad.build(recipe, tmp_path / "dist", encoding="gbk")
    with pytest.raises(UsageError, match="no loading option 'num_procs'"):
        ad.build(recipe, tmp_path / "dist", num_procs=2)


def test_the_bytes_depend_on_no_folder_process_count_cache_or_batch_size(tmp_path, jsonl, monkeypatch):
    from alignment_datasets.loading.containers import cuts

    data = [pair(n % 280, id=n, annotator=f"a{n % 3}" if n % 2 else None) for n in range(300)]
    sections = {"split": {"train": 0.8, "test": 0.2}, "full_tables": True, "audit": {"fail_on": "never"}}
    for place in ("one", "two/deeper"):
        jsonl(data, f"{place}/data/pairs.jsonl"), jsonl(map(ranking, range(250, 350)), f"{place}/r.jsonl")
        write_recipe(tmp_path / place, ["data/*.jsonl", "r.jsonl"], **sections)
    first = ad.build(tmp_path / "one/recipe.yaml", tmp_path / "first", num_proc=1)

    monkeypatch.chdir(tmp_path / "two")
    monkeypatch.setattr("alignment_datasets.pipeline.batches.BATCH_BYTES", 20_000)
    monkeypatch.setattr(cuts, "SHARD_BYTES", 10_000)
    ad.build("deeper/recipe.yaml", "second", num_proc=2, cache_dir=tmp_path / "cache")
    assert len(list((tmp_path / "cache").rglob("*-of-*.arrow"))) > 2
    assert files(first.path) == files(tmp_path / "two/second")


def test_the_manifest_has_the_digest_of_each_input_and_output(tmp_path, jsonl):
    source = jsonl([pair(1)])
    (tmp_path / "rule.json").write_text('{"required": ["id"]}')
    release = build(tmp_path, [{"path": source, "schema": "rule.json"}])
    manifest, written = json.loads((release.path / "manifest.json").read_text()), files(release.path)
    del written["manifest.json"]

    def digests(contents):
        return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}

    assert {file["path"]: file["sha256"] for file in manifest["files"]} == digests(written)
    inputs = {
        file["name"]: file["sha256"] for file in manifest["sources"][0]["inputs"] + manifest["other_inputs"]
    }
    assert inputs == digests({name: (tmp_path / name).read_bytes() for name in ("rows.jsonl", "rule.json")})


def test_a_large_split_is_written_as_several_files_that_load_in_order(tmp_path, jsonl, monkeypatch):
    sizes = data_files.sizes_of
    monkeypatch.setattr(
        contents, "sizes_of", lambda *given: sizes(*given)._replace(group_rows=4, file_rows=16)
    )
    release = build(tmp_path, [jsonl(map(pair, range(40)))], configs=["dpo"])
    assert [file.rows for file in release.manifest.files if file.config] == [16, 16, 8]
    assert list(load_dataset(str(release.path), "dpo")["train"]["id"]) == [f"p{n}" for n in range(40)]


def test_the_public_demo_files_give_their_known_counts(tmp_path, shared):
    names = ["alpaca_en_demo", "glaive_toolcall_zh_demo", "dpo_en_demo", "kto_en_demo"]
    release = ad.build(
        [shared / f"llamafactory/{name}.json" for name in names], tmp_path / "d", on_error="skip"
    )
    assert tally(release, "source glaive_toolcall_zh_demo", "load").kept == 298
    assert tally(release, "table chat", "clean").set_aside == {"duplicate": 14 + 43}
    assert release.manifest.configs["dpo"].splits == {"train": 295}


def test_configs_with_the_same_rows_are_written_once_and_others_apart(tmp_path, jsonl, monkeypatch):
    written, write = [], data_files._write
    monkeypatch.setattr(data_files, "_write", lambda *job: written.append(job[-1].config) or write(*job))
    source = str(jsonl([pair(n, weight=2) for n in range(8)] + [pair(8, tie=True)]))
    configs = {
        "dpo": {},
        "reward": {},
        "ties": {"trainer": "dpo", "ties": "both"},
        "text": {"trainer": "dpo", "style": "text"},
    }
    together = build(tmp_path, [source], configs=configs)
    assert written == ["dpo", "ties", "text"]
    together.verify()
    for name, config in configs.items():
        alone = build(tmp_path, [source], name, configs={name: config})
        assert alone.manifest.files_of(name, "train") == together.manifest.files_of(name, "train")
        assert rows(alone, name) == rows(together, name)
