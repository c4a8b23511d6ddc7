"""Rows with a relative in another split."""

from collections.abc import Iterator

import numpy as np

from alignment_datasets.auditing.batch import Batch
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.findings import Finding
from alignment_datasets.splitting.contamination import excerpt
from alignment_datasets.splitting.pictures import SIMILAR
from alignment_datasets.splitting.relations import BatchKeys, Relations, batch_keys, relate
from alignment_datasets.text.similarity.links import Links, joined, strongest
from alignment_datasets.text.similarity.wording import CERTAIN
from alignment_datasets.text.similarity.words import Array

CODES = ("leakage",)
_EXAMPLES = 20
#: Two forms or charts of one layout can pass for copies, so these alone are only a warning.
_LIKELY = CERTAIN - 0.01


def _keys(batch: Batch) -> BatchKeys:
    return batch_keys(batch.rows)


SCANS = (_keys,)


def applies(context: Context) -> bool:
    return sum(1 for rows in context.splits.values() if rows) >= 2


def check(context: Context) -> Iterator[Finding]:
    names = list(context.splits)
    split = np.zeros(len(context.dataset), np.int64)
    for code, rows in enumerate(context.splits.values()):
        split[rows.start : rows.stop] = code
    options = context.options
    relations = relate(
        [context.dataset],
        ["prompt"],
        threshold=options.prompt_similarity,
        dropped=context.dropped_prompts,
        batches=_batches(context),
    )
    found = list(_crossings(relations, split))
    if options.semantic:
        found += _crossings(relate([context.dataset], ["semantic"], batches=_batches(context)), split)
    links = joined(part for _, part in found)
    if not len(links):
        return
    cause = np.repeat([name for name, _ in found], [len(part) for _, part in found])
    best = strongest(links.first, links.similarity, 1)
    row, other, similarity, cause = links.first[best], links.second[best], links.similarity[best], cause[best]

    # Scores are flattered on every split but the one trained on.
    trained = names.index("train") if context.splits.get("train") else np.bincount(split).argmax()
    counts = np.bincount(split[row], minlength=len(names))
    shares = ", ".join(
        f"{counts[code]:,} of {len(context.splits[name]):,} {name} rows"
        for code, name in enumerate(names)
        if counts[code] and code != trained
    )
    causes = {
        str(name): int(count) for name, count in zip(*np.unique(cause, return_counts=True), strict=True)
    }
    certain = similarity.max() >= CERTAIN
    advice = (
        "Scores on them flatter the model: divide the rows again with `split`, which keeps them together."
        if certain
        else "The likeness is slight. If the examples are rewordings, `split` again with a lower threshold."
    )
    if set(causes) == {SIMILAR}:
        advice = "They show one picture in two files, it seems. `split` keeps such rows together."
    message = f"{shares} have a relative in another split ({', '.join(causes)}). {advice}"
    shown = np.flatnonzero(split[row] != trained)
    examples = [
        {
            "row": int(row[index]),
            "id": context.ids[row[index]],
            "split": names[split[row[index]]],
            "prompt": excerpt(relations.prompts[relations.prompt[row[index]]]),
            "related_by": str(cause[index]),
            "similarity": round(float(similarity[index]), 3) if "prompt" in cause[index] else None,
            "other_id": context.ids[other[index]],
            "other_split": names[split[other[index]]],
            "other_prompt": excerpt(relations.prompts[relations.prompt[other[index]]]),
        }
        for index in shown[np.argsort(-similarity[shown], kind="stable")[:_EXAMPLES]]
    ]
    evidence = {
        "splits": dict(zip(names, counts.tolist(), strict=True)),
        "causes": causes,
        "examples": examples,
    }
    yield context.finding("leakage", "error" if certain else "warning", message, row, evidence)


def _batches(context: Context) -> Iterator[BatchKeys]:
    return (keys for _, keys in context.placed(_keys))


def _crossings(relations: Relations, split: Array) -> Iterator[tuple[str, Links]]:
    """For each way of being related, links from rows to a relative in another split."""
    links = relations.links
    first, second = np.concatenate([links.first, links.second]), np.concatenate([links.second, links.first])
    similarity = np.tile(links.similarity, 2).clip(max=1)
    for code in np.unique(split):
        # For each key, a row of this split that has it.
        witness = np.full(len(relations.keys), -1)
        inside = split[relations.holder] == code
        witness[relations.held[inside]] = relations.holder[inside]
        for kind, name in enumerate(relations.kinds):
            shared = ~inside & (relations.kind == kind) & (witness[relations.held] >= 0)
            rows, others = relations.holder[shared], witness[relations.held[shared]]
            yield name, Links(rows, others, np.full(len(rows), _LIKELY if name == SIMILAR else 1.0))

        reaching = np.flatnonzero(witness[second] >= 0)
        reaching = reaching[strongest(first[reaching], similarity[reaching], 1)]
        link = np.full(len(relations.prompts), -1)
        link[first[reaching]] = reaching
        rows = np.flatnonzero((split != code) & (link[relations.prompt] >= 0))
        used = link[relations.prompt[rows]]
        yield "similar prompt", Links(rows, witness[second[used]], similarity[used])
