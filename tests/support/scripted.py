"""Sites whose clips are scripts: JSON that lists who is in view. Only the decoder is replaced."""

import io
import json
import os
import pickle
import uuid
from dataclasses import replace
from datetime import date
from itertools import count
from unittest.mock import patch

from onlooker.core.errors import UnavailableError
from onlooker.core.intervals import intersection
from onlooker.pipeline.decoding import run_decode_task
from onlooker.pipeline.executors import DriverExecutor
from onlooker.pipeline.run import run_pipeline
from onlooker.pipeline.scopes import RunRequest
from onlooker.storage.content_hash import compute_content_hash
from onlooker.storage.paths import StoragePath
from onlooker.tracking.tracklet import Measurement
from onlooker.tracking.voting import Vote
from onlooker.warehouse.layout import Warehouse
from support.sites import DAY, SiteDirectory
from support.tracklets import make_tracklet


def decode_script(jobs, config, camera):
    """Yield the measurement that each job's script describes, as the worker process would."""
    for file, size, sample_intervals in jobs:
        try:
            data = file.read_bytes()
        except UnavailableError:
            yield Measurement("unavailable", "the file is missing", 0.0, [], [])
            continue
        try:
            measurement = measure_script(json.loads(data), sample_intervals)
        except ValueError:
            measurement = Measurement.from_error("it is not a script")
        content_hash = compute_content_hash(io.BytesIO(data), size, measurement.status != "ok")
        yield replace(measurement, content_hash=content_hash)


def measure_script(script, sample_intervals):
    decodable = [(0, script["shown_s"])]
    observed_intervals = intersection(decodable, sample_intervals or decodable)
    tracklets = [
        make_tracklet(
            *interval, x, face, [interval] if face else [], Vote(1, 30, 5, 2) if face else None
        )
        for start_s, end_s, x, face in script["people"]
        for interval in intersection([(start_s, end_s)], observed_intervals)
    ]
    # The last frame starts one frame interval before the tracklet ends.
    tracklets = [
        replace(tracklet, last=tracklet.last._replace(at_s=tracklet.end_s - 0.1))
        for tracklet in tracklets
    ]
    status = "ok" if script["shown_s"] == script["length_s"] else "partial"
    return Measurement(status, None, script["length_s"], observed_intervals, tracklets)


class InProcessExecutor(DriverExecutor):
    def decode_clips(self, tasks, site, config):
        warehouse = Warehouse(site.warehouse)
        return sum(
            run_decode_task(task, site.footage, warehouse, config, decode_script) for task in tasks
        )


class MeteredExecutor(InProcessExecutor):
    """Counts the bytes that the driver would exchange with Spark tasks."""

    byte_count = 0

    def map(self, work, tasks, label, is_large):
        results = super().map(pickle.loads(pickle.dumps(work)), tasks, label, is_large)
        self.byte_count += len(pickle.dumps((work, tasks, results)))
        return results

    def decode_clips(self, tasks, *arguments):
        self.byte_count += len(pickle.dumps(tasks))
        return super().decode_clips(tasks, *arguments)


class SimulatedKill(BaseException):
    pass


def kill_at_step(step, site, command):
    """Abort `command` at its move or delete number `step`, and block its clean-up, like SIGKILL.

    Returns True if it was aborted.
    """
    step_counter = count()

    def make_abortable(operation):
        def run_or_abort(*arguments):
            if next(step_counter) >= step:
                raise SimulatedKill
            return operation(*arguments)

        return run_or_abort

    try:
        with (
            patch.object(StoragePath, "move", make_abortable(StoragePath.move)),
            patch.object(StoragePath, "delete", make_abortable(StoragePath.delete)),
        ):
            command()
    except SimulatedKill:
        expire_leases(site)
        return True
    return False


def expire_leases(site):
    for file in site.directory.glob("warehouse/_state/leases/*"):
        os.utime(file, (0, 0))


def make_person(start_s, end_s, x=0.5, face=True):
    return start_s, end_s, x, face


class ScriptedSite(SiteDirectory):
    def write_script(self, kiosk, start, *people, length_s=60, shown_s=None):
        """Write a clip with unique content. Everybody with a face looks at the screen throughout."""
        file = self.get_clip_path(kiosk, start)
        file.parent.mkdir(parents=True, exist_ok=True)
        shown_s = length_s if shown_s is None else shown_s
        script = {"length_s": length_s, "shown_s": shown_s, "people": people}
        file.write_text(json.dumps(script | {"nonce": uuid.uuid4().hex}))
        return file

    def write_play_log(self, name, *rows, header="kiosk_id,start,duration_s,campaign_id"):
        self.configure(plays="plays")
        return self.write_file(f"plays/{name}", header, *rows)

    def write_sheet(self, name, *rows):
        self.write_file(f"{name}.csv", *rows)
        return self.configure(**{name: f"{name}.csv"})

    def run(self, first=DAY, last=None, kiosks=(), until="attribute", executors=None, **options):
        days = (date.fromisoformat(str(day)) for day in (first, last or first))
        request = RunRequest(*days, frozenset(kiosks), **options)
        executor = executors or InProcessExecutor()
        return run_pipeline(self.load_site(), request, until=until, executor=executor)

    def read_start_times(self, table, *columns):
        """Return each row's start as UTC text, in a tuple with `columns` if any are given."""
        rows = [
            (f"{row['start_ts']:%d %H:%M:%S}", *(row[column] for column in columns))
            for row in self.read_rows(table)
        ]
        return rows if columns else [row[0] for row in rows]

    def snapshot_files(self):
        files = (file for file in self.directory.glob("warehouse/**/*") if file.is_file())
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}
