"""Ingestion, precedence and withdrawal of play-log exports."""

import json
import os
import re
import shutil
from datetime import datetime, timedelta
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

import onlooker
from onlooker.plays.export_store import PlayStore
from support.scripted import InProcessExecutor, make_person
from support.sites import DAY

NEXT_DAY = "2026-03-15"


def get_play_counts(summary):
    return summary.plays_added, summary.plays_replaced, summary.plays_rejected


@pytest.mark.parametrize(
    "rows",
    [
        [f"hall,{DAY} 15:00:00,10,soap", f"hall,{NEXT_DAY} 09:00:00,10,soap"],
        [],
        ["hall,2000-01-01 00:00:00,10,soap", f"hall,{NEXT_DAY} 09:00:00,10,soap"],
        None,
    ],
    ids=["rolling", "header only", "outlier row", "empty directory"],
)
def test_log_that_lost_plays_changes_no_table(published_site, baseline_site, rows):
    (published_site.directory / "plays/log.csv").unlink()
    if rows is not None:
        published_site.write_play_log("log.csv", *rows)
    assert get_play_counts(published_site.run()) == (0, 0, 0)
    assert published_site.read_tables() == baseline_site.read_tables()


def test_newer_export_replaces_only_overlapping_plays_of_its_kiosk(published_site, reports):
    published_site.write_play_log(
        "fix.csv", f"hall,{DAY} 10:00:04,10,tea", f"hall,{DAY} 15:00:10,10,tea", "hall,x,1,tea"
    )
    assert get_play_counts(published_site.run()) == (2, 1, 1)
    assert published_site.read_start_times("plays", "kiosk_id", "campaign_id")[2:] == [
        ("14 10:00:04", "hall", "tea"),
        ("14 15:00:00", "hall", "soap"),
        ("14 15:00:10", "hall", "tea"),
    ]
    stored_rows = onlooker.query(
        "select parse_filename(file) as file, row, plays_replaced from rejects, runs where plays_rejected",
        published_site.config,
    )
    assert stored_rows.to_pylist() == [{"file": "fix.csv", "row": 4, "plays_replaced": 1}]

    # Touching or rotating the old file does not make it a new export.
    old_log = published_site.directory / "plays/log.csv"
    os.utime(old_log.rename(old_log.with_name("log.1.csv")))
    assert published_site.run().current


def test_late_export_rebuilds_date_outside_requested_range(published_site):
    published_site.write_play_log(
        "late.csv", f"door,{DAY} 10:00:10,10,tea", "door,2026-03-20 10:00:00,10,tea"
    )
    assert [str(day) for day in published_site.run("2026-03-20").also_built] == [DAY]
    assert published_site.read_column("exposures", "campaign_id").count("tea") == 1
    published_site.write_play_log("late.csv", f"door,{DAY} 10:00:10,10,tea")
    assert published_site.run("2026-03-20").also_built == []


def test_reverted_file_takes_precedence_again(published_site, baseline_site):
    original_text = (published_site.directory / "plays/log.csv").read_text()
    for text in (original_text.replace("soap", "tea"), original_text):
        (published_site.directory / "plays/log.csv").write_text(text)
        assert get_play_counts(published_site.run()) == (4, 4, 0)
    assert published_site.read_tables() == baseline_site.read_tables()


def test_rounding_overlap_and_split_screen_replace_nothing(site):
    header = "kiosk_id,start,duration_s,campaign_id,screen_share"
    site.write_script("k", f"{DAY} 10:00:00", make_person(21, 28))
    site.write_play_log(
        "a.csv", f"k,{DAY} 10:00:00,11,a,", f"k,{DAY} 10:00:20,10,left,0.75", header=header
    )
    site.write_play_log(
        "b.csv", f"k,{DAY} 10:00:10,10,b,", f"k,{DAY} 10:00:20,10,right,0.25", header=header
    )
    site.run()
    assert sorted(site.read_column("plays", "campaign_id")) == ["a", "b", "left", "right"]
    assert sorted(site.read_column("exposures", "attention_s")) == [1.75, 5.25]


def test_concurrent_plays_divide_attention(site):
    site.write_script("k", f"{DAY} 10:00:00", make_person(1, 8))
    site.write_play_log(
        "a.csv", f"k,{DAY} 10:00:00,10,a", f"k,{DAY} 10:00:00,10,b", f"k,{DAY} 10:00:05,10,c"
    )
    site.run()
    attention = {
        exposure["campaign_id"]: exposure["attention_s"] for exposure in site.read_rows("exposures")
    }
    assert attention == {"a": 3, "b": 3, "c": 1}


def test_replace_plays_drops_absent_plays_of_requested_dates_and_kiosks(published_site):
    published_site.write_play_log("next.csv", f"hall,{NEXT_DAY} 10:00:00,10,soap")
    published_site.run(NEXT_DAY)
    shutil.rmtree(published_site.directory / "plays")
    published_site.write_play_log("log.csv", f"hall,{DAY} 15:00:00,10,soap")
    before = published_site.snapshot_files()
    assert get_play_counts(published_site.run(replace_plays=True, dry_run=True)) == (0, 3, 0)
    assert published_site.snapshot_files() == before
    assert get_play_counts(published_site.run(kiosks=["hall"], replace_plays=True)) == (0, 1, 0)
    assert get_play_counts(published_site.run(replace_plays=True)) == (0, 2, 0)
    assert len(published_site.run(DAY, NEXT_DAY).current) == 2
    assert published_site.read_start_times("plays") == ["14 15:00:00", "15 10:00:00"]


def test_corrected_reader_setting_removes_misparsed_plays(site):
    site.write_play_log("log.csv", "k,03/04/2026 10:00:00,10,soap")
    site.configure(date_order="month-first").run("2026-03-04")
    site.configure(date_order="day-first").run("2026-04-03")
    assert site.read_column("plays", "date") == ["2026-04-03"]


def test_plays_without_footage_are_equal_in_nightly_runs_and_backfill(
    published_site, baseline_site, tmp_path, reports
):
    published_site.write_play_log(
        "next.csv", *(f"hall,2026-03-{day} 10:00:00,20,soap" for day in (16, 17))
    )
    published_site.write_sheet("campaigns", "campaign_id,spend", "soap,8")
    backfill = published_site.copy_to(tmp_path / "backfill")
    for day in (16, 17):
        published_site.run(f"2026-03-{day}")
    backfill.run(DAY, "2026-03-17")
    assert published_site.read_tables() == backfill.read_tables()
    assert published_site.read_column("plays", "observed_s")[4:] == [0, 0]
    assert onlooker.report("campaigns", published_site.config)["spend"].to_pylist() == [8]


def test_overnight_play_counts_viewers_on_next_date(site):
    site.write_script("k", f"{NEXT_DAY} 02:00:00", make_person(2, 8))
    site.write_play_log("log.csv", f"k,{DAY} 22:00:00,{8 * 3600},soap")
    site.run()
    assert [
        (exposure["date"], exposure["dwell_s"]) for exposure in site.read_rows("exposures")
    ] == [(DAY, 6)]
    # A clip that comes later reaches that play too, though only its own date is run.
    site.write_script("k", f"{NEXT_DAY} 03:00:00", make_person(2, 8))
    assert [str(day) for day in site.run(NEXT_DAY).also_built] == [DAY]
    assert site.read_start_times("plays", "observed_s", "ots") == [("14 22:00:00", 120, 2)]


def test_sheet_edit_parses_no_log_again(published_site, monkeypatch):
    monkeypatch.setattr("onlooker.plays.export_store.read_play_log", None)
    published_site.write_sheet("campaigns", "campaign_id,name", "c1,soap").write_sheet(
        "kiosks", "kiosk_id,player_id", "x,door"
    )
    published_site.run()
    assert {
        row[1:] for row in published_site.read_start_times("plays", "kiosk_id", "campaign_id")
    } == {
        ("hall", "c1"),
        ("x", "c1"),
    }


def test_damaged_store_is_reported_and_deleted_store_is_rebuilt_from_tables(
    published_site, baseline_site
):
    (published_site.directory / "plays/log.csv").unlink()
    next(published_site.directory.glob("warehouse/_state/ledger/pages/*")).write_bytes(b"junk")
    with pytest.raises(onlooker.InputError, match=r"damaged.* delete the directory _state/ledger"):
        published_site.run()
    shutil.rmtree(published_site.directory / "warehouse/_state/ledger")
    published_site.run()
    assert published_site.read_tables() == baseline_site.read_tables()


def test_export_with_older_modification_time_does_not_replace_a_correction(published_site):
    published_site.write_play_log("fix.csv", f"hall,{DAY} 10:00:00,10,tea")
    published_site.run()
    old_rows = (f"hall,{DAY} 10:00:00,10,soap", f"hall,{DAY} 11:00:00,10,soap")
    os.utime(published_site.write_play_log("old.csv", *old_rows), (1e9, 1e9))
    assert get_play_counts(published_site.run()) == (1, 0, 0)
    assert published_site.read_column("plays", "campaign_id").count("tea") == 1


def test_growing_log_does_not_override_a_correction_of_an_unchanged_date(published_site):
    published_site.write_play_log("fix.csv", f"hall,{DAY} 10:00:00,10,tea")
    published_site.run()
    with (published_site.directory / "plays/log.csv").open("a") as log_file:
        log_file.write(f"hall,{NEXT_DAY} 10:00:00,10,soap\n")
    assert get_play_counts(published_site.run(DAY, NEXT_DAY)) == (1, 0, 0)


def test_withdrawn_export_restores_the_plays_that_it_replaced(published_site, baseline_site):
    (published_site.directory / "plays/log.csv").unlink()
    published_site.write_play_log("test.csv", f"hall,{DAY} 00:00:00,80000,test", "hall,x,1,test")
    published_site.run()
    with_test_log = published_site.read_tables()
    history = onlooker.history(published_site.config).to_pylist()
    assert [(row["file"], row["status"]) for row in history] == [
        ("log.csv", "remembered"),
        ("test.csv", "active"),
    ]
    export_id = history[1]["id"]
    assert [str(day) for day in onlooker.withdraw(export_id, published_site.config).built] == [DAY]
    assert published_site.read_tables() == baseline_site.read_tables()
    assert not len(pq.read_table(published_site.directory / "warehouse/rejects"))
    assert published_site.run().current, (
        "the withdrawn file is still in the log, and stays withdrawn"
    )
    assert onlooker.withdraw(export_id, published_site.config).built == []
    assert onlooker.withdraw(export_id, published_site.config, undo=True).status == "active"
    assert published_site.read_tables() == with_test_log


def test_history_and_withdraw_commands(published_site, reports):
    (row,) = json.loads(published_site.run_cli("history", "--format", "json").stdout)
    assert (row["kind"], row["first_date"], row["last_date"]) == ("export", DAY, DAY)
    result = published_site.run_cli("withdraw", row["id"])
    assert result.stdout == f"Withdrew {row['id']}: plays of soap\nRebuilt: {DAY}\n"
    assert published_site.read_rows("plays") == []
    with pytest.raises(onlooker.InputError, match=r"id `nothing`\. `onlooker history`"):
        onlooker.withdraw("nothing", published_site.config)


@pytest.mark.parametrize("rows", [[], [f"hall,{NEXT_DAY} 10:00:00,10,soap"]])
def test_replace_plays_refuses_to_empty_a_date(published_site, baseline_site, rows):
    published_site.write_play_log("log.csv", *rows)
    with pytest.raises(onlooker.InputError, match=f"would remove every play of {DAY}"):
        published_site.run(replace_plays=True)
    assert (
        published_site.run().current and published_site.read_tables() == baseline_site.read_tables()
    )


def test_replace_plays_can_be_withdrawn(published_site, baseline_site):
    published_site.write_play_log("log.csv", f"hall,{DAY} 15:00:00,10,soap")
    published_site.run(replace_plays=True)
    replacement = onlooker.history(published_site.config).to_pylist()[-1]
    assert (replacement["kind"], len(published_site.read_rows("plays"))) == ("replacement", 1)
    onlooker.withdraw(replacement["id"], published_site.config)
    assert published_site.read_tables() == baseline_site.read_tables()


def test_export_hidden_by_replace_plays_applies_when_its_file_returns(
    published_site, baseline_site
):
    original_text = (published_site.directory / "plays/log.csv").read_text()
    (published_site.directory / "plays/log.csv").unlink()
    published_site.write_play_log("short.csv", f"hall,{DAY} 15:00:00,10,soap")
    published_site.run(replace_plays=True)
    (published_site.directory / "plays/log.csv").write_text(original_text)
    published_site.run()
    assert published_site.read_tables() == baseline_site.read_tables()


def write_overlapping_log(site):
    start = datetime.fromisoformat(DAY)
    rows = (f"hall,{start + timedelta(seconds=5 * index)},30000,x" for index in range(17_280))
    return site.write_play_log("bad.csv", *rows)


def test_log_with_thousands_of_concurrent_plays_is_not_stored(published_site):
    stored_files = sorted(published_site.directory.glob("warehouse/_state/ledger/pages/*"))
    path = write_overlapping_log(published_site)
    with pytest.raises(onlooker.InputError, match=r"bad\.csv was not stored: `hall` has 6,000"):
        published_site.run()
    assert sorted(published_site.directory.glob("warehouse/_state/ledger/pages/*")) == stored_files
    path.unlink()
    assert published_site.run().current


def test_invalid_export_in_a_format_2_index_is_reported_and_can_be_withdrawn(
    published_site, baseline_site
):
    path = write_overlapping_log(published_site)
    with patch("onlooker.plays.export_store.find_excess_concurrency", return_value=None):
        store = PlayStore(published_site.load_site())
        store.ingest_exports()
    path.unlink()
    index = store.index.model_dump(mode="json")
    format_2_keys = ("file", "content", "reading", "words", "pages", "rejects")
    exports = [{key: export[key] for key in format_2_keys} for export in index["exports"]]
    format_2_index = {"exports": exports, "files": index["files"], "late": [DAY]}
    published_site.write_file("warehouse/_state/ledger/index.json", json.dumps(format_2_index))
    with pytest.raises(onlooker.InputError, match=r"bad\.csv is invalid") as error:
        published_site.run()
    onlooker.withdraw(re.search(r"withdraw ([\w-]+)", str(error.value))[1], published_site.config)
    assert published_site.read_tables() == baseline_site.read_tables()


def test_index_keys_are_pinned_and_unknown_keys_are_rejected(published_site):
    path = published_site.directory / "warehouse/_state/ledger/index.json"
    index = json.loads(path.read_text())
    assert " ".join(index) == "exports files replacements withdrawals"
    assert " ".join(index["files"]["log.csv"]) == "size modified_ns content present"
    assert " ".join(index["exports"][0]) == (
        "id file content modified_ns reading words campaign_names pages rejects is_migrated"
    )
    index["exports"][0]["unknown"] = 1
    path.write_text(json.dumps(index))
    with pytest.raises(onlooker.InputError, match=r"index\.json is damaged"):
        published_site.run()


def test_export_ingested_while_its_date_is_first_measured_is_published_later(site):
    class IngestingExecutor(InProcessExecutor):
        def decode_clips(self, *arguments):
            site.write_play_log("late.csv", f"k,{DAY} 10:00:00,10,soap")
            site.run("2026-03-20")
            return super().decode_clips(*arguments)

    site.write_script("k", f"{DAY} 10:00:00", make_person(2, 8))
    site.write_play_log("log.csv", "k,2026-03-20 10:00:00,10,tea")
    site.run(executors=IngestingExecutor())
    site.run("2026-03-20")
    assert site.read_column("exposures", "campaign_id") == ["soap"]


def test_withdrawal_says_that_closed_dates_do_not_change(published_site, baseline_site):
    onlooker.close(published_site.config, DAY)
    export_id = onlooker.history(published_site.config)["id"][0].as_py()
    result = onlooker.withdraw(export_id, published_site.config)
    assert result.built == [] and f"closed dates from {DAY} to {DAY}" in result.notes[0]
    assert published_site.read_tables() == baseline_site.read_tables()
