"""Tracking the people in one clip: the motion gate, the detectors, the tracker and pixel tests."""

import math
from dataclasses import replace

import cv2
import numpy as np

from onlooker.config.camera import CameraConfig
from onlooker.core.arrays import Pixels
from onlooker.measurement.camera_motion import CameraMotionDetector
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.face_verifier import (
    MAX_STATIONARY_HEADS_PER_S,
    compute_pose_difference_deg,
)
from onlooker.measurement.frame_detector import FrameDetector, SearchRequest
from onlooker.measurement.rectangles import (
    compute_covered_fraction,
    get_body_rectangle,
    get_head_rectangle,
    get_motion_rectangle,
)
from onlooker.measurement.search import clear_regions, get_block_slices
from onlooker.measurement.search_planner import SearchPlanner, has_lost_face, is_view_distant
from onlooker.measurement.shadows import ShadowDetector
from onlooker.measurement.static_bodies import StaticBodyFilter
from onlooker.measurement.static_faces import StaticFaceDetector
from onlooker.measurement.sway import SwayCompensator
from onlooker.measurement.top_crops import TopCropBuffer
from onlooker.measurement.track_motion import TrackMotionEstimator
from onlooker.tracking.detection import Detection
from onlooker.tracking.params import REFERENCE_STEP_S
from onlooker.tracking.tracker import Track, Tracker
from onlooker.video.frame import Frame
from onlooker.video.motion_gate import compute_motion_mask
from onlooker.vision.runtime import load_models

MAX_SAME_POSE_DEG = 8.0


class ClipTracker:
    """Tracks the samples of one clip, which are `step_s` apart.

    `has_motion` says whether the last sample differed from what was last searched.
    """

    def __init__(self, config: MeasurementConfig, camera: CameraConfig, step_s: float) -> None:
        self._config, self._camera, self._side_px = config, camera, config.search_px
        self.detector, self.tracker = FrameDetector(config, camera), Tracker(config.params, step_s)
        self._camera_motion = CameraMotionDetector(config.search_px)
        self._track_motion = TrackMotionEstimator(config.search_px)
        self._static_faces = StaticFaceDetector(config.search_px)
        self._static_bodies = StaticBodyFilter(config.search_px)
        self._shadows = ShadowDetector(config.search_px)
        classifier = load_models(config.models).classify_faces
        self._top_crops = TopCropBuffer(classifier) if classifier.age_gender else None
        # The mean of each block when it was last searched, so that slow changes accumulate.
        self._searched_blocks: Pixels | None = None
        self._updated_tracks: list[Track] = []
        self._planner = SearchPlanner(config.search_px)
        self._lookahead: tuple[float, list[Detection]] | None = None
        self.step_s, self._last_sample_s = step_s, -math.inf
        self.has_motion = False

    def is_due(self, at_s: float) -> bool:
        """Return False for every second sample while everybody in view is distant and slow."""
        return at_s - self._last_sample_s > 1.5 * self.step_s or not self._is_half_rate()

    def _is_half_rate(self) -> bool:
        is_allowed = not self._config.exhaustive and self.step_s <= REFERENCE_STEP_S
        return is_allowed and is_view_distant(self._updated_tracks)

    def process_frame(self, frame: Frame) -> None:
        """Update the tracks with the sample `frame`."""
        tracker = self.tracker
        tracker.step_s = self.step_s * (2 if self._is_half_rate() else 1)
        self._last_sample_s = frame.at_s
        camera = self._camera_motion.detect_motion(frame, tracker.tracks)
        if camera is not None:
            for track in tracker.tracks:
                track.filter.apply_camera_motion(camera)
        detections = self._detect_people(frame)
        detections = [item for item in detections if not self._static_bodies.is_static(item, frame)]
        updated = self._updated_tracks = tracker.update(detections, frame.at_s)
        unmatched_tracks = (track for track in tracker.tracks if track not in updated)
        tracker.end_tracks(track for track in unmatched_tracks if self._has_left(track, frame))
        sway = SwayCompensator(frame, tracker.tracks, self._side_px)
        self._track_motion.update_tracks(updated, tracker.tracks, frame, camera, sway)
        for track in self._static_bodies.add_static_tracks(updated, frame):
            tracker.tracks.remove(track)
            updated.remove(track)
        self._static_faces.update_tracks(updated, tracker.tracks, frame, sway)
        self._shadows.update_tracks(updated, tracker.tracks, frame)
        if self._top_crops:
            self._top_crops.add_crops(updated, self.detector.faces.crops)
            self._top_crops.classify_ended_tracks(tracker.tracks)

    def _has_left(self, track: Track, frame: Frame) -> bool:
        """Return True if an unmatched track must end now, before it matches a new arrival."""
        x, y, _ = track.filter.predict_head(frame.at_s)
        height, width = (side / self._side_px for side in frame.luma.shape)
        return len(track.samples) == 1 or not (0 < x < width and 0 < y < height)

    def end_tracks(self) -> None:
        """End every track, at the end of the footage or at a gap in it."""
        self.tracker.end_tracks(self.tracker.tracks)
        self._static_faces.mark_static_samples(self.tracker.ended_tracks)
        self._searched_blocks, self._updated_tracks = None, []
        if self._top_crops:
            self._top_crops.classify_ended_tracks([])

    def _detect_people(self, frame: Frame) -> list[Detection]:
        tracks, searched_blocks = self.tracker.tracks, self._searched_blocks
        is_first = searched_blocks is None or searched_blocks.shape != frame.block_means.shape
        if is_first or self._config.exhaustive:
            self._searched_blocks, self.has_motion = frame.block_means.copy(), True
            request = self._planner.build_full_request(tracks, frame, can_probe=not is_first)
            return self.detector.detect_people(frame, request)
        assert searched_blocks is not None
        changed = self._compute_changed_blocks(searched_blocks, frame)
        self.has_motion = bool(changed.any())
        idle_tracks = [track for track in self._updated_tracks if self._is_idle(track, changed)]
        active_tracks = [track for track in tracks if track not in idle_tracks]
        detections = []
        if active_tracks or self.has_motion:
            request = self._planner.build_request(
                changed, active_tracks, self._updated_tracks, frame
            )
            detections = self.detector.detect_people(frame, request)
            if not request.is_thorough and any(
                has_lost_face(track, detections, frame.at_s)
                for track in active_tracks
                if track in self._updated_tracks
            ):
                # A sudden start or stop takes a face out of the tile at its predicted position.
                request = replace(request, face_mask=changed, is_thorough=True)
                detections = self.detector.detect_people(frame, request)
            cv2.copyTo(frame.block_means, request.face_mask, searched_blocks)
        # The pixels of an idle track are unchanged, so its last detection still applies.
        cached_detections = [
            replace(last, face=last.face and last.face.copy_as_cached())
            for last in (track.last_detection for track in idle_tracks)
            if not any(self._is_same_person(last, detection) for detection in detections)
        ]
        return detections + cached_detections

    def _is_idle(self, track: Track, changed: Pixels) -> bool:
        """Return True if `track` was still in its last two samples and its blocks are unchanged."""
        if [sample.moved for sample in track.samples[-2:]] != [False, False]:
            return False
        rectangle = get_motion_rectangle(track.last_detection, self._side_px)
        return not changed[get_block_slices(*rectangle)].any()

    def _is_same_person(self, first: Detection, second: Detection) -> bool:
        heads = [get_head_rectangle(item.head, 0.6, self._side_px) for item in (first, second)]
        return max(compute_covered_fraction(*heads), compute_covered_fraction(*heads[::-1])) > 0.4

    def _compute_changed_blocks(self, previous_blocks: Pixels, frame: Frame) -> Pixels:
        mask = compute_motion_mask(previous_blocks, frame.block_means)
        clear_regions(mask, self._camera.ignore)
        return mask

    def has_crossing_within(self, duration_s: float, frame: Frame) -> bool:
        """Return True if a new track is fast enough to cross `frame` within `duration_s`."""
        min_speed = frame.luma.shape[1] / self._side_px / duration_s
        new_samples = (track.samples for track in self._updated_tracks if len(track.samples) == 3)
        return any(
            abs(last.head.x - first.head.x) > min_speed * (last.at_s - first.at_s)
            for first, _, last in new_samples
        )

    def try_skip_to(self, next_keyframe: Frame, frame: Frame) -> bool:
        """Return True if the samples from `frame` to `next_keyframe` can be skipped.

        In that case, every track is held at its position until `next_keyframe.at_s`.
        """
        can_skip = self._is_scene_unchanged(frame, next_keyframe)
        if can_skip:
            self.tracker.hold_tracks(next_keyframe.at_s)
        return can_skip

    def _is_scene_unchanged(self, frame: Frame, next_keyframe: Frame) -> bool:
        """Return True if both frames show the same background and the same stationary people."""
        tracks = self.tracker.tracks
        if len(tracks) > len(self._updated_tracks):
            return False
        changed = self._compute_changed_blocks(frame.block_means, next_keyframe)
        if not changed.any():
            return True
        if frame.luma.shape != next_keyframe.luma.shape:
            return False
        active_tracks = [track for track in tracks if not self._is_idle(track, changed)]
        unexplained = changed.copy()
        for track in active_tracks:
            if len(track.samples) < 3 or track.filter.heads_per_s > MAX_STATIONARY_HEADS_PER_S:
                return False
            rectangle = get_body_rectangle(track.last_detection, 0.6, self._side_px)
            unexplained[get_block_slices(*rectangle)] = 0
        return not unexplained.any() and self._has_same_people(
            active_tracks, changed, next_keyframe
        )

    def _has_same_people(self, tracks: list[Track], changed: Pixels, next_keyframe: Frame) -> bool:
        if self._lookahead is None or self._lookahead[0] != next_keyframe.at_s:
            body_mask = np.zeros_like(next_keyframe.block_means)
            for track in tracks:
                if not track.last_detection.face:
                    rectangle = get_body_rectangle(track.last_detection, 0, self._side_px)
                    body_mask[get_block_slices(*rectangle)] = 1
            request = SearchRequest(body_mask, changed, tracks, can_probe=False, use_cache=False)
            self._lookahead = (
                next_keyframe.at_s,
                self.detector.detect_people(next_keyframe, request),
            )
        future_detections = self._lookahead[1]
        current_detections = [track.last_detection for track in self.tracker.tracks]
        has_arrival = any(
            future.score > self._config.params.start_face_confidence
            and not any(self._is_same_person(current, future) for current in current_detections)
            for future in future_detections
        )
        return not has_arrival and all(
            any(_has_same_pose(track.last_detection, future) for future in future_detections)
            for track in tracks
        )


def _has_same_pose(current: Detection, future: Detection) -> bool:
    if math.dist(current.head[:2], future.head[:2]) > 0.3 * current.head.size:
        return False
    if current.face and future.face:
        return compute_pose_difference_deg(current.face, future.face) <= MAX_SAME_POSE_DEG
    return not (current.face or future.face)
