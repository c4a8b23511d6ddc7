"""How the rows and tokens that each source gives to training changed between two versions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from alignment_datasets.adapters.tokens.counting_masker import CountingMasker
from alignment_datasets.adapters.tokens.counts import TokenCounter
from alignment_datasets.adapters.tokens.masker import Masker
from alignment_datasets.adapters.tokens.tokenizer import load_tokenizer
from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.phrasing import counted
from alignment_datasets.records.split_names import is_held_out
from alignment_datasets.records.tables import TARGETS
from alignment_datasets.records.tally import logger
from alignment_datasets.stored.folder import Release
from alignment_datasets.stored.manifest import Size


class Sizes(msgspec.Struct, frozen=True):
    """A config's training split, by source, with its repeats."""

    model: str | None
    chat_template: str | None
    sources: dict[str, Size]


class MixtureShift(msgspec.Struct, frozen=True):
    """A side is None if that version lacks the config, or did not count it."""

    config: str
    before: Sizes | None
    after: Sizes | None


def mixture_shifts(old: Release, new: Release, model: Any, template: str | None) -> Iterator[MixtureShift]:
    """As each build counted them, or with a `model` counted from the data files."""
    if template and model is None:
        raise UsageError("A chat template needs a model, whose tokenizer counts the tokens.")
    masker = None if model is None else CountingMasker(load_tokenizer(model, template))
    for name in {**old.manifest.configs, **new.manifest.configs}:
        before, after = (
            _counted(release, name, masker, template) if masker else _as_built(release, name)
            for release in (old, new)
        )
        if before or after:
            yield MixtureShift(name, before, after)


def _as_built(release: Release, name: str) -> Sizes | None:
    config = release.manifest.configs.get(name)
    if config is None or (made := config.composition) is None:
        return None
    return Sizes(made.model, made.chat_template, {each.source: each.taken for each in made.sources})


def _counted(release: Release, name: str, masker: Masker, template: str | None) -> Sizes | None:
    config = release.manifest.configs.get(name)
    trainer = next((target for target in TARGETS if config and target == config.kind), None)
    if config is None or trainer is None:
        return None
    trained_on = [split for split in config.splits if not is_held_out(split)]
    split = "train" if "train" in trained_on else max(trained_on, key=config.splits.__getitem__, default="")
    counter, refused = TokenCounter(masker, trainer), 0
    sums: dict[str, Any] = defaultdict(lambda: np.zeros(3, np.int64))
    for batch in release.batches(name, split):
        found = counter(batch)
        refused += len(found.refused)
        for source, (tokens, trained, _) in zip(
            batch["source"].to_pylist(), found.counts.tolist(), strict=True
        ):
            sums[source] += (1, tokens, trained)
    if refused:
        logger.warning(
            "%s of %s: the chat template can't render %s whole, so their tokens are not counted.",
            *(name, release.manifest.version, counted(refused, "row")),
        )
    sources = {
        source: Size(int(rows), int(tokens), int(trained) if counter.has_mask else None)
        for source, (rows, tokens, trained) in sorted(sums.items())
    }
    return Sizes(masker.tokenizer.name_or_path, template, sources)
