"""A batch of rows to the columns that a trainer reads, with the fate of every row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alignment_datasets.adapters.tokens.encoding import Tokens
from alignment_datasets.adapters.tokens.examples import TEXT_COLUMNS, examples_of
from alignment_datasets.adapters.tokens.masker import Masked, Masker
from alignment_datasets.adapters.tokens.rendering import Refusal
from alignment_datasets.records.errors import DataError

Target = Literal["sft", "dpo", "trajectory", "reward"]
IGNORED = -100
#: Why a row is set aside, or null; and what else there is to count about it.
REASON, NOTES = "__reason", "__notes"
#: Without one of these, the rest of the conversation makes no sense.
ESSENTIAL = frozenset({"user text", "tool call", "tool result"})
_REFUSALS_SHOWN = 5

_IDS, _MASK = pa.list_(pa.int32()), pa.list_(pa.int8())
_PAIR = dict.fromkeys(("prompt_ids", "chosen_ids", "rejected_ids"), _IDS) | dict.fromkeys(
    ("chosen_mask", "rejected_mask"), _MASK
)
COLUMNS: dict[Target, dict[str, pa.DataType]] = {
    "sft": {"input_ids": _IDS, "labels": _IDS},
    "dpo": _PAIR,
    "trajectory": _PAIR,
    "reward": {"chosen_ids": _IDS, "rejected_ids": _IDS},
}


def alike(first: Tokens, second: Tokens) -> bool:
    return np.array_equal(first.ids, second.ids)


def essential_loss(masked: Masked) -> list[str]:
    """What the template dropped that the row can't do without."""
    if not (lost := masked.lost):
        return []
    return sorted(lost & ESSENTIAL) or (sorted(lost) if any(side.lost_turn for side in masked.sides) else [])


@dataclass(frozen=True)
class BatchTokenizer:
    """Gives one row for each row, so that the counts can be read from a cached result too."""

    masker: Masker = field(repr=False)
    target: Target
    answer_columns: Sequence[str]
    max_length: int | None
    cut: bool
    skip_refused: bool
    allow_loss: bool

    def kept(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name not in (*TEXT_COLUMNS, *COLUMNS[self.target])]

    def schema(self, given: pa.Schema) -> pa.Schema:
        made = {**COLUMNS[self.target], REASON: pa.string(), NOTES: pa.list_(pa.string())}
        return pa.schema([*map(given.field, self.kept(given.names)), *made.items()])

    def __call__(self, batch: pa.Table, places: Sequence[int]) -> pa.Table:
        results = list(map(self.checked, self.masker(examples_of(batch, self.answer_columns))))
        if not self.skip_refused:
            _raise_refusals(results, batch, places)
        weights = batch["weight"].to_pylist() if "weight" in batch.column_names else [1] * len(batch)
        reasons = list(map(self.reason, results, weights))
        kept = [
            result if isinstance(result, Masked) and not reason else None
            for result, reason in zip(results, reasons, strict=True)
        ]
        kinds = COLUMNS[self.target]
        rows = [self._values(masked) if masked else [np.empty(0, np.int8)] * len(kinds) for masked in kept]
        made = {
            name: _lists([row[at] for row in rows], kind) for at, (name, kind) in enumerate(kinds.items())
        }
        made[REASON] = pa.array(reasons, pa.string())
        made[NOTES] = pa.array([masked and self._notes(masked) for masked in kept], pa.list_(pa.string()))
        schema = self.schema(batch.schema)
        return pa.table([made[name] if name in made else batch[name] for name in schema.names], schema=schema)

    def checked(self, result: Masked | Refusal) -> Masked | Refusal:
        if isinstance(result, Masked) and not self.allow_loss and (parts := essential_loss(result)):
            return Refusal("template-drops-content", f"the chat template drops its {' and '.join(parts)}")
        return result

    def reason(self, result: Masked | Refusal, weight: float | None) -> str | None:
        if isinstance(result, Refusal):
            return result.code
        # SFTTrainer takes no weight for a row, so this is the only way to honour a weight of 0.
        if self.target == "sft" and weight == 0:
            return "zero-weight"
        if self._too_long(result) and not self.cut:
            return "over-length"
        sides = [tokens.cut(self.max_length) for tokens in result.tokens]
        if self.target != "reward" and not all(np.count_nonzero(tokens.trained) for tokens in sides):
            return "nothing-to-train"
        if len(sides) == 2 and alike(*sides):
            return "identical-tokens" if alike(*result.tokens) else "identical-after-cut"
        return None

    def _too_long(self, masked: Masked) -> bool:
        return self.max_length is not None and masked.longest > self.max_length

    def _notes(self, masked: Masked) -> list[str]:
        notes = [f"dropped-{part.replace(' ', '-')}" for part in sorted(masked.lost)]
        if not all(span.closed for side in masked.sides for span in side.trained):
            notes.append("no-end-of-turn")
        if masked.stray_reasoning:
            notes.append("stray-reasoning")
        return [*notes, "cut"] if self._too_long(masked) else notes

    def _values(self, masked: Masked) -> list[NDArray[Any]]:
        sides = [tokens.cut(self.max_length) for tokens in masked.tokens]
        if self.target == "sft":
            return [sides[0].ids, np.where(sides[0].trained, sides[0].ids, IGNORED)]
        if self.target == "reward":
            return [side.ids for side in sides]
        start = masked.prompt_length
        return [sides[0].ids[:start], *(s.ids[start:] for s in sides), *(s.trained[start:] for s in sides)]


def _lists(rows: Sequence[NDArray[Any]], kind: pa.ListType) -> pa.ListArray:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    values = np.concatenate([np.empty(0, np.int8), *rows]).astype(kind.value_type.to_pandas_dtype())
    return pa.ListArray.from_arrays(offsets, values, kind)


def _raise_refusals(results: Sequence[Masked | Refusal], batch: pa.Table, places: Sequence[int]) -> None:
    refused = [(row, result) for row, result in enumerate(results) if isinstance(result, Refusal)]
    if not refused:
        return
    lines = ["These rows can't be trained as they are with this chat template:"]
    for row, refusal in refused[:_REFUSALS_SHOWN]:
        name = f" (id {batch['id'][row].as_py()})" if "id" in batch.column_names else ""
        lines.append(f"row {places[row]}{name}: {refusal.reason}. [{refusal.code}]")
    if len(refused) > _REFUSALS_SHOWN:
        lines.append("... and more; `audit --model` lists them all.")
    remedy = 'Use a template that can render them, or set them aside with ad.tokenize(..., on_error="skip").'
    if any(refusal.code == "template-drops-content" for _, refusal in refused):
        remedy += " allow_loss=True trains on what the template keeps."
    raise DataError("\n".join([*lines, remedy]))
