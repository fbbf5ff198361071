"""Erasing from an expired date. Only its roll-ups are left, so whole hours are removed."""

from datetime import date

import duckdb
import pyarrow as pa

from onlooker.core.intervals import Interval, to_microseconds
from onlooker.warehouse.commit import commit_date
from onlooker.warehouse.database import connect_duckdb
from onlooker.warehouse.layout import Warehouse, conform_to_schema
from onlooker.warehouse.lease import Lease
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.rollups import roll_up_dates
from onlooker.warehouse.schemas import DATED, MEASURED, sort_by_key
from onlooker.warehouse.table_files import merge_with_published

# An exposure is totalled in the hour in which its play began, so that hour is erased too.
CREATE_ERASED_HOURS = """
    create temp table erased_hours as
    with intervals as (
        select hour_ts, hour_ts as start_ts, hour_ts + to_seconds(length_s) as end_ts
        from kiosk_hours
        union all
        select hour_ts, start_ts, end_ts from plays
    )
    select hour_ts, hour_ts + to_seconds(length_s) as end_ts, day_part(local_hour) as day_part
    from kiosk_hours
    semi join (from intervals where epoch_us(start_ts) < $2 and epoch_us(end_ts) > $1)
        using (hour_ts)
"""
IN_ERASED_HOUR = "erased_hours.hour_ts = source.hour_ts"
IN_ERASED_DAY_PART = "erased_hours.day_part = source.day_part"
# For each measured table that outlives expiry: the columns of an erased row, and which rows.
ERASED_ROWS = {
    "kiosk_hours": ("0 as observed_s, 0 * passers as passers", IN_ERASED_HOUR),
    "plays": ("0 as observed_s, 0 * ots as ots", IN_ERASED_HOUR),
    "clips": (
        "'erased' as status, 0 as observed_s, null as observed, null as face_px, "
        "null as face_brightness, null as tracks_kept, null as tracks_rejected",
        "source.start_ts < erased_hours.end_ts and source.end_ts > erased_hours.hour_ts",
    ),
}


def erase_expired_hours(
    warehouse: Warehouse,
    day: date,
    manifest: PartitionManifest,
    kiosk_id: str,
    interval: Interval,
    lease: Lease,
) -> PartitionManifest:
    """Make each hour that `interval` touches unobserved, and return the new manifest.

    A roll-up with a coarser grain than the hour loses the whole day part, or the whole date.
    """
    tables = {name: schema.empty_table() for name, schema in MEASURED.items()}
    with connect_duckdb() as connection:
        for name in DATED:
            connection.register(name, warehouse.read_kiosk_rows(name, day, [kiosk_id]))
        connection.execute(CREATE_ERASED_HOURS, list(map(to_microseconds, interval)))
        for name, (columns, condition) in ERASED_ROWS.items():
            tables[name] = _replace_rows(
                connection, name, f"select * replace ({columns}) from {name}", condition
            )
        sources = {
            name: rows.append_column("date", pa.repeat(day, len(rows)))
            for name, rows in tables.items()
        }
        for name, rows in roll_up_dates(sources).items():
            connection.register("rebuilt_rollup", rows.drop_columns("date"))
            condition = IN_ERASED_DAY_PART if "day_part" in rows.column_names else "true"
            condition = IN_ERASED_HOUR if "hour_ts" in rows.column_names else condition
            tables[name] = _replace_rows(connection, name, "from rebuilt_rollup", condition)
    hours = warehouse.read_partition("kiosk_hours", day, ["kiosk_id"])
    clip_ids = warehouse.read_partition("clips", day, ["kiosk_id"])[0].unique().to_pylist()
    other_ids = {*hours[0].unique().to_pylist(), *clip_ids} - {kiosk_id}
    chunks = {
        name: merge_with_published(warehouse, name, day, other_ids, [rows])
        for name, rows in tables.items()
    }
    return commit_date(warehouse, day, manifest, chunks, lease)


def _replace_rows(
    db: duckdb.DuckDBPyConnection, table: str, replacement_sql: str, condition: str
) -> pa.Table:
    """Return `table`, with `replacement_sql`'s rows where `condition` matches an erased hour."""
    is_erased = f"exists (from erased_hours where {condition})"
    rows = db.sql(
        f"from {table} as source where not {is_erased} "
        f"union all {replacement_sql} as source where {is_erased}"
    ).to_arrow_table()
    return sort_by_key(table, conform_to_schema(rows, DATED[table]))
