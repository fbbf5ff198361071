"""Converting a date's clips and visits of format 1 to measurement rows."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote
from zoneinfo import available_timezones

from onlooker.archive.listing import get_path_pattern
from onlooker.core.digest import compute_digest
from onlooker.core.intervals import (
    Interval,
    difference,
    intersection,
    shift_intervals,
    sum_durations_s,
    union,
)
from onlooker.dimensions.kiosks import Kiosk
from onlooker.dimensions.timezones import get_adjacent_dates
from onlooker.storage.paths import StoragePath
from onlooker.tracking.serialization import serialize_measurement
from onlooker.tracking.tracklet import Measurement
from onlooker.warehouse.clocks import Calendar, Clock, get_filename_timezone
from onlooker.warehouse.layout import RESTORE_HINT, Warehouse, read_parquet
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.measurements import (
    FILE_SUFFIX,
    MeasurementRow,
    MeasurementStore,
    StoredInterval,
    normalize_rows,
    parse_intervals,
    serialize_intervals,
)
from onlooker.warehouse.migrations.format_1_visits import get_migrated_method_key

# A row of a published table, under its column names.
type TableRow = dict[str, Any]


class Format1Clip(NamedTuple):
    """The columns of a measurement of format 1 that are migrated."""

    path: str
    named_s: float
    size: int
    modified_ns: int
    measured_ns: int
    models: str
    status: str
    error: str | None
    length_s: float
    observed: list[StoredInterval]


def list_format_1_files(store: MeasurementStore, day: date) -> list[StoragePath]:
    """Return the measurement files of format 1 that are under `day`."""
    files = store.get_directory(day).list_files(recursive=True)
    return [file for file, _ in files if not file.name.endswith(FILE_SUFFIX)]


class DateConverter:
    """Converts `day`. `timezones` has each kiosk's time zone when format 1 last ran."""

    def __init__(self, calendar: Calendar, day: date, timezones: dict[str, str]) -> None:
        self._calendar, self._site = calendar, calendar.site
        self._day, self._timezones = day, timezones
        self._warehouse = Warehouse(self._site.warehouse)
        self._store = MeasurementStore(self._warehouse)

    def convert_date(self, manifest: PartitionManifest) -> PartitionManifest:
        """Store the date's clips and visits. Return `manifest` with the clocks that built it."""
        hours, clip_rows, visits = map(self._group_rows, ("kiosk_hours", "clips", "visits"))
        stored_clips = {} if manifest.expired else self._read_stored_clips()
        clocks, models, clip_count = defaultdict(list), set(), 0
        for kiosk_id, (first_hour, *other_hours) in hours.items():
            last_hour = (other_hours or [first_hour])[-1]
            end_s = last_hour["hour_ts"].timestamp() + last_hour["length_s"]
            day_interval = first_hour["hour_ts"].timestamp(), end_s
            published_rows = {row["clip"]: row for row in clip_rows[kiosk_id] if row["start_ts"]}
            clips = stored_clips.get(kiosk_id, {})
            clock = self._infer_clock(kiosk_id, day_interval, published_rows, clips)
            clocks[clock.serialized].append(kiosk_id)
            if manifest.expired:
                continue
            clips = {
                path: _reconstruct_clip(row, clock) for path, row in published_rows.items()
            } | clips
            rows = list(self._build_rows(kiosk_id, clock, day_interval, clips, published_rows))
            _assign_visits(visits[kiosk_id], rows)
            rows_by_day = defaultdict(list)
            for start_s, row in rows:
                rows_by_day[clock.get_local_date(start_s)].append(row)
            for day, day_rows in rows_by_day.items():
                self._store.append_rows(day, kiosk_id, day_rows, f"carried-{self._day}")
            clip_count += sum(row["length_s"] > 0 for row in rows_by_day[self._day])
            models |= {row["models"] for _, row in rows if row["length_s"] and row["models"]}
        return replace(
            manifest,
            clocks=dict(clocks),
            models="; ".join(sorted(models)) or manifest.models,
            stored_clip_count=clip_count,
        )

    def _group_rows(self, table: str) -> defaultdict[str, list[TableRow]]:
        rows_by_kiosk = defaultdict(list)
        for row in self._warehouse.read_partition(table, self._day).to_pylist():
            rows_by_kiosk[row["kiosk_id"]].append(row)
        return rows_by_kiosk

    def _read_stored_clips(self) -> dict[str, dict[str, Format1Clip]]:
        """Return the latest measurement of each clip on adjacent dates, by kiosk and path."""
        hint, columns = f"{RESTORE_HINT}, or delete it", list(Format1Clip._fields)
        clips = [
            (unquote(file.relative_path.split("/")[-2].removeprefix("kiosk=")), Format1Clip(**row))
            for day in get_adjacent_dates(self._day)
            for file in list_format_1_files(self._store, day)
            if file.name.endswith(".parquet")
            for row in read_parquet(file, hint, columns).to_pylist()
        ]
        latest_clips: dict[str, dict[str, Format1Clip]] = defaultdict(dict)
        for kiosk_id, clip in sorted(clips, key=lambda pair: pair[1].measured_ns):
            latest_clips[kiosk_id][clip.path] = clip
        return latest_clips

    def _infer_clock(
        self,
        kiosk_id: str,
        day_interval: Interval,
        published: dict[str, TableRow],
        clips: dict[str, Format1Clip],
    ) -> Clock:
        """Infer the clock from the date's rows, since the sheet may have changed after the run."""
        current_clock = self._calendar.get_clock(self._site.get_current_id(kiosk_id), self._day)
        timezone = current_clock.timezone
        if Kiosk(timezone).get_day_interval(self._day) != day_interval:
            candidates = chain(
                [self._timezones.get(kiosk_id, timezone)], sorted(available_timezones())
            )
            matches = (
                z for z in candidates if Kiosk(z).get_day_interval(self._day) == day_interval
            )
            timezone = next(matches, timezone)
        offsets_s = (
            row["start_ts"].timestamp() - clips[path].named_s
            for path, row in published.items()
            if path in clips
        )
        offset_s = next(offsets_s, current_clock.offset_s)
        # The tables' times are rounded to the millisecond.
        is_unchanged = abs(offset_s - current_clock.offset_s) < 0.001
        return Clock(
            timezone,
            get_path_pattern(self._site)[1] or timezone,
            self._site.config.plays_timezone or timezone,
            current_clock.offset_s if is_unchanged else round(offset_s, 3),
            is_name_end_time=False,
        )

    def _build_rows(
        self,
        kiosk_id: str,
        clock: Clock,
        day_interval: Interval,
        clips: dict[str, Format1Clip],
        published: dict[str, TableRow],
    ) -> Iterator[tuple[float, MeasurementRow]]:
        """Yield each clip's start, and a row for its part of the day.

        Format 1 ignored a clip that lay within the length of another, so that time is unmeasured.
        """
        used_intervals, covered_until_s = list[Interval](), -float("inf")
        for clip in sorted(clips.values(), key=lambda clip: (clip.named_s, -clip.length_s)):
            start_s = clip.named_s + clock.offset_s
            if start_s + clip.length_s > covered_until_s:
                used_intervals += shift_intervals(parse_intervals(clip.observed), start_s)
                covered_until_s = start_s + clip.length_s
        used_intervals = intersection(union(used_intervals), [day_interval])
        camera = self._site.get_kiosk(kiosk_id, self._day).camera
        for path, clip in clips.items():
            start_s = clip.named_s + clock.offset_s
            if path not in published and not start_s < day_interval[0] < start_s + clip.length_s:
                continue
            clip_intervals = shift_intervals(parse_intervals(clip.observed), start_s)
            observed_intervals = shift_intervals(
                intersection(clip_intervals, used_intervals), -start_s
            )
            migrated_intervals = difference(
                [day_interval], difference(clip_intervals, used_intervals)
            )
            migrated_intervals = intersection(
                [(0.0, clip.length_s)], shift_intervals(migrated_intervals, -start_s)
            )
            is_whole = sum_durations_s(migrated_intervals) > clip.length_s - 0.01
            measured_intervals = None if is_whole else serialize_intervals(migrated_intervals)
            measurement = Measurement(
                clip.status, clip.error, clip.length_s, observed_intervals, []
            )
            values = {
                **clip._asdict(),
                **serialize_measurement(measurement),
                "id": compute_digest(self._day, kiosk_id, path)[:16],
                "kiosk_id": kiosk_id,
                "zone": get_filename_timezone(self._site, clock),
                "generation": 0,
                "method": get_migrated_method_key(camera),
                "exhaustive": False,
                "sample": 1.0,
                "measured": measured_intervals,
                "counted": measured_intervals,
                "observed_s": sum_durations_s(observed_intervals),
                "carried_from_s": start_s,
                "carried": [],
            }
            yield start_s, normalize_rows([values])[0]


def _reconstruct_clip(row: TableRow, clock: Clock) -> Format1Clip:
    """Build a measurement from a row of `clips`, in case `_state` has lost the real one."""
    return Format1Clip(
        path=row["clip"],
        named_s=row["start_ts"].timestamp() - clock.offset_s,
        size=-1,
        modified_ns=0,
        measured_ns=0,
        models="",
        status=row["status"],
        error=row["error"],
        length_s=((row["end_ts"] or row["start_ts"]) - row["start_ts"]).total_seconds(),
        observed=serialize_intervals([(0, row["observed_s"])]),
    )


def _assign_visits(visits: list[TableRow], rows: list[tuple[float, MeasurementRow]]) -> None:
    """Add each visit to the row whose observed time contains its start."""
    interval_starts = sorted(
        (clip_start_s + start_s, index)
        for index, (clip_start_s, row) in enumerate(rows)
        for start_s, _ in parse_intervals(row["observed"]) or [(float("inf"), 0)]
    )
    visits_by_index = defaultdict(list)
    for visit in visits if rows else ():
        position = bisect_right(interval_starts, (visit["start_ts"].timestamp() + 0.002, 0)) - 1
        visits_by_index[interval_starts[max(position, 0)][1]].append(visit)
    for index, row_visits in visits_by_index.items():
        rows[index][1]["carried"] = row_visits
