"""Resizing and exposure correction of uint8 images, grey (h, w) or with channels last."""

import cv2
import numpy as np

from onlooker.core.arrays import Pixels

DIM_LEVEL = 70
TARGET_CONTRAST_RANGE = 160
MAX_GAIN = 4.0
CLAHE_CLIP_LIMIT, CLAHE_TILE_PX = 1.3, 80


def resize_image(image: Pixels, width: int, height: int) -> Pixels:
    """Return `image` at this size: area-averaged when reduced, bilinear when enlarged."""
    if image.shape[:2] == (height, width):
        return image
    interpolation = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=interpolation)


def downscale_image(image: Pixels, width: int, height: int) -> Pixels:
    """Return `image` at this size by repeated halving, which is faster than `resize_image`."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        row_count, column_count = image.shape[0] // 2, image.shape[1] // 2
        image = resize_image(image[: 2 * row_count, : 2 * column_count], column_count, row_count)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def _compute_quantiles(image: Pixels, *fractions: float) -> list[int]:
    """Return the pixel level at each quantile, from every sixth row and column."""
    levels = np.sort(image[::6, ::6], axis=None, kind="stable")
    return [int(levels[int(fraction * len(levels))]) for fraction in fractions]


def is_dim(image: Pixels) -> bool:
    """Return True if 60% of `image` is below `DIM_LEVEL`, however bright the rest is."""
    return _compute_quantiles(image, 0.6)[0] < DIM_LEVEL


def brighten_image(image: Pixels) -> Pixels:
    """Return `image` with its 60th percentile raised toward `DIM_LEVEL` and its shadows fixed."""
    shadow, level = _compute_quantiles(image, 0.02, 0.6)
    gain = min(max(DIM_LEVEL - shadow, 1) / max(level - shadow, 1), MAX_GAIN)
    return cv2.addWeighted(image, gain, image, 0, shadow * (1 - gain)) if gain > 1 else image


def equalise_locally(luma: Pixels) -> Pixels:
    """Return `luma` after a mild contrast-limited adaptive histogram equalisation (CLAHE)."""
    columns, rows = (max(side // CLAHE_TILE_PX, 1) for side in luma.shape[::-1])
    return cv2.createCLAHE(CLAHE_CLIP_LIMIT, (columns, rows)).apply(luma)


def stretch_contrast(image: Pixels) -> Pixels:
    """Return `image` with its range widened toward `TARGET_CONTRAST_RANGE`.

    The networks are less accurate on a face whose contrast is reduced by haze or backlight.
    """
    low, high = _compute_quantiles(image, 0.02, 0.98)
    gain = min(TARGET_CONTRAST_RANGE / max(high - low, 1), MAX_GAIN)
    return cv2.addWeighted(image, gain, image, 0, low / gain - low * gain) if gain > 1 else image
