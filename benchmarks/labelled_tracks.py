"""Measuring the footage that fits the track score, and labelling its boxes and tracks."""

import csv
import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks import track_metrics
from onlooker.config.camera import CameraConfig
from onlooker.diagnostics.mot_export import interpolate_boxes, read_frame_times
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.scan import measure_clip
from onlooker.tracking.counting import (
    DEFAULT_COUNTING_PARAMS,
    TimelineClip,
    is_truncated,
    link_without_static_objects,
)
from onlooker.tracking.observed import ObservedTime
from onlooker.tracking.perspective import compute_shape_error, fit_height_model
from onlooker.tracking.reflections import find_reflections
from onlooker.tracking.static_objects import is_moving
from onlooker.tracking.timeline import build_timeline
from onlooker.tracking.tracker import Track
from onlooker.tracking.tracklet import Tracklet, merge_tracklets
from onlooker.video.frame import Frame

# A track is a person's if it is their best track and matches them for this fraction of its time.
MIN_MATCHED_FRACTION = 0.25
MIN_FACE_IOU = 0.3


@dataclass
class Candidate:
    """A linked, moving track and its context. A label of None excludes it from that model's fit."""

    track: Tracklet
    shape_error: float
    is_truncated: bool
    is_person: bool | None = None
    has_face: bool | None = None


@dataclass
class Recording:
    """The measured clips of one camera.

    `box_rows` holds each tracked body as a MOTChallenge row, followed by its score's logit and its
    log resolution. It and `frame_times_s` describe the last clip.
    """

    clips: list[TimelineClip] = field(default_factory=list)
    box_rows: list[tuple[float, ...]] = field(default_factory=list)
    frame_times_s: np.ndarray = field(default_factory=lambda: np.zeros(0))
    size_px: tuple[int, int] = 0, 0

    def add_clip(self, path: Path, start_s: float, config: MeasurementConfig) -> None:
        """Measure the clip at `path`, which starts at `start_s`."""
        with path.open("rb") as file:
            self.frame_times_s, self.box_rows = read_frame_times(file), []
            file.seek(0)
            measurement = measure_clip(file, config, CameraConfig(), self._add_boxes)
        self.clips.append(TimelineClip(start_s, path.name, "", measurement))

    def _add_boxes(self, frame: Frame, tracks: list[Track]) -> None:
        self.size_px = frame.size_px
        frame_number = self.frame_times_s.searchsorted(frame.at_s - 1e-3) + 1
        for track in tracks:
            if (body := track.samples[-1].body) and track.samples[-1].at_s == frame.at_s:
                box_px = np.multiply(body[:4], max(frame.size_px))
                features = math.log(body.score / (1 - body.score)), math.log(body.resolution_px)
                self.box_rows.append((frame_number, 0, *box_px, *features))

    def get_track_rows(self, tracks: list[Tracklet]) -> np.ndarray:
        """Return the MOTChallenge rows of `tracks`, for a recording of one clip."""
        return interpolate_boxes(tracks, self.frame_times_s, self.size_px)

    def find_candidates(self, config: MeasurementConfig) -> list[Candidate]:
        """Return the tracks whose outcome depends on the track score."""
        clips = [(clip.start_s, clip.measurement) for clip in self.clips]
        tracklets, intervals = build_timeline(clips, config.params)
        observed, counting = ObservedTime(intervals), DEFAULT_COUNTING_PARAMS
        chains, _ = link_without_static_objects(tracklets, observed, config.params, counting)
        tracks = [merge_tracklets(chain) for chain in chains]
        heights = fit_height_model(tracks)
        tracks = [
            track
            for track in tracks
            if track.evidence.sample_count > 1 and is_moving(track, counting)
        ]
        reflections = find_reflections(tracks, counting) if tracks else set()
        return [
            Candidate(
                track,
                compute_shape_error(track, heights),
                is_truncated(track, observed),
            )
            for index, track in enumerate(tracks)
            if index not in reflections
        ]


def label_boxes(recording: Recording, truth: np.ndarray) -> np.ndarray:
    """Return the score's logit, the log resolution and the label of each tracked body."""
    labelled_rows = [np.zeros((0, 3))]
    boxes = np.array(recording.box_rows)
    boxes = boxes[boxes[:, 5] >= _get_min_labelled_height_px(truth)]
    for truth_rows, box_rows in track_metrics.group_by_frame(truth, boxes):
        ious = track_metrics.compute_iou_matrix(box_rows, truth_rows)
        is_person = ious.max(1, initial=0) >= track_metrics.MIN_IOU
        labelled_rows.append(np.column_stack([box_rows[:, 6:], is_person]))
    return np.vstack(labelled_rows)


def _get_min_labelled_height_px(truth: np.ndarray) -> float:
    """Return the height under which a sequence's people are unlabelled, so labels are unknown."""
    return float(np.percentile(truth[:, 5], 1))


def label_by_bodies(candidates: list[Candidate], recording: Recording, truth: np.ndarray) -> None:
    """Set `is_person` from labelled body boxes. A person's further fragments are negatives."""
    rows = recording.get_track_rows([candidate.track for candidate in candidates])
    match_counts = track_metrics.count_matches(truth, rows)
    frame_counts = np.bincount(rows[:, 1].astype(int)).clip(1)
    _assign_labels(candidates, match_counts[1, :, 1:], MIN_MATCHED_FRACTION * frame_counts[1:])
    for track_id in track_metrics.find_ignored_tracks(match_counts):
        candidates[track_id - 1].is_person = None
    mean_heights_px = np.bincount(rows[:, 1].astype(int), rows[:, 5]) / frame_counts
    for index in np.flatnonzero(mean_heights_px[1:] < _get_min_labelled_height_px(truth)):
        candidates[index].is_person = candidates[index].is_person or None


def label_by_faces(candidates: list[Candidate], recording: Recording, truth: np.ndarray) -> None:
    """Set `is_person` and `has_face` from labelled face boxes."""
    rows = recording.get_track_rows([candidate.track for candidate in candidates])
    for track_id, candidate in enumerate(candidates, 1):
        is_track = rows[:, 1] == track_id
        times_s = recording.frame_times_s[rows[is_track, 0].astype(int) - 1]
        x, y, size = candidate.track.interpolate_heads(times_s) * max(recording.size_px)
        rows[is_track, 2:] = np.column_stack([x - 0.4 * size, y - size / 2, 0.8 * size, size])
    match_counts = track_metrics.count_matches(truth, rows, MIN_FACE_IOU)
    frame_counts = np.bincount(rows[:, 1].astype(int)).clip(1)
    _assign_labels(candidates, match_counts[1, :, 1:], MIN_MATCHED_FRACTION * frame_counts[1:])
    for candidate in candidates:
        candidate.has_face = candidate.is_person or None


def label_by_times(candidates: list[Candidate], passers_path: Path) -> None:
    """Set `is_person` and `has_face` from a staged site's true_passers.csv."""
    passers = list(csv.DictReader(passers_path.read_text().splitlines()))
    true_spans = np.array(
        [
            [datetime.fromisoformat(row[key]).timestamp() for key in ("start", "end")]
            for row in passers
        ]
    )[:, None]
    spans = np.array([(candidate.track.start_s, candidate.track.end_s) for candidate in candidates])
    lows, highs = np.minimum(true_spans, spans), np.maximum(true_spans, spans)
    ious = (lows[..., 1] - highs[..., 0]).clip(0) / (highs[..., 1] - lows[..., 0])
    thresholds = np.full(len(candidates), MIN_MATCHED_FRACTION)
    for row, column in _assign_labels(candidates, ious, thresholds):
        candidates[column].has_face = passers[row]["route"] != "away"


def label_by_count(candidates: list[Candidate], person_count: int) -> None:
    """Label as people the `person_count` candidates with the most samples."""
    ranked = sorted(candidates, key=lambda item: -item.track.evidence.sample_count)
    for rank, candidate in enumerate(ranked):
        candidate.is_person = rank < person_count
        candidate.has_face = candidate.is_person or None


def _assign_labels(
    candidates: list[Candidate], similarity: np.ndarray, thresholds: np.ndarray
) -> list[tuple[int, int]]:
    """Set `is_person` by optimal assignment, and return the (person, candidate) matches."""
    pairs = zip(*linear_sum_assignment(similarity, maximize=True), strict=True)
    matches = [
        (row, column) for row, column in pairs if similarity[row, column] >= thresholds[column]
    ]
    matched_columns = {column for _, column in matches}
    for column, candidate in enumerate(candidates):
        candidate.is_person = column in matched_columns
    return matches
