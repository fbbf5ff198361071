"""Labelled photos of real faces, on rendered figures that walk sideways."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from onlooker.core.arrays import Pixels
from onlooker.core.intervals import Interval
from onlooker.vision.photos import read_photo

WIDTH, HEIGHT = 1280, 720
STANDING_POSITIONS_X = (250, 510, 770, 1030)
PHOTO_PX = 224


class LabelledFace(NamedTuple):
    """A row of cast.csv. The face is frontal if `looks` is 1, and otherwise in profile."""

    path: Path
    looks: int
    gender: str
    age_min: int
    age_max: int


class FacePool:
    """The labelled faces that a cast.csv lists."""

    def __init__(self, path: Path) -> None:
        self._faces = [
            LabelledFace(
                path.parent / row["file"],
                int(row["looks"]),
                row["gender"],
                int(row["age_min"]),
                int(row["age_max"]),
            )
            for row in csv.DictReader(path.read_text().splitlines())
        ]

    def draw_face(self, looks: bool, rng: Generator) -> LabelledFace:
        """Return a random frontal face if `looks`, and otherwise a profile."""
        candidates = [person for person in self._faces if person.looks == looks]
        return candidates[rng.choice(len(candidates))]


def read_face_photo(person: LabelledFace, side_px: int = PHOTO_PX) -> Pixels:
    """Return the member's photo as a BGR square of `side_px`."""
    return cv2.resize(read_photo(person.path), (side_px, side_px), interpolation=cv2.INTER_AREA)


@dataclass
class Figure:
    """A face on a rendered body, which moves horizontally through waypoints."""

    person: LabelledFace
    sprite: Pixels  # BGRA, with the face's centre at (224, 160).
    times_s: list[float]  # Waypoints. The first and last put the face on the frame's edge.
    xs: list[float]
    y: float
    photo_px: list[float]

    @property
    def visit(self) -> Interval:
        """When the face is in the frame."""
        return self.times_s[0], self.times_s[-1]

    passage = visit

    @property
    def route(self) -> str:
        """The value of `route` in true_passers.csv."""
        return "approach" if self.person.looks else "cross"

    def get_z_order(self, at_s: float) -> float:
        """Return the drawing order: higher is in front."""
        return max(self.photo_px)

    def draw_into(self, frame: Pixels, at_s: float) -> None:
        """Draw the figure into `frame` as it is at `at_s`."""
        times_s = [self.times_s[0] - 0.3, *self.times_s, self.times_s[-1] + 0.3]
        if not times_s[0] < at_s < times_s[-1]:
            return
        start_x, end_x = (x + (150 if x else -150) for x in (self.xs[0], self.xs[-1]))
        x = np.interp(at_s, times_s, [start_x, *self.xs, end_x])
        size = np.interp(at_s, self.times_s, self.photo_px)
        sway_x, sway_y = 0.04 * size * np.sin(np.array([1.7, 2.9]) * at_s + self.y)
        scale = size / PHOTO_PX
        scaled_sprite = cv2.resize(
            self.sprite, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )
        blend_sprite(
            frame,
            scaled_sprite,
            round(x + sway_x - 224 * scale),
            round(self.y + sway_y - 160 * scale),
        )


def blend_sprite(frame: Pixels, sprite: Pixels, left: int, top: int) -> None:
    """Blend a BGRA sprite into a BGR frame, clipped to the frame."""
    height, width = sprite.shape[:2]
    view = frame[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if view.size:
        visible_sprite = sprite[max(-top, 0) :, max(-left, 0) :][: view.shape[0], : view.shape[1]]
        alpha = visible_sprite[..., 3].astype(np.float32) / 255
        view[:] = cv2.blendLinear(
            np.ascontiguousarray(visible_sprite[..., :3]), view, alpha, 1 - alpha
        )


def _render_sprite(photo: Pixels, rng: Generator) -> Pixels:
    """Return a BGRA sprite with the photo as the head of a figure with a patterned coat."""
    figure = np.zeros((800, 448, 4), np.uint8)
    pattern = cv2.resize(rng.normal(0, 14, (50, 28, 1)), (448, 800))[..., None]
    figure[..., :3] = np.clip(rng.integers(20, 190, 3) + pattern, 0, 255)
    coat, head = np.zeros((2, 800, 448), np.uint8)
    cv2.ellipse(coat, (224, 560), (215, 310), 0, 0, 360, 255, -1)
    coat[560:, 9:440] = 255
    cv2.ellipse(head, (224, 160), (100, 122), 0, 0, 360, 255, -1)
    cv2.GaussianBlur(head, (0, 0), 5, head)
    padded_photo = cv2.copyMakeBorder(photo, 48, 528, 112, 112, cv2.BORDER_REPLICATE)
    weight = np.where(coat > 0, head / 255, 1.0)[..., None]
    figure[..., :3] = padded_photo * weight + figure[..., :3] * (1 - weight)
    figure[..., 3] = np.maximum(coat, head)
    return figure


def plan_figures(
    face_pool: FacePool, starts_s: list[float], length_s: float, rng: Generator
) -> list[Figure]:
    """Return a figure per start. Watchers stop at a free position; others cross in profile."""
    figures, free_from_s = [], dict.fromkeys(STANDING_POSITIONS_X, 0.0)
    for start_s in starts_s:
        free_positions = [x for x, from_s in free_from_s.items() if from_s < start_s]
        person = face_pool.draw_face(bool(free_positions) and rng.random() < 0.7, rng)
        entry_x, exit_x = rng.permutation([0, WIDTH])
        if person.looks:
            position_x, standing_px = rng.choice(free_positions), rng.uniform(70, 190)
            walks_s = [
                max(abs(position_x - x) / rng.uniform(380, 520), 0.6) for x in (entry_x, exit_x)
            ]
            remaining_s = max(length_s - start_s - sum(walks_s) - 0.5, 0.1)
            stand_s = min(rng.lognormal(1.0, 0.8), 25, remaining_s)
            times_s = list(start_s + np.cumsum([0, walks_s[0], stand_s, walks_s[1]]))
            xs, sizes = (
                [entry_x, position_x, position_x, exit_x],
                [0.7 * standing_px, standing_px, standing_px, 0.8 * standing_px],
            )
            free_from_s[position_x] = times_s[-1]
        else:
            times_s, xs = [start_s, start_s + rng.uniform(2, 3.5)], [entry_x, exit_x]
            sizes = [rng.uniform(60, 110)] * 2
        sprite = _render_sprite(read_face_photo(person), rng)
        figures.append(Figure(person, sprite, times_s, xs, rng.uniform(260, 420), sizes))
    return figures
