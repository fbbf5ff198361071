"""Loading weights as callables. Each runs on one thread, and is loaded once in a process."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime as ort

from onlooker.core.arrays import Floats, Pixels
from onlooker.core.errors import InputError, require_extra
from onlooker.vision.boxes import Network
from onlooker.vision.crops import CROP_PX
from onlooker.vision.face_classifier import (
    FaceClassifier,
    predict_with_flip,
    select_age_gender_columns,
)
from onlooker.vision.face_detector import FaceDetector
from onlooker.vision.person_detector import PersonDetector
from onlooker.vision.weights import Models, Weights
from onlooker.vision.yunet import YuNet

type Detector = Callable[[Pixels], Floats]
BLANK_CROP = np.zeros((1, CROP_PX, CROP_PX, 3), np.uint8)

ort.disable_telemetry_events()
cv2.setNumThreads(1)


class Networks(NamedTuple):
    """The loaded models of a run."""

    detect_people: PersonDetector
    detect_faces: Detector
    classify_faces: FaceClassifier


def _create_session(weights: Weights) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Planning memory for each input shape is wasted, since every region has a new shape.
    options.enable_mem_pattern = False
    # Without an arena each, the networks reuse the same heap memory.
    options.enable_cpu_mem_arena = False
    return ort.InferenceSession(weights.get_source(), options, providers=["CPUExecutionProvider"])


def load_network(weights: Weights) -> Network:
    """Return a callable on ONNX Runtime for an .onnx file, or on torch for a checkpoint."""
    if weights.name.endswith(".onnx"):
        session = _create_session(weights)
        name = session.get_inputs()[0].name
        return lambda pixels: session.run(None, {name: pixels})[0]
    with require_extra():
        import torch

        from onlooker.training.networks import checkpoint
    torch.set_num_threads(1)
    source = weights.get_source()
    network = checkpoint.load_checkpoint(
        io.BytesIO(source) if isinstance(source, bytes) else source
    )
    network.requires_grad_(False)
    return lambda pixels: network(torch.from_numpy(pixels)).numpy()


def _is_yunet(weights: Weights) -> bool:
    return (
        weights.name.endswith(".onnx") and _create_session(weights).get_outputs()[0].name == "cls_8"
    )


@cache
def load_models(models: Models, low_thresholds: bool = False) -> Networks:
    """Load `models` and run each once, so that a wrong file is reported here and not on a clip.

    With `low_thresholds`, the detectors also return weak boxes, as a precision-recall curve needs.
    """
    people, detector, face, age_gender = models
    with _report_model_errors(people, "a person detector"):
        detect_people = PersonDetector(load_network(people), 0.05 if low_thresholds else 0.2)
        detect_people(np.zeros((64, 64), np.uint8))
    with _report_model_errors(detector, "a face detector"):
        detect_faces: Detector
        if _is_yunet(detector):
            assert detector.data
            detect_faces = YuNet(detector.data, 0.2 if low_thresholds else 0.6)
        else:
            detect_faces = FaceDetector(load_network(detector), 0.07 if low_thresholds else 0.3)
        detect_faces(np.zeros((64, 64), np.uint8))
    with _report_model_errors(face, "a face network"):
        FaceClassifier(network := load_network(face))(list(BLANK_CROP))
    classify_faces = FaceClassifier(network, load_age_gender(age_gender) if age_gender else None)
    return Networks(detect_people, detect_faces, classify_faces)


def load_age_gender(weights: Weights) -> Network:
    """Return a callable from BGR crops to (n, 3): female logit, age and its std."""
    with _report_model_errors(weights, "a model of age and gender"):
        network = load_network(weights)
        _female_logit, _age, _std = select_age_gender_columns(network(BLANK_CROP))[0]
    return lambda crops: select_age_gender_columns(predict_with_flip(network, crops))


@contextmanager
def _report_model_errors(weights: Weights, role: str) -> Iterator[None]:
    """Convert any runtime error to an InputError that names the file and its `role`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{weights.name} does not run as {role}: {cause}") from error
