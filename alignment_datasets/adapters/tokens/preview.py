"""A row as the model will read it, in stretches of trained and masked text."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import msgspec

from alignment_datasets.adapters.tokens.columns import essential_loss
from alignment_datasets.adapters.tokens.encoding import Tokens, encode
from alignment_datasets.adapters.tokens.examples import example_of
from alignment_datasets.adapters.tokens.image_tokens import image_tokens
from alignment_datasets.adapters.tokens.masker import Masker
from alignment_datasets.adapters.tokens.rendering import Refusal
from alignment_datasets.records.tables import Record


class Stretch(msgspec.Struct, frozen=True):
    text: str
    trained: bool
    #: Whether it lies past the length.
    cut: bool


class Passage(msgspec.Struct, frozen=True):
    """The prompt, or what follows it in one answer; or a whole chat."""

    name: str
    tokens: int
    trained_tokens: int
    stretches: Sequence[Stretch]


class Preview(msgspec.Struct, frozen=True):
    passages: Sequence[Passage] = ()
    #: The tokens of the longest sequence.
    longest: int = 0
    #: What the template leaves out, and whether `ad.tokenize` refuses the row for that.
    dropped: Sequence[str] = ()
    broken: bool = False
    stray_reasoning: bool = False
    #: Why there is no mask, if there is none.
    refusal: str | None = None


def preview(masker: Masker, record: Record, max_length: int | None = None) -> Preview:
    """Read from the token masks themselves, so a token that straddles a boundary shows as it is trained."""
    [masked] = masker([example_of(record)])
    if isinstance(masked, Refusal):
        return Preview(broken=True, refusal=masked.reason)
    added = image_tokens(masker.tokenizer).added(record.images)
    encoded = encode(masker.tokenizer, [side.text for side in masked.sides])

    def passage(name: str, side: int, start: int = 0, end: int | None = None) -> Passage:
        text, tokens = masked.sides[side].text, masked.tokens[side]
        # A token's text runs from the end of the token before it, since offsets may leave out white space.
        places = [0, *(stop for _, stop in encoded[text].places()[:-1]), len(text)]
        shown = range(len(tokens.ids))[start:end]
        stretches = _stretches(
            text, tokens, places, shown, max_length - added if max_length else len(tokens.ids)
        )
        return Passage(
            name, len(shown) + added * (not start), int(tokens.trained[start:end].sum()), stretches
        )

    opening, *answers = [name for name, _ in record.parts()]
    passages = [passage(opening, 0, end=masked.prompt_length if answers else None)]
    passages += [passage(name, side, masked.prompt_length) for side, name in enumerate(answers)]
    is_broken = bool(essential_loss(masked))
    return Preview(passages, masked.longest + added, sorted(masked.lost), is_broken, masked.stray_reasoning)


def _stretches(text: str, tokens: Tokens, places: list[int], shown: range, limit: int) -> list[Stretch]:
    runs = groupby(shown, lambda token: (bool(tokens.trained[token]), token >= limit))
    starts = [(next(run), kind) for kind, run in runs]
    return [
        Stretch(text[places[start] : places[end]], *kind)
        for (start, kind), (end, _) in pairwise([*starts, (shown.stop, (False, False))])
    ]
