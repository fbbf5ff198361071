"""The search's shortcuts, with a detector of white rectangles in place of the network."""

import av
import cv2
import numpy as np
import pytest

from onlooker.config.camera import CameraConfig
from onlooker.measurement import frame_detector
from onlooker.measurement.body_detector import BodyDetector
from onlooker.measurement.clip_tracker import ClipTracker
from onlooker.measurement.config import MeasurementConfig
from onlooker.video.frame import Frame
from onlooker.vision.boxes import NO_BOXES
from onlooker.vision.runtime import load_models
from onlooker.vision.weights import read_models
from support.clips import make_texture

WIDTH_PX, HEIGHT_PX, STEP_S = 1280, 720, 0.2
BACKGROUND = (make_texture(1, WIDTH_PX, HEIGHT_PX) / 4).astype(np.uint8) + 50


class RectangleDetector:
    """Detects white rectangles of 45 px or more, and counts the pixels that it is given."""

    def __init__(self, score=0.9):
        self.score, self.pixel_count = score, 0

    def __call__(self, luma, includes_large=True):
        self.pixel_count += luma.size
        stats = cv2.connectedComponentsWithStats((luma > 215).view(np.uint8))[2][1:]
        boxes = [[x + w / 2, y + h / 2, w, h, 0, self.score] for x, y, w, h, _ in stats if h >= 45]
        return np.array(boxes, np.float32).reshape(-1, 6)


def render_bodies(bodies, at_s):
    """`bodies` holds the left, top and height of each rectangle, in source pixels."""
    luma = BACKGROUND.copy()
    for left, top, height in np.round(bodies).astype(int):
        luma[top : top + height, left : left + height // 3] = 255
        luma[top + height // 4 : top + height // 2, left + 6 : left + height // 3 - 6] = 150
    return Frame(av.VideoFrame.from_ndarray(luma, "gray"), at_s, 0, 640)


def create_clip_tracker(monkeypatch, detect, exhaustive=False):
    config = MeasurementConfig(read_models(), exhaustive=exhaustive)
    networks = load_models(config.models)._replace(
        detect_people=detect, detect_faces=lambda luma: NO_BOXES
    )
    monkeypatch.setattr(frame_detector, "load_models", lambda models: networks)
    return ClipTracker(config, CameraConfig(), STEP_S)


def process_samples(clip_tracker, get_bodies, sample_count):
    """Return the number of samples that were due."""
    due_count = 0
    for at_s in np.arange(sample_count) * STEP_S:
        if clip_tracker.is_due(at_s):
            clip_tracker.process_frame(render_bodies(get_bodies(at_s), at_s))
            due_count += 1
    return due_count


def test_tiles_find_tracked_small_people_in_fewer_pixels():
    detect = RectangleDetector()
    detector = BodyDetector(detect, (), MeasurementConfig(read_models()))
    starts = np.array([(100, 100, 90), (600, 120, 100), (1100, 500, 110), (1240, 20, 90)])
    mask = np.ones((HEIGHT_PX // 8, WIDTH_PX // 8), np.uint8)
    tracked = detector.detect_bodies(render_bodies(starts, 0), mask, [], can_probe=True)
    band_pixel_count, detect.pixel_count = detect.pixel_count, 0
    ends = starts + np.array([-8, 4, 0])
    bodies = detector.detect_bodies(render_bodies(ends, STEP_S), mask, tracked, can_probe=True)
    actual = np.array(sorted((body.left, body.top, body.height) for body in bodies)) * WIDTH_PX
    assert actual == pytest.approx(ends, abs=4)
    assert detect.pixel_count < band_pixel_count / 3


@pytest.mark.parametrize(
    ("height_px", "heads_per_s", "exhaustive", "is_halved"),
    [(160, 2, False, True), (160, 6, False, False), (320, 2, False, False), (160, 2, True, False)],
    ids=["distant and slow", "fast", "near", "exhaustive"],
)
def test_only_distant_slow_people_halve_the_sample_rate(
    monkeypatch, height_px, heads_per_s, exhaustive, is_halved
):
    clip_tracker = create_clip_tracker(monkeypatch, RectangleDetector(), exhaustive)
    speed_px_per_s = heads_per_s * height_px / 8
    due_count = process_samples(
        clip_tracker, lambda at_s: [(100 + speed_px_per_s * at_s, 200, height_px)], 20
    )
    assert due_count == (11 if is_halved else 20)
    assert [len(track.samples) for track in clip_tracker.tracker.tracks] == [due_count]


@pytest.mark.parametrize(("score", "expected_track_count"), [(0.4, 0), (0.8, 1)])
def test_weak_body_is_background_until_its_pixels_change(monkeypatch, score, expected_track_count):
    clip_tracker = create_clip_tracker(monkeypatch, RectangleDetector(score), exhaustive=True)
    process_samples(clip_tracker, lambda at_s: [(400, 200, 320)], 12)
    assert len(clip_tracker.tracker.tracks) == expected_track_count
    assert clip_tracker.tracker.ended_tracks == []
    clip_tracker.process_frame(render_bodies([(412, 200, 320)], 12 * STEP_S))
    assert len(clip_tracker.tracker.tracks) == 1
