"""Examples to token ids and masks, a batch at a time."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from functools import cache, cached_property, partial
from itertools import chain, islice, repeat
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from alignment_datasets.adapters.tokens.encoding import Encoded, Tokens, common_length, encode, seams
from alignment_datasets.adapters.tokens.examples import Example
from alignment_datasets.adapters.tokens.layout import Span, Template
from alignment_datasets.adapters.tokens.rendering import Refusal
from alignment_datasets.records.message import Messages

Turns = Literal["all", "last"]


class Side(msgspec.Struct, frozen=True):
    """The prompt and one answer, rendered."""

    text: str
    #: The spans in the loss.
    trained: Sequence[Span]
    #: Where the assistant first speaks after the prompt.
    start: int
    #: The kinds of content that the template left out.
    lost: Collection[str] = ()
    #: Whether nothing at all is left of a turn that should be trained.
    lost_turn: bool = False
    #: Whether a trained turn has `<think>` in its content, where this template takes it for the answer.
    stray_reasoning: bool = False


class Masked(msgspec.Struct, frozen=True):
    """An example's sides, and their tokens. All of them start with the same `prompt_length` ids."""

    sides: Sequence[Side]
    tokens: Sequence[Tokens]
    prompt_length: int

    @property
    def lost(self) -> set[str]:
        return {part for side in self.sides for part in side.lost}

    @property
    def stray_reasoning(self) -> bool:
        return any(side.stray_reasoning for side in self.sides)

    @property
    def longest(self) -> int:
        return max(len(tokens.ids) for tokens in self.tokens)


class Masker:
    _group_rows = 64

    def __init__(
        self, tokenizer: Any, variables: Mapping[str, Any] | None = None, turns: Turns = "all"
    ) -> None:
        self.tokenizer, self.variables, self.turns = tokenizer, dict(variables or {}), turns
        self._templates: dict[str, Template] = {}

    def template(self, variables: Mapping[str, Any] | None = None) -> Template:
        key = json.dumps(variables, sort_keys=True) if variables else ""
        if key not in self._templates:
            self._templates[key] = Template(self.tokenizer, {**self.variables, **(variables or {})})
        return self._templates[key]

    def identity(self) -> str:
        """Equal for two maskers that give the same ids."""
        tokenizer = self.tokenizer
        model = msgspec.json.decode(tokenizer.backend_tokenizer.to_str(), type=dict[str, msgspec.Raw])
        # These two are left behind by the tokenizer's last call.
        del model["truncation"], model["padding"]
        flags = tokenizer.split_special_tokens, getattr(tokenizer, "sanitize_control_tokens", False)
        today = date.today() if "strftime_now" in str(tokenizer.chat_template) else None
        template = tokenizer.chat_template, tokenizer.special_tokens_map, self.variables, today
        return repr((template, flags, self.turns)) + msgspec.json.encode(model).decode()

    def __call__(self, examples: Sequence[Example]) -> list[Masked | Refusal]:
        if len(examples) <= self._group_rows:
            return list(self._begin(examples, None))
        # The tokenizer lets go of the GIL, so one group is encoded while the next is rendered.
        with ThreadPoolExecutor(1) as encoder:
            starts = range(0, len(examples), self._group_rows)
            groups = [self._begin(examples[start : start + self._group_rows], encoder) for start in starts]
            return list(chain.from_iterable(groups))

    def _begin(self, examples: Sequence[Example], encoder: Executor | None) -> Iterator[Masked | Refusal]:
        """Render now, and join when the result is read."""
        rendered = list(map(self._render, examples, self._texts(examples)))
        cuts = [
            0 if isinstance(sides, Refusal) or isinstance(example.prompt, str) else self._seam(sides)
            for example, sides in zip(examples, rendered, strict=True)
        ]
        texts = [
            text
            for sides, cut in zip(rendered, cuts, strict=True)
            if not isinstance(sides, Refusal)
            for text in (sides[0].text[:cut], *(side.text[cut:] for side in sides))
        ]
        encode_texts = partial(self._encode, texts)
        encoded = cache(encoder.submit(encode_texts).result if encoder else encode_texts)
        return (
            sides if isinstance(sides, Refusal) else self._join(sides, cut, encoded(), example)
            for example, sides, cut in zip(examples, rendered, cuts, strict=True)
        )

    def _texts(self, examples: Sequence[Example]) -> list[Iterable[str | None]]:
        """The sides of those without tools or variables. Rendering them together saves a third."""
        wanted = list(map(_conversations, examples))
        with suppress(Refusal):
            if conversations := list(chain.from_iterable(wanted)):
                texts = iter(self.template().render.each(conversations))
                return [list(islice(texts, len(own))) or repeat(None) for own in wanted]
        return [repeat(None)] * len(examples)

    def _encode(self, texts: Sequence[str]) -> Mapping[str, Encoded]:
        return encode(self.tokenizer, texts)

    def _render(self, example: Example, texts: Iterable[str | None]) -> list[Side] | Refusal:
        try:
            return list(map(self._side, repeat(example), example.answers or [()], texts))
        except Refusal as refusal:
            return refusal

    def _side(self, example: Example, answer: Messages | str, text: str | None) -> Side:
        prompt = example.prompt
        if isinstance(prompt, str) or isinstance(answer, str):
            # Plain text has no template, and ends as TRL ends it.
            eos = self.tokenizer.eos_token or ""
            text = f"{prompt}{answer}".removesuffix(eos) + eos
            return Side(text, [Span(0, len(prompt), len(text))], len(prompt))
        template, messages = self.template(example.variables), [*prompt, *answer]
        if getattr(self.tokenizer, "sanitize_control_tokens", False):
            self._refuse_control_tokens(messages)
        layout = template.layout(messages, example.tools, generation_prompt=not answer, text=text)
        turns = [
            turn
            for turn, message in enumerate(answer, len(prompt))
            if message.role == "assistant" and message.weight != 0
        ]
        wanted = set(turns if self.turns == "all" else turns[-1:])
        trained = [span for span in layout.spans if span.turn in wanted]
        start = next((span.start for span in layout.spans if span.turn >= len(prompt)), len(layout.text))
        # The reasoning of turns that are only context is meant to go.
        lost = {piece.part for piece in layout.lost if piece.part != "reasoning" or piece.turn in wanted}
        shown = {span.turn for span in trained}
        lost_turn = any(piece.turn in wanted - shown for piece in layout.lost)
        stray_reasoning = template.boundaries.misplaces_inline_reasoning and any(
            messages[turn].content.lstrip().startswith("<think>") for turn in shown
        )
        return Side(layout.text, trained, start, lost, lost_turn, stray_reasoning)

    def _refuse_control_tokens(self, messages: Messages) -> None:
        said = msgspec.json.encode(messages).decode()
        if any(token in said for token in self._added_tokens):
            raise Refusal(
                "inexact-mask",
                "its text spells a special token, which sanitize_control_tokens encodes with no places",
            )

    def _seam(self, sides: Sequence[Side]) -> int:
        """Where to split off the prompt that the sides share, so that it is tokenized once."""
        if len(sides) == 1:
            return 0
        text, start = sides[0].text, min(side.start for side in sides)
        cut, seam = max(((text.rfind(seam, 0, start), seam) for seam in self._seams), default=(0, ""))
        head = text[: cut + len(seam)]
        return cut if cut > 0 and all(side.text.startswith(head) for side in sides) else 0

    def _join(
        self, sides: Sequence[Side], cut: int, encoded: Mapping[str, Encoded], example: Example
    ) -> Masked:
        if len(sides) == 1 and not isinstance(example.prompt, str):
            side, whole = sides[0], encoded[sides[0].text]
            return Masked(sides, [Tokens(whole.ids, whole.mask(side.trained))], whole.token_at(side.start))
        head = self._opening if isinstance(example.prompt, str) else encoded[sides[0].text[:cut]].ids
        tails = [msgspec.structs.replace(encoded[side.text[cut:]], offset=cut) for side in sides]
        untrained = np.zeros(len(head), np.bool_)
        tokens = [
            Tokens(np.concatenate([head, tail.ids]), np.concatenate([untrained, tail.mask(side.trained)]))
            for side, tail in zip(sides, tails, strict=True)
        ]
        starts = [tail.token_at(side.start) for side, tail in zip(sides, tails, strict=True)]
        shared = common_length([tail.ids[:start] for tail, start in zip(tails, starts, strict=True)])
        return Masked(sides, tokens, len(head) + shared)

    @cached_property
    def _seams(self) -> list[str]:
        boundaries = next(iter(self._templates.values())).boundaries
        return seams(self.tokenizer, "".join(header.key for header in boundaries.headers.values()))

    @cached_property
    def _added_tokens(self) -> list[str]:
        return [token for token in self.tokenizer.get_added_vocab() if token.strip()]

    @cached_property
    def _opening(self) -> NDArray[np.int32]:
        """What the tokenizer puts before plain text, such as a BOS token."""
        encoded = self.tokenizer("a", return_special_tokens_mask=True)
        return np.array(encoded["input_ids"][: encoded["special_tokens_mask"].index(0)], np.int32)


def _conversations(example: Example) -> list[Messages]:
    prompt, answers = example.prompt, example.answers or [()]
    if example.tools or example.variables or isinstance(prompt, str):
        return []
    found: list[Messages] = [[*prompt, *answer] for answer in answers if not isinstance(answer, str)]
    return found if len(found) == len(answers) and all(found) else []
