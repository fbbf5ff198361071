"""Resolves stored exports into a date's plays, under the current ids, aliases and clocks."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from datetime import date, timedelta
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlooker.core.digest import compute_digest
from onlooker.core.errors import InputError
from onlooker.core.intervals import Interval
from onlooker.dimensions.site_history import SiteWithHistory
from onlooker.dimensions.timezones import ONE_DAY, get_adjacent_dates, reinterpret_timezone
from onlooker.plays.export_index import PartitionRef
from onlooker.plays.export_store import PlayStore
from onlooker.plays.partition_files import (
    PARTITION_SCHEMA,
    find_excess_concurrency,
    list_distinct_values,
)
from onlooker.plays.play_tables import (
    LOGGED_PLAY_SCHEMA,
    encode_column,
    get_intervals_us,
    group_by_kiosk,
    select_effective_plays,
)
from onlooker.tabular.times import TIMESTAMP

# UTC offsets change only on the quarter hour, so one conversion serves a whole quarter.
QUARTER_HOUR_S = 900

type KioskIds = Collection[str] | None


class PlayClock(Protocol):
    """The clock of a kiosk's play log."""

    @property
    def plays_timezone(self) -> str:
        """The zone of log times that have no offset."""


class PlayCalendar(Protocol):
    """The kiosks' clocks, which the warehouse pins for closed and expired dates."""

    @property
    def site(self) -> SiteWithHistory:
        """The site that gives the ids and aliases."""

    def get_clock(self, kiosk_id: str, day: date) -> PlayClock:
        """Return the clock of a kiosk on `day`."""

    def get_day_interval(self, kiosk_id: str, day: date) -> Interval:
        """Return the start and end of `day` at a kiosk, in epoch seconds."""


class PlayResolver:
    """Reads the plays that apply from `store`. It can be pickled for Spark tasks."""

    def __init__(self, store: PlayStore, calendar: PlayCalendar) -> None:
        self._store, self._calendar, self._site = store, calendar, calendar.site
        self._players_by_row_group: dict[str, list[set[str]]] = {}
        self._player_digests: dict[int, str] = {}
        self._last_result: tuple[object, pa.Table] | None = None

    def get_plays(self, day: date, kiosk_ids: KioskIds = None) -> pa.Table:
        """Return the plays that start on `day` at `kiosk_ids`, or at every kiosk if that is None.

        The table has LOGGED_PLAY_SCHEMA and is sorted by kiosk and start.
        """
        request = day, None if kiosk_ids is None else frozenset(kiosk_ids)
        if self._last_result is None or self._last_result[0] != request:
            tables = [plays for _, plays in self._iterate_candidates(*request)]
            plays = LOGGED_PLAY_SCHEMA.empty_table()
            if tables:
                plays = select_effective_plays(pa.concat_tables(tables))
            self._last_result = request, plays
        return self._last_result[1]

    def get_last_ends_s(self, day: date, kiosk_ids: KioskIds = None) -> dict[str, float]:
        """Return the epoch time at which each kiosk's last play of `day` ends."""
        return {
            kiosk_id: pc.max(plays["end_ts"]).value / 1e6
            for kiosk_id, plays in group_by_kiosk(self.get_plays(day, kiosk_ids))
        }

    def get_kiosk_ids(self, day: date) -> set[str]:
        """Return a superset of the kiosks with plays on `day`, decoding only their names."""
        return {
            self._site.resolve_player(player_id, stored_date)
            for stored_date, partition in self._iterate_partitions(day)
            for player_id in set().union(*self._get_players(partition))
        }

    def compute_date_fingerprint(self, day: date) -> str:
        """Return a digest of everything but the clocks that decides the plays of `day`. No I/O."""
        inputs = []
        for stored_date, partition in sorted(
            self._iterate_partitions(day), key=lambda item: item[1].rank
        ):
            export, claims = partition.export, self._site.alias_claims
            aliases = claims if export.campaign_names is None else export.campaign_names
            campaign_ids = {
                alias: self._site.resolve_campaign(alias, day)
                for alias in aliases
                if alias in claims
            }
            replacement_ids = [item.replacement_id for item in partition.replacements]
            player_digest = self._compute_player_digest(stored_date)
            identity = export.export_id, partition.content_hash
            inputs.append((*identity, replacement_ids, campaign_ids, player_digest))
        return compute_digest(inputs)

    def replace_plays(self, dates: Collection[date], kiosk_ids: Collection[str]) -> None:
        """Hide the stored plays that the log no longer holds, on `dates` at `kiosk_ids` or at all.

        Raises InputError, and hides nothing, if that would leave a date without any play.
        """
        present_hashes = self._store.index.present_hashes
        exports = self._store.index.list_active_exports()
        present_partitions = {
            content_hash
            for export in exports
            if export.content_hash in present_hashes
            for content_hash in export.partitions.values()
        }
        for day in sorted(dates):
            is_present = [
                partition.content_hash in present_partitions
                for partition, plays in self._iterate_candidates(day, None)
                if pc.any(plays["is_requested"]).as_py()
            ]
            if is_present and not any(is_present):
                raise InputError(
                    f"--replace-plays would remove every play of {day}, because the log has none "
                    "for that date now. Add the date's log, or find the unwanted export with "
                    "`onlooker history` and remove it with `onlooker withdraw ID`."
                )
        self._store.add_replacement(dates, kiosk_ids)
        self._last_result = None

    def _iterate_partitions(self, day: date) -> Iterator[tuple[date, PartitionRef]]:
        for stored_date in get_adjacent_dates(day):
            for partition in self._store.get_partitions(stored_date):
                yield stored_date, partition

    def _get_players(self, partition: PartitionRef) -> list[set[str]]:
        if partition.content_hash not in self._players_by_row_group:
            file = self._store.files.open_file(partition.content_hash)
            self._players_by_row_group[partition.content_hash] = list_distinct_values(
                file, "player"
            )
        return self._players_by_row_group[partition.content_hash]

    @cached_property
    def _player_change_dates(self) -> list[date]:
        site = self._site
        dates = {period.first_date for periods in site.kiosk_periods.values() for period in periods}
        for retired_players in site.retired_players.values():
            dates.update(player.last_date + ONE_DAY for player in retired_players)
        return sorted(dates)

    def _compute_player_digest(self, day: date) -> str:
        """Return a digest of the names that stand for another kiosk id on `day`."""
        site, period_index = self._site, bisect_right(self._player_change_dates, day)
        if period_index not in self._player_digests:
            names = {row.player_id for rows in site.kiosk_periods.values() for row in rows}
            names.update(site.former_ids, site.former_players)
            kiosk_ids = {name: site.resolve_player(name, day) for name in names if name}
            self._player_digests[period_index] = compute_digest(
                {name: kiosk_id for name, kiosk_id in kiosk_ids.items() if name != kiosk_id}
            )
        return self._player_digests[period_index]

    def _iterate_candidates(
        self, day: date, kiosk_ids: frozenset[str] | None
    ) -> Iterator[tuple[PartitionRef, pa.Table]]:
        """Yield each relevant partition with its rows in the form of `select_effective_plays`."""
        file_codes: dict[str, int] = {}
        for stored_date, partition in self._iterate_partitions(day):
            rows = self._read_rows(partition, stored_date, kiosk_ids)
            if not len(rows):
                continue
            export = partition.export
            # Format 2 stored exports without this check.
            if export.is_migrated and (problem := find_excess_concurrency(rows)):
                raise InputError(
                    f"The stored export of {export.file_name} is invalid: {problem}. "
                    f"Remove it with `onlooker withdraw {export.export_id}`."
                )
            plays = self._resolve_rows(rows, partition, stored_date, day)
            file_code = file_codes.setdefault(export.file_name, len(file_codes))
            plays = plays.append_column("rank", pa.repeat(partition.rank, len(plays)))
            yield partition, plays.append_column("file_code", pa.repeat(file_code, len(plays)))

    def _read_rows(
        self, partition: PartitionRef, stored_date: date, kiosk_ids: frozenset[str] | None
    ) -> pa.Table:
        if kiosk_ids is None:
            return self._store.files.open_file(partition.content_hash).read()
        groups = self._get_players(partition) if kiosk_ids else []
        player_ids = {
            player_id
            for player_id in set().union(*groups)
            if self._site.resolve_player(player_id, stored_date) in kiosk_ids
        }
        indices = [index for index, group in enumerate(groups) if group & player_ids]
        if not indices:
            return PARTITION_SCHEMA.empty_table()
        file = self._store.files.open_file(partition.content_hash)
        rows = file.read_row_groups(indices, use_threads=False)
        return rows.filter(pc.is_in(rows["player"], pa.array(list(player_ids), pa.string())))

    def _resolve_rows(
        self, rows: pa.Table, partition: PartitionRef, stored_date: date, day: date
    ) -> pa.Table:
        """Return the `rows` that no replacement hides, with current ids and times."""
        calendar, site = self._calendar, self._site
        players, aliases = encode_column(rows, "player"), encode_column(rows, "campaign_id")
        kiosk_ids = [
            site.resolve_player(key, stored_date) for key in players.dictionary.to_pylist()
        ]
        kiosk_indices = players.indices.to_numpy()
        zones = np.array([calendar.get_clock(key, stored_date).plays_timezone for key in kiosk_ids])
        intervals = _convert_intervals(rows, zones, kiosk_indices)
        day_bounds_us = 1e6 * np.array([calendar.get_day_interval(key, day) for key in kiosk_ids])
        # -1 for a play that starts before `day`, 0 for one on it, and 1 for one after it.
        day_offsets = (intervals[:, :1] >= day_bounds_us[kiosk_indices]).sum(1) - 1
        campaign_ids = [
            site.resolve_campaign(alias, day) for alias in aliases.dictionary.to_pylist()
        ]
        columns = {name: rows[name] for name in rows.column_names} | {
            "kiosk_id": pa.array(kiosk_ids).take(players.indices),
            "campaign_id": pa.array(campaign_ids).take(aliases.indices),
            "start_ts": pa.array(intervals[:, 0], TIMESTAMP),
            "end_ts": pa.array(intervals[:, 1], TIMESTAMP),
            "is_requested": day_offsets == 0,
        }
        is_hidden = np.zeros(len(rows), bool)
        for replacement in partition.replacements:
            replaced_ids = set(map(site.get_current_id, replacement.kiosk_ids))
            at_kiosk = np.array([not replaced_ids or key in replaced_ids for key in kiosk_ids])
            on_date = np.array(
                [day + timedelta(day_offset) in replacement.dates for day_offset in (-1, 0, 1)]
            )
            is_hidden |= at_kiosk[kiosk_indices] & on_date[day_offsets + 1]
        names = (*LOGGED_PLAY_SCHEMA.names, "is_requested")
        return pa.table({name: columns[name] for name in names}).filter(~is_hidden)


def _convert_intervals(rows: pa.Table, zones: np.ndarray, kiosk_indices: np.ndarray) -> np.ndarray:
    """Return the intervals in microseconds, with local times read in each kiosk's zone."""
    intervals, parsed_zones = get_intervals_us(rows), encode_column(rows, "zone")
    for zone_index, source_zone in enumerate(parsed_zones.dictionary.to_pylist()):
        if source_zone is None:
            continue
        for zone in set(zones.tolist()) - {source_zone}:
            mask = (parsed_zones.indices.to_numpy() == zone_index) & (zones == zone)[kiosk_indices]
            quarters = intervals[mask, 0] // (QUARTER_HOUR_S * 10**6) * QUARTER_HOUR_S
            quarters_s, inverse = np.unique(quarters, return_inverse=True)
            shifts_s = [
                reinterpret_timezone(at_s, source_zone, zone) - at_s for at_s in quarters_s.tolist()
            ]
            intervals[mask] += 10**6 * np.array(shifts_s, np.int64)[inverse, None]
    return intervals
