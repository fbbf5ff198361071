"""A simulated night, and a month of reports at 1,000 kiosks. No video is decoded.

    python -m benchmarks.scale [KIOSKS ...]

The clips are a few bytes each, and their measurements are stored first. The timed run therefore
lists and plans them all, reads the play log, links, joins, rolls up and publishes.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks.datasets import ROOT
from benchmarks.pages import measure_cpu_time_s, scan_table
from benchmarks.timing import measure_onlooker, print_table
from onlooker.dimensions.site import Site, load_site
from onlooker.measurement.config import MeasurementConfig
from onlooker.pipeline.decoding import DecodeTask, run_decode_task
from onlooker.pipeline.executors import DriverExecutor
from onlooker.pipeline.run import run_pipeline
from onlooker.pipeline.scopes import RunRequest
from onlooker.plays.play_tables import group_by_kiosk
from onlooker.reports.session import Filters, open_session
from onlooker.tracking.tracklet import Measurement, Tracklet
from onlooker.tracking.voting import Vote
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.schemas import DATED, ROLLUP_SCHEMAS
from onlooker.warehouse.table_files import write_chunks
from tests.support.tracklets import make_tracklet

DAY, CLIP_COUNT, CLIP_S, PLAY_COUNT, PLAY_S, CAMPAIGN_COUNT = (
    date(2026, 3, 1),
    1000,
    60,
    5000,
    12,
    12,
)
MONTH_KIOSKS, MONTH_DAYS = 1000, 30
CONFIG = """footage = "footage"
timezone = "UTC"
plays = "plays.csv"
campaigns = "campaigns.csv"
keep_visits_days = 3650
"""
PLAY_LOG_SQL = f"""
    select printf('k%04d', k) as kiosk_id,
        timestamp '{DAY} 06:00' + to_seconds({PLAY_S} * n) as start,
        {PLAY_S} as duration_s, 'c' || hash(k, n) % {CAMPAIGN_COUNT} as campaign_id,
        campaign_id || '-a' as creative_id
    from range(?) as kiosks(k), range({PLAY_COUNT}) as plays(n)
"""
REPORT_TABLES = {
    "coverage": "kiosk_hours delivery_hourly clips",
    "campaigns": "delivery_hourly delivery_cells inventory_hourly kiosk_hours",
    "targeting": "delivery_cells inventory_hourly",
    "creatives": "delivery_cells",
    "audience": "audience_hourly inventory_hourly kiosk_hours",
    "traffic": "inventory_hourly kiosk_hours",
    "multipliers": "delivery_hourly",
    "minors": "delivery_cells",
}


def draw_visitor(rng: np.random.Generator, start_s: float) -> Tracklet:
    """Return a random person who arrives at `start_s` and looks for half of their stay."""
    end_s, age = start_s + rng.uniform(1, 12), rng.uniform(5, 75)
    vote = Vote(1, age, 6, rng.normal(0, 3) if age >= 18 else None)
    looks, y = [(start_s, (start_s + end_s) / 2)], rng.uniform(0.2, 0.6)
    return make_tracklet(start_s, end_s, rng.uniform(0, 0.3), True, looks, vote, 0.05, y=y)


class SimulatedDecoder(DriverExecutor):
    """Two visitors a minute, and one clip in 500 that cannot be read."""

    def decode_clips(self, tasks: list[DecodeTask], site: Site, config: MeasurementConfig) -> float:
        rng = np.random.default_rng(0)

        def decode(jobs: Iterable[object], *_: object) -> Iterator[Measurement]:
            for _job in jobs:
                people = [draw_visitor(rng, rng.uniform(at_s, at_s + 12)) for at_s in (0, 30)]
                measurement = Measurement("ok", None, CLIP_S, [(0, CLIP_S)], people)
                yield measurement if rng.random() > 0.002 else Measurement.from_error("empty")

        warehouse = Warehouse(site.warehouse)
        return sum(run_decode_task(task, site.footage, warehouse, config, decode) for task in tasks)


def build_night(kiosk_count: int) -> Path:
    """Write a site with one measured but unpublished date, and return its directory."""
    directory = ROOT / f"build/night-{kiosk_count}"
    shutil.rmtree(directory, ignore_errors=True)
    for kiosk in range(kiosk_count):
        (clips := directory / f"footage/k{kiosk:04}/{DAY}").mkdir(parents=True)
        for minute in range(360, 360 + CLIP_COUNT):
            (clips / f"{minute // 60:02}-{minute % 60:02}-00.mp4").write_text(f"{kiosk} {minute}")
    targets = [
        f"c{index},{'fm'[index % 2]},{18 + 6 * (index // 4)},"
        f"{44 + 10 * (index // 4)},1000,{index % 3 == 0}"
        for index in range(CAMPAIGN_COUNT)
    ]
    header = "campaign_id,target_gender,target_age_min,target_age_max,spend,age_restricted"
    (directory / "campaigns.csv").write_text("\n".join([header, *targets]))
    duckdb.sql(PLAY_LOG_SQL, params=[kiosk_count]).write_csv(str(directory / "plays.csv"))
    (directory / "onlooker.toml").write_text(CONFIG)
    site = load_site(directory / "onlooker.toml")
    run_pipeline(
        site, RunRequest(DAY, DAY, frozenset()), until="measure", executor=SimulatedDecoder()
    )
    return directory


def measure_nights(sizes: list[int]) -> Iterator[tuple[object, ...]]:
    """Yield the row counts and the cost of a run, for each number of kiosks in `sizes`."""
    for kiosk_count in sizes:
        usage = measure_onlooker(
            "run", "--date", DAY, directory=(directory := build_night(kiosk_count))
        )
        files = (
            str(directory / f"warehouse/{name}/*/*.parquet")
            for name in ("clips", "plays", "visits", "exposures")
        )
        counts = (f"{duckdb.read_parquet(file).count('*').fetchall()[0][0]:,}" for file in files)
        rerun = measure_onlooker("run", "--date", DAY, directory=directory)
        peaks = (round(usage.peak_mb[role]) for role in ("driver", "jvm", "worker"))
        yield kiosk_count, *counts, usage.wall_s, usage.cpu_s, *peaks, rerun.wall_s


def widen_date(
    source: Warehouse, target: Warehouse, day: date, copy_count: int, tables: Iterable[str]
) -> None:
    """Write `tables` of `day` with `copy_count` times the kiosks. The first copy keeps its ids."""
    suffixes = sorted(["", *(f"-{index}" for index in range(1, copy_count))])
    manifest = source.read_manifests()[day]
    for name in tables:
        kiosk_rows = list(group_by_kiosk(source.read_partition(name, day).cast(DATED[name])))
        copies = (
            set_kiosk_id(rows, key + suffix) for key, rows in kiosk_rows for suffix in suffixes
        )
        manifest.tables[name] = write_chunks(target.get_table_path(name, day), DATED[name], copies)
    manifest.played_s = {key: copy_count * played_s for key, played_s in manifest.played_s.items()}
    manifest.clocks = {
        clock: [key + suffix for key in kiosk_ids for suffix in suffixes]
        for clock, kiosk_ids in manifest.clocks.items()
    }
    target.write_manifest(day, manifest)


def set_kiosk_id(rows: pa.Table, kiosk_id: str) -> pa.Table:
    """Return `rows` with every `kiosk_id` replaced."""
    index = rows.schema.get_field_index("kiosk_id")
    return rows.set_column(index, rows.field(index), pa.repeat(kiosk_id, len(rows)))


def build_month(kiosk_count: int, copy_count: int) -> Path:
    """Copy the tables that reports read of a night to more kiosks, and link them as 30 dates."""
    night, directory = ROOT / f"build/night-{kiosk_count}", ROOT / "build/month"
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "warehouse/_state").mkdir(parents=True)
    for name in ("onlooker.toml", "campaigns.csv", "warehouse/_state/sheets.json"):
        shutil.copy(night / name, directory / name)
    source, target = (
        Warehouse(load_site(path / "onlooker.toml").warehouse) for path in (night, directory)
    )
    tables = (*ROLLUP_SCHEMAS, "kiosk_hours", "clips")
    widen_date(source, target, DAY, copy_count, tables)
    manifest = target.read_manifests()[DAY]
    for day in (DAY + timedelta(offset) for offset in range(1, MONTH_DAYS)):
        target.write_manifest(day, manifest)
        for name in tables:
            (file := Path(target.get_table_path(name, day).path)).parent.mkdir()
            os.link(target.get_table_path(name, DAY).path, file)
    return directory


def measure_reports(directory: Path) -> Iterator[tuple[object, ...]]:
    """Yield each report's CPU time, and that of one scan of the tables that it reads."""
    scans_s = {
        name: measure_cpu_time_s(partial(scan_table, directory, name))
        for name in set(" ".join(REPORT_TABLES.values()).split())
    }
    for name, tables in REPORT_TABLES.items():
        with open_session(load_site(directory / "onlooker.toml"), Filters()) as session:
            query_s = measure_cpu_time_s(partial(session.run_report, name))
        scan_s = sum(scans_s[table] for table in tables.split())
        yield name, query_s, scan_s, query_s / scan_s


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [100, 1000]
    print_table(
        "Kiosks | Clips | Plays | Visits | Exposures | "
        "Wall s | CPU s | Driver MB | JVM | Worker | Rerun s",
        measure_nights(sizes),
    )
    directory = build_month(sizes[-1], MONTH_KIOSKS // sizes[-1])
    print_table("Report | CPU s | One group-by over its tables | Ratio", measure_reports(directory))
