"""Real cut-out bodies that walk about a floor, in perspective, with labelled faces.

Positions are in metres: `x` to the right of the camera's axis, and `z` along it.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.staging.figures import (
    HEIGHT,
    WIDTH,
    FacePool,
    LabelledFace,
    blend_sprite,
    read_face_photo,
)
from onlooker.core.arrays import Pixels
from onlooker.core.errors import InputError
from onlooker.core.intervals import Interval
from onlooker.vision.photos import read_photo

FOCAL_PX, CAMERA_HEIGHT_M, HORIZON_PX = 900, 1.9, 170
SPRITE_PX, SPRITE_WIDTH_PX = 840, 480
# The height of the head, at the top of the sprite.
HEAD_PX = 124
# A face is a true visit while it is in the frame and this near: about 40 px high.
MAX_VISIT_DISTANCE_M = 5.0
STANDING_POSITIONS_M = (-0.9, -0.3, 0.3, 0.9)
ROUTE_PROBABILITIES = {"approach": 0.4, "cross": 0.35, "away": 0.25}
COMPANION_PROBABILITY = 0.25
STRIDE_M = 1.5

type Box = tuple[float, float, float, float]


def read_cutouts(directory: Path) -> list[Pixels]:
    """Return the large, unoccluded BGRA bodies, from Penn-Fudan's PNGImages and PedMasks."""
    cutouts = []
    for path in sorted(directory.glob("**/PedMasks/*_mask.png")):
        labels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
        if labels is None:
            raise InputError(f"{path} is not an image. Download it again.")
        photo = read_photo(path.parents[1] / "PNGImages" / path.name.replace("_mask", ""))
        for label in np.unique(labels)[1:]:
            mask = (labels == label).view(np.uint8)
            other_people = (labels > 0) & (labels != label)
            left, top, width, height = cv2.boundingRect(mask)
            is_occluded = (
                cv2.dilate(mask, np.ones((7, 7), np.uint8)).view(bool) & other_people
            ).any()
            is_truncated = (
                min(left, top, mask.shape[1] - left - width, len(mask) - top - height) < 2
            )
            if (
                height >= 260
                and 0.27 < width / height < 0.5
                and not is_occluded
                and not is_truncated
            ):
                bgra = np.dstack([photo, 255 * mask])
                cutouts.append(bgra[top : top + height, left : left + width].copy())
    if not cutouts:
        raise InputError(f"{directory} has no bodies. Name Penn-Fudan's directory, as published.")
    return cutouts


def render_sprite(cutout: Pixels, person: LabelledFace | None, rng: Generator) -> Pixels:
    """Return a BGRA sprite with `person`'s head, or with the back of a head if that is None."""
    scale = SPRITE_PX / len(cutout)
    neck_x = np.nonzero(cutout[: len(cutout) // 7, :, 3])[1].mean()
    transform = np.array([[scale, 0, SPRITE_WIDTH_PX / 2 - scale * neck_x], [0, scale, 0]])
    sprite = cv2.warpAffine(cutout, transform, (SPRITE_WIDTH_PX, SPRITE_PX), flags=cv2.INTER_CUBIC)
    sprite[: HEAD_PX - 16, :, 3] = 0
    if person:
        head = read_face_photo(person, HEAD_PX)
    else:
        strands = cv2.resize(rng.normal(0, 9, (4, 40)), (HEAD_PX, HEAD_PX))[..., None]
        hair = rng.uniform(15, 75) * np.array([0.75, 0.95, 1.25])
        head = (hair + strands).clip(0, 255).astype(np.uint8)
    oval = np.zeros((HEAD_PX, HEAD_PX), np.uint8)
    cv2.ellipse(oval, (HEAD_PX // 2, HEAD_PX // 2), (50, 60), 0, 0, 360, 255, -1)
    cv2.GaussianBlur(oval, (0, 0), 1.5, oval)
    head_region = sprite[:HEAD_PX, (SPRITE_WIDTH_PX - HEAD_PX) // 2 :][:, :HEAD_PX]
    weight = np.where(head_region[..., 3] > 0, oval / 255, 1.0)[..., None]
    head_region[..., :3] = head * weight + head_region[..., :3] * (1 - weight)
    head_region[..., 3] = np.maximum(head_region[..., 3], oval)
    return sprite


@dataclass
class Walker:
    """A body that follows waypoints. `person` is None if its back is turned."""

    route: str
    person: LabelledFace | None
    sprite: Pixels
    height_m: float
    times_s: np.ndarray
    waypoints_m: np.ndarray  # (waypoints, 2): x and z.

    def get_position(self, at_s: float) -> tuple[float, float]:
        """Return (x, z) at `at_s`."""
        x, z = (float(np.interp(at_s, self.times_s, axis)) for axis in self.waypoints_m.T)
        return x + 0.012 * np.sin(1.7 * at_s + self.times_s[0]), z

    def get_z_order(self, at_s: float) -> float:
        """Return the drawing order: higher is in front."""
        return -self.get_position(at_s)[1]

    def is_in_view(self, at_s: float, max_distance_m: float = np.inf) -> bool:
        """Return whether the body's centre is in the frame and within `max_distance_m`."""
        x, z = self.get_position(at_s)
        return (
            self.times_s[0] <= at_s <= self.times_s[-1]
            and abs(x) < _get_half_width_m(z)
            and z < max_distance_m
        )

    def _get_interval_within(self, max_distance_m: float) -> Interval | None:
        sample_times_s = np.arange(self.times_s[0], self.times_s[-1], 0.02)
        visible_times_s = [
            time_s for time_s in sample_times_s if self.is_in_view(time_s, max_distance_m)
        ]
        return (visible_times_s[0], visible_times_s[-1]) if visible_times_s else None

    @property
    def passage(self) -> Interval | None:
        """When the body is in the frame."""
        return self._get_interval_within(np.inf)

    @property
    def visit(self) -> Interval | None:
        """When the face is in the frame and large enough to count."""
        return self._get_interval_within(MAX_VISIT_DISTANCE_M) if self.person else None

    def _compute_layout(self, at_s: float) -> tuple[float, float, float]:
        """Return the sprite's scale, and its left and top in the frame."""
        x, z = self.get_position(at_s)
        scale = FOCAL_PX * self.height_m / z / SPRITE_PX
        bob_m = 0.015 * np.cos(2 * self._compute_gait_phase(at_s)) + 0.006 * np.sin(2.9 * at_s)
        top = HORIZON_PX + FOCAL_PX * (CAMERA_HEIGHT_M - self.height_m + bob_m) / z
        return scale, WIDTH / 2 + FOCAL_PX * x / z - scale * SPRITE_WIDTH_PX / 2, top

    def _compute_gait_phase(self, at_s: float) -> float:
        walked_m = np.cumsum([0, *np.hypot(*np.diff(self.waypoints_m, axis=0).T)])
        return 2 * np.pi * float(np.interp(at_s, self.times_s, walked_m)) / STRIDE_M

    def get_box(self, at_s: float) -> Box:
        """Return left, top, width and height, clipped to the frame and ignoring occlusion."""
        scale, left, top = self._compute_layout(at_s)
        x, y, width, height = cv2.boundingRect(self.sprite[::4, ::4, 3].copy())
        corners = 4 * scale * np.array([[x, y], [x + width, y + height]]) + (left, top)
        (left, top), (right, bottom) = corners.clip(0, (WIDTH, HEIGHT))
        return left, top, right - left, bottom - top

    def draw_into(self, frame: Pixels, at_s: float) -> None:
        """Draw the walker into `frame` as it is at `at_s`."""
        if not self.times_s[0] <= at_s <= self.times_s[-1]:
            return
        scale, left, top = self._compute_layout(at_s)
        scaled_sprite = cv2.resize(
            self.sprite, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )
        # The legs part and close with each stride.
        legs = scaled_sprite[len(scaled_sprite) // 2 :]
        rows, columns = legs.shape[:2]
        inset_px = 0.1 * columns * np.sin(self._compute_gait_phase(at_s)) ** 2
        hips, feet = [[0, 0], [columns, 0]], [[columns, rows], [0, rows]]
        warped_feet = [[columns - inset_px, rows], [inset_px, rows]]
        warp = cv2.getPerspectiveTransform(*np.array([hips + feet, hips + warped_feet], np.float32))
        legs[:] = cv2.warpPerspective(legs, warp, (columns, rows))
        blend_sprite(frame, scaled_sprite, round(left), round(top))


def _get_half_width_m(z: float) -> float:
    return z * WIDTH / 2 / FOCAL_PX


def _get_offscreen_position(side: int, z: float) -> tuple[float, float]:
    return side * (_get_half_width_m(z) + 0.5), z


def plan_walkers(
    cutouts: list[Pixels],
    face_pool: FacePool,
    starts_s: list[float],
    length_s: float,
    fast_fraction: float,
    rng: Generator,
) -> list[Walker]:
    """Return walkers who approach and stand, cross (some in pairs), or walk away.

    `fast_fraction` of them instead hurry past so near that they are in view for under two seconds.
    """
    walkers, free_from_s = [], dict.fromkeys(STANDING_POSITIONS_M, 0.0)
    for start_s in starts_s:
        free_positions = [x for x, from_s in free_from_s.items() if from_s < start_s]
        route = str(rng.choice(list(ROUTE_PROBABILITIES), p=list(ROUTE_PROBABILITIES.values())))
        route = "cross" if route == "approach" and not free_positions else route
        route = "fast" if rng.random() < fast_fraction else route
        side, speed, stand_s = int(rng.choice([-1, 1])), rng.uniform(1.1, 1.6), 0.0
        near_m, far_m = rng.uniform(1.7, 2.6), rng.uniform(6, 8)
        if route == "approach":
            position = float(rng.choice(free_positions)), near_m
            waypoints = [
                _get_offscreen_position(side, far_m),
                (side * 1.5, far_m - 1),
                position,
                position,
            ]
            waypoints.append(_get_offscreen_position(int(rng.choice([-1, 1])), near_m))
            stand_s = min(rng.lognormal(1.0, 0.8), 25)
        elif route == "away":
            waypoints = [
                _get_offscreen_position(side, near_m),
                (side * 0.4, near_m + 1),
                (-side, far_m - 1),
            ]
            waypoints.append(_get_offscreen_position(-side, far_m))
        else:
            z = near_m if route == "fast" else rng.uniform(2.8, 4.3)
            waypoints = [_get_offscreen_position(side, z), _get_offscreen_position(-side, z)]
            speed = rng.uniform(2.2, 3.5) if route == "fast" else speed
        steps_s = np.hypot(*np.diff(waypoints, axis=0).T) / speed
        times_s = start_s + np.cumsum([0, *np.where(steps_s > 0, steps_s, stand_s)])
        # Nobody is left in the frame as the footage ends.
        times_s -= min(max(times_s[-1] - length_s, 0), start_s)
        if route == "approach":
            free_from_s[waypoints[2][0]] = times_s[3]
        has_companion = route == "cross" and rng.random() < COMPANION_PROBABILITY
        for companion_index in range(1 + has_companion):
            person = None if route == "away" else face_pool.draw_face(route == "approach", rng)
            sprite = render_sprite(cutouts[rng.integers(len(cutouts))], person, rng)
            waypoints_m = np.array(waypoints) * (1 + 0.15 * companion_index)
            height_m = rng.uniform(1.55, 1.85)
            walkers.append(
                Walker(
                    route, person, sprite, height_m, times_s - 0.35 * companion_index, waypoints_m
                )
            )
    return walkers


def draw_advert(
    background: Pixels, cutouts: list[Pixels], face_pool: FacePool, rng: Generator
) -> None:
    """Draw a lit panel with a life-size, frontal model behind the walking area."""
    sprite = render_sprite(cutouts[rng.integers(len(cutouts))], face_pool.draw_face(True, rng), rng)
    model = cv2.resize(sprite, None, fx=0.42, fy=0.42, interpolation=cv2.INTER_AREA)
    left, top = int(rng.integers(150, WIDTH - 350)), HORIZON_PX - 20
    corners = (left - 10, top - 25), (left + model.shape[1] + 10, top + len(model) + 15)
    cv2.rectangle(background, *corners, rng.integers(190, 250, 3).tolist(), -1)
    cv2.rectangle(background, *corners, (40, 40, 40), 5)
    blend_sprite(background, model, left, top)
