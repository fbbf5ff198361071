"""Detecting the people in one frame: bodies, the faces at their heads, and faces alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from onlooker.config.camera import CameraConfig
from onlooker.core.arrays import Pixels
from onlooker.measurement import search
from onlooker.measurement.body_detector import MAX_DETECTIONS, BodyDetector
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.face_verifier import FaceVerifier
from onlooker.measurement.rectangles import (
    compute_covered_fraction,
    get_body_rectangle,
    get_head_rectangle,
)
from onlooker.tracking.association import solve_assignment
from onlooker.tracking.detection import Body, Colour, Detection, Face, Head
from onlooker.tracking.tracker import Track
from onlooker.video.frame import Frame
from onlooker.vision.boxes import merge_faces
from onlooker.vision.runtime import load_models

# In source pixels. No face is detectable in a head under the first size. One under the second is
# searched only periodically, until a face is found in it.
MIN_HEAD_PX, MIN_NEAR_HEAD_PX = 13, 32
# Between periodic searches, windows are searched for faces at this zoom.
COARSE_FACE_ZOOM = 0.6
# At the network's input. Above it, a window search finds a face as well as a tile does.
MIN_WINDOW_HEAD_PX = 22
MIN_HEAD_SEARCH_SCORE, MIN_OCCLUDER_SCORE = 0.3, 0.4
MIN_OCCLUDED_FRACTION = 0.35
# A new face changes at least this square of blocks.
MIN_FACE_KERNEL = np.ones((3, 3), np.uint8)
# The top and bottom of the chest, waist, hips and legs, in heads below the centre of the face.
CLOTHING_BANDS_HEADS = ((1.0, 1.9), (1.9, 2.8), (2.8, 4.0), (4.0, 5.6))


@dataclass(frozen=True)
class SearchRequest:
    """Where and how to search one frame.

    The masks select the blocks to search for bodies and for faces, and the heads of `tracks` are
    searched too. `is_thorough` also searches tracked bodies for other faces, and
    `is_periodic` searches for small faces, also in heads that have had none. `can_probe` allows a
    search of `body_mask` for small people. `use_cache` allows reusing a track's last face.
    """

    body_mask: Pixels
    face_mask: Pixels
    tracks: Sequence[Track]
    is_thorough: bool = True
    is_periodic: bool = True
    can_probe: bool = True
    use_cache: bool = True


class FrameDetector:
    """Runs the networks on one clip's frames. `faces` accumulates that clip's face statistics."""

    def __init__(self, config: MeasurementConfig, camera: CameraConfig) -> None:
        networks = load_models(config.models)
        self._detect_faces, self._ignore = networks.detect_faces, camera.ignore
        self._side_px = config.search_px
        self._bodies = BodyDetector(networks.detect_people, camera.ignore, config)
        self.faces = FaceVerifier(config)

    def detect_people(self, frame: Frame, request: SearchRequest) -> list[Detection]:
        """Return the detections in the parts of `frame` that `request` selects."""
        tracked_bodies = [track.predict_body(frame.at_s) for track in request.tracks]
        bodies = self._bodies.detect_bodies(
            frame, request.body_mask, tracked_bodies, request.can_probe
        )
        confident_bodies = [body for body in bodies if body.score > MIN_HEAD_SEARCH_SCORE]
        face_mask = request.face_mask.copy()
        for body in confident_bodies:
            # A distant person's face is too small for a window, and is searched in a tile.
            if body.head.is_distant or (
                not request.is_thorough
                and any(body.compute_iou(other) > 0.2 for other in tracked_bodies)
            ):
                rectangle = get_body_rectangle(Detection(body), 1.5, self._side_px)
                face_mask[search.get_block_slices(*rectangle)] = 0
        face_mask = cv2.morphologyEx(face_mask, cv2.MORPH_OPEN, MIN_FACE_KERNEL)
        windows = search.find_search_windows(face_mask, frame)
        predicted_heads = {track: track.filter.predict_head(frame.at_s) for track in request.tracks}
        heads = [head for track, head in predicted_heads.items() if track.last_detection.face]
        min_size = 0 if request.is_periodic else MIN_NEAR_HEAD_PX / frame.scale / self._side_px
        heads += [body.head for body in confident_bodies if body.head.size >= min_size]
        zoom = 1 if request.is_periodic else COARSE_FACE_ZOOM
        tiles = self._select_tiles(heads, windows, zoom, frame)
        window_boxes = search.detect_faces_in_windows(windows, frame, self._detect_faces, zoom)
        tile_boxes = search.detect_faces_at_heads(tiles, frame, self._detect_faces)
        boxes = merge_faces(np.vstack([window_boxes, tile_boxes]))
        boxes = search.drop_ignored_boxes(boxes, self._ignore, frame)[:MAX_DETECTIONS]
        faces = self.faces.verify_faces(boxes, predicted_heads if request.use_cache else {}, frame)
        return self._add_appearance(_pair_faces_with_bodies(bodies, faces), frame)

    def _select_tiles(
        self, heads: list[Head], windows: list[search.Window], zoom: float, frame: Frame
    ) -> np.ndarray:
        """Return the (n, 3) heads, in pixels, that are large enough and not otherwise searched."""
        selected: list[Head] = []
        for head in heads:
            size_px = head.size * self._side_px
            if size_px * frame.scale < MIN_HEAD_PX:
                continue
            rectangle = get_head_rectangle(head, 0.6, self._side_px)
            is_in_window = size_px * zoom > MIN_WINDOW_HEAD_PX and any(
                compute_covered_fraction(rectangle, window) > 0.99 for window in windows
            )
            is_duplicate = any(
                math.dist(head[:2], other[:2]) < 0.8 * other.size and head.size > other.size / 2
                for other in selected
            )
            if not is_in_window and not is_duplicate:
                selected.append(head)
        return np.array(selected).reshape(-1, 3) * self._side_px

    def _add_appearance(self, detections: list[Detection], frame: Frame) -> list[Detection]:
        """Return `detections` with `is_occluded` set, and with colours where it is False."""
        rectangles = [get_body_rectangle(detection, 0, self._side_px) for detection in detections]
        occluders = [
            rectangle
            for rectangle, detection in zip(rectangles, detections, strict=True)
            if detection.score > MIN_OCCLUDER_SCORE
        ]
        results = []
        for detection, rectangle in zip(detections, rectangles, strict=True):
            # The nearer of two people has the lower bottom edge.
            is_occluded = any(
                other[3] >= rectangle[3]
                and other != rectangle
                and compute_covered_fraction(rectangle, other) > MIN_OCCLUDED_FRACTION
                for other in occluders
            )
            colour = None if is_occluded else self._compute_colour(detection, rectangle[3], frame)
            results.append(Detection(detection.body, detection.face, colour, is_occluded))
        return results

    def _compute_colour(self, detection: Detection, bottom_px: float, frame: Frame) -> Colour:
        x, y, size = (value * self._side_px for value in detection.head)
        if detection.is_located_by_face:
            # The bands must not depend on whether this sample also has a body.
            bottom_px = math.inf
        levels: list[float] = []
        for top_heads, bottom_heads in CLOTHING_BANDS_HEADS:
            top, bottom = y + top_heads * size, min(y + bottom_heads * size, bottom_px)
            levels += frame.compute_mean_colour(x - 0.55 * size, top, x + 0.55 * size, bottom)
        return tuple(levels)


def _pair_faces_with_bodies(bodies: list[Body], faces: list[Face]) -> list[Detection]:
    costs = np.array([[_compute_pair_cost(body, face.head) for body in bodies] for face in faces])
    matches = solve_assignment(costs, max_cost=1.0)
    detections = [
        Detection(bodies[matches[index]] if index in matches else None, face)
        for index, face in enumerate(faces)
    ]
    unmatched_bodies = (body for index, body in enumerate(bodies) if index not in matches.values())
    return detections + [Detection(body) for body in unmatched_bodies]


def _compute_pair_cost(body: Body, face: Head) -> float:
    """Return a cost that is under 1 if `face` can belong to `body`."""
    x_error = (face.x - body.left) / body.width - 0.5
    y_error = (face.y - body.top) / face.size - 0.75
    log_size_ratio = math.log(face.size / body.head.size)
    # In a close-up, the body's box is little wider than the face.
    is_close_up = log_size_ratio > 0 and body.height < 2 * body.width
    size_error = log_size_ratio / (1.5 if is_close_up else 0.8)
    return (x_error / 0.55) ** 2 + y_error**2 + size_error**2 + 0.4 * (1 - body.score)
