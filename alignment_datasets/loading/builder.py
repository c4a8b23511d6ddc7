"""The `datasets` builder that every format's builder extends."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import datasets
import msgspec
import pyarrow as pa

from alignment_datasets.loading.account import Account, load_tally, report
from alignment_datasets.loading.batches import (
    Batch,
    Shard,
    StoredTable,
    former_records,
    joined,
    peeked,
    read_shard,
)
from alignment_datasets.loading.cache_upkeep import clear_broken, naming_full_disk, note_sizes
from alignment_datasets.loading.images.renewal import note_stamps, renewed, stamps_key
from alignment_datasets.loading.kept_columns import fitted
from alignment_datasets.loading.plain.runs import woven
from alignment_datasets.loading.plan import Plan
from alignment_datasets.records.arrow import to_arrow
from alignment_datasets.records.datasets_internals import Key, OwnFilesBuilder, extend_fingerprint
from alignment_datasets.records.errors import UsageError, ValidationError
from alignment_datasets.records.features import FEATURES, features_of
from alignment_datasets.records.images import IMAGES, IMAGES_COLUMN
from alignment_datasets.records.problems import Report
from alignment_datasets.records.score_columns import score_field
from alignment_datasets.records.spec import SPECS
from alignment_datasets.records.split_names import require_split_name
from alignment_datasets.records.tables import Record
from alignment_datasets.records.tally import record_step
from alignment_datasets.records.template_arguments import TEMPLATE_ARGUMENTS, TEMPLATE_COLUMN

OnError = Literal["raise", "skip"]
CACHE_NAME = "alignment_datasets"
_INPUTS = "inputs.paths"

_patched_for_streaming = True  # As in the module of the base class.

logger = logging.getLogger("alignment_datasets")


class RecordsBuilder(OwnFilesBuilder):
    """Reads files into one of the five tables. The account of the read is cached beside the rows."""

    def __init__(
        self,
        plan: Plan,
        *,
        on_error: OnError = "raise",
        streaming: bool = False,
        as_dict: bool = False,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if on_error not in ("raise", "skip"):
            raise UsageError(f'on_error is "raise" or "skip", not {on_error!r}.')
        for split in plan.splits:
            require_split_name(split, names_files=False)
        self.plan, self.inputs = plan, plan.inputs
        self._on_error, self._streaming, self._as_dict = on_error, streaming, as_dict
        self._kept: list[pa.Field] = []
        #: The columns that a first reading found only after the first rows.
        self._late: list[pa.Field] = []
        self.cache_root = Path(
            os.path.abspath(os.path.expanduser(cache_dir or datasets.config.HF_DATASETS_CACHE))
        )
        digest = "stream" if streaming else renewed(self.cache_root / CACHE_NAME, plan)
        clear_broken(self.cache_root / CACHE_NAME, digest)
        super().__init__(
            cache_dir=str(self.cache_root),
            dataset_name=CACHE_NAME,
            config_name=plan.table,
            hash=digest,
        )

    def load(self) -> Any:
        """The dataset, or a dict of them if splits were named."""
        if self._streaming:
            splits = self.as_streaming_dataset()
        else:
            self.download_and_prepare()
            splits = datasets.DatasetDict({split: self.as_dataset(split) for split in self.plan.splits})
        return splits if self._as_dict else splits["train"]

    def download_and_prepare(self, *args: Any, num_proc: int | None = None, **kwargs: Any) -> None:
        if self._streaming:
            raise UsageError("This builder was made for streaming. Make one without streaming=True.")
        if num_proc is not None:
            self.plan.engine = msgspec.structs.replace(self.plan.engine, num_proc=num_proc)
        with naming_full_disk(self.cache_root):
            super().download_and_prepare(*args, **kwargs)
            note_sizes(self.folder, CACHE_NAME)
        self._note_inputs()
        if self._on_error == "raise" and self.report.rejected:
            raise ValidationError(self.report.problems)
        if warnings := [problem for problem in self.report.problems if problem.severity == "warning"]:
            logger.warning(
                "%s warning(s), which `validate` lists. The first: %r", len(warnings), str(warnings[0])
            )

    def write_cache(self, write_splits: Callable[[], None]) -> None:
        write_splits()
        accounts = [each for split in self.plan.splits for each in self._accounts(split)]
        if late := self._lacking(accounts):
            # Only a late row has them. Reading such a file twice spares all others a pass to find out.
            self._late = [*self._late, *late]
            write_splits()
            accounts = [each for split in self.plan.splits for each in self._accounts(split)]
        stamps = {place: stamp for each in accounts for place, stamp in each.image_stamps.items()}
        note_stamps(self.folder, self.plan, stamps)
        if self.plan.note_shared_ids(accounts):
            for split, shards in self.plan.shards.items():
                if places := [place for place, shard in enumerate(shards) if shard.shared_ids]:
                    rewrite = partial(_rewrite_shard, self._shard_writer(split), places)
                    list(self.plan.engine.map(rewrite, [shards[place] for place in places], "Naming rows"))
            self.plan.refuse_if_changed()

    def _shard_writer(self, split: str) -> Callable[[int, Shard], Account]:
        count, schema = len(self.plan.shards[split]), self.info.features.arrow_schema
        return partial(_write_shard, str(self.folder), split, count, schema, self._kept)

    def _lacking(self, accounts: Sequence[Account]) -> list[pa.Field]:
        """The columns that only some tables have, where these rows need one that is not there."""
        has_template = any(field.name == TEMPLATE_ARGUMENTS for field in self._kept)
        needs = (
            (TEMPLATE_COLUMN, not has_template and any(each.has_template_arguments for each in accounts)),
            (IMAGES_COLUMN, IMAGES_COLUMN not in self._kept and any(each.has_images for each in accounts)),
        )
        scores = map(score_field, sorted({name for each in accounts for name in each.score_columns}))
        return [field for field, is_needed in needs if is_needed] + [
            field for field in scores if field not in self._kept
        ]

    def _note_inputs(self) -> None:
        """So that an export of the dataset can refuse to replace a file that it came from."""
        note = self.folder / _INPUTS
        known = _noted_paths(note)
        if new := [item.url for item in self.inputs if item.is_local and item.url not in known]:
            with note.open("ab") as file:
                file.writelines(os.fsencode(path) + b"\0" for path in new)

    @cached_property
    def report(self) -> Report:
        """Every problem and count of the read, once it is prepared."""
        return report(
            self.plan.format_name, [each for split in self.plan.splits for each in self._accounts(split)]
        )

    def rejected_lines(self) -> Iterator[bytes]:
        for split in self.plan.splits:
            for path in sorted(self.folder.glob(f"rejected-{split}-*.jsonl")):
                with path.open("rb") as file:
                    yield from file

    def former_records(self) -> Iterator[tuple[Record, Record]]:
        """Each record that version 0.1 read in another way: as it is now, and as it was."""
        for split in self.plan.splits:
            accounts = self._accounts(split)
            if any(account.read_anew for account in accounts):
                for shard, account in zip(self.plan.shards[split], accounts, strict=True):
                    yield from former_records(shard) if account.read_anew else ()

    def _accounts(self, split: str) -> list[Account]:
        path = self.folder / f"account-{split}.msgpack"
        if not path.exists():
            raise UsageError("The builder has not read its files yet. Call download_and_prepare() first.")
        return msgspec.msgpack.decode(path.read_bytes(), type=list[Account])

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=FEATURES[self.plan.table].copy())

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        streams = isinstance(dl_manager, datasets.StreamingDownloadManager)
        self._kept = self.plan.kept_fields(from_first_rows=streams)
        firsts = [peeked(Shard(*source)) for source in self.plan.sources[: None if streams else 1]]
        asked = [IMAGES_COLUMN] if streams and IMAGES in self.plan.options.keep_columns else []
        for field in (*self._lacking(firsts), *self._late, *asked):
            # A prompt's empty list of images would be a kept column of that name.
            self._kept = [*(other for other in self._kept if other.name != field.name), field]
        self.info.features = features_of(pa.schema([*SPECS[self.plan.table].schema, *self._kept]))
        if streams:
            shards = {
                split: joined(Shard(*source) for source in sources)
                for split, sources in self.plan.splits.items()
            }
        else:
            shards = self.plan.shards
        return [datasets.SplitGenerator(split, {"shards": list(each)}) for split, each in shards.items()]

    def _generate_tables(self, shards: list[Shard]) -> Iterator[tuple[Key, pa.Table]]:
        """The rows as a stream, which fails at the first batch that has an error unless it may skip."""
        for index, shard in enumerate(shards):
            account, warned = Account(shard.input.name), set[str]()
            for number, batch in enumerate(read_shard(shard, account)):
                if batch.rejected and self._on_error == "raise":
                    raise ValidationError(account.problems)
                account.score_columns.clear()  # Those that only later rows have go to `extra`.
                for field in self._lacking([account]):
                    raise UsageError(
                        f"A stream's columns come from its first rows, and only later rows of {shard.name} "
                        f'have {field.name}. Pass keep_columns=["{field.name}"].'
                    )
                for path in account.doubts.keys() - warned:
                    warned.add(path)
                    logger.warning("%s: %r is not read. %s", shard.name, path, account.doubts[path].advice)
                account.problems.clear()
                account.ids.clear()
                account.image_stamps.clear()
                account.generated_ids.clear()
                if batch.records:
                    yield Key(index, number), _table(shard, batch, self._kept)
            if account.reasons:
                logger.warning("%s", load_tally(report(self.plan.format_name, [account])))

    def write_split(self, split_generator: Any, file_format: str) -> None:
        """Each shard becomes a file of its own, written by whichever worker is free.

        The stock method hands each process a fixed share and pickles the builder, which costs more than
        reading does.
        """
        if file_format != "arrow":
            raise UsageError("The cache is Arrow. For Parquet, use ad.export or ad.build.")
        split, shards = str(split_generator.name), split_generator.gen_kwargs["shards"]
        accounts = list(self.plan.engine.map(self._shard_writer(split), shards, f"Loading {split}"))
        self.plan.refuse_if_changed()
        (self.folder / f"account-{split}.msgpack").write_bytes(msgspec.msgpack.encode(accounts))
        info = split_generator.split_info
        info.num_examples = sum(account.records for account in accounts)
        info.num_bytes = sum(path.stat().st_size for path in self.folder.glob(f"*-{split}*.arrow"))
        info.shard_lengths = [account.records for account in accounts] if len(accounts) > 1 else None

    def finish_split(self, split: str, dataset: datasets.Dataset) -> None:
        if key := stamps_key(self.folder):
            extend_fingerprint(dataset, key)
        if split in self.plan.splits:
            whole = len(self.plan.splits) == 1
            record_step(dataset, load_tally(self.report if whole else report("", self._accounts(split))))


def input_paths(dataset: Any) -> set[str]:
    """The local files that a dataset was loaded from."""
    folders = {Path(each["filename"]).parent for each in getattr(dataset, "cache_files", ())}
    return {path for folder in folders for path in _noted_paths(folder / _INPUTS)}


def _noted_paths(note: Path) -> set[str]:
    return set(os.fsdecode(note.read_bytes()).split("\0")[:-1]) if note.exists() else set()


def _table(shard: Shard, batch: Batch, kept: list[pa.Field]) -> pa.Table:
    records = batch.records
    if not isinstance(shard.format, StoredTable) and any(record.columns for record in records):
        records = [fitted(record, kept) for record in records]
    if IMAGES_COLUMN not in kept and any(record.images for record in records):
        records = [msgspec.structs.replace(each, images=None) for each in records]  # They are read again.
    table = to_arrow(shard.format.table, records, kept)
    return woven(table, batch.runs) if batch.runs else table


def _rewrite_shard(
    write: Callable[[int, Shard], Account], places: list[int], index: int, shard: Shard
) -> None:
    write(places[index], shard)


def _write_shard(
    folder: str, split: str, count: int, schema: pa.Schema, kept: list[pa.Field], index: int, shard: Shard
) -> Account:
    account = Account(shard.input.name)
    suffix = f"-{index:05d}-of-{count:05d}" if count > 1 else ""
    rejected = Path(folder, f"rejected-{split}-{index:08d}.jsonl")
    rejected.unlink(missing_ok=True)  # From a worker that died on this shard.
    with pa.ipc.new_stream(os.path.join(folder, f"{CACHE_NAME}-{split}{suffix}.arrow"), schema) as writer:
        for batch in read_shard(shard, account, in_columns=True):
            if batch.records or batch.runs:
                writer.write_table(_table(shard, batch, kept))
            if batch.rejected:
                with rejected.open("ab") as file:
                    file.writelines(batch.rejected)
    return account
