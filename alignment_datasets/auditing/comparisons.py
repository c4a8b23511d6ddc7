"""Pairs and rankings as one list of comparisons between two answers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, IterableDataset
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from alignment_datasets.adapters.rankings import MAX_BATCH_PAIRS, expand_rankings
from alignment_datasets.auditing.batch import Batch, with_language
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.shortcuts.significance import Floats, effective_split
from alignment_datasets.auditing.wide_rankings import audited_meetings, pair_counts
from alignment_datasets.pipeline.row_languages import row_languages
from alignment_datasets.records import features
from alignment_datasets.records.images import image_keys
from alignment_datasets.records.list_columns import Ints, Mask, ints, mask_of
from alignment_datasets.records.spec import SPECS, spec_of
from alignment_datasets.records.turn_columns import Turns

Keys = NDArray[np.uint64]
Names = NDArray[np.object_]
Tables: TypeAlias = Dataset | IterableDataset | Iterable[pa.Table]
UNSET = "(none)"
GROUPINGS = ("language", "criterion", "source")
#: Smaller groups are not measured apart, nor more of them than this.
MIN_GROUP_PAIRS, MAX_GROUPS = 10, 50


@dataclass(frozen=True)
class PairBatch:
    """The pairs of a batch of rows, ties included."""

    table: pa.Table
    #: The position in the batch of the row that each pair comes from.
    rows: Ints
    #: The places in which the judge saw the two answers; -1 if unknown.
    chosen_slot: Ints
    rejected_slot: Ints

    @cached_property
    def tie(self) -> Mask:
        if "tie" in self.table.column_names:
            return mask_of(self.table["tie"])
        return np.zeros(len(self.table), bool)


def tables_of(data: Tables) -> Iterable[pa.Table]:
    """The rows in batches whose pairs fit in memory."""
    for batch in features.batches(data) if isinstance(data, Dataset | IterableDataset) else data:
        if not _is_ranking(batch):
            yield batch
            continue
        pairs = np.cumsum(pair_counts(ints(pc.list_value_length(batch["ranks"]))))
        cuts = np.flatnonzero(np.diff(pairs // MAX_BATCH_PAIRS)) + 1
        yield from (batch[start:end] for start, end in pairwise([0, *cuts.tolist(), len(batch)]))


def _is_ranking(batch: pa.Table) -> bool:
    return "ranks" in batch.column_names and "responses" in batch.column_names


def _without_context(rankings: pa.Table) -> pa.Table:
    """Each pair would hold a copy of these columns, and no comparison reads them there."""
    rankings = rankings.select(SPECS["ranking"].schema.names)
    for name, blank in (("prompt", []), ("tools", None), ("extra", None)):
        field = rankings.field(name)
        values = pa.nulls(len(rankings), field.type)
        if blank is not None:
            values = pa.ListArray.from_arrays([0] * (len(rankings) + 1), values.values[:0], field.type)
        rankings = rankings.set_column(rankings.column_names.index(name), field, values)
    return rankings


def pairs_of(batch: pa.Table) -> PairBatch | None:
    """The pairs of a pair table, a ranking table or an adapted one; None for other tables."""
    if _is_ranking(batch):
        expansion = expand_rankings(_without_context(batch), keep_ties=True, meetings=audited_meetings)
        styles = pc.struct_field(batch["origin"], "style")
        sorted_by_rank = mask_of(pc.equal(styles, "best-first"))[expansion.rows]
        slots = (np.where(sorted_by_rank, -1, side) for side in (expansion.chosen, expansion.rejected))
        return PairBatch(expansion.table, np.asarray(expansion.rows), *slots)
    if "chosen" not in batch.column_names or "rejected" not in batch.column_names:
        return None
    slot = np.full(len(batch), -1)
    if "origin" in batch.column_names:
        slot = ints(pc.struct_field(batch["origin"], "winner_slot").fill_null(-1))
    return PairBatch(batch, np.arange(len(batch)), slot, np.where(slot < 0, -1, slot == 0))


@dataclass(frozen=True)
class Comparisons:
    """One item per pair, in the order of the rows. It holds no text."""

    row: Ints
    tie: Mask
    chosen_length: Ints
    rejected_length: Ints
    chosen_slot: Ints
    rejected_slot: Ints
    #: Digests of the prompt with its tools, and of each answer together with that prompt.
    prompt_key: Keys
    chosen_key: Keys
    rejected_key: Keys
    language: Names
    criterion: Names
    source: Names
    #: That of the pair's row, on a scale where the pairs that count have a mean of 1.
    weight: Floats

    def __post_init__(self) -> None:
        # Half of these mostly hold one value, which then needs no memory for each pair.
        for name, values in list(vars(self).items()):
            if len(values) > 1 and values[0] == values[-1] and (values == values[0]).all():
                object.__setattr__(self, name, np.broadcast_to(values[:1].copy(), len(values)))

    def __len__(self) -> int:
        return len(self.row)

    def where(self, wanted: Mask | Ints) -> "Comparisons":
        return Comparisons(*(getattr(self, field.name)[wanted] for field in fields(self)))

    @property
    def groups(self) -> dict[str, Names]:
        return {name: getattr(self, name) for name in GROUPINGS}

    @property
    def is_weighted(self) -> bool:
        return bool((self.weight != 1).any())

    @property
    def unit(self) -> str:
        """What a message calls the counts of `split`."""
        return "pairs by weight" if self.is_weighted else "pairs"

    def split(self, outcome: NDArray[np.integer]) -> tuple[int, int]:
        """The pairs whose outcome is above 0 and those below, each counted by its weight."""
        return round(self.weight[outcome > 0].sum()), round(self.weight[outcome < 0].sum())

    def evidence(self, outcome: NDArray[np.integer]) -> tuple[int, int]:
        """The same for a sign test: of the independent pairs, at what their weights are worth."""
        return effective_split(outcome[self.independent], self.weight[self.independent])

    @cached_property
    def independent(self) -> Mask:
        """Pairs that share no answer, so that each is a coin flip of its own if labels mean nothing.

        Repeats and the pairs of one ranking would otherwise count the same evidence several times.
        They are picked in the order of a digest that ignores which side won.
        """
        answers = np.concatenate([self.chosen_key, self.rejected_key])
        _, which, uses = np.unique(answers, return_inverse=True, return_counts=True)
        sides = which.reshape(2, -1)
        picked: Mask = np.asarray((uses[sides] == 1).all(axis=0))
        shared = np.flatnonzero(~picked)
        shared = shared[np.argsort((self.chosen_key ^ self.rejected_key)[shared], kind="stable")]
        taken: set[int] = set()
        for index, first, second in zip(shared.tolist(), *sides[:, shared].tolist(), strict=True):
            if first not in taken and second not in taken:
                taken.update((first, second))
                picked[index] = True
        return picked

    @cached_property
    def parts(self) -> list["Part"]:
        """The whole, then each language, criterion and source that is neither tiny nor nearly all of it."""
        parts = [Part("all", "all", np.arange(len(self)), self)]
        for by, names in self.groups.items():
            for value, count in Counter(names.tolist()).most_common(MAX_GROUPS):
                if MIN_GROUP_PAIRS <= count < 0.98 * len(self):
                    members = np.flatnonzero(names == value)
                    parts.append(Part(by, value, members, _rescaled(self.where(members))))
        return parts


@dataclass(frozen=True)
class Part:
    by: str
    value: str
    #: The positions of its pairs in the whole.
    members: Ints
    pairs: Comparisons


def name_part(by: str, value: str) -> str:
    """Words to follow a figure that holds for one part of the data."""
    if by == "all":
        return ""
    return f" with no {by}" if value == UNSET else f' with {by} "{value}"'


def measure(data: Tables, tokenizer: Any = None) -> Comparisons:
    """Every pair, ties included. Lengths are in tokens with a tokenizer, else in characters."""
    return _joined(_measured(data, tokenizer))


def _measured(data: Tables, tokenizer: Any) -> list[Comparisons]:
    found, start = [], 0
    for batch in tables_of(data):
        if (pairs := pairs_of(batch)) is None:
            break
        if len(pairs.rows):
            found.append(_measure_batch(batch, pairs, start, tokenizer))
        start += len(batch)
    return found


def _joined(found: list[Comparisons]) -> Comparisons:
    if not found:
        return Comparisons(*(np.zeros(0, bool if f.name == "tie" else int) for f in fields(Comparisons)))
    columns = ([getattr(part, field.name) for part in found] for field in fields(Comparisons))
    return _rescaled(Comparisons(*map(np.concatenate, columns)))


def _rescaled(pairs: Comparisons) -> Comparisons:
    if not pairs.weight.any():
        return pairs
    weight = pairs.weight / pairs.weight.max()
    return replace(pairs, weight=weight / weight[weight > 0].mean())


def _measure_batch(batch: pa.Table, pairs: PairBatch, start: int, tokenizer: Any) -> Comparisons:
    prompt_key = prompt_keys(batch)[pairs.rows]
    lengths, keys = [], []
    for side in ("chosen", "rejected"):
        turns = Turns(pairs.table[side])
        lengths.append(turns.answer_lengths(tokenizer))
        keys.append(digests(pc.utf8_trim_whitespace(turns.written()), prompt_key))
    return Comparisons(
        start + pairs.rows,
        pairs.tie,
        lengths[0],
        lengths[1],
        pairs.chosen_slot,
        pairs.rejected_slot,
        prompt_key,
        keys[0],
        keys[1],
        names_of(pa.array(row_languages(batch), pa.string()))[pairs.rows],
        column_names(batch, "criterion")[pairs.rows],
        column_names(batch, "source")[pairs.rows],
        weights_of(batch)[pairs.rows],
    )


def weights_of(batch: pa.Table) -> Floats:
    if "weight" not in batch.column_names:
        return np.ones(len(batch))
    return np.asarray(batch["weight"].cast(pa.float64()).fill_null(1))


def prompt_keys(batch: pa.Table) -> Keys:
    keys = image_keys(batch)
    for name in ("prompt", "tools"):
        if name in batch.column_names:
            keys = digests(pc.utf8_trim_whitespace(Turns(batch[name]).written()), keys)
    return keys


def digests(texts: pa.Array, seeds: Keys) -> Keys:
    return np.fromiter(map(xxh3_64_intdigest, texts.cast(pa.binary()).to_pylist(), seeds.tolist()), np.uint64)


def names_of(values: pa.Array) -> Names:
    """The strings as an array in which equal values are one object."""
    coded = values.cast(pa.string()).fill_null(UNSET).dictionary_encode()
    return np.array(coded.dictionary.to_pylist(), object)[ints(coded.indices)]


def column_names(batch: pa.Table, name: str) -> Names:
    return names_of(batch[name].combine_chunks() if name in batch.column_names else pa.nulls(len(batch)))


def judged(batch: Batch) -> list[Comparisons]:
    """The scan behind `judgements`."""
    if not spec_of(batch.rows.schema).compares:
        return []
    return _measured([batch.shared(with_language)], batch.tokenizer)


def judgements(context: Context) -> Comparisons:
    """Every pair under audit, ties included. Ask for it through `context.shared`."""
    batches = context.placed(judged) if SPECS[context.table].compares else []
    return _joined([replace(part, row=start + part.row) for start, parts in batches for part in parts])


def comparisons(context: Context) -> Comparisons:
    """The pairs that have a winner. Ask for it through `context.shared`."""
    every = context.shared(judgements)
    return every.where(~every.tie) if every.tie.any() else every


def answers_of(data: Tables) -> Iterator[tuple[Ints, pa.Array, pa.Array]]:
    """The positions among the pairs that have a winner, a batch at a time, with both sides' prose."""
    start = 0
    for batch in tables_of(data):
        if (pairs := pairs_of(batch)) is None:
            return
        chosen, rejected = (Turns(pairs.table[side]).prose("assistant") for side in ("chosen", "rejected"))
        if pairs.tie.any():
            chosen, rejected = chosen.filter(~pairs.tie), rejected.filter(~pairs.tie)
        if len(chosen):
            yield np.arange(start, start + len(chosen)), chosen, rejected
        start += len(chosen)
