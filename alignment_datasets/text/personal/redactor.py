"""Personal data and secrets in text: finding them, and putting placeholders in their place."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.text.personal import api_keys, escapes, identifiers
from alignment_datasets.text.personal.json_text import Scalar, is_json, rewrite_json
from alignment_datasets.text.personal.kinds import PiiKind
from alignment_datasets.text.word_lists import Words

_DIGIT = "[0-9]"
# Anywhere but inside a number or its decimals. The digits of a JSON escape are no number.
_NEW_NUMBER = r"(?:^|[^0-9.]|[^0-9]\.|\\u....)"


class Detector(msgspec.Struct, frozen=True):
    #: An RE2 pattern that matches every text in which `find` finds something, escapes aside.
    hint: str
    find: Callable[[str], Iterable[tuple[int, int]]]


#: Where two kinds claim the same text, the earlier has it.
DETECTORS: dict[PiiKind, Detector] = {
    "api-key": Detector(api_keys.HINT, api_keys.api_keys),
    "email": Detector(r"@[A-Za-z0-9-]+\.[A-Za-z0-9]", identifiers.emails),
    "iban": Detector(r"[A-Za-z]{2}[0-9]{2}[ -]?[A-Za-z0-9]{4}[ -]?[A-Za-z0-9]{3}", identifiers.ibans),
    "resident-id": Detector(f"{_NEW_NUMBER}{_DIGIT}{{6}}[ -]?{_DIGIT}{{8}}", identifiers.resident_ids),
    "bank-card": Detector(
        f"{_NEW_NUMBER}{_DIGIT}{{4}}(?:[ .-]{{0,3}}{_DIGIT}){{10}}", identifiers.bank_cards
    ),
    "ip-address": Detector(
        r"[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|[23][0-9A-Fa-f]{3}::?[0-9A-Fa-f]{1,4}:",
        identifiers.ip_addresses,
    ),
    "phone": Detector(
        rf"{_NEW_NUMBER}(?:{_DIGIT}[ ()（-]{{0,2}}){{6}}{_DIGIT}"
        r"|\d\d[.)] ?\d{2,4}\.\d\d|\+\d+\.\d{6}",
        identifiers.phones,
    ),
}
KINDS = tuple(DETECTORS)

_SHORTEST = len("a@b.cn")
_SERIAL = re.compile(r"[0-9a-f]+(?:[#/][\w-]+)?")
_PLACEHOLDER = re.compile(r"\[[^\W\d]\w*_\d+\]")
# Tool results are full of long numbers, so a bare number counts only under a key that says what it is.
_NUMBER_KEY = re.compile(r"phone|tel\b|mobile|fax|card|account|resident|电话|手机|卡|证", re.IGNORECASE)


class Span(msgspec.Struct, frozen=True, gc=False):
    start: int
    end: int
    kind: str


def find_pii(text: str, kinds: Collection[str] = KINDS, *, label: str = "") -> list[Span]:
    """The personal data in a text, in order and without overlaps. `label` is the text's JSON key."""
    if len(text) < _SHORTEST:
        return []
    lead = f"{label}: " if label else ""
    plain = escapes.Unescaped(text)
    # A password in a URL is found as it is written, where its `%40` is not yet the `@` that ends it.
    written = api_keys.api_keys(text) if "api-key" in kinds and len(plain.text) < len(text) else ()
    found = [Span(start, end, "api-key") for start, end in written]
    found += (
        Span(plain.original_position(start - len(lead)), plain.original_position(end - len(lead)), kind)
        for kind, detector in DETECTORS.items()
        if kind in kinds
        for start, end in detector.find(lead + plain.text)
        if start >= len(lead)
    )
    return _without_overlaps(found, len(text))


def _without_overlaps(spans: Iterable[Span], length: int) -> list[Span]:
    taken, kept = bytearray(length), []
    for span in spans:
        if taken.find(1, span.start, span.end) < 0:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


class Redactor:
    """Replaces personal data by `[EMAIL_1]` and the like. One value gets one placeholder in all its texts."""

    def __init__(self, kinds: Collection[str] = KINDS, fields: Sequence[str] = ()) -> None:
        self._kinds = kinds
        self._fields = {field: field.casefold().split(".") for field in fields}
        self._placeholders: dict[tuple[str, str], str] = {}
        self._spellings: dict[str, str] = {}
        self._known: Words | None = None
        #: How many different values of each kind, or of each named field, it has met.
        self.found: Counter[str] = Counter()
        self.fields_met: set[str] = set()

    def text(self, text: str, *, tool_result: bool = False, label: str = "") -> str:
        """The text, redacted. JSON stays valid, and keeps its layout."""
        if is_json(text):
            return rewrite_json(text, lambda scalar: self._scalar(scalar, tool_result))
        return self._replace(text, [*find_pii(text, self._kinds, label=label), *self._echoes(text)])

    def remember(self) -> None:
        """From now on, also replace the values met so far where nothing around them says what they are."""
        # A short value, such as an age, would match by chance.
        distinctive = [
            value for value in self._spellings if len(value.encode(errors="replace")) >= 4 and value.strip()
        ]
        self._known = Words(distinctive) if distinctive else None

    def _echoes(self, text: str) -> list[Span]:
        found = self._known.find(text) if self._known else ()
        spans = [Span(start, end, self._spellings[value]) for start, end, value in found]
        return sorted(spans, key=lambda span: span.start - span.end)

    def _scalar(self, scalar: Scalar, tool_result: bool) -> str:
        text, label = scalar.text, scalar.path[-1] if scalar.path else ""
        if scalar.is_key:
            return self._replace(text, find_pii(text, self._kinds))
        if tool_result and (field := self._named_field(scalar.path)):
            if not text or _PLACEHOLDER.fullmatch(text):
                return text
            return self._placeholder(self._spellings.get(text, field), text)
        if scalar.is_number and not _NUMBER_KEY.search(label):
            return self._placeholder(self._spellings[text], text) if self._is_echo(text) else text
        return self.text(text, tool_result=tool_result, label=label)

    def _is_echo(self, number: str) -> bool:
        return any(span.end - span.start == len(number) for span in self._echoes(number))

    def _named_field(self, path: Sequence[str]) -> str | None:
        """The key that the user named, if the path leads through one."""
        keys = [key.casefold() for key in path]
        for field, steps in self._fields.items():
            for end in range(len(steps), len(keys) + 1):
                if all(map(fnmatchcase, keys[end - len(steps) : end], steps)):
                    self.fields_met.add(field)
                    return keys[end - 1]
        return None

    def _replace(self, text: str, spans: list[Span]) -> str:
        pieces, position = [], 0
        for span in _without_overlaps(spans, len(text)):
            pieces += [text[position : span.start], self._placeholder(span.kind, text[span.start : span.end])]
            position = span.end
        return "".join(pieces) + text[position:]

    def _placeholder(self, kind: str, value: str) -> str:
        self._spellings.setdefault(value, kind)
        key = kind, _canonical(kind, value)
        if key not in self._placeholders:
            self.found[kind] += 1
            name = re.sub(r"\W+", "_", kind).upper()
            self._placeholders[key] = f"[{name}_{self.found[kind]}]"
        return self._placeholders[key]


def _canonical(kind: str, value: str) -> str:
    """One form for the ways of writing one value."""
    value = escapes.Unescaped(value).text
    if kind == "phone":
        return identifiers.digits(value)[-10:] or value  # With or without the country code.
    if kind in ("iban", "resident-id", "bank-card"):
        return re.sub("[ .-]", "", value).upper()
    return value.lower() if kind in ("email", "ip-address") else value


def redact_text(text: str) -> str:
    """The text with placeholders for its personal data. Redact first, and cut the text short after."""
    return Redactor().text(text)


def key_kinds(key: str, field: str = "id") -> list[str]:
    """The kinds of personal data in a row's id or another key."""
    # Serial numbers and digests pass a checksum now and then. Only an annotator is known by a bare number.
    if _SERIAL.fullmatch(key) and not (field == "annotator" and key.isdigit()):
        return []
    return list(dict.fromkeys(span.kind for span in find_pii(key)))


def possible_keys(keys: pa.Array) -> pa.Array:
    """The distinct keys, without the digests in which `key_kinds` finds nothing: hints are slow on those."""
    keys = pc.unique(keys)
    return keys.filter(pc.invert(pc.match_substring_regex(keys, "^[0-9]*[a-f][0-9a-f]*$")))


def shown_key(key: str, place: str = "") -> str:
    """A key as an output may print it. One that holds personal data gives way to its row's place."""
    return redact_text(place or key) if key_kinds(key) else key


def pii_hint(kinds: Collection[str] = KINDS) -> str:
    """An RE2 pattern that matches every text with personal data of these kinds, and few others."""
    return "|".join([escapes.HINT, *(detector.hint for kind, detector in DETECTORS.items() if kind in kinds)])


def possible_kinds(texts: Sequence[str], kinds: Collection[str] = KINDS) -> list[set[str]]:
    """For each text, the kinds whose hint it matches. The others need not be looked for."""
    array = pa.array(texts, pa.large_string())
    possible: list[set[str]] = [set() for _ in texts]
    for kind in KINDS:
        if kind in kinds and texts:
            for index in pc.indices_nonzero(pc.match_substring_regex(array, pii_hint([kind]))).to_pylist():
                possible[index].add(kind)
    return possible
