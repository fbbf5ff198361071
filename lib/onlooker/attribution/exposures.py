"""Joins one kiosk's passers and visits to its plays."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from onlooker.attribution.sampling import PADDING_AFTER_S
from onlooker.core.constants import MIN_OVERLAP_S
from onlooker.core.intervals import Interval, contains_times, find_overlaps, to_microseconds
from onlooker.plays.play_tables import get_intervals_us
from onlooker.warehouse.layout import conform_to_schema
from onlooker.warehouse.schemas import PLAYS, TIME
from onlooker.warehouse.schemas.measured import EXPOSURES

VISIT_COLUMNS = ("visit_id", "age_years", "age_sd_years", "p_female")


def to_microsecond_intervals(intervals: Sequence[Interval]) -> list[Interval]:
    """Convert `intervals` from epoch seconds to epoch microseconds."""
    return [(to_microseconds(start_s), to_microseconds(end_s)) for start_s, end_s in intervals]


class PlayAttributor:
    """Attributes people to a kiosk's `plays` on the date whose local `hours` are given.

    `unsampled` is the time that `sample` excludes. A short play is in the sample if it starts in
    sampled time, and then counts everybody present. A play longer than the sample's padding is
    observed only in sampled time, and counts the people who arrived in it.
    """

    def __init__(self, plays: pa.Table, hours: list[Interval], unsampled: list[Interval]) -> None:
        self._intervals_us = get_intervals_us(plays)
        starts_us, ends_us = self._intervals_us.T
        self._is_long = ends_us - starts_us > PADDING_AFTER_S * 1e6
        starts_unsampled = contains_times(to_microsecond_intervals(unsampled), starts_us)
        self._is_sampled = self._is_long | ~starts_unsampled
        self._screen_shares = plays["screen_share"].fill_null(1).to_numpy()
        hour_starts_us = np.array(to_microsecond_intervals(hours), np.int64)[:, 0]
        hour_indices = np.maximum(np.searchsorted(hour_starts_us, starts_us, "right") - 1, 0)
        plays = plays.append_column("play_id", _compute_play_ids(plays, starts_us))
        self._plays = plays.append_column("hour_ts", pa.array(hour_starts_us[hour_indices], TIME))

    def build_plays_table(
        self, observed: list[Interval], counted: list[Interval], passers: pa.Table | None
    ) -> pa.Table:
        """Return the rows of `plays`.

        `counted` is the sampled part of `observed`. `passers` is None if they were not measured.
        """
        play_count = len(self._plays)
        short_observed_s = self._sum_overlaps_s(observed) * self._is_sampled
        columns = {
            "observed_s": np.where(self._is_long, self._sum_overlaps_s(counted), short_observed_s),
            "duration_s": _get_durations(self._intervals_us) / 1e6,
            "sampled": self._is_sampled,
        }
        if passers is not None:
            pair_keys, overlaps = self._find_pairs(passers, "in_zone")
            pair_keys, in_zone_us = _sum_by_key(pair_keys, _get_durations(overlaps))
            play_indices = pair_keys[in_zone_us >= MIN_OVERLAP_S * 10**6] % max(play_count, 1)
            columns["ots"] = np.bincount(play_indices, minlength=play_count)
        return conform_to_schema(_set_columns(self._plays, columns), PLAYS)

    def build_exposures_table(self, visits: pa.Table) -> pa.Table:
        """Return the rows of `exposures`: one for each visit and play that overlap."""
        pair_keys, overlaps = self._find_pairs(visits, "seen")
        pair_keys, dwell_us = _sum_by_key(pair_keys, _get_durations(overlaps))
        visit_indices, play_indices = np.divmod(pair_keys, max(len(self._plays), 1))
        look_keys, looks = self._find_pairs(visits, "looks")
        has_exposure = np.isin(look_keys, pair_keys)
        pair_indices = np.searchsorted(pair_keys, look_keys[has_exposure])
        look_us = self._normalize_durations_us(looks[has_exposure])
        attention_us = np.bincount(pair_indices, look_us, len(pair_keys))
        columns = {name: visits[name].take(visit_indices) for name in VISIT_COLUMNS} | {
            "dwell_s": dwell_us / 1e6,
            "attention_s": np.round(attention_us * self._screen_shares[play_indices]) / 1e6,
        }
        return conform_to_schema(_set_columns(self._plays.take(play_indices), columns), EXPOSURES)

    def _sum_overlaps_s(self, intervals: list[Interval]) -> np.ndarray:
        """Return each play's seconds within `intervals`."""
        intervals_us = np.array(to_microsecond_intervals(intervals), np.int64).reshape(-1, 2)
        play_indices, _, overlaps = find_overlaps(self._intervals_us, intervals_us)
        return np.bincount(play_indices, _get_durations(overlaps), len(self._plays)) / 1e6

    def _find_pairs(self, people: pa.Table, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the overlaps, (n, 2), of the plays with the intervals in `column`, and their keys.

        A key is the person's index times the number of plays, plus the play's index.
        """
        interval_lists = people[column].combine_chunks()
        intervals_us = get_intervals_us(pa.Table.from_struct_array(interval_lists.flatten()))
        play_indices, interval_indices, overlaps = find_overlaps(self._intervals_us, intervals_us)
        person_indices = interval_lists.value_parent_indices().to_numpy()[interval_indices]
        is_counted = np.where(
            self._is_long[play_indices],
            people["counted"].to_numpy()[person_indices],
            self._is_sampled[play_indices],
        )
        pair_keys = person_indices * len(self._plays) + play_indices
        return pair_keys[is_counted], overlaps[is_counted]

    def _normalize_durations_us(self, intervals_us: np.ndarray) -> np.ndarray:
        """Return the durations, divided by the plays' total screen share where that exceeds 1."""
        if not len(intervals_us):
            return np.zeros(0)
        edges, edge_indices = np.unique(self._intervals_us.T, return_inverse=True)
        share_steps = np.concatenate([self._screen_shares, -self._screen_shares])
        total_shares = np.bincount(edge_indices.reshape(-1), share_steps).cumsum()[:-1].round(9)
        elapsed_us = np.concatenate([[0], (np.diff(edges) / np.maximum(total_shares, 1)).cumsum()])
        return _get_durations(np.interp(intervals_us - edges[0], edges - edges[0], elapsed_us))


def _get_durations(intervals: np.ndarray) -> np.ndarray:
    return intervals[:, 1] - intervals[:, 0]


def _sum_by_key(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct_keys, inverse = np.unique(keys, return_inverse=True)
    return distinct_keys, np.bincount(inverse, values, len(distinct_keys))


def _set_columns(rows: pa.Table, columns: dict[str, np.ndarray]) -> pa.Table:
    return pa.table({name: rows[name] for name in rows.column_names} | columns)


def _compute_play_ids(plays: pa.Table, starts_us: np.ndarray) -> pa.Array:
    kiosk_ids, campaign_ids, creative_ids = (
        plays[name].to_pylist() for name in ("kiosk_id", "campaign_id", "creative_id")
    )
    keys = zip(kiosk_ids, map(str, starts_us.tolist()), campaign_ids, creative_ids, strict=True)
    texts = ("\x1f".join(value for value in key if value is not None) for key in keys)
    hashes = [hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:24] for text in texts]
    return pa.array(hashes, pa.string())
