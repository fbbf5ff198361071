"""Running the face network on the detector's proposals, no more often than their tracks need."""

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

import cv2

from onlooker.core.arrays import Floats, Pixels
from onlooker.core.images import resize_image, stretch_contrast
from onlooker.core.probability import sigmoid
from onlooker.measurement.config import MeasurementConfig
from onlooker.measurement.face_crop import crop_frame_face
from onlooker.tracking.detection import Face, Head
from onlooker.tracking.tracker import Track
from onlooker.tracking.voting import Vote
from onlooker.video.frame import Frame
from onlooker.vision.boxes import SCORE, H, X, Y
from onlooker.vision.face_classifier import FacePrediction
from onlooker.vision.runtime import load_models

MIN_FACE_CONFIDENCE = 0.1
# A weaker proposal almost never proves to be a confident face, so it can only continue one.
MIN_NEW_BOX_SCORE = 0.42
# Faces above this confidence contribute to the clip's diagnostics.
MIN_DIAGNOSTIC_CONFIDENCE = 0.7
# Below either limit the predictions are near chance, so age and gender are unknown.
MIN_CLASSIFIABLE_FACE_PX, MIN_CLASSIFIABLE_BRIGHTNESS = 20, 14
# A prediction is reused only above these scores of the face network and the detector.
MIN_CACHED_CONFIDENCE, MIN_CACHED_BOX_SCORE = 0.8, 0.5
# A pose is stable if it varies by less than the first angle, or its yaw stays above the second.
MAX_STABLE_RANGE_DEG, MIN_PROFILE_YAW_DEG = 15.0, 55.0
MAX_STATIONARY_HEADS_PER_S = 0.6
MIN_CONVERGED_VOTES = 4
# The back of a head is proposed in every sample. After a rejection, it is classified again only
# after this time, or when the detector's score has risen by this much.
REJECTION_TIMEOUT_S, REJECTION_SCORE_MARGIN = 0.5, 0.15


class _Rejection(NamedTuple):
    expiry_s: float
    max_box_score: float


def build_vote(prediction: FacePrediction, face_px: float, brightness: float) -> Vote | None:
    """Return a crop's vote, weighted by size, confidence and frontality, or None if unusable."""
    is_classifiable = (
        face_px >= MIN_CLASSIFIABLE_FACE_PX and brightness >= MIN_CLASSIFIABLE_BRIGHTNESS
    )
    if not is_classifiable or prediction.face_logit < 0:
        return None
    pose_penalty = (prediction.yaw_deg**2 + prediction.pitch_deg**2) / 50**2
    weight = min(face_px / 80, 1) ** 2 * sigmoid(prediction.face_logit - 2) / (1 + pose_penalty)
    return Vote(
        weight, prediction.age_years, prediction.age_sd_years, prediction.female_logit, face_px
    )


class FaceVerifier:
    """Verifies one clip's face proposals.

    `face_qualities` holds the height in source pixels and the brightness of each confident face.
    `crops` holds the last frame's crops, keyed by their votes.
    """

    def __init__(self, config: MeasurementConfig) -> None:
        self._classify_faces, self._config = load_models(config.models).classify_faces, config
        self.face_qualities: list[tuple[float, float]] = []
        self.max_confidence = 0.0
        self.crops: dict[Vote, Pixels] = {}
        self._rejections: dict[Track, _Rejection] = {}

    def verify_faces(
        self, boxes: Floats, predicted_heads: Mapping[Track, Head], frame: Frame
    ) -> list[Face]:
        """Return the faces among `boxes`, reusing results of the tracks in `predicted_heads`."""
        self.crops = {}
        self._rejections = {
            track: rejection
            for track, rejection in self._rejections.items()
            if frame.at_s < rejection.expiry_s
        }
        faces, proposals = [], []
        for box in boxes:
            head = Head(*(float(box[column]) / self._config.search_px for column in (X, Y, H)))
            nearby_tracks = [
                track
                for track, predicted in predicted_heads.items()
                if math.dist(head[:2], predicted[:2]) < predicted.size
            ]
            matches = [track for track in nearby_tracks if _is_match(head, predicted_heads[track])]
            cached_face = self._get_reusable_face(matches[0]) if matches else None
            if cached_face and box[SCORE] > MIN_CACHED_BOX_SCORE:
                faces.append(cached_face.copy_as_cached()._replace(head=head))
                continue
            track = nearby_tracks[0] if nearby_tracks else None
            if box[SCORE] > self._get_min_box_score(track):
                proposals.append((box, head, track, crop_frame_face(frame, box)))
        inputs = [stretch_contrast(crop) for *_, crop in proposals]
        results = zip(proposals, inputs, self._classify_faces(inputs), strict=True)
        for (box, head, track, crop), network_input, prediction in results:
            confidence = prediction.compute_confidence(float(box[SCORE]))
            quality = float(box[H]) * frame.scale, cv2.mean(crop)[1]
            if confidence > MIN_FACE_CONFIDENCE:
                if vote := build_vote(prediction, *quality):
                    self.crops[vote] = network_input
                pose = prediction.yaw_deg, prediction.pitch_deg
                faces.append(Face(head, confidence, *pose, _compute_contrast(crop), vote))
            elif track and not (track.last_detection.face or self._config.exhaustive):
                self._rejections[track] = _Rejection(
                    frame.at_s + REJECTION_TIMEOUT_S, box[SCORE] + REJECTION_SCORE_MARGIN
                )
            self.max_confidence = max(self.max_confidence, confidence)
            if confidence > MIN_DIAGNOSTIC_CONFIDENCE:
                self.face_qualities.append(quality)
        return faces

    def _get_min_box_score(self, track: Track | None) -> float:
        """Return the detector's score above which a proposal at the head of `track` is verified."""
        if track in self._rejections:
            return self._rejections[track].max_box_score
        face = track and track.last_detection.face
        return 0.0 if face and face.confidence > MIN_CACHED_CONFIDENCE else MIN_NEW_BOX_SCORE

    def _get_reusable_face(self, track: Track) -> Face | None:
        """Return the track's last face if this sample can skip the face network.

        A confident face skips one sample if its pose is stable. It skips one more if its vote has
        converged and it is stationary or in profile.
        """
        recent_faces = [sample.face for sample in track.samples[-3:] if sample.face]
        face = track.last_detection.face
        if self._config.exhaustive or len(recent_faces) < 2:
            return None
        if not face or face.confidence <= MIN_CACHED_CONFIDENCE:
            return None
        is_profile = all(abs(other.yaw_deg) > MIN_PROFILE_YAW_DEG for other in recent_faces)
        is_stable = is_profile or all(
            compute_pose_difference_deg(face, other) < MAX_STABLE_RANGE_DEG
            for other in recent_faces
        )
        is_stationary = track.filter.heads_per_s < MAX_STATIONARY_HEADS_PER_S
        has_converged = (is_stationary or is_profile) and len(track.votes) >= MIN_CONVERGED_VOTES
        skipped_count = len(list(takewhile(lambda other: not other.is_fresh, recent_faces[::-1])))
        return face if skipped_count < int(is_stable) + int(has_converged) else None


def compute_pose_difference_deg(first: Face, second: Face) -> float:
    """Return the larger of the differences in yaw and in pitch."""
    return max(abs(first.yaw_deg - second.yaw_deg), abs(first.pitch_deg - second.pitch_deg))


def _compute_contrast(crop: Pixels) -> float:
    """Return `Face.contrast`, at a resolution low enough to be independent of noise and size."""
    inner = resize_image(crop[12:78, 26:70, 1], 8, 12)
    return cv2.mean(cv2.absdiff(inner[1:], inner[:-1]))[0] / max(cv2.mean(inner)[0], 1)


def _is_match(head: Head, predicted: Head) -> bool:
    error = math.dist(head[:2], predicted[:2]) + abs(head.size - predicted.size)
    return error < 0.6 * predicted.size
