"""How splitting grows from a tenth of the prompts to all of them, and how good its clusters are.

python -m benchmarks.splitting --rows 600000
python -m benchmarks.splitting --template
python -m benchmarks.splitting --stsb FOLDER
"""

import argparse
import csv
import multiprocessing
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from datasets import Dataset

import alignment_datasets as ad
from alignment_datasets.records.arrow import to_arrow
from alignment_datasets.records.spec import SPECS
from alignment_datasets.splitting.relations import relate
from alignment_datasets.text.similarity import wording
from alignment_datasets.text.similarity.vectors import vectors_of

QUERIES = 2000
FUNCTION_WORDS = "the of and to a in is for that with on how what you it as by from this can".split()  # noqa: SIM905


def prompts(seed: int = 0) -> Iterator[str]:
    """Distinct prompts of 6 to 200 words with Zipf's frequencies, half of them on one of 2,000 topics.

    A fifth are Chinese, a fifth sit in one of 50 templates, and a quarter reword an earlier prompt by
    replacing 5% to 45% of its words, so that many matches lie close to the threshold.
    """
    draw = np.random.default_rng(seed)
    letters = np.array(list("etaoinshrdlcumwfgypbvk"))
    english = FUNCTION_WORDS + ["".join(draw.choice(letters, draw.integers(3, 11))) for _ in range(50_000)]
    characters = (
        0x4E00
        + (3500 ** draw.random((len(english), 2))).astype(int)
        + draw.integers(0, 200, (len(english), 2))
    )
    chinese = [chr(first) + chr(second) for first, second in characters]
    topics = draw.integers(200, len(english), (2000, 60))

    def words(count: int) -> np.ndarray:
        return (len(english) ** draw.random(count)).astype(np.int32) - 1

    templates = [words(int(draw.integers(8, 40))) for _ in range(50)]
    earlier: list[tuple[np.ndarray, bool]] = []
    seen: set[str] = set()
    while True:
        if earlier and draw.random() < 0.25:
            body, is_chinese = earlier[draw.integers(len(earlier))]
            body = np.where(draw.random(len(body)) < draw.uniform(0.05, 0.45), words(len(body)), body)
        else:
            body, is_chinese = words(int(np.clip(draw.lognormal(3, 0.7), 6, 200))), draw.random() < 0.2
            if draw.random() < 0.5:
                topical = draw.choice(topics[draw.integers(len(topics))], len(body))
                body = np.where(draw.random(len(body)) < 0.3, topical, body)
            earlier.append((body, is_chinese))
        if draw.random() < 0.2:
            body = np.concatenate([templates[draw.integers(len(templates))], body])
        text = "".join(chinese[n] for n in body) if is_chinese else " ".join(english[n] for n in body)
        if text not in seen:
            seen.add(text)
            yield text


def write_prompts(path: Path, rows: int) -> None:
    records = (
        ad.Prompt(id=str(number), source="benchmark", prompt=[ad.Message("user", text)])
        for number, text in enumerate(islice(prompts(), rows))
    )
    with pa.ipc.new_stream(str(path), SPECS["prompt"].schema) as writer:
        while batch := list(islice(records, 10_000)):
            writer.write_table(to_arrow("prompt", batch))


def time_split(path: Path) -> tuple[float, float, float, float]:
    """Seconds, CPU seconds, the process's peak memory in GB, and the share that validation got."""
    dataset, split = Dataset.from_file(str(path)), ad.split
    started, used = time.perf_counter(), time.process_time()
    splits = split(dataset)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, used, peak / 1e9, len(splits["validation"]) / len(dataset)


def matches_kept(path: Path) -> tuple[int, float, float, int]:
    """The exact search's matches of a sample of prompts among all, the shares of them that are linked
    and that are in one cluster, and the size of the largest cluster."""
    relations = relate([Dataset.from_file(str(path))], ["prompt"])
    links, count = relations.links, len(relations.prompts)
    # Prompts are in the order of their digests, so the first are a random sample.
    sample = np.arange(min(QUERIES, count))
    exact = wording.exact_search(
        vectors_of(relations.prompts.spooled()), sample, np.arange(count), wording.THRESHOLD
    )
    exact = exact.where(exact.first < exact.second)
    linked = np.isin(exact.first * count + exact.second, links.first * count + links.second)
    groups = links.groups(count)
    together = groups[exact.first] == groups[exact.second]
    return len(exact), linked.mean(), together.mean(), np.bincount(groups).max()


def stsb_figures(path: Path, by: str | list[str]) -> tuple[float, float]:
    """Of the sentence pairs scored 4 or more, and of those scored 2 or less, the share in one cluster."""
    with path.open(encoding="utf-8", newline="") as file:
        pairs = list(csv.reader(file))
    sentences = sorted({sentence for pair in pairs for sentence in pair[:2]})
    numbers = ad.cluster(Dataset.from_dict({"prompt": sentences}), by=by)["cluster"]
    cluster = dict(zip(sentences, numbers, strict=True))
    together = np.array([cluster[first] == cluster[second] for first, second, _ in pairs])
    scores = np.array([float(score) for _, _, score in pairs])
    return together[scores >= 4].mean(), together[scores <= 2].mean()


def measure_growth(rows: int) -> None:
    # Each step gets a fresh process, so that peak memory is its own.
    context = multiprocessing.get_context("spawn")
    timings = []
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for count in (rows // 10, rows):
            path = Path(folder, f"{count}.arrow")
            pool.submit(write_prompts, path, count).result()
            seconds, used, peak, share = pool.submit(time_split, path).result()
            matches, linked, together, largest = pool.submit(matches_kept, path).result()
            timings.append((seconds, used))
            print(f"{count:,} prompts: {seconds:.1f} s ({used:.1f} s of CPU), {peak:.2f} GB at most")
            print(f"  validation has {share:.2%} of the rows")
            print(f"  of {matches:,} exact matches, {linked:.1%} found and {together:.1%} in one cluster")
            print(f"  largest cluster: {largest:,} prompts", flush=True)
    wall, cpu = np.divide(timings[1], timings[0])
    print(f"Ten times the prompts take {wall:.1f} times as long ({cpu:.1f} times the CPU)")


def measure_template() -> None:
    """5,000 prompts are compared pair by pair, and a template makes every pair share words."""
    template = " ".join(islice(filter(str.isascii, prompts(1)), 12))
    questions = list(islice(prompts(), 10_000))
    seconds = []
    for count in (100, 5_000, 10_000):
        dataset = Dataset.from_dict({"prompt": [f"{template}\n{text}" for text in questions[:count]]})
        used = time.process_time()
        ad.split(dataset)
        seconds.append(time.process_time() - used)
    _, fewer, more = seconds  # The first run only warms up.
    print(f"Under a template of {len(template.split())} words, 5,000 prompts take {fewer:.1f} s of CPU")
    print(f"and 10,000 take {more:.1f} s: a ratio of {fewer / more:.2f}, which should be below 1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=600_000)
    parser.add_argument("--stsb", type=Path, help="measure accuracy on stsb-en-dev.csv and stsb-zh-dev.csv")
    parser.add_argument("--template", action="store_true", help="time prompts under one long template")
    arguments = parser.parse_args()
    if arguments.template:
        measure_template()
        return
    if arguments.stsb is None:
        measure_growth(arguments.rows)
        return
    for by in (["prompt"], ["semantic"], ["prompt", "semantic"]):
        for language in ("en", "zh"):
            together, mistaken = stsb_figures(arguments.stsb / f"stsb-{language}-dev.csv", by)
            print(
                f"{'+'.join(by)}, {language}: {together:.1%} of alike pairs, {mistaken:.1%} of unlike pairs"
            )


if __name__ == "__main__":
    main()
