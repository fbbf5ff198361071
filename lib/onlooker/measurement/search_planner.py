"""Deciding what to search in a sample, and how often to sample, from the state of the tracks."""

import math
import statistics

import numpy as np

from onlooker.core.arrays import Pixels
from onlooker.measurement.frame_detector import SearchRequest
from onlooker.measurement.rectangles import get_body_rectangle
from onlooker.measurement.search import get_block_slices
from onlooker.tracking.detection import Detection
from onlooker.tracking.tracker import Track
from onlooker.video.frame import Frame

# A periodic search also covers tracked bodies and far heads for faces. Every second one also
# searches for the bodies of the tracks that are followed by their faces alone.
PERIODIC_SEARCH_S = 0.55
# A face above this size in source pixels and this confidence is tracked without its body.
MIN_FACE_ONLY_PX, MIN_FACE_ONLY_CONFIDENCE = 24, 0.7
MIN_FAST_HEADS_PER_S = 5.0
# Distant people are sampled at half the rate if their median and maximum speeds are under these.
MAX_MEDIAN_HEADS_PER_S, MAX_WALKING_HEADS_PER_S = 3.0, 12.0


class SearchPlanner:
    """Builds the search requests of one clip."""

    def __init__(self, side_px: int) -> None:
        self._side_px = side_px
        self._last_periodic_s, self._periodic_count = -math.inf, 0

    def build_full_request(
        self, tracks: list[Track], frame: Frame, can_probe: bool
    ) -> SearchRequest:
        """Return a search of the whole of `frame`."""
        self._last_periodic_s, mask = frame.at_s, np.ones_like(frame.block_means)
        return SearchRequest(mask, mask, tracks, can_probe=can_probe)

    def build_request(
        self, changed: Pixels, tracks: list[Track], updated_tracks: list[Track], frame: Frame
    ) -> SearchRequest:
        """Return a search of `changed` blocks and `tracks`. `updated_tracks` were last matched."""
        is_periodic = frame.at_s - self._last_periodic_s > PERIODIC_SEARCH_S
        if is_periodic:
            self._last_periodic_s, self._periodic_count = frame.at_s, self._periodic_count + 1
        is_thorough = is_periodic or _may_occlude_faces(tracks)
        rectangles = {
            track: get_body_rectangle(Detection(track.predict_body(frame.at_s)), 0, self._side_px)
            for track in tracks
        }
        face_only_tracks = []
        if not (is_periodic and self._periodic_count % 2 == 0):
            face_only_tracks = [
                track
                for track in tracks
                if track in updated_tracks and self._is_face_only(track, frame)
            ]
        body_mask = changed.copy()
        for track in face_only_tracks:
            body_mask[get_block_slices(*np.add(rectangles[track], self._get_margins_px(track)))] = 0
        face_mask = changed if is_thorough else body_mask.copy()
        for track in tracks:
            if track not in face_only_tracks:
                body_mask[get_block_slices(*rectangles[track])] = 1
        return SearchRequest(body_mask, face_mask, tracks, is_thorough, is_periodic)

    def _is_face_only(self, track: Track, frame: Frame) -> bool:
        """Return True if the face of `track` is large and confident enough to track alone."""
        faces = [sample.face for sample in track.samples[-2:]]
        size_px = track.last_detection.head.size * self._side_px * frame.scale
        return (
            size_px > MIN_FACE_ONLY_PX
            and len(faces) == 2
            and all(face and face.confidence > MIN_FACE_ONLY_CONFIDENCE for face in faces)
        )

    def _get_margins_px(self, track: Track) -> np.ndarray:
        """Return the offsets that extend a body's rectangle over its motion between searches."""
        x_margin = 0.7 + PERIODIC_SEARCH_S * track.filter.heads_per_s
        head_px = track.last_detection.head.size * self._side_px
        return np.array([-x_margin, -0.7, x_margin, 0.7]) * head_px


def is_view_distant(tracks: list[Track]) -> bool:
    """Return True if all `tracks` are distant, and slow enough for half the sample rate."""
    speeds = [track.filter.heads_per_s for track in tracks if len(track.samples) > 2]
    return (
        bool(speeds)
        and all(track.last_detection.head.is_distant for track in tracks)
        and statistics.median(speeds) < MAX_MEDIAN_HEADS_PER_S
        and max(speeds) < MAX_WALKING_HEADS_PER_S
    )


def has_lost_face(track: Track, detections: list[Detection], at_s: float) -> bool:
    """Return True if `track` last had a near, confident face, and `detections` lack it."""
    face, predicted = track.last_detection.face, track.filter.predict_head(at_s)
    if not (face and face.confidence > MIN_FACE_ONLY_CONFIDENCE and _has_near_face(track)):
        return False
    heads = (detection.face.head for detection in detections if detection.face)
    return all(math.dist(head[:2], predicted[:2]) > predicted.size for head in heads)


def _has_near_face(track: Track) -> bool:
    face = track.last_detection.face
    return face is not None and not face.head.is_distant


def _may_occlude_faces(tracks: list[Track]) -> bool:
    """Return False only for at most one near face, whose speed is known and low."""
    face_tracks = [track for track in tracks if _has_near_face(track)]
    return len(face_tracks) > 1 or any(
        len(track.samples) == 1 or track.filter.heads_per_s > MIN_FAST_HEADS_PER_S
        for track in face_tracks
    )
