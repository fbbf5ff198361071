"""Boxes around faces and people, and non-maximum suppression (NMS).

An array of boxes is float32 (n, 6): centre x, centre y, width and height in pixels, roll in
radians (clockwise on the screen), and score. Width and height are the upright object's.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from onlooker.core.arrays import Floats, Pixels

type Network = Callable[[Pixels], Floats]

X, Y, W, H, ROLL, SCORE = range(6)
NO_BOXES: Floats = np.zeros((0, 6), np.float32)
BODY_NMS_IOU, BODY_AVERAGING_IOU, FACE_AVERAGING_IOU = 0.6, 0.65, 0.5


def to_corners(boxes: Floats) -> Floats:
    """Return (n, 4): left, top, right and bottom."""
    half_size = boxes[:, W : H + 1] / 2
    return np.hstack([boxes[:, :W] - half_size, boxes[:, :W] + half_size])


def compute_intersections(first_boxes: Floats, second_boxes: Floats) -> Floats:
    """Return the (n, m) area of intersection of each pair of boxes."""
    first, second = to_corners(first_boxes).T[..., None], to_corners(second_boxes).T.copy()
    widths = np.minimum(first[2], second[2]) - np.maximum(first[0], second[0])
    heights = np.minimum(first[3], second[3]) - np.maximum(first[1], second[1])
    return np.maximum(widths, 0) * np.maximum(heights, 0)


def compute_iou(first_boxes: Floats, second_boxes: Floats) -> Floats:
    """Return the (n, m) intersection over union of each pair of boxes."""
    intersection = compute_intersections(first_boxes, second_boxes)
    return intersection / (
        (first_boxes[:, W] * first_boxes[:, H])[:, None]
        + second_boxes[:, W] * second_boxes[:, H]
        - intersection
    )


def merge_bodies(boxes: Floats) -> Floats:
    """Return one box for each person, in descending order of score."""
    if len(boxes) < 2:
        return boxes
    rectangles = np.hstack([to_corners(boxes)[:, :2], boxes[:, W : H + 1]])
    best_boxes = boxes[
        cv2.dnn.NMSBoxes(rectangles.tolist(), boxes[:, SCORE].tolist(), 0, BODY_NMS_IOU)
    ]
    iou = compute_iou(best_boxes, boxes)
    return _average_clusters(best_boxes, boxes, iou > BODY_NMS_IOU, iou > BODY_AVERAGING_IOU)


def merge_faces(boxes: Floats) -> Floats:
    """Return one box for each face, in descending order of score."""
    if len(boxes) < 2:
        return boxes
    boxes = boxes[np.argsort(-boxes[:, SCORE], kind="stable")]
    iou = compute_iou(boxes, boxes)
    is_duplicate, is_remaining = _is_same_face(boxes, iou), np.ones(len(boxes), bool)
    best_indices = []
    while is_remaining[index := is_remaining.argmax()]:
        best_indices.append(index)
        is_remaining &= ~is_duplicate[index]
    is_close = iou[best_indices] > FACE_AVERAGING_IOU
    return _average_clusters(boxes[best_indices], boxes, is_duplicate[best_indices], is_close)


def _average_clusters(
    best_boxes: Floats, boxes: Floats, is_duplicate: NDArray[np.bool_], is_close: NDArray[np.bool_]
) -> Floats:
    """Return each of `best_boxes` as the weighted mean of its close duplicates, to reduce jitter.

    The matrices are (best box, box). A box belongs to the first best box that it duplicates.
    """
    is_member = is_duplicate.argmax(0) == np.arange(len(best_boxes))[:, None]
    weights = (is_member & is_close) * boxes[:, SCORE] ** 2
    means = weights @ boxes[:, :SCORE] / weights.sum(1, keepdims=True)
    return np.hstack([means, best_boxes[:, SCORE:]], dtype=np.float32)


def _is_same_face(boxes: Floats, iou: Floats) -> NDArray[np.bool_]:
    area = boxes[:, W] * boxes[:, H]
    intersection = iou * (area[:, None] + area) / (1 + iou)
    # A profile can draw two narrow boxes side by side.
    distance = np.hypot(boxes[:, X, None] - boxes[:, X], boxes[:, Y, None] - boxes[:, Y])
    is_adjacent = distance < 0.4 * np.maximum(boxes[:, H, None], boxes[:, H])
    return (iou > 0.35) | (intersection > 0.7 * np.minimum(area[:, None], area)) | is_adjacent
