"""The inputs that the driver sends to every task."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import pyarrow as pa

from onlooker.core.intervals import Interval
from onlooker.dimensions.site_history import SiteWithHistory
from onlooker.plays.export_store import PlayStore
from onlooker.plays.play_tables import LOGGED_PLAY_SCHEMA
from onlooker.plays.resolver import PlayResolver
from onlooker.warehouse.clocks import Calendar
from onlooker.warehouse.erasures import load_erased_intervals
from onlooker.warehouse.layout import Warehouse, conform_to_schema
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.measurements import IndexEntry, MeasurementStore


@dataclass(frozen=True)
class TaskContext:
    """The site, the manifests and the play store at one moment. Tasks only read them.

    Without a `play_store` the context is pinned: dates are rebuilt with the plays and clocks that
    they were published with. An erasure uses that to change nothing else, even on a closed date.
    """

    site: SiteWithHistory
    manifests: dict[date, PartitionManifest]
    play_store: PlayStore | None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return TaskContext, (self.site, self.manifests, self.play_store)

    @property
    def is_pinned(self) -> bool:
        """True if dates keep their published plays and clocks."""
        return self.play_store is None

    @property
    def warehouse(self) -> Warehouse:
        """The site's warehouse."""
        return Warehouse(self.site.warehouse)

    @property
    def measurements(self) -> MeasurementStore:
        """The warehouse's stored measurements."""
        return MeasurementStore(self.warehouse)

    @cached_property
    def calendar(self) -> Calendar:
        """The kiosks' clocks."""
        return Calendar(self.site, self.manifests, as_built=self.is_pinned)

    @cached_property
    def erased_intervals(self) -> dict[str, list[Interval]]:
        """The erased time of each kiosk, by current id."""
        return load_erased_intervals(self.calendar)

    @cached_property
    def play_resolver(self) -> PlayResolver:
        """The resolver over `play_store`. A pinned context has none."""
        assert self.play_store is not None
        return PlayResolver(self.play_store, self.calendar)

    def get_manifest(self, day: date) -> PartitionManifest:
        """Return the manifest of `day`, or an empty one if it is not published."""
        return self.manifests.get(day) or PartitionManifest()

    def get_aliases(self, kiosk_id: str) -> list[str]:
        """Return every id of the kiosk that has or had `kiosk_id`."""
        return self.calendar.get_aliases(self.site.get_current_id(kiosk_id))

    def read_entries(self, kiosk_id: str, days: Iterable[date]) -> list[IndexEntry]:
        """Return the kiosk's measurements that are filed under `days`, under any of its ids."""
        return self.measurements.read_entries(days, self.get_aliases(kiosk_id))

    def read_plays(self, day: date, kiosk_ids: Collection[str]) -> pa.Table:
        """Return the plays of `kiosk_ids` on `day`, sorted by kiosk."""
        if self.is_pinned:
            plays = self.warehouse.read_kiosk_rows("plays", day, kiosk_ids)
            return conform_to_schema(plays, LOGGED_PLAY_SCHEMA)
        return self.play_resolver.get_plays(day, kiosk_ids)

    def select_dates(self, days: Collection[date]) -> TaskContext:
        """Return a smaller copy for tasks, with per-kiosk digests for `days` only."""
        manifests = {
            day: manifest if day in days else _drop_kiosk_digests(manifest)
            for day, manifest in self.manifests.items()
        }
        return replace(self, manifests=manifests)


def _drop_kiosk_digests(manifest: PartitionManifest) -> PartitionManifest:
    return PartitionManifest(
        expired=manifest.expired, clocks=manifest.clocks, modified_ns=manifest.modified_ns
    )
