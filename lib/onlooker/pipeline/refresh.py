"""The one path by which dates are brought up to date: ingest, measure, plan, build and commit.

A night, a backfill, a late file, a correction and a recovery differ only in their `DateScope`s.
"""

import logging
from contextlib import AbstractContextManager, nullcontext
from datetime import date

from onlooker.archive.listing import UnmatchedFile, index_archive, list_clips
from onlooker.config.settings import suggest_closest
from onlooker.core.digest import compute_digest
from onlooker.core.errors import BusyError, InputError
from onlooker.dimensions.site import Site
from onlooker.dimensions.timezones import ONE_DAY, get_adjacent_dates
from onlooker.measurement.config import MeasurementConfig
from onlooker.pipeline.building import execute_plans
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.executors import DriverExecutor
from onlooker.pipeline.measure import MeasureStep
from onlooker.pipeline.plan import DatePlan, plan_dates
from onlooker.pipeline.scanning import ScanOptions
from onlooker.pipeline.scopes import DateScope, RunRequest, find_scopes, find_stale_scopes
from onlooker.pipeline.summary import Summary
from onlooker.plays.export_store import PlayStore
from onlooker.warehouse.clocks import list_dates, split_date_ranges
from onlooker.warehouse.commit import read_leased_manifests
from onlooker.warehouse.invalidations import invalidate_date
from onlooker.warehouse.layout import Warehouse, conform_to_schema
from onlooker.warehouse.lease import Lease, acquire_lease, lock_shared_state
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.play_recovery import restore_plays_from_tables
from onlooker.warehouse.publish import publish_table
from onlooker.warehouse.schemas import UNDATED
from onlooker.warehouse.sheet_history import ingest_sheets, load_site_with_history, save_history

log = logging.getLogger(__name__)

# Refreshing a date can invalidate its neighbours, and a concurrent run can ingest a log meanwhile.
MAX_STALE_ROUNDS = 3


class Pipeline:
    """One command's work on the warehouse of `site`. It records what it does in `summary`.

    Without a `config` nothing is listed or decoded. Unless it `publishes`, only measurements are
    stored. If `summary.dry_run` is set, nothing is written.
    """

    def __init__(
        self,
        site: Site,
        manifests: dict[date, PartitionManifest],
        executor: DriverExecutor,
        summary: Summary,
        config: MeasurementConfig | None = None,
        publishes: bool = True,
    ) -> None:
        self._sheets, self._manifests, self._warehouse = site, manifests, Warehouse(site.warehouse)
        self._executor, self._summary, self._config = executor, summary, config
        self._dry_run, self._publishes = summary.dry_run, publishes
        self._preview_store: PlayStore | None = None

    def ingest_inputs(self, request: RunRequest | None = None) -> None:
        """Validate and store the sheets and the log's new files."""
        with self._lock_shared_state():
            site, notes = ingest_sheets(self._sheets, self._manifests, self._dry_run)
            self._summary.notes += notes
            is_preview = self._dry_run or not self._publishes
            preview_range = None
            if is_preview and request:
                first = min([request.first, *self._manifests])
                last = max([request.last, *self._manifests])
                preview_range = first - ONE_DAY, last + ONE_DAY
            store = PlayStore(site, preview_range)
            store.ingest_exports()
            if not store.exists:
                restore_plays_from_tables(store, site, self._manifests)
            self._summary.plays_rejected += store.rejected_row_count
            if request and request.replace_plays:
                context = TaskContext(site, self._manifests, store)
                days = list_dates(request.first, request.last)
                open_days = [day for day in days if not context.calendar.get_immutable_reason(day)]
                context.play_resolver.replace_plays(open_days, request.kiosks)
            if is_preview:
                self._preview_store = store
                return
            store.save_index()
            if self._manifests or store.rejected_row_count:
                rejects = conform_to_schema(store.read_rejects(), UNDATED["rejects"])
                publish_table(self._warehouse, "rejects", rejects)

    def refresh_dates(self, days: list[date], request: RunRequest | None = None) -> bool:
        """Bring `days` up to date, and return True if any has footage, plays or tables.

        Without a `request`, only their stale kiosks are examined.
        """
        log.info("Planning %s to %s", days[0], days[-1])
        with self._acquire_lease(days) as lease:
            if lease:
                self._manifests |= read_leased_manifests(self._warehouse, days[0], days[-1], lease)
            step = self._measure_dates(days, request, lease)
            # Measuring can have invalidated dates and renamed kiosks.
            context, archived_ids = self.load_context(), step.index.directories if step else {}
            scopes = find_scopes(context, days, request, archived_ids)
            plans = plan_dates(context, scopes, self._executor)
            if step and self._dry_run:
                changed_days = {day for scan in step.scans.values() for day in scan.changed_days}
                for plan in (plan for plan in plans if plan.scope.day in changed_days):
                    plan.has_data = plan.changes_tables = True
            has_data = any(plan.has_data for plan in plans)
            if request and step:
                self._assign_unmatched_files(plans, step.unmatched_files, request)
                self._summary.add_waiting_dates(scopes)
                if self._summary.add_immutable_dates(context, days):
                    has_data = True
                else:
                    _check_requested_kiosks(context, scopes, request)
            # Requested dates without any data are probably mistyped, so they are not published.
            if self._publishes and (has_data or not request):
                self._summary.add_plans(plans, self._manifests, is_requested=bool(request))
                if lease:
                    execute_plans(context, plans, self._executor, lease)
            return has_data or bool(archived_ids and any(scope.waiting for scope in scopes))

    def refresh_stale_dates(self) -> None:
        """Refresh every other date whose sheets, plays or measurements may have changed."""
        skipped_days = {*self._summary.built, *self._summary.current} if self._dry_run else set()
        for _ in range(MAX_STALE_ROUNDS):
            stale_days = {
                scope.day
                for scope in find_stale_scopes(self.load_context())
                if scope.verified or scope.invalidations or scope.new_play_fingerprint
            } - skipped_days
            if not stale_days:
                break
            for days in split_date_ranges(stale_days):
                try:
                    self.refresh_dates(days)
                except BusyError as error:
                    log.info("%s to %s are left for a later run: %s", days[0], days[-1], error)
                    skipped_days.update(days)
            if self._dry_run:
                break

    def load_context(self) -> TaskContext:
        """Read the sheet history and the play store, which another command may have changed."""
        site = load_site_with_history(self._sheets, self._manifests)
        return TaskContext(site, self._manifests, self._preview_store or PlayStore(site))

    def _measure_dates(
        self, days: list[date], request: RunRequest | None, lease: Lease | None
    ) -> MeasureStep | None:
        context = self.load_context()
        edited_scopes = [scope for scope in find_stale_scopes(context, days) if scope.edited]
        for scope in edited_scopes if lease else ():
            # A corrected clock can move clips to a date that has not been published.
            for day in set(get_adjacent_dates(scope.day)) - self._manifests.keys():
                invalidate_date(self._warehouse, day, scope.edited)
        if self._config is None or not (request or edited_scopes):
            return None
        last = days[-1] + ONE_DAY if context.site.config.names_give == "end" else days[-1]
        site, renames = context.site.without_inferred_renames, context.site.history.inferred_renames
        index = index_archive(site, days[0], last)
        # A kiosk that seemed to have been renamed is separate again once it has clips again.
        returned_clips = list_clips(site, index.select(renames)).clips
        if any(returned_clips.values()):
            self._save_renames(
                {old: new for old, new in renames.items() if not returned_clips.get(old)}
            )
            context = self.load_context()
        scopes = find_scopes(context, days, request, index.directories)
        scratch_directory = lease.scratch_directory if lease else None
        options = ScanOptions(
            scopes, self._config, scratch_directory, bool(request and request.force)
        )
        step = MeasureStep(context, index, options, self._executor)
        step.scan_archive()
        if not (request and request.kiosks) and (new_renames := step.infer_renames()):
            for old_id, new_id in new_renames.items():
                note = f"The clips of `{old_id}` are now under `{new_id}`, so its rows are too."
                self._summary.notes.append(note)
            self._save_renames(context.site.history.inferred_renames | new_renames)
        step.execute_scans(self._summary)
        return step

    def _assign_unmatched_files(
        self, plans: list[DatePlan], files: list[UnmatchedFile], request: RunRequest
    ) -> None:
        """A file whose path gives no date is listed once, under the first date that claims it."""
        claims = {day: m.undated_unmatched_paths for day, m in self._manifests.items()}
        for plan in plans:
            day, manifest = plan.scope.day, plan.manifest
            is_published = day in self._manifests
            if (request.kiosks and is_published) or not (manifest.kiosks or is_published):
                continue
            claimed_paths = {
                path for other, paths in claims.items() if other != day for path in paths
            }
            plan.unmatched_files = [
                file
                for file in files
                if file.day in (day, None) and file.path not in claimed_paths
                if not request.kiosks or file.kiosk_id in request.kiosks
            ]
            digest = compute_digest(plan.unmatched_files)
            plan.changes_tables |= digest != manifest.unmatched_digest
            claims[day] = [file.path for file in plan.unmatched_files if file.day is None]
            manifest.unmatched_digest, manifest.undated_unmatched_paths = digest, claims[day]

    def _save_renames(self, renames: dict[str, str]) -> None:
        if not self._dry_run:
            with self._lock_shared_state():
                history = load_site_with_history(self._sheets, self._manifests).history
                save_history(self._warehouse, history.with_inferred_renames(renames))

    def _acquire_lease(self, days: list[date]) -> AbstractContextManager[Lease | None]:
        return nullcontext() if self._dry_run else acquire_lease(self._warehouse, days[0], days[-1])

    def _lock_shared_state(self) -> AbstractContextManager[Lease | None]:
        return nullcontext() if self._dry_run else lock_shared_state(self._warehouse)


def _check_requested_kiosks(
    context: TaskContext, scopes: list[DateScope], request: RunRequest
) -> None:
    known_ids = set[str]().union(*(scope.known for scope in scopes))
    for kiosk_id in set(map(context.site.get_current_id, request.kiosks)) - known_ids:
        problem = f"There is no footage of the kiosk `{kiosk_id}` on these dates."
        raise InputError(f"{problem} {suggest_closest(kiosk_id, known_ids)}")
