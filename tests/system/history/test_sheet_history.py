"""The effect of sheet edits on dates that are already published."""

import re
import shutil
from datetime import date

import pytest

import onlooker
from onlooker.plays.export_store import PlayStore
from onlooker.plays.resolver import PlayResolver
from onlooker.warehouse.clocks import Calendar
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.sheet_history import load_site_with_history
from support.scripted import make_person
from support.sites import DAY

LATER_DAY = "2026-04-10"


def count_visits(site, venue, **dates):
    return sum(onlooker.report("traffic", site.config, venues=venue, **dates)["visits"].to_pylist())


def get_costs(site):
    return onlooker.report("campaigns", site.config, first=DAY, last=DAY)["spend"].to_pylist()


def run_later_date(site):
    site.write_script("hall", f"{LATER_DAY} 10:00:00", make_person(2, 8))
    site.write_play_log("april.csv", f"hall,{LATER_DAY} 10:00:00,40,soap")
    site.run(LATER_DAY)


@pytest.mark.parametrize("old_row", [["hall,Mall,"], []])
def test_moved_kiosk_keeps_earlier_dates_at_old_venue(published_site, old_row, reports):
    published_site.write_sheet("kiosks", "kiosk_id,venue", "hall,Mall").run()
    published_site.write_sheet(
        "kiosks", "kiosk_id,venue,from_date", *old_row, "hall,Station,2026-04-01"
    )
    run_later_date(published_site)
    published_site.run()
    assert (count_visits(published_site, "Mall"), count_visits(published_site, "Station")) == (2, 1)


@pytest.mark.parametrize("rows", [[], ["hall,Mall,P2,3"]], ids=["removed", "new player"])
def test_removing_rows_changes_no_stored_date(site, rows, reports):
    header = "kiosk_id,venue,player_id,clock_offset_s"
    site.write_script("hall", f"{DAY} 10:00:00", make_person(2, 8))
    site.write_play_log("log.csv", f"P1,{DAY} 10:00:00,10,Spring sale")
    site.write_sheet("campaigns", "campaign_id,name,spend", "soap,Spring sale,2")
    site.write_sheet("kiosks", header, "hall,Mall,P1,3", "dead,Mall,,").run()
    before = site.read_tables()
    site.write_sheet("kiosks", header, *rows).write_sheet("campaigns", "campaign_id", "tea").run(
        force=True
    )
    assert site.read_tables() == before
    assert count_visits(site, "Mall") == 1
    assert get_costs(site)[0] == 2
    site.write_script("other", f"{LATER_DAY} 10:00:00")
    site.run(LATER_DAY)
    assert "dead" not in {
        row["kiosk_id"] for row in site.read_rows("kiosk_hours") if row["date"] == LATER_DAY
    }


@pytest.mark.parametrize("old_row", [["soap,2026-03-01,2026-03-31,4"], []])
def test_later_flight_does_not_change_earlier_cost(published_site, old_row, reports):
    header = "campaign_id,start_date,end_date,spend"
    published_site.write_sheet("campaigns", header, "soap,2026-03-01,2026-03-31,4").run()
    assert get_costs(published_site) == [round(4 / 31, 2)]
    published_site.write_sheet("campaigns", header, *old_row, "soap,2026-04-01,2026-04-30,900")
    run_later_date(published_site)
    assert get_costs(published_site) == [round(4 / 31, 2)]


def test_corrected_timezone_shifts_clips_and_plays_whose_files_are_deleted(published_site):
    dwell_s = published_site.read_column("exposures", "dwell_s")
    for directory in ("footage", "plays"):
        shutil.rmtree(published_site.directory / directory)
        (published_site.directory / directory).mkdir()
    published_site.configure(timezone="Asia/Kolkata").run()
    assert published_site.read_start_times("visits") == [
        "14 04:30:12",
        "14 04:30:02",
        "14 09:30:02",
    ]
    assert published_site.read_start_times("plays") == ["14 04:30:00", "14 09:30:00"] * 2
    assert published_site.read_column("exposures", "dwell_s") == dwell_s == [6, 6]


def test_corrected_timezone_duplicates_no_visit_or_play(site):
    for day in (13, 14, 15):
        site.write_script("k", f"2026-03-{day} 20:00:00", make_person(2, 8))
    site.write_play_log("log.csv", *(f"k,2026-03-{day}T20:00:00Z,10,soap" for day in (13, 14, 15)))
    site.configure(names_timezone="UTC").run("2026-03-13", "2026-03-15")
    shutil.rmtree(site.directory / "footage/k")
    site.configure(timezone="Asia/Tokyo").run("2026-03-14")
    dates = [f"2026-03-{day}" for day in (14, 15, 16)]
    for table in ("visits", "plays", "exposures"):
        assert site.read_column(table, "date") == dates


def test_closed_date_keeps_tables_venue_and_cost(published_site, reports):
    published_site.write_sheet("kiosks", "kiosk_id,venue", "hall,Mall").write_sheet(
        "campaigns", "campaign_id,spend", "soap,4"
    )
    assert onlooker.close(published_site.config, "2026-03-31") == [date(2026, 3, 14)]
    before = published_site.read_tables()
    published_site.write_script("hall", f"{DAY} 12:00:00", make_person(2, 8))
    published_site.write_play_log("fix.csv", f"hall,{DAY} 10:00:00,10,tea")
    published_site.write_sheet("kiosks", "kiosk_id,venue,clock_offset_s", "hall,Station,1")
    published_site.write_sheet("campaigns", "campaign_id,spend", "soap,10")
    assert "is closed" in published_site.run(force=True, replace_plays=True).notes[0]
    assert published_site.read_tables() == before
    run_later_date(published_site)
    assert (count_visits(published_site, "Mall"), count_visits(published_site, "Station")) == (2, 1)
    assert get_costs(published_site) == [4]
    assert onlooker.query("select spend from campaign_days", published_site.config)[
        0
    ].to_pylist() == [4, 6]

    assert published_site.run_cli("close", "--reopen").stdout == f"Reopened {DAY}\n"
    assert published_site.run().built
    assert len(published_site.read_rows("visits")) == 5
    assert count_visits(published_site, "Station") == 4
    with pytest.raises(onlooker.InputError, match="has not ended"):
        onlooker.close(published_site.config, date.today())


def test_manifest_lists_the_models_used(published_site):
    def get_model_names():
        return (
            Warehouse(published_site.load_site().warehouse)
            .read_manifests()[date(2026, 3, 14)]
            .models
        )

    first = get_model_names()
    shutil.rmtree(published_site.directory / "footage/hall")
    (published_site.directory / "footage/door").rename(published_site.directory / "door")
    published_site.configure(age_gender_model="aggercpu").run(force=True)
    assert get_model_names() == first
    (published_site.directory / "door").rename(published_site.directory / "footage/door")
    published_site.run()
    assert (
        get_model_names()
        == f"{first}; {published_site.load_site().build_measurement_config().models.versions}"
    )


def test_reassigned_player_leaves_earlier_plays_with_retired_kiosk(site):
    for kiosk, day in (("old", DAY), ("new", LATER_DAY)):
        site.write_script(kiosk, f"{day} 10:00:00", make_person(2, 8))
        site.write_play_log("log.csv", f"P1,{day} 10:00:00,10,soap")
        site.write_sheet("kiosks", "kiosk_id,player_id", f"{kiosk},P1").run(day)
    site.run()
    assert site.read_column("exposures", "kiosk_id") == ["old", "new"]


@pytest.mark.parametrize("request_options", [{"kiosks": ["door"]}, {"first": LATER_DAY}])
def test_moved_player_id_moves_its_plays_without_duplicating_them(site, request_options):
    for kiosk_id in ("hall", "door"):
        site.write_script(kiosk_id, f"{DAY} 10:00:00", make_person(2, 8))
    site.write_script("door", f"{LATER_DAY} 10:00:00")
    site.write_play_log("log.csv", *(f"P1,{DAY} 10:00:{tens}0,10,soap" for tens in range(6)))
    site.write_sheet("kiosks", "kiosk_id,player_id", "hall,P1", "door,").run()
    site.write_sheet("kiosks", "kiosk_id,player_id", "hall,", "door,P1").run(**request_options)
    assert site.read_column("plays", "kiosk_id") == ["door"] * 6


def test_new_campaign_that_reuses_a_creative_leaves_earlier_plays(published_site, reports):
    header = "campaign_id,start_date,end_date,creatives"
    published_site.write_sheet("campaigns", header, "spring,2026-03-01,2026-03-31,soap").run()
    published_site.write_sheet("campaigns", header, "summer,2026-04-01,2026-04-30,soap")
    run_later_date(published_site)
    published_site.run(force=True)
    assert published_site.read_column("plays", "campaign_id") == ["spring"] * 4 + ["summer"]


def test_new_campaign_rebuilds_no_date_whose_log_does_not_name_it(published_site):
    def compute_fingerprint():
        site = load_site_with_history(published_site.load_site())
        resolver = PlayResolver(PlayStore(site), Calendar(site, {}))
        return resolver.compute_date_fingerprint(date.fromisoformat(DAY))

    before = compute_fingerprint()
    published_site.write_sheet("campaigns", "campaign_id,name", "c1,Tea")
    assert compute_fingerprint() == before
    published_site.write_sheet("campaigns", "campaign_id,name", "c1,soap")
    assert compute_fingerprint() != before


def test_run_names_an_ambiguous_edit_and_its_command_settles_it(published_site, reports):
    def get_total_spend():
        return onlooker.query("select sum(spend) from flights", published_site.config)[0][0].as_py()

    header = "campaign_id,start_date,end_date,spend"
    published_site.write_sheet("campaigns", header, "soap,2026-03-01,2026-03-14,500").run()
    (note,) = (
        published_site.write_sheet("campaigns", header, "soap,2026-03-15,2026-03-31,500")
        .run()
        .notes
    )
    row_id = re.search(r"`onlooker withdraw ([\w-]+)`", note)[1]
    history_row = onlooker.history(published_site.config).to_pylist()[-1]
    assert [history_row[name] for name in ("id", "file", "status")] == [
        row_id,
        "campaigns.csv",
        "ambiguous",
    ]
    assert get_total_spend() == 1000
    onlooker.withdraw(row_id, published_site.config)
    assert get_total_spend() == 500


@pytest.mark.parametrize(
    "mistaken_rows",
    [["hal,Mall,", "door,Mall,"], ["hall,Mall,door"]],
    ids=["mistyped id", "wrong former id"],
)
def test_corrected_kiosk_sheet_gives_the_original_tables(
    published_site, baseline_site, mistaken_rows
):
    header = "kiosk_id,venue,former_ids"
    published_site.write_sheet("kiosks", header, *mistaken_rows).run()
    assert published_site.read_tables() != baseline_site.read_tables()
    published_site.write_sheet("kiosks", header, "hall,Mall,", "door,Mall,")
    run_later_date(published_site)
    tables = {
        name: [row for row in rows if row["date"] == DAY]
        for name, rows in published_site.read_tables().items()
    }
    assert tables == baseline_site.read_tables()


def test_invalid_sheet_is_not_stored(published_site):
    stored_bytes = (published_site.directory / "warehouse/_state/sheets.json").read_bytes()
    with pytest.raises(onlooker.InputError, match="make_good_for `F1`"):
        published_site.write_sheet("campaigns", "campaign_id,make_good_for", "soap,F1").run()
    assert (published_site.directory / "warehouse/_state/sheets.json").read_bytes() == stored_bytes


def test_missing_sheet_log_is_an_error_with_a_working_remedy(published_site):
    path = published_site.directory / "warehouse/_state/sheets.json"
    path.unlink()
    with pytest.raises(onlooker.InputError, match=r"sheets\.json is missing.* write `\{\}`"):
        published_site.run()
    path.write_text("{}")
    assert published_site.run().current


def test_withdrawal_names_the_earlier_revision_that_applies_again(published_site):
    for row in ("hall,Mall,", "hall,Depot,", "hall,Station,2026-04-01"):
        published_site.write_sheet("kiosks", "kiosk_id,venue,from_date", row).run()
    removed_row = onlooker.history(published_site.config).to_pylist()[-1]
    assert removed_row["description"] == "kiosk `hall` at Depot"
    (note,) = onlooker.withdraw(removed_row["id"], published_site.config).notes
    assert note.endswith("applies again: kiosk `hall` at Mall")
