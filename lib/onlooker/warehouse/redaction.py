"""Removing erased people from measurement rows, including their tracklets in other clips."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from onlooker.core.intervals import Interval, difference, intersection, shift_intervals, union
from onlooker.tracking.counting import TimelineClip
from onlooker.tracking.erasure import erase_people
from onlooker.tracking.serialization import deserialize_measurement
from onlooker.tracking.timeline import CLIP_START_ROUNDING_S, remove_interval
from onlooker.tracking.tracklet import Tracklet
from onlooker.warehouse.clocks import Calendar
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.measurements import (
    MeasurementRow,
    MeasurementStore,
    erase_intervals,
    parse_intervals,
    read_rows,
    replace_measurement,
    serialize_intervals,
)
from onlooker.warehouse.replacements import replace_rows
from onlooker.warehouse.timeline import load_timeline

# How far from an erased interval a person who was in view during it is followed.
LINK_WINDOW_S = 3600.0
# A long erasure is applied in slices of this length, which bounds the memory.
SLICE_S = 86400.0
# A tracklet this near to an end of its clip may continue across the cut, by up to this distance.
EDGE_S = 0.5
MAX_STEP_HEADS = 3.0

# A clip's start, and its row.
type TimedRow = tuple[float, MeasurementRow]


def erase_linked_people(
    rows: Sequence[TimedRow], erased: list[Interval], redacted: Iterable[Interval] = ()
) -> list[MeasurementRow]:
    """Return each of one kiosk's `rows` without the people in view during `erased` or `redacted`.

    The rows are linked first, so a person is removed from every clip that they appear in. Only
    `erased` becomes unobserved.
    """
    clips = [
        TimelineClip(start_s, row["path"], row["models"], deserialize_measurement(row))
        for start_s, row in rows
    ]
    for interval in union([*erased, *redacted]):
        clips = [
            clip._replace(
                measurement=replace(clip.measurement, tracklets=remaining_measurement.tracklets)
            )
            for clip, remaining_measurement in zip(
                clips, erase_people(clips, *interval), strict=True
            )
        ]
    return [
        _keep_tracklets(row, clip.measurement.tracklets, shift_intervals(erased, -clip.start_s))
        for (_, row), clip in zip(rows, clips, strict=True)
    ]


def erase_stored_measurements(
    calendar: Calendar, kiosk_id: str, interval: Interval
) -> list[Interval]:
    """Erase `interval` from a kiosk's stored rows, and return all the time that was affected.

    The caller holds the shared state. Repeat it after a nearby clip is decoded.
    """
    affected_intervals, start_s = [interval], interval[0]
    while start_s < interval[1]:
        erased_interval = start_s, min(start_s + SLICE_S, interval[1])
        affected_intervals += _erase_slice(calendar, kiosk_id, erased_interval)
        start_s = erased_interval[1]
    return union(affected_intervals)


def _erase_slice(calendar: Calendar, kiosk_id: str, erased: Interval) -> list[Interval]:
    warehouse = Warehouse(calendar.site.warehouse)
    window = erased[0] - LINK_WINDOW_S, erased[1] + LINK_WINDOW_S
    timeline = load_timeline(calendar, MeasurementStore(warehouse), kiosk_id, window)
    entries = [(timeline.get_start_s(entry), entry) for entry in timeline.entries]
    entries = [
        (clip_start_s, entry)
        for clip_start_s, entry in entries
        if window[0] - entry.length_s <= clip_start_s < window[1]
    ]
    stored_rows = read_rows([(entry.file, entry.id) for _, entry in entries])
    old_rows = {
        row["id"]: (clip_start_s, row)
        for (clip_start_s, _), row in zip(entries, stored_rows, strict=True)
    }

    effective_ids = (entry.id for _, entry in timeline.select_overlapping(window))
    linked_rows = [old_rows[row_id] for row_id in effective_ids if row_id in old_rows]
    starts_s = [start_s for start_s, _ in linked_rows]
    linked_rows = list(zip(starts_s, erase_linked_people(linked_rows, [erased]), strict=True))
    if fragments := _find_fragments(linked_rows, [erased, *_get_redacted(linked_rows)]):
        linked_rows = list(
            zip(starts_s, erase_linked_people(linked_rows, [], fragments), strict=True)
        )
    new_rows, redacted_intervals = (
        {row["id"]: row for _, row in linked_rows},
        _get_redacted(linked_rows),
    )
    # Superseded rows cannot be linked, so they lose everybody who was in view with those people.
    for row_id in old_rows.keys() - new_rows.keys():
        start_s, row = old_rows[row_id]
        measurement = deserialize_measurement(row)
        for interval in shift_intervals(redacted_intervals, -start_s):
            measurement = remove_interval(measurement, *interval)
        clip_erased = shift_intervals([erased], -start_s)
        new_rows[row_id] = _keep_tracklets(row, measurement.tracklets, clip_erased)

    files = {entry.file for _, entry in entries if new_rows[entry.id] != old_rows[entry.id][1]}
    replace_rows(warehouse, files, new_rows)
    return redacted_intervals


def _get_redacted(rows: Sequence[TimedRow]) -> list[Interval]:
    return union(
        interval
        for start_s, row in rows
        for interval in shift_intervals(parse_intervals(row["redacted"]), start_s)
    )


def _find_fragments(rows: Sequence[TimedRow], removed: list[Interval]) -> list[Interval]:
    """Return a short interval within each tracklet that may be the rest of an erased person.

    If a clip is measured after its neighbour was scrubbed, they cannot be linked. Such a tracklet
    reaches a cut at the edge of `removed` time, and nobody continues it on the other side.
    """
    fragments = []
    for cut_s in {edge_s for interval in removed for edge_s in interval}:
        ending, starting = [], []
        for start_s, row in rows:
            if abs(start_s + row["length_s"] - cut_s) <= CLIP_START_ROUNDING_S:
                tracklets = deserialize_measurement(row).tracklets
                ending += [
                    (start_s, tracklet.last)
                    for tracklet in tracklets
                    if tracklet.end_s > row["length_s"] - EDGE_S
                ]
            if abs(start_s - cut_s) <= CLIP_START_ROUNDING_S:
                tracklets = deserialize_measurement(row).tracklets
                starting += [
                    (start_s, tracklet.first) for tracklet in tracklets if tracklet.start_s < EDGE_S
                ]
        for endpoints, opposite in ((ending, starting), (starting, ending)):
            for start_s, endpoint in endpoints:
                distances = (
                    abs(endpoint.x - opposite_item.x) + abs(endpoint.y - opposite_item.y)
                    for _, opposite_item in opposite
                )
                if all(distance > MAX_STEP_HEADS * endpoint.size for distance in distances):
                    fragments.append((start_s + endpoint.at_s, start_s + endpoint.at_s + 0.01))
    return fragments


def _keep_tracklets(
    row: MeasurementRow, tracklets: list[Tracklet], erased: list[Interval]
) -> MeasurementRow:
    """Return `row` with only `tracklets`, and with `erased` (in clip time) unobserved."""
    measurement = deserialize_measurement(row)
    removed_intervals = [
        (tracklet.start_s, tracklet.end_s)
        for tracklet in measurement.tracklets
        if tracklet not in tracklets or intersection([(tracklet.start_s, tracklet.end_s)], erased)
    ]
    if removed_intervals:
        redacted_intervals = difference(
            union([*parse_intervals(row["redacted"]), *removed_intervals]), erased
        )
        row = replace_measurement(
            {**row, "redacted": serialize_intervals(redacted_intervals)},
            replace(measurement, tracklets=tracklets),
        )
    return erase_intervals(row, erased)
