"""Running the person detector, and decoding its output to boxes."""

import math
from functools import lru_cache

import numpy as np

from onlooker.core.arrays import Floats, Pixels
from onlooker.core.images import downscale_image, equalise_locally
from onlooker.vision.boxes import NO_BOXES, SCORE, H, Network, W, merge_bodies
from onlooker.vision.crops import pad_to_stride

STRIDES_PX = (8, 16, 32)
# About ten anchors detect each person.
MAX_CANDIDATES = 2000
# The network is most accurate on people under the first height, and poor above the second.
# Larger people are detected in a downscaled copy.
MIN_LARGE_HEIGHT_PX, MAX_HEIGHT_PX = 170, 260
PYRAMID_FACTOR = 2.5


@lru_cache(256)
def build_anchor_grid(height: int, width: int) -> Floats:
    """Return (anchors, 3): each anchor's x and y, and its unit of length, which is two strides."""
    grids = []
    for stride in STRIDES_PX:
        y, x = np.mgrid[stride / 2 : height : stride, stride / 2 : width : stride]
        grids.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, 2 * stride)]))
    return np.concatenate(grids, dtype=np.float32)


def decode_boxes(output: Floats, grid: Floats, min_score: float) -> Floats:
    """Return the boxes above `min_score` in one (anchors, 5) output, by descending score.

    An anchor has the logarithms of its distances to the box's left, top, right and bottom, and the
    score's logit.
    """
    indices = np.flatnonzero(output[:, 4] > math.log(min_score / (1 - min_score)))
    if not indices.size:
        return NO_BOXES
    indices = indices[np.argsort(-output[indices, 4])[:MAX_CANDIDATES]]
    rows, grid = output[indices], grid[indices]
    distances = np.exp(np.minimum(rows[:, :4], 5)) * grid[:, 2:]
    boxes = np.zeros((len(rows), 6), np.float32)
    boxes[:, :W] = grid[:, :2] + (distances[:, 2:] - distances[:, :2]) / 2
    boxes[:, W : H + 1] = distances[:, 2:] + distances[:, :2]
    boxes[:, SCORE] = 1 / (1 + np.exp(-rows[:, 4]))
    return boxes


class PersonDetector:
    """Detects whole bodies, at two scales."""

    def __init__(self, network: Network, min_score: float) -> None:
        self._network, self._min_score = network, min_score

    def __call__(self, luma: Pixels, includes_large: bool = True) -> Floats:
        """Return the (n, 6) boxes in (h, w) `luma`. `includes_large` adds the second scale."""
        # The network misses people who have little contrast with their background.
        luma = equalise_locally(luma)
        boxes = self._detect_at_scale(luma)
        if includes_large and max(luma.shape) > MIN_LARGE_HEIGHT_PX:
            downscaled_luma = downscale_image(
                luma, *(max(round(side / PYRAMID_FACTOR), 1) for side in luma.shape[::-1])
            )
            large_boxes = self._detect_at_scale(downscaled_luma) * np.array(
                [PYRAMID_FACTOR] * 4 + [1, 1], np.float32
            )
            is_in_range = _estimate_full_height_px(boxes) < MAX_HEIGHT_PX
            boxes = np.vstack(
                [
                    boxes[is_in_range],
                    large_boxes[_estimate_full_height_px(large_boxes) > MIN_LARGE_HEIGHT_PX],
                ]
            )
        return merge_bodies(boxes)

    def _detect_at_scale(self, luma: Pixels) -> Floats:
        padded_luma = pad_to_stride(luma)
        return decode_boxes(
            self._network(padded_luma[None, None])[0],
            build_anchor_grid(*padded_luma.shape),
            self._min_score,
        )


def _estimate_full_height_px(boxes: Floats) -> Floats:
    """Return each person's height, estimated from the width if their box is truncated."""
    return np.maximum(boxes[:, H], 2.2 * boxes[:, W])
