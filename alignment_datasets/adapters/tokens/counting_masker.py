"""Masks for counting tokens, with `fastokens` in place of the model's tokenizer where the two agree.

It knows byte-level BPE, and gives ids but no places. Those follow from the bytes that each token stands for.
The ids that a model is trained on never come from here.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.adapters.tokens.encoding import Encoded, encode
from alignment_datasets.adapters.tokens.masker import Masker

_TRIAL = "It's  12345 TESTS, I'LL say:\n\n\tcafé 中文，😀 x_y(1.5) \r\n  "
# A byte-level vocabulary spells each byte as a character: itself if that is visible, or else one from 256 on.
_VISIBLE = {*range(33, 127), *range(161, 173), *range(174, 256)}
_HIDDEN_BYTES = dict(enumerate(sorted(set(range(256)) - _VISIBLE), 256))


class CountingMasker(Masker):
    _group_rows = 256

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quick"}

    @cached_property
    def _quick(self) -> "QuickEncoder | None":
        try:
            quick = QuickEncoder(self.tokenizer)
        except (ImportError, ValueError):
            return None
        return quick if quick.agrees_on(_TRIAL, quick([_TRIAL]).get(_TRIAL)) else None

    def _encode(self, texts: Sequence[str]) -> Mapping[str, Encoded]:
        if not (quick := self._quick):
            return encode(self.tokenizer, texts)
        found = quick(texts)
        # The model's own tokenizer checks one text of each group.
        if found and not quick.agrees_on(*next(iter(found.items()))):
            found = {}
        return found | encode(self.tokenizer, [text for text in texts if text not in found])


class QuickEncoder:
    """Raises ValueError for a kind of tokenizer that `fastokens` doesn't know."""

    def __init__(self, tokenizer: Any) -> None:
        import fastokens

        self._tokenizer = tokenizer
        self._backend = fastokens.Tokenizer.from_json_str(tokenizer.backend_tokenizer.to_str())
        self._backend.no_truncation()
        vocabulary = tokenizer.get_vocab()
        spellings = [b""] * (max(vocabulary.values()) + 1)
        for token, number in vocabulary.items():
            spellings[number] = token.translate(_HIDDEN_BYTES).encode("latin-1", "ignore")
        for number, token in tokenizer.added_tokens_decoder.items():
            spellings[number] = token.content.encode()
        self._spellings = pa.array(spellings, pa.large_binary())
        # A token can begin or end in the middle of a character.
        following = bytes(range(0x80, 0xC0))
        self._characters_begun = np.array([len(each.translate(None, following)) for each in spellings])
        self._characters_touched = self._characters_begun + [
            len(each) > 0 and each[0] in following for each in spellings
        ]

    def __call__(self, texts: Sequence[str]) -> dict[str, Encoded]:
        """Those texts that their tokens spell exactly, which a normalizer or a missing byte may prevent."""
        distinct = list(filter(None, dict.fromkeys(texts)))
        try:
            flat, offsets = self._backend.encode_batch_flat(
                distinct, split_special_tokens=self._tokenizer.split_special_tokens
            )
        except ValueError:
            return {}
        ids, bounds = np.frombuffer(flat, "<i4"), np.frombuffer(offsets, "<i8")
        # The tokens' bytes lie end to end, so each text's are a stretch of them.
        _, token_starts, spelling = self._spellings.take(ids).buffers()
        text_starts = pa.py_buffer(np.frombuffer(token_starts, np.int64, len(ids) + 1)[bounds])
        spelled = pa.Array.from_buffers(pa.large_binary(), len(distinct), [None, text_starts, spelling])
        is_exact = pc.equal(spelled, pa.array(distinct, pa.large_binary())).to_pylist()
        reached = np.zeros(len(ids) + 1, np.int64)
        np.cumsum(self._characters_begun.take(ids), out=reached[1:])
        ends = reached[1:] - np.repeat(reached[bounds[:-1]], np.diff(bounds))
        starts = ends - self._characters_touched.take(ids)
        return {
            text: Encoded(ids[first:stop], starts.data[first:stop], ends.data[first:stop])
            for text, exact, (first, stop) in zip(distinct, is_exact, pairwise(bounds.tolist()), strict=True)
            if exact
        }

    def agrees_on(self, text: str, found: Encoded | None) -> bool:
        own = encode(self._tokenizer, [text])[text]
        return found is not None and np.array_equal(own.ids, found.ids) and own.places() == found.places()
