"""Searching each band of a frame for people at the scale that their height there requires.

Every search starts at the coarsest zoom. A person who is too small for that zoom activates a
finer one in the rows that they occupy. Motion that no detected person explains is probed at the
finest zoom, which finds the first small person. Between two searches of the bands, the small people
who are already tracked are detected in tiles, which have far fewer pixels. The state is per
clip, so a measurement does not depend on other clips.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from onlooker.core.arrays import Floats, Pixels
from onlooker.core.regions import Region
from onlooker.measurement import search
from onlooker.measurement.config import MeasurementConfig
from onlooker.tracking.detection import Body
from onlooker.video.frame import Frame
from onlooker.vision.boxes import NO_BOXES, SCORE, H, W, Y, merge_bodies, to_corners
from onlooker.vision.person_detector import PersonDetector

# Relative to `Frame.luma`. At the last, a person of a twelfth of a 16:9 frame is 54 px tall.
ZOOMS = (0.65, 1.1, 1.8)
# A zoom that would enlarge the source frame by more than this adds no information.
MAX_UPSCALE = 2.5
# Heights at the network's input. A person under the first needs a finer zoom. A box outside the
# other two is left to the finer or the coarser zoom that also covers it.
TARGET_HEIGHT_PX, MIN_HEIGHT_PX, MAX_HEIGHT_PX = 64, 54, 180
# A box with this score activates its rows, plus this margin in body heights, for this long.
MIN_ACTIVATION_SCORE, ACTIVATION_MARGIN, ACTIVATION_S = 0.45, 0.15, 5.0
BAND_SEARCH_INTERVAL_S = 0.55
# The time between probes while there are small people, and while there are none.
PROBE_INTERVALS_S = 0.9, 1.9
MAX_DETECTIONS = 150


class BodyDetector:
    """Runs `detect` on one clip's frames, outside the `ignore` regions."""

    def __init__(
        self, detect: PersonDetector, ignore: tuple[Region, ...], config: MeasurementConfig
    ) -> None:
        self._detect, self._ignore = detect, ignore
        self._side_px, self._is_exhaustive = config.search_px, config.exhaustive
        # The time until which each zoom is active in each row of blocks.
        self._active_until_s = np.zeros((len(ZOOMS), 0))
        self._next_band_search_s = self._next_probe_s = -math.inf

    def detect_bodies(
        self, frame: Frame, mask: Pixels, expected: Sequence[Body], can_probe: bool
    ) -> list[Body]:
        """Return the people in the blocks of `mask`, which include the `expected` bodies.

        `can_probe` means that the rest of `mask` is motion.
        """
        if self._active_until_s.shape[1] != len(mask):
            self._active_until_s = np.full((len(ZOOMS), len(mask)), -math.inf)
        zooms = [zoom for zoom in ZOOMS if zoom <= MAX_UPSCALE * frame.scale] or [ZOOMS[0]]
        is_band_search = self._is_exhaustive or frame.at_s >= self._next_band_search_s
        small_boxes = NO_BOXES if is_band_search else self._select_small(expected, zooms[0])
        mask = _clear_boxes(mask, small_boxes)
        boxes = self._search_windows(search.find_search_windows(mask, frame), frame, zooms[0])
        self._activate_rows(boxes, zooms, frame.at_s)
        if is_band_search:
            boxes = self._search_bands(frame, mask, boxes, zooms, can_probe)
        elif len(small_boxes):
            large_boxes = boxes[boxes[:, H] * zooms[0] >= MIN_HEIGHT_PX]
            tile_boxes = self._search_tiles(frame, small_boxes, zooms[-1])
            boxes = merge_bodies(np.vstack([large_boxes, tile_boxes]))
        return self._to_bodies(boxes[:MAX_DETECTIONS], frame, min(frame.scale, zooms[-1]))

    def _search_bands(
        self, frame: Frame, mask: Pixels, boxes: Floats, zooms: list[float], can_probe: bool
    ) -> Floats:
        """Return the coarse `boxes`, merged with those of each finer zoom in its active rows."""
        box_zooms = np.full(len(boxes), zooms[0])
        for level, zoom in list(enumerate(zooms))[1:]:
            level_mask = mask * (self._active_until_s[level, :, None] > frame.at_s)
            if can_probe and zoom == zooms[-1]:
                level_mask |= self._get_probe_mask(mask, boxes, frame.at_s)
            if not (windows := search.find_search_windows(level_mask, frame)):
                continue
            self._next_band_search_s = frame.at_s + BAND_SEARCH_INTERVAL_S
            fine_boxes = self._search_windows(windows, frame, zoom)
            fine_boxes = fine_boxes[fine_boxes[:, H] * zoom < MAX_HEIGHT_PX]
            is_covered = np.any([search.is_inside_window(boxes, w, frame) for w in windows], axis=0)
            is_retained = ~is_covered | (boxes[:, H] * box_zooms >= MIN_HEIGHT_PX)
            boxes = np.vstack([boxes[is_retained], fine_boxes])
            box_zooms = np.concatenate([box_zooms[is_retained], np.full(len(fine_boxes), zoom)])
            self._activate_rows(fine_boxes, zooms, frame.at_s)
        return merge_bodies(boxes) if (box_zooms > zooms[0]).any() else boxes

    def _select_small(self, bodies: Sequence[Body], zoom: float) -> Floats:
        """Return the boxes of the `bodies` that are too small for `zoom`."""
        boxes = np.array([[*body[:4], 0, 0] for body in bodies]).reshape(-1, 6) * self._side_px
        boxes[:, :W] += boxes[:, W : H + 1] / 2
        return boxes[_estimate_heights_px(boxes) * zoom < TARGET_HEIGHT_PX]

    def _search_tiles(self, frame: Frame, boxes: Floats, max_zoom: float) -> Floats:
        heights_px = _estimate_heights_px(boxes).clip(search.TILE_BODY_HEIGHT_PX / max_zoom)
        detect = partial(self._detect, includes_large=False)
        found = search.detect_people_at_bodies(boxes[:, :W], heights_px, frame, detect)
        return search.drop_ignored_boxes(found, self._ignore, frame)

    def _search_windows(self, windows: list[search.Window], frame: Frame, zoom: float) -> Floats:
        detect = partial(self._detect, includes_large=zoom == ZOOMS[0])
        boxes = search.detect_people_in_windows(windows, frame, detect, zoom)
        return search.drop_ignored_boxes(boxes, self._ignore, frame)

    def _activate_rows(self, boxes: Floats, zooms: list[float], at_s: float) -> None:
        """Activate, in the rows of each confident box, the coarsest zoom that suits its height."""
        boxes = boxes[boxes[:, SCORE] > MIN_ACTIVATION_SCORE]
        columns = boxes[:, Y].tolist(), boxes[:, H].tolist(), _estimate_heights_px(boxes).tolist()
        for y, height, full_height in zip(*columns, strict=True):
            too_coarse_count = sum(zoom * full_height < TARGET_HEIGHT_PX for zoom in zooms)
            if level := min(too_coarse_count, len(zooms) - 1):
                radius = (0.5 + ACTIVATION_MARGIN) * height
                rows, _ = search.get_block_slices(0, y - radius, 0, y + radius)
                if not (self._active_until_s[level + 1 :, rows] > at_s).all(1).any():
                    self._active_until_s[level, rows] = at_s + ACTIVATION_S

    def _get_probe_mask(self, mask: Pixels, boxes: Floats, at_s: float) -> Pixels:
        """Return the blocks of `mask` that no confident box explains, if a probe is due."""
        if at_s < self._next_probe_s:
            return np.zeros_like(mask)
        probe_mask = _clear_boxes(mask, boxes[boxes[:, SCORE] > MIN_ACTIVATION_SCORE])
        if probe_mask.any():
            has_small_people = (self._active_until_s > at_s).any()
            self._next_probe_s = at_s + PROBE_INTERVALS_S[0 if has_small_people else 1]
        return probe_mask

    def _to_bodies(self, boxes: Floats, frame: Frame, best_zoom: float) -> list[Body]:
        corners = to_corners(boxes).clip(0, [*frame.luma.shape[::-1]] * 2) / self._side_px
        resolutions_px = best_zoom * _estimate_heights_px(boxes)
        return [
            Body(left, top, right - left, bottom - top, score, resolution_px)
            for (left, top, right, bottom), score, resolution_px in zip(
                corners.tolist(), boxes[:, SCORE].tolist(), resolutions_px.tolist(), strict=True
            )
            if right > left and bottom > top
        ]


def _estimate_heights_px(boxes: Floats) -> Floats:
    """The width is a lower bound on the height of a person whom the frame truncates."""
    return np.maximum(boxes[:, H], 2 * boxes[:, W])


def _clear_boxes(mask: Pixels, boxes: Floats) -> Pixels:
    """Return `mask` without `boxes`, and without the positions that those people have just left."""
    mask = mask.copy()
    for corners in to_corners(boxes * [1, 1, 2, 1.2, 1, 1]).tolist():
        mask[search.get_block_slices(*corners)] = 0
    return mask
