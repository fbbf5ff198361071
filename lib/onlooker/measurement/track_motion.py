"""Deciding, for each sample of a track, whether it moved relative to the background."""

import math
from dataclasses import dataclass

from onlooker.core.arrays import Floats
from onlooker.measurement.rectangles import (
    compute_covered_fraction,
    get_body_rectangle,
    get_motion_rectangle,
)
from onlooker.measurement.sway import BackgroundPatch, SwayCompensator
from onlooker.tracking.detection import Head
from onlooker.tracking.tracker import Track
from onlooker.video.frame import Frame

# A track that has travelled this far and has this speed is walking, and needs no pixel test.
MIN_WALKED_HEADS, MIN_WALKING_HEADS_PER_S = 2.0, 1.0
# A poster is often first seen partly occluded, so a patch that keeps failing to match is replaced.
PATCH_TIMEOUT_S = 0.9
# After this many consecutive moving samples, camera sway is no longer compensated.
MAX_COMPENSATED_SAMPLES = 10
# While the camera moves, a track is moving if it is this far from its compensated position.
MIN_COMPENSATED_SHIFT_HEADS = 0.5


@dataclass
class _TrackState:
    """`origin` is the track's first head and `reference_head` a recent one, in current pixels."""

    origin: Head
    reference_head: Head
    reference_s: float
    patch: BackgroundPatch | None = None
    moving_count: int = 0


class TrackMotionEstimator:
    """Sets `Sample.moved` for the tracks of one clip."""

    def __init__(self, side_px: int) -> None:
        self._side_px = side_px
        self._states: dict[Track, _TrackState] = {}

    def update_tracks(
        self,
        updated_tracks: list[Track],
        tracks: list[Track],
        frame: Frame,
        camera: Floats | None,
        sway: SwayCompensator,
    ) -> None:
        """Set `moved` in the last sample of `updated_tracks`. `camera` is any camera motion."""
        self._states = {track: self._states[track] for track in tracks if track in self._states}
        if camera is not None:
            for track_state in self._states.values():
                track_state.origin = _transform_head(track_state.origin, camera)
                track_state.reference_head = _transform_head(track_state.reference_head, camera)
                track_state.patch = None
        for track in updated_tracks:
            sample = track.samples[-1]
            sample.has_camera_motion = camera is not None
            state = self._states.get(track)
            if state is None:
                state = self._states[track] = _TrackState(sample.head, sample.head, frame.at_s)
            elif self._is_walking(track, state):
                sample.moved, state.patch, state.moving_count = True, None, 0
                continue
            elif camera is not None:
                shift_heads = _compute_shift_heads(state.reference_head, sample.head)
                sample.moved = shift_heads > MIN_COMPENSATED_SHIFT_HEADS
            elif state.patch:
                sample.moved = self._test_patch(
                    track, state.patch, state.moving_count, tracks, sway
                )
                state.moving_count = state.moving_count + 1 if sample.moved else 0
                if sample.moved is False:
                    state.reference_head, state.reference_s = sample.head, frame.at_s
            is_expired = frame.at_s - state.reference_s > PATCH_TIMEOUT_S
            if is_expired or (state.patch is None and camera is None):
                state.patch = BackgroundPatch(track, frame, self._side_px)
                state.reference_head, state.reference_s = sample.head, frame.at_s

    def _is_walking(self, track: Track, state: _TrackState) -> bool:
        head = track.samples[-1].head
        return (
            len(track.samples) > 2
            and math.dist(state.origin[:2], head[:2]) > MIN_WALKED_HEADS * head.size
            and track.filter.heads_per_s > MIN_WALKING_HEADS_PER_S
        )

    def _test_patch(
        self,
        track: Track,
        patch: BackgroundPatch,
        moving_count: int,
        tracks: list[Track],
        sway: SwayCompensator,
    ) -> bool | None:
        """Return whether the patch moved, or None if a faster track may have occluded it."""
        compensate = moving_count < MAX_COMPENSATED_SAMPLES
        if sway.has_moved(patch, compensate) is False:
            return False
        if not compensate:
            return True
        rectangle = get_motion_rectangle(track.last_detection, self._side_px)
        min_speed = track.filter.heads_per_s + MIN_WALKING_HEADS_PER_S
        for other in tracks:
            if other is not track and other.filter.heads_per_s > min_speed:
                occluder = get_body_rectangle(other.last_detection, 0.3, self._side_px)
                if compute_covered_fraction(rectangle, occluder) > 0:
                    return None
        return True


def _transform_head(head: Head, transform: Floats) -> Head:
    x, y = (transform @ [head.x, head.y, 1]).tolist()
    return Head(x, y, head.size * math.hypot(*transform[0, :2]))


def _compute_shift_heads(start: Head, end: Head) -> float:
    planar = math.dist(start[:2], end[:2]) / end.size
    return math.hypot(planar, 4 * math.log2(end.size / start.size))
