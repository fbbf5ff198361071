"""Detecting overlays: clocks, tickers and logos that a player logs as if they were adverts.

A *region* is what a screen shows in one place: a BrightSign zone, or a Xibo layout. A *run* is a
sequence of consecutive plays in a region. An overlay is a region with no campaign, whose runs
contain whole loops of other content.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Logs round their timestamps to the second.
TOLERANCE_S = 1.5
MIN_LOOP_PLAY_COUNT = 2
# An advert is never this long.
MIN_OVERLAY_S = 300.0


class _Runs(NamedTuple):
    """(runs, 2) starts and ends, and the index of each play's run."""

    intervals: np.ndarray
    run_indices: np.ndarray


def find_overlays(
    screens: pa.Array,
    regions: pa.Array,
    contents: pa.Array,
    intervals: np.ndarray,
    has_campaign: np.ndarray,
) -> np.ndarray:
    """Return a mask of the plays that are overlays.

    Each argument has one element per play: the names of its screen, region and content, its
    (start_s, end_s), and whether it belongs to a campaign.
    """
    if has_campaign.all():
        return ~has_campaign
    screen_ids = _encode_names(screens)
    region_ids = _encode_pairs(screen_ids, _encode_names(regions))
    content_ids = _encode_pairs(region_ids, _encode_names(contents))
    # Give each screen its own part of the time axis, so that one sort serves them all.
    stride_s = np.ptp(intervals) + 10 * TOLERANCE_S
    intervals = intervals - intervals.min() + stride_s * screen_ids[:, None]
    region_runs, content_runs = (_merge_runs(ids, intervals) for ids in (region_ids, content_ids))
    durations_s = intervals[:, 1] - intervals[:, 0]

    # The region's run contains campaigns' plays, and is not just a spot beside a sponsored ticker.
    campaign_runs = content_runs.intervals[np.unique(content_runs.run_indices[has_campaign])]
    is_long_run = np.diff(region_runs.intervals)[:, 0] >= MIN_OVERLAY_S
    spans_campaigns = (
        _count_contained(region_runs.intervals, intervals[has_campaign]) >= MIN_LOOP_PLAY_COUNT
    ) & (is_long_run | (_count_contained(region_runs.intervals, campaign_runs) > 0))

    # Without campaigns to compare with, the region shows one item while other content changes.
    _, first_plays = np.unique(content_ids, return_index=True)
    has_one_content = np.bincount(region_ids[first_plays]) == 1
    other_run_counts = _count_contained(content_runs.intervals, content_runs.intervals) - 1
    spans_changes = (other_run_counts >= MIN_LOOP_PLAY_COUNT)[content_runs.run_indices]
    other_play_counts = _count_contained(intervals, intervals) - 1
    is_long_play = (durations_s >= MIN_OVERLAY_S) & (other_play_counts >= MIN_LOOP_PLAY_COUNT)

    spans_loop = (
        spans_campaigns[region_runs.run_indices]
        | (spans_changes & has_one_content[region_ids])
        | is_long_play
    )
    mostly_spans_loops = 2 * np.bincount(region_ids, durations_s * spans_loop) >= np.bincount(
        region_ids, durations_s
    )
    return (mostly_spans_loops & (np.bincount(region_ids, has_campaign) == 0))[region_ids]


def _encode_names(names: pa.Array) -> np.ndarray:
    return pc.fill_null(names, "").dictionary_encode().indices.to_numpy().astype(np.int64)


def _encode_pairs(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    return np.unique(first_ids * (second_ids.max() + 1) + second_ids, return_inverse=True)[1]


def _merge_runs(group_ids: np.ndarray, intervals: np.ndarray) -> _Runs:
    """Merge the intervals of each group that follow each other within TOLERANCE_S."""
    order = np.lexsort((intervals[:, 0], group_ids))
    starts_s, ends_s = intervals[order].T
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(group_ids[order]) != 0) | (starts_s[1:] > ends_s[:-1] + TOLERANCE_S)
    run_indices = np.empty_like(order)
    run_indices[order] = is_first.cumsum() - 1
    run_ends_s = np.maximum.reduceat(ends_s, np.flatnonzero(is_first))
    return _Runs(np.column_stack([starts_s[is_first], run_ends_s]), run_indices)


def _count_contained(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Estimate how many `inner` intervals lie within each `outer` one, in O(n log n).

    The estimate is the smaller of the number that start in it and the number that end in it.
    """
    starts_s, ends_s = np.sort(inner[:, 0]), np.sort(inner[:, 1])
    start_counts = np.diff(np.searchsorted(starts_s, outer - TOLERANCE_S))
    end_counts = np.diff(np.searchsorted(ends_s, outer + TOLERANCE_S))
    return np.minimum(start_counts, end_counts)[:, 0]
