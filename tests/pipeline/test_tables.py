"""The tables of a whole job, on real Spark and real video."""

import shutil
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import onlooker
from onlooker.tracking.serialization import TRACKLET_FIELDS
from onlooker.warehouse.expiry import expire_dates
from onlooker.warehouse.schemas import DATED, PER_PERSON_TABLES, ROLLUP_SCHEMAS
from support.sites import DAY, make_viewer


def test_the_tables_match_the_rendered_footage(processed_site_template):
    woman, man, child = (
        visit for visit in processed_site_template.read_rows("visits") if visit["kiosk_id"] == "007"
    )
    assert [visit["dwell_s"] for visit in (woman, man, child)] == pytest.approx([7, 3, 4], abs=0.6)
    assert (woman["gender"], woman["age_group"], man["attention_s"]) == ("female", "adult", 0)
    assert (child["gender"], child["p_female"], child["age_group"]) == ("unknown", None, "child")
    assert processed_site_template.read_column("plays", "observed_s") == [6, 6, 6, 0] * 2
    woman_exposures = {
        exposure["campaign_id"]: exposure
        for exposure in processed_site_template.read_rows("exposures")
        if exposure["visit_id"] == woman["visit_id"]
    }
    assert [
        woman_exposures[campaign_id]["dwell_s"] for campaign_id in ("skin", "cars")
    ] == pytest.approx([4, 3], abs=0.4)
    for name, schema in DATED.items():
        assert (
            pq.read_schema(
                processed_site_template.directory / f"warehouse/{name}/date={DAY}/part-0.parquet"
            )
            == schema
        )


def test_the_tables_reconcile(processed_site_template):
    def sum_column(table, column):
        return pytest.approx(sum(processed_site_template.read_column(table, column)), abs=1e-6)

    for column in ("dwell_s", "attention_s"):
        for table in ("exposures", "audience_hourly", "brackets_hourly"):
            assert sum(processed_site_template.read_column("visits", column)) == sum_column(
                table, column
            )
    assert sum_column("audience_hourly", "visits") == len(
        processed_site_template.read_rows("visits")
    )
    assert (
        sum_column("kiosk_hours", "observed_s")
        == sum(processed_site_template.read_column("clips", "observed_s"))
        == 36
    )
    campaigns = onlooker.report("campaigns", processed_site_template.config).to_pydict()
    assert sum(campaigns["plays"]) == 8
    assert sum(campaigns["impressions"]) == sum(
        overlap_s >= 1 for overlap_s in processed_site_template.read_column("exposures", "dwell_s")
    )


def test_no_stored_value_could_be_an_image_or_an_embedding(processed_site_template):
    def list_leaf_types(data_type):
        if pa.types.is_map(data_type):
            return list_leaf_types(data_type.item_type)
        if pa.types.is_list(data_type):
            assert (
                pa.types.is_struct(data_type.value_type) or data_type.value_type == pa.string()
            ), "a vector"
            return list_leaf_types(data_type.value_type)
        is_struct = pa.types.is_struct(data_type)
        return (
            [leaf for field in data_type for leaf in list_leaf_types(field.type)]
            if is_struct
            else [data_type]
        )

    # These hold sums over people by age and gender, and weights for those sums.
    aggregate_tables = {*ROLLUP_SCHEMAS, "calibration", "target_weights", "closed_weights"}
    for file in (
        parquet_file
        for parquet_file in (processed_site_template.directory / "warehouse").rglob("*")
        if parquet_file.is_file()
    ):
        assert file.suffix in (".parquet", ".json", ".sql")
        if file.suffix == ".parquet" and not aggregate_tables & {*file.parts}:
            table = pq.ParquetFile(file).read()
            leaf_types = list_leaf_types(pa.struct(table.schema))
            assert file.stat().st_size < 80_000 and not any(map(pa.types.is_binary, leaf_types))
            texts = [
                text
                for table_column in table.columns
                for text in table_column.to_pylist()
                if isinstance(text, str)
            ]
            assert all(len(text) < 200 for text in texts)
            tracklets = [
                tracklet for row in table.to_pylist() for tracklet in row.get("tracklets", [])
            ]
            assert len(list_leaf_types(pa.struct(TRACKLET_FIELDS))) < 64
            votes = [tracklet["vote"] for tracklet in tracklets if tracklet["vote"]]
            assert all(vote["female_logit"] is None for vote in votes if vote["age_years"] < 18)


def test_a_clip_that_is_measured_in_parts_is_linked(unprocessed_site, processed_site_template):
    unprocessed_site.write_file(
        "kiosks.csv", "kiosk_id,clock_offset_s,opens,closes", "007,-3,09:00,10:00"
    )
    onlooker.run(unprocessed_site.configure(kiosks="kiosks.csv").config, DAY, kiosks="007")
    assert unprocessed_site.read_column("clips", "status") == ["ok", "skipped", "skipped"]
    unprocessed_site.write_file("kiosks.csv", "kiosk_id,clock_offset_s", "007,-3")
    assert onlooker.run(unprocessed_site.config, DAY, kiosks="007").decoded_s == pytest.approx(
        15, abs=0.1
    )
    dwell_s = processed_site_template.read_column("visits", "dwell_s")[:3]
    assert unprocessed_site.read_column("visits", "dwell_s") == pytest.approx(dwell_s, abs=0.5)


def test_bad_files_become_rows_and_affect_no_other_clip(processed_site, processed_site_template):
    valid_clip = processed_site.get_clip_path("hall", f"{DAY} 10:00:00")
    processed_site.get_clip_path("hall", f"{DAY} 11:00:00").write_bytes(b"")
    processed_site.get_clip_path("hall", f"{DAY} 12:00:00").write_bytes(
        valid_clip.read_bytes()[:9000]
    )
    for copy in (
        valid_clip.with_suffix(".mov"),
        valid_clip.with_stem("copy"),
        processed_site.directory / "footage/x.mp4",
    ):
        shutil.copy(valid_clip, copy)
    summary = onlooker.run(processed_site.config, "2026-03-13", "2026-03-15")
    assert summary.clips == {"ok": 7, "unreadable": 2, "unmatched": 2}
    assert all(
        clip["error"] for clip in processed_site.read_rows("clips") if clip["status"] != "ok"
    )
    assert processed_site.read_rows("visits") == processed_site_template.read_rows("visits")


def test_a_visit_and_a_play_cross_midnight_however_the_dates_are_run(site, tmp_path):
    site.render_clips("k", f"{DAY} 23:59:50", [make_viewer("older man", 5, 8)], (0, 7, 14, 18))
    rows = (f"k,{DAY} 23:59:50,12,a", "k,2026-03-15 00:00:02,6,b")
    site.write_file("plays.csv", "kiosk_id,start,duration_s,campaign_id", *rows)
    nightly_site = site.configure(plays="plays.csv", timezone="Asia/Kolkata").copy_to(
        tmp_path / "apart"
    )
    onlooker.run(site.config, DAY, "2026-03-15")
    for day in ("2026-03-15", DAY):
        onlooker.run(nightly_site.config, day)
    assert nightly_site.read_tables() == site.read_tables()
    (visit,) = site.read_rows("visits")
    assert (visit["date"], visit["dwell_s"]) == (DAY, pytest.approx(10, abs=0.5))
    assert [
        (exposure["date"], exposure["visit_id"]) for exposure in site.read_rows("exposures")
    ] == [(d, visit["visit_id"]) for d in (DAY, "2026-03-15")]
    assert site.read_column("plays", "observed_s") == [12, 6]
    assert site.read_column("audience_hourly", "local_hour") == [23, 0]

    second_day = {
        name: [table_row for table_row in rows if table_row["date"] != DAY]
        for name, rows in site.read_tables().items()
    }
    shutil.rmtree(site.directory / "footage/k")
    expire_dates(site.configure(keep_visits_days=1).load_site(), False, date(2026, 3, 16))
    onlooker.run(site.config, "2026-03-15", force=True)
    assert {
        name: [table_row for table_row in rows if table_row["date"] != DAY]
        for name, rows in site.read_tables().items()
    } == second_day


@pytest.mark.parametrize(
    ("day", "hours", "local_hours"), [("2026-03-29", 23, [0, 2]), ("2026-10-25", 25, [1, 1])]
)
def test_daylight_saving_transitions(site, day, hours, local_hours):
    for hour in ("00", "01"):
        site.render_clips("k", f"{day} {hour}:30:00", [make_viewer("young man", 0.5, 1)], (0, 4))
    onlooker.run(site.configure(timezone="Europe/London", names_timezone="UTC").config, day)
    assert len(site.read_rows("kiosk_hours")) == hours
    assert site.read_column("audience_hourly", "local_hour") == local_hours
    assert site.read_column("audience_hourly", "visits") == [1, 1]


def test_expire_keeps_the_reports_and_removes_the_visits(processed_site, processed_site_template):
    assert onlooker.expire(processed_site.config) == []
    processed_site.configure(keep_visits_days=30)
    assert expire_dates(processed_site.load_site(), True, date(2026, 4, 13)) == []
    assert onlooker.expire(processed_site.config, dry_run=True) == [date(2026, 3, 14)]
    assert processed_site.read_tables() == processed_site_template.read_tables()
    assert onlooker.expire(processed_site.config) == [date(2026, 3, 14)]
    assert onlooker.run(processed_site.config, DAY, force=True).decoded_clips == 0
    assert processed_site.read_tables() == processed_site_template.read_tables() | {
        name: [] for name in PER_PERSON_TABLES
    }
    assert not list(processed_site.directory.glob("warehouse/_state/measured/**/*.parquet"))
    for name in ("campaigns", "targeting", "audience", "coverage"):
        assert onlooker.report(name, processed_site.config) == onlooker.report(
            name, processed_site_template.config
        )
