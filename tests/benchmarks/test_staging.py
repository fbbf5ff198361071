import cv2
import numpy as np
import pytest

from benchmarks.staging.bodies import plan_walkers, read_cutouts
from benchmarks.staging.figures import HEIGHT, WIDTH, FacePool


@pytest.fixture
def create_walkers(tmp_path):
    """Return a factory of twenty walkers, from a data set of one whole and one truncated body."""
    labels = np.zeros((400, 400), np.uint8)
    labels[40:360, 60:170], labels[40:, 250:360] = 1, 2
    for name, image in (("PedMasks/a_mask", labels), ("PNGImages/a", labels * 100)):
        (tmp_path / name).parent.mkdir()
        cv2.imwrite(tmp_path / f"{name}.png", image)
    rows = [f"PNGImages/a.png,20,29,female,{looks}" for looks in (0, 1)]
    (tmp_path / "cast.csv").write_text("\n".join(["file,age_min,age_max,gender,looks", *rows]))
    (cutout,) = read_cutouts(tmp_path)
    face_pool, rng = FacePool(tmp_path / "cast.csv"), np.random.default_rng(0)
    return lambda fast_fraction: plan_walkers(
        [cutout], face_pool, list(range(2, 60, 3)), 60, fast_fraction, rng
    )


def test_the_true_box_is_where_the_body_is_drawn(create_walkers):
    for walker in create_walkers(0)[:6]:
        frame, at_s = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.mean(walker.passage)
        walker.draw_into(frame, at_s)
        assert cv2.boundingRect(frame[..., 2].copy()) == pytest.approx(walker.get_box(at_s), abs=8)


def test_distance_changes_by_route_and_walkers_exit_before_the_end(create_walkers):
    walkers = create_walkers(0)
    assert {walker.route for walker in walkers} == {"approach", "cross", "away"}
    for walker in walkers:
        first, last = (walker.get_z_order(at_s) for at_s in walker.passage)
        assert np.sign(last - first) == {"approach": 1, "cross": 0, "away": -1}[walker.route]
        assert (walker.visit is None) == (walker.route == "away")
        assert 0 < walker.passage[0] < walker.passage[1] < 60


def test_fast_walkers_pass_in_under_two_seconds(create_walkers):
    assert all(0.5 < np.ptp(walker.passage) < 2 for walker in create_walkers(1))
