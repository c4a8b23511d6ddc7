"""Rendered text to token ids, and spans of characters to masks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from alignment_datasets.adapters.tokens.layout import Span


class Tokens(msgspec.Struct, frozen=True):
    """One whole sequence."""

    ids: NDArray[np.int32]
    trained: NDArray[np.bool_]

    def cut(self, length: int | None) -> "Tokens":
        return self if length is None else Tokens(self.ids[:length], self.trained[:length])


class _Edges(msgspec.Struct, frozen=True):
    """One end of each token, asked for when it is needed, since most never are."""

    encoding: Any
    side: int

    def __len__(self) -> int:
        return len(self.encoding)

    def __getitem__(self, token: int) -> int:
        place: int = self.encoding.token_to_chars(token)[self.side]
        return place


Places = _Edges | memoryview


class Encoded(msgspec.Struct, frozen=True):
    """A stretch of a text, from the character `offset` on, as tokens."""

    ids: NDArray[np.int32]
    #: For each token, its first character and the one after its last.
    starts: Places
    ends: Places
    offset: int = 0

    def token_at(self, place: int) -> int:
        """The first token that reaches past this place."""
        return bisect_right(self.ends, place - self.offset)

    def places(self) -> list[tuple[int, int]]:
        return [(self.starts[token], self.ends[token]) for token in range(len(self.ids))]

    def mask(self, spans: Iterable[Span]) -> NDArray[np.bool_]:
        """True for each token that overlaps a span."""
        mask = np.zeros(len(self.ids), np.bool_)
        for span in spans:
            mask[self.token_at(span.start) : bisect_left(self.starts, span.end - self.offset)] = True
        return mask


def encode(tokenizer: Any, texts: Sequence[str]) -> dict[str, Encoded]:
    """Each distinct text once, in one call, which the tokenizer spreads over the cores."""
    distinct = list(dict.fromkeys(texts))
    if not distinct:
        return {}
    batch = tokenizer(
        distinct,
        add_special_tokens=False,
        return_attention_mask=False,
        return_token_type_ids=False,
        verbose=False,
    )
    rows = zip(distinct, batch["input_ids"], batch.encodings, strict=True)
    return {text: Encoded(np.array(ids, np.int32), _Edges(own, 0), _Edges(own, 1)) for text, ids, own in rows}


def seams(tokenizer: Any, markup: str) -> list[str]:
    """The added tokens in this markup before which a text can be split without changing its ids.

    A tokenizer splits at added tokens before anything else, unless the token takes in the white space
    before it, must stand as a word, or is matched only after normalizing.
    """
    if tokenizer.split_special_tokens:
        return []
    added = list(tokenizer.added_tokens_decoder.values())
    normalizes = tokenizer.backend_tokenizer.normalizer is not None
    return [
        token.content
        for token in added
        if token.content.strip()
        and token.content in markup
        and not (token.lstrip or token.single_word or (token.normalized and normalizes))
        and sum(token.content in other.content for other in added) == 1
    ]


def common_length(sequences: Sequence[NDArray[np.int32]]) -> int:
    """How many ids all the sequences start with."""
    length = min(map(len, sequences))
    for other in sequences[1:]:
        differences = np.flatnonzero(sequences[0][:length] != other[:length])
        length = int(differences[0]) if len(differences) else length
    return length
