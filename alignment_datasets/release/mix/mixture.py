"""How often each row of a config appears, and the account of that."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from alignment_datasets.adapters.tokens.counts import TokenCounter
from alignment_datasets.pipeline.batches import take
from alignment_datasets.pipeline.listed_rows import listed
from alignment_datasets.records.errors import DataError, UsageError
from alignment_datasets.records.list_columns import Indices, Mask
from alignment_datasets.records.phrasing import counted, suggestion
from alignment_datasets.records.tables import TableName
from alignment_datasets.records.tally import Tally, logger
from alignment_datasets.release.building.config_files import Survey, split_order
from alignment_datasets.release.building.configs import ConfigPlan
from alignment_datasets.release.building.staging import Part, training_split
from alignment_datasets.release.mix.candidates import Candidates, candidates, source_names
from alignment_datasets.release.mix.draw import appearances
from alignment_datasets.release.mix.options import MixOptions
from alignment_datasets.release.mix.shares import exact_shares, targets
from alignment_datasets.release.recipes.public import public_model
from alignment_datasets.stored.manifest import Composition, Portion, Size

#: The reason of a row that the mixture had no room for.
NOT_DRAWN = "not-drawn"
#: As shares of the whole: how near each source's draw tries to come, and the miss that gets a warning.
SLACK, TOLERANCE = 0.001, 0.005
_REFUSALS_SHOWN = 5


@dataclass(frozen=True)
class Mixture:
    rows: Candidates
    #: How often each is published: 0 for a duplicate, and for a row that is left out.
    appearances: Indices
    composition: Composition


def compose(found: Survey, parts: Mapping[TableName, Part]) -> Mixture:
    """Draw the config's `mix`. Without one, every row appears once, and is only counted."""
    plan, mix = found.plan, found.plan.mix
    training, counter = training_split(parts.values()), _counter(plan, len(found.first))
    rows = candidates(found, parts, counter)
    is_first = found.first == np.arange(len(found.first))
    offered = is_first & (rows.split == training)
    groups = {name: offered & (rows.source == code) for code, name in enumerate(source_names(plan))}
    groups = {name: mask for name, mask in groups.items() if mask.any()}
    counts, fits, shares = is_first.astype(np.int64), np.ones(len(is_first), bool), {}
    if mix:
        _check_sources(mix, plan, groups, training)
        if mix.on_error == "raise":
            drawn_from = [mask for name, mask in groups.items() if mix.shares.get(name, 1)]
            _raise_refusals(plan, parts, rows, np.any(drawn_from, axis=0))
        fits[list(rows.unfit)] = False
        counts[offered] = 0
        shares = _draw(plan, mix, rows, {name: mask & fits for name, mask in groups.items()}, counts)

    splits = sorted(set(rows.split[counts > 0]), key=split_order)
    in_training = rows.counts["longest"][offered & (counts > 0)]
    order = [name for name in dict.fromkeys([*shares, *groups]) if name in groups]
    composition = Composition(
        training_split=training,
        by=mix.by if mix else None,
        model=public_model(plan.model) if counter and plan.model else None,
        chat_template=public_model(plan.chat_template) if counter and plan.chat_template else None,
        sources=[
            _portion(name, shares.get(name), rows, groups[name], fits, counts, counter) for name in order
        ],
        splits={name: _size(rows, counts * (rows.split == name), counter) for name in splits},
        longest=int(in_training.max(initial=0)) if counter else None,
        uncounted=int(counts[list(rows.refused)].sum()),
    )
    if composition.uncounted:
        logger.warning(
            "config %s: the chat template can't render %s whole, so their tokens are not counted. "
            "`audit --model` lists them.",
            *(plan.name, counted(composition.uncounted, "published row")),
        )
    return Mixture(rows, counts, composition)


def after_mixing(found: Survey, mixture: Mixture) -> Survey:
    """The survey, with the rows that the mixture leaves out counted and named."""
    rows, counts, first = mixture.rows, mixture.appearances, found.first
    reasons = np.full(len(first), NOT_DRAWN, object)
    reasons[list(rows.unfit)] = list(rows.unfit.values())
    reasons, is_out, is_first = reasons[first], counts[first] == 0, first == np.arange(len(first))
    reached, left_out = {}, dict(found.left_out)
    for place, table in enumerate(found.plan.tables):
        own = rows.table == place
        reached[table] = np.zeros_like(found.reached[table])
        reached[table][rows.row[own & ~is_out]] = True
        for reason in set(reasons[own & is_out]):
            earlier = left_out.get((table, reason), np.zeros(0, np.int64))
            left_out[table, reason] = np.union1d(earlier, rows.row[own & is_out & (reasons == reason)])
    repeats = {"repeated": int(np.maximum(counts - 1, 0).sum())}
    tally = Tally("mix", int(is_first.sum()), int(counts.sum()), Counter(reasons[is_out & is_first]), repeats)
    return replace(found, reached=reached, left_out=left_out, tallies=[*found.tallies, tally])


def _counter(plan: ConfigPlan, rows: int) -> TokenCounter | None:
    if plan.model is None or plan.trainer is None:
        return None
    max_length = plan.mix.max_length if plan.mix else None
    return TokenCounter.of(plan.model, plan.chat_template, plan.trainer, max_length, rows)


def _check_sources(mix: MixOptions, plan: ConfigPlan, groups: Mapping[str, Mask], training: str) -> None:
    where = f"configs.{plan.name}.mix"
    limited = () if isinstance(mix.max_repeats, int) else mix.max_repeats
    for name in (*(name for name, share in mix.shares.items() if share), *limited):
        if name not in groups and name not in plan.labels:
            known = list(dict.fromkeys([*groups, *plan.labels]))
            raise UsageError(f"{where}: there is no source {name!r}. {suggestion(name, known)}")
    for name in (name for name, share in mix.shares.items() if share and name not in groups):
        raise DataError(
            f"{where}: {name} gives this config no `{training}` rows, so its share can only be 0. "
            f"Its rows are held out, were set aside, or can't feed {plan.trainer}."
        )
    if not groups:
        raise DataError(f"{where}: the config has no `{training}` rows, and a mixture takes no others.")
    if mix.shares and (unnamed := [name for name in groups if name not in mix.shares]):
        raise UsageError(
            f"{where}: `shares` says nothing of {', '.join(unnamed)}, whose rows feed this config. "
            "Give each a share; 0 leaves it out."
        )


def _raise_refusals(plan: ConfigPlan, parts: Mapping[TableName, Part], rows: Candidates, among: Mask) -> None:
    if not (refused := [place for place in rows.refused if among[place]]):
        return
    lines = [f"configs.{plan.name}.mix: this chat template can't train {counted(len(refused), 'row')}:"]
    for place in refused[:_REFUSALS_SHOWN]:
        dataset = parts[plan.tables[rows.table[place]]].dataset
        origin = listed(take(dataset, rows.row[[place]], ["origin"])["origin"][0].as_py())
        lines.append(f"{origin['file']}:{origin['line']}: {rows.refused[place]}. [{rows.unfit[place]}]")
    remedy = (
        "Name the `chat_template` that you will train with, such as qwen2_5 for tool calls, "
        "or leave these rows out with `on_error: skip` under `mix`."
    )
    raise DataError("\n".join([*lines, remedy]))


def _draw(
    plan: ConfigPlan, mix: MixOptions, rows: Candidates, groups: Mapping[str, Mask], counts: Indices
) -> dict[str, Fraction]:
    """Fill in `counts` for the rows of these sources. Returns the shares that it aimed for."""
    sizes = np.ones(len(counts), np.int64) if mix.by == "rows" else rows.counts[mix.by]
    available, unit = (
        {name: int(sizes[mask].sum()) for name, mask in groups.items()},
        mix.by.replace("_", " "),
    )
    shares = {name: share for name, share in exact_shares(mix.shares or available).items() if name in groups}
    try:
        if not any(available.values()):
            raise DataError(f"the trainer can take none of the rows ({', '.join(set(rows.unfit.values()))}).")
        wanted = targets(shares, available, {name: mix.repeats_of(name) for name in groups}, mix.total, unit)
    except DataError as error:
        raise DataError(f"configs.{plan.name}.mix: {error}") from None
    slack, taken = SLACK * sum(wanted.values()), {}
    for name, mask in groups.items():
        counts[mask] = appearances(sizes[mask], rows.tickets[mask, 0], wanted[name], slack)
        taken[name] = int(counts[mask] @ sizes[mask])
    if not (whole := sum(taken.values())):
        raise DataError(f"configs.{plan.name}.mix: no row fits a `total` of {mix.total:,} {unit}. Raise it.")
    for name, share in shares.items():
        if abs(taken[name] / whole - share) > TOLERANCE or (share and not taken[name]):
            logger.warning(
                "config %s: %s has %s of the %s, not %s: whole rows come no nearer in a mixture this small.",
                *(plan.name, name, f"{taken[name] / whole:.1%}", unit, f"{float(share):.1%}"),
            )
    return shares


def _portion(
    name: str,
    share: Fraction | None,
    rows: Candidates,
    own: Mask,
    fits: Mask,
    counts: Indices,
    counter: TokenCounter | None,
) -> Portion:
    return Portion(
        source=name,
        share=None if share is None else round(float(share), 6),
        available=_size(rows, (own & fits).astype(np.int64), counter),
        taken=_size(rows, counts * own, counter),
        repeats=int(np.maximum(counts[own] - 1, 0).sum()),
        most_appearances=int(counts[own].max()),
        unfit=dict(Counter(sorted(rows.unfit[place] for place in np.flatnonzero(own & ~fits).tolist()))),
    )


def _size(rows: Candidates, counts: Indices, counter: TokenCounter | None) -> Size:
    tokens, trained = (int(counts @ rows.counts[name]) for name in ("tokens", "trained_tokens"))
    return Size(
        int(counts.sum()), tokens if counter else None, trained if counter and counter.has_mask else None
    )
