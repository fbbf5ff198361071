"""Removing the weak body detections that are background, such as a bollard or a plant.

If they stayed, a passer's track could switch to one, and the passer would be counted again.
"""

import statistics
from collections import deque

from onlooker.measurement.sway import BackgroundPatch
from onlooker.tracking.detection import Body, Detection
from onlooker.tracking.tracker import Track
from onlooker.video.frame import Frame

# A track is background once it has this many still samples, none that moved, and a low mean score.
MIN_STILL_COUNT, MAX_MEAN_SCORE = 6, 0.5
MIN_IOU = 0.5
MAX_STATIC_BODIES = 32


class StaticBodyFilter:
    """Holds the boxes and pixels of one clip's static bodies."""

    def __init__(self, side_px: int) -> None:
        self._side_px = side_px
        self._bodies: deque[tuple[Body, BackgroundPatch]] = deque(maxlen=MAX_STATIC_BODIES)

    def add_static_tracks(self, updated_tracks: list[Track], frame: Frame) -> list[Track]:
        """Store and return those of `updated_tracks` that have proved to be background."""
        static_tracks = []
        for track in updated_tracks:
            if (body := track.last_detection.body) and _is_background(track):
                self._bodies.append((body, BackgroundPatch(track, frame, self._side_px)))
                static_tracks.append(track)
        return static_tracks

    def is_static(self, detection: Detection, frame: Frame) -> bool:
        """Return True if `detection` is a static body whose pixels have not changed."""
        if detection.face or not detection.body:
            return False
        return any(
            body.compute_iou(detection.body) > MIN_IOU
            and reference.patch.has_moved(frame.luma) is False
            for body, reference in self._bodies
        )


def _is_background(track: Track) -> bool:
    samples = track.samples
    return (
        not any(sample.moved or sample.face for sample in samples)
        and sum(sample.moved is False for sample in samples) == MIN_STILL_COUNT
        and statistics.fmean(sample.body.score for sample in samples if sample.body)
        < MAX_MEAN_SCORE
    )
