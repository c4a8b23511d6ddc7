"""The Parquet files of all configs. Each is written by one worker, and only its ids come back."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from alignment_datasets.pipeline.batches import row_bytes
from alignment_datasets.pipeline.parallel import current_engine
from alignment_datasets.pipeline.read_ahead import read_ahead
from alignment_datasets.records.images import has_images, image_bytes
from alignment_datasets.release.building.staging import Part
from alignment_datasets.release.building.write_behind import writing_behind
from alignment_datasets.stored.manifest import File, describe_file
from alignment_datasets.stored.parquet import ParquetSink

FILE_BYTES = 400 << 20
GROUP_CHARACTERS = 16 << 20
MOST_GROUP_ROWS = 16_384


class Sizes(NamedTuple):
    """Powers of two, so that they seldom change between versions and their pages stay alike."""

    group_rows: int
    file_rows: int
    row_bytes: int


@dataclass(frozen=True)
class SplitRows:
    name: str
    count: int
    #: The rows from one position to another, as they are published. It runs in a worker.
    between: Callable[[int, int], Iterator[pa.Table]]
    #: Equal only for splits with the same rows, as those of `dpo` and `reward` mostly are.
    identity: Hashable = field(default_factory=object)


@dataclass(frozen=True)
class ConfigRows:
    name: str
    schema: pa.Schema
    splits: list[SplitRows]
    #: The rows of the lineage's links, from each split's ids.
    links: Callable[[Mapping[str, pa.Array]], Iterator[pa.Table]]


class _Shard(msgspec.Struct, frozen=True):
    config: str
    split: str
    #: The file's path in the release.
    name: str
    start: int
    stop: int
    group_rows: int
    size: int


def sizes_of(part: Part, in_turns: int) -> Sizes:
    """`in_turns` is the number of characters in all its turns."""
    rows, each = len(part.dataset), row_bytes(part.dataset)
    in_tools = pc.sum(pc.binary_length(part.dataset.data["tools"])).as_py() or 0
    fitting = GROUP_CHARACTERS * rows // max(1, in_turns + in_tools)
    # Text shrinks to about a half, and images don't shrink.
    in_images = int(image_bytes(part.dataset.data.table).sum()) // rows if has_images(part.schema) else 0
    file_rows = 1 << max(0, round(math.log2(2 * FILE_BYTES / (each + in_images))))
    return Sizes(min(MOST_GROUP_ROWS, 1 << max(0, fitting.bit_length() - 1)), file_rows, each)


def write_files(
    configs: Sequence[ConfigRows], sizes: Mapping[str, Sizes], folder: Path, links: ParquetSink
) -> dict[str, list[File]]:
    """Write each config's splits, and a link from each source row to each row that it gave."""
    shards = [shard for config in configs for shard in _shards(config, sizes[config.name])]
    rows = {(c.name, split.name): (c.schema, split.between) for c in configs for split in c.splits}
    files: dict[str, list[File]] = {config.name: [] for config in configs}
    ids: dict[str, dict[str, list[pa.Array]]] = {config.name: {} for config in configs}
    identities = {(c.name, split.name): split.identity for c in configs for split in c.splits}
    alike: dict[Hashable, list[_Shard]] = defaultdict(list)
    for each in shards:
        alike[identities[each.config, each.split], each.start, each.stop, each.group_rows].append(each)
    copies = {first: others for first, *others in alike.values()}
    written: dict[str, tuple[File, pa.Array]] = {}
    for some, own_ids in current_engine().map(partial(_write, folder, rows, copies), list(copies), "Writing"):
        written |= {file.path: (file, own_ids) for file in some}
    for shard in shards:
        file, own_ids = written.pop(shard.name)
        files[shard.config].append(file)
        ids[shard.config].setdefault(shard.split, []).append(own_ids)
    for config in configs:
        by_split = {split: pa.concat_arrays(some) for split, some in ids.pop(config.name).items()}
        for table in config.links(by_split):
            links.write(table)
    return files


def _shards(config: ConfigRows, sizes: Sizes) -> Iterator[_Shard]:
    for split in config.splits:
        for number, start in enumerate(range(0, max(split.count, 1), sizes.file_rows)):
            stop = min(start + sizes.file_rows, split.count)
            path = f"data/{config.name}/{split.name}-{number:05}.parquet"
            yield _Shard(
                config.name, split.name, path, start, stop, sizes.group_rows, (stop - start) * sizes.row_bytes
            )


def _in_groups(batches: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    """A table as soon as the batches complete another group of so many rows."""
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch)) >= rows:
            yield pa.concat_tables(held)
            held, count = [], count % rows
    yield from held


def _write(
    folder: Path,
    rows: Mapping[tuple[str, str], tuple[pa.Schema, Callable[[int, int], Iterator[pa.Table]]]],
    copies: Mapping[_Shard, Sequence[_Shard]],
    _: int,
    shard: _Shard,
) -> tuple[list[File], pa.Array]:
    schema, between = rows[shard.config, shard.split]
    ids = [pa.array([], pa.large_string())]
    equals = [shard, *copies[shard]]
    with (
        writing_behind([folder / each.name for each in equals]) as stream,
        ParquetSink(folder, shard.name, schema, shard.group_rows, stream) as sink,
    ):
        # The next row group is gathered while this one is compressed. Images are too large to hold twice.
        batches = between(shard.start, shard.stop)
        for batch in read_ahead(batches if has_images(schema) else _in_groups(batches, shard.group_rows)):
            sink.write(batch)
            ids += batch["id"].cast(pa.large_string()).chunks
    if sink.rows != shard.stop - shard.start:
        raise RuntimeError(f"{shard.name} got {sink.rows} rows, and was due {shard.stop - shard.start}.")
    file = describe_file(folder, shard.name, rows=sink.rows)
    files = [
        msgspec.structs.replace(file, path=each.name, config=each.config, split=each.split) for each in equals
    ]
    return files, pa.concat_arrays(ids)
