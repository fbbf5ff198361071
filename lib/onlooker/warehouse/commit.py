"""The one way in which a date's tables change.

1. Each new table is written to a hidden staged file beside the published one.
2. The manifest is replaced by one that names the commit. This is the commit point: from here on a
   `Snapshot` reads the staged files.
3. The staged files are moved to their documented paths, and the manifest drops the commit's id.

If a writer is killed before step 2, the date is unchanged. After it, the next writer does step 3.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from onlooker.storage.paths import StoragePath
from onlooker.warehouse.layout import (
    RESTORE_HINT,
    STAGED_SUFFIX,
    Warehouse,
    conform_to_schema,
    read_parquet,
)
from onlooker.warehouse.lease import Lease
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.schemas import DATED
from onlooker.warehouse.table_files import write_chunks

WRITER_THREAD_COUNT = 4
TEMPORARY_SUFFIXES = (".draft", STAGED_SUFFIX)
# The totals read these with dictionary encoding, since they repeat in millions of rows.
REPEATED_TEXT_COLUMNS = {"clips": ["kiosk_id", "status", "models"], "visits": ["models"]}

type ColumnReader = Callable[[str, list[str]], pa.Table]


def commit_date(
    warehouse: Warehouse,
    day: date,
    manifest: PartitionManifest,
    tables: Mapping[str, Iterable[pa.Table]],
    lease: Lease,
) -> PartitionManifest:
    """Replace `tables` on `day`, and return `manifest` with its checksums and totals updated.

    Each table is given as chunks in key order, so that none need fit in memory. Tables that are
    not given stay as they are.
    """
    lease.check_valid()
    delete_temporary_files(warehouse, day, tables)
    commit_id = uuid.uuid4().hex
    staged_files = {table: warehouse.get_staged_path(table, day, commit_id) for table in tables}

    def stage_table(table: str) -> list[int]:
        return write_chunks(staged_files[table], DATED[table], tables[table])

    def read_columns(table: str, columns: list[str]) -> pa.Table:
        file = staged_files.get(table) or warehouse.get_table_path(table, day)
        return read_parquet(file, RESTORE_HINT, columns, REPEATED_TEXT_COLUMNS.get(table))

    try:
        with ThreadPoolExecutor(WRITER_THREAD_COUNT) as pool:
            checksums = dict(zip(tables, pool.map(stage_table, tables), strict=True))
        if tables:
            manifest = add_manifest_totals(manifest, read_columns)
        manifest = replace(manifest, tables=manifest.tables | checksums, pending_commit=commit_id)
        lease.check_valid()
    except Exception:
        for file in staged_files.values():
            file.delete()
        raise
    _replace_manifest(warehouse, day, manifest, lease)
    return complete_commit(warehouse, day, manifest, lease)


def delete_date(warehouse: Warehouse, day: date, manifest: PartitionManifest, lease: Lease) -> None:
    """Remove a date. It is first committed as empty and incomplete, so a killed removal resumes."""
    commit_date(
        warehouse, day, replace(manifest, is_complete=False), dict.fromkeys(DATED, ()), lease
    )
    for table in DATED:
        (warehouse.root / f"{table}/date={day}").delete()
    warehouse.get_manifest_path(day).delete()


def complete_commit(
    warehouse: Warehouse, day: date, manifest: PartitionManifest, lease: Lease
) -> PartitionManifest:
    """Do step 3 if `manifest` names a pending commit, and return the manifest without it."""
    if manifest.pending_commit is None:
        return manifest
    for table, file in list_staged_files(warehouse, day, manifest).items():
        file.move(warehouse.get_table_path(table, day))
    manifest = replace(manifest, pending_commit=None)
    _replace_manifest(warehouse, day, manifest, lease)
    return manifest


def read_leased_manifests(
    warehouse: Warehouse, first: date, last: date, lease: Lease
) -> dict[date, PartitionManifest]:
    """Return the manifests of the dates that `lease` holds, completing any pending commit."""
    return {
        day: complete_commit(warehouse, day, manifest, lease)
        for day, manifest in warehouse.read_manifests(first, last).items()
    }


def list_staged_files(
    warehouse: Warehouse, day: date, manifest: PartitionManifest
) -> dict[str, StoragePath]:
    """Return, by table, the committed files of `day` that are not yet at their final paths."""
    if manifest.pending_commit is None:
        return {}
    files = {
        table: warehouse.get_staged_path(table, day, manifest.pending_commit)
        for table in manifest.tables
    }
    return {table: file for table, file in files.items() if file.exists()}


def delete_temporary_files(warehouse: Warehouse, day: date, tables: Iterable[str] = DATED) -> None:
    """Delete what killed writers left beside `tables` on a leased date with no pending commit."""
    for table in tables:
        for file, _ in (warehouse.root / f"{table}/date={day}").list_files():
            if file.name.endswith(TEMPORARY_SUFFIXES):
                file.delete()


def add_manifest_totals(
    manifest: PartitionManifest, read_columns: ColumnReader
) -> PartitionManifest:
    """Return `manifest` with the totals of the tables that `read_columns(table, names)` reads."""
    delivery = read_columns("delivery_hourly", ["kiosk_id", "campaign_id", "played_s"])
    played_totals = (
        delivery.group_by("campaign_id", False).aggregate([("played_s", "sum")]).to_pydict()
    )
    clips = read_columns("clips", ["kiosk_id", "status", "models", "start_ts", "end_ts"])
    lengths_us = pc.subtract(clips["end_ts"], clips["start_ts"]).cast(pa.int64())
    status_counts = clips["status"].value_counts().to_pylist()
    camera_ids = _get_distinct_values(clips, "kiosk_id")
    hours = read_columns("kiosk_hours", ["kiosk_id", "passers", "recording"])
    hours = conform_to_schema(hours, DATED["kiosk_hours"])
    undeclared_hours = hours.filter(pc.field("recording") == "undeclared")
    models = _get_distinct_values(clips, "models")
    models |= _get_distinct_values(read_columns("visits", ["models"]), "models")
    return replace(
        manifest,
        models=manifest.models if manifest.expired else "; ".join(sorted(models)),
        played_s=dict(
            zip(played_totals["campaign_id"], played_totals["played_s_sum"], strict=True)
        ),
        footage_s=pc.sum(lengths_us, min_count=0).as_py() / 1e6,
        clips={row["values"]: row["counts"] for row in status_counts},
        kiosks_without_footage=sorted(_get_distinct_values(delivery, "kiosk_id") - camera_ids),
        visits=pc.sum(read_columns("audience_hourly", ["visits"])[0], min_count=0).as_py(),
        passers=pc.sum(hours["passers"]).as_py(),
        undeclared_kiosks=sorted(_get_distinct_values(undeclared_hours, "kiosk_id")),
    )


def _get_distinct_values(rows: pa.Table, column: str) -> set[str]:
    """Return the distinct values of `column` but null and the empty string. It may be absent."""
    values = rows[column].unique().to_pylist() if column in rows.column_names else []
    return set(values) - {None, ""}


def _replace_manifest(
    warehouse: Warehouse, day: date, manifest: PartitionManifest, lease: Lease
) -> None:
    """Move the manifest in from the scratch directory, which fails once the lease is deleted."""
    file = lease.scratch_directory / f"manifest-{day}.json"
    with file.open_output() as stream:
        stream.write(manifest.serialize())
    lease.check_valid()
    file.move(warehouse.get_manifest_path(day))
