"""Fit the track score for the bundled networks, and write lib/onlooker/tracking/track_score.json.

It prints each labelled sequence's scores with a model that was fitted without that sequence. Run
it after any change to a detector, to the face network or to the tracker.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import labelled_tracks, track_metrics
from benchmarks.datasets import PENN_FUDAN, ROOT, SHARED
from benchmarks.labelled_tracks import Candidate, Recording
from benchmarks.staging.site import stage_site
from benchmarks.timing import print_table
from onlooker.measurement.config import MeasurementConfig
from onlooker.tracking.counting import count_people
from onlooker.tracking.track_score import (
    COEFFICIENTS_PATH,
    Features,
    TrackScoreModel,
    compute_box_features,
    compute_face_features,
    compute_person_features,
)
from onlooker.vision.weights import read_models

SEQUENCES = ("mot16-04", "pets-s2l1", "tud-stadtmitte", "tud-campus", "chokepoint")
# Model-labelled counts. Most of these people stay in one position, unlike the sequences'.
PERSON_COUNTS = {
    "footage/classroom.mp4": 4,
    "footage/two-people-tilting.mp4": 2,
    "footage/hand-on-chest.mkv": 1,
    "footage/one-man.mkv": 1,
    "footage/bottles.mp4": 0,
    "footage/backs-to-camera.mp4": 6,
    "cases/dogs.mp4": 0,
}
# No face is visible in these.
FACELESS_SOURCES = ("footage/backs-to-camera.mp4", "pets-s2l1")
# No benchmark or test uses these seeds.
STAGED_SITES: dict[str, dict[str, Any]] = {
    "bodies": {"seed": 5, "clip_seconds": 30, "bodies": PENN_FUDAN, "advert": True, "fast": 0.25},
    "figures": {"seed": 7, "clip_seconds": 10, "poster": True},
}
SITES_DIRECTORY = ROOT / "build/track-score-sites"
# Each size gives other fragments and false tracks, of which one measurement has too few for a
# stable fit. The first is the default, and is the one that is scored.
SEARCH_SIZES_PX = (640, 576, 704)
# The standard deviation of the Gaussian prior on each coefficient.
PRIOR_STD = 2.5
# Every other coefficient is non-negative: more evidence must never lower a score.
COEFFICIENT_BOUNDS = {
    "intercept": (None, None),
    "low_resolution": (None, None),
    # The sources have too few animals to fit this, although they are common in streets.
    "shape_error": (None, -3.5),
}


@dataclass
class Source:
    """One recording and its labels."""

    name: str
    recording: Recording
    candidates: list[Candidate]
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    truth: np.ndarray | None = None


def measure_sequence(name: str, config: MeasurementConfig) -> Source:
    """Return the labelled sequence `name`, measured with `config`."""
    path, recording = SHARED / f"data/labelled/{name}.mp4", Recording()
    recording.add_clip(path, 0, config)
    source = Source(name, recording, recording.find_candidates(config))
    if path.with_suffix(".people.txt").exists():
        source.truth = track_metrics.read_rows(path.with_suffix(".people.txt"), 7)
        source.boxes = labelled_tracks.label_boxes(recording, source.truth)
        labelled_tracks.label_by_bodies(source.candidates, recording, source.truth)
    else:
        faces = track_metrics.read_rows(path.with_suffix(".faces.txt"), 7)
        labelled_tracks.label_by_faces(source.candidates, recording, faces)
    return source


def measure_counted_clip(name: str, config: MeasurementConfig) -> Source:
    """Return the clip `name`, which is in `PERSON_COUNTS`."""
    recording = Recording()
    recording.add_clip(SHARED / "data" / name, 0, config)
    source = Source(name, recording, recording.find_candidates(config))
    labelled_tracks.label_by_count(source.candidates, PERSON_COUNTS[name])
    return source


def measure_sources(config: MeasurementConfig) -> Iterator[Source]:
    """Yield every source of labels."""
    for name in SEQUENCES:
        yield measure_sequence(name, config)
    for name in PERSON_COUNTS:
        yield measure_counted_clip(name, config)
    for name, options in STAGED_SITES.items():
        directory, recording = SITES_DIRECTORY / name, Recording()
        if not (directory / "onlooker.toml").exists():
            stage_site(directory, kiosks=1, minutes=0.5, per_minute=32, **options)
        for path in sorted(directory.glob("footage/*/*/*.mp4")):
            start = datetime.strptime(f"{path.parent.name} {path.stem}", "%Y-%m-%d %H-%M-%S")
            recording.add_clip(path, start.replace(tzinfo=UTC).timestamp(), config)
        source = Source(f"staged {name}", recording, recording.find_candidates(config))
        labelled_tracks.label_by_times(source.candidates, directory / "true_passers.csv")
        yield source


def fit_logistic(examples: Sequence[tuple[Features, bool]]) -> Features:
    """Return the maximum a posteriori coefficients of a logistic model, within their bounds."""
    names = list(examples[0][0])
    inputs = np.array([list(features.values()) for features, _ in examples])
    labels = np.array([label for _, label in examples], float)
    precisions = np.array([0 if name == "intercept" else PRIOR_STD**-2 for name in names])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ weights
        loss = (np.logaddexp(0, logits) - labels * logits).sum() + precisions @ weights**2 / 2
        return loss, inputs.T @ (expit(logits) - labels) + precisions * weights

    bounds = [COEFFICIENT_BOUNDS.get(name, (0, None)) for name in names]
    weights = minimize(compute_loss, np.zeros(len(names)), jac=True, bounds=bounds).x
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def fit_model(sources: Sequence[Source]) -> TrackScoreModel:
    """Return the three logistic models, fitted on `sources`."""
    box_rows = np.vstack([source.boxes for source in sources]).tolist()
    box = fit_logistic([(compute_box_features(*row[:2]), row[2]) for row in box_rows])
    candidates = [candidate for source in sources for candidate in source.candidates]
    person_examples = [
        (
            compute_person_features(item.track, box, item.shape_error, item.is_truncated),
            item.is_person,
        )
        for item in candidates
        if item.is_person is not None
    ]
    face_examples = [
        (compute_face_features(item.track), has_face)
        for source in sources
        for item in source.candidates
        if (has_face := source.name not in FACELESS_SOURCES and item.has_face) is not None
        and item.track.evidence.face_count > 1
    ]
    return TrackScoreModel(box, fit_logistic(person_examples), fit_logistic(face_examples))


def evaluate_source(source: Source, model: TrackScoreModel) -> tuple[int, float | str]:
    """Return the count of `source` under `model`, and its IDF1 if it has body labels."""
    people = count_people("", source.recording.clips, model=model).people
    if source.truth is None:
        return len(people), ""
    scores = track_metrics.score_tracks(source.truth, source.recording.get_track_rows(people))
    return scores.track_count, scores.idf1


def cross_validate(sources: Sequence[Source]) -> Iterator[tuple[object, ...]]:
    """Yield a row of scores for the first source of each name, fitted with and without them."""
    full_model = fit_model(sources)
    for name in dict.fromkeys(source.name for source in sources):
        source = next(item for item in sources if item.name == name)
        model = fit_model([other for other in sources if other.name != name])
        labelled = [item for item in source.candidates if item.is_person is not None]
        expected_count = sum(
            model.score_person(item.track, item.shape_error, item.is_truncated) for item in labelled
        )
        true_count = sum(item.is_person is True for item in labelled)
        scores = *evaluate_source(source, full_model), *evaluate_source(source, model)
        yield source.name, *scores, len(labelled), true_count, float(expected_count)


def write_model(sources: Sequence[Source], config: MeasurementConfig) -> None:
    """Print the cross-validation of `sources`, and write the model that is fitted on all."""
    print_table(
        "Source | Count | IDF1 | Count, held out | IDF1, held out | Labelled tracks"
        " | Distinct people among them | Sum of held-out probabilities",
        cross_validate(sources),
    )
    networks = config.models.people, config.models.detector, config.models.face
    card = {
        "command": "python -m benchmarks.fit_track_score",
        "networks": [weights.version for weights in networks],
        "fitted_on": sorted({source.name for source in sources}),
        "coefficients": asdict(fit_model(sources)),
    }
    COEFFICIENTS_PATH.write_text(json.dumps(card, indent=2) + "\n")


if __name__ == "__main__":
    configs = [MeasurementConfig(read_models(), side_px) for side_px in SEARCH_SIZES_PX]
    write_model([source for config in configs for source in measure_sources(config)], configs[0])
