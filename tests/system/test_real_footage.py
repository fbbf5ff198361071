"""Real clips, other containers and staged sites from the shared data."""

import json
import shutil
from collections import Counter
from statistics import mean

import pytest

import onlooker
from benchmarks import track_metrics
from benchmarks.crowds import Encoding, encode_segments
from benchmarks.score_visits import score_visits
from benchmarks.staging.site import stage_site
from onlooker import modelling
from support.sites import DAY, SiteDirectory

EXPECTED_VISIT_COUNTS = {
    "two-people-tilting.mp4": 2,
    "three-walk-up.mp4": 3,
    "classroom.mp4": 4,
    "one-man.mkv": 1,
    "one-man-close.mp4": 1,
    "hand-on-chest.mkv": 1,
    "skull-sweater.mkv": 1,
    "bottles.mp4": 0,
}


def test_inspect_and_run_count_the_real_clips(shared, site):
    inspections = {}
    for clip in (shared / "data/footage").glob("*.m*"):
        inspections[clip.name] = onlooker.analyse_clip(clip)
        archived_clip = site.get_clip_path(clip.name, f"{DAY} 10:00:00").with_suffix(clip.suffix)
        archived_clip.parent.mkdir(parents=True)
        shutil.copy(clip, archived_clip)
    visit_counts = Counter({name: len(item.visits) for name, item in inspections.items()})
    for name, expected_count in EXPECTED_VISIT_COUNTS.items():
        assert len(inspections[name].passers) == visit_counts[name] == expected_count, name
    rear_views = inspections["backs-to-camera.mp4"]
    # Six people come and go, and one is counted again as they leave.
    assert len(rear_views.passers) in (6, 7)
    assert all(seconds < 0.5 for seconds in rear_views.visits["attention_s"].to_pylist())
    onlooker.run(site.config, DAY)
    assert Counter(site.read_column("visits", "kiosk_id")) == visit_counts


# Each limit is just under the figure in docs/accuracy.md.
@pytest.mark.parametrize(
    ("name", "min_idf1", "max_count_error"),
    [
        ("mot16-04", 0.59, 7),
        ("pets-s2l1", 0.89, 3),
        ("tud-stadtmitte", 0.93, 1),
        ("tud-campus", 0.87, 2),
    ],
)
def test_labelled_sequence_is_tracked(shared, tmp_path, name, min_idf1, max_count_error):
    clip, tracks_path = shared / f"data/labelled/{name}.mp4", tmp_path / "tracks.txt"
    onlooker.analyse_clip(clip, tracks=tracks_path)
    truth = track_metrics.read_rows(clip.with_suffix(".people.txt"), 7)
    scores = track_metrics.score_tracks(truth, track_metrics.read_rows(tracks_path, 6))
    assert scores.idf1 >= min_idf1, scores
    assert abs(scores.track_count - scores.true_count) <= max_count_error, scores


def test_people_who_are_too_small_give_a_warning(shared, tmp_path):
    encoding = Encoding(scale=0.4, segment_s=20)
    _, clip = next(encode_segments(shared / "data/labelled/pets-s2l1.mp4", encoding, tmp_path))
    assert any("too small to track" in note for note in onlooker.analyse_clip(clip).notes)


def test_crowd_at_a_door_is_counted_without_a_warning(shared):
    inspection = onlooker.analyse_clip(shared / "data/labelled/chokepoint.mp4")
    assert 23 <= len(inspection.visits) <= len(inspection.passers) <= 25
    assert inspection.notes == []


@pytest.mark.parametrize(
    ("name", "expected_dwells_s"),
    [
        ("poster-sway.mp4", []),
        ("poster-flicker.mp4", []),
        ("ptz-preset-poster.mp4", []),
        ("dogs.mp4", []),
        ("no-signal.mp4", []),
        ("freezes-under-clock.mp4", [3] * 3),
        ("half-width.mp4", [3.4] * 3),
        ("backlit.mp4", [3.4] * 3),
        ("face-printed-on-shirt.mp4", [20] * 2),
        ("ir-switch-two.mp4", [20] * 2),
        ("lost-keyframe-hevc-long-gop.mp4", [14] * 2),
    ],
)
def test_camera_faults_and_distractors(shared, name, expected_dwells_s):
    inspection = onlooker.analyse_clip(shared / "data/cases" / name)
    assert inspection.visits["dwell_s"].to_pylist() == pytest.approx(expected_dwells_s, abs=0.8)
    assert len(inspection.passers) == len(expected_dwells_s)


def test_shadows_on_a_wall_are_not_counted(shared):
    assert len(onlooker.analyse_clip(shared / "data/cases/wall-shadow.mp4").passers) == 5


def test_every_container_is_readable(shared):
    for clip in (shared / "data/containers").iterdir():
        inspection = onlooker.analyse_clip(clip)
        assert inspection.length_s > 0, clip.name
        assert not any("partly" in note for note in inspection.notes), clip.name
        if clip.name.startswith("faces_"):
            expected_dwells_s = pytest.approx([inspection.length_s] * 2, abs=0.5)
            assert inspection.visits["dwell_s"].to_pylist() == expected_dwells_s, clip.name


def test_config_can_select_yunet(shared, site):
    site.configure(detector=str(shared / "data/peers/face_detection_yunet_2023mar.onnx"))
    visits = onlooker.analyse_clip(shared / "data/footage/three-walk-up.mp4", site.config).visits
    assert len(visits) == 3 and "yunet" in visits["models"][0].as_py()


def test_model_card_matches_the_bundled_models_scores(shared):
    card_scores = json.loads(modelling.AGE_GENDER.with_suffix(".json").read_text())["scores"]
    scores = modelling.evaluate(shared / "data/fairface")
    for name in ("gender_accuracy", "age_band_accuracy"):
        assert scores[name] == pytest.approx(card_scores[name], abs=0.002)


def test_busy_staged_site_with_a_poster_is_counted(shared, tmp_path):
    stage_site(tmp_path, seed=77, kiosks=1, minutes=2, per_minute=14, poster=True, clip_seconds=10)
    onlooker.run(SiteDirectory(tmp_path).config, DAY)
    scores = score_visits(tmp_path)
    assert scores["f1"] >= 0.94 and abs(scores["total_dwell_error"]) <= 0.06, scores


def test_default_and_exhaustive_give_the_same_mean_age(shared, tmp_path):
    stage_site(tmp_path, seed=78, kiosks=1, minutes=0.5, clip_seconds=30, per_minute=30, gop=250)
    (clip,) = tmp_path.glob("footage/*/*/*.mp4")

    def compute_mean_age(exhaustive):
        visits = onlooker.analyse_clip(clip, exhaustive=exhaustive).visits
        return mean(visits["age_years"].drop_null().to_pylist())

    assert compute_mean_age(False) == pytest.approx(compute_mean_age(True), abs=1.5)
