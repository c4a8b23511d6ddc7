"""Every field of a row that can hold personal data: texts, which can be redacted, and keys, which can't."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from alignment_datasets.auditing.batch import Batch
from alignment_datasets.auditing.context import Context
from alignment_datasets.auditing.hygiene.flags import Flag, flags_of, rows_phrase
from alignment_datasets.auditing.hygiene.passages import Passage, matching, message_columns, passages
from alignment_datasets.records import exact_json
from alignment_datasets.records.list_columns import ints
from alignment_datasets.records.spec import kept_fields
from alignment_datasets.records.tables import Provenance
from alignment_datasets.records.tally import logger
from alignment_datasets.text.personal.redactor import KINDS, key_kinds, pii_hint, possible_keys

_PLACES = 3
_PSEUDONYMS = "add `pseudonyms: {}` to the recipe"
#: One placeholder for two people's keys would make them one person, so each key has a remedy of its own.
KEY_REMEDIES = {
    "id": 'give the rows other ids, or load them with `columns: {id: ""}` and redact them',
    "source": 'give the source a `name`, load it with `columns: {source: ""}`, and redact it',
    "annotator": _PSEUDONYMS,
    "provenance.session": _PSEUDONYMS,
    "provenance.document": "give the documents other names in the rows' file",
    "parents": "give the parent rows other ids, and derive these again",
    "origin.file": "rename the file",
}
ROW_LABELS = ("criterion", "policy_version", "created_at", "language", "extra")
PROVENANCE_LABELS = tuple(
    name for name in Provenance.__struct_fields__ if f"provenance.{name}" not in KEY_REMEDIES
)


def redactable_texts(batch: pa.Table, kinds: Collection[str] = KINDS) -> Iterator[Passage]:
    """The texts that may hold personal data of these kinds, in every field but the keys."""
    hint = pii_hint(kinds)
    yield from passages(batch, hint)
    for field, turns in message_columns(batch).items():
        rows = turns.rows
        for name in ("name", "tool_call_id"):
            for index, text in matching(turns.fields[name], hint):
                yield Passage(int(rows[index]), field, "a turn's name or id", text)
        calls = turns.fields["tool_calls"]
        if calls.null_count < len(calls):
            call_rows = np.repeat(rows, ints(pc.list_value_length(calls)))
            for index, text in matching(calls.flatten().storage, hint):
                call = exact_json.decode(text)
                for label in filter(None, (call.get("id"), call["function"]["name"])):
                    yield Passage(int(call_rows[index]), field, "a turn's name or id", label)
    labels = [*ROW_LABELS, *(f"provenance.{name}" for name in PROVENANCE_LABELS), "origin.spelled"]
    labels += [name for name in ("generators", "scores") if name in batch.column_names]
    for field in dict.fromkeys([*labels, *(kept.name for kept in kept_fields(batch.schema))]):
        for rows, name, texts in _strings(_field(batch, field), np.arange(len(batch)), field):
            for index, text in matching(texts, hint):
                yield Passage(int(rows[index]), field, "metadata", text, label=name)


def personal_keys(batch: pa.Table) -> Iterator[Flag]:
    """The keys that hold personal data."""
    for field in KEY_REMEDIES:
        for rows, _, texts in _strings(_field(batch, field), np.arange(len(batch)), field):
            found = {text: key_kinds(text, field) for _, text in matching(possible_keys(texts), pii_hint())}
            personal = pa.array([text for text, kinds in found.items() if kinds], texts.type)
            for index in pc.indices_nonzero(pc.is_in(texts, personal)).to_pylist():
                for kind in found[texts[index].as_py()]:
                    yield Flag(int(rows[index]), field, kind, "in a key")


def key_remedies(flags: Iterable[Flag]) -> str:
    """What to do about each field that was flagged."""
    fields = dict.fromkeys(flag.field for flag in flags)
    return " ".join(f"For `{field}`, {KEY_REMEDIES[field]}." for field in fields)


def warn_of_personal_keys(datasets: Iterable[Dataset]) -> None:
    """Say which rows keep personal data in a key, by file and line, and how to replace it."""
    flags: list[Flag] = []
    places: dict[str, None] = {}
    rows = 0
    for dataset in datasets:
        context = Context(dataset)
        found = flags_of(context, _scan_keys)
        positions = sorted({flag.row for flag in found})
        places |= dict.fromkeys(filter(None, context.places(positions[:_PLACES]) if positions else ()))
        flags, rows = flags + found, rows + len(positions)
    if flags:
        logger.warning(
            "%s personal data (%s) in a key, which redaction leaves as it is%s. %s",
            rows_phrase(rows, "has", "have"),
            ", ".join(dict.fromkeys(flag.kind for flag in flags)),
            f": {', '.join(list(places)[:_PLACES])}{' and more' if rows > _PLACES else ''}" if places else "",
            key_remedies(flags),
        )


def _scan_keys(batch: Batch) -> list[Flag]:
    return list(personal_keys(batch.rows))


def _field(batch: pa.Table, name: str) -> pa.Array:
    if name in batch.column_names:
        return batch[name].combine_chunks()
    column, _, child = name.partition(".")
    return pc.struct_field(batch[column], child).combine_chunks()


def _strings(values: pa.Array, rows: np.ndarray, name: str) -> Iterator[tuple[np.ndarray, str, pa.Array]]:
    """Each array of strings inside a column, with the row of each string and the name it stands under."""
    kind = values.type
    if values.null_count == len(values):
        return
    if isinstance(values, pa.ExtensionArray):
        yield from _strings(values.storage, rows, name)
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, values.flatten(), strict=True):
            yield from _strings(child, rows, field.name)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        yield from _strings(values.flatten(), np.repeat(rows, ints(pc.list_value_length(values))), name)
    elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
        yield rows, name, values
