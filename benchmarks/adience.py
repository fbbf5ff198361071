"""The voting paper's and EffShuffNet's experiments on Adience.

Checkpoints and predictions go to build/adience, and an interrupted run resumes. The schedules
need a GPU.
"""

import csv
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import cv2
import numpy as np
import torch

from benchmarks.datasets import ADIENCE, ROOT
from benchmarks.timing import print_table
from onlooker import modelling
from onlooker.core.images import resize_image
from onlooker.training.datasets.portraits import Portrait, read_adience_fold
from onlooker.training.datasets.teachers import HEAD_PX
from onlooker.training.evaluation.accuracy import compute_errors, predict_portraits
from onlooker.training.networks.voter import SCHEMES
from onlooker.training.trainers.ensemble import fit_combiner
from onlooker.vision.photos import read_photo
from onlooker.vision.weights import read_weights

OUTPUT_DIRECTORY = ROOT / "build/adience"
MEMBERS = ("densenet121.ra_in1k", "resnet50.a1_in1k", "vgg16.tv_in1k")
MEMBER_OPTIONS = {"labels": ["gender"], "side_px": 160, "steps": 2000, "learning_rate": 2e-4}
EFFSHUFFNET_OPTIONS = {"side_px": 160, "steps": 5000}
# The face is at the centre of each photo, within this fraction of its sides.
CROP_FRACTION = 0.75
# Midway between Adience's eight age bands.
BAND_STARTS_YEARS = (3.5, 7.5, 14, 23, 35.5, 46, 57)


def crop_portraits(fold_index: int) -> Iterator[Portrait]:
    """Yield the portraits of one fold that have a gender, with their files cropped to the face."""
    (directory := OUTPUT_DIRECTORY / "crops").mkdir(parents=True, exist_ok=True)
    for portrait in read_adience_fold(ADIENCE / f"fold_{fold_index}_data.txt"):
        if portrait.female is None:
            continue
        if not (file := directory / portrait.file.name).exists():
            photo = read_photo(portrait.file)
            top, left = (round(side * (1 - CROP_FRACTION) / 2) for side in photo.shape[:2])
            crop = resize_image(photo[top:-top, left:-left], HEAD_PX, HEAD_PX)
            cv2.imwrite(file, crop, [cv2.IMWRITE_JPEG_QUALITY, 80])
        yield replace(portrait, file=file)


def train_and_predict(
    name: str, network: str, portraits: list[Portrait], is_test: np.ndarray, options: dict[str, Any]
) -> np.ndarray:
    """Return the predictions for all `portraits` of `network`, trained where not `is_test`."""
    if not (predictions_file := OUTPUT_DIRECTORY / f"{name}.npy").exists():
        with (labels_file := OUTPUT_DIRECTORY / f"{name}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("file", "age_min", "age_max", "gender", "split"))
            for portrait in select_portraits(portraits, ~is_test):
                gender = "female" if portrait.female else "male"
                writer.writerow(
                    (portrait.file, portrait.age_min, portrait.age_max, gender, "train")
                )
        checkpoint_file = OUTPUT_DIRECTORY / f"{name}.pt"
        modelling.train(network, labels_file, checkpoint_file, rough=0, batch_scale=2, **options)
        np.save(predictions_file, predict_portraits(read_weights(checkpoint_file), portraits))
    return np.load(predictions_file)


def select_portraits(portraits: list[Portrait], is_selected: np.ndarray) -> list[Portrait]:
    return [portraits[index] for index in np.flatnonzero(is_selected)]


def format_gender_accuracy(predictions: np.ndarray, portraits: list[Portrait]) -> str:
    return f"{1 - compute_errors(predictions, portraits)['gender'].mean():.2%}"


def score_voting(portraits: list[Portrait], is_test: np.ndarray) -> Iterator[tuple[str, ...]]:
    """Yield the accuracy of each member, and of each scheme over each set of members."""
    predictions = np.stack(
        [train_and_predict(name, name, portraits, is_test, MEMBER_OPTIONS) for name in MEMBERS], 1
    )
    train_portraits, test_portraits = (select_portraits(portraits, s) for s in (~is_test, is_test))
    for index, name in enumerate(MEMBERS):
        yield name, "alone", format_gender_accuracy(predictions[is_test, index], test_portraits)
    for members in (*combinations(range(len(MEMBERS)), 2), range(len(MEMBERS))):
        votes = torch.from_numpy(predictions[:, list(members)])
        for scheme in SCHEMES if len(members) % 2 else SCHEMES[1:]:
            combined = fit_combiner(scheme, votes[~is_test], train_portraits)(votes[is_test])
            names = " + ".join(MEMBERS[index] for index in members)
            yield names, scheme, format_gender_accuracy(combined.numpy(), test_portraits)


def score_effshuffnet(
    portraits: list[Portrait], splits: dict[str, np.ndarray]
) -> Iterator[tuple[str, ...]]:
    """Yield the accuracy of gender and of the age band, for each of `splits`."""
    for name, is_test in splits.items():
        predictions = train_and_predict(
            name, "effshuffnet", portraits, is_test, EFFSHUFFNET_OPTIONS
        )
        predictions, test_portraits = predictions[is_test], select_portraits(portraits, is_test)
        ages = np.array([(item.age_min, item.age_max) for item in test_portraits], float).mean(1)
        bands = np.digitize([ages, predictions[:, 1]], BAND_STARTS_YEARS)[:, np.isfinite(ages)]
        age_accuracy = f"{np.equal(*bands).mean():.2%}"
        yield name, format_gender_accuracy(predictions, test_portraits), age_accuracy


def read_splits() -> tuple[list[Portrait], dict[str, np.ndarray]]:
    """Return the portraits, and which of them each split tests on."""
    folds = [list(crop_portraits(index)) for index in range(5)]
    portraits = [portrait for fold in folds for portrait in fold]
    return portraits, {
        # The folds share no person. Testing on the first gives the voting paper's sizes.
        "by-person": np.arange(len(portraits)) < len(folds[0]),
        "by-image": np.array([zlib.crc32(item.file.name.encode()) % 5 == 0 for item in portraits]),
    }


if __name__ == "__main__":
    all_portraits, test_masks = read_splits()
    print_table("Members | Scheme | Gender", score_voting(all_portraits, test_masks["by-person"]))
    print_table(
        "EffShuffNet's split | Gender | Age band", score_effshuffnet(all_portraits, test_masks)
    )
