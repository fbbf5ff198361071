"""Detecting scenes whose people are too small or too occluded to be counted reliably."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from onlooker.tracking.tracker import Track
from onlooker.tracking.tracklet import Diagnostics

# The detector's recall falls quickly below this height, at the resolution that it is given.
MIN_PERSON_HEIGHT_PX = 40
# No warning is based on less tracked time than this, summed over people.
MIN_PERSON_S = 20.0
# These are fractions of the people who were detected, so the true fractions are higher.
MAX_SMALL_FRACTION, MAX_OCCLUDED_FRACTION = 0.25, 0.3
MIN_TRACK_SAMPLES = 5
# A longer gap within a track consists of skipped samples, and not of missed ones.
MAX_MISSED_S = 1.0
SMALL_PEOPLE_ADVICE = (
    "Narrow the view or record at a higher resolution, so that people are at least 40 px tall and "
    "a twelfth of the frame's height, or cover the distant part with an `ignore` region."
)
OCCLUDED_PEOPLE_ADVICE = (
    "Mount the camera higher and tilt it down, or point it where the crowd is thinner."
)


class PersonSeconds(NamedTuple):
    """Tracked time summed over people: all of it, and the parts that are small and occluded."""

    total: float
    small: float
    occluded: float


def sum_person_seconds(tracks: Iterable[Track]) -> PersonSeconds:
    """Return the person-seconds of the `tracks` that last and move.

    Occluded time is time behind another person without a visible face, and missed samples.
    """
    total_s = small_s = occluded_s = 0.0
    for track in tracks:
        samples = track.samples
        moving_count = sum(sample.moved is True for sample in samples)
        if len(samples) < MIN_TRACK_SAMPLES or moving_count < len(samples) / 4:
            continue
        duration_s = samples[-1].at_s - samples[0].at_s
        small_count = sum(
            sample.body.resolution_px < MIN_PERSON_HEIGHT_PX for sample in samples if sample.body
        )
        total_s += duration_s
        small_s += duration_s * small_count / len(samples)
        for previous, sample in pairwise(samples):
            gap_s = sample.at_s - previous.at_s
            if sample.is_occluded and not sample.by_face:
                occluded_s += gap_s
            elif sample.moved and gap_s < MAX_MISSED_S:
                occluded_s += max(gap_s - sample.step_s, 0)
    return PersonSeconds(round(total_s, 1), round(small_s, 1), round(occluded_s, 1))


def describe_counting_problems(diagnostics: Iterable[Diagnostics]) -> list[str]:
    """Return a message, with its fix, for each problem in one camera's `diagnostics`."""
    clips = list(diagnostics)
    person_s = sum(clip.person_s or 0 for clip in clips)
    if person_s < MIN_PERSON_S:
        return []
    small_fraction = sum(clip.small_person_s or 0 for clip in clips) / person_s
    occluded_fraction = sum(clip.occluded_person_s or 0 for clip in clips) / person_s
    messages = []
    if small_fraction > MAX_SMALL_FRACTION:
        messages.append(
            f"The count is probably too low: {small_fraction:.0%} of the detected people are too "
            f"small to track reliably. {SMALL_PEOPLE_ADVICE}"
        )
    if occluded_fraction > MAX_OCCLUDED_FRACTION:
        messages.append(
            f"The count is unreliable: people are occluded by others for {occluded_fraction:.0%} "
            f"of their time in view. {OCCLUDED_PEOPLE_ADVICE}"
        )
    return messages
