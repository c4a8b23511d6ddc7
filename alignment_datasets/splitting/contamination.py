"""Rows that repeat, contain or reword the prompts of a benchmark."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from alignment_datasets.pipeline.fields import field_texts
from alignment_datasets.pipeline.parallel import map_batches
from alignment_datasets.records.identity import is_greeting
from alignment_datasets.records.spec import MESSAGE_COLUMNS
from alignment_datasets.splitting.benchmark_files import Benchmark, BenchmarkPrompt, read_benchmarks
from alignment_datasets.splitting.columns import user_turns
from alignment_datasets.splitting.prompts import Prompts, Seen
from alignment_datasets.text.personal.redactor import redact_text
from alignment_datasets.text.similarity import meaning, wording
from alignment_datasets.text.similarity.containment import Needles
from alignment_datasets.text.similarity.links import distinct, joined, strongest
from alignment_datasets.text.similarity.spool import text_digests
from alignment_datasets.text.similarity.words import Array, words_of

Kind = Literal["same", "contains", "rewords"]
_SHOWN = 200
# An answer may well use the words of a short question without being about the benchmark.
_WORDS_IN_ANSWER = 8


class Match(msgspec.Struct, frozen=True):
    """Both texts are cut short, and personal data in them is redacted."""

    row: int
    id: str
    kind: Kind
    #: The cosine of a rewording, or how much of the prompt the row contains.
    similarity: float
    text: str
    benchmark: str
    line: int
    prompt: str

    def __str__(self) -> str:
        closeness = "" if self.kind == "same" else f" ({self.similarity:.2f})"
        return f'"{self.text}" {self.verb} {self.benchmark}:{self.line} "{self.prompt}"{closeness}'

    @property
    def verb(self) -> str:
        return "repeats" if self.kind == "same" else self.kind


def find_contamination(
    dataset: Dataset,
    against: Benchmark | Sequence[Benchmark],
    *,
    threshold: float | None = None,
    semantic: bool = False,
    model: str | None = None,
) -> list[Match]:
    """The closest match of each row that has one, in the order of the rows.

    Any turn may contain a prompt, and any user turn may repeat or reword one.
    """
    prompts = {prompt.text: prompt for prompt in reversed(read_benchmarks(against))}
    known = [prompts[text] for text in sorted(prompts)]
    needles = Needles([prompt.text for prompt in known])
    matches: dict[int, Match] = {}
    ids: list[str] = []
    seen = []
    for names, turns, containing in map_batches(partial(_read, needles, known), dataset, "Matching"):
        ids += names
        seen.append(turns)
        matches |= containing
    turns, wanted = Seen.joined(seen), [prompt.text for prompt in known]
    texts = Prompts([dataset], _user_texts, turns.once_each()).with_texts(wanted)

    turn, sought = texts.positions(turns.digest), texts.positions(text_digests(wanted))
    closest, similarity = _closest(texts, turn, sought, threshold, semantic, model)
    near = np.flatnonzero(closest >= 0)
    best = near[strongest(turns.row[near], similarity[near], 1)]
    for index, text in zip(best, texts.texts(turn[best]), strict=True):
        row, prompt = int(turns.row[index]), known[closest[index]]
        one, other = words_of([text, prompt.text]).wholes()
        if one == other:
            matches[row] = _match(row, ids[row], "same", 1, text, prompt)
        elif row not in matches:
            matches[row] = _match(row, ids[row], "rewords", similarity[index], text, prompt)
    return [matches[row] for row in sorted(matches)]


def _read(
    needles: Needles, known: Sequence[BenchmarkPrompt], start: int, batch: pa.Table
) -> tuple[list[str], Seen, dict[int, Match]]:
    """A batch's ids, its user turns, and the rows that contain a prompt."""
    ids = [name or str(start + row) for row, name in enumerate(field_texts(batch, "id", in_extra=False))]
    matches: dict[int, Match] = {}
    for row, needle, share, text in _contained(batch, needles):
        if start + row not in matches or matches[start + row].similarity < share:
            matches[start + row] = _match(start + row, ids[row], "contains", share, text, known[needle])
    rows, texts = _user_texts(batch)
    return ids, Seen.of(start + rows, texts), matches


def _user_texts(batch: pa.Table) -> tuple[Array, list[str]]:
    rows, texts = user_turns(batch)
    return rows, texts.to_pylist()


def _closest(
    texts: Prompts, turn: Array, known: Array, threshold: float | None, semantic: bool, model: str | None
) -> tuple[Array, Array]:
    """For each turn, the place in `known` of the prompt most like it, or -1, and their similarity."""
    asked = distinct(turn)
    found = [wording.similar_across(texts.vectors(), asked, known, threshold or wording.THRESHOLD)]
    if semantic:
        found.append(meaning.similar_across(meaning.embed(texts.spooled(), model), asked, known))
    links = joined(found)
    links = links.where(strongest(links.first, links.similarity, 1))
    place = np.full(len(texts), -1)
    place[known] = np.arange(len(known))
    closest, similarity = np.full(len(texts), -1), np.zeros(len(texts))
    closest[links.first], similarity[links.first] = place[links.second], links.similarity
    closest[known], similarity[known] = place[known], 2
    matched = np.flatnonzero(closest >= 0)
    closest[matched[np.fromiter(map(is_greeting, texts.texts(matched)), bool)]] = -1
    return closest[turn], similarity[turn]


def _contained(batch: pa.Table, needles: Needles) -> Iterator[tuple[int, int, float, str]]:
    for name in MESSAGE_COLUMNS:
        if name not in batch.column_names:
            continue
        rows, turns = np.arange(len(batch)), batch[name].combine_chunks()
        while pa.types.is_list(turns.type):
            rows, turns = rows[pc.list_parent_indices(turns).to_numpy()], turns.flatten()
        if pa.types.is_struct(turns.type):
            answered = pc.is_in(turns.field("role"), pa.array(["assistant", "tool"]))
            is_answer, turns = answered.to_numpy(zero_copy_only=False), turns.field("content")
        else:
            is_answer = np.full(len(rows), name != "prompt")
        texts = turns.fill_null("").to_pylist()
        links = needles.find(texts)
        links = links.where(~is_answer[links.first] | (needles.sizes[links.second] >= _WORDS_IN_ANSWER))
        for turn, needle, share in zip(links.first, links.second, links.similarity, strict=True):
            yield int(rows[turn]), needle, share, texts[turn]


def _match(row: int, name: str, kind: Kind, similarity: float, text: str, prompt: BenchmarkPrompt) -> Match:
    shown = excerpt(text, around=prompt.text)
    closeness = round(min(float(similarity), 1), 3)
    return Match(row, name, kind, closeness, shown, prompt.file, prompt.line, excerpt(prompt.text))


def excerpt(text: str, *, around: str = "") -> str:
    """One line of a text, without personal data, from a little before the place where `around` begins."""
    line = " ".join(redact_text(text).split())
    start = line.lower().find(" ".join(around.lower().split())[:20]) - 30 if len(line) > _SHOWN else 0
    line = line if start <= 0 else "…" + line[start:]
    return line if len(line) <= _SHOWN else line[: _SHOWN - 1] + "…"
