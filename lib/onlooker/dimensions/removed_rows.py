"""Describes the rows that have left the sheets, and the edits that have two possible meanings."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from onlooker.dimensions.campaigns import Flight
from onlooker.dimensions.flight_history import FlightLineage
from onlooker.dimensions.sheet_log import AliasRow, FlightRow, KioskRow, RowTimeline
from onlooker.dimensions.site_history import ResolvedHistory


class RemovedRow(NamedTuple):
    """A row that left a sheet and either still applies or is withdrawn.

    `ambiguity` says why its removal may have been a correction, or is None.
    """

    timeline: RowTimeline
    description: str
    first_date: date | None = None
    last_date: date | None = None
    ambiguity: str | None = None

    @property
    def status(self) -> Literal["remembered", "ambiguous", "withdrawn"]:
        """`withdrawn`, `ambiguous` or `remembered`."""
        if self.timeline.is_withdrawn:
            return "withdrawn"
        return "ambiguous" if self.ambiguity else "remembered"


def list_removed_rows(resolved: ResolvedHistory) -> list[RemovedRow]:
    """Return the remembered and the withdrawn rows, in the order in which they left the sheets."""
    rows = [*_iterate_kiosks(resolved), *_iterate_flights(resolved), *_iterate_aliases(resolved)]
    rows += [_describe_row(item) for item in resolved.log.timelines.values() if item.is_withdrawn]
    return sorted(rows, key=lambda row: (row.timeline.removed_index, row.timeline.ordinal))


def describe_ambiguous_edits(resolved: ResolvedHistory) -> list[str]:
    """Return a message for each ambiguous edit in the newest version of the sheets."""
    newest_index = max(resolved.log.versions)
    return [
        f"The {row.description} has left its sheet and still applies, but {row.ambiguity}. "
        f"If the old row was a mistake, run `onlooker withdraw {row.timeline.row_id}`."
        for row in list_removed_rows(resolved)
        if row.ambiguity and row.timeline.removed_index == newest_index
    ]


def _describe_row(timeline: RowTimeline) -> RemovedRow:
    match timeline.row:
        case KioskRow(kiosk_id, kiosk):
            venue = f" at {kiosk.venue}" if kiosk.venue else ""
            return RemovedRow(timeline, f"kiosk `{kiosk_id}`{venue}", kiosk.from_date)
        case FlightRow(campaign_id, flight):
            description = _describe_flight(campaign_id, flight)
            return RemovedRow(timeline, description, flight.start_date, flight.end_date)
        case row:
            label = {"alias": "name", "player": "player_id", "former_id": "former id"}[row.kind]
            return RemovedRow(timeline, f"{label} `{row.alias}` of `{row.target_id}`")


def _describe_flight(campaign_id: str, flight: Flight) -> str:
    details = []
    if flight.flight_id:
        details.append(flight.flight_id)
    if flight.start_date or flight.end_date:
        details.append(f"{flight.start_date or 'open'} to {flight.end_date or 'open'}")
    if flight.venues or flight.kiosks:
        details.append(" | ".join((*flight.venues, *flight.kiosks)))
    if flight.spend is not None:
        details.append(f"spend {flight.spend:.2f}")
    return f"flight of `{campaign_id}` ({', '.join(details) or 'no dates'})"


def _iterate_kiosks(resolved: ResolvedHistory) -> Iterator[RemovedRow]:
    for kiosk_id, timelines in resolved.kiosks.rows.items():
        for timeline, successor in pairwise([*timelines, None]):
            if timeline is None or timeline.is_listed:
                continue
            row, usage = _describe_row(timeline), resolved.kiosks.retired.get(kiosk_id)
            if successor:
                row = row._replace(last_date=successor.row.kiosk.first_date - timedelta(1))
            elif usage and usage.published_range:
                row = row._replace(last_date=usage.published_range[1])
                if timeline.row.kiosk.has_camera and not usage.last_footage_date:
                    row = row._replace(ambiguity="it never had footage, so it counts as an outage")
            yield row


def _iterate_flights(resolved: ResolvedHistory) -> Iterator[RemovedRow]:
    for lineages in resolved.lineages.values():
        for lineage in lineages:
            if not lineage.newest.is_listed:
                ambiguity = _find_flight_ambiguity(resolved, lineage)
                yield _describe_row(lineage.newest)._replace(ambiguity=ambiguity)


def _find_flight_ambiguity(resolved: ResolvedHistory, lineage: FlightLineage) -> str | None:
    flights, flight = resolved.flights, lineage.flight
    campaign_id, index = lineage.newest.row.campaign_id, lineage.newest.removed_index
    for other in resolved.lineages[campaign_id]:
        if other is not lineage and other.flight.overlaps(flight):
            return f"it overlaps the {_describe_flight(campaign_id, other.flight)}"
    aliases = set(resolved.site.campaigns[campaign_id].aliases)
    for revision, other in flights.iterate_added_revisions(index):
        added_id, added_flight = revision.row.campaign_id, revision.row.flight
        is_new_flight = all(item.added_index >= index for item in other.revisions)
        ids_differ = (
            flight.flight_id
            and added_flight.flight_id
            and flight.flight_id != added_flight.flight_id
        )
        if not is_new_flight or ids_differ:
            continue
        added_campaign = flights.get_campaign(added_id, index)
        is_similar = added_flight.overlaps(flight) and (
            (added_flight.date_range, added_flight.spend) == (flight.date_range, flight.spend)
            or (added_campaign is not None and not aliases.isdisjoint(added_campaign.aliases))
        )
        if added_id == campaign_id or is_similar:
            return f"the new {_describe_flight(added_id, added_flight)} may be its correction"
    return None


def _iterate_aliases(resolved: ResolvedHistory) -> Iterator[RemovedRow]:
    site = resolved.site
    listed_players = {
        timeline.row.kiosk.player_id
        for timelines in resolved.kiosks.rows.values()
        for timeline in timelines
    }
    for timeline in resolved.log.select(AliasRow):
        alias, target_id = timeline.row.alias, timeline.row.target_id
        if timeline.is_listed or timeline.is_withdrawn:
            continue
        if timeline.row.kind == "player":
            if alias not in listed_players and site.former_players.get(alias) == target_id:
                yield _describe_row(timeline)
        elif timeline.row.kind == "former_id":
            if alias in site.declared_former_ids:
                yield _describe_row(timeline)
        elif target_id in site.sheets.campaigns:
            yield from _iterate_campaign_alias(resolved, timeline)


def _iterate_campaign_alias(
    resolved: ResolvedHistory, timeline: RowTimeline[AliasRow]
) -> Iterator[RemovedRow]:
    site, row = resolved.site, timeline.row
    claims = {claim.campaign_id: claim for claim in site.alias_claims[row.alias]}
    claim, ambiguity = claims.pop(row.target_id), None
    for other in claims.values():
        if other.campaign_id in site.sheets.campaigns and any(
            first <= other_last and other_first <= last
            for first, last in claim.flight_ranges
            for other_first, other_last in other.flight_ranges
        ):
            if claim.is_corrected:
                return
            ambiguity = f"`{other.campaign_id}` now has that name on the same dates"
    yield _describe_row(timeline)._replace(ambiguity=ambiguity)
