"""The paths of a warehouse's tables and state, and checked reads of them.

A dated table has one file per date, under a fixed name, and that file is only replaced whole. State
is under `_state`, which Spark and pyarrow ignore because of the underscore.
"""

import json
import zlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from onlooker.core.errors import InputError, StorageError
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.manifest import WAREHOUSE_FORMAT, PartitionManifest, UnknownKeyError
from onlooker.warehouse.migrations.format_1_manifests import upgrade_manifest_json
from onlooker.warehouse.schemas import DATED

FILE_NAME = "part-0.parquet"
STAGED_SUFFIX = ".staged"
FORMAT_FILE = "format.json"
RESTORE_HINT = "Restore it from a backup"
DELETE_HINT = "Delete it, and the next run writes it again"
REMOTE_THREAD_COUNT = 16


@contextmanager
def detect_corruption(file: StoragePath, hint: str) -> Iterator[None]:
    """Turn a failure to parse the bytes of `file` into an InputError that ends with `hint`."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OSError, pa.ArrowException) as error:
        raise InputError(f"{file} is damaged. {hint}.") from error


def read_parquet(
    file: StoragePath,
    hint: str,
    columns: list[str] | None = None,
    dictionary_columns: list[str] | None = None,
) -> pa.Table:
    """Read `columns` of `file`, or all of them, keeping `dictionary_columns` dictionary-encoded.

    Raise InputError with `hint` if the file is missing or corrupt, and StorageError if the store
    fails.
    """
    try:
        data = file.read_bytes()
    except StorageError:
        if file.exists():
            raise
        raise InputError(f"{file} is missing. {hint}.") from None
    with detect_corruption(file, hint):
        reader = pq.ParquetFile(pa.BufferReader(data))
        if dictionary_columns:
            names = set(dictionary_columns).intersection(reader.schema_arrow.names)
            reader = pq.ParquetFile(pa.BufferReader(data), read_dictionary=names)
        return reader.read(columns, use_threads=len(data) > 1 << 20)


def compute_checksum(data: bytes) -> list[int]:
    """Return the size and the CRC-32 of `data`."""
    return [len(data), zlib.crc32(data)]


def conform_to_schema(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return `rows` with exactly the columns of `schema`. A missing column is null."""
    if rows.schema.equals(schema, check_metadata=True):
        return rows
    names = set(rows.column_names)
    columns = [
        rows[field.name] if field.name in names else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema.names).cast(schema)


def list_partition_dates(directory: StoragePath) -> list[date]:
    """Return the dates of the `date=` subdirectories of `directory`, in order."""
    days = []
    for entry in directory.list_entries():
        with suppress(ValueError):
            days.append(date.fromisoformat(entry.base_name.removeprefix("date=")))
    return sorted(days)


def create_read_pool(root: StoragePath) -> ThreadPoolExecutor:
    """Return a thread pool for many small reads under `root`. Only object stores gain from one."""
    return ThreadPoolExecutor(1 if root.is_local else REMOTE_THREAD_COUNT)


@dataclass(frozen=True)
class Warehouse:
    """The warehouse in the directory `root`."""

    root: StoragePath

    @property
    def state_directory(self) -> StoragePath:
        """The directory of the stored inputs, the manifests and the leases."""
        return self.root / "_state"

    @property
    def migration_staging(self) -> Warehouse:
        """Where the migration from format 1 stages a date's tables and then its manifest."""
        return Warehouse(self.state_directory / "migration")

    def get_table_path(self, table: str, day: date | None = None) -> StoragePath:
        """Return the documented path of `table` on `day`, or of an undated table."""
        directory = self.root / table
        return (directory / f"date={day}" if day else directory) / FILE_NAME

    def get_staged_path(self, table: str, day: date, commit_id: str) -> StoragePath:
        """Return the hidden file that a commit writes beside the table, under its permissions."""
        return self.root / f"{table}/date={day}/.{commit_id}{STAGED_SUFFIX}"

    def get_manifest_path(self, day: date) -> StoragePath:
        """Return the path of the manifest of `day`."""
        return self.state_directory / f"dates/{day}.json"

    def list_table_files(self, table: str) -> dict[date, StoragePath]:
        """Return the file of `table` for each date that has one."""
        return {
            date.fromisoformat(file.relative_path.split("/")[-2].removeprefix("date=")): file
            for file, _ in (self.root / table).list_files(f"/{FILE_NAME}", recursive=True)
        }

    def read_partition(self, table: str, day: date, columns: list[str] | None = None) -> pa.Table:
        """Read `columns` of `table` on `day`, or all of them."""
        return read_parquet(self.get_table_path(table, day), _get_rebuild_hint(day), columns)

    def read_kiosk_rows(self, table: str, day: date, kiosk_ids: Collection[str]) -> pa.Table:
        """Read the rows of some kiosks in the current schema, skipping the other row groups."""
        if not kiosk_ids:
            return DATED[table].empty_table()
        file = self.get_table_path(table, day)
        is_selected = pc.field("kiosk_id").isin(pa.array(kiosk_ids, pa.string()))
        with file.open() as source, detect_corruption(file, _get_rebuild_hint(day)):
            return conform_to_schema(pq.read_table(source, filters=is_selected), DATED[table])

    def load_json(self, name: str, hint: str) -> Any:
        """Parse the JSON file `name` in `_state`, or return None if it does not exist."""
        file = self.state_directory / name
        if not file.exists():
            return None
        data = file.read_bytes()
        with detect_corruption(file, hint):
            return json.loads(data)

    def save_json(self, name: str, value: object) -> None:
        """Atomically replace the JSON file `name` in `_state`."""
        (self.state_directory / name).write_bytes(json.dumps(value, default=str).encode())

    def check_format(self) -> int | None:
        """Return the oldest format that a date may have, or None if the warehouse states none.

        Raise InputError if a later release wrote the warehouse.
        """
        marker = self.load_json(FORMAT_FILE, DELETE_HINT)
        if marker is None:
            return None
        with detect_corruption(self.state_directory / FORMAT_FILE, DELETE_HINT):
            stored_format = int(marker["format"])
        if stored_format > WAREHOUSE_FORMAT:
            raise InputError(
                f"The warehouse {self.root} has format {stored_format}, and this release reads "
                f"formats up to {WAREHOUSE_FORMAT}. Upgrade Onlooker."
            )
        return int(marker.get("upgrading_from", stored_format))

    def scan_manifests(
        self, first: date = date.min, last: date = date.max
    ) -> dict[date, PartitionManifest | None]:
        """Return the manifest of each published date, or None where it is missing or corrupt."""
        manifest_days = set()
        for file, _ in (self.state_directory / "dates").list_files(".json"):
            with suppress(ValueError):
                manifest_days.add(date.fromisoformat(file.name.removesuffix(".json")))
        # The directory of an unpublished date can hold staged files.
        table_days = {
            day
            for day in list_partition_dates(self.root / "kiosk_hours")
            if day not in manifest_days and self.get_table_path("kiosk_hours", day).exists()
        }
        days = sorted(day for day in manifest_days | table_days if first <= day <= last)
        with create_read_pool(self.root) as pool:
            return dict(zip(days, pool.map(self._read_manifest, days), strict=True))

    def read_manifests(
        self, first: date = date.min, last: date = date.max
    ) -> dict[date, PartitionManifest]:
        """Return the manifest of each published date. Raise InputError if one is unreadable."""
        manifests = {}
        for day, manifest in self.scan_manifests(first, last).items():
            if manifest is None:
                hint = f"`onlooker run --date {day}` writes it again"
                raise InputError(f"{self.get_manifest_path(day)} is missing or damaged. {hint}.")
            manifests[day] = manifest
        return manifests

    def write_manifest(self, day: date, manifest: PartitionManifest) -> None:
        """Atomically replace the manifest of `day`."""
        self.get_manifest_path(day).write_bytes(manifest.serialize())

    def find_corrupt_tables(self, day: date, manifest: PartitionManifest) -> list[StoragePath]:
        """Return the files of `day` that are missing or do not match the manifest's checksums."""
        corrupt_files, committed_ns = [], self.get_manifest_path(day).get_info().mtime_ns or 0
        for table, expected in manifest.tables.items():
            file = self.get_table_path(table, day)
            info = file.get_info()
            if not info.is_file:
                corrupt_files.append(file)
                continue
            may_have_changed = info.size != expected[0] or info.mtime_ns >= committed_ns
            if may_have_changed and compute_checksum(file.read_bytes()) != expected:
                corrupt_files.append(file)
        return corrupt_files

    def _read_manifest(self, day: date) -> PartitionManifest | None:
        file, staging = self.get_manifest_path(day), self.migration_staging
        try:
            stored_json = upgrade_manifest_json(
                json.loads(file.read_bytes()),
                staging.get_manifest_path(day),
                (staging.get_table_path(table, day) for table in DATED),
            )
            return PartitionManifest.deserialize(stored_json)
        except UnknownKeyError as error:
            raise InputError(
                f"{file} has keys that this release does not define: {error}. Upgrade Onlooker, "
                "or restore the file from a backup."
            ) from None
        except ValueError, KeyError, TypeError, AttributeError:
            return None
        except StorageError:
            if file.exists():
                raise
            return None


def _get_rebuild_hint(day: date) -> str:
    return f"{RESTORE_HINT}, or build it again with `onlooker run --date {day}`"
