"""Rejecting posters, screens, reflections, shadows and prints, given synthetic tracklets."""

from dataclasses import replace

import pytest

from onlooker.tracking.perspective import compute_shape_error, fit_height_model
from onlooker.tracking.tracklet import PoseInterval, Waypoint
from onlooker.tracking.voting import Vote
from support.tracklets import count_tracklets, make_scored_tracklet

FAINT = {"contrast": 0.05, "confidence": 0.86}
SHADOW = {"face": False, "shadow_test_count": 4, "shadow_count": 3}


def get_reasons(result):
    return [rejected.reason for rejected in result.rejected]


def test_travelling_face_is_counted_when_occlusion_hid_its_motion():
    occluded = replace(make_scored_tracklet(0, 2, speed=0.2), moving=[])
    assert len(count_tracklets([occluded]).visits) == 1
    assert count_tracklets([replace(occluded, still=[(0, 2)])]).passers == []


def test_stillness_is_a_person_only_between_an_arrival_and_a_departure():
    person_parts = [
        make_scored_tracklet(8, 9.8, 0.12, speed=0.2),
        make_scored_tracklet(0, 9.8, is_moving=False),
        make_scored_tracklet(0, 2, speed=0.2),
    ]
    poster = make_scored_tracklet(0, 9.8, 0.9, is_moving=False, y=0.1)
    result = count_tracklets(*([part, poster] for part in person_parts), length_s=10)
    assert [(person.start_s, person.end_s) for person in result.people] == [(8, 22)]
    assert result.track_outcomes["10.mp4"] == {"fixture": 1}


def test_brief_motion_at_a_known_poster_is_rejected():
    assert len(count_tracklets([], [make_scored_tracklet(20, 23)]).passers) == 1
    poster = make_scored_tracklet(0, 50, is_moving=False)
    assert count_tracklets([poster], [make_scored_tracklet(20, 23)]).passers == []


@pytest.mark.parametrize(("clip_count", "cut_count"), [(120, 0), (1, 1)])
def test_screen_is_rejected_by_occupancy_or_by_cuts_and_its_viewers_are_not(clip_count, cut_count):
    adverts = [
        make_scored_tracklet(
            at_s, at_s + 12, 0.8 + at_s / 1000, y=0.1, speed=0.005, cut_count=cut_count
        )
        for at_s in (0, 20, 40)
    ]
    viewer = make_scored_tracklet(5, 55, 0.0, speed=0.01)
    viewer = replace(viewer, path=[viewer.path[0], Waypoint(6, 0.5, 0.3, 0.08), viewer.path[1]])
    people = count_tracklets(*[[*adverts, viewer]] * clip_count).people
    assert [person.first.x for person in people] == [0] * clip_count


@pytest.mark.parametrize(
    ("image", "reasons"),
    [
        (make_scored_tracklet(1, 4, 0.2, speed=0.03, **FAINT), ["reflection"]),
        (make_scored_tracklet(1, 4, 0.2, speed=0.03), []),
        (make_scored_tracklet(1, 4, 0.1, speed=0.3, **FAINT), []),
        (make_scored_tracklet(1, 20, 0.2, **FAINT), []),
    ],
    ids=["faint", "clear", "crosses the source", "outlasts the source"],
)
def test_faint_face_is_a_reflection_only_beside_its_source(image, reasons):
    source = make_scored_tracklet(0, 5, 0.9, speed=-0.05)
    assert get_reasons(count_tracklets([source, image])) == reasons


@pytest.mark.parametrize(("crossing_count", "reflection_count"), [(0, 4), (4, 0)])
def test_mirror_is_inferred_only_if_nobody_crosses_its_axis(crossing_count, reflection_count):
    mirrored = [
        make_scored_tracklet(5, 8, 0.95, speed=-0.12),
        make_scored_tracklet(5, 8, 0.0, speed=0.07, size=0.06),
    ]
    crossing = [make_scored_tracklet(5, 9, 0.05, speed=0.2)]
    result = count_tracklets(*[mirrored] * 4, *[crossing] * crossing_count)
    assert get_reasons(result) == ["reflection"] * reflection_count
    assert all(rejected.tracklet.first.x == 0 for rejected in result.rejected)


@pytest.mark.parametrize(
    ("candidate", "reasons"),
    [
        (make_scored_tracklet(1, 5, 0.3, speed=0.15, **SHADOW), ["reflection"]),
        (make_scored_tracklet(1, 5, 0.3, speed=0.15, face=False, shadow_test_count=4), []),
        (make_scored_tracklet(1, 5, 0.9, speed=-0.15, **SHADOW), []),
    ],
    ids=["shadow", "companion", "dark clothes"],
)
def test_shadow_needs_both_its_pixels_and_a_source(candidate, reasons):
    source = make_scored_tracklet(1, 5, 0.1, speed=0.15)
    assert get_reasons(count_tracklets([source, candidate])) == reasons


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        ({}, ["doubtful"]),
        ({"vote": Vote(1, 3, 1, None)}, []),
        ({"body_score": 0.8}, []),
        ({"poses": [PoseInterval(1, 3, 0, 0), PoseInterval(3, 5, 30, 0)]}, []),
        ({"speed": 0.05}, []),
    ],
    ids=["print", "carried child", "own body", "turns the head", "separates"],
)
def test_rigid_adult_face_on_a_torso_is_a_print(changes, reasons):
    wearer = make_scored_tracklet(1, 5, 0.2, speed=0.15, y=0.1)
    options = {"speed": 0.15, "y": 0.28, "body_score": None, "vote": Vote(1, 30, 5, 1)}
    face = make_scored_tracklet(
        1, 5, 0.2, **options | {"poses": [PoseInterval(1, 5, 0, 0)]} | changes
    )
    assert get_reasons(count_tracklets([wearer, face])) == reasons


def make_standing_tracklet(bottom, height, aspect=0.35, **options):
    sums = {"whole_body_bottom_sum": 10 * bottom, "whole_body_height_sum": 10 * height}
    sums["whole_body_width_sum"] = 10 * height * aspect
    return make_scored_tracklet(
        0, 4, 0.1, face=False, speed=0.2, whole_body_count=10, **sums | options
    )


def test_height_model_tolerates_children_and_flags_impossible_sizes():
    bottoms = [0.2 + 0.04 * index for index in range(8)]
    model = fit_height_model([make_standing_tracklet(bottom, bottom / 2) for bottom in bottoms])
    errors = [
        compute_shape_error(make_standing_tracklet(0.4, 0.2 * ratio), model)
        for ratio in (1, 0.6, 0.25, 4)
    ]
    assert errors[:2] == [0, 0] and min(errors[2:]) > 0.7


def test_wide_box_is_a_shape_error_unless_the_cameras_people_are_wide():
    wide_track = make_standing_tracklet(0.4, 0.2, aspect=0.7)
    assert compute_shape_error(wide_track, None) > 0.4
    assert compute_shape_error(wide_track, fit_height_model([wide_track] * 6)) == 0


@pytest.mark.parametrize(
    ("height_ratio", "aspect", "expected_count"),
    [(0.72, 0.85, 1), (1, 0.8, 1), (0.35, 1.0, 0), (0.5, 0.9, 0)],
    ids=["wheelchair", "cyclist", "dog", "large dog"],
)
def test_wide_box_without_a_face_is_counted_if_it_is_tall(height_ratio, aspect, expected_count):
    walkers = [[make_standing_tracklet(0.2 + 0.04 * n, 0.1 + 0.02 * n)] for n in range(8)]
    wide_track = make_standing_tracklet(0.4, 0.2 * height_ratio, aspect, body_score=0.45)
    assert len(count_tracklets(*walkers, [wide_track]).passers) == len(walkers) + expected_count
