"""How `build` grows with the data, and what each stage costs: python -m benchmarks.build

Each build runs in a fresh process on a cold cache, with two workers. Processor time is split into the
driver's, which more machines don't shorten, and the workers', which they do. Private memory leaves out
mapped files, which the system can drop and read again.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import write_pairs
from benchmarks.harness import Measure, measure

STAGES = {
    "read and check": ["build.load_sources"],
    "gather, tombstones": ["building.stages.stage_sources"],
    "clean": ["building.stages.clean_parts", "build.warn_of_personal_keys"],
    "split": ["building.stages.split_parts"],
    "audit": ["build.pass_audit"],
    "lineage": ["building.contents.write_rows"],
    "adapt, write Parquet": [
        f"building.contents.{name}" for name in ("choose_contents", "sizes_of", "write_files")
    ],
    "compare with previous": ["build.match_rows"],
    "card": ["build.make_card"],
}
SPLIT = {"split": {"train": 0.9, "test": 0.1}}
BUILDS: dict[str, dict[str, Any]] = {
    "default": {},
    "next-version": {"version": "2", **SPLIT},
    "audited": {"clean": {"redact": True}, "audit": {"fail_on": "never"}, **SPLIT},
}
PROJECTED_ROWS, PROJECTED_CORES = 100_000_000, 256
#: For each stage, the processor's seconds in the driver and in the workers.
Costs = dict[str, list[float]]


def processor_seconds() -> np.ndarray[Any, Any]:
    times = os.times()
    return np.array([times.user + times.system, times.children_user + times.children_system])


def timed_build(recipe: dict[str, Any], out: str) -> None:
    """Build, and print the costs. This runs in the measured process."""
    costs = {stage: np.zeros(2) for stage in STAGES}

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            start = processor_seconds()
            result = function(*arguments, **keywords)
            costs[stage] += processor_seconds() - start
            return result

        return run

    for stage, functions in STAGES.items():
        for path, _, name in (function.rpartition(".") for function in functions):
            module = import_module(f"alignment_datasets.release.{path}")
            setattr(module, name, timed(stage, getattr(module, name)))
    release = import_module("alignment_datasets").build(recipe, out, num_proc=2)
    rows = sum(release.manifest.configs["dpo"].splits.values())
    print("costs", json.dumps([rows, {stage: cost.tolist() for stage, cost in costs.items()}]))


def run(title: str, file: Path, rows: int, out: Path, **settings: Any) -> tuple[Measure, Costs]:
    recipe = {"name": "pairs", "version": "1", "sources": [str(file)], **settings}
    setup = "from alignment_datasets import build\nfrom benchmarks.build import timed_build"
    found = measure(f"timed_build({recipe!r}, {str(out)!r})", setup)
    written, costs = json.loads(found.output.rpartition("costs ")[2].splitlines()[0])
    if written < 0.99 * rows:
        raise RuntimeError(f"The build wrote {written:,} of {rows:,} pairs.")
    shutil.rmtree(out / "data")
    data = f"{rows:,} pairs, {file.stat().st_size / 1e6:,.0f} MB"
    print(f"{title:<14}{data:<28}{found.seconds:7.1f} s{found.private_mb:7,.0f} MB", flush=True)
    return found, costs


def report(sizes: Sequence[int], results: Sequence[tuple[Measure, Costs]]) -> None:
    """Costs are those of the further rows, so that what any build pays is left out."""
    (small, few), (large, many) = results
    further = sizes[1] - sizes[0]
    growth = (large.private_mb - small.private_mb) * 1e6 / further
    print(
        f"  {sizes[1] // sizes[0]} times the rows: {large.seconds / small.seconds:.1f} times the time (11), "
        f"and {growth:,.0f} bytes for each further row (500)"
    )
    each = {stage: (np.array(many[stage]) - few[stage]) / further for stage in STAGES if any(many[stage])}
    each["all"] = np.sum(list(each.values()), axis=0)
    print(f"  {'seconds per million pairs':<28}{'driver':>8}{'workers':>9}")
    for stage, (driver, workers) in each.items():
        print(f"  {stage:<28}{driver * 1e6:8,.0f}{workers * 1e6:9,.0f}")
    driver, workers = each["all"] * PROJECTED_ROWS / 3600
    print(
        f"  {PROJECTED_ROWS:,} pairs: {driver:.1f} h in the driver, {workers / PROJECTED_CORES:.2f} h on "
        f"{PROJECTED_CORES} cores, and {growth * PROJECTED_ROWS / 1e9:,.0f} GB in the driver"
    )


def tombstone_file(folder: Path) -> str:
    """One that names no row here. A build checks every row against it all the same."""
    from alignment_datasets.pipeline.selection import Selection
    from alignment_datasets.stored.tombstones import Tombstones, append_tombstone

    path = folder / "erased.jsonl"
    append_tombstone(path, Tombstones().new_entry([], [Selection("session", None, "absent")]))
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=["default"], help=f"Of {', '.join(BUILDS)}.")
    parser.add_argument("--rows", type=int, default=20_000, help="The smaller size, in pairs.")
    parser.add_argument("--times", type=int, default=10, help="How many times larger the other is.")
    arguments = parser.parse_args()
    if unknown := set(arguments.builds) - set(BUILDS):
        parser.error(f"there is no build {unknown.pop()}")
    sizes = (arguments.rows, arguments.rows * arguments.times)
    wanted = {*arguments.builds, *(["default"] if "next-version" in arguments.builds else [])}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {rows: write_pairs(folder / f"pairs-{rows}.jsonl", rows) for rows in sizes}
        for title in filter(wanted.__contains__, BUILDS):
            results = []
            for rows, file in files.items():
                settings = dict(BUILDS[title])
                if title == "next-version":
                    settings["previous"] = f"{name}/default-{rows}"
                if title == "audited":
                    settings["tombstones"] = tombstone_file(folder)
                results.append(run(title, file, rows, folder / f"{title}-{rows}", **settings))
            report(sizes, results)


if __name__ == "__main__":
    main()
