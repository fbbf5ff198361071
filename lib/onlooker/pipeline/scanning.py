"""The scan task: list some kiosks' clips, and compare them with the stored measurements."""

import uuid
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from onlooker.archive.listing import ArchiveIndex, ArchiveListing, Clip, list_archive, list_clips
from onlooker.attribution.kiosk_day import compute_follow_up_intervals
from onlooker.core.garbage_collection import raise_gc_threshold
from onlooker.core.intervals import Interval, intersection
from onlooker.dimensions.timezones import ONE_DAY, get_adjacent_dates
from onlooker.measurement.config import MeasurementConfig
from onlooker.pipeline.clip_matching import ClipKey, ClipMatcher, ListedClip, get_stored_id
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.decode_planning import DecodePlanner, select_overlapping_clips
from onlooker.pipeline.decoding import DecodeRequest, DecodeTask, write_requests
from onlooker.pipeline.kiosk_inputs import KioskInputs, get_input_window
from onlooker.pipeline.move_sources import MoveKeys, compute_move_keys, store_move_keys
from onlooker.pipeline.scopes import DateScope
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.measurements import Generations, IndexEntry, group_by_clip
from onlooker.warehouse.moves import Move, serialize_moves
from onlooker.warehouse.redaction import LINK_WINDOW_S


@dataclass(frozen=True)
class ScanOptions:
    """What a scan covers. Without a `scratch_directory` it only counts, and writes nothing."""

    scopes: list[DateScope]
    config: MeasurementConfig
    scratch_directory: StoragePath | None
    force: bool = False
    # Whether to decode past the sample for the people who are still in view.
    follows_people: bool = False
    # For each kiosk, the other kiosks that may hold the measurements of its new clips.
    source_ids: Mapping[str, set[str]] = field(default_factory=dict)
    # The unmatched paths that the driver found above the kiosks' directories.
    unmatched_paths: frozenset[str] = frozenset()


@dataclass
class KioskScan:
    """What a task reports about one kiosk. It holds no record per clip."""

    kiosk_id: str
    listed_count: int = 0
    has_measurements: bool = False
    # The dates under which the measurements of its new clips may be stored.
    source_days: set[date] = field(default_factory=set)
    moves_file: StoragePath | None = None
    moved_count: int = 0
    # An example of an old path for each kiosk whose clips have moved here.
    source_paths: dict[str, str] = field(default_factory=dict)
    decode_tasks: list[DecodeTask] = field(default_factory=list)
    decoded_count: int = 0
    # The erased intervals whose people may also be in the clips to decode.
    nearby_erased: set[Interval] = field(default_factory=set)
    changed_days: set[date] = field(default_factory=set)


class ScanResult(NamedTuple):
    """The result of one task. `listing` has no clips, and `move_keys` are those of new clips."""

    scans: list[KioskScan]
    listing: ArchiveListing
    measured_unmatched_paths: set[str]
    move_keys: MoveKeys | None


@raise_gc_threshold()
def scan_kiosks(
    context: TaskContext, options: ScanOptions, task: tuple[list[str], ArchiveIndex]
) -> ScanResult:
    """Scan each kiosk of `task`, holding the stored measurements of one at a time."""
    kiosk_ids, index = task
    last_play_ends_s: defaultdict[str, dict[date, float]] = defaultdict(dict)
    for scope in options.scopes:
        listed_ids = scope.listed.intersection(kiosk_ids)
        ends_s = context.play_resolver.get_last_ends_s(scope.day, listed_ids)
        for kiosk_id in listed_ids:
            last_play_ends_s[kiosk_id][scope.day] = ends_s.get(kiosk_id, 0.0)
    listing = list_clips(context.site.without_inferred_renames, index)
    unmatched_paths = options.unmatched_paths | {file.path for file in listing.unmatched_files}
    scans, measured_paths, move_keys = [], set[str](), {}
    for kiosk_id in kiosk_ids:
        scanner = _KioskScanner(context, options, kiosk_id, last_play_ends_s[kiosk_id])
        scans.append(scanner.scan_clips(listing.clips.pop(kiosk_id, [])))
        measured_paths |= scanner.stored_paths & unmatched_paths
        move_keys[kiosk_id] = scanner.move_keys
    listing.partial_uploads.clear()
    stored_keys = store_move_keys(move_keys, options.scratch_directory)
    return ScanResult(scans, listing, measured_paths, stored_keys)


class _KioskScanner:
    def __init__(
        self,
        context: TaskContext,
        options: ScanOptions,
        kiosk_id: str,
        last_play_ends_s: dict[date, float],
    ) -> None:
        self._context, self._calendar, self._options = context, context.calendar, options
        self._kiosk_id, self._last_play_ends_s = kiosk_id, last_play_ends_s
        self._is_name_end_time = context.site.config.names_give == "end"
        self._windows = {
            day: get_input_window(self._calendar, kiosk_id, day, end_s)
            for day, end_s in last_play_ends_s.items()
        }
        self._result = KioskScan(kiosk_id)
        self.stored_paths, self.move_keys = set[str](), set[int]()

    def scan_clips(self, archived_clips: list[Clip]) -> KioskScan:
        options, kiosk_id = self._options, self._kiosk_id
        all_clips = self._locate_clips(archived_clips)
        clips = self._select_clips(all_clips, self._windows)
        days = set().union(*map(get_adjacent_dates, {listed.day for listed in clips}))
        entries = self._context.read_entries(kiosk_id, days or self._windows)
        self.stored_paths = {entry.path for entry in entries}
        self._result.has_measurements = bool(entries)
        clips, stored = self._match_clips(clips, days, entries)
        follow_ups = self._find_follow_ups() if options.follows_people else []
        if not clips or (options.follows_people and not follow_ups):
            return self._result
        requested_days = [scope.day for scope in options.scopes if kiosk_id in scope.requested]
        planner = DecodePlanner(self._context, kiosk_id, stored, options.config, follow_ups)
        requests = planner.plan_requests(
            clips,
            sorted({listed.at_s for listed in all_clips}),
            max(end_s for _, end_s in self._windows.values()),
            {listed.clip.path for listed in self._select_clips(all_clips, requested_days)},
            options.force,
        )
        self._add_decode_tasks(requests, stored)
        return self._result

    def _locate_clips(self, clips: list[Clip]) -> list[ListedClip]:
        site, kiosk_id = self._context.site.without_inferred_renames, self._kiosk_id
        first, last = min(self._windows), max(self._windows)
        # The index ends an hour after its last date. A long play can end later.
        has_long_play = self._windows[last] != get_input_window(self._calendar, kiosk_id, last)
        if has_long_play and not self._is_name_end_time:
            clips = list_archive(site, first, last + ONE_DAY, [kiosk_id]).clips[kiosk_id]
        self._result.listed_count = len(clips)
        locate = self._calendar.locate_clip
        listed = (ListedClip(clip, *locate(kiosk_id, clip.named_s, clip.zone)) for clip in clips)
        return sorted(listed, key=lambda listed: (listed.at_s, listed.clip.path))

    def _select_clips(self, clips: list[ListedClip], days: Iterable[date]) -> list[ListedClip]:
        """Return the clips that may overlap the windows of `days`, and are on mutable dates."""
        selected_clips = dict.fromkeys(
            listed
            for day in sorted(days)
            for listed in select_overlapping_clips(
                clips, self._windows[day], self._is_name_end_time
            )
        )
        clip_days = {listed.day for listed in selected_clips}
        immutable_days = set(filter(self._calendar.get_immutable_reason, clip_days))
        return [listed for listed in selected_clips if listed.day not in immutable_days]

    def _match_clips(
        self, clips: list[ListedClip], days: set[date], entries: list[IndexEntry]
    ) -> tuple[list[ListedClip], dict[str, Generations]]:
        """Return the clips that may be decoded, and the kiosk's measurements after its moves."""
        context, result, kiosk_id = self._context, self._result, self._kiosk_id
        matcher, stored = ClipMatcher(context, kiosk_id), group_by_clip(entries)
        new_clips = [listed for listed in clips if not matcher.is_measured(listed, stored)]
        if not new_clips:
            return clips, stored
        # A clip that was renamed to a distant date has kept its modification time.
        times_ns = sorted(listed.clip.modified_ns for listed in new_clips)
        result.source_days = {listed.day for listed in new_clips} | {
            day
            for day, manifest in context.manifests.items()
            if manifest.modified_ns
            and bisect_left(times_ns, manifest.modified_ns[0])
            < bisect_right(times_ns, manifest.modified_ns[1])
        }
        self.move_keys = {key for listed in new_clips for key in compute_move_keys(listed.clip)}
        entries = entries + context.read_entries(kiosk_id, result.source_days - days)
        measured_paths = {listed.clip.path for listed in set(clips).difference(new_clips)}
        candidates: dict[ClipKey, Generations] = {
            (kiosk_id, path): generations
            for path, generations in group_by_clip(entries).items()
            if path not in measured_paths
        }
        for source_id in self._options.source_ids.get(kiosk_id, ()):
            source_clips = group_by_clip(context.read_entries(source_id, result.source_days))
            for path, generations in source_clips.items():
                if any(self.move_keys & compute_move_keys(parts[0]) for parts in generations):
                    candidates[source_id, path] = generations
        moves = matcher.find_moves(new_clips, candidates)
        self._add_moves(moves)
        entries_by_id = {entry.id: entry for entry in entries}
        entries_by_id |= {move.entry.id: move.moved_entry for move in moves}
        clips = [listed for listed in clips if listed.clip.path not in matcher.immutable_paths]
        return clips, group_by_clip(entries_by_id.values())

    def _add_moves(self, moves: list[Move]) -> None:
        result = self._result
        for move in moves:
            source_id = self._context.site.get_current_id(move.entry.kiosk_id)
            result.source_paths[source_id] = move.entry.path
            if move.changes_tables:
                result.changed_days |= {move.entry.day, move.day}
        result.moved_count = len({(move.entry.kiosk_id, move.entry.path) for move in moves})
        if moves and self._options.scratch_directory:
            result.moves_file = self._options.scratch_directory / f"moves/{uuid.uuid4().hex}.json"
            result.moves_file.write_bytes(serialize_moves(moves))

    def _find_follow_ups(self) -> list[Interval]:
        """Link the kiosk-days that have changed, and return the time in which people remain."""
        inputs, follow_ups = KioskInputs(self._context, self._kiosk_id, self._windows), []
        for day, end_s in self._last_play_ends_s.items():
            published_digest = self._context.get_manifest(day).footage_digests.get(self._kiosk_id)
            if published_digest != inputs.compute_footage_digest(day, end_s):
                follow_ups += compute_follow_up_intervals(inputs.build_job(day, end_s))
        return follow_ups

    def _add_decode_tasks(
        self, requests: Iterable[tuple[ListedClip, DecodeRequest]], stored: dict[str, Generations]
    ) -> None:
        site, options, result = self._context.site, self._options, self._result
        groups = defaultdict(list)
        for (clip, day, at_s), request in requests:
            is_counted = request.needs_decoding
            if options.follows_people:
                # A failed fetch is retried by the next run, and an opened clip counts once.
                parts = stored.get(clip.path, [[]])[-1]
                if not is_counted or any(part.status == "unavailable" for part in parts):
                    continue
                is_counted = not any(part.length_s for part in parts)
            result.decoded_count += is_counted
            result.changed_days.add(day)
            for interval in request.erased if request.needs_decoding else ():
                if intersection([interval], [(at_s - LINK_WINDOW_S, at_s + LINK_WINDOW_S)]):
                    result.nearby_erased.add(interval)
            groups[day, get_stored_id(self._calendar, self._kiosk_id, clip)].append(request)
        if options.scratch_directory is None:
            return
        for (day, stored_id), group in groups.items():
            task = DecodeTask(
                day=day,
                kiosk_id=stored_id,
                camera=site.get_kiosk(self._kiosk_id, day).camera,
                sample=site.config.sample,
                is_name_end_time=self._is_name_end_time,
                requests_file=write_requests(options.scratch_directory / "requests", group),
                cost=sum(request.cost for request in group),
                decoded_count=sum(request.needs_decoding for request in group),
                clip_count=len(group),
            )
            result.decode_tasks.append(task)
