"""The measure step: bring the stored measurements up to date with the archive."""

import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from functools import partial

from onlooker.archive.listing import (
    ArchiveIndex,
    ArchiveListing,
    UnmatchedFile,
    explain_empty_listing,
    index_archive,
)
from onlooker.core.errors import InputError
from onlooker.core.intervals import intersection
from onlooker.dimensions.timezones import get_adjacent_dates
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.executors import DriverExecutor, is_large_scan, split_kiosks
from onlooker.pipeline.move_sources import find_move_sources
from onlooker.pipeline.scanning import KioskScan, ScanOptions, ScanResult, scan_kiosks
from onlooker.pipeline.summary import Summary
from onlooker.warehouse.clocks import split_date_ranges
from onlooker.warehouse.erasures import load_erasures, mark_pending
from onlooker.warehouse.invalidations import invalidate_date
from onlooker.warehouse.lease import lock_shared_state
from onlooker.warehouse.moves import apply_moves
from onlooker.warehouse.redaction import erase_stored_measurements

log = logging.getLogger(__name__)

# Each round doubles the time for which a person is followed, from one minute to half an hour.
MAX_FOLLOW_UP_ROUNDS = 12


class MeasureStep:
    """Scans the kiosks in `options.scopes`, moves renamed clips' rows, and decodes the rest."""

    def __init__(
        self,
        context: TaskContext,
        index: ArchiveIndex,
        options: ScanOptions,
        executor: DriverExecutor,
    ) -> None:
        self._context, self.index, self._executor = context, index, executor
        self._task_context = context.select_dates({scope.day for scope in options.scopes})
        unmatched_paths = frozenset(file.path for file in index.unmatched_files)
        self._options = replace(options, unmatched_paths=unmatched_paths)
        self.scans: dict[str, KioskScan] = {}
        # The videos whose paths give no time and that were never measured, sorted by path.
        self.unmatched_files: list[UnmatchedFile] = []

    def scan_archive(self) -> None:
        """Fill `scans`. Raise InputError if the archive has videos and the pattern fits none."""
        kiosk_ids = {kiosk_id for scope in self._options.scopes for kiosk_id in scope.listed}
        results = self._run_scans(kiosk_ids, self._options)
        self._check_listing(results)
        if source_ids := self._find_source_ids(results):
            self._run_scans(source_ids.keys(), replace(self._options, source_ids=source_ids))

    def execute_scans(self, summary: Summary) -> None:
        """Apply the moves and run the decode tasks of `scans`, and count them in `summary`."""
        warehouse, scans = self._context.warehouse, list(self.scans.values())
        for scan in scans:
            summary.moved_clips += scan.moved_count
            if scan.moves_file:
                with lock_shared_state(warehouse):
                    apply_moves(warehouse, scan.moves_file)
        self._decode_clips(scans, summary)
        if self._context.site.config.sample == 1 or not self._options.scratch_directory:
            return
        kiosk_ids = [scan.kiosk_id for scan in scans if scan.listed_count]
        for _ in range(MAX_FOLLOW_UP_ROUNDS):
            self._run_scans(kiosk_ids, replace(self._options, force=False, follows_people=True))
            kiosk_ids = [kiosk_id for kiosk_id in kiosk_ids if self.scans[kiosk_id].decode_tasks]
            if not kiosk_ids:
                break
            self._decode_clips([self.scans[kiosk_id] for kiosk_id in kiosk_ids], summary)

    def infer_renames(self) -> dict[str, str]:
        """Return the new id of each unlisted kiosk whose directory has become one new kiosk's."""
        targets, renames = defaultdict(list), {}
        for scan in self.scans.values():
            for source_id in scan.source_paths:
                targets[source_id].append(scan)
        for old_id, (scan, *other_scans) in targets.items():
            is_one_new_kiosk = not other_scans and not scan.has_measurements
            if is_one_new_kiosk and not self._is_in_use(old_id, scan.source_paths[old_id]):
                renames[old_id] = scan.kiosk_id
        return renames

    def _is_in_use(self, kiosk_id: str, old_clip_path: str) -> bool:
        """Return True if the kiosk is in the sheet, has a clip, or still has its directory."""
        site, names = self._context.site, old_clip_path.split("/")
        has_clips = kiosk_id in self.scans and self.scans[kiosk_id].listed_count
        if has_clips or kiosk_id in site.sheets.kiosk_periods:
            return True
        if kiosk_id not in names:
            return False
        return (site.footage / "/".join(names[: names.index(kiosk_id) + 1])).exists()

    def _run_scans(self, kiosk_ids: Collection[str], options: ScanOptions) -> list[ScanResult]:
        """Scan `kiosk_ids`, and replace their entries in `scans`."""
        ids_by_day = {scope.day: scope.listed.intersection(kiosk_ids) for scope in options.scopes}
        results = self._executor.map(
            partial(scan_kiosks, self._task_context, options),
            [(group, self.index.select(group)) for group in split_kiosks(kiosk_ids)],
            "Listing the archive",
            is_large_scan(self._context.manifests, ids_by_day),
        )
        self.scans |= {scan.kiosk_id: scan for result in results for scan in result.scans}
        return results

    def _check_listing(self, results: list[ScanResult]) -> None:
        site, index = self._context.site, self.index
        files, directories = set(index.unmatched_files), set(index.unreadable_directories)
        for result in results:
            files.update(result.listing.unmatched_files)
            directories.update(result.listing.unreadable_directories)
        for directory in sorted(directories):
            log.warning(
                "Skipped the directory %s, which cannot be listed.", site.footage / directory
            )
        listing = ArchiveListing(
            unmatched_files=sorted(files, key=lambda file: file.path),
            has_other_dates=index.has_other_dates or bool(index.directories.keys() - self.scans),
        )
        has_clips = any(scan.listed_count for scan in self.scans.values())
        if listing.has_pattern_mismatch and not has_clips:
            raise InputError(explain_empty_listing(site, listing))
        measured_paths = {path for result in results for path in result.measured_unmatched_paths}
        self.unmatched_files = [
            file for file in listing.unmatched_files if file.path not in measured_paths
        ]

    def _find_source_ids(self, results: list[ScanResult]) -> dict[str, set[str]]:
        """Return, for each kiosk with new clips, the other kiosks that have lost such a clip."""
        context, source_ids = self._context, defaultdict(set)
        move_keys = [result.move_keys for result in results if result.move_keys is not None]
        stored_ids = {
            day: set(map(context.site.get_current_id, context.measurements.list_kiosk_ids(day)))
            for day in {day for scan in self.scans.values() for day in scan.source_days}
        }
        for days in split_date_ranges(filter(stored_ids.get, stored_ids)):
            index = index_archive(context.site.without_inferred_renames, days[0], days[-1])
            groups = split_kiosks(set().union(*(stored_ids[day] for day in days)))
            for pairs in self._executor.map(
                partial(find_move_sources, self._task_context, days, move_keys),
                [(group, index.select(group)) for group in groups],
                "Looking for moved clips",
                is_large_scan(context.manifests, {day: stored_ids[day] for day in days}),
            ):
                for target_id, source_id in pairs:
                    source_ids[target_id].add(source_id)
        return source_ids

    def _decode_clips(self, scans: list[KioskScan], summary: Summary) -> None:
        context, tasks = self._context, [task for scan in scans for task in scan.decode_tasks]
        decoded_count = sum(scan.decoded_count for scan in scans)
        summary.decoded_clips += decoded_count
        log.info("%d clips listed, %d to decode", sum(s.listed_count for s in scans), decoded_count)
        if not tasks:
            return
        affected_ids: defaultdict[date, set[str]] = defaultdict(set)
        for task in tasks:
            for day in get_adjacent_dates(task.day):
                affected_ids[day].add(task.kiosk_id)
        for day, kiosk_ids in affected_ids.items():
            if day in context.manifests and not context.manifests[day].expired:
                invalidate_date(context.warehouse, day, kiosk_ids)
        # A task scrubs its own clips. People who span tasks or stored clips are removed afterwards.
        nearby_erased, erasures = {scan.kiosk_id: scan.nearby_erased for scan in scans}, {}
        for erasure in load_erasures(context.warehouse):
            kiosk_id = context.site.get_current_id(erasure.kiosk_id)
            interval = erasure.get_interval(context.calendar)
            if intersection(nearby_erased.get(kiosk_id, ()), [interval]):
                erasures[erasure] = kiosk_id, interval
        if erasures:
            with lock_shared_state(context.warehouse):
                mark_pending(context.warehouse, list(erasures))
        summary.decoded_s += self._executor.decode_clips(tasks, context.site, self._options.config)
        for kiosk_id, interval in erasures.values():
            with lock_shared_state(context.warehouse):
                erase_stored_measurements(context.calendar, kiosk_id, interval)
