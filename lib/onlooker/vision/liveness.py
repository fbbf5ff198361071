"""Sub-pixel motion of an image region, which separates a stationary person from a poster.

A region of one frame is compared with the same part of the scene in a later frame. A least-squares
fit gives the shift to a small fraction of a pixel under changing illumination, and averages out
sensor noise. The jitter of a detector's boxes is ten times larger.
"""

import math

import cv2
import numpy as np

from onlooker.core.arrays import Floats, Pixels

# Left, top, right and bottom.
type Rectangle = tuple[float, float, float, float]

PATCH_PX = 24
# A region has moved if its shift exceeds both this fraction of its shorter side and these pixels.
MIN_SHIFT_FRACTION, MIN_SHIFT_PX = 0.01, 0.12
# With a larger relative residual or a lower gain, the region is occluded or has moved too far.
MAX_RESIDUAL_FRACTION, MIN_GAIN = 0.45, 0.2
MIN_FEATURE_COUNT = 4
IDENTITY_TRANSFORM = np.eye(2, 3)
_RAMP = np.linspace(-1, 1, PATCH_PX)
# Gain and offset may vary across the patch, as they do under a flickering lamp.
ILLUMINATION_BASIS = [
    np.outer(_RAMP**y_power, _RAMP**x_power)
    for y_power, x_power in ((0, 0), (1, 0), (0, 1), (2, 0))
]


class ReferencePatch:
    """The `rectangle` of the image `luma` at `at_s`, to which later images are compared."""

    def __init__(self, luma: Pixels, rectangle: Rectangle, at_s: float) -> None:
        self.luma, self.at_s = luma, at_s
        edges = zip(rectangle, luma.shape[::-1] * 2, strict=True)
        left, top, right, bottom = (round(min(max(edge, 0), limit)) for edge, limit in edges)
        self._origin, self._size = (left, top), (max(right - left, 4), max(bottom - top, 4))
        patch = self._extract_patch(luma, IDENTITY_TRANSFORM)
        gain_terms = (patch * basis for basis in ILLUMINATION_BASIS)
        columns = [*np.gradient(patch), *gain_terms, *ILLUMINATION_BASIS]
        self._design = np.stack(columns, -1).reshape(PATCH_PX**2, -1)
        normal_matrix = self._design.T @ self._design + 1e-3 * np.eye(len(columns))
        self._pseudoinverse = np.linalg.solve(normal_matrix, self._design.T)

    def has_moved(self, luma: Pixels, camera: Floats = IDENTITY_TRANSFORM) -> bool | None:
        """Return whether the region has shifted in `luma`, or None if it no longer matches.

        `camera` is the result of `estimate_camera_motion` from this patch's image to `luma`.
        """
        patch = self._extract_patch(luma, camera).ravel()
        coefficients = self._pseudoinverse @ patch
        y_shift, x_shift, gain = coefficients[:3].tolist()
        residual_std = cv2.norm(patch - self._design @ coefficients) / PATCH_PX
        patch_std = cv2.meanStdDev(patch)[1].item()
        if gain < MIN_GAIN or residual_std > MAX_RESIDUAL_FRACTION * patch_std:
            return None
        width, height = self._size
        shift_px = math.hypot(x_shift * width, y_shift * height) / gain / PATCH_PX
        return shift_px > max(MIN_SHIFT_FRACTION * min(self._size), MIN_SHIFT_PX)

    def _extract_patch(self, luma: Pixels, camera: Floats) -> Floats:
        matrix = camera.copy()
        matrix[:, 2] = camera @ [*self._origin, 1]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        region = cv2.warpAffine(luma, matrix, self._size, None, flags, cv2.BORDER_REPLICATE)
        patch = cv2.resize(region, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(patch.astype(np.float32), (3, 3), 0)


def find_background_features(block_means: Pixels, mask: Pixels, block_px: int) -> Floats:
    """Return the (n, 1, 2) corners of `block_means` within `mask`, scaled by `block_px`."""
    points = cv2.goodFeaturesToTrack(block_means, 40, 0.02, 8, mask=mask)
    return np.zeros((0, 1, 2), np.float32) if points is None else (points + 0.5) * block_px


def estimate_camera_motion(before: Pixels, after: Pixels, points: Floats) -> Floats:
    """Return the (2, 3) similarity transform from `before` to `after`, by tracking `points`."""
    if len(points) < MIN_FEATURE_COUNT or before.shape != after.shape:
        return IDENTITY_TRANSFORM
    # Optical flow assumes constant brightness, so the mean levels are equalised first.
    after = cv2.convertScaleAbs(after, alpha=cv2.mean(before)[0] / max(cv2.mean(after)[0], 1))
    moved_points, status, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(15, 15)
    )
    if status.sum() < MIN_FEATURE_COUNT:
        return IDENTITY_TRANSFORM
    transform, _ = cv2.estimateAffinePartial2D(
        points[status == 1], moved_points[status == 1], ransacReprojThreshold=0.4
    )
    return IDENTITY_TRANSFORM if transform is None else transform
