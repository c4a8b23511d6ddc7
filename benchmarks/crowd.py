"""A build with redaction, a split and an audit, on real pairs that each recur with a small change.

python -m benchmarks.crowd dpo_en_demo.json dpo_zh_demo.json --copies 100 --against OTHER/.venv/bin/python

The files hold ShareGPT pairs, as LLaMA-Factory's demos do. `--against` names the Python of another version
of this package, which builds the same recipe in the same run. This version then builds it again: unchanged,
and after each of some hand edits.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.harness import measure_command

RECIPE = {
    "name": "crowd",
    "version": "1",
    "clean": {"redact": True},
    "split": {"train": 0.9, "test": 0.1},
    "audit": {"fail_on": "never"},
}


def write_crowd(path: Path, files: Sequence[str], copies: int) -> Path:
    """A recipe for the pairs, in which each copy has a word of its own after the prompt and both answers."""
    pairs = [pair for file in files for pair in json.loads(Path(file).read_text(encoding="utf-8"))]
    with path.with_suffix(".jsonl").open("w", encoding="utf-8") as rows:
        for copy in range(copies):
            word = "".join("bcdfghjklm"[int(digit)] for digit in str(copy))
            for pair in pairs:
                *earlier, last = pair["conversations"]
                asked, chosen, rejected = (
                    turn | {"value": f"{turn['value']} ({word})"}
                    for turn in (last, pair["chosen"], pair["rejected"])
                )
                row = {"conversations": [*earlier, asked], "chosen": chosen, "rejected": rejected}
                rows.write(json.dumps(row, ensure_ascii=False) + "\n")
    path.write_text(json.dumps(RECIPE | {"sources": [rows.name]}))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--copies", type=int, default=100)
    parser.add_argument("--edits", type=int, default=6, help="flips and drops, in turns")
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--one-process", action="store_true", help="also build with --num-proc 1")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, seconds = Path(name), []
        recipe, cache = (
            write_crowd(folder / "crowd.yaml", arguments.files, arguments.copies),
            folder / "cache",
        )

        def build(
            title: str, out: str, *flags: str, python: str = sys.executable, warm: Path | None = None
        ) -> None:
            # -P keeps this checkout off the path of the other version.
            command = [python, "-P", "-m", "alignment_datasets", "build", recipe, "--out", folder / out]
            found = measure_command([*command, *flags], warm)
            seconds.append(found.seconds)
            ratio = found.seconds / seconds[0]
            print(f"{title:<24}{found.seconds:7.1f} s{ratio:7.2f}x{found.private_mb:7,.0f} MB", flush=True)

        build("this version", "release", warm=cache)
        if arguments.one_process:
            build("in one process", "alone", "--num-proc", "1")
        if arguments.against:
            build("the other version", "other", python=arguments.against)
        build("again, unchanged", "release", warm=cache)
        rows = pq.read_table(folder / "release/data/dpo/train-00000.parquet", columns=["source", "id"])
        for place, action in enumerate(islice(cycle(("flip", "drop")), arguments.edits), 1):
            with (folder / "edits.jsonl").open("a") as edits:
                print(json.dumps(rows.slice(place * 77, 1).to_pylist()[0] | {"action": action}), file=edits)
            build(f"after one {action}", "release", warm=cache)
        if arguments.edits:
            ratio = median(seconds[-arguments.edits :]) / seconds[0]
            print(f"The median rebuild after an edit took {ratio:.2f}x (at most 0.33).")


if __name__ == "__main__":
    main()
