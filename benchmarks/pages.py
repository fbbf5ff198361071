"""Time each HTML page at 1,000 kiosks and 30 dates, beside one group-by of the tables it reads.

    python -m benchmarks.pages

One simulated day of 50 kiosks, with outages and 12 booked campaigns in rotation, is replicated to
that size. The fixed cost is the same page's time on that one day.
"""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

import onlooker
from benchmarks.markets import Market, NetworkSpec
from benchmarks.sites import ROOT
from benchmarks.timing import print_table
from onlooker.dimensions.site import load_site
from onlooker.warehouse.erasures import ERASURES_FILE
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.schemas import DATED
from onlooker.warehouse.sheet_history import ingest_sheets

SPEC = NetworkSpec(kiosk_count=50, venue_count=5, day_count=1, hour_count=16, visits_per_hour=120)
KIOSK_COUNT, DAY_COUNT, CAMPAIGN_COUNT, PLAYS_PER_HOUR, SPOT_S = 1000, 30, 12, 24, 12.0
LAST_DATE = Market.get_date(DAY_COUNT - 1)
DELIVERY_TABLES = ("delivery_hourly", "delivery_cells", "inventory_hourly", "kiosk_hours")
# The arguments of `write_html` for each page, and the tables that it reads.
PAGES = {
    "advertiser": ({"campaigns": "c1"}, DELIVERY_TABLES),
    "network": ({}, (*DELIVERY_TABLES, "audience_hourly", "camera_days")),
    "health": ({"page": "health"}, ("inventory_hourly", "kiosk_hours", "camera_days")),
}


def simulate_day(directory: Path) -> Market:
    """Return a network of `SPEC` with one date in its warehouse."""
    market = Market(directory, SPEC, seed=0)
    flight = {
        "start_date": market.get_date(0),
        "end_date": market.get_date(2 * DAY_COUNT),
        "spend": 1000,
    }
    campaigns = [
        {"campaign_id": f"c{index}", "target_gender": "fm"[index % 2]}
        | {"target_age_min": 18 + 3 * index, "age_restricted": index % 3 == 0}
        | {"booked_impressions": 10**7, **flight}
        for index in range(CAMPAIGN_COUNT)
    ]
    market.write_sheet("campaigns", campaigns)
    plan = [
        {"kiosk_id": kiosk_id, "date": market.get_date(0), "local_hour": market.opening_hour + hour}
        | {"campaign_id": campaign["campaign_id"], "spot_s": SPOT_S, "plays": PLAYS_PER_HOUR}
        for kiosk_id, hour, campaign in product(
            market.kiosk_ids.to_pylist(), range(SPEC.hour_count), campaigns
        )
    ]
    market.simulate_days(range(1), pa.Table.from_pylist(plan))
    return market


def replicate_day(source: Market, directory: Path, copy_count: int) -> Market:
    """Return a network with `copy_count` copies of each kiosk, on `DAY_COUNT` hard-linked dates."""
    market = Market(directory, SPEC, seed=0)
    shutil.copy(source.directory / "campaigns.csv", directory)
    kiosks = [
        kiosk | {column: f"{copy_index}{kiosk[column]}" for column in ("kiosk_id", "venue")}
        for copy_index, kiosk in product(range(copy_count), source.kiosks)
    ]
    market.write_sheet("kiosks", kiosks)
    ingest_sheets(site := load_site(market.config), {})
    source_warehouse = Warehouse(load_site(source.config).warehouse)
    warehouse = Warehouse(site.warehouse)
    (warehouse.state_directory / ERASURES_FILE).write_bytes(b"[]")
    first_date, *later_dates = map(market.get_date, range(DAY_COUNT))
    for name in DATED:
        rows = source_warehouse.get_table_path(name, first_date).read_table()
        first_path = warehouse.get_table_path(name, first_date)
        copies = [_prefix_kiosk_ids(rows, str(copy_index)) for copy_index in range(copy_count)]
        first_path.write_table(pa.concat_tables(copies))
        for day in later_dates:
            link_path = Path(warehouse.get_table_path(name, day).path)
            link_path.parent.mkdir()
            os.link(first_path.path, link_path)
    manifest = source_warehouse.read_manifests()[first_date]
    played_s = {
        campaign_id: copy_count * seconds for campaign_id, seconds in manifest.played_s.items()
    }
    for day in (first_date, *later_dates):
        warehouse.write_manifest(day, replace(manifest, played_s=played_s))
    return market


def build_networks(root: Path, kiosk_count: int) -> tuple[Market, Market]:
    """Write one day of `SPEC` and a month of at least `kiosk_count` kiosks, and return both."""
    shutil.rmtree(root, ignore_errors=True)
    day_network = simulate_day(root / "day")
    copy_count = ceil(kiosk_count / SPEC.kiosk_count)
    return day_network, replicate_day(day_network, root / "month", copy_count)


def _prefix_kiosk_ids(rows: pa.Table, prefix: str) -> pa.Table:
    index = rows.column_names.index("kiosk_id")
    kiosk_ids = pc.binary_join_element_wise(prefix, rows[index], "")
    return rows.set_column(index, rows.field(index), kiosk_ids)


def scan_table(directory: Path, name: str) -> None:
    """Sum every numeric column of a site's table by kiosk: the baseline for a report's time."""
    rows = duckdb.read_parquet(str(directory / f"warehouse/{name}/*/*.parquet"))
    aggregates = []
    for column, column_type in zip(rows.columns, map(str, rows.types), strict=True):
        if column_type in ("BIGINT", "DOUBLE"):
            aggregates.append(f"sum({column})")
        elif column_type == "FLOAT[]":
            aggregates.append(f"sum(list_sum({column}))")
    rows.aggregate(", ".join(aggregates), "kiosk_id").fetchall()


def measure_cpu_time_s(function: Callable[[], object]) -> float:
    """Return the CPU time of this process, over all its threads, during one call of `function`."""
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def main() -> None:
    """Print each page's CPU time and size."""
    root = ROOT / "build/pages"
    small_network, large_network = build_networks(root, KIOSK_COUNT)
    rows = []
    for name, (arguments, table_names) in PAGES.items():
        path = root / f"{name}.html"
        fixed_s, page_s = (
            measure_cpu_time_s(partial(onlooker.write_html, path, network.config, **arguments))
            for network in (small_network, large_network)
        )
        scan_s = sum(
            measure_cpu_time_s(partial(scan_table, large_network.directory, table_name))
            for table_name in table_names
        )
        size_mb = path.stat().st_size / 1e6
        rows.append((name, page_s, fixed_s, scan_s, (page_s - fixed_s) / scan_s, size_mb))
    print_table("Page | CPU s | Fixed cost | One group-by | Ratio without fixed cost | MB", rows)


if __name__ == "__main__":
    main()
