"""Erasing a kiosk's measurements for an interval, from every table and stored copy."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from onlooker.archive.listing import index_archive
from onlooker.config.settings import suggest_closest
from onlooker.core.errors import BusyError, InputError
from onlooker.core.intervals import intersection
from onlooker.dimensions.site import Site
from onlooker.dimensions.timezones import ONE_DAY
from onlooker.pipeline.building import execute_plans
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.executors import DriverExecutor
from onlooker.pipeline.kiosk_inputs import get_input_window
from onlooker.pipeline.plan import plan_dates
from onlooker.pipeline.publishing import publish_undated
from onlooker.pipeline.scopes import DateScope
from onlooker.warehouse.audits import AuditStore
from onlooker.warehouse.clocks import get_filename_timezone, split_date_ranges
from onlooker.warehouse.commit import delete_temporary_files, read_leased_manifests
from onlooker.warehouse.erasures import (
    Erasure,
    load_erasures,
    load_pending_erasures,
    mark_applied,
    save_erasures,
)
from onlooker.warehouse.expired_erasure import erase_expired_hours
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.lease import acquire_lease, lock_shared_state
from onlooker.warehouse.migrations.format_1_reader import is_stored_table
from onlooker.warehouse.owner import check_owner
from onlooker.warehouse.recovery import open_for_writing
from onlooker.warehouse.redaction import erase_stored_measurements
from onlooker.warehouse.sheet_history import load_site_with_history


@dataclass
class Erased:
    """What was erased, or would be. The people of expired dates can no longer be counted.

    `audit_pages` are the files that `audit sample` wrote for that time. They show faces, and
    Onlooker cannot delete them.
    """

    kiosk_id: str
    start: datetime
    end: datetime
    dates: list[date] = field(default_factory=list)
    visits: int = 0
    passers: int = 0
    audit_pages: list[str] = field(default_factory=list)


def erase_interval(
    site: Site, kiosk_id: str, start: datetime, end: datetime, dry_run: bool
) -> Erased:
    """Erase the kiosk from `start` to `end`. A time without a zone is the kiosk's local time."""
    warehouse = Warehouse(site.warehouse)
    warehouse.check_format()
    check_owner(site)
    manifests = warehouse.read_manifests() if dry_run else open_for_writing(site)
    context = TaskContext(load_site_with_history(site, manifests), manifests, None)
    calendar, current_id = context.calendar, context.site.get_current_id(kiosk_id)
    start, end = (
        bound.replace(
            tzinfo=bound.tzinfo or ZoneInfo(calendar.get_clock(current_id, bound.date()).timezone)
        )
        for bound in (start, end)
    )
    start_s, end_s = start.timestamp(), end.timestamp()
    if end_s <= start_s:
        raise InputError(f"The times run backwards, from {start} to {end}. Swap them.")
    clock = calendar.get_clock(current_id, start.date())
    first, last = clock.get_local_date(start_s), clock.get_local_date(end_s - 0.001)
    _check_kiosk_exists(context, current_id, first, last)
    result = Erased(current_id, start, end, [day for day in manifests if first <= day <= last])
    aliases = calendar.get_aliases(current_id)
    for day in manifests.keys() & {first - ONE_DAY, *result.dates}:
        result.visits += _count_people(context, "visits", day, aliases, start, end)
        result.passers += _count_people(context, "passers", day, aliases, start, end)
    for alias in aliases:
        result.audit_pages += AuditStore(warehouse).find_pages(alias, start_s, end_s, first, last)
    if not dry_run:
        timezone = get_filename_timezone(context.site, clock)
        named_interval = start_s - clock.offset_s, end_s - clock.offset_s
        _apply_erasure(site, Erasure(kiosk_id, start.date(), *named_interval, timezone))
    return result


def apply_pending_erasures(site: Site) -> bool:
    """Apply the erasures that were killed or restored, and return True if there were any."""
    erasures = load_pending_erasures(Warehouse(site.warehouse))
    for erasure in erasures:
        # The writer that holds its dates applies it.
        with suppress(BusyError):
            _apply_erasure(site, erasure)
    return bool(erasures)


def _check_kiosk_exists(context: TaskContext, kiosk_id: str, first: date, last: date) -> None:
    """Without this check, a mistyped id would erase nothing and report success."""
    site, known_ids = context.site, set(context.site.kiosk_periods)
    for day, manifest in context.manifests.items():
        known_ids |= manifest.kiosks
        if not manifest.clocks:
            hours = context.warehouse.read_partition("kiosk_hours", day, ["kiosk_id"])
            known_ids.update(hours[0].unique().to_pylist())
    if kiosk_id in map(site.get_current_id, known_ids):
        return
    for day in context.measurements.list_dates():
        if first <= day <= last:
            known_ids |= context.measurements.list_kiosk_ids(day)
    if kiosk_id not in known_ids and not index_archive(site, first, last, [kiosk_id]).directories:
        raise InputError(f"There is no kiosk `{kiosk_id}`. {suggest_closest(kiosk_id, known_ids)}")


def _count_people(
    context: TaskContext, table: str, day: date, aliases: list[str], start: datetime, end: datetime
) -> int:
    if not is_stored_table(context.manifests[day], table):
        return 0
    rows = context.warehouse.read_kiosk_rows(table, day, aliases)
    bounds = (pa.scalar(bound, rows.schema.field("start_ts").type) for bound in (start, end))
    return len(
        rows.filter((pc.field("end_ts") > next(bounds)) & (pc.field("start_ts") < next(bounds)))
    )


def _apply_erasure(site: Site, erasure: Erasure) -> None:
    """Store `erasure`, scrub the measurements, and rebuild the kiosk. Every step is idempotent."""
    warehouse = Warehouse(site.warehouse)
    # Long clips and plays, and corrected clocks, reach into the dates on either side.
    first = erasure.day - 2 * ONE_DAY
    last = erasure.day + timedelta(seconds=erasure.to_s - erasure.from_s) + 3 * ONE_DAY
    with acquire_lease(warehouse, first, last) as lease:
        manifests = warehouse.read_manifests() | read_leased_manifests(
            warehouse, first, last, lease
        )
        context = TaskContext(load_site_with_history(site, manifests), manifests, None)
        calendar, store = context.calendar, context.measurements
        kiosk_id, interval = (
            context.site.get_current_id(erasure.kiosk_id),
            erasure.get_interval(calendar),
        )
        aliases = calendar.get_aliases(kiosk_id)
        stored_days = sorted(
            day for day in {*manifests, *store.list_dates()} if first <= day <= last
        )
        with lock_shared_state(warehouse):
            save_erasures(warehouse, [*load_erasures(warehouse), erasure])
            for day in stored_days:
                delete_temporary_files(warehouse, day)
                for alias in aliases:
                    store.delete_temporary_files(day, alias)
            affected_intervals = erase_stored_measurements(calendar, kiosk_id, interval)
            clock = calendar.get_clock(kiosk_id, erasure.day)
            first_date, last_date = map(clock.get_local_date, interval)
            for alias in aliases:
                AuditStore(warehouse).erase_interval(alias, *interval, first_date, last_date)
        scopes: dict[date, DateScope] = {}
        for day in (day for day in stored_days if day in manifests):
            for alias in manifests[day].kiosks.intersection(aliases):
                last_play_end_s = manifests[day].last_play_end_s.get(alias, 0)
                if not intersection(
                    [get_input_window(calendar, kiosk_id, day, last_play_end_s)], affected_intervals
                ):
                    continue
                if manifests[day].expired:
                    manifests[day] = erase_expired_hours(
                        warehouse, day, manifests[day], alias, interval, lease
                    )
                else:
                    scopes.setdefault(day, DateScope(day)).forced.add(alias)
        executor = DriverExecutor()
        for days in split_date_ranges(scopes):
            plans = plan_dates(context, [scopes[day] for day in days], executor)
            execute_plans(context, plans, executor, lease)
        if manifests:
            publish_undated(site)
        with lock_shared_state(warehouse):
            mark_applied(warehouse, [erasure])
