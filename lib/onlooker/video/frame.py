"""One decoded frame, with lazily computed views that convert only the pixels they need."""

import math
from functools import cached_property

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange

from onlooker.core.arrays import Pixels
from onlooker.core.images import brighten_image, downscale_image, is_dim

MOTION_BLOCK_PX = 4
MIN_LUMA_SIDE_PX = 16
PLANAR_FORMATS = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (420, 422, 444)}
ROTATE_CODES = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}
BT709_COLORSPACE = 1


def _build_bgr_matrix(is_full_range: bool, is_bt709: bool) -> np.ndarray:
    """Return the (3, 4) affine transform from YUV to BGR."""
    red, blue = (0.2126, 0.0722) if is_bt709 else (0.299, 0.114)
    u, v, green = 2 - 2 * blue, 2 - 2 * red, 1 - red - blue
    matrix = np.array([[1, u, 0], [1, -u * blue / green, -v * red / green], [1, 0, v]])
    if not is_full_range:
        matrix *= [255 / 219, 255 / 224, 255 / 224]
    return np.column_stack([matrix, -matrix @ [0 if is_full_range else 16, 128, 128]])


BGR_MATRICES = {
    (is_full_range, is_bt709): _build_bgr_matrix(is_full_range, is_bt709)
    for is_full_range in (False, True)
    for is_bt709 in (False, True)
}


class Frame:
    """A frame at `at_s` seconds into its clip.

    `quarter_turns` clockwise make it upright. Coordinates are in the pixels of `luma`, which is
    upright with a long side of `search_px`. `scale` is the frame's own pixels per pixel of `luma`.
    """

    def __init__(self, frame: VideoFrame, at_s: float, quarter_turns: int, search_px: int) -> None:
        if frame.format.name not in PLANAR_FORMATS:
            frame = frame.reformat(format="yuv420p", dst_color_range=ColorRange.MPEG)
        self.av_frame, self.at_s, self.quarter_turns = frame, at_s, quarter_turns % 4
        self.scale = max(frame.width, frame.height) / search_px

    @property
    def size_px(self) -> tuple[int, int]:
        """The upright frame's width and height, at full resolution."""
        width, height = self.av_frame.width, self.av_frame.height
        return (height, width) if self.quarter_turns % 2 else (width, height)

    @cached_property
    def luma(self) -> Pixels:
        """The upright uint8 luma, with a long side of `search_px`."""
        sides_px = self.av_frame.width, self.av_frame.height
        width, height = (max(round(side / self.scale), MIN_LUMA_SIDE_PX) for side in sides_px)
        return self._rotate_upright(downscale_image(self.get_plane(0), width, height))

    @cached_property
    def block_means(self) -> Pixels:
        """`luma` averaged over squares of MOTION_BLOCK_PX, which removes most sensor noise."""
        height, width = self.luma.shape
        return downscale_image(self.luma, width // MOTION_BLOCK_PX, height // MOTION_BLOCK_PX)

    @cached_property
    def brightened_luma(self) -> Pixels:
        """`luma`, brightened if most of it is dim, as at night or against the light."""
        return brighten_image(self.luma) if is_dim(self.block_means) else self.luma

    @cached_property
    def upright_planes(self) -> list[Pixels]:
        """Views of the Y, U and V planes, upright and at their stored resolution."""
        return [np.rot90(self.get_plane(index), -self.quarter_turns) for index in range(3)]

    def get_plane(self, index: int) -> Pixels:
        """Return a view of the Y (0), U (1) or V (2) plane as it is stored, without rotation."""
        plane = self.av_frame.planes[index]
        padded_buffer = np.asarray(plane, np.uint8)[: plane.height * plane.line_size]
        return padded_buffer.reshape(plane.height, -1)[:, : plane.width]

    def slice_plane(
        self, plane: Pixels, left: float, top: float, right: float, bottom: float
    ) -> Pixels:
        """Return the part of an upright `plane`, of any size, within a rectangle of `luma`."""
        scale_y, scale_x = len(plane) / len(self.luma), plane.shape[1] / self.luma.shape[1]
        rows = slice(max(round(top * scale_y), 0), max(round(bottom * scale_y), 0))
        return plane[rows, max(round(left * scale_x), 0) : max(round(right * scale_x), 0)]

    def compute_mean_colour(
        self, left: float, top: float, right: float, bottom: float
    ) -> list[float]:
        """Return the mean Y, U and V of a rectangle, or NaNs if it is outside the frame."""
        planes = self.luma, *self.upright_planes[1:]
        regions = [self.slice_plane(plane, left, top, right, bottom) for plane in planes]
        is_visible = all(region.size for region in regions)
        return [cv2.mean(region)[0] if is_visible else math.nan for region in regions]

    def crop_square(self, x: float, y: float, side: float, size_px: int) -> Pixels:
        """Return `crop_region` of a square."""
        return self.crop_region(x, y, side, side, (size_px, size_px))

    def crop_region(
        self, x: float, y: float, width: float, height: float, size_px: tuple[int, int]
    ) -> Pixels:
        """Return the zero-padded luma of the region centred on (x, y), resized to `size_px`.

        It is taken from the full-resolution frame if `luma` is too coarse.
        """
        plane = self.luma if width > 0.8 * size_px[0] or self.scale <= 1 else self.upright_planes[0]
        scale = len(plane) / len(self.luma)
        left, top, columns, rows = (
            round(value * scale) for value in (x - width / 2, y - height / 2, width, height)
        )
        region = plane[max(top, 0) : max(top + rows, 0), max(left, 0) : max(left + columns, 0)]
        padded = np.zeros((rows, columns), np.uint8)
        padded[max(-top, 0) :, max(-left, 0) :][: len(region), : region.shape[1]] = region
        return downscale_image(padded, *size_px)

    def convert_yuv_to_bgr(self, planes: list[Pixels]) -> Pixels:
        """Convert equally sized Y, U and V crops of this frame, by its range and colour space."""
        frame = self.av_frame
        is_full_range = frame.color_range == ColorRange.JPEG or "j" in frame.format.name
        matrix = BGR_MATRICES[is_full_range, frame.colorspace == BT709_COLORSPACE]
        return cv2.transform(cv2.merge(planes), matrix)

    def to_bgr(self, size_px: tuple[int, int] | None = None) -> Pixels:
        """Return the upright BGR image, at full resolution or at `size_px` (width, height)."""
        width, height = size_px or self.size_px
        if self.quarter_turns % 2:
            width, height = height, width
        frame = self.av_frame.reformat(width, height, "bgr24", interpolation="AREA")
        return self._rotate_upright(frame.to_ndarray())

    def _rotate_upright(self, image: Pixels) -> Pixels:
        return cv2.rotate(image, ROTATE_CODES[self.quarter_turns]) if self.quarter_turns else image
