"""How many tokens a trainer gets of each row. They are those that `tokenize` gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from alignment_datasets.adapters.tokens.columns import BatchTokenizer
from alignment_datasets.adapters.tokens.counting_masker import CountingMasker
from alignment_datasets.adapters.tokens.examples import Example, examples_of
from alignment_datasets.adapters.tokens.image_tokens import ImageTokens, image_tokens
from alignment_datasets.adapters.tokens.masker import Masked, Masker
from alignment_datasets.adapters.tokens.rendering import Refusal
from alignment_datasets.adapters.tokens.tokenizer import load_tokenizer
from alignment_datasets.records.images import row_images
from alignment_datasets.records.spec import TURN_COLUMNS
from alignment_datasets.records.tables import Target

#: A pair's `tokens` are those of both sides, each with the prompt. `longest` is what `max_length` limits.
COUNTS = np.dtype([("tokens", np.int64), ("trained_tokens", np.int64), ("longest", np.int64)])
#: The trainers whose rows have no tokens in a loss.
UNMASKED = ("reward", "prompt")
#: For fewer rows, loading a second tokenizer costs more than it saves.
QUICK_FROM_ROWS = 2000
# The tokenizer's own records of a batch take about a hundred bytes a token.
_BATCH_ROWS = 256


@dataclass(frozen=True)
class Counted:
    #: Of `COUNTS`. A row that the template refuses has none.
    counts: NDArray[np.void]
    #: The rows that `tokenize` would set aside, with the reason.
    unfit: dict[int, str]
    #: Those of them at which it would stop, with the cause in words.
    refused: dict[int, str]


@dataclass(frozen=True)
class TokenCounter:
    """Counts batches of a trainer's rows."""

    masker: Masker
    trainer: Target
    max_length: int | None = None

    @classmethod
    def of(cls, model: Any, template: str | None, trainer: Target, max_length: int | None, rows: int) -> Self:
        masker = CountingMasker if rows >= QUICK_FROM_ROWS else Masker
        return cls(masker(load_tokenizer(model, template)), trainer, max_length)

    @property
    def has_mask(self) -> bool:
        return self.trainer not in UNMASKED

    @property
    def images(self) -> ImageTokens:
        return image_tokens(self.masker.tokenizer)

    def identity(self) -> str:
        """For a cache's key."""
        return xxhash.xxh3_128_hexdigest(
            f"{self.trainer} {self.max_length} {self.masker.identity()}".encode()
        )

    def __call__(self, rows: pa.Table) -> Counted:
        answers = [name for name in TURN_COLUMNS if name != "prompt" and name in rows.column_names]
        # KTO trains on one answer, as SFT does. A prompt has no mask, as a reward model's row has none.
        target = "sft" if self.trainer == "kto" else "reward" if self.trainer == "prompt" else self.trainer
        job = BatchTokenizer(
            self.masker, target, answers, self.max_length, cut=False, skip_refused=True, allow_loss=False
        )
        weights = rows["weight"].to_pylist() if self.trainer == "sft" else [1] * len(rows)
        counted = Counted(np.zeros(len(rows), COUNTS), {}, {})
        for start in range(0, len(rows), _BATCH_ROWS):
            examples = examples_of(rows[start : start + _BATCH_ROWS], answers)
            results = self.masker(examples) if answers else _prompts(self.masker, examples)
            results = list(map(self.images.counted, results, row_images(rows[start : start + _BATCH_ROWS])))
            for row, result in enumerate(map(job.checked, results), start):
                if reason := job.reason(result, weights[row]):
                    counted.unfit[row] = reason
                if isinstance(result, Refusal):
                    counted.refused[row] = result.reason
                    continue
                lengths = [len(side.ids) for side in result.tokens]
                trained = [np.count_nonzero(side.trained) for side in result.tokens if self.has_mask]
                counted.counts[row] = sum(lengths), sum(trained), max(lengths)
        return counted


def _prompts(masker: Masker, examples: Sequence[Example]) -> list[Masked | Refusal]:
    """Each prompt up to where the model would begin. GRPO and RLOO render no tools."""
    return [
        result
        if isinstance(result, Refusal)
        else replace(result, tokens=[result.tokens[0].cut(result.prompt_length)])
        for result in masker([replace(example, tools=None) for example in examples])
    ]
