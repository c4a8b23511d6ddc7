"""The columns that `score` adds. They say what a scorer thinks of a row, and are no part of the row itself.

A score named `rm` is known by its column `rm_scorer`, whose value starts with the kind of scorer.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from alignment_datasets.records.arrow import from_array
from alignment_datasets.records.tables import Pair, Ranking, Record, TableName

KINDS = ("reward-model", "judge", "function", "probe")
_MARK = "_scorer"
_TYPES = {
    **dict.fromkeys(("chosen", "rejected", "score", "margin"), pa.float64()),
    "scores": pa.list_(pa.float64()),
    **dict.fromkeys(("missing", "replaced", "scorer"), pa.string()),
}
_NUMBERS: dict[TableName, tuple[str, ...]] = {
    "pair": ("chosen", "rejected", "margin"),
    "ranking": ("scores", "margin"),
}
#: One for each answer of a row. A chat or a prompt has one for the whole row.
Values = Sequence[float | None]


def column_types(name: str) -> dict[str, pa.DataType]:
    """Every column that a score of this name may have, in any table."""
    return {f"{name}_{part}": kind for part, kind in _TYPES.items()}


def score_fields(row: Mapping[str, Any]) -> dict[str, pa.DataType]:
    """The names and types of the scores among a row's kept or unknown fields."""
    found: dict[str, pa.DataType] = {}
    for key in row:
        if key.endswith(_MARK) and _names_scorer(row[key]):
            found |= column_types(key.removesuffix(_MARK))
    return found


def usual_columns(name: str, table: TableName) -> list[str]:
    """Those that `score` gives this table. A file leaves out the ones that are null."""
    return [f"{name}_{part}" for part in (*_NUMBERS.get(table, ("score",)), "missing", "scorer")]


def score_field(column: str) -> pa.Field:
    return pa.field(column, _TYPES[column.rpartition("_")[2]])


def without_scores(row: Mapping[str, Any] | None) -> dict[str, Any]:
    """The fields that have a value and are not a scorer's."""
    if not row:
        return {}
    scores = score_fields(row)
    return {key: value for key, value in row.items() if value is not None and key not in scores}


def score_names(schema: pa.Schema) -> list[str]:
    """The scores that a table may hold, by its columns alone."""
    marked = [f.name.removesuffix(_MARK) for f in schema if f.name.endswith(_MARK) and f.type == pa.string()]
    return [name for name in marked if len(column_types(name).keys() & set(schema.names)) > 1]


def score_column_names(schema: pa.Schema) -> list[str]:
    return [key for name in score_names(schema) for key in column_types(name) if key in schema.names]


def scorers_in(batch: pa.Table, name: str) -> list[str]:
    """What gave these rows the score of this name."""
    column = name + _MARK
    found = batch[column].unique().to_pylist() if column in batch.column_names else []
    return sorted(filter(_names_scorer, found))


def _names_scorer(value: Any) -> bool:
    return isinstance(value, str) and value.partition(":")[0] in KINDS


def score_arrays(
    name: str, table: TableName, values: Sequence[Values], levels: Sequence[Sequence[int]]
) -> dict[str, pa.Array]:
    """The columns of numbers, from each row's values and the levels of its answers."""
    parts = {
        "chosen": (row[0] for row in values),
        "rejected": (row[1] for row in values),
        "score": (row[0] for row in values),
        "scores": values,
        "margin": map(margin, values, levels),
    }
    wanted = _NUMBERS.get(table, ("score",))
    return {f"{name}_{part}": pa.array(list(parts[part]), _TYPES[part]) for part in wanted}


def margin(values: Values, levels: Sequence[int]) -> float | None:
    """The least by which a better answer leads a worse one. For two tied answers, the first one's lead."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return None
    by_level: dict[int, list[float]] = {}
    for level, value in zip(levels, known, strict=True):
        by_level.setdefault(level, []).append(value)
    if len(by_level) == 1:
        return round(known[0] - known[1], 10) if len(known) == 2 else None
    least = weakest = math.inf
    for level in sorted(by_level):
        least, weakest = min(least, weakest - max(by_level[level])), min(weakest, *by_level[level])
    return round(least, 10)


def stored_values(batch: pa.Table, name: str) -> list[Values]:
    """Each row's values. A row without any has an empty list."""
    present = [part for part in _TYPES if f"{name}_{part}" in batch.column_names]
    if "scorer" not in present or not scorers_in(batch, name):
        return [()] * len(batch)
    columns = [from_array(batch[f"{name}_{part}"]) for part in present]
    return [_values(dict(zip(present, row, strict=True))) for row in zip(*columns, strict=True)]


def _values(parts: Mapping[str, Any]) -> Values:
    if (sides := (parts.get("chosen"), parts.get("rejected"))) != (None, None):
        return sides
    return parts.get("scores") or ([] if parts.get("score") is None else [parts["score"]])


def following(given: Record, made: Record) -> dict[str, Any] | None:
    """The kept columns of `given` for a row made from it. In a pair, each score stays with its answer."""
    if not (given.columns and isinstance(made, Pair)):
        return given.columns
    answers = [list(messages) for _, messages in given.answers()]
    if not all(list(side) in answers for _, side in made.answers()):
        return given.columns
    return _at(given.columns, [answers.index(list(side)) for _, side in made.answers()])


def swapped_scores(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The scores among a pair's kept columns, once its two sides have changed places."""
    scores = score_fields(columns)
    return {key: value for key, value in _at(columns, [1, 0]).items() if key in scores}


def with_ranks(ranking: Ranking, ranks: Sequence[int]) -> Ranking:
    """The ranking in another order, with each scorer's margin for that order."""
    columns = dict(ranking.columns or {})
    for name in (key.removesuffix(_MARK) for key in score_fields(columns) if key.endswith(_MARK)):
        if len(values := columns.get(f"{name}_scores") or ()) == len(ranks) and f"{name}_margin" in columns:
            columns[f"{name}_margin"] = margin(values, ranks)
    return replace(ranking, ranks=ranks, columns=columns or None)


def moved_scores(columns: Mapping[str, Any], places: Sequence[int | None]) -> dict[str, Any]:
    """A ranking's kept columns, with each scorer's values for the responses that were at these places."""
    result = dict(columns)
    for key in score_fields(columns):
        if key.endswith("_scores") and (values := columns.get(key)):
            result[key] = [
                None if place is None or place >= len(values) else values[place] for place in places
            ]
    return result


def _at(columns: Mapping[str, Any], places: Sequence[int]) -> dict[str, Any]:
    result = dict(columns)
    for name in (key.removesuffix(_MARK) for key in score_fields(columns) if key.endswith(_MARK)):
        parts = {part: columns[f"{name}_{part}"] for part in _TYPES if f"{name}_{part}" in columns}
        if len(values := _values(parts)) > max(places):
            two = [values[place] for place in places]
            new = {"chosen": two[0], "rejected": two[1], "scores": two, "margin": margin(two, [0, 1])}
            result |= {f"{name}_{part}": value for part, value in new.items() if part in parts}
    return result
