"""The tracker's input: one person's detection in one sample.

Positions and lengths are fractions of the upright frame's long side.
"""

from dataclasses import dataclass
from typing import NamedTuple

from onlooker.tracking.voting import Vote

# Mean Y, U and V of each band of the body, from the top. NaN for a band that is outside the frame.
type Colour = tuple[float, ...]

BODY_HEIGHT_HEADS, BODY_WIDTH_HEADS = 8.0, 3.6
BODY_TOP_TO_FACE_HEADS = 0.7
MIN_LOCATING_CONFIDENCE = 0.6


class Head(NamedTuple):
    """The centre and the height of a face."""

    x: float
    y: float
    size: float

    @property
    def is_distant(self) -> bool:
        """Whether the person is less than a fifth as tall as the frame's long side."""
        return self.size * BODY_HEIGHT_HEADS < 0.2


class Body(NamedTuple):
    """A person's box. `resolution_px` is the height that the detector had, before any upscaling."""

    left: float
    top: float
    width: float
    height: float
    score: float = 0.0
    resolution_px: float = 100.0

    @property
    def head(self) -> Head:
        """The expected face. Occlusion only shrinks a box, so the larger size estimate is used."""
        size = max(self.height / BODY_HEIGHT_HEADS, self.width / BODY_WIDTH_HEADS)
        return Head(self.left + self.width / 2, self.top + BODY_TOP_TO_FACE_HEADS * size, size)

    def compute_iou(self, other: Body) -> float:
        """Return the intersection over union of the two boxes."""
        width = min(self.left + self.width, other.left + other.width) - max(self.left, other.left)
        height = min(self.top + self.height, other.top + other.height) - max(self.top, other.top)
        overlap = max(width, 0) * max(height, 0)
        return overlap / (self.width * self.height + other.width * other.height - overlap)

    def move_with_head(self, start: Head, end: Head) -> Body:
        """Return this box under the translation and scaling that map `start` to `end`."""
        scale = end.size / start.size
        left, top = end.x + (self.left - start.x) * scale, end.y + (self.top - start.y) * scale
        return Body(left, top, self.width * scale, self.height * scale)

    @classmethod
    def from_head(cls, head: Head) -> Body:
        """Return the box of an average standing person with this face."""
        width, height = 2.8 * head.size, BODY_HEIGHT_HEADS * head.size
        return cls(head.x - width / 2, head.y - BODY_TOP_TO_FACE_HEADS * head.size, width, height)


class Face(NamedTuple):
    """A verified face. Yaw is positive toward the frame's right, and pitch is positive downward.

    `contrast` is the mean vertical brightness gradient over the mean brightness. If `is_fresh` is
    False, the face network did not run on this sample, and the values are its previous ones.
    """

    head: Head
    confidence: float
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    contrast: float = 0.0
    vote: Vote | None = None
    is_fresh: bool = True

    def copy_as_cached(self) -> Face:
        """Return this face for reuse in a later sample, in which it casts no vote."""
        return self._replace(vote=None, is_fresh=False)


@dataclass(frozen=True, slots=True)
class Detection:
    """A body, a face, or both. `is_occluded` means that a nearer person's box covers part of it."""

    body: Body | None = None
    face: Face | None = None
    colour: Colour | None = None
    is_occluded: bool = False

    @property
    def is_located_by_face(self) -> bool:
        """Whether `head` is the face's box, which is more precise unless it is a false positive."""
        return bool(self.face and (not self.body or self.face.confidence > MIN_LOCATING_CONFIDENCE))

    @property
    def head(self) -> Head:
        """The best estimate of the face's position and size."""
        part = self.face if self.is_located_by_face else self.body
        assert part
        return part.head

    @property
    def score(self) -> float:
        """The larger of the body's score and the face's confidence."""
        return max(self.body.score if self.body else 0, self.face.confidence if self.face else 0)
