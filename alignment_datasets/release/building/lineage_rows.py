"""Writing the lineage table of source rows."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.pipeline.batches import take
from alignment_datasets.pipeline.parallel import map_cached
from alignment_datasets.pipeline.row_languages import row_languages
from alignment_datasets.records.features import BATCH_ROWS
from alignment_datasets.records.images import FEW_ROWS, has_images
from alignment_datasets.records.list_columns import Indices, Mask, with_columns
from alignment_datasets.records.tables import TableName
from alignment_datasets.release.building.row_summary import SUMMARY, summaries
from alignment_datasets.release.building.staging import Part
from alignment_datasets.stored.lineage import GROUP_ROWS, ROWS, ROWS_FILE
from alignment_datasets.stored.parquet import ParquetSink

_COPIED = ["source", "id", "parents", "annotator", "provenance", "created_at", "criterion", "policy_version"]
_PLACE = ("own_id", "file", "line")
_OF_CONTENT = ["language", *SUMMARY.names]


def write_rows(
    parts: Mapping[TableName, Part], published: Mapping[TableName, Mask], folder: Path
) -> tuple[dict[TableName, Indices], Counter[TableName]]:
    """Record each table's published rows, then their repeats.

    Returns the key of each published row, and the characters in all of each table's turns.
    """
    keys: dict[TableName, Indices] = {}
    characters: Counter[TableName] = Counter()
    with ParquetSink(folder, ROWS_FILE, ROWS, GROUP_ROWS) as sink:
        for table, part in parts.items():
            keys[table] = sink.rows + np.cumsum(published[table]) - 1
            # A repeat has the summary of the row that was kept.
            is_repeated = np.zeros(len(part.dataset), bool)
            is_repeated[part.repeats.kept if part.repeats else []] = True
            of_repeated = []
            for start, own in map_cached(_of_rows, "lineage rows", part.dataset, f"Recording {table} rows"):
                here = slice(start, start + len(own))
                characters[table] += pc.sum(own["characters"]).as_py()
                if len(rows := start + np.flatnonzero(published[table][here])):
                    own_rows = own.filter(published[table][here])
                    sink.write(_records(sink.rows, table, part, rows, own_rows, own_rows, None))
                of_repeated.append(own.select(_OF_CONTENT).filter(is_repeated[here]))
            if (repeats := part.repeats) is not None:
                contents = pa.concat_tables(of_repeated).combine_chunks()
                at = np.cumsum(is_repeated) - 1
                wanted = np.flatnonzero(published[table][repeats.kept])
                step = FEW_ROWS if has_images(part.schema) else BATCH_ROWS
                for start in range(0, len(wanted), step):
                    chosen = wanted[start : start + step]
                    rows = repeats.kept[chosen]
                    own = _history(take(repeats.before, repeats.removed[chosen], [*_COPIED, "origin"]))
                    kept = contents.take(at[rows])
                    sink.write(_records(sink.rows, table, part, rows, own, kept, keys[table][rows]))
    return keys, characters


def _history(batch: pa.Table) -> pa.Table:
    places = {name: pc.struct_field(batch["origin"], name) for name in _PLACE}
    return with_columns(batch.select(_COPIED), **places)


def _of_rows(batch: pa.Table) -> pa.Table:
    """The columns that depend on the row alone."""
    summary, language = summaries(batch), pa.array(row_languages(batch), pa.string())
    return with_columns(_history(batch), language=language, **{name: summary[name] for name in SUMMARY.names})


def _records(
    first_key: int,
    table: TableName,
    part: Part,
    rows: Indices,
    own: pa.Table,
    content: pa.Table,
    repeat_of: Indices | None,
) -> pa.Table:
    columns = {
        "key": first_key + np.arange(len(rows)),
        **{name: own[name] for name in (*_COPIED, *_PLACE)},
        "table": [table] * len(rows),
        "repeat_of": [None] * len(rows) if repeat_of is None else repeat_of,
        "split": part.split_of[rows],
        "changes": [part.changes.get(row, []) if repeat_of is None else [] for row in rows.tolist()],
        **{name: content[name] for name in _OF_CONTENT},
    }
    return pa.table([columns[name] for name in ROWS.names], schema=ROWS)
