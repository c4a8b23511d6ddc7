"""The prompts of a batch's rows."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.identity import is_greeting
from alignment_datasets.records.typed_parts import with_marks
from alignment_datasets.text.similarity.links import run_starts
from alignment_datasets.text.similarity.words import Array


def prompt_column(names: Collection[str]) -> str:
    """Adapted datasets have one too."""
    name = next((name for name in ("prompt", "messages") if name in names), None)
    if name is None:
        raise UsageError("These rows have no `prompt` or `messages` column. Pass them through ad.load first.")
    return name


def user_turns(batch: pa.Table) -> tuple[Array, pa.Array]:
    """The row and the text of each user turn before the answer."""
    column = with_marks(batch[prompt_column(batch.column_names)].combine_chunks())
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return np.arange(len(column)), column.fill_null("")
    turns = column.flatten()
    asked = pc.equal(turns.field("role"), "user").fill_null(False)
    rows = pc.list_parent_indices(column).filter(asked).to_numpy()
    return rows, turns.field("content").filter(asked).fill_null("")


def opening_prompts(batch: pa.Table) -> list[str]:
    """`identity.opening_prompt` of each row, without making Python objects of the other turns."""
    rows, texts = user_turns(batch)
    prompts = [""] * len(batch)
    firsts = np.flatnonzero(run_starts(rows))
    ends = [*firsts[1:].tolist(), len(rows)]
    found = zip(rows[firsts].tolist(), texts.take(firsts).to_pylist(), firsts.tolist(), ends, strict=False)
    for row, text, first, end in found:
        if end > first + 1 and is_greeting(text):
            text = next((later for later in texts[first:end].to_pylist() if not is_greeting(later)), text)
        prompts[row] = text
    return prompts
