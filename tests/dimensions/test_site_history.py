"""Sequences of sheet versions, resolved without a warehouse."""

import json
import os
import random
from dataclasses import dataclass, field
from datetime import date

import pytest

from onlooker import InputError
from onlooker.dimensions.removed_rows import describe_ambiguous_edits, list_removed_rows
from onlooker.dimensions.sheet_log import DimensionHistory, Withdrawal
from onlooker.dimensions.site_history import ResolvedHistory, append_sheet_version
from onlooker.warehouse.migrations.sheet_history import convert_format_2_history

MARCH_14, APRIL_10, MAY_5 = date(2026, 3, 14), date(2026, 4, 10), date(2026, 5, 5)
MARCH, APRIL = "2026-03-01,2026-03-31", "2026-04-01,2026-04-30"
FLIGHT_HEADER = "campaign_id,start_date,end_date,spend,flight_id,venues,creatives,make_good_for"
KIOSK_HEADER = "kiosk_id,venue,from_date,player_id,former_ids"


@dataclass
class FakeManifest:
    kiosks: set = field(default_factory=set)
    played_s: dict = field(default_factory=dict)
    footage_kiosks: set = field(default_factory=set)

    def has_footage(self, kiosk_id):
        return kiosk_id in self.footage_kiosks


class SheetEditor:
    """Stores each edit as a run would, through JSON."""

    def __init__(self, site):
        self.site, self.history, self.manifests = site, DimensionHistory(), {}

    def publish(self, day, campaigns=(), kiosks=(), footage_kiosks=()):
        played_s = dict.fromkeys(campaigns, 10.0)
        self.manifests[day] = FakeManifest({*kiosks, *footage_kiosks}, played_s, footage_kiosks)

    def write_sheet(self, name, header, rows):
        self.site.write_file(f"{name}.csv", header, *rows)
        self.site.configure(**{name: f"{name}.csv"})
        history = append_sheet_version(self.history, self.site.load_site(), self.manifests)
        self.history = DimensionHistory.model_validate_json(history.model_dump_json())
        return describe_ambiguous_edits(self.resolve()) if history.entries else []

    def write_flights(self, *rows):
        return self.write_sheet("campaigns", FLIGHT_HEADER, rows)

    def write_kiosks(self, *rows):
        return self.write_sheet("kiosks", KIOSK_HEADER, rows)

    def resolve(self):
        return ResolvedHistory(self.site.load_site(), self.history, self.manifests)

    def withdraw(self, note, undo=False):
        row_id = note.rpartition(" ")[2].rstrip("`.")
        self.history = self.history.with_entry(Withdrawal(row_id=row_id, undo=undo))

    def get_spends(self):
        return {key: campaign.spend for key, campaign in self.resolve().site.campaigns.items()}

    def get_venues(self, *days):
        return [self.resolve().site.get_kiosk("hall", day).venue for day in days]


@pytest.fixture
def editor(site):
    return SheetEditor(site)


@pytest.mark.parametrize("partial_row", ["soap", "soap,2026-03-20", "so"])
def test_partly_written_row_has_no_lasting_effect(editor, partial_row):
    editor.write_flights(f"soap,{MARCH},1000")
    editor.publish(MARCH_14, ["soap"])
    editor.write_flights(partial_row)
    editor.write_flights(f"soap,{APRIL},500")
    assert editor.get_spends() == {"soap": 1500}


def test_partly_written_row_that_is_deleted_has_no_lasting_effect(editor):
    editor.write_flights(f"soap,{MARCH},1000", f"soap,{APRIL},500")
    editor.publish(MARCH_14, ["soap"])
    editor.publish(APRIL_10, ["soap"])
    editor.write_flights("soap")
    editor.write_flights(f"tea,{APRIL},20")
    assert editor.get_spends() == {"soap": 1500, "tea": 20}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"soap,{MARCH},1000", f"soap,{MARCH},600"),
        (f"soap,{MARCH},1000", "soap,2026-03-10,2026-04-10,600"),
        (f"soap,{MARCH},600,F1", f"soap,{APRIL},600,F1"),
        (f"soap,{MARCH},600,F1", f"soap,{MARCH},600,F01"),
        (f"sop,{MARCH},600,F1", f"soap,{MARCH},600,F1"),
        (f"sop,{MARCH},600,,,a.mp4", f"soap,{MARCH},600,,,a.mp4"),
    ],
)
def test_edited_flight_is_counted_once_and_keeps_its_key(editor, before, after):
    editor.write_flights(before)
    (key,) = editor.resolve().site.flight_keys.values()
    editor.publish(MARCH_14, [before.partition(",")[0]])
    assert editor.write_flights(after) == []
    assert editor.get_spends() == {"soap": 600}
    assert list(editor.resolve().site.flight_keys.values()) == [key]


def test_flight_id_added_later_identifies_the_earlier_row(editor):
    editor.write_flights(f"soap,{MARCH},500")
    editor.publish(MARCH_14, ["soap"])
    editor.write_flights(f"soap,{MARCH},600,F1")
    editor.write_flights(f"soap,{APRIL},600,F1")
    assert editor.get_spends() == {"soap": 600}


def test_different_flight_id_is_a_replacement_without_a_note(editor):
    editor.write_flights(f"soap,{MARCH},600,F1")
    editor.publish(MARCH_14, ["soap"])
    assert editor.write_flights(f"soap,{APRIL},600,F2") == []
    assert editor.get_spends() == {"soap": 1200}


@pytest.mark.parametrize("old_id", ["soap", "sop"])
def test_ambiguous_edit_is_reported_and_settled_by_withdrawal(editor, old_id):
    editor.write_flights(f"{old_id},{MARCH},600")
    editor.publish(MARCH_14, [old_id])
    (note,) = editor.write_flights(f"soap,{APRIL if old_id == 'soap' else MARCH},600")
    assert "onlooker withdraw flight-" in note and sum(editor.get_spends().values()) == 1200
    editor.withdraw(note)
    assert editor.get_spends() == {"soap": 600}
    assert [row.status for row in list_removed_rows(editor.resolve())] == ["withdrawn"]
    editor.withdraw(note, undo=True)
    assert sum(editor.get_spends().values()) == 1200


def test_removed_flight_survives_edits_of_a_concurrent_one(editor):
    editor.write_flights(f"soap,{MARCH},100,,Mall", f"soap,{MARCH},20,,Station")
    editor.publish(MARCH_14, ["soap"])
    (note,) = editor.write_flights(f"soap,{MARCH},30,,Station")
    editor.write_flights(f"soap,{MARCH},40,,Airport")
    assert "Mall" in note and editor.get_spends() == {"soap": 140}


def test_row_that_merges_two_flights_replaces_both(editor):
    editor.write_flights(f"soap,{MARCH},100", f"soap,{APRIL},20")
    editor.publish(MARCH_14, ["soap"])
    editor.publish(APRIL_10, ["soap"])
    editor.write_flights("soap,2026-03-01,2026-04-30,120")
    assert editor.get_spends() == {"soap": 120}


def test_flight_ids_are_scoped_by_campaign(editor):
    editor.write_flights(f"soap,{MARCH},100,1", f"cars,{MARCH},5,1")
    editor.publish(MARCH_14, ["soap"])
    editor.write_flights(f"tea,{MARCH},20,1", f"cars,{MARCH},5,1")
    assert editor.get_spends() == {"soap": 100, "tea": 20, "cars": 5}


def test_make_good_must_name_a_listed_or_remembered_flight(editor):
    editor.write_flights(f"soap,{MARCH},600,F1")
    editor.write_flights(f"soap,{APRIL},,F2,,,F1")
    assert editor.get_spends() == {"soap": 600}
    with pytest.raises(InputError, match=r"campaigns\.csv: make_good_for `F9`"):
        editor.write_flights(f"soap,{APRIL},,F2,,,F9")


@pytest.mark.parametrize("keeps_old_row", [True, False])
@pytest.mark.parametrize(("old_dates", "new_dates"), [(MARCH, APRIL), (",", ",")])
def test_reused_creative_resolves_by_date(editor, keeps_old_row, old_dates, new_dates):
    old_row = f"spring,{old_dates},100,,,a.mp4"
    editor.write_flights(old_row)
    editor.publish(MARCH_14, ["spring"])
    new_row = f"summer,{new_dates},20,,,a.mp4"
    editor.write_flights(*([old_row, new_row] if keeps_old_row else [new_row]))
    site = editor.resolve().site
    assert [site.resolve_campaign("a.mp4", day) for day in (MARCH_14, APRIL_10)] == [
        "spring",
        "summer",
    ]


def test_creative_moved_between_existing_campaigns_is_a_correction(editor):
    editor.write_flights(f"soap,{MARCH},1,,,a.mp4|old.mp4", f"tea,{MARCH},1")
    editor.publish(MARCH_14, ["soap"])
    assert editor.write_flights(f"soap,{MARCH},1", f"tea,{MARCH},1,,,a.mp4") == []
    site = editor.resolve().site
    assert [site.resolve_campaign(name, MARCH_14) for name in ("a.mp4", "old.mp4")] == [
        "tea",
        "soap",
    ]
    (removed_row,) = list_removed_rows(editor.resolve())
    editor.withdraw(removed_row.timeline.row_id)
    assert editor.resolve().site.resolve_campaign("old.mp4", MARCH_14) == "old.mp4"


def test_mistyped_kiosk_disappears_when_corrected(editor):
    editor.write_kiosks("hal,Mall,,P1")
    editor.publish(MARCH_14, kiosks=["hal"], footage_kiosks=["hall"])
    assert editor.write_kiosks("hall,Mall,,P1") == []
    site = editor.resolve().site
    assert site.get_active_kiosk_ids(MARCH_14) == set(site.kiosks) == {"hall"}
    assert site.resolve_player("P1", MARCH_14) == "hall"


def test_removed_kiosk_without_footage_is_reported_and_can_be_withdrawn(editor):
    editor.write_kiosks("hall,Mall", "dead,Mall")
    editor.publish(MARCH_14, kiosks=["dead"], footage_kiosks=["hall"])
    (note,) = editor.write_kiosks("hall,Mall")
    site = editor.resolve().site
    assert [len(site.get_active_kiosk_ids(day)) for day in (MARCH_14, APRIL_10)] == [2, 1]
    editor.withdraw(note)
    assert editor.resolve().site.get_active_kiosk_ids(MARCH_14) == {"hall"}


def test_removing_a_wrong_former_id_undoes_it(editor):
    editor.write_kiosks("hall,Mall", "door,Station")
    editor.publish(MARCH_14, footage_kiosks=["hall", "door"])
    editor.write_kiosks("hall,Mall,,,door")
    assert editor.resolve().site.get_current_id("door") == "hall"
    editor.write_kiosks("hall,Mall")
    site = editor.resolve().site
    assert (site.former_ids, site.get_kiosk("door").venue) == ({}, "Station")


def test_repeated_renames_are_followed(editor):
    for index, row in enumerate(["a,Mall", "b,Mall,,,a", "hall,Mall,,,b"]):
        editor.write_kiosks(row)
        editor.publish(date(2026, 3, 1 + index), footage_kiosks=[row.partition(",")[0]])
    assert editor.resolve().site.former_ids == {"a": "hall", "b": "hall"}


def test_corrected_from_date_leaves_no_period_behind(editor):
    editor.write_kiosks("hall,Mall")
    editor.write_kiosks("hall,Station,2026-04-01")
    editor.write_kiosks("hall,Station,2026-05-01")
    assert editor.get_venues(MARCH_14, APRIL_10, MAY_5) == ["Mall", "Mall", "Station"]


def test_each_closed_range_keeps_the_row_that_it_was_closed_with(editor):
    for venue, last in (("A", date(2026, 3, 31)), ("B", date(2026, 4, 30))):
        editor.write_kiosks(f"hall,{venue}")
        editor.history = editor.history.with_closed_range((date.min, last))
    editor.write_kiosks("hall,C")
    assert editor.get_venues(MARCH_14, APRIL_10, MAY_5) == ["A", "B", "C"]
    editor.history = editor.history.with_closed_range((date(2026, 4, 1), date(2026, 4, 30)))
    assert editor.get_venues(MARCH_14, APRIL_10, MAY_5) == ["C", "B", "C"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ONLOOKER_SEQUENCES", "8"))))
def test_reverting_random_cell_edits_restores_the_resolved_site(editor, seed):
    rng = random.Random(seed)
    editor.write_kiosks("hall,Mall,,P1,", "door,Mall,,P2,")
    editor.write_flights(f"soap,{MARCH},1000,,,a.mp4", f"tea,{MARCH},7,,,b.mp4")
    editor.publish(MARCH_14, ["soap", "tea"], footage_kiosks=["hall", "door"])
    kiosk_row, flight_row = "hall,Station,2026-04-01,P1,", f"soap,{APRIL},500,,,a.mp4"
    editor.write_kiosks(kiosk_row)
    editor.write_flights(flight_row)

    def summarize():
        site, days = editor.resolve().site, (MARCH_14, APRIL_10)
        names = [
            (site.resolve_campaign("b.mp4", day), site.resolve_player("P2", day)) for day in days
        ]
        return site.campaigns, site.kiosk_periods, site.former_ids, names

    def edit_cell(row, values_by_index):
        cells, index = row.split(","), rng.choice(list(values_by_index))
        cells[index] = rng.choice(values_by_index[index])
        return ",".join(cells)

    expected = summarize()
    kiosk_edits = {
        0: ["hal"],
        1: ["X"],
        2: ["", "2026-03-01", "2026-05-01"],
        3: ["P2"],
        4: ["door"],
    }
    flight_edits = {0: ["sop"], 1: ["", "2026-03-05"], 2: [""], 3: ["", "5"], 4: ["F1"], 5: ["X"]}
    for _ in range(4):
        editor.write_kiosks(edit_cell(kiosk_row, kiosk_edits))
        editor.write_flights(edit_cell(flight_row, flight_edits))
    editor.write_kiosks(kiosk_row)
    editor.write_flights(flight_row)
    assert summarize() == expected


def test_stored_keys_are_pinned_and_unknown_keys_are_rejected(editor):
    editor.write_kiosks("hall,Mall")
    editor.write_flights(f"soap,{MARCH},1")
    stored_json = json.loads(editor.history.model_dump_json())
    (kiosk_row,) = stored_json["entries"][0]["added"].values()
    campaign_row, flight_row = stored_json["entries"][1]["added"].values()
    expected_keys = [
        (stored_json, "entries inferred_renames closed_spend"),
        (
            stored_json["entries"][0],
            "kind stored_at added removed last_published_date retired_kiosks played_campaign_ids",
        ),
        (kiosk_row, "kiosk_id kiosk kind"),
        (
            kiosk_row["kiosk"],
            "timezone name venue clock_offset_s player_id camera zone recording opens closes "
            "from_date former_ids xibo_display_group_id has_camera reference_kiosk_id "
            "audience_factor venue_type ssp_screen_id baseline_from",
        ),
        (
            kiosk_row["kiosk"]["camera"],
            "rotation_deg screen_yaw_deg screen_pitch_deg ignore aspect_ratio",
        ),
        (
            campaign_row["campaign"],
            "name target_gender target_age_min target_age_max spend age_restricted advertiser "
            "flights creatives",
        ),
        (
            flight_row["flight"],
            "start_date end_date venues kiosks spot_s booked_plays booked_impressions spend "
            "xibo_campaign_id flight_id contract_cpm booked_ots booked_views "
            "booked_on_target_impressions make_good_for layouts",
        ),
    ]
    for record, keys in expected_keys:
        assert list(record) == keys.split()
        record["unknown"] = 1
        with pytest.raises(ValueError, match="unknown"):
            DimensionHistory.model_validate(stored_json)
        del record["unknown"]


def test_format_2_history_keeps_everything_that_it_remembered(editor):
    flight = {"start_date": "2026-03-01", "end_date": "2026-03-31", "spend": 100}
    editor.history = convert_format_2_history(
        {
            "timezone": "UTC",
            "periods": {
                "hall": [{"timezone": "UTC", "venue": "Mall", "player_id": "P2"}],
                "gone": [{"timezone": "Asia/Tokyo", "player_id": "P9"}],
            },
            "campaigns": {"soap": {"name": "Sale", "spend": 100, "flights": [flight]}},
            "players": {"P1": "hall", "P2": "hall", "P9": "gone"},
            "campaign_ids": {"Old sale": "soap", "Sale": "soap", "soap": "soap"},
            "former_ids": {"cam1": "hall"},
            "renamed": {"cam2": "hall"},
            "closed": ["0001-01-01", "2026-03-31"],
            "spend": {"2026-03-14": {"soap": 100}},
        }
    )
    editor.publish(MARCH_14, ["soap"], footage_kiosks=["hall", "gone"])
    assert editor.write_kiosks("hall,Station,,P2") == []
    site = editor.resolve().site
    assert editor.get_venues(MARCH_14, APRIL_10) == ["Mall", "Station"]
    assert (editor.get_spends(), site.history.closed_spend) == (
        {"soap": 100},
        {MARCH_14: {"soap": 100}},
    )
    assert site.former_ids == {"cam1": "hall", "cam2": "hall"}
    assert [site.resolve_player(name, MARCH_14) for name in ("P1", "P9")] == ["hall", "gone"]
    assert site.resolve_campaign("Old sale", MARCH_14) == "soap"
    assert site.get_kiosk("gone").timezone == "Asia/Tokyo"
