"""The expected shape of a person, and their expected height at each row of the frame.

Under a pinhole camera, the height of a person on a plane is linear in the row of their feet.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onlooker.tracking.tracklet import Tracklet

# The fit needs this many walking people, and subsamples to the upper limit.
MIN_FIT_TRACKS, MAX_FIT_TRACKS = 6, 300
MIN_FIT_EXTENT_HEADS, MIN_FIT_BODY_SCORE, MIN_WHOLE_BODY_COUNT = 4.0, 0.55, 3
# Pairs of tracks whose feet are closer than this, in body heights, do not constrain the slope.
MIN_ROW_SEPARATION = 0.1
# Children, seated people and stairs stay within this ratio of the expected height.
HEIGHT_TOLERANCE_RATIO = 1.8
# The limit on a box's width over its height. A camera that looks steeply down raises it to this
# multiple of the median aspect of its people.
MAX_UPRIGHT_ASPECT, ASPECT_TOLERANCE_RATIO = 0.45, 1.25
# A person in a wheelchair, on a bicycle or with a pram is as wide as a dog, but taller than one.
MIN_SEATED_HEIGHT_RATIO, MAX_SEATED_ASPECT = 0.62, 1.0


class HeightModel(NamedTuple):
    """`height = slope * bottom + intercept`, fitted between two values of `bottom`."""

    slope: float
    intercept: float
    min_bottom: float
    max_bottom: float
    max_aspect: float

    def compute_error(self, bottom: float, height: float, aspect: float) -> float:
        """Return the summed log ratios by which a box's height and aspect exceed tolerance."""
        # Beyond the fitted rows, the height may follow the line or stay at its last value.
        fitted_bottom = min(max(bottom, self.min_bottom), self.max_bottom)
        low, high = sorted(self.slope * row + self.intercept for row in (bottom, fitted_bottom))
        ratio = max(low / height, height / max(high, 1e-3))
        max_aspect = self.max_aspect
        if height > MIN_SEATED_HEIGHT_RATIO * low:
            max_aspect = max(max_aspect, MAX_SEATED_ASPECT)
        return _compute_excess(ratio, HEIGHT_TOLERANCE_RATIO) + _compute_excess(aspect, max_aspect)


def fit_height_model(tracks: Sequence[Tracklet]) -> HeightModel | None:
    """Return a Theil-Sen fit to the confident, walking `tracks`, or None if there are too few."""
    boxes = [
        box
        for track in tracks
        if (box := _get_mean_box(track))
        and track.evidence.body_score_sum > MIN_FIT_BODY_SCORE * track.evidence.body_count
        and track.extent_heads > MIN_FIT_EXTENT_HEADS
    ]
    if len(boxes) < MIN_FIT_TRACKS:
        return None
    bottoms, heights, aspects = np.array(boxes[:: math.ceil(len(boxes) / MAX_FIT_TRACKS)]).T
    row_steps, height_steps = bottoms[:, None] - bottoms, heights[:, None] - heights
    is_separated = row_steps > MIN_ROW_SEPARATION * np.median(heights)
    slope = 0.0
    if is_separated.any():
        slope = max(float(np.median(height_steps[is_separated] / row_steps[is_separated])), 0)
    intercept = float(np.median(heights - slope * bottoms))
    max_aspect = max(MAX_UPRIGHT_ASPECT, ASPECT_TOLERANCE_RATIO * float(np.median(aspects)))
    return HeightModel(slope, intercept, float(bottoms.min()), float(bottoms.max()), max_aspect)


def compute_shape_error(track: Tracklet, model: HeightModel | None) -> float:
    """Return the summed log ratios by which the size and aspect of `track` exceed tolerance.

    It is weighted by the fraction of the bodies that are whole.
    """
    if not track.cues or not (box := _get_mean_box(track)):
        return 0.0
    error = model.compute_error(*box) if model else _compute_excess(box[2], MAX_UPRIGHT_ASPECT)
    return error * track.cues.whole_body_count / track.evidence.body_count


def _compute_excess(value: float, limit: float) -> float:
    return math.log(max(value / limit, 1))


def _get_mean_box(track: Tracklet) -> tuple[float, float, float] | None:
    """Return the mean bottom, height and aspect of the whole bodies of `track`, if any."""
    cues = track.cues
    if not cues or cues.whole_body_count < MIN_WHOLE_BODY_COUNT:
        return None
    count = cues.whole_body_count
    aspect = cues.whole_body_width_sum / cues.whole_body_height_sum
    return cues.whole_body_bottom_sum / count, cues.whole_body_height_sum / count, aspect
