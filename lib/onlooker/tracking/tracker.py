"""Online multi-object tracking, one sample at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from onlooker.tracking.association import compute_colour_cost, solve_assignment
from onlooker.tracking.detection import Body, Colour, Detection, Face, Head
from onlooker.tracking.kalman import Float64Array, HeadFilter
from onlooker.tracking.params import REFERENCE_STEP_S, TrackingParams
from onlooker.tracking.voting import Vote

COLOUR_WINDOW_SAMPLES = 8
# A body whose head is closer than this to a track's head is a duplicate detection.
DUPLICATE_DISTANCE_HEADS = 0.8
# A head above this size grows faster than the motion model expects, so its cost is lowered.
MIN_CLOSE_UP_SIZE, CLOSE_UP_BONUS = 0.15, 0.35


@dataclass(slots=True)
class Sample:
    """One matched detection. `head` is the filtered estimate, and `step_s` the sampling interval.

    The pixel tests in `onlooker.measurement` set the last five fields, where None is unknown.
    `moved` is motion relative to the background. `is_cut` is an abrupt replacement of the face's
    image, as on a screen. `is_static_face` marks a sample on a face that is part of the background.
    """

    at_s: float
    head: Head
    body: Body | None
    face: Face | None
    by_face: bool
    is_occluded: bool = False
    step_s: float = REFERENCE_STEP_S
    moved: bool | None = None
    has_camera_motion: bool = False
    is_cut: bool = False
    is_shadow: bool | None = None
    is_static_face: bool = False


class Track:
    """One person's filter, samples and votes, starting with `detection` at `at_s`."""

    def __init__(self, params: TrackingParams, detection: Detection, at_s: float) -> None:
        self.filter = HeadFilter(params.motion, detection, at_s)
        self.samples: list[Sample] = []
        self.votes: list[Vote] = []
        # The mean colour of the first samples and of the latest. Neither leaves this process.
        self.first_colour: Colour | None = None
        self.colour: Colour | None = None
        self._colour_count = 0
        self.add_detection(detection, at_s)

    def predict_body(self, at_s: float) -> Body:
        """Return the last body box, extrapolated to `at_s`."""
        body = self.last_detection.body or Body.from_head(self.last_detection.head)
        return body.move_with_head(self.samples[-1].head, self.filter.predict_head(at_s))

    def add_detection(self, detection: Detection, at_s: float) -> None:
        """Append `detection` as a sample. The filter must already be updated with it."""
        self.last_detection, self.last_seen_s = detection, at_s
        head, by_face = self.filter.predict_head(at_s), detection.is_located_by_face
        self.samples.append(
            Sample(at_s, head, detection.body, detection.face, by_face, detection.is_occluded)
        )
        if detection.face and detection.face.vote:
            self.votes.append(detection.face.vote)
        if detection.colour:
            self._colour_count += 1
            weight = 1 / min(self._colour_count, COLOUR_WINDOW_SAMPLES)
            self.colour = tuple(
                _blend_levels(mean, level, weight)
                for mean, level in zip(
                    self.colour or detection.colour, detection.colour, strict=True
                )
            )
            if self._colour_count <= COLOUR_WINDOW_SAMPLES:
                self.first_colour = self.colour


def _blend_levels(mean: float, level: float, weight: float) -> float:
    if math.isnan(mean):
        return level
    return mean if math.isnan(level) else mean + weight * (level - mean)


class Tracker:
    """Associates detections that are `step_s` apart. `tracks` holds the active tracks."""

    def __init__(self, params: TrackingParams, step_s: float = REFERENCE_STEP_S) -> None:
        self._params, self.step_s = params, step_s
        self.tracks: list[Track] = []
        self.ended_tracks: list[Track] = []

    def update(self, detections: Sequence[Detection], at_s: float) -> list[Track]:
        """Continue or start tracks with one sample's detections, and return those tracks."""
        timeout_s = max(self._params.track_timeout_s, 1.5 * self.step_s)
        self.end_tracks(track for track in self.tracks if at_s - track.last_seen_s > timeout_s)
        for track in self.tracks:
            track.filter.predict(at_s)
        # The standard deviation of a true displacement grows with `step_s` on each of three axes.
        max_cost = self._params.max_association_cost + 3 * math.log(self.step_s / REFERENCE_STEP_S)
        model_costs = HeadFilter.compute_costs([track.filter for track in self.tracks], detections)
        costs = self._add_appearance_costs(model_costs.min(0), detections, max_cost)
        matches = solve_assignment(costs, max_cost)
        for row, column in matches.items():
            motion_model = int(model_costs[:, row, column].argmin())
            self.tracks[row].filter.update(detections[column], motion_model)
            self.tracks[row].add_detection(detections[column], at_s)
        updated_tracks = [self.tracks[row] for row in matches]
        matched_columns = set(matches.values())
        unmatched = [
            detection
            for column, detection in enumerate(detections)
            if column not in matched_columns
        ]
        for detection in sorted(unmatched, key=lambda detection: -detection.score):
            if self._can_start_track(detection, at_s):
                updated_tracks.append(Track(self._params, detection, at_s))
                self.tracks.append(updated_tracks[-1])
        for track in updated_tracks:
            track.samples[-1].step_s = self.step_s
        return updated_tracks

    def hold_tracks(self, until_s: float) -> None:
        """Record that every track is stationary until the sample at `until_s`."""
        for track in self.tracks:
            track.last_seen_s = max(track.last_seen_s, until_s - self.step_s)
            track.filter.hold_position(track.last_seen_s)

    def end_tracks(self, tracks: Iterable[Track]) -> None:
        """Move `tracks` to `ended_tracks`."""
        ending_tracks = list(tracks)
        self.ended_tracks += ending_tracks
        self.tracks = [track for track in self.tracks if track not in ending_tracks]

    def _add_appearance_costs(
        self, motion_costs: Float64Array, detections: Sequence[Detection], max_cost: float
    ) -> Float64Array:
        costs = motion_costs - 2 * np.log([detection.score for detection in detections])
        costs -= [CLOSE_UP_BONUS * (item.head.size > MIN_CLOSE_UP_SIZE) for item in detections]
        # Compute the colour term only where `cost < max_cost + 1`: it lowers a cost by at most 1.
        for row, column in np.argwhere(costs < max_cost + 1).tolist():
            detection, params = detections[column], self._params
            limit = (
                params.max_face_colour_cost
                if detection.is_located_by_face
                else params.max_colour_cost
            )
            # One sample's colour is noisy, so it has half the weight of a tracklet's mean.
            costs[row, column] += (
                compute_colour_cost(self.tracks[row].colour, detection.colour, limit) / 2
            )
        return costs

    def _can_start_track(self, detection: Detection, at_s: float) -> bool:
        """Return True if `detection` is confident and duplicates no active track."""
        body, face = detection.body, detection.face
        if face and face.confidence >= self._params.start_face_confidence:
            return True
        if not body or body.score < self._params.start_body_score:
            return False
        position = body.head[:2]
        for track in self.tracks:
            head = track.filter.predict_head(at_s)
            if math.dist(position, head[:2]) < DUPLICATE_DISTANCE_HEADS * head.size:
                return False
            is_unmatched = track.last_seen_s < at_s and len(track.samples) > 2
            if (
                is_unmatched
                and body.compute_iou(track.predict_body(at_s)) > self._params.merged_iou
            ):
                return False
        return True
