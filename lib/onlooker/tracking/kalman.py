"""A Kalman filter on a head, which a face or a body can update.

x, y and log size are filtered independently. The state of each is the face's value, its speed,
and the offset from that value to the one that the body's box implies. Residuals follow Student's
t distribution, because the box of a partly occluded person is often an outlier. Each step uses
the likelier of two motion models: steady motion and a manoeuvre.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from onlooker.tracking.detection import Detection, Head
from onlooker.tracking.params import MotionParams

type Float64Array = NDArray[np.float64]

VALUE, SPEED, OFFSET = range(3)
FACE, BODY = range(2)
# Rows: FACE and BODY. Columns: VALUE, SPEED and OFFSET.
OBSERVATION_MATRIX = np.array([[1.0, 0, 0], [1, 0, 1]])
STEADY, MANOEUVRE = range(2)
MANOEUVRE_PROBABILITY = 0.05
DEGREES_OF_FREEDOM = 5
# A face's box is never this far off, so the person has stopped or turned, and it is no outlier.
MAX_STEADY_FACE_RESIDUAL_HEADS = 1.0


def compute_student_cost(residual: Float64Array, variance: Float64Array) -> Float64Array:
    """Return the negative log-likelihood of `residual`, up to a constant."""
    tail = np.log1p(residual**2 / (DEGREES_OF_FREEDOM * variance))
    return (np.log(variance) + (DEGREES_OF_FREEDOM + 1) * tail) / 2


def _to_observation(head: Head) -> Float64Array:
    return np.array([head.x, head.y, math.log(head.size)])


@cache
def _get_observation_noise(params: MotionParams) -> Float64Array:
    """Return variances in heads squared, with the shape (FACE or BODY, axis)."""
    return np.square([params.face_noise, params.body_noise])


@lru_cache(64)
def _get_process_noise(params: MotionParams, step_s: float) -> Float64Array:
    """Return covariances in heads squared, with the shape (STEADY or MANOEUVRE, axis, 3, 3)."""
    kinematic = np.array([[step_s**3 / 3, step_s**2 / 2, 0], [step_s**2 / 2, step_s, 0], [0, 0, 0]])
    variances = np.square([params.steady_acceleration_std, params.manoeuvre_acceleration_std])
    noise = variances[..., None, None] * kinematic
    noise[..., OFFSET, OFFSET] = params.face_offset_drift**2 * step_s
    return noise


class HeadFilter:
    """The state estimate of one track, initialised from its first detection at `at_s`."""

    def __init__(self, params: MotionParams, detection: Detection, at_s: float) -> None:
        self._params, self.at_s = params, at_s
        self._mean = np.zeros((3, 3))
        self._mean[:, VALUE] = _to_observation(detection.head)
        std = np.column_stack([np.ones(3), params.initial_speed_std, params.face_offset])
        self._covariance = (std * self._unit[:, None])[..., None] ** 2 * np.eye(3)
        self._prior_covariances = self._covariance[None]
        self.update(detection)

    @property
    def _unit(self) -> Float64Array:
        """The length of one head on each axis."""
        size = math.exp(self._mean[2, VALUE])
        return np.array([size, size, 1])

    @property
    def heads_per_s(self) -> float:
        """The speed in the image plane."""
        x, y, log_size = self._mean.tolist()
        return math.hypot(x[SPEED], y[SPEED]) / math.exp(log_size[VALUE])

    def predict_head(self, at_s: float) -> Head:
        """Return the head extrapolated to `at_s`, without changing the state."""
        elapsed_s = at_s - self.at_s
        x, y, log_size = (value + speed * elapsed_s for value, speed, _ in self._mean.tolist())
        return Head(x, y, math.exp(log_size))

    def hold_position(self, until_s: float) -> None:
        """Record that the person is stationary until `until_s`."""
        self._mean[:, SPEED], self.at_s = 0, max(until_s, self.at_s)

    def apply_camera_motion(self, transform: Float64Array) -> None:
        """Move the position by a (2, 3) similarity `transform` of the whole frame."""
        self._mean[:2, VALUE] = transform @ [*self._mean[:2, VALUE], 1]
        self._mean[2, VALUE] += math.log(math.hypot(*transform[0, :2]))

    def predict(self, at_s: float) -> None:
        """Advance the state to `at_s` under both motion models."""
        transition = np.array([[1, at_s - self.at_s, 0], [0, 1, 0], [0, 0, 1]])
        noise = _get_process_noise(self._params, round(at_s - self.at_s, 6))
        noise = noise * self._unit[:, None, None] ** 2
        self._mean, self.at_s = self._mean @ transition.T, at_s
        self._prior_covariances = transition @ self._covariance @ transition.T + noise
        # This mixture applies unless `update` then selects one of the models.
        steady, manoeuvre = self._prior_covariances
        self._covariance = (1 - MANOEUVRE_PROBABILITY) * steady + MANOEUVRE_PROBABILITY * manoeuvre

    @staticmethod
    def compute_costs(
        filters: Sequence[HeadFilter], detections: Sequence[Detection]
    ) -> Float64Array:
        """Return association costs of shape (motion model, filter, detection), after `predict`."""
        if not (filters and detections):
            return np.zeros((2, len(filters), len(detections)))
        sources = [FACE if detection.is_located_by_face else BODY for detection in detections]
        params, matrix = filters[0]._params, OBSERVATION_MATRIX[sources]
        means = np.array([head_filter._mean for head_filter in filters])
        priors = np.array([head_filter._prior_covariances for head_filter in filters])
        unit = np.array([head_filter._unit for head_filter in filters])[:, None]
        observations = np.array([_to_observation(detection.head) for detection in detections])
        residual = (observations - matrix @ means.mT) / unit
        source_variance = np.einsum(
            "si,fmaij,sj->mfsa", OBSERVATION_MATRIX, priors, OBSERVATION_MATRIX
        )
        variance = source_variance / unit**2 + _get_observation_noise(params)
        costs = compute_student_cost(residual, variance[:, :, sources]).sum(3)
        costs[MANOEUVRE] += params.manoeuvre_cost
        return costs

    def update(self, detection: Detection, motion_model: int = STEADY) -> None:
        """Correct the state with `detection`, under `motion_model` (STEADY or MANOEUVRE)."""
        head = detection.head
        residual_heads = math.dist(head[:2], self._mean[:2, VALUE]) / head.size
        if detection.is_located_by_face and residual_heads > MAX_STEADY_FACE_RESIDUAL_HEADS:
            motion_model = MANOEUVRE
        self._covariance = self._prior_covariances[motion_model]
        if detection.is_located_by_face:
            self._correct_state(FACE, _to_observation(detection.head))
        if detection.body:
            self._correct_state(BODY, _to_observation(detection.body.head))

    def _correct_state(self, source: int, observation: Float64Array) -> None:
        row = OBSERVATION_MATRIX[source]
        cross_covariance = self._covariance @ row
        residual = observation - self._mean @ row
        noise = _get_observation_noise(self._params)[source] * self._unit**2
        variance = cross_covariance @ row + noise
        # Inflating the variance of a large residual reduces the gain of an outlier.
        variance = np.maximum(variance, (variance * DEGREES_OF_FREEDOM + residual**2) / 9)
        gain = cross_covariance / variance[:, None]
        self._mean = self._mean + gain * residual[:, None]
        self._covariance = self._covariance - gain[..., None] * cross_covariance[:, None]
