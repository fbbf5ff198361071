"""Running a detector on only the parts of a frame that a mask selects.

A mask has one value for each block of `Frame.block_means`. Boxes and windows are in the pixels of
`Frame.luma`.
"""

import math

import cv2
import numpy as np

from onlooker.core.arrays import Floats, Pixels
from onlooker.core.images import brighten_image, downscale_image, is_dim, stretch_contrast
from onlooker.core.regions import Region, is_inside_regions
from onlooker.video.frame import MOTION_BLOCK_PX, Frame
from onlooker.vision.boxes import NO_BOXES, H, W, to_corners
from onlooker.vision.runtime import Detector

# Left, top, right and bottom.
type Window = tuple[int, int, int, int]

# Dilating a mask by this kernel gives the detectors context around each changed block.
CONTEXT_KERNEL = np.ones((15, 15), np.uint8)
# If the windows cover more than this fraction of the frame, the whole frame is searched.
MAX_WINDOW_FRACTION = 0.7
# The detectors pad their input to a multiple of this.
NETWORK_STRIDE_PX = 32
# A box that is closer than this to an inner edge of its window is truncated.
MIN_WINDOW_MARGIN_PX = 2
# Each head is searched in a tile of this side, which spans this many face heights.
TILE_PX, TILE_HEADS = 96, 3.4
# A small person is followed in a tile of this width and height, in which they are this tall.
BODY_TILE_PX, TILE_BODY_HEIGHT_PX = (80, 128), 84
# A body that is closer to the edge of its tile than this fraction of its size is truncated.
TILE_MARGIN_RATIO = 0.05


def get_block_slices(left: float, top: float, right: float, bottom: float) -> tuple[slice, slice]:
    """Return the rows and columns of a mask that a rectangle touches."""
    rows, columns = (
        slice(max(int(low / MOTION_BLOCK_PX), 0), max(int(high / MOTION_BLOCK_PX) + 1, 0))
        for low, high in ((top, bottom), (left, right))
    )
    return rows, columns


def clear_regions(mask: Pixels, regions: tuple[Region, ...]) -> None:
    """Set `mask` to 0 within `regions`."""
    height, width = mask.shape
    for left, top, right, bottom in regions:
        rows = slice(round(top * height), round(bottom * height))
        mask[rows, round(left * width) : round(right * width)] = 0


def drop_ignored_boxes(boxes: Floats, regions: tuple[Region, ...], frame: Frame) -> Floats:
    """Return the `boxes` whose centres are outside all `regions`."""
    if not regions:
        return boxes
    return boxes[~is_inside_regions(boxes[:, :W] / frame.luma.shape[::-1], regions)]


def find_search_windows(mask: Pixels, frame: Frame) -> list[Window]:
    """Return disjoint rectangles that contain the non-zero blocks of `mask` and their context."""
    if not mask.any():
        return []
    mask, previous_count = cv2.dilate(mask, CONTEXT_KERNEL), None
    while True:
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rectangles = [cv2.boundingRect(contour) for contour in contours]
        if len(rectangles) in (1, previous_count):
            break
        previous_count = len(rectangles)
        for x, y, width, height in rectangles:
            mask[y : y + height, x : x + width] = 1
    frame_height, frame_width = frame.luma.shape
    if sum(width * height for _, _, width, height in rectangles) > MAX_WINDOW_FRACTION * mask.size:
        return [(0, 0, frame_width, frame_height)]
    return [
        (
            x * MOTION_BLOCK_PX,
            y * MOTION_BLOCK_PX,
            min((x + width) * MOTION_BLOCK_PX, frame_width),
            min((y + height) * MOTION_BLOCK_PX, frame_height),
        )
        for x, y, width, height in rectangles
    ]


def _detect_in_window(window: Window, frame: Frame, detect: Detector, zoom: float) -> Floats:
    """Return the boxes in `window` at `zoom` times the size of `frame.luma`."""
    # The window is enlarged to the network's stride, since padding would cost the same.
    bounds = []
    for low, high, limit in zip(window[:2], window[2:], frame.luma.shape[::-1], strict=True):
        input_px = math.ceil((high - low) * zoom / NETWORK_STRIDE_PX) * NETWORK_STRIDE_PX
        length = min(int(input_px / zoom), limit)
        bounds.append((min(max((low + high - length) // 2, 0), limit - length), length))
    (left, width), (top, height) = bounds
    size_px = max(round(width * zoom), 1), max(round(height * zoom), 1)
    if zoom <= 1:
        image = frame.brightened_luma[top : top + height, left : left + width]
        image = downscale_image(image, *size_px)
    else:
        image = frame.slice_plane(frame.upright_planes[0], left, top, left + width, top + height)
        image = downscale_image(image, *size_px)
        if is_dim(frame.block_means):
            image = brighten_image(image)
    return detect(image) / np.array([zoom, zoom, zoom, zoom, 1, 1]) + [left, top, 0, 0, 0, 0]


def detect_faces_in_windows(
    windows: list[Window], frame: Frame, detect: Detector, zoom: float
) -> Floats:
    """Return the face boxes in `windows` at `zoom`."""
    return np.vstack([NO_BOXES, *(_detect_in_window(w, frame, detect, zoom) for w in windows)])


def detect_people_in_windows(
    windows: list[Window], frame: Frame, detect: Detector, zoom: float
) -> Floats:
    """Return the person boxes in `windows` at `zoom`, except those that a window truncates."""
    box_arrays = [NO_BOXES]
    for window in windows:
        boxes = _detect_in_window(window, frame, detect, zoom)
        box_arrays.append(boxes[is_inside_window(boxes, window, frame)])
    return np.vstack(box_arrays)


def detect_people_at_bodies(
    centres: Floats, heights_px: Floats, frame: Frame, detect: Detector
) -> Floats:
    """Return the person boxes near bodies at `centres`, each at a scale that suits its height."""
    tile_size_px = np.array(BODY_TILE_PX)
    scales = heights_px[:, None] / TILE_BODY_HEIGHT_PX
    tiles = [
        frame.crop_region(x, y, width, height, BODY_TILE_PX)
        for (x, y), (width, height) in zip(centres, scales * tile_size_px, strict=True)
    ]
    image = np.hstack(tiles)
    boxes = detect(brighten_image(image) if is_dim(frame.block_means) else image)
    return _map_tile_boxes(boxes, centres, scales, tile_size_px, 0.5 + TILE_MARGIN_RATIO)


def is_inside_window(boxes: Floats, window: Window, frame: Frame) -> np.ndarray:
    """Return, for each box, whether it is clear of those edges of `window` that cut the frame."""
    margins_px = (to_corners(boxes) - window) * [1, 1, -1, -1]
    is_frame_edge = np.equal(window, (0, 0, *frame.luma.shape[::-1]))
    return ((margins_px > MIN_WINDOW_MARGIN_PX) | is_frame_edge).all(1)


def detect_faces_at_heads(heads: Floats, frame: Frame, detect: Detector) -> Floats:
    """Return the faces near `heads`, (n, 3) centres and heights, at the source resolution."""
    if not len(heads):
        return NO_BOXES
    sides_px = heads[:, 2] * TILE_HEADS
    tiles = [
        stretch_contrast(frame.crop_square(x, y, side_px, TILE_PX))
        for (x, y, _), side_px in zip(heads, sides_px, strict=True)
    ]
    scales, tile_size_px = sides_px[:, None] / TILE_PX, np.array([TILE_PX, TILE_PX])
    return _map_tile_boxes(detect(np.hstack(tiles)), heads[:, :W], scales, tile_size_px, 0.4)


def _map_tile_boxes(
    boxes: Floats, centres: Floats, scales: Floats, tile_size_px: np.ndarray, reach: float
) -> Floats:
    """Map `boxes` from a row of tiles to the frame, where the tiles have these centres and scales.

    A box is dropped if the edge of its tile is within `reach` times its size of its centre.
    """
    boxes = boxes.copy()
    tile_indices = (boxes[:, 0] // tile_size_px[0]).astype(int).clip(0, len(centres) - 1)
    boxes[:, 0] -= tile_indices * tile_size_px[0]
    boxes[:, :W] -= tile_size_px / 2
    is_in_tile = (np.abs(boxes[:, :W]) + reach * boxes[:, W : H + 1] < tile_size_px / 2).all(1)
    boxes[:, : H + 1] *= scales[tile_indices]
    boxes[:, :W] += centres[tile_indices]
    return boxes[is_in_tile]
