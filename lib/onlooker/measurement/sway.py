"""Comparing a track's pixels with an earlier frame's, while the camera may sway."""

import numpy as np

from onlooker.core.arrays import Floats, Pixels
from onlooker.measurement.camera_motion import build_background_mask
from onlooker.measurement.rectangles import get_motion_rectangle
from onlooker.tracking.tracker import Track
from onlooker.video.frame import MOTION_BLOCK_PX, Frame
from onlooker.vision.liveness import (
    MIN_SHIFT_PX,
    ReferencePatch,
    estimate_camera_motion,
    find_background_features,
)

# The estimate of a camera that is fixed moves no corner of the frame by more than this.
MAX_FIXED_SHIFT_PX = MIN_SHIFT_PX


class BackgroundPatch:
    """A `ReferencePatch` of `track` in `frame`."""

    def __init__(self, track: Track, frame: Frame, side_px: int) -> None:
        rectangle = get_motion_rectangle(track.last_detection, side_px)
        self.patch = ReferencePatch(frame.luma, rectangle, frame.at_s)
        self.block_means: Pixels = frame.block_means


class SwayCompensator:
    """Tests patches against one `frame`, in which the bodies of `tracks` are not background.

    The camera's motion is estimated once for each earlier frame, and no more once it proves fixed.
    """

    def __init__(self, frame: Frame, tracks: list[Track], side_px: int) -> None:
        self._frame, self._tracks, self._side_px = frame, tracks, side_px
        self._transforms: dict[float, Floats] = {}
        self._is_fixed = False

    def has_moved(self, reference: BackgroundPatch, compensate: bool) -> bool | None:
        """Return `ReferencePatch.has_moved`, after removing the camera's sway if `compensate`."""
        patch, luma = reference.patch, self._frame.luma
        if patch.luma.shape != luma.shape:
            return None
        moved = patch.has_moved(luma)
        if moved is False or not compensate or self._is_fixed:
            return moved
        if patch.at_s not in self._transforms:
            self._transforms[patch.at_s] = self._estimate_transform(reference)
        return patch.has_moved(luma, self._transforms[patch.at_s])

    def _estimate_transform(self, reference: BackgroundPatch) -> Floats:
        luma = self._frame.luma
        mask = build_background_mask(self._frame, self._tracks, self._side_px)
        features = find_background_features(reference.block_means, mask, MOTION_BLOCK_PX)
        transform = estimate_camera_motion(reference.patch.luma, luma, features)
        corners = np.array([[0, 0, 1], [*luma.shape[::-1], 1]])
        self._is_fixed = np.abs(corners @ transform.T - corners[:, :2]).max() < MAX_FIXED_SHIFT_PX
        return transform
