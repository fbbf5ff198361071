"""The migration from format 1 to format 2. It can be killed at any point, and resumes.

Each date's new files are staged in full before any is moved in. Its visits are stored unchanged in
measurement rows, so that they can be joined to later plays, moved and erased like any others.
"""

from dataclasses import replace
from datetime import date

import pyarrow as pa

from onlooker.core.progress import track_progress
from onlooker.dimensions.site import Site
from onlooker.warehouse.clocks import Calendar
from onlooker.warehouse.layout import Warehouse, compute_checksum, conform_to_schema
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.measurements import MeasurementStore
from onlooker.warehouse.migrations.format_1_measurements import DateConverter, list_format_1_files
from onlooker.warehouse.migrations.format_1_reader import UNCHANGED_TABLES, compute_rollups
from onlooker.warehouse.schemas import DATED, SPANS, sort_by_key
from onlooker.warehouse.sheet_history import load_history, load_site_with_history, save_history

# The roll-up that only format 1 has.
TARGETS_TABLE = "targets_hourly"


def migrate_format_1(site: Site) -> None:
    """Migrate every date of format 1. The caller holds the whole warehouse."""
    warehouse = Warehouse(site.warehouse)
    staging, manifests = warehouse.migration_staging, warehouse.read_manifests()
    timezones = _read_published_timezones(warehouse)
    save_history(warehouse, load_history(warehouse, manifests))
    calendar = Calendar(load_site_with_history(site, manifests), {})
    days = [
        day
        for day, manifest in manifests.items()
        if manifest.format == 1 or staging.get_manifest_path(day).exists()
    ]
    for day in track_progress(days, "Upgrading the warehouse from format 1"):
        if not staging.get_manifest_path(day).exists():
            manifest = DateConverter(calendar, day, timezones).convert_date(manifests[day])
            staging.write_manifest(day, _stage_tables(warehouse, day, manifest))
        for name in DATED:
            if staging.get_table_path(name, day).exists():
                staging.get_table_path(name, day).move(warehouse.get_table_path(name, day))
        staging.get_manifest_path(day).move(warehouse.get_manifest_path(day))
    store = MeasurementStore(warehouse)
    for day in store.list_dates():
        for file in list_format_1_files(store, day):
            file.delete()
    for path in (warehouse.root / TARGETS_TABLE, warehouse.state_directory / "plays", staging.root):
        path.delete()


def _read_published_timezones(warehouse: Warehouse) -> dict[str, str]:
    """Return each kiosk's time zone when format 1 last ran."""
    file = warehouse.get_table_path("kiosks")
    rows = file.read_table(["kiosk_id", "timezone"]).to_pylist() if file.exists() else []
    return {row["kiosk_id"]: row["timezone"] for row in rows}


def _stage_tables(
    warehouse: Warehouse, day: date, manifest: PartitionManifest
) -> PartitionManifest:
    """Write the date's tables of format 2 to the staging directory, and return their manifest."""
    tables = {name: warehouse.read_partition(name, day) for name in UNCHANGED_TABLES}
    visits, hours, plays = tables["visits"], tables["kiosk_hours"], tables["plays"]
    visible_intervals = [
        [interval] for interval in visits.select(["start_ts", "end_ts"]).to_pylist()
    ]
    tables |= {
        "passers": DATED["passers"].empty_table(),
        "visits": visits.append_column("seen", pa.array(visible_intervals, SPANS)),
        "kiosk_hours": hours.append_column("open_s", hours["length_s"])
        .append_column("unsampled_s", pa.repeat(0.0, len(hours)))
        .append_column("recording", pa.repeat("continuous", len(hours))),
        "plays": plays.append_column("sampled", pa.repeat(True, len(plays))),
    }
    for name, rows in compute_rollups(warehouse, [day], not manifest.expired).items():
        tables[name] = sort_by_key(name, rows)
    checksums = {}
    for name, rows in tables.items():
        file = warehouse.migration_staging.get_table_path(name, day)
        file.write_table(conform_to_schema(rows, DATED[name]))
        checksums[name] = compute_checksum(file.read_bytes())
    return replace(manifest, format=2, tables=checksums)
