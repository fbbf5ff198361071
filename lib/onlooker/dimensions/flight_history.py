"""Decides which rows of the campaign sheet's history are revisions of one flight."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from onlooker.dimensions.campaigns import Campaign, Flight
from onlooker.dimensions.sheet_log import (
    CampaignRow,
    DateRange,
    FlightRow,
    ReplayedLog,
    RowTimeline,
)

type Revision = RowTimeline[FlightRow]


class FlightLineage:
    """The revisions of one flight, newest first. Only the newest applies.

    The other attributes are unions over the revisions, so that a match needs no scan of them.
    """

    def __init__(self, newest: Revision) -> None:
        self.revisions: list[Revision] = []
        self.listed_mask = 0
        self.flight_ids: set[str | None] = set()
        self.values_without_id: set[Flight] = set()
        self.inventories: set[object] = set()
        self.date_ranges: set[DateRange] = set()
        self.add_revision(newest)

    def add_revision(self, revision: Revision) -> None:
        """Append an earlier revision."""
        flight = revision.row.flight
        self.revisions.append(revision)
        self.listed_mask |= revision.listed_mask
        self.flight_ids.add(flight.flight_id)
        self.values_without_id.add(replace(flight, flight_id=None))
        self.inventories.add(flight.inventory)
        self.date_ranges.add(flight.date_range)

    @property
    def newest(self) -> Revision:
        """The revision that applies."""
        return self.revisions[0]

    @property
    def flight(self) -> Flight:
        """The values of the newest revision."""
        return self.newest.row.flight

    @property
    def key(self) -> int:
        """A unique number that does not change when the flight is edited."""
        return min(revision.ordinal for revision in self.revisions)


class FlightHistory:
    """Groups the flight rows of `log` into lineages, by campaign id, from the newest backwards.

    A row is compared with the rows that finally replaced it, so a half-written row that once
    overlapped it has no lasting effect.
    """

    def __init__(self, log: ReplayedLog) -> None:
        self.lineages = defaultdict[str, list[FlightLineage]](list)
        self._log = log
        self._lineage_by_row: dict[str, FlightLineage] = {}
        self._campaign_rows = defaultdict[str, list[RowTimeline[CampaignRow]]](list)
        for timeline in log.select(CampaignRow):
            self._campaign_rows[timeline.row.campaign_id].append(timeline)
        revisions = [item for item in log.select(FlightRow) if not item.is_withdrawn]
        self._revisions_by_flight_id = defaultdict[str | None, list[Revision]](list)
        for revision in revisions:
            self._revisions_by_flight_id[revision.row.flight.flight_id].append(revision)
        revisions.sort(key=_get_precedence, reverse=True)
        for _, group in groupby(revisions, key=_get_precedence):
            # Close matches go first, so that an edit is not credited to a concurrent flight.
            unmatched_items = [
                item for item in group if not self._merge_revision(item, needs_close_match=True)
            ]
            unmatched_items = [
                item
                for item in unmatched_items
                if not self._merge_revision(item, needs_close_match=False)
            ]
            for revision in unmatched_items:
                lineage = self._lineage_by_row[revision.row_id] = FlightLineage(revision)
                self.lineages[revision.row.campaign_id].append(lineage)

    def get_campaign(self, campaign_id: str, log_index: int | None = None) -> Campaign | None:
        """Return a campaign's newest values without flights, or those after entry `log_index`."""
        timelines = self._campaign_rows[campaign_id]
        if log_index is not None:
            timelines = [timeline for timeline in timelines if timeline.was_listed_at(log_index)]
        newest_timeline = max(timelines, key=lambda timeline: timeline.recency, default=None)
        return newest_timeline.row.campaign if newest_timeline else None

    def iterate_added_revisions(self, log_index: int) -> Iterator[tuple[Revision, FlightLineage]]:
        """Yield the flight rows that entry `log_index` added, each with its lineage."""
        for row_id in self._log.versions[log_index].added:
            if row_id in self._lineage_by_row:
                yield self._log.timelines[row_id], self._lineage_by_row[row_id]

    def _merge_revision(self, revision: Revision, needs_close_match: bool) -> bool:
        """Add `revision` to the lineage that replaced it, and return True if there is one."""
        if revision.is_listed:
            return False
        lineages = self.lineages.get(revision.row.campaign_id, [])
        candidates = [lineage for lineage in lineages if _can_replace(lineage, revision)]
        if needs_close_match:
            inventory = revision.row.flight.inventory
            same_inventory = [item for item in candidates if inventory in item.inventories]
            match = (
                _find_by_identity(candidates, revision)
                or _find_by_dates(same_inventory, revision)
                or self._find_renamed(revision)
            )
        else:
            match = _find_by_dates(candidates, revision)
        if match:
            match.add_revision(revision)
            self._lineage_by_row[revision.row_id] = match
        return match is not None

    def _find_renamed(self, revision: Revision) -> FlightLineage | None:
        """Return the lineage that continues `revision` under a corrected campaign id."""
        flight, index = revision.row.flight, revision.removed_index
        campaign = self.get_campaign(revision.row.campaign_id, index - 1)
        for added_revision, lineage in self.iterate_added_revisions(index):
            if (
                added_revision.row.campaign_id == revision.row.campaign_id
                or added_revision.coexisted_with(revision)
            ):
                continue
            added_flight = added_revision.row.flight
            if flight.flight_id:
                # Flights that are numbered within each campaign share ids by coincidence.
                is_same = flight.flight_id == added_flight.flight_id and all(
                    other is revision or other is added_revision
                    for other in self._revisions_by_flight_id[flight.flight_id]
                    if other.was_listed_at(index - 1) or other.was_listed_at(index)
                )
                if is_same and flight.overlaps(added_flight):
                    return lineage
            elif flight == added_flight and flight.start_date:
                added_campaign = self.get_campaign(added_revision.row.campaign_id, index)
                if campaign and campaign.aliases and campaign == added_campaign:
                    return lineage
        return None


def _get_precedence(revision: Revision) -> float:
    """An empty row that has left the sheet may have been half written, so it replaces no other."""
    is_abandoned = not revision.is_listed and revision.row.flight == Flight()
    return -1 if is_abandoned else revision.recency


def _can_replace(lineage: FlightLineage, revision: Revision) -> bool:
    """Return False if the sheet ever listed the two as separate flights."""
    if not lineage.listed_mask & revision.listed_mask:
        return True
    return not lineage.newest.coexisted_with(revision) and not any(
        other.coexisted_with(revision) and other.row.flight.overlaps(revision.row.flight)
        for other in lineage.revisions
    )


def _find_by_identity(lineages: list[FlightLineage], revision: Revision) -> FlightLineage | None:
    """Return the lineage with the same `flight_id`, or with a row that differs only in its id."""
    flight = revision.row.flight
    values = replace(flight, flight_id=None)
    same_id = (
        item for item in lineages if flight.flight_id and flight.flight_id in item.flight_ids
    )
    same_values = (item for item in lineages if values in item.values_without_id)
    return next(same_id, None) or next(same_values, None)


def _find_by_dates(lineages: list[FlightLineage], revision: Revision) -> FlightLineage | None:
    """Return the first lineage that overlaps `revision`, unless their `flight_id`s differ."""
    flight = revision.row.flight
    for lineage in lineages:
        if flight.flight_id and lineage.flight.flight_id:
            continue
        if lineage.flight.overlaps(flight) or flight.date_range in lineage.date_ranges:
            return lineage
    return None
