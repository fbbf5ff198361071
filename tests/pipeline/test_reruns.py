"""What a rerun decodes and changes, after late files and corrections."""

import shutil
from datetime import date

import onlooker
from support.sites import DAY


def test_a_rerun_decodes_nothing_and_a_forced_one_gives_the_same_tables(
    processed_site, processed_site_template
):
    assert onlooker.run(processed_site.config, DAY).decoded_clips == 0
    assert onlooker.run(processed_site.config, DAY).current == [date(2026, 3, 14)]
    assert onlooker.run(processed_site.config, DAY, force=True).decoded_clips == 6
    assert processed_site.read_tables() == processed_site_template.read_tables()


def test_a_late_clip_is_the_only_one_decoded(unprocessed_site, processed_site_template, tmp_path):
    late_clip = unprocessed_site.get_clip_path("hall", f"{DAY} 10:00:06")
    late_clip.rename(tmp_path / "late")
    onlooker.run(unprocessed_site.config, DAY)
    assert unprocessed_site.read_column("plays", "observed_s")[4:] == [6, 0, 6, 0]
    (tmp_path / "late").rename(late_clip)
    assert onlooker.run(unprocessed_site.config, DAY).decoded_clips == 1
    assert unprocessed_site.read_tables() == processed_site_template.read_tables()


def test_a_late_or_repeated_play_log_and_an_edited_campaign_decode_nothing(
    unprocessed_site, processed_site_template
):
    onlooker.run(unprocessed_site.configure(plays=None).config, DAY)
    assert unprocessed_site.read_rows("audience_hourly") == processed_site_template.read_rows(
        "audience_hourly"
    ) and not unprocessed_site.read_rows("plays")
    (unprocessed_site.directory / "logs").mkdir()
    for name in ("monday.csv", "again.csv"):
        shutil.copy(
            unprocessed_site.directory / "plays.csv", unprocessed_site.directory / "logs" / name
        )
    assert onlooker.run(unprocessed_site.configure(plays="logs").config, DAY).decoded_clips == 0
    assert unprocessed_site.read_tables() == processed_site_template.read_tables()
    unprocessed_site.write_file("campaigns.csv", "campaign_id,target_gender", "skin,male")
    before_run = onlooker.report("targeting", unprocessed_site.config)
    summary = onlooker.run(unprocessed_site.config, DAY)
    assert (summary.decoded_clips, summary.unlisted_campaigns) == (0, {"cars"})
    assert before_run["target"].to_pylist()[-1] == "men 18+"
    assert onlooker.report("targeting", unprocessed_site.config) == before_run


def test_a_clock_offset_moves_visits_without_decoding(processed_site, processed_site_template):
    processed_site.write_file("kiosks.csv", "kiosk_id,clock_offset_s", "007,2.5")
    assert (
        onlooker.run(processed_site.configure(kiosks="kiosks.csv").config, DAY).decoded_clips == 0
    )
    starts = zip(
        processed_site.read_column("visits", "start_ts"),
        processed_site_template.read_column("visits", "start_ts"),
        strict=True,
    )
    assert [(new_start - old_start).total_seconds() for new_start, old_start in starts] == [
        2.5
    ] * 3 + [0] * 3


def test_a_corrected_time_zone_decodes_nothing_and_outlasts_the_footage(processed_site):
    assert (
        onlooker.run(
            processed_site.configure(names_timezone="Europe/Paris").config, DAY
        ).decoded_clips
        == 0
    )
    assert {start.hour for start in processed_site.read_column("visits", "start_ts")} == {9}
    corrected_tables = processed_site.read_tables()
    shutil.rmtree(processed_site.directory / "footage/hall")
    onlooker.run(processed_site.config, DAY)
    assert processed_site.read_tables() == corrected_tables


def test_clips_that_a_corrected_pattern_gives_to_another_kiosk_count_once(processed_site):
    onlooker.run(processed_site.configure(pattern="{kiosk}l/%Y-%m-%d/%H-%M-%S").config, DAY)
    assert processed_site.read_column("visits", "kiosk_id") == ["007"] * 3 + ["hal"] * 3


def test_a_rerun_with_no_rows_leaves_none(processed_site):
    for kiosk in ("007", "hall"):
        processed_site.render_clips(kiosk, f"{DAY} 10:00:00", [], (0, 6, 12, 18))
    onlooker.run(processed_site.config, DAY)
    assert processed_site.read_rows("visits") == processed_site.read_rows("exposures") == []
    assert processed_site.read_column("audience_hourly", "visits") == [0, 0]


def test_rows_outlive_their_footage_and_a_play_log_that_was_rotated(
    processed_site, processed_site_template
):
    for kiosk in ("007", "hall"):
        shutil.rmtree(processed_site.directory / f"footage/{kiosk}/{DAY}")
    processed_site.write_file(
        "plays.csv", "kiosk_id,start,duration_s,campaign_id", "hall,2026-04-01 10:00:00,6,skin"
    )
    onlooker.run(processed_site.config, DAY, force=True)
    assert processed_site.read_tables() == processed_site_template.read_tables()


def test_a_run_for_one_kiosk_does_not_change_the_others(processed_site, processed_site_template):
    processed_site.write_file(
        "plays.csv", "kiosk_id,start,duration_s,campaign_id", f"hall,{DAY} 10:00:00,6,skin"
    )
    summary = onlooker.run(
        processed_site.config, DAY, kiosks="hall", force=True, replace_plays=True
    )
    assert summary.decoded_clips == 3
    assert processed_site.read_column("plays", "kiosk_id") == ["007"] * 4 + ["hall"]
    assert processed_site.read_rows("visits") == processed_site_template.read_rows("visits")
    onlooker.run(processed_site.config, DAY, replace_plays=True)
    assert processed_site.read_column("plays", "kiosk_id") == ["hall"]
