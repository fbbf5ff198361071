"""Which kiosks of which dates a run examines: those requested, and those that may be stale."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from onlooker.dimensions.timezones import get_adjacent_dates
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.kiosk_inputs import compute_settings_digest
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.invalidations import Invalidation, load_invalidations


@dataclass(frozen=True)
class RunRequest:
    """The dates and options of a run. Without `kiosks`, every kiosk is requested."""

    first: date
    last: date
    kiosks: frozenset[str] = frozenset()
    force: bool = False
    replace_plays: bool = False
    dry_run: bool = False


@dataclass
class DateScope:
    """The work to do on one date. Each set holds kiosk ids."""

    day: date
    # Every kiosk that may belong to the date.
    known: set[str] = field(default_factory=set)
    # The kiosks that the user asked for, and whose day has ended. They can join the date.
    requested: set[str] = field(default_factory=set)
    # Those that the user asked for, and whose day has not ended.
    waiting: set[str] = field(default_factory=set)
    # The kiosks whose clock, id or other settings differ from those in the manifest.
    edited: set[str] = field(default_factory=set)
    # The kiosks that are rebuilt even if no fingerprint has changed.
    forced: set[str] = field(default_factory=set)
    # Those whose measurements may have changed, and those of them whose clips have moved.
    invalidated: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    invalidations: list[Invalidation] = field(default_factory=list)
    corrupt_files: list[StoragePath] = field(default_factory=list)
    # The play store's fingerprint of the date, if it differs from the manifest's.
    new_play_fingerprint: str | None = None

    @property
    def listed(self) -> set[str]:
        """The kiosks whose clips are listed, and decoded if they need it."""
        return self.requested | self.edited

    @property
    def verified(self) -> set[str]:
        """The kiosks whose stored measurements are compared with the manifest."""
        return self.listed | self.invalidated | self.forced

    @property
    def compared_kiosk_ids(self) -> set[str]:
        """The kiosks whose plays are compared with the manifest."""
        return self.verified | self.known if self.new_play_fingerprint else self.verified


def find_stale_scopes(
    context: TaskContext, days: Collection[date] | None = None
) -> list[DateScope]:
    """Return a scope for each mutable date among `days`, or among all stored dates.

    It names no kiosk if the date's manifest matches the sheets and nothing has invalidated it.
    This reads no measurement and no play.
    """
    invalidations, scopes = load_invalidations(context.warehouse), []
    get_current_id = context.site.get_current_id
    for day in sorted({*context.manifests, *invalidations} if days is None else days):
        if context.calendar.get_immutable_reason(day):
            continue
        scope = DateScope(day, invalidations=invalidations[day])
        for invalidation in scope.invalidations:
            scope.invalidated.update(map(get_current_id, invalidation.kiosk_ids))
            if invalidation.has_moves:
                scope.moved.update(map(get_current_id, invalidation.kiosk_ids))
        if manifest := context.manifests.get(day):
            scope.edited = _find_edited_kiosks(context, day)
            fingerprint = context.play_resolver.compute_date_fingerprint(day)
            if manifest.play_fingerprint != fingerprint or not manifest.is_complete:
                scope.new_play_fingerprint = fingerprint
            if not manifest.is_complete:
                scope.forced = set(map(get_current_id, manifest.kiosks))
        scopes.append(scope)
    return scopes


def find_scopes(
    context: TaskContext,
    days: list[date],
    request: RunRequest | None,
    archived_ids: Collection[str],
) -> list[DateScope]:
    """Return the whole scope of each mutable date in `days`, given the archive's kiosks."""
    site, scopes, now_s = context.site, find_stale_scopes(context, days), time.time()
    for scope in scopes:
        day, manifest = scope.day, context.get_manifest(scope.day)
        kiosk_ids = {*archived_ids, *site.get_active_kiosk_ids(day), *scope.verified}
        kiosk_ids |= context.play_resolver.get_kiosk_ids(day) | manifest.kiosks
        kiosk_ids.update(*map(context.measurements.list_kiosk_ids, get_adjacent_dates(day)))
        scope.known = set(map(site.get_current_id, kiosk_ids))
        if scope.edited or not manifest.is_complete:
            # A kiosk that is no longer another's former id has rows of its own again.
            scope.edited |= scope.known - manifest.kiosks - set(manifest.omitted_kiosks)
        if request is None:
            continue
        for kiosk_id in scope.known & set(map(site.get_current_id, request.kiosks or scope.known)):
            if request.force or context.calendar.get_day_interval(kiosk_id, day)[1] <= now_s:
                scope.requested.add(kiosk_id)
            else:
                scope.waiting.add(kiosk_id)
        if request.force:
            scope.forced |= scope.requested
    return scopes


def _find_edited_kiosks(context: TaskContext, day: date) -> set[str]:
    manifest, calendar, edited_ids = context.manifests[day], context.calendar, set()
    for serialized_clock, kiosk_ids in manifest.clocks.items():
        for kiosk_id in kiosk_ids:
            current_id = context.site.get_current_id(kiosk_id)
            # A migrated manifest has clocks, but no settings digests.
            stored_digest = manifest.settings_digests.get(kiosk_id)
            if (
                current_id != kiosk_id
                or calendar.get_clock(kiosk_id, day).serialized != serialized_clock
                or stored_digest not in (None, compute_settings_digest(calendar, kiosk_id, day))
            ):
                edited_ids.add(current_id)
    return edited_ids
