"""A staged site's footage, play log, campaigns and truth. The same options give the same site."""

import csv
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import av
import cv2
import numpy as np
from typer import BadParameter, Option

from benchmarks.datasets import SHARED
from benchmarks.staging.bodies import Walker, draw_advert, plan_walkers, read_cutouts
from benchmarks.staging.figures import HEIGHT, WIDTH, FacePool, Figure, plan_figures
from benchmarks.staging.screen import Play, ScreenLight, schedule_plays
from onlooker.core.arrays import Pixels
from onlooker.vision.photos import read_photo

FPS = 25
START_TIME = datetime(2026, 3, 14, 10, tzinfo=UTC)
CAMPAIGNS = [
    ("trainers", "Trainers", "any", 20, 39),
    ("skincare", "Skincare", "female", 20, 59),
    ("pensions", "Pensions", "any", 50, ""),
]
CONFIG = """\
footage = "footage"
pattern = "{kiosk}/%Y-%m-%d/%H-%M-%S"
timezone = "UTC"
plays = "plays.csv"
campaigns = "campaigns.csv"
warehouse = "warehouse"
"""
HEADERS = {
    "truth": "kiosk_id,start,end,looks,gender,age_min,age_max",
    "true_passers": "kiosk_id,start,end,route",
    "plays": "kiosk_id,start,end,campaign_id,creative_id",
}

type Actors = Sequence[Figure] | Sequence[Walker]
type Row = Sequence[object]


def stage_site(
    site: Path,
    seed: int = 1,
    kiosks: int = 2,
    copies: Annotated[int, Option(help="Link each kiosk this many times.")] = 1,
    minutes: float = 5,
    per_minute: Annotated[float, Option(help="Arrivals at each kiosk.")] = 2.5,
    clip_seconds: int = 60,
    gop: Annotated[int, Option(help="Frames between key frames.")] = 50,
    b_frames: int = 0,
    cbr: Annotated[bool, Option(help="A constant 2 Mbit/s.")] = False,
    noise: Annotated[float, Option(help="The sensor's noise, in grey levels.")] = 3.5,
    sway: Annotated[float, Option(help="How far the camera sways, in pixels.")] = 0,
    poster: Annotated[bool, Option(help="Hang a face on the wall.")] = False,
    bodies: Annotated[Path | None, Option(help="Penn-Fudan's directory, for real bodies.")] = None,
    advert: Annotated[bool, Option(help="Stand a life-size model on a panel.")] = False,
    fast: Annotated[float, Option(help="The fraction of people who hurry past.")] = 0,
    screen_light: Annotated[float, Option(help="The screen's light relative to the ambient.")] = 0,
    clock_offset: Annotated[float, Option(help="How many seconds the camera is slow.")] = 0,
    cast: Path = SHARED / "data/fairface/cast.csv",
    backgrounds: Path = SHARED / "data/backgrounds",
) -> None:
    """Render a kiosk site whose audience is known, encoded as an IP camera would encode it."""
    if (advert or fast) and not bodies:
        raise BadParameter("--advert and --fast need --bodies.")
    rng, face_pool, length_s = np.random.default_rng(seed), FacePool(cast), round(60 * minutes)
    cutouts, photos = read_cutouts(bodies) if bodies else [], sorted(backgrounds.glob("*.jpg"))
    x264_params = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={b_frames}"
    x264_params += ":vbv-maxrate=2000:vbv-bufsize=4000:" + ("bitrate=2000" if cbr else "crf=23")
    sheets: dict[str, list[Row]] = {name: [] for name in HEADERS}
    for index in range(kiosks):
        kiosk = f"kiosk-{index + 1:02}"
        background = cv2.resize(read_photo(photos[index % len(photos)]), (WIDTH, HEIGHT))
        starts_s = sorted(rng.uniform(2, length_s - 6, round(per_minute * minutes)))
        walkers = plan_walkers(cutouts, face_pool, starts_s, length_s, fast, rng) if bodies else []
        actors: Actors = walkers or plan_figures(face_pool, starts_s, length_s, rng)
        if poster:
            model = read_photo(face_pool.draw_face(True, rng).path)
            background[30:150, 580:700] = cv2.resize(model, (120, 120))
        if advert:
            draw_advert(background, cutouts, face_pool, rng)
        plays = schedule_plays([campaign[0] for campaign in CAMPAIGNS], index, length_s)
        light = ScreenLight(plays, screen_light, clock_offset) if screen_light else None
        frames = _render_frames(background, actors, noise, sway, light)
        for clip_s in range(0, length_s, clip_seconds):
            name = f"{kiosk}/{START_TIME + timedelta(seconds=clip_s):%Y-%m-%d/%H-%M-%S}"
            _encode_clip(site / f"footage/{name}.mp4", frames, clip_seconds * FPS, x264_params)
            if walkers:
                _write_csv(
                    site / f"tracks/{name}.txt",
                    _generate_track_rows(walkers, clip_s, clip_seconds * FPS),
                )
        copy_ids = [f"{kiosk}-copy{copy}" for copy in range(1, copies)]
        for copy_id in copy_ids:
            footage = site / "footage"
            shutil.copytree(footage / kiosk, footage / copy_id, copy_function=os.link)
        for sheet, row in _generate_sheet_rows(actors, plays):
            sheets[sheet] += [(kiosk_id, *row) for kiosk_id in (kiosk, *copy_ids)]
    for sheet, rows in sheets.items():
        _write_csv(site / f"{sheet}.csv", [HEADERS[sheet].split(","), *rows])
    header = ("campaign_id", "name", "target_gender", "target_age_min", "target_age_max")
    _write_csv(site / "campaigns.csv", [header, *CAMPAIGNS])
    (site / "onlooker.toml").write_text(CONFIG)


def _render_frames(
    background: Pixels, actors: Actors, noise: float, sway: float, light: ScreenLight | None
) -> Iterator[Pixels]:
    """Yield YUV frames indefinitely, with sensor noise and a slow drift in brightness."""
    grain = np.random.default_rng(0).normal(0, noise, (HEIGHT + 64, WIDTH)).astype(np.int16)
    grain_rng = np.random.default_rng(1)
    for index in count():
        at_s, frame = index / FPS, background.copy()
        active_actors = [
            actor for actor in actors if actor.times_s[0] - 1 < at_s < actor.times_s[-1] + 1
        ]
        for actor in sorted(active_actors, key=lambda actor: actor.get_z_order(at_s)):
            actor.draw_into(frame, at_s)
        if light:
            frame = light.illuminate_frame(frame, at_s)
        if sway:
            shift = sway * np.sin(np.array([2.3, 3.7]) * at_s)
            transform = np.column_stack([np.eye(2), shift])
            frame = cv2.warpAffine(
                frame, transform, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE
            )
        yuv: Pixels = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
        luma_offsets = grain[grain_rng.integers(64) :][:HEIGHT] + round(5 * np.sin(at_s / 23))
        yuv[:HEIGHT] = cv2.add(yuv[:HEIGHT], luma_offsets, dtype=cv2.CV_8U)
        yield yuv


def _encode_clip(path: Path, frames: Iterator[Pixels], frame_count: int, x264_params: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", FPS, {"preset": "veryfast", "x264-params": x264_params}
        )
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = WIDTH, HEIGHT
        for yuv in islice(frames, frame_count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(yuv, "yuv420p")))
        container.mux(stream.encode())


def _generate_track_rows(walkers: list[Walker], clip_s: float, frame_count: int) -> Iterator[Row]:
    """Yield one clip's true boxes, as MOTChallenge text."""
    for index in range(frame_count):
        at_s = clip_s + index / FPS
        for track_id, walker in enumerate(walkers, 1):
            if walker.is_in_view(at_s):
                yield index + 1, track_id, *(round(side) for side in walker.get_box(at_s)), 1


def _generate_sheet_rows(actors: Actors, plays: list[Play]) -> Iterator[tuple[str, Row]]:
    for actor in actors:
        if (visit := actor.visit) and actor.person:
            yield "truth", (*map(_format_time, visit), *actor.person[1:])
        if passage := actor.passage:
            yield "true_passers", (*map(_format_time, passage), actor.route)
    for start_s, end_s, campaign in plays:
        yield "plays", (_format_time(start_s), _format_time(end_s), campaign, f"{campaign}-a")


def _format_time(at_s: float) -> str:
    return (START_TIME + timedelta(seconds=float(at_s))).isoformat(timespec="milliseconds")


def _write_csv(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)
