"""`load_dataset("json")` types a file by its start, and fails on a field that first comes later."""

import os
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated, Any

import fsspec
import msgspec

from alignment_datasets.exports.losses import Losses
from alignment_datasets.loading.containers.decoder import MAX_RETYPINGS, NAMEABLE, passes, struct_of

#: How much of a JSON Lines file `datasets` reads to find the types. An array it reads whole.
TYPED_BYTES = 10 << 20
MOVED = "moved-to-top"


class _Shape:
    """What the rows so far have shown of one field."""

    def __init__(self) -> None:
        self.types: set[type] = set()
        self.fields: dict[str, _Shape] = {}
        #: Objects with different keys make the field `Json`, which then takes anything.
        self.is_json = False

    def learns_from(self, value: Any) -> bool:
        kind = type(value)
        is_new = kind not in self.types
        self.types.add(kind)
        if kind is list:
            return self.field_learns_from("[]", value) or is_new
        if kind is not dict:
            return is_new
        if not is_new and value.keys() != self.fields.keys():
            self.is_json = True
            return True
        return self.fields_learn_from(value) or is_new

    def fields_learn_from(self, value: dict[str, Any]) -> bool:
        return sum(self.field_learns_from(name, (item,)) for name, item in value.items()) > 0

    def field_learns_from(self, name: str, values: Any) -> bool:
        field = self.fields.get(name) or self.fields.setdefault(name, _Shape())
        learnt = False
        for value in values:
            if field.is_json:
                break
            learnt |= field.learns_from(value)
        return learnt

    def known(self) -> Any:
        """The type of the values that have nothing to teach."""
        if self.is_json:
            return Any
        kinds: list[Any] = [kind for kind in self.types if kind not in (list, dict)]
        if dict in self.types:
            kinds.append(self.known_object())
        if list in self.types:
            items = self.fields["[]"]
            empty = Annotated[list[Any], msgspec.Meta(max_length=0)]
            kinds.append(list[items.known()] if items.types else empty)  # type: ignore[misc]
        return reduce(or_, kinds)

    def known_object(self, *, required: bool = True) -> Any:
        types = tuple(field.known() for field in self.fields.values())
        return struct_of(tuple(self.fields), types, required=required)

    def has_type(self) -> bool:
        """Not every key can name a struct's field, and "[]" stands for a list's items."""
        if self.is_json:
            return True
        if {list, dict} <= self.types:
            return False
        return all(NAMEABLE.fullmatch(key) and field.has_type() for key, field in self.fields.items())


def _teaching_lines(lines: Iterable[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """Each line that shows something new, with its number and place. A typed decoder passes most others."""
    shape, position, lessons, known = _Shape(), 0, 0, None
    for number, line in enumerate(lines):
        if not (known and passes(known, line)) and shape.fields_learn_from(msgspec.json.decode(line)):
            yield number, position, line
            lessons, known = lessons + 1, None
            if lessons < MAX_RETYPINGS and shape.has_type():
                known = msgspec.json.Decoder(shape.known_object(required=False)).decode
        position += len(line)


def show_fields_early(path: Path, container: str, losses: Losses) -> None:
    """If a field first comes too late, move the first row with each field to the top, and count those."""
    is_small = path.suffix.lower() == container and path.stat().st_size <= TYPED_BYTES
    if is_small or container == ".json":
        return
    is_late = False
    first: dict[int, bytes] = {}
    with _open(path, "rb") as lines:
        for number, position, line in _teaching_lines(lines):
            first[number] = line
            is_late = position >= TYPED_BYTES
    if not is_late:
        return
    reordered = path.with_name(f"reordered-{path.name}")
    with _open(path, "rb") as lines, _open(reordered, "wb") as file:
        file.writelines(first.values())
        file.writelines(line for number, line in enumerate(lines) if number not in first)
    os.replace(reordered, path)
    losses.counts.notes[MOVED] = sum(place != number for place, number in enumerate(first))


def _open(path: Path, mode: str) -> Any:
    return fsspec.filesystem("file").open(str(path), mode, compression="infer")
