"""The result of a run, which is also stored as a row of the `runs` table."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

import pyarrow as pa

from onlooker.core.errors import InputError
from onlooker.dimensions.site import Site
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.plan import DatePlan
from onlooker.pipeline.scopes import DateScope, RunRequest
from onlooker.warehouse.dimension_tables import read_run_table
from onlooker.warehouse.layout import RESTORE_HINT, Warehouse
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.publish import get_release_version
from onlooker.warehouse.schemas.undated import RUNS

log = logging.getLogger(__name__)

MAX_LISTED_ITEMS = 12


@dataclass
class Summary:
    """What the requested dates now hold, and what the run did. A dry run gives what it would do.

    `built` and `current` are the requested dates that did and did not change. `also_built` are
    other dates that a late play or clip, a move or an edit changed. `rebuilt` are the dates, of
    either kind, that had been published before.
    """

    built: list[date] = field(default_factory=list)
    current: list[date] = field(default_factory=list)
    also_built: list[date] = field(default_factory=list)
    rebuilt: list[date] = field(default_factory=list)
    footage_s: float = 0.0
    clips: Counter[str] = field(default_factory=Counter)
    visits: int = 0
    passers: int | None = None
    unlisted_campaigns: set[str] = field(default_factory=set)
    unfilmed_kiosks: set[str] = field(default_factory=set)
    decoded_clips: int = 0
    decoded_s: float = 0.0
    moved_clips: int = 0
    plays_added: int = 0
    plays_replaced: int = 0
    plays_rejected: int = 0
    wall_s: float = 0.0
    dry_run: bool = False
    notes: list[str] = field(default_factory=list)

    def add_plans(
        self, plans: list[DatePlan], manifests: Mapping[date, PartitionManifest], is_requested: bool
    ) -> None:
        """Count `plans` before they are executed."""
        for plan in plans:
            day, manifest = plan.scope.day, manifests.get(plan.scope.day)
            if not plan.changes_tables:
                if manifest and is_requested:
                    self.current.append(day)
                continue
            log.info(
                "%s: %d kiosks to build, %d kept", day, len(plan.rebuilt), len(plan.retained_ids)
            )
            self.plays_added += plan.plays_added
            self.plays_replaced += plan.plays_removed
            if plan.scope.corrupt_files and manifest and manifest.is_complete:
                names = ", ".join(map(str, plan.scope.corrupt_files))
                self.notes.append(f"Missing or damaged, so built again: {names}")
            if day in self.built or day in self.also_built:
                continue
            if manifest:
                self.rebuilt = sorted([*self.rebuilt, day])
            if is_requested or day in self.current:
                self.built = sorted([*self.built, day])
                self.current = [other for other in self.current if other != day]
            else:
                self.also_built = sorted([*self.also_built, day])

    def add_immutable_dates(self, context: TaskContext, days: list[date]) -> bool:
        """Note which of `days` are immutable, and return True if any is.

        Raise InputError if one has a corrupt table, since no run can rebuild it.
        """
        reasons = {day: context.calendar.get_immutable_reason(day) for day in days}
        for day in filter(reasons.get, days):
            manifest = context.manifests.get(day)
            if manifest and manifest.is_complete and not manifest.pending_commit:
                for file in context.warehouse.find_corrupt_tables(day, manifest):
                    hint = "" if manifest.expired else ", or run it after `onlooker close --reopen`"
                    problem = f"{file} is missing or damaged, and {day} {reasons[day]}"
                    raise InputError(f"{problem}. {RESTORE_HINT}{hint}.")
            self.notes.append(f"{day} {reasons[day]}, so its tables stay as they are.")
        return any(reasons.values())

    def add_waiting_dates(self, scopes: list[DateScope]) -> None:
        """Note, for each date, at how many kiosks it has not ended."""
        self.notes += [
            f"{scope.day} has not ended at {len(scope.waiting)} of the kiosks, so they are left "
            "for a later run. --force measures what there is."
            for scope in scopes
            if scope.waiting
        ]

    def add_totals(self, site: Site, manifests: Mapping[date, PartitionManifest]) -> None:
        """Add the totals of the requested dates' manifests."""
        undeclared_ids = set()
        for manifest in filter(None, map(manifests.get, self.built + self.current)):
            self.footage_s += manifest.footage_s
            self.clips.update(manifest.clips)
            self.visits += manifest.visits
            if manifest.passers is not None:
                self.passers = (self.passers or 0) + manifest.passers
            self.unfilmed_kiosks.update(
                key for key in manifest.kiosks_without_footage if site.get_kiosk(key).has_camera
            )
            undeclared_ids.update(manifest.undeclared_kiosks)
            if site.config.campaigns:
                self.unlisted_campaigns |= manifest.played_s.keys() - site.campaigns.keys()
        if undeclared_ids:
            self.notes.append(
                f"The footage of {format_truncated_list(undeclared_ids)} looks as if it was "
                'recorded on motion, so it gives no rates. Set recording = "motion" or '
                '"continuous" in the config.'
            )

    def append_to_runs(
        self, warehouse: Warehouse, request: RunRequest, started_at: datetime
    ) -> None:
        """Append the summary to `runs`. The caller holds the shared state."""
        row = vars(self) | {
            "started_ts": started_at,
            "version": get_release_version(),
            "first_date": request.first,
            "last_date": request.last,
            "dates_built": len(self.built + self.also_built),
            "dates_current": len(self.current),
            "notes": "\n".join(self.notes) or None,
        }
        runs = [read_run_table(warehouse, "runs"), pa.Table.from_pylist([row], RUNS)]
        warehouse.get_table_path("runs").write_table(pa.concat_tables(runs))


def format_truncated_list(items: Collection[object]) -> str:
    """Return the first `MAX_LISTED_ITEMS` of the sorted `items`, and a count of the rest."""
    names = sorted(map(str, items))
    omitted_count = len(names) - MAX_LISTED_ITEMS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_ITEMS]) + suffix
