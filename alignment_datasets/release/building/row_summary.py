"""What the lineage table says of a row's content: enough to compare versions without its text."""

import pyarrow as pa

from alignment_datasets.auditing.slices import row_characters
from alignment_datasets.records.arrow import from_arrow
from alignment_datasets.records.digests import lineage_digests
from alignment_datasets.records.spec import spec_of
from alignment_datasets.records.tables import Record
from alignment_datasets.records.turn_columns import Turns
from alignment_datasets.stored.lineage import CONTENT_WINS, ROWS, WRITTEN_WINS

_DIGESTS = ("content", "match", "verdict")
SUMMARY = pa.schema(ROWS.field(name) for name in (*_DIGESTS, *CONTENT_WINS, *WRITTEN_WINS, "characters"))


def summaries(batch: pa.Table) -> pa.Table:
    """The columns of `SUMMARY` for a batch of one of the five tables."""
    compares = spec_of(batch.schema).compares
    rows = (
        (*lineage_digests(record), *(_all_wins(record, written) if compares else (0, 0, 0, 0)))
        for record, written in zip(from_arrow(batch), _written_lengths(batch), strict=True)
    )
    return pa.table([*map(list, zip(*rows, strict=True)), row_characters(batch)], schema=SUMMARY)


def _written_lengths(batch: pa.Table) -> list[list[int]]:
    spec = spec_of(batch.schema)
    lengths: list[list[int]] = [[] for _ in range(len(batch))]
    for answers in spec.answers(batch) if spec.compares else ():
        found = Turns(answers.messages).answer_lengths()
        for row, length in zip(answers.rows.tolist(), found.tolist(), strict=True):
            lengths[row].append(length)
    return lengths


def _content_lengths(record: Record) -> list[int]:
    return [sum(len(message.content) for message in messages) for _, messages in record.answers()]


def _all_wins(record: Record, written: list[int]) -> tuple[int, ...]:
    return *_wins(record, _content_lengths(record)), *_wins(record, written)


def _wins(record: Record, lengths: list[int]) -> tuple[int, int]:
    """How many of the row's preferences the longer answer wins, and how many the shorter."""
    leads = [lengths[better] - lengths[worse] for better, worse in record.meetings()]
    return sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
