"""A clip that is moved or renamed is recognized by its content."""

import os
import shutil
from datetime import datetime, timedelta

import pytest

import onlooker
from support.scripted import InProcessExecutor, MeteredExecutor, make_person
from support.sites import DAY

VISIT_STARTS = ["14 10:00:12", "14 10:00:02", "14 15:00:02"]


def touch_all_clips(site):
    for file in site.directory.glob("footage/**/*.mp4"):
        os.utime(file)


def test_new_modification_times_decode_nothing_and_change_no_table(published_site, baseline_site):
    touch_all_clips(published_site)
    summary = published_site.run()
    assert (summary.decoded_clips, summary.moved_clips, summary.built) == (0, 3, [])
    assert (
        published_site.run().moved_clips == 0
        and published_site.read_tables() == baseline_site.read_tables()
    )


@pytest.mark.parametrize("former_ids", [False, True])
def test_a_renamed_kiosk_keeps_its_visits_and_impressions_once(published_site, former_ids):
    (published_site.directory / "footage/hall").rename(published_site.directory / "footage/lobby")
    touch_all_clips(published_site)
    if former_ids:
        published_site.write_sheet("kiosks", "kiosk_id,former_ids", "lobby,hall")
    assert published_site.run().decoded_clips == 0
    for _ in range(2):
        assert published_site.read_start_times("visits") == VISIT_STARTS
        assert set(published_site.read_column("kiosk_hours", "kiosk_id")) == {"door", "lobby"}
        assert published_site.read_column("exposures", "kiosk_id") == ["lobby"] * 2
        published_site.run(force=True)


def test_a_rename_that_is_undone_is_undone_in_the_tables(published_site, baseline_site):
    for old_id, new_id in (("hall", "lobby"), ("lobby", "hall")):
        (published_site.directory / "footage" / old_id).rename(
            published_site.directory / "footage" / new_id
        )
        assert published_site.run().decoded_clips == 0
    assert published_site.read_tables() == baseline_site.read_tables()


@pytest.mark.parametrize("start", [f"{DAY} 11:00:00", "2026-03-15 11:00:00", "2025-01-20 11:00:00"])
def test_a_renamed_clip_moves_its_visits_even_to_a_distant_date(published_site, start):
    published_site.get_clip_path("hall", start).parent.mkdir(exist_ok=True)
    published_site.get_clip_path("hall", f"{DAY} 15:00:00").rename(
        published_site.get_clip_path("hall", start)
    )
    assert published_site.run(start[:10]).decoded_clips == 0
    assert sorted(published_site.read_start_times("visits")) == sorted(
        [*VISIT_STARTS[:2], f"{start[8:-1]}2"]
    )


def test_clips_that_swap_names_swap_times(published_site):
    first, second = (
        published_site.get_clip_path("hall", f"{DAY} {hour}:00:00") for hour in (10, 15)
    )
    temporary_path = first.rename(published_site.directory / "temporary")
    second.rename(first)
    temporary_path.rename(second)
    assert published_site.run().decoded_clips == 0
    assert published_site.read_start_times("passers")[1:] == [
        "14 10:00:02",
        "14 15:00:02",
        "14 15:00:30",
    ]


def test_a_moved_archive_or_a_link_to_a_kiosk_duplicates_nothing(published_site):
    (published_site.directory / "nas").mkdir()
    (published_site.directory / "footage").rename(published_site.directory / "nas/2026")
    (published_site.directory / "nas/2026/entrance").symlink_to("door")
    summary = published_site.configure(footage="nas", pattern="*/{kiosk}/%Y-%m-%d/%H-%M-%S").run()
    assert summary.decoded_clips == 0 and published_site.read_start_times("visits") == VISIT_STARTS
    assert published_site.read_column("visits", "clip")[0] == f"2026/door/{DAY}/10-00-00.mp4"


def test_a_copy_at_another_time_is_another_clip(published_site):
    shutil.copy2(
        published_site.get_clip_path("door", f"{DAY} 10:00:00"),
        published_site.get_clip_path("door", f"{DAY} 11:00:00"),
    )
    published_site.run()
    assert len(published_site.read_rows("visits")) == 4


@pytest.mark.parametrize("force", [False, True])
def test_a_valid_measurement_outlives_a_stub(published_site, baseline_site, force):
    published_site.get_clip_path("door", f"{DAY} 10:00:00").write_bytes(b"")
    published_site.run(force=force)
    assert (
        published_site.read_tables() == baseline_site.read_tables()
        and published_site.run().decoded_clips == 0
    )


def test_a_clip_that_cannot_be_fetched_has_a_status_and_is_retried(published_site, baseline_site):
    class FootageHidingExecutor(InProcessExecutor):
        def decode_clips(self, *arguments):
            hidden_directory = (published_site.directory / "footage/door").rename(
                published_site.directory / "hidden"
            )
            read_s = super().decode_clips(*arguments)
            hidden_directory.rename(published_site.directory / "footage/door")
            return read_s

    published_site.write_script("door", f"{DAY} 12:00:00", make_person(1, 5))
    assert published_site.run(executors=FootageHidingExecutor(), force=True).clips == {
        "ok": 3,
        "unavailable": 1,
    }
    assert published_site.read_rows("visits") == baseline_site.read_rows("visits")
    summary = published_site.run()
    assert (summary.decoded_clips, summary.clips, len(published_site.read_rows("visits"))) == (
        1,
        {"ok": 4},
        4,
    )


def test_a_clip_covers_only_its_decoded_time(published_site, baseline_site):
    published_site.write_script("hall", f"{DAY} 09:00:00", length_s=8 * 3600, shown_s=10)
    published_site.write_script("door", f"{DAY} 09:59:50", shown_s=0)
    published_site.run()
    assert published_site.read_rows("visits") == baseline_site.read_rows("visits")


def test_a_late_clip_leaves_no_visit_under_two_dates(site):
    site.write_script("k", "2026-03-15 00:00:00", make_person(0, 8))
    site.run("2026-03-15")
    site.write_script("k", f"{DAY} 23:59:00", make_person(55, 60))
    site.run(DAY)
    assert site.read_start_times("visits", "dwell_s") == [("14 23:59:55", 13)]


def test_names_that_give_the_end(site):
    site.write_script("k", f"{DAY} 10:01:00", make_person(2, 8))
    site.write_script("k", "2026-03-15 02:00:00", make_person(60, 70), length_s=3 * 3600)
    site.configure(names_give="end").run()
    assert site.read_start_times("visits") == ["14 10:00:02", "14 23:01:00"]


def test_a_long_kiosk_id(site, reports):
    site.write_script("東京駅" * 10, f"{DAY} 10:00:00", make_person(2, 8))
    assert site.run().visits == 1 and site.run().current
    assert onlooker.report("coverage", site.config)["kiosk_id"].to_pylist() == ["東京駅" * 10]


def test_touching_a_clip_and_its_copy_does_not_change_which_is_named(published_site):
    original_path = published_site.get_clip_path("door", f"{DAY} 10:00:00")
    shutil.copy(original_path, original_path.with_suffix(".mov"))
    published_site.run()
    expected = published_site.read_tables()
    touch_all_clips(published_site)
    os.utime(original_path.with_suffix(".mov"))
    published_site.run()
    shutil.rmtree(published_site.directory / "warehouse/visits")
    assert published_site.run().built and published_site.read_tables() == expected


def move_clip(site, old_id, new_id, start):
    new_path = site.get_clip_path(new_id, start)
    new_path.parent.mkdir(parents=True, exist_ok=True)
    return site.get_clip_path(old_id, start).rename(new_path)


@pytest.mark.parametrize("keeps_modification_time", [False, True])
def test_one_clip_that_moves_among_many_deleted_ones_counts_once(site, keeps_modification_time):
    for minute in range(40):
        site.write_script("hall", f"{DAY} 10:{minute:02}:00", make_person(2, 5 + minute / 100))
    site.run()
    moved_path = move_clip(site, "hall", "door", f"{DAY} 10:01:00")
    if not keeps_modification_time:
        os.utime(moved_path)
    for file in list(site.directory.glob("footage/hall/*/*.mp4")):
        if file.name != "10-39-00.mp4":
            file.unlink()
    assert site.run(dry_run=True).moved_clips == 1 and site.run().decoded_clips == 0
    assert sorted(site.read_column("visits", "kiosk_id")) == ["door", *["hall"] * 39]


def test_clips_that_move_to_one_kiosk_from_many_count_once(site):
    starts = {f"k{hour}": f"{DAY} {hour}:00:00" for hour in range(10, 22)}
    for kiosk_id, start in starts.items():
        site.write_script(kiosk_id, start, make_person(2, 8))
    site.run()
    for kiosk_id, start in starts.items():
        move_clip(site, kiosk_id, "door", start)
    assert site.run().decoded_clips == 0
    assert site.read_column("visits", "kiosk_id") == ["door"] * 12


def test_a_moved_clip_counts_once_after_a_stub_was_measured_at_its_old_path(published_site):
    site, start = published_site, f"{DAY} 15:00:00"
    move_clip(site, "hall", "door", start)
    site.get_clip_path("hall", start).touch()
    site.run(kiosks=["hall"])
    site.run()
    assert site.read_column("visits", "kiosk_id") == ["door", "door", "hall"]


def test_a_move_between_kiosks_keeps_the_unmatched_files_of_the_others(published_site):
    move_clip(published_site, "hall", "door", f"{DAY} 15:00:00")
    published_site.write_file(f"footage/hall/{DAY}/copy.mp4", "not a clip")
    assert published_site.run().clips == {"ok": 3, "unmatched": 1}


def test_finding_moves_sends_the_driver_no_record_per_missing_clip(site, tmp_path):
    byte_counts = []
    for clip_count in (10, 300):
        copy, executor = site.copy_to(tmp_path / f"{clip_count:03}"), MeteredExecutor()
        for minute in range(clip_count):
            copy.write_script("hall", datetime(2026, 3, 14) + timedelta(minutes=minute))
        copy.run()
        move_clip(copy, "hall", "door", f"{DAY} 00:01:00")
        shutil.rmtree(copy.directory / f"footage/hall/{DAY}")
        assert copy.run(executors=executor).moved_clips == 1
        byte_counts.append(executor.byte_count)
    assert byte_counts[1] - byte_counts[0] < 100
