"""The driver's memory and time on a Frigate archive, of 5,760 clips per kiosk-day.

    python -m benchmarks.driver_scale [KIOSKS ...]

No video is decoded. One kiosk is measured with a simulated decoder, and the others get copies of
its files. The DAG's rerun covers four published dates. The new date has 5,000 plays per kiosk.
`ready` and `erase` are then timed on that date, widened to 1,000 kiosks. The added kiosks have all
their rows, but all their clips only in the last hour, which is the one that `ready` lists.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.datasets import ROOT
from benchmarks.scale import DAY, PLAY_LOG_SQL, draw_visitor, set_kiosk_id, widen_date
from benchmarks.timing import measure_onlooker, print_table
from onlooker.dimensions.site import Site, load_site
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.worker_process import ClipJob
from onlooker.pipeline.building import build_dated_tables
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.decoding import DecodeTask, run_decode_task
from onlooker.pipeline.executors import DriverExecutor
from onlooker.pipeline.plan import KioskState
from onlooker.pipeline.run import run_pipeline
from onlooker.pipeline.scopes import RunRequest
from onlooker.tracking.tracklet import Measurement
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.measurements import MeasurementStore
from onlooker.warehouse.schemas import DATED

CLIP_S = 15
CLIPS_PER_HOUR = 3600 // CLIP_S
FIRST_DAY = DAY - timedelta(3)
TEMPLATE_ID = "k0000"
WIDE_KIOSK_COUNT = 1000
CONFIG = 'footage = "footage"\nrecorder = "frigate"\ntimezone = "UTC"\nplays = "plays"\n'


class SimulatedDecoder(DriverExecutor):
    """One clip in three has a visitor."""

    def decode_clips(self, tasks: list[DecodeTask], site: Site, config: MeasurementConfig) -> float:
        rng, warehouse = np.random.default_rng(0), Warehouse(site.warehouse)

        def decode(jobs: list[ClipJob], *_: object) -> Iterator[Measurement]:
            for _job in jobs:
                people = [draw_visitor(rng, 1)] if rng.random() < 1 / 3 else []
                yield Measurement("ok", None, CLIP_S, [(0, CLIP_S)], people)

        return sum(run_decode_task(task, site.footage, warehouse, config, decode) for task in tasks)


def link_footage(templates: Iterable[Path], kiosk_ids: list[str], max_clips: int) -> None:
    """Hard-link up to `max_clips` clips of each directory in `templates` for other kiosks."""
    for template in templates:
        names = os.listdir(template)[:max_clips]  # noqa: PTH208
        for target in (template.with_name(kiosk_id) for kiosk_id in kiosk_ids):
            target.mkdir()
            for name in names:
                os.link(f"{template}/{name}", f"{target}/{name}")


def build_site(kiosk_count: int) -> Path:
    """Write a site with four measured dates, of which the last is not yet published."""
    directory = ROOT / f"build/frigate-{kiosk_count}"
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "plays").mkdir(parents=True)
    (directory / "onlooker.toml").write_text(CONFIG)
    for index in range(4 * 24 * CLIPS_PER_HOUR):
        clip_start = datetime.fromordinal(FIRST_DAY.toordinal()) + timedelta(seconds=CLIP_S * index)
        file = directory / f"footage/{clip_start:%Y-%m-%d/%H}/{TEMPLATE_ID}/{clip_start:%M.%S}.mp4"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(str(index))
    site = load_site(directory / "onlooker.toml")
    run_pipeline(site, RunRequest(FIRST_DAY, DAY), until="measure", executor=SimulatedDecoder())

    kiosk_ids = [f"k{index:04}" for index in range(1, kiosk_count)]
    link_footage(directory.glob(f"footage/*/*/{TEMPLATE_ID}"), kiosk_ids, CLIPS_PER_HOUR)
    store = MeasurementStore(Warehouse(site.warehouse))
    for day in store.list_dates():
        for file, _ in store.get_directory(day, TEMPLATE_ID).list_files():
            rows = file.read_table()
            for kiosk_id in kiosk_ids:
                copy = set_kiosk_id(rows, kiosk_id)
                paths = pc.replace_substring(rows["path"], TEMPLATE_ID, kiosk_id)
                copy = copy.set_column(copy.schema.get_field_index("path"), "path", paths)
                (store.get_directory(day, kiosk_id) / file.name).write_table(copy)

    template_tables = {}

    def copy_template_tables(context: TaskContext, states: list[KioskState]) -> dict[str, pa.Table]:
        day = states[0].day
        if day not in template_tables:
            template_tables[day] = build_dated_tables(context, states[:1])
        return {
            name: pa.concat_tables(set_kiosk_id(rows, state.kiosk_id) for state in states)
            for name, rows in template_tables[day].items()
        }

    with patch("onlooker.pipeline.building.build_dated_tables", copy_template_tables):
        run_pipeline(site, RunRequest(FIRST_DAY, DAY - timedelta(1)), executor=DriverExecutor())
    duckdb.sql(PLAY_LOG_SQL, params=[kiosk_count]).write_csv(str(directory / "plays/log.csv"))
    return directory


def measure_runs(kiosk_counts: list[int]) -> Iterator[tuple[object, ...]]:
    """Yield the cost of publishing the new date, and of the DAG's rerun with nothing new."""
    for kiosk_count in kiosk_counts:
        directory = build_site(kiosk_count)
        for name, first in (("publish one date", DAY), ("rerun four dates", FIRST_DAY)):
            usage = measure_onlooker("run", "--from", first, "--to", DAY, directory=directory)
            peaks_mb = (round(usage.peak_mb[role]) for role in ("driver", "jvm", "worker"))
            yield kiosk_count, name, usage.cpu_s, *peaks_mb


def measure_wide_commands(kiosk_count: int) -> Iterator[tuple[object, ...]]:
    """Widen the last date of the site with `kiosk_count` kiosks, and time `ready` and `erase`."""
    directory = ROOT / f"build/frigate-{kiosk_count}"
    warehouse = Warehouse(load_site(directory / "onlooker.toml").warehouse)
    widen_date(warehouse, warehouse, DAY, WIDE_KIOSK_COUNT // kiosk_count, DATED)
    kiosk_ids = [f"k{index:04}" for index in range(kiosk_count, WIDE_KIOSK_COUNT)]
    *earlier_hours, last_hour = sorted(directory.glob(f"footage/{DAY}/*/{TEMPLATE_ID}"))
    link_footage(earlier_hours, kiosk_ids, 1)
    link_footage([last_hour], kiosk_ids, CLIPS_PER_HOUR)
    for command in (
        f"ready --date {DAY} --settle-minutes 0",
        f"erase --kiosk {TEMPLATE_ID} --from {DAY}T10:00 --to {DAY}T10:30",
    ):
        usage = measure_onlooker(*command.split(), directory=directory)
        yield command.split()[0], usage.wall_s, usage.cpu_s, round(usage.peak_mb["driver"])


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [10, 100]
    print_table("Kiosks | Run | CPU s | Driver MB | JVM MB | Worker MB", measure_runs(sizes))
    print_table("Command at 1,000 kiosks | Wall s | CPU s | MB", measure_wide_commands(sizes[-1]))
