"""Planning: comparing each kiosk-day's fingerprints with its manifest. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import chain
from typing import NamedTuple

import pyarrow.compute as pc

from onlooker.archive.listing import UnmatchedFile
from onlooker.core.errors import InputError
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.executors import DriverExecutor, is_large_scan, split_kiosks
from onlooker.pipeline.kiosk_inputs import KioskInputs, compute_settings_digest, get_input_window
from onlooker.pipeline.scopes import DateScope
from onlooker.plays.play_tables import compute_plays_digest, count_play_changes, group_by_kiosk
from onlooker.warehouse.layout import RESTORE_HINT
from onlooker.warehouse.manifest import NO_FOOTAGE_PREFIX, PartitionManifest
from onlooker.warehouse.measurements import count_measured_clips
from onlooker.warehouse.schemas import DATED


class PlayState(NamedTuple):
    """A kiosk-day's plays, and how many differ from the published ones."""

    digest: str
    last_end_s: float
    added_count: int = 0
    removed_count: int = 0


class KioskState(NamedTuple):
    """What a task reports about one kiosk-day. It is all that the driver holds of it."""

    day: date
    kiosk_id: str
    footage_digest: str
    plays: PlayState
    has_shifted_clips: bool
    clip_count: int
    stored_clip_counts: Counter[str]
    modified_ns: list[int]
    is_exhaustive: bool

    @property
    def has_data(self) -> bool:
        """True if the kiosk-day has a clip or a play."""
        return bool(self.plays.digest) or not self.footage_digest.startswith(NO_FOOTAGE_PREFIX)


@dataclass
class DatePlan:
    """The new `manifest` of a date, the kiosks to rebuild, and those whose rows are retained."""

    scope: DateScope
    manifest: PartitionManifest
    rebuilt: list[KioskState] = field(default_factory=list)
    retained_ids: set[str] = field(default_factory=set)
    # None retains the published rows of unmatched files.
    unmatched_files: list[UnmatchedFile] | None = None
    has_data: bool = False
    changes_tables: bool = False
    plays_added: int = 0
    plays_removed: int = 0

    @property
    def deletes_date(self) -> bool:
        """True if only a clock, since corrected, had put rows on this unrequested date."""
        manifest = self.manifest
        is_empty = not (manifest.kiosks or manifest.unmatched_digest or self.scope.requested)
        return is_empty and bool(manifest.tables and manifest.omitted_kiosks)


def plan_dates(
    context: TaskContext, scopes: list[DateScope], executor: DriverExecutor
) -> list[DatePlan]:
    """Return the plan of each scope's date. Raise InputError if measurements have been lost."""
    for scope in scopes:
        if scope.day in context.manifests and not context.is_pinned:
            _check_tables(context, scope)
    ids_by_day = {scope.day: scope.compared_kiosk_ids for scope in scopes}
    results = executor.map(
        partial(_read_states, context.select_dates(ids_by_day), scopes),
        split_kiosks(set().union(*ids_by_day.values())),
        "Planning",
        is_large_scan(context.manifests, ids_by_day),
    )
    states: defaultdict[date, list[KioskState]] = defaultdict(list)
    for state in chain.from_iterable(results):
        states[state.day].append(state)
    return [_plan_date(context, scope, states[scope.day]) for scope in scopes]


def _check_tables(context: TaskContext, scope: DateScope) -> None:
    """Fill `scope.corrupt_files`. If there are any, every kiosk is rebuilt."""
    manifest, warehouse = context.manifests[scope.day], context.warehouse
    scope.corrupt_files = warehouse.find_corrupt_tables(scope.day, manifest) + [
        warehouse.get_table_path(name, scope.day) for name in DATED.keys() - manifest.tables
    ]
    if scope.corrupt_files:
        scope.forced |= set(map(context.site.get_current_id, manifest.kiosks))


def _read_states(
    context: TaskContext, scopes: list[DateScope], kiosk_ids: list[str]
) -> list[KioskState]:
    """The task. It reads measurements only where they or the plays may have changed."""
    plays_by_kiosk: defaultdict[str, dict[date, PlayState]] = defaultdict(dict)
    for scope in scopes:
        published_digests, verified_ids = (
            context.get_manifest(scope.day).play_digests,
            scope.verified,
        )
        for kiosk_id, plays in _read_play_states(
            context, scope, scope.compared_kiosk_ids & set(kiosk_ids)
        ):
            if kiosk_id in verified_ids or plays.digest != published_digests.get(kiosk_id, ""):
                plays_by_kiosk[kiosk_id][scope.day] = plays
    states = []
    for kiosk_id, plays_by_day in sorted(plays_by_kiosk.items()):
        inputs = KioskInputs(context, kiosk_id, plays_by_day)
        decoded_entries = [entry for entry in inputs.timeline.entries if entry.length_s]
        for day, plays in plays_by_day.items():
            stored_entries = [entry for entry in decoded_entries if entry.day == day]
            used_entries = [entry for _, entry in inputs.select_day_entries(day) if entry.length_s]
            state = KioskState(
                day=day,
                kiosk_id=kiosk_id,
                footage_digest=inputs.compute_footage_digest(day, plays.last_end_s),
                plays=plays,
                has_shifted_clips=inputs.has_shifted_clips(day),
                clip_count=len(used_entries),
                stored_clip_counts=count_measured_clips(stored_entries),
                modified_ns=_get_bounds([entry.modified_ns for entry in stored_entries]),
                is_exhaustive=all(entry.exhaustive for entry in used_entries),
            )
            states.append(state)
    return states


def _read_play_states(
    context: TaskContext, scope: DateScope, kiosk_ids: set[str]
) -> Iterator[tuple[str, PlayState]]:
    day, manifest, warehouse = scope.day, context.get_manifest(scope.day), context.warehouse
    is_unreadable = warehouse.get_table_path("plays", day) in scope.corrupt_files
    readable_ids = set() if is_unreadable else manifest.kiosks
    all_plays = context.read_plays(day, () if context.is_pinned else kiosk_ids)
    plays_by_kiosk = dict(group_by_kiosk(all_plays))
    for kiosk_id in kiosk_ids:
        plays = plays_by_kiosk.get(kiosk_id, all_plays.slice(0, 0))
        digest = compute_plays_digest(plays) if len(plays) else ""
        last_end_s = pc.max(plays["end_ts"]).value / 1e6 if len(plays) else 0.0
        published_digest = manifest.play_digests.get(kiosk_id, "")
        if context.is_pinned:
            digest, last_end_s = published_digest, manifest.last_play_end_s.get(kiosk_id, 0)
        changes = 0, 0
        if digest != published_digest:
            published_ids = readable_ids.intersection(context.calendar.get_aliases(kiosk_id))
            changes = count_play_changes(
                warehouse.read_kiosk_rows("plays", day, published_ids), plays
            )
        yield kiosk_id, PlayState(digest, last_end_s, *changes)


def _plan_date(context: TaskContext, scope: DateScope, states: list[KioskState]) -> DatePlan:
    site, day, is_published = context.site, scope.day, scope.day in context.manifests
    old_manifest, active_ids = context.get_manifest(day), site.get_active_kiosk_ids(day)
    old_ids = old_manifest.kiosks
    old_current_ids = set(map(site.get_current_id, old_ids))
    omitted_ids = set(map(site.get_current_id, old_manifest.omitted_kiosks))
    omitted_ids = (omitted_ids if is_published else scope.known) - scope.requested
    unread_ids = old_ids if context.is_pinned else old_ids & old_current_ids
    unread_ids = unread_ids - {state.kiosk_id for state in states}
    plan = DatePlan(scope, deepcopy(old_manifest), retained_ids=set(unread_ids))
    members = []
    for state in states:
        kiosk_id, was_member = state.kiosk_id, state.kiosk_id in old_current_ids
        _check_measurements(context, scope, state)
        if kiosk_id in omitted_ids:
            is_member = state.has_shifted_clips or (was_member and state.has_data)
        else:
            is_expected = kiosk_id in active_ids and (was_member or kiosk_id in scope.requested)
            is_member = state.has_data or is_expected
        plan.plays_removed += state.plays.removed_count
        if not (is_member or context.is_pinned):
            continue
        members.append(state)
        plan.plays_added += state.plays.added_count
        if (
            kiosk_id in old_ids
            and kiosk_id not in scope.forced
            and old_manifest.footage_digests.get(kiosk_id) == state.footage_digest
            and old_manifest.play_digests.get(kiosk_id) == state.plays.digest
        ):
            plan.retained_ids.add(kiosk_id)
        else:
            plan.rebuilt.append(state)
    plan.has_data = is_published or any(state.has_data for state in states)
    plan.changes_tables = bool(plan.rebuilt or scope.corrupt_files) or plan.retained_ids != old_ids
    _record_members(context, plan, members, unread_ids)
    _record_stored_clips(context, plan.manifest, states)
    if not context.is_pinned:
        plan.manifest.omitted_kiosks, plan.manifest.is_complete = sorted(omitted_ids), True
        plan.manifest.play_fingerprint = context.play_resolver.compute_date_fingerprint(day)
    return plan


def _check_measurements(context: TaskContext, scope: DateScope, state: KioskState) -> None:
    """Refuse to rebuild a kiosk-day from fewer measurements than it had, unless that is forced."""
    manifest, kiosk_id = context.get_manifest(scope.day), state.kiosk_id
    is_forced = kiosk_id in scope.forced and kiosk_id in scope.requested
    if is_forced or kiosk_id in scope.moved or not manifest.is_complete:
        return
    for stored_id in context.get_aliases(kiosk_id):
        expected_count = manifest.stored_clip_counts.get(stored_id, 0)
        if (lost_count := expected_count - state.stored_clip_counts[stored_id]) > 0:
            raise InputError(
                f"{context.measurements.get_directory(scope.day, stored_id)} has lost the "
                f"measurements of {lost_count:,} clips that are no longer in the archive. "
                f"{RESTORE_HINT}, or give up their visits with `onlooker run --date {scope.day} "
                "--force`."
            )


def _record_members(
    context: TaskContext, plan: DatePlan, members: list[KioskState], unread_ids: set[str]
) -> None:
    """Give the new manifest the fingerprints of `members`, and keep only those of `unread_ids`."""
    manifest, day, calendar = plan.manifest, plan.scope.day, context.calendar
    manifest.retain_fingerprints(unread_ids)
    member_ids = {state.kiosk_id for state in members}
    manifest.clocks = calendar.group_kiosks_by_clock(unread_ids | member_ids, day)
    for state in members:
        kiosk_id, current_id = state.kiosk_id, context.site.get_current_id(state.kiosk_id)
        manifest.settings_digests[kiosk_id] = compute_settings_digest(calendar, current_id, day)
        manifest.footage_digests[kiosk_id] = state.footage_digest
        manifest.play_digests[kiosk_id] = state.plays.digest
        if state.plays.last_end_s > get_input_window(calendar, current_id, day)[1]:
            manifest.last_play_end_s[kiosk_id] = state.plays.last_end_s
    if any(state.clip_count for state in members):
        is_exhaustive = all(state.is_exhaustive for state in members)
        manifest.exhaustive = is_exhaustive and (manifest.exhaustive or not unread_ids)


def _record_stored_clips(
    context: TaskContext, manifest: PartitionManifest, states: list[KioskState]
) -> None:
    for state in states:
        for stored_id in context.get_aliases(state.kiosk_id):
            manifest.stored_clip_counts.pop(stored_id, None)
        manifest.stored_clip_counts |= state.stored_clip_counts
        manifest.modified_ns = _get_bounds(manifest.modified_ns + state.modified_ns)


def _get_bounds(values: list[int]) -> list[int]:
    return [min(values), max(values)] if values else []
