"""The calibrated probabilities that a track is a distinct person, and that its face was seen.

Three logistic models are applied. `box` calibrates the person detector's score by box height.
`person` combines that with motion, size and face evidence. `face` decides whether a passer is a
visit. `python -m benchmarks.fit_track_score` fits them and writes track_score.json.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from onlooker.core.intervals import sum_durations_s, union
from onlooker.core.probability import sigmoid
from onlooker.tracking.params import REFERENCE_STEP_S
from onlooker.tracking.tracklet import Tracklet

COEFFICIENTS_PATH = Path(__file__).with_name("track_score.json")
# A box's calibration depends on its height between these limits. Smaller people are unlabelled.
MIN_CALIBRATED_PX, FULL_RESOLUTION_PX = 45, 64
# A track that the footage cuts short, or that runs from one side of the frame to the other, is
# not a fragment. It is scored as if it had lasted at least this long.
MIN_CREDITED_DURATION_S, MAX_EDGE_DISTANCE_HEADS = 2.0, 2.0
# A faster track is scored as if it had covered its extent at this speed.
WALKING_HEADS_PER_S = 5.0
# Evidence saturates at these values.
MAX_DURATION_S, MAX_EXTENT_HEADS, MAX_FACE_COUNT = 4.0, 12.0, 15
MAX_PROBABILITY, MAX_SHAPE_ERROR = 0.98, 0.2
# A more confident face progressively cancels a shape error. The first limit is for a track that
# stays within `MAX_SEATED_EXTENT_HEADS`, as a seated person does and a passing dog does not.
MIN_SEATED_CONFIDENCE, MIN_TRAVELLING_CONFIDENCE, MAX_SEATED_EXTENT_HEADS = 0.7, 0.9, 3.0

type Features = Mapping[str, float]


@dataclass(frozen=True)
class TrackScoreModel:
    """The coefficients of the three logistic models, keyed by feature name."""

    box: Features
    person: Features
    face: Features

    def score_person(self, track: Tracklet, shape_error: float, is_truncated: bool) -> float:
        """Return the probability that `track` is a person who has no better track."""
        features = compute_person_features(track, self.box, shape_error, is_truncated)
        return apply_logistic(self.person, features)

    def score_face(self, track: Tracklet) -> float:
        """Return the probability that the face detections of `track` are of its face."""
        if track.evidence.face_count < 2:
            return 0.0
        return apply_logistic(self.face, compute_face_features(track))


@cache
def load_track_score_model() -> TrackScoreModel:
    """Return the bundled coefficients."""
    return TrackScoreModel(**json.loads(COEFFICIENTS_PATH.read_bytes())["coefficients"])


def apply_logistic(coefficients: Features, features: Features) -> float:
    """Return the sigmoid of the dot product of `coefficients` and `features`."""
    return sigmoid(sum(coefficients[name] * value for name, value in features.items()))


def compute_box_features(score_logit: float, log_resolution_px: float) -> Features:
    """Return the features of one box or, since they are nearly linear, of a track's mean box."""
    log_resolution_px = max(log_resolution_px, math.log(MIN_CALIBRATED_PX))
    return {
        "intercept": 1.0,
        "score_logit": score_logit,
        "low_resolution": max(math.log(FULL_RESOLUTION_PX) - log_resolution_px, 0),
    }


def compute_person_features(
    track: Tracklet, box_coefficients: Features, shape_error: float, is_truncated: bool
) -> Features:
    """Return the features of the `person` model.

    `shape_error` is from `compute_shape_error`. `is_truncated` means that the track
    touches unobserved time, so that its duration is only a lower bound.
    """
    stats, cues = track.evidence, track.cues
    assert cues
    body = 0.0
    if count := stats.body_count:
        mean_box = compute_box_features(
            cues.body_logit_sum / count, cues.body_log_resolution_sum / count
        )
        body = apply_logistic(box_coefficients, mean_box)
    # A few faces on a long track say little about the track as a whole.
    face = stats.face_confidence_sum / max(stats.face_count, stats.sample_count / 2)
    # Likewise a few bodies, unless the search skipped them because it was following the face.
    body *= min(2 * (stats.body_count + stats.confident_face_count) / stats.sample_count, 1)
    either = min(max(1 - (1 - body) * (1 - face), 1 - MAX_PROBABILITY), MAX_PROBABILITY)
    # Gaps that were bridged by linking are no evidence. The first sample has no motion state.
    tracked_s = (
        sum_durations_s(union([*track.moving, *track.still, *track.seen])) + REFERENCE_STEP_S
    )
    duration_s = max(
        min(track.duration_s, tracked_s),
        track.extent_heads / WALKING_HEADS_PER_S,
        MIN_CREDITED_DURATION_S if is_truncated or _crosses_frame(track) else 0,
    )
    is_seated = track.extent_heads < MAX_SEATED_EXTENT_HEADS
    min_confidence = MIN_SEATED_CONFIDENCE if is_seated else MIN_TRAVELLING_CONFIDENCE
    return {
        "intercept": 1.0,
        # Scaled to about -1 to 1, so that the fit's prior weighs on it as on the other features.
        "detection_logit": math.log(either / (1 - either)) / 4,
        "log_duration": math.log(min(duration_s, MAX_DURATION_S)),
        "log_extent": math.log1p(min(track.extent_heads, MAX_EXTENT_HEADS)),
        # In a crowd, occlusion can hide the motion state of every sample.
        "moving_fraction": track.moving_fraction if track.still else 1.0,
        # A face explains a box of an unexpected size or shape, such as that of a seated person.
        "shape_error": min((1 - face) / (1 - min_confidence), 1)
        * min(shape_error / MAX_SHAPE_ERROR, 1),
    }


def _crosses_frame(track: Tracklet) -> bool:
    left, right = sorted((track.first, track.last), key=lambda state: state.x)
    edge_distance_heads = max(left.x / left.size, (track.frame[0] - right.x) / right.size)
    return edge_distance_heads < MAX_EDGE_DISTANCE_HEADS and right.x - left.x > track.frame[0] / 2


def compute_face_features(track: Tracklet) -> Features:
    """Return the features of the `face` model."""
    stats = track.evidence
    # Normalised to samples that are `REFERENCE_STEP_S` apart, for low frame rates.
    confident_count = stats.confident_face_count / get_prior_sample_count(track)
    if not track.vote:
        # Sporadic detections of a face that is too small to classify vary with the bit rate.
        confident_count *= min(2 * stats.confident_face_count / stats.sample_count, 1) ** 2
    return {
        "intercept": 1.0,
        "mean_confidence": _compute_mean_confidence(track),
        "log_confident_count": math.log1p(min(confident_count, MAX_FACE_COUNT)),
    }


def get_prior_sample_count(track: Tracklet) -> float:
    """Return the number of zero scores that are added to a mean: those of `REFERENCE_STEP_S`.

    This shrinks the mean of a short track, since false positives last only a few samples.
    """
    return min(REFERENCE_STEP_S * track.evidence.sample_count / track.duration_s, 1)


def _compute_mean_confidence(track: Tracklet) -> float:
    stats = track.evidence
    return stats.face_confidence_sum / (stats.face_count + get_prior_sample_count(track))
