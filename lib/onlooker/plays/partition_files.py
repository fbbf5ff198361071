"""Immutable Parquet files of stored plays and rejects, named by the hash of their content."""

import hashlib
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from onlooker.core.errors import InputError
from onlooker.storage.paths import StoragePath
from onlooker.tabular.times import TIMESTAMP

RECOVERY_HINT = (
    "Restore it from a backup, or delete the directory _state/ledger: the next run rebuilds it "
    "from the `plays` table and the logs"
)
PARTITION_SCHEMA = pa.schema(
    {"player": pa.string(), "zone": pa.string(), "start_ts": TIMESTAMP, "end_ts": TIMESTAMP}
    | dict.fromkeys(("campaign_id", "creative_id", "policy", "arm"), pa.string())
    | {"screen_share": pa.float64()}
)
# A task decodes only the row groups that hold its kiosks.
ROW_GROUP_SIZE = 65_536
# Overlap pairs grow with the square of this, and no screen has nearly as many zones.
MAX_CONCURRENT_PLAYS = 50
CHECKED_ROW_COUNT = 1_000_000


def hash_content(data: bytes) -> str:
    """Return the 32 hexadecimal digits that identify `data` in the store."""
    return hashlib.sha256(data).hexdigest()[:32]


class PartitionFiles:
    """The files in `directory`. With `is_preview`, new files are kept in memory instead."""

    def __init__(self, directory: StoragePath, is_preview: bool) -> None:
        self._directory, self._is_preview = directory, is_preview
        self._preview_files: dict[str, bytes] = {}

    def write_table(self, table: pa.Table) -> str:
        """Store `table` unless it is stored already, and return its content hash."""
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer, compression="zstd", row_group_size=ROW_GROUP_SIZE)
        data = buffer.getvalue().to_pybytes()
        content_hash = hash_content(data)
        if self._is_preview:
            self._preview_files[content_hash] = data
        elif not self._get_path(content_hash).exists():
            self._get_path(content_hash).write_bytes(data)
        return content_hash

    def write_plays(self, plays: pa.Table) -> str:
        """Store the `PARTITION_SCHEMA` columns of `plays`, and return their content hash."""
        order = [(name, "ascending") for name in ("player", "start_ts", "campaign_id")]
        partition = plays.select(PARTITION_SCHEMA.names).cast(PARTITION_SCHEMA)
        return self.write_table(partition.sort_by(order).combine_chunks())

    def open_file(self, content_hash: str) -> pq.ParquetFile:
        """Return a stored file. Raises InputError if it is missing or its hash differs."""
        path = self._get_path(content_hash)
        data = self._preview_files.get(content_hash)
        if data is None:
            data = path.read_bytes() if path.exists() else b""
        if hash_content(data) != content_hash:
            raise InputError(f"{path} is missing or damaged. {RECOVERY_HINT}.")
        return pq.ParquetFile(pa.BufferReader(data))

    def delete_unreferenced(self, referenced_hashes: Collection[str | None]) -> None:
        """Delete the files that a failed ingestion or a superseded parse left behind."""
        for path, _ in self._directory.list_files(".parquet"):
            if path.name.removesuffix(".parquet") not in referenced_hashes:
                path.delete()

    def _get_path(self, content_hash: str) -> StoragePath:
        return self._directory / f"{content_hash}.parquet"


def list_distinct_values(file: pq.ParquetFile, column: str) -> list[set[str]]:
    """Return the distinct values of `column` in each row group of `file`."""
    groups = (file.read_row_group(index, [column]) for index in range(file.num_row_groups))
    return [set(group[column].unique().to_pylist()) for group in groups]


def find_excess_concurrency(plays: pa.Table) -> str | None:
    """Describe the first player in `plays` with over MAX_CONCURRENT_PLAYS at once, if any."""
    if len(plays) <= MAX_CONCURRENT_PLAYS:
        return None
    players = plays["player"].unique()
    # Some players at a time, since the check takes several times the memory of its rows.
    for group in np.array_split(players, min(len(plays) // CHECKED_ROW_COUNT + 1, len(players))):
        if problem := _describe_peak(plays.filter(pc.is_in(plays["player"], pa.array(group)))):
            return problem
    return None


def _describe_peak(plays: pa.Table) -> str | None:
    key_columns = ["player", "start_ts", "end_ts", "campaign_id", "creative_id"]
    plays = plays.group_by(key_columns, use_threads=False).aggregate([])
    player_codes = pc.dictionary_encode(plays["player"].combine_chunks()).indices.to_numpy()
    starts, ends = (plays[name].cast(pa.int64()).to_numpy() for name in ("start_ts", "end_ts"))
    # Every player's events sum to zero, so one running total serves all players.
    steps = np.repeat(np.array([-1, 1], np.int8), len(plays))
    order = np.lexsort((np.concatenate([ends, starts]), np.tile(player_codes, 2)))
    concurrency = steps[order].cumsum()
    peak = int(concurrency.argmax())
    if concurrency[peak] <= MAX_CONCURRENT_PLAYS:
        return None
    row = int(order[peak]) % len(plays)
    return (
        f"`{plays['player'][row]}` has {concurrency[peak]:,} plays on screen at once at "
        f"{np.datetime64(int(starts[row]) // 10**6, 's')} UTC, and the limit is "
        f"{MAX_CONCURRENT_PLAYS}"
    )
