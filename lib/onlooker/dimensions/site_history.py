"""A site whose kiosks and campaigns include the rows that have left its sheets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple, Protocol

from onlooker.core.errors import InputError
from onlooker.dimensions.aliases import AliasClaim, collect_claims, select_claim
from onlooker.dimensions.campaigns import Campaign, Flight
from onlooker.dimensions.flight_history import FlightHistory, FlightLineage
from onlooker.dimensions.kiosk_history import KioskHistory
from onlooker.dimensions.sheet_log import (
    DateRange,
    DimensionHistory,
    FlightRow,
    KioskRow,
    KioskUsage,
    ReplayedLog,
    SheetVersion,
    iterate_sheet_rows,
)
from onlooker.dimensions.site import Site


class PublishedDate(Protocol):
    """The parts of a date's manifest that the sheet history reads."""

    @property
    def kiosks(self) -> Collection[str]:
        """The kiosks in the date's tables. Empty if its format did not record them."""

    @property
    def played_s(self) -> Mapping[str, float]:
        """Each campaign's time on screen."""

    def has_footage(self, kiosk_id: str) -> bool:
        """Return True if the kiosk has a clip on the date."""


type PublishedDates = Mapping[date, PublishedDate]


class RetiredPlayer(NamedTuple):
    """The unlisted kiosk that a player belongs to until `last_date`."""

    kiosk_id: str
    last_date: date


@dataclass(frozen=True, kw_only=True)
class SiteWithHistory(Site):
    """A site whose `kiosk_periods` and `campaigns` are derived from the sheet log `history`.

    `sheets` is the site without history, which has only the rows that are listed now.
    `flight_keys` has the stable key of each flight, by campaign id and flight.
    """

    history: DimensionHistory = field(default_factory=DimensionHistory)
    sheets: Site
    active_ranges: dict[str, DateRange] = field(default_factory=dict)
    declared_former_ids: dict[str, str] = field(default_factory=dict)
    all_former_ids: dict[str, str] = field(default_factory=dict)
    former_players: dict[str, str] = field(default_factory=dict)
    retired_players: dict[str, list[RetiredPlayer]] = field(default_factory=dict)
    alias_claims: dict[str, list[AliasClaim]] = field(default_factory=dict)
    flight_keys: dict[tuple[str, Flight], int] = field(default_factory=dict)

    @cached_property
    def former_ids(self) -> dict[str, str]:
        """The current kiosk id for each former one, declared or inferred."""
        return self.all_former_ids

    @property
    def without_inferred_renames(self) -> SiteWithHistory:
        """A copy for listing the archive, in which a reappearing directory keeps its own id."""
        return replace(self, all_former_ids=self.declared_former_ids)

    def get_active_kiosk_ids(self, day: date) -> set[str]:
        """Return the kiosks that belong in the tables of `day`, even without footage or plays."""
        return {key for key, (first, last) in self.active_ranges.items() if first <= day <= last}

    def resolve_player(self, player_id: str, day: date) -> str:
        """Return the id of the kiosk that a play log calls `player_id` on `day`."""
        for retired_player in self.retired_players.get(player_id, ()):
            if day <= retired_player.last_date:
                return retired_player.kiosk_id
        kiosk_id = self._listed_site.resolve_player(player_id, day)
        if kiosk_id not in self.sheets.kiosk_periods:
            kiosk_id = self.former_players.get(player_id, player_id)
        return self.get_current_id(kiosk_id)

    @cached_property
    def _listed_site(self) -> Site:
        periods = {
            # The cell's former ids may be stale in a closed period, and `former_ids` covers them.
            kiosk_id: tuple(replace(period, former_ids=()) for period in periods)
            for kiosk_id, periods in self.kiosk_periods.items()
            if kiosk_id in self.sheets.kiosk_periods
        }
        return Site(self.config, self.config_path, periods)

    def resolve_campaign(self, alias: str, day: date) -> str:
        """Return the id of the campaign that a play log calls `alias` on `day`."""
        if alias in self.sheets.campaigns or alias not in self.alias_claims:
            return alias
        return select_claim(self.alias_claims[alias], day).campaign_id

    @cached_property
    def campaign_aliases(self) -> dict[str, str]:
        """The campaign that each present or remembered alias means after the last flight."""
        aliases = (*self.campaigns, *self.alias_claims)
        return {alias: self.resolve_campaign(alias, date.max) for alias in aliases}


def append_sheet_version(
    history: DimensionHistory, site: Site, published: PublishedDates
) -> DimensionHistory:
    """Return `history` with the sheets of `site` as its newest version, unless they already are."""
    log = ReplayedLog(history)
    added_rows, removed_ids = log.compute_changes(
        iterate_sheet_rows(site.kiosk_periods, site.campaigns, site.config.timezone)
    )
    if not added_rows and not removed_ids:
        return history
    removed_rows = [log.timelines[row_id].row for row_id in removed_ids]
    unlisted_ids = {row.kiosk_id for row in removed_rows if isinstance(row, KioskRow)}
    unlisted_ids -= site.kiosk_periods.keys()
    edited_ids = {row.campaign_id for row in removed_rows if isinstance(row, FlightRow)}
    played_ids = {key for manifest in published.values() for key in manifest.played_s}
    version = SheetVersion(
        added=added_rows,
        removed=removed_ids,
        last_published_date=max(published, default=None),
        retired_kiosks=_measure_usage(unlisted_ids, published),
        played_campaign_ids=sorted(edited_ids & played_ids),
    )
    return history.with_entry(version)


def _measure_usage(kiosk_ids: set[str], published: PublishedDates) -> dict[str, KioskUsage]:
    """Return the usage of each of `kiosk_ids` that is, or may be, in a published date."""
    dates: dict[str, list[date]] = {kiosk_id: [] for kiosk_id in sorted(kiosk_ids)}
    for day in sorted(published) if kiosk_ids else ():
        for kiosk_id in kiosk_ids.intersection(published[day].kiosks):
            dates[kiosk_id].append(day)
    usages = {}
    for kiosk_id, days in dates.items():
        if days:
            footage_dates = (day for day in reversed(days) if published[day].has_footage(kiosk_id))
            usages[kiosk_id] = KioskUsage((days[0], days[-1]), next(footage_dates, None))
        elif not all(manifest.kiosks for manifest in published.values()):
            usages[kiosk_id] = KioskUsage()
    return usages


class ResolvedHistory:
    """Everything that follows from `history`, whose newest version must be the sheets of `site`.

    `lineages` has the flights that apply, by campaign id, and `site` is the merged result.
    Raises InputError if a make-good names a flight that neither the sheet nor the history has.
    """

    def __init__(self, site: Site, history: DimensionHistory, published: PublishedDates) -> None:
        self.log = ReplayedLog(history)
        self.kiosks = KioskHistory(site, history, self.log)
        self.flights = FlightHistory(self.log)
        self._published = published
        self._played_dates: dict[str, list[date]] = {}
        for day, manifest in published.items():
            for campaign_id in manifest.played_s:
                self._played_dates.setdefault(campaign_id, []).append(day)
        self.lineages = {
            campaign_id: applicable_lineages
            for campaign_id, lineages in self.flights.lineages.items()
            if (
                applicable_lineages := [
                    item for item in lineages if self._is_applicable(item, lineages)
                ]
            )
        }
        self._validate_make_goods(site)
        self.site = SiteWithHistory(
            config=site.config,
            config_path=site.config_path,
            kiosk_periods=self.kiosks.build_periods(),
            campaigns=self._build_campaigns(),
            ignored_columns=site.ignored_columns,
            history=history,
            sheets=site,
            active_ranges=self.kiosks.compute_active_ranges(),
            declared_former_ids=self.kiosks.declared_former_ids,
            all_former_ids=self.kiosks.former_ids,
            former_players=self._collect_former_players(),
            retired_players=self._collect_retired_players(),
            alias_claims=collect_claims(self.log, self.flights, self._collect_flight_ranges(site)),
            flight_keys={
                (campaign_id, lineage.flight): lineage.key
                for campaign_id, lineages in self.lineages.items()
                for lineage in lineages
            },
        )

    def _is_applicable(self, lineage: FlightLineage, siblings: list[FlightLineage]) -> bool:
        """A removed flight applies if it began before its removal and played, or is repaired."""
        revision, flight_id = lineage.newest, lineage.flight.flight_id
        if revision.is_listed:
            return True
        if flight_id and any(other.flight.make_good_for == flight_id for other in siblings):
            return True
        first, last = lineage.flight.date_range
        played_dates = self._played_dates.get(revision.row.campaign_id, ())
        removal_date = self.log.versions[revision.removed_index].stored_at.date()
        return first <= removal_date and any(first <= day <= last for day in played_dates)

    def _validate_make_goods(self, site: Site) -> None:
        for campaign_id, campaign in site.campaigns.items():
            flights = [lineage.flight for lineage in self.lineages[campaign_id]]
            sold_ids = {flight.flight_id for flight in flights if not flight.make_good_for}
            for flight in campaign.flights:
                if flight.make_good_for and flight.make_good_for not in sold_ids:
                    raise InputError(
                        f"{site.resolve_path(site.config.campaigns or '')}: make_good_for "
                        f"`{flight.make_good_for}` is not the flight_id of a sold flight of the "
                        f"campaign `{campaign_id}`. Correct it, or give that flight this flight_id."
                    )

    def _build_campaigns(self) -> dict[str, Campaign]:
        campaigns = {}
        for campaign_id, lineages in self.lineages.items():
            campaign = self.flights.get_campaign(campaign_id) or Campaign()
            campaigns[campaign_id] = campaign.with_flights(item.flight for item in lineages)
        return campaigns

    def _collect_flight_ranges(self, site: Site) -> dict[str, tuple[DateRange, ...]]:
        """Uses no manifest, so that the campaign of a play depends only on stored inputs."""
        campaign_ids = set(site.campaigns)
        for version in self.log.versions.values():
            campaign_ids.update(version.played_campaign_ids)
        return {
            campaign_id: tuple(lineage.flight.date_range for lineage in lineages)
            for campaign_id, lineages in self.flights.lineages.items()
            if campaign_id in campaign_ids
        }

    def _collect_former_players(self) -> dict[str, str]:
        """Return each player's last kiosk, preferring assignments that were not reverted."""
        timelines = self.log.select_aliases("player")
        newest_timelines = {timeline.row.target_id: timeline for timeline in timelines}
        timelines.sort(
            key=lambda item: item.added_index <= newest_timelines[item.row.target_id].added_index
        )
        former_ids = self.kiosks.former_ids
        return {
            row.alias: row.target_id
            for row in (timeline.row for timeline in timelines)
            if former_ids.get(row.target_id, row.target_id) in self.kiosks.rows
        }

    def _collect_retired_players(self) -> dict[str, list[RetiredPlayer]]:
        players: dict[str, list[RetiredPlayer]] = {}
        for kiosk_id, usage in self.kiosks.retired.items():
            for kiosk in (timeline.row.kiosk for timeline in self.kiosks.rows.get(kiosk_id, ())):
                if not kiosk.player_id:
                    continue
                # Footage of its last days may be measured after the kiosk has left the sheet.
                dates = [day for day, item in self._published.items() if item.has_footage(kiosk_id)]
                dates.append(usage.last_footage_date or date.min)
                if usage.published_range and not kiosk.has_camera:
                    dates.append(usage.published_range[1])
                players.setdefault(kiosk.player_id, []).append(RetiredPlayer(kiosk_id, max(dates)))
        return {
            player_id: sorted(retired_players, key=lambda player: player.last_date)
            for player_id, retired_players in players.items()
        }
