"""Measuring one clip, at a cost that depends on its activity more than on its length.

The result depends only on the clip, the `CameraConfig` and the `MeasurementConfig`. It can
therefore be stored and reused, and it is independent of how the work is partitioned.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from io import IOBase
from itertools import chain, pairwise

import numpy as np

from onlooker.config.camera import CameraConfig
from onlooker.core.intervals import Interval, intersection
from onlooker.measurement.clip_tracker import ClipTracker
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.orientation import OrientationProbe
from onlooker.tracking.countability import sum_person_seconds
from onlooker.tracking.tracker import Track
from onlooker.tracking.tracklet import Diagnostics, Measurement
from onlooker.tracking.tracklet_builder import build_tracklets
from onlooker.video.decoder import SAMPLE_INTERVAL_S, Decoder
from onlooker.video.demux import BadClipError, Gop, VideoStream, open_video
from onlooker.video.frame import Frame
from onlooker.video.motion_gate import MAX_SKIP_S, BitRateGate
from onlooker.video.observed_time import ObservedTimeTracker
from onlooker.vision.runtime import load_models

type Listener = Callable[[Frame, list[Track]], None]
# A face that is upside down or squeezed never reaches this confidence.
UPRIGHT_CONFIDENCE = 0.995
# Formats such as "1080N" store a 16:9 frame at half its width, without declaring it.
HALF_WIDTH_RATIO, WIDESCREEN_RATIO = 8 / 9, 16 / 9


class _FastMotionError(Exception):
    """A person crossed the frame so fast that others may have crossed it in skipped samples."""


def get_aspect_ratio(video: VideoStream, camera: CameraConfig) -> float | None:
    """Return the upright frame's true width over its height, or None to use the file's own."""
    is_half_width = abs(video.width - HALF_WIDTH_RATIO * video.height) <= 0.02 * video.width
    if camera.aspect_ratio or not is_half_width:
        return camera.aspect_ratio
    return 1 / WIDESCREEN_RATIO if camera.rotation_deg % 180 else WIDESCREEN_RATIO


def measure_clip(
    file: IOBase,
    config: MeasurementConfig,
    camera: CameraConfig,
    listener: Listener | None = None,
    sample_intervals: Sequence[Interval] | None = None,
) -> Measurement:
    """Return the measurement of the clip in `file`, which has an error status if it is unreadable.

    `listener` is called with each sample and the active tracks. If `sample_intervals` is given,
    only those seconds of the clip are measured.
    """
    start_cpu_s = time.process_time()

    def scan_clip(has_fast_motion: bool) -> Measurement:
        with open_video(file) as video:
            scan = _ClipScan(video, config, camera, listener, has_fast_motion)
            return scan.measure_intervals(sample_intervals)

    try:
        try:
            measurement = scan_clip(has_fast_motion=False)
        except _FastMotionError:
            file.seek(0)
            measurement = scan_clip(has_fast_motion=True)
    except BadClipError as error:
        return Measurement.from_error(str(error))
    cpu_s = time.process_time() - start_cpu_s
    return replace(measurement, diagnostics=replace(measurement.diagnostics, cpu_s=cpu_s))


class _ClipScan:
    """One pass over a clip. With `has_fast_motion`, fewer samples of noisy GOPs are skipped."""

    def __init__(
        self,
        video: VideoStream,
        config: MeasurementConfig,
        camera: CameraConfig,
        listener: Listener | None,
        has_fast_motion: bool,
    ) -> None:
        self._video, self._config, self._listener = video, config, listener
        self._has_fast_motion, self._has_skipped_noisy_gop = has_fast_motion, False
        aspect_ratio = get_aspect_ratio(video, camera)
        self._decoder = Decoder(
            video, camera.rotation_deg, config.search_px, config.exhaustive, aspect_ratio
        )
        self._observed_time = ObservedTimeTracker()
        self._orientation = OrientationProbe(load_models(config.models))
        self._clip_tracker = ClipTracker(config, camera, SAMPLE_INTERVAL_S)
        self._last_frame: Frame | None = None
        self._previous_gop: Gop | None = None
        self._length_s = 0.0

    def measure_intervals(self, sample_intervals: Sequence[Interval] | None) -> Measurement:
        keyframe = None
        gops: Iterator[Gop | None] = chain([None], self._select_gops(sample_intervals), [None])
        for gop, next_gop in pairwise(gops):
            next_keyframe = self._decoder.peek_keyframe(next_gop) if next_gop else None
            if gop:
                self._clip_tracker.step_s = max(SAMPLE_INTERVAL_S, self._video.frame_duration_s)
                is_contiguous = next_gop is not None and next_gop.start_s == gop.end_s
                self._process_gop(gop, next_gop, keyframe, next_keyframe if is_contiguous else None)
                if not is_contiguous:
                    self._clip_tracker.end_tracks()
            if next_gop:
                self._decoder.advance_to(next_gop)
            keyframe = next_keyframe
        if self._last_frame is None and sample_intervals is None:
            if self._video.width:
                raise BadClipError("no frame can be decoded")
            raise BadClipError("its frame size is 0, or over the limit of 8192x4608 pixels")
        return self._build_measurement(sample_intervals)

    def _select_gops(self, sample_intervals: Sequence[Interval] | None) -> Iterator[Gop]:
        """Yield the GOPs that overlap `sample_intervals`, and the GOPs that depend on those."""
        is_selected = False
        for gop in self._video.iterate_gops():
            self._length_s = gop.end_s
            is_selected = (
                sample_intervals is None
                or bool(intersection(sample_intervals, [(gop.start_s, gop.end_s)]))
                or (is_selected and not gop.packets[0].is_keyframe)
            )
            if is_selected:
                yield gop

    def _process_gop(
        self, gop: Gop, next_gop: Gop | None, keyframe: Frame | None, next_keyframe: Frame | None
    ) -> None:
        """Process the samples of `gop`, until `next_keyframe` shows that the rest is unchanged."""
        is_continued = next_gop is not None and not next_gop.has_keyframe
        gate = None
        if not (self._config.exhaustive or is_continued):
            gate = BitRateGate(gop, self._previous_gop, next_gop)
        self._previous_gop = gop
        samples = self._decoder.decode_samples(gop, is_continued)
        for frame in chain([keyframe] if keyframe else [], samples):
            if self._last_frame and frame.at_s <= self._last_frame.at_s:
                continue
            if frame is not keyframe and not self._clip_tracker.is_due(frame.at_s):
                continue
            self._process_frame(frame, is_keyframe=frame is keyframe)
            if not gate or not gate.can_skip_from(frame.at_s, self._has_fast_motion):
                continue
            if next_keyframe:
                can_skip = self._clip_tracker.try_skip_to(next_keyframe, frame)
            else:
                # The last GOP has no later frame to compare with, so only packet sizes count.
                can_skip = gate.is_static and not self._clip_tracker.tracker.tracks
            if can_skip:
                self._has_skipped_noisy_gop |= not gate.is_static
                break
        self._observed_time.end_gop(gop.end_s)

    def _process_frame(self, frame: Frame, is_keyframe: bool) -> None:
        self._last_frame, clip_tracker = frame, self._clip_tracker
        clip_tracker.process_frame(frame)
        self._observed_time.add_frame(frame, is_keyframe)
        is_upright = clip_tracker.detector.faces.max_confidence >= UPRIGHT_CONFIDENCE
        if clip_tracker.has_motion and not is_upright:
            self._orientation.process_frame(frame)
        if self._listener:
            self._listener(frame, clip_tracker.tracker.tracks)
        min_crossing_s = MAX_SKIP_S - 2 * SAMPLE_INTERVAL_S
        if not self._has_fast_motion and clip_tracker.has_crossing_within(min_crossing_s, frame):
            if self._has_skipped_noisy_gop:
                raise _FastMotionError
            self._has_fast_motion = True

    def _build_measurement(self, sample_intervals: Sequence[Interval] | None) -> Measurement:
        tracker, config = self._clip_tracker.tracker, self._config
        self._observed_time.mark_undecoded(self._decoder.get_undecoded_intervals())
        observed = self._observed_time.get_observed_intervals(self._length_s)
        unobserved_s = self._observed_time.get_unobserved_seconds(self._length_s)
        if sample_intervals is not None:
            observed = intersection(observed, sample_intervals)
            unobserved_s.pop("gap", None)
        height, width = self._last_frame.luma.shape if self._last_frame else (0, 0)
        frame_size = width / config.search_px, height / config.search_px
        tracklets = build_tracklets(
            tracker.ended_tracks, config.params, self._clip_tracker.step_s, frame_size, observed
        )
        face_px = face_brightness = None
        if face_qualities := self._clip_tracker.detector.faces.face_qualities:
            face_px, face_brightness = np.median(face_qualities, 0).round(1).tolist()
        person_seconds = sum_person_seconds(tracker.ended_tracks)
        diagnostics = Diagnostics(
            unobserved_s,
            face_px,
            face_brightness,
            upside_down=self._orientation.has_fault("upside_down"),
            squeezed=self._orientation.has_fault("squeezed"),
            frames_decoded=self._decoder.frames_decoded,
            person_s=person_seconds.total,
            small_person_s=person_seconds.small,
            occluded_person_s=person_seconds.occluded,
        )
        error = self._video.damage
        status = "partial" if error else "ok"
        return Measurement(status, error, self._length_s, observed, tracklets, diagnostics)
