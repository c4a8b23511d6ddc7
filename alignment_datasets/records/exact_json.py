"""JSON that comes back as it went in."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

_SEQUENCES = (list, tuple)
_SHORT_DECIMAL = re.compile(r"-?[\d.]{1,6}")


class Number(float):
    """A float that remembers how its file spelled it, so that `1.50` can stay `1.50`."""

    __slots__ = ("spelling",)

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __reduce__(self) -> tuple[Any, ...]:
        return Number, (self.spelling,)


class UnstorableNumberError(ValueError):
    """`datasets` would read this number from a Json column as another, or not at all."""


def _spell(value: object) -> msgspec.Raw:
    if isinstance(value, Number):
        return msgspec.Raw(value.spelling.encode())
    raise TypeError(f"a {type(value).__name__} can't be written as JSON")


_encoder = msgspec.json.Encoder(enc_hook=_spell, decimal_format="number")
encode, encode_lines = _encoder.encode, _encoder.encode_lines
decode = msgspec.json.Decoder(float_hook=Number).decode


def dumps(value: Any) -> str:
    """Compact JSON text, with numbers as they were spelled and Chinese unescaped."""
    return encode(value).decode()


def spaced(value: Any) -> str:
    """JSON text with the spacing of `json.dumps`, for JSON that a model will read."""
    return msgspec.json.format(encode(value), indent=0).decode()


def stored(value: Any) -> str:
    """JSON text for a `Json` column, which `datasets` parses with a reader that rounds floats."""
    return dumps(respelled(value))


def respelled(value: Any) -> Any:
    """The value as `stored` writes it."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else respelled(item) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [respelled(item) for item in value]
    if isinstance(value, float):
        return _exact_number(float.__repr__(value))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise UnstorableNumberError("an integer needs more than 64 bits")
    return value


@lru_cache(maxsize=65_536)
def _exact_number(shortest: str) -> msgspec.Raw:
    """A spelling that both ujson and a correct parser read as this float: 0.7 is `700000e-6`."""
    from pandas.io.json import ujson_loads

    value = float(shortest)
    if math.isfinite(value):
        for spelling in _spellings(value):
            if json.loads(spelling) == value and ujson_loads(spelling) == value:
                return msgspec.Raw(spelling.encode())
    raise UnstorableNumberError(f"{shortest} has no spelling that every reader takes for the same number")


def _spellings(value: float) -> Iterator[str]:
    yield repr(value)
    sign = "-" if value < 0 else ""
    _, shortest, power = Decimal(repr(value)).normalize().as_tuple()
    for zeros in range(19 - len(shortest)):
        yield f"{sign}{''.join(map(str, shortest))}{'0' * zeros}e{int(power) - zeros}"
    # Every decimal near enough names the same float, and each rounds differently in ujson.
    mantissa, exponent = f"{abs(value):.17e}".split("e")
    for offset in sorted(range(-100, 101), key=abs):
        digits = str(int(mantissa.replace(".", "")) + offset)
        for point in range(len(digits) - 1, 0, -1):
            yield f"{sign}{digits[:point]}.{digits[point:]}e{int(exponent) - 17 + len(digits) - point}"


def storable(value: Any) -> Any:
    """The value with plain floats. Raises UnstorableNumberError if a `Json` column can't hold it."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else storable(item) for key, item in value.items()}
    if kind is list:
        return [storable(item) for item in value]
    if kind is Number or kind is float:
        if not _is_short(value := float(value)):
            respelled(value)
    elif kind is not int or value.bit_length() > 63:
        respelled(value)
    return value


@lru_cache(maxsize=4096)
def _is_short(value: float) -> bool:
    """Every decimal of up to five digits has a spelling, and the search would import pandas."""
    return _SHORT_DECIMAL.fullmatch(repr(value)) is not None
