"""One record's JSON text to Python values, typed as far as the file allows."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import msgspec
import rapidjson
from msgspec import NODEFAULT, UNSET
from msgspec.structs import astuple

from alignment_datasets.loading.containers.streams import ENCODING_HINT
from alignment_datasets.records import exact_json
from alignment_datasets.records.problems import Fault

MAX_TYPED_KEYS = 64
MAX_RETYPINGS = 200
LENIENT = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS


class PlainTurn(msgspec.Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """A turn that needs no interpreting, as most do. The decoder has checked all of it."""

    role: Literal["system", "user", "assistant"]
    content: str


class TooDeepError(ValueError):
    pass


#: What a strict decoder raises for text that it can't take.
UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, TooDeepError)


class RowDecoder:
    """Decodes into a struct of the keys seen so far, and widens the struct when a row doesn't fit.

    `turn_keys` are the keys whose value may be a list of turns. The types change the speed, never the result.
    """

    def __init__(self, max_depth: int, turn_keys: frozenset[str] = frozenset()) -> None:
        self._max_depth = max_depth
        self._turn_keys = turn_keys
        self._types: dict[str, Any] = {}
        self._keys: tuple[str, ...] = ()
        self._typed: msgspec.json.Decoder[Any] | None = None
        self._may_nest = True
        self._retypings = 0

    def __call__(self, text: bytes) -> Any:
        if self._typed is not None:
            try:
                values = astuple(self._typed.decode(text))
            except msgspec.ValidationError:
                pass
            else:
                row = {}
                for index, key in enumerate(self._keys):
                    if values[index] is not UNSET:
                        row[key] = values[index]
                if self._may_nest:
                    check_depth(text, row, self._max_depth)
                return row
        value = exact_json.decode(text)
        check_depth(text, value, self._max_depth)
        if type(value) is dict and self._retypings < MAX_RETYPINGS:
            self._widen(value)
        return value

    def _widen(self, row: dict[str, Any]) -> None:
        self._retypings += 1
        for key, value in row.items():
            narrow = str | list[PlainTurn] | None if key in self._turn_keys else str | int | bool | None
            try:
                msgspec.convert(value, self._types.setdefault(key, narrow))
            except msgspec.ValidationError:
                self._types[key] = Any
        self._keys = tuple(self._types)
        self._may_nest = Any in self._types.values() or self._max_depth < 3
        if len(self._keys) > MAX_TYPED_KEYS or not all(map(NAMEABLE.fullmatch, self._keys)):
            self._typed, self._retypings = None, MAX_RETYPINGS
            return
        struct = struct_of(self._keys, tuple(self._types.values()))
        self._typed = msgspec.json.Decoder(struct, float_hook=exact_json.Number)


# The keys that msgspec accepts as a field's name.
NAMEABLE = re.compile(r'[^"\\\x00-\x1f]*')


@lru_cache(maxsize=64)
def struct_of(keys: tuple[str, ...], types: tuple[Any, ...] = (), *, required: bool = False) -> Any:
    """A type for the objects that have some or all of these keys, and no other. Each must be `NAMEABLE`."""
    names = {f"field{index}": key for index, key in enumerate(keys)}
    fields = list(zip(names, types or repeat(Any), repeat(NODEFAULT if required else UNSET)))
    return msgspec.defstruct("Fields", fields, rename=names, forbid_unknown_fields=True, gc=False)


def passes(decode: Callable[[bytes], Any], text: bytes) -> bool:
    try:
        decode(text)
    except UNDECODABLE:
        return False
    return True


def check_depth(text: bytes, value: Any, limit: int) -> None:
    # For rare bytes, `replace` is twice as quick as `count`.
    if len(text) <= 2 * limit or len(text) - len(text.replace(b"{", b"").replace(b"[", b"")) <= limit:
        return
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise TooDeepError


def strict_json(text: bytes) -> bytes:
    """The text without comments and trailing commas, and with NaN, which pandas writes for a gap, as null."""
    value = rapidjson.loads(
        text.decode(), parse_mode=LENIENT, number_mode=rapidjson.NM_NAN | rapidjson.NM_DECIMAL
    )
    return exact_json.encode(_without_nan(value))


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, Decimal) and value.is_nan() else value


def too_deep(limit: int, field: str = "") -> Fault:
    return Fault("too-large", field, f"nests more than {limit} levels deep. Flatten it, or raise max_depth.")


def too_long(limit: int) -> Fault:
    message = f"the row is longer than {limit:,} bytes, or never ends. Shorten it, or raise max_row_bytes."
    return Fault("too-large", "", message)


def explain(error: Exception, text: bytes, max_depth: int) -> Fault:
    """Why a decoder refused this text."""
    if isinstance(error, RecursionError | TooDeepError):
        return too_deep(max_depth)
    try:
        text.decode()
    except UnicodeDecodeError as bad:
        if bad.end < len(text):
            return Fault("invalid-json", "", f"is not UTF-8 text. {ENCODING_HINT}")
    if text.lstrip().startswith(b"```"):
        return Fault("invalid-json", "", "is a Markdown code fence, not JSON. Remove the line.")
    cause = str(error).removeprefix("JSON is malformed: ")
    if "surrogate" in cause or re.search(rb"\\ud[89ab]..(?!\\ud[c-f])", text, re.IGNORECASE):
        cause = "half of a surrogate pair, such as a cut emoji"
    elif "truncated" in cause:
        cause = "it is cut off"
    return Fault("invalid-json", "", f"is not valid JSON: {cause}. Correct or remove the row.")
