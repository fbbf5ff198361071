"""A run rebuilds every kiosk-day whose inputs have changed, and no other."""

import shutil
from datetime import date, datetime, timedelta

import pytest

from onlooker.pipeline import building, clip_matching
from support.scripted import InProcessExecutor, MeteredExecutor, make_person
from support.sites import DAY

DATE = date.fromisoformat(DAY)
LATER = "2026-03-20"


@pytest.fixture
def built_ids(monkeypatch):
    """The kiosks whose rows have been built, in order."""
    kiosk_ids, build_tables = [], building.build_kiosk_tables

    def record_and_build(job, plays):
        kiosk_ids.append(job.kiosk_id)
        return build_tables(job, plays)

    monkeypatch.setattr(building, "build_kiosk_tables", record_and_build)
    return kiosk_ids


def run_later_night(site, **options):
    site.write_script("door", f"{LATER} 10:00:00")
    return site.run(LATER, **options)


def test_only_the_kiosks_that_changed_are_built(published_site, built_ids):
    site = published_site
    site.run()
    site.write_script("door", f"{DAY} 12:00:00")
    site.run()
    site.write_play_log("late.csv", f"hall,{DAY} 12:00:00,10,tea")
    site.run()
    assert built_ids == ["door", "hall"]
    site.write_sheet("kiosks", "kiosk_id,venue,screen_yaw_deg", "hall,Mall,", "door,Mall,").run()
    built_ids.clear()
    site.write_sheet("kiosks", "kiosk_id,venue,screen_yaw_deg", "hall,Station,", "door,Mall,20")
    assert site.run().decoded_clips == 0 and built_ids == ["door"]


def test_an_edit_rebuilds_and_names_dates_that_were_not_requested(published_site):
    site = published_site
    site.write_sheet("kiosks", "kiosk_id,opens,closes", "hall,09:00,18:00")
    assert run_later_night(site, dry_run=True).also_built == [DATE]
    assert run_later_night(site).rebuilt == [DATE]
    site.write_sheet("kiosks", "kiosk_id,opens,closes", "hall,09:00,17:00")
    stderr = site.run_cli("run", "--date", LATER, "--kiosk", "hall").stderr
    assert f"Rebuilt for changed clips, plays or sheets: 2 dates, {DAY}, {LATER}." in stderr


def test_a_corrected_time_zone_decodes_the_clips_that_are_now_in_opening_hours(site):
    for day in (13, 14):
        for hour in range(8):
            site.write_script("k", f"2026-03-{day} {hour:02}:30:00", make_person(2, 8))
    site.write_sheet("kiosks", "kiosk_id,opens,closes", "k,08:00,16:00")
    site.configure(names_timezone="UTC", timezone="Asia/Dubai").run("2026-03-13", DAY)
    assert len(site.read_rows("visits")) == 8
    site.write_script("k", f"{LATER} 01:30:00")
    site.configure(timezone="Asia/Singapore").run(LATER)
    assert site.read_column("visits", "date") == ["2026-03-13"] * 8 + [DAY] * 8


def test_a_log_that_another_run_ingests_during_the_first_measurement_is_published(site):
    class InterruptedExecutor(InProcessExecutor):
        def decode_clips(self, *arguments):
            site.write_play_log("late.csv", f"hall,{DAY} 10:00:00,10,soap")
            run_later_night(site)
            return super().decode_clips(*arguments)

    site.write_play_log("empty.csv")
    site.write_script("hall", f"{DAY} 10:00:00", make_person(2, 8))
    site.run(executors=InterruptedExecutor())
    assert site.read_column("exposures", "date") == [DAY]


def test_a_moved_player_id_moves_its_plays_in_a_run_for_one_kiosk(site):
    for kiosk_id in ("hall", "door"):
        site.write_script(kiosk_id, f"{DAY} 10:00:00")
    site.write_play_log("log.csv", *(f"P1,{DAY} 10:0{minute}:00,10,soap" for minute in range(6)))
    site.write_sheet("kiosks", "kiosk_id,player_id", "hall,P1", "door,").run()
    site.write_sheet("kiosks", "kiosk_id,player_id", "hall,", "door,P1").run(kiosks=["door"])
    assert site.read_column("plays", "kiosk_id") == ["door"] * 6


def test_a_wrong_former_id_is_undone_after_the_footage_has_gone(site):
    for kiosk_id, hour in (("hall", 10), ("door", 11)):
        site.write_script(kiosk_id, f"{DAY} {hour}:00:00", make_person(2, 8))
    site.write_sheet("kiosks", "kiosk_id,former_ids", "hall,door").run()
    assert site.read_column("visits", "kiosk_id") == ["hall", "hall"]
    shutil.rmtree(site.directory / "footage/door")
    run_later_night(site.write_sheet("kiosks", "kiosk_id,former_ids", "hall,", "door,"))
    assert site.read_column("visits", "kiosk_id") == ["door", "hall"]


def test_a_date_that_only_a_wrong_time_zone_created_is_removed(published_site, baseline_site):
    published_site.configure(names_timezone="UTC", timezone="Pacific/Auckland").run()
    assert "2026-03-15" in published_site.read_column("visits", "date")
    published_site.configure(timezone="UTC").run()
    assert published_site.read_tables() == baseline_site.read_tables()
    assert not list(published_site.directory.glob("warehouse/**/*2026-03-15*"))


def test_a_kiosk_that_was_not_requested_stays_out_until_it_is(site):
    for kiosk_id in ("hall", "door"):
        site.write_script(kiosk_id, f"{DAY} 10:00:00")
    site.write_play_log("log.csv", f"hall,{DAY} 10:00:00,10,soap")
    site.run(kiosks=["door"])
    site.write_play_log("late.csv", f"hall,{DAY} 11:00:00,10,soap")
    run_later_night(site)
    assert not site.read_rows("plays")
    site.run()
    assert site.read_column("plays", "observed_s") == [10, 0]


def write_empty_clips(site, clip_count):
    for index in range(clip_count):
        file = site.get_clip_path("hall", datetime(2026, 3, 14) + timedelta(seconds=15 * index))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()


def test_the_driver_exchanges_no_record_per_clip_with_tasks(site, tmp_path):
    byte_counts = []
    for clip_count in (10, 500):
        copy, executor = site.copy_to(tmp_path / f"{clip_count:03}"), MeteredExecutor()
        write_empty_clips(copy, clip_count)
        assert copy.run(executors=executor).decoded_clips == clip_count
        byte_counts.append(executor.byte_count)
    assert byte_counts[1] - byte_counts[0] < 100


def test_matching_clips_of_equal_size_takes_a_linear_number_of_comparisons(site, monkeypatch):
    write_empty_clips(site, 300)
    site.run()
    comparisons, compare = [], clip_matching.ClipMatcher._has_same_content
    monkeypatch.setattr(
        clip_matching.ClipMatcher,
        "_has_same_content",
        lambda *arguments: comparisons.append(1) or compare(*arguments),
    )
    write_empty_clips(site, 600)
    summary = site.run()
    assert (summary.moved_clips, summary.decoded_clips) == (300, 300) and len(
        comparisons
    ) <= 4 * 300
