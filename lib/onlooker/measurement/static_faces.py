"""Finding the faces in a clip that are part of the background: on posters and on screens.

People who pass in front of a poster give its track false motion, and the tracker can switch
between the poster and a passer. The evidence here is therefore kept by position, not by track.
"""

import math
from dataclasses import dataclass, field

import cv2

from onlooker.core.arrays import Pixels
from onlooker.measurement.rectangles import compute_covered_fraction, get_body_rectangle
from onlooker.measurement.sway import BackgroundPatch, SwayCompensator
from onlooker.tracking.detection import Head
from onlooker.tracking.tracker import Sample, Track
from onlooker.tracking.tracklet_builder import CONFIDENT_FACE_THRESHOLD
from onlooker.video.frame import Frame
from onlooker.video.motion_gate import compute_motion_mask

# A sample belongs to a candidate if its position and size differ by less than this.
MAX_OFFSET_HEADS = 0.4
# A candidate is static if this fraction of its samples match its first pixels exactly, over at
# least `MIN_STATIC_S`, and over either most of the clip, `LONG_STATIC_S`, or several tracks.
MIN_MATCH_FRACTION, MIN_CLIP_FRACTION = 0.5, 0.85
MIN_STATIC_S, LONG_STATIC_S = 4.0, 30.0
# A candidate that is not yet static is replaced after this long without a match.
CANDIDATE_TIMEOUT_S = 3.0
MAX_CANDIDATES = 24
# A candidate is created up to this long after its face is first detected.
MAX_LEAD_S = 0.25

# A cut is found by matching a template of this side, in a search area of this side.
TEMPLATE_HEADS, SEARCH_HEADS, PX_PER_HEAD = 2, 5, 8
MAX_CUT_CORRELATION, MAX_CUT_STEP_S = 0.75, 0.45
# A change of more of the frame than this is a change of light.
MAX_CUT_CHANGED_FRACTION = 0.35


@dataclass
class _Candidate:
    head: Head
    patch: BackgroundPatch
    first_match_s: float
    last_match_s: float
    match_count: int = 0
    matching_tracks: set[Track] = field(default_factory=set)
    samples: list[Sample] = field(default_factory=list)

    def is_static(self, clip_s: float) -> bool:
        span_s = self.last_match_s - self.first_match_s
        test_count = sum(sample.at_s <= self.last_match_s for sample in self.samples)
        if span_s < MIN_STATIC_S or self.match_count < MIN_MATCH_FRACTION * test_count:
            return False
        return len(self.matching_tracks) > 1 or span_s > min(
            MIN_CLIP_FRACTION * clip_s, LONG_STATIC_S
        )


class StaticFaceDetector:
    """Sets `Sample.is_static_face` and `Sample.is_cut` for the tracks of one clip."""

    def __init__(self, side_px: int) -> None:
        self._side_px = side_px
        self._candidates: list[_Candidate] = []
        self._first_s: float | None = None
        self._previous_frame: Frame | None = None

    def update_tracks(
        self, updated_tracks: list[Track], tracks: list[Track], frame: Frame, sway: SwayCompensator
    ) -> None:
        """Test the last sample of each of `updated_tracks`, after its `moved` has been set."""
        if self._first_s is None:
            self._first_s = frame.at_s
        self._candidates = [
            candidate
            for candidate in self._candidates
            if frame.at_s - candidate.last_match_s < LONG_STATIC_S or candidate.is_static(math.inf)
        ]
        for track in updated_tracks:
            sample = track.samples[-1]
            if sample.face and sample.by_face:
                self._match_candidates(track, sample.face.head, frame, sway)
                if sample.moved is not False and sample.face.confidence >= CONFIDENT_FACE_THRESHOLD:
                    sample.is_cut = self._is_cut(track, sample.face.head, tracks, frame)
        self._previous_frame = frame

    def mark_static_samples(self, tracks: list[Track]) -> None:
        """Mark the samples of `tracks` that lie on a static face, at the end of the footage."""
        if self._first_s is None or self._previous_frame is None:
            return
        clip_s = self._previous_frame.at_s - self._first_s
        for candidate in self._candidates:
            if not candidate.is_static(clip_s):
                continue
            for track in tracks:
                indices = [
                    index
                    for index, sample in enumerate(track.samples)
                    if sample.face
                    and _is_near(sample.face.head, candidate.head)
                    # Earlier samples may be of a real person, if the footage then froze.
                    and sample.at_s >= candidate.first_match_s - MAX_LEAD_S
                ]
                # A passer whose face crosses the position has no sample that stays on it.
                if track in candidate.matching_tracks or len(indices) > len(track.samples) / 2:
                    for sample in track.samples[indices[0] : indices[-1] + 1] if indices else ():
                        if math.dist(sample.head[:2], candidate.head[:2]) < candidate.head.size:
                            sample.is_static_face, sample.moved = True, False
        self._candidates, self._first_s, self._previous_frame = [], None, None

    def _match_candidates(
        self, track: Track, head: Head, frame: Frame, sway: SwayCompensator
    ) -> None:
        sample = track.samples[-1]
        candidate = next((item for item in self._candidates if _is_near(head, item.head)), None)
        if candidate:
            candidate.samples.append(sample)
            if sway.has_moved(candidate.patch, compensate=sample.moved is False) is False:
                candidate.last_match_s = frame.at_s
                candidate.match_count += 1
                candidate.matching_tracks.add(track)
                return
            is_expired = frame.at_s - candidate.last_match_s > CANDIDATE_TIMEOUT_S
            if sample.moved is not False or not is_expired or candidate.is_static(math.inf):
                return
            self._candidates.remove(candidate)
        if sample.moved is False and len(self._candidates) < MAX_CANDIDATES:
            patch = BackgroundPatch(track, frame, self._side_px)
            self._candidates.append(_Candidate(head, patch, frame.at_s, frame.at_s))

    def _is_cut(self, track: Track, head: Head, tracks: list[Track], frame: Frame) -> bool:
        """Return True if nothing near `head` in the previous frame resembles this face."""
        previous = self._previous_frame
        if not previous or previous.luma.shape != frame.luma.shape:
            return False
        if track.samples[-1].has_camera_motion or frame.at_s - previous.at_s > MAX_CUT_STEP_S:
            return False
        x, y, size = (value * self._side_px for value in head)
        height, width = frame.luma.shape
        # A face at the side of the frame may have just entered it.
        if not (1.5 * size < x < width - 1.5 * size and 0 < y < height):
            return False
        face = x - size, y - size, x + size, y + size
        for other in tracks:
            # A face that emerges from behind a moving person also appears abruptly.
            if other is not track and other.filter.heads_per_s > 1 and len(other.samples) > 2:
                occluder = get_body_rectangle(other.last_detection, 1, self._side_px)
                if compute_covered_fraction(face, occluder) > 0:
                    return False
        template = _crop_heads(frame, x, y, size, TEMPLATE_HEADS)
        search_area = _crop_heads(previous, x, y, size, SEARCH_HEADS)
        correlations = cv2.matchTemplate(search_area, template, cv2.TM_CCOEFF_NORMED)
        if correlations.max() >= MAX_CUT_CORRELATION:
            return False
        changed = compute_motion_mask(previous.block_means, frame.block_means)
        return cv2.countNonZero(changed) < MAX_CUT_CHANGED_FRACTION * changed.size


def _crop_heads(frame: Frame, x: float, y: float, size_px: float, side_heads: int) -> Pixels:
    return frame.crop_square(x, y, side_heads * size_px, side_heads * PX_PER_HEAD)


def _is_near(head: Head, other: Head) -> bool:
    offset = math.dist(head[:2], other[:2]) + abs(head.size - other.size)
    return offset < MAX_OFFSET_HEADS * other.size
