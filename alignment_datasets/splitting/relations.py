"""Which rows are relatives: those that share a key, and those whose prompts are alike.

A question about an image is another question for another image, so its wording relates it to nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from datasets import Dataset

from alignment_datasets.pipeline.fields import field_texts
from alignment_datasets.pipeline.parallel import map_batches
from alignment_datasets.pipeline.step_cache import remembered
from alignment_datasets.records.errors import UsageError
from alignment_datasets.records.former_reading import former_ids
from alignment_datasets.splitting import pictures
from alignment_datasets.splitting.columns import opening_prompts
from alignment_datasets.splitting.prompts import Prompts, Seen
from alignment_datasets.text.similarity import meaning, wording
from alignment_datasets.text.similarity.links import Links, components, distinct, joined
from alignment_datasets.text.similarity.spool import concatenated
from alignment_datasets.text.similarity.words import Array, mix

SEARCHES = ("prompt", "semantic")
ALWAYS = ("session", "document")
_NO_KEYS = (np.empty(0, np.int64), np.empty(0, np.uint64))

_latest: dict[tuple[bytes, float], tuple[Links, Array]] = {}


class Relations(msgspec.Struct, frozen=True):
    """Rows are numbered through all tables. A key is a digest of a prompt, a session or the like."""

    prompts: Prompts
    #: For each row, the position of its opening prompt in `prompts`, and a digest of its source and id.
    prompt: Array
    identity: Array
    #: The prompts' digests, in order, and then every other key.
    keys: Array
    #: Row `holder[i]` has the key `keys[held[i]]`, which is of the kind `kinds[kind[i]]`.
    holder: Array
    held: Array
    kind: Array
    kinds: list[str]
    #: Between positions in `prompts`.
    links: Links
    #: For each prompt, if prompts were compared.
    sketches: Array | None
    #: The rows that version 0.1 read in another way, and the `identity` that each had.
    read_anew: Array
    former_identity: Array

    def __len__(self) -> int:
        return len(self.prompt)

    def clusters(self) -> Array:
        """For each row its cluster, numbered from the largest down, whatever the order of the rows."""
        first = np.concatenate([self.prompt[self.holder], self.links.first])
        lowest = components(len(self.keys), first, np.concatenate([self.held, self.links.second]))[
            self.prompt
        ]
        number = np.argsort(np.argsort(-np.bincount(lowest), kind="stable"))
        result: Array = number[lowest]
        return result


def relate(
    tables: Collection[Dataset],
    by: Sequence[str],
    *,
    threshold: float | None = None,
    model: str | None = None,
    dropped: Sequence[str] = (),
    batches: Iterable["BatchKeys"] | None = None,
) -> Relations:
    """`dropped` has the prompts of a few rows that were dropped by hand. They relate nothing.

    They still count towards which words are common, so the search is the one that was cached before the drop.
    `batches` has the `batch_keys` of all the rows, if the caller has them from a pass of its own.
    """
    columns = [name for name in by if name not in SEARCHES]
    if batches is None:
        task = partial(_read_at, columns)
        batches = (keys for table in tables for keys in map_batches(task, table, "Relating"))
    seen = []
    found: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
    identities, count = [np.empty(0, np.uint64)], 0
    read_anew, former_identities = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
    for read in batches:
        seen.append(read.prompts._replace(row=read.prompts.row + count))
        found["same prompt"].append((seen[-1].row, seen[-1].digest))
        for name, rows, keys in read.keys:
            found[name].append((rows + count, keys))
        identities.append(read.identity)
        read_anew.append(read.read_anew + count)
        former_identities.append(read.former_identity)
        count += len(read.identity)
    prompts = Prompts(list(tables), _openings, Seen.joined(seen).once_each())
    pictured, image_keys = map(np.concatenate, zip(_NO_KEYS, *found.get(pictures.SAME, ()), strict=True))
    if len(pictured) and any(name in by for name in SEARCHES):
        found[pictures.SIMILAR].append(pictures.copies(tables, pictured, image_keys))
    for name in columns:
        if count and name.removeprefix("provenance.") not in found:
            raise UsageError(
                f"No row has a value for {name!r}, so rows can't be grouped by it. "
                "Give `prompt`, `semantic`, a column, a field of the rows or a field of their provenance."
            )

    parts = [
        (rows, keys, np.full(len(rows), kind))
        for kind, name in enumerate(found)
        for rows, keys in found[name]
    ]
    nothing = (*_NO_KEYS, np.empty(0, np.int64))
    holder, held, kind = map(np.concatenate, zip(nothing, *parts, strict=True))
    others = distinct(held[count:])
    prompt = prompts.positions(held[:count])
    held = np.concatenate([prompt, len(prompts) + np.searchsorted(others, held[count:])])
    keys = np.concatenate([prompts.digests, others])
    search = partial(_search, by=by, threshold=threshold, model=model)
    links, sketches = _search_among(prompts, prompt[pictured], dropped, search)
    identity = np.concatenate(identities)
    return Relations(
        prompts,
        prompt,
        identity,
        keys,
        holder,
        held,
        kind,
        list(found),
        links,
        sketches,
        np.concatenate(read_anew),
        np.concatenate(former_identities),
    )


def digests(kind: str, texts: Iterable[str | None]) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(f"\0{kind}\0{text}".encode()) for text in texts], np.uint64)


class BatchKeys(msgspec.Struct, frozen=True):
    """What `Relations` holds of one batch."""

    prompts: Seen
    keys: list[tuple[str, Array, Array]]
    identity: Array
    read_anew: Array
    former_identity: Array


def _openings(batch: pa.Table) -> tuple[Array, list[str]]:
    return np.arange(len(batch)), opening_prompts(batch)


def _read_at(columns: Sequence[str], _: int, batch: pa.Table) -> BatchKeys:
    return batch_keys(batch, columns)


def batch_keys(batch: pa.Table, columns: Sequence[str] = ()) -> BatchKeys:
    keys = [found for found in _keys(batch, columns) if len(found[1])]
    seeds = np.zeros(len(batch), np.uint64)
    pictured, image_keys = pictures.image_keys_in(batch)
    if len(pictured):
        np.add.at(seeds, pictured, mix(image_keys))
        keys.append((pictures.SAME, pictured, image_keys))
    sources, former = field_texts(batch, "source", in_extra=False), former_ids(batch)
    names = zip(sources, field_texts(batch, "id", in_extra=False), strict=True)
    rows = np.flatnonzero(former.is_valid().to_numpy())
    earlier = zip(rows.tolist(), former.take(rows).to_pylist() if len(rows) else (), strict=True)
    return BatchKeys(
        Seen.of(*_openings(batch), seeds.tolist()),
        keys,
        digests("id", (f"{source}\0{id}" for source, id in names)),
        rows,
        digests("id", (f"{sources[row]}\0{id}" for row, id in earlier)),
    )


def _keys(batch: pa.Table, columns: Sequence[str]) -> Iterator[tuple[str, Array, Array]]:
    asked = {name.removeprefix("provenance."): name for name in columns}
    for kind, name in ({kind: kind for kind in ALWAYS} | asked).items():
        texts = field_texts(batch, name, in_extra=kind in asked)
        rows = [row for row, text in enumerate(texts) if text is not None]
        yield kind, np.array(rows, np.int64), digests(kind, (texts[row] for row in rows))
    if "parents" in batch.column_names and pa.types.is_list(batch["parents"].type):
        parents = batch["parents"].combine_chunks()
        keys = digests("parent", map(str, parents.flatten().to_pylist()))
        yield "parent", pc.list_parent_indices(parents).to_numpy(), keys


def _search_among(
    prompts: Prompts,
    left_out: Array,
    company: Sequence[str],
    search: Callable[[Prompts], tuple[Links, Array | None]],
) -> tuple[Links, Array | None]:
    if not len(left_out) and not company:
        return search(prompts)
    places = np.delete(np.arange(len(prompts)), left_out)
    searched = prompts.only(places).with_texts(company)
    links, found = search(searched)
    if found is None:
        return links, None
    at, place = searched.positions(prompts.digests[places]), np.full(len(searched), -1)
    sketches = np.zeros((len(prompts), found.shape[1]), found.dtype)
    place[at], sketches[places] = places, found[at]
    links = Links(place[links.first], place[links.second], links.similarity)
    return links.where((links.first >= 0) & (links.second >= 0)), sketches


def _search(
    prompts: Prompts, by: Sequence[str], threshold: float | None, model: str | None
) -> tuple[Links, Array | None]:
    if not prompts or not any(name in by for name in SEARCHES):
        return joined(()), None
    links, least = [], threshold or wording.THRESHOLD
    if "semantic" in by:
        links.append(meaning.similar(meaning.embed(prompts.spooled(), model), threshold or meaning.THRESHOLD))
        # The two cosines are on different scales, so one threshold can't serve both. Near copies are
        # linked even unasked, since a model reads only the start of a long prompt.
        least = wording.THRESHOLD if "prompt" in by else max(wording.CERTAIN, threshold or 0)
    worded, sketches = _by_wording(prompts, least)
    return joined([*links, worded]), sketches


def _by_wording(prompts: Prompts, least: float) -> tuple[Links, Array]:
    """The last answer is kept, since a build's audit asks about the prompts that were just split."""
    question = (xxhash.xxh3_128_digest(prompts.digests.tobytes()), least)
    if (answer := _latest.get(question)) is None:
        _latest.clear()
        links, sketches = remembered(partial(_searched, prompts, least), f"wording {question}")
        answer = _latest[question] = links, concatenated(iter([[sketches]]))[0]  # On disk, if they are many.
    return answer


def _searched(prompts: Prompts, least: float) -> tuple[Links, Array]:
    vectors = prompts.vectors()
    return wording.similar(vectors, least), vectors.sketches[vectors.row]
