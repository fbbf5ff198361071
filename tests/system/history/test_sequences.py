"""Random sequences of edits, commands, kills and mistakes, on the real pipeline and roll-ups.

After each command the tables must equal a reference model's. Two properties are checked on every
table: they equal a rebuild from the stored inputs, and a corrected mistake leaves no trace.
ONLOOKER_SEQUENCES is a number of seeds, or a range such as 100:200.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest

import onlooker
from onlooker.dimensions.site import load_site
from onlooker.pipeline.withdrawal import list_history, record_withdrawal
from onlooker.reports.closing import snapshot_closed_dates
from onlooker.warehouse.dimension_tables import build_undated_tables
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.rollups import roll_up_dates
from support.reference_model import DAYS, Play
from support.scripted import ScriptedSite
from support.site_operator import CAMPAIGN_HEADER, FLIGHTS, KIOSK_HEADER, SLOTS, SiteOperator

STEP_COUNT = 12
MISTAKE_COUNT = 2
SEEDS = range(*map(int, os.environ.get("ONLOOKER_SEQUENCES", "3").split(":")))
UNDATED_TABLES = ("campaigns", "flights", "campaign_days", "kiosks", "kiosk_periods")


def add_test_log(operator):
    plays = [Play(*slot, "test") for slot in operator.rng.sample(SLOTS, 8)]
    operator.write_export("test.csv", plays, next(operator.numbers))


def add_outdated_export(operator):
    plays = [play for day_plays in operator.model.plays.values() for play in day_plays]
    operator.write_export("outdated.csv", [play._replace(campaign="old") for play in plays], 0)


def add_log_with_wrong_unit(operator):
    starts = (SLOTS[0].named + timedelta(seconds=5 * index) for index in range(2000))
    operator.site.write_play_log(
        "unit.csv", *(f"a-player,{start_time},30000,soap" for start_time in starts)
    )


def swap_players(operator):
    rows = operator.list_kiosk_rows()
    for row, player_id in zip(rows, [row[1] for row in reversed(rows)], strict=True):
        row[1] = player_id
    operator.write_kiosk_sheet(rows)


def add_nonexistent_kiosk(operator):
    operator.write_kiosk_sheet([*operator.list_kiosk_rows(), ["typo", "", "0", ""]])


def mistype_kiosk_id(operator):
    if rows := operator.list_kiosk_rows():
        rows[0][0] += "x"
        operator.write_kiosk_sheet(rows)


def set_wrong_former_id(operator):
    if len(rows := operator.list_kiosk_rows()) == 2:
        retained_row, merged_row = operator.rng.sample(rows, 2)
        retained_row[3] = "|".join(filter(None, [retained_row[3], merged_row[0], merged_row[3]]))
        operator.write_kiosk_sheet([retained_row])


def set_wrong_offset(operator):
    operator.write_kiosk_sheet([[*row[:2], "-40", row[3]] for row in operator.list_kiosk_rows()])


def set_wrong_timezone(operator):
    operator.site.configure(timezone=operator.rng.choice(["Asia/Tokyo", "America/Denver"]))


def set_wrong_opening_hours(operator):
    """New clips are skipped. With a wrong time zone as well, they are other clips."""
    if operator.rng.random() < 0.5:
        set_wrong_timezone(operator)
    rows = (",".join([*row, "12:00", "22:00"]) for row in operator.list_kiosk_rows())
    operator.site.write_sheet("kiosks", f"{KIOSK_HEADER},opens,closes", *rows)


def set_wrong_booking_and_target(operator):
    rows = (f"{flight}0,female" for flight in FLIGHTS)
    operator.site.write_sheet("campaigns", f"{CAMPAIGN_HEADER},target_gender", *rows)


def truncate_campaign_sheet(operator):
    operator.site.write_sheet("campaigns", CAMPAIGN_HEADER, "soap,Soap,,,,")


def set_wrong_flight_dates(operator):
    wrong = FLIGHTS[1].replace("03-14,2026-03-31", "04-14,2026-04-30")
    operator.site.write_sheet("campaigns", CAMPAIGN_HEADER, FLIGHTS[0], wrong, FLIGHTS[2])


def set_wrong_campaign_id(operator):
    operator.site.write_sheet("campaigns", CAMPAIGN_HEADER, *FLIGHTS[:2], "tee" + FLIGHTS[2][3:])


def reuse_campaign_name(operator):
    new_campaign = "mint,Tea,2026-05-01,2026-05-31,900,3"
    operator.site.write_sheet("campaigns", CAMPAIGN_HEADER, *FLIGHTS[:2], new_campaign)


def empty_the_log(operator):
    shutil.rmtree(operator.site.directory / "plays")
    operator.site.write_play_log("empty.csv")
    with suppress(onlooker.InputError):
        operator.site.run(*DAYS[::2], replace_plays=True)


def delete_state_file(operator):
    name = operator.rng.choice(["erasures.json", "sheets.json"])
    file = operator.site.directory / "warehouse/_state" / name
    content = file.read_bytes()
    file.unlink()
    with pytest.raises(onlooker.InputError, match=name):
        operator.site.run(*DAYS[::2])
    file.write_bytes(content)


# Each mistake, and whether its correction needs `withdraw` as well as the original files.
MISTAKES = {
    add_test_log: True,
    add_outdated_export: False,
    add_log_with_wrong_unit: False,
    swap_players: False,
    add_nonexistent_kiosk: True,
    mistype_kiosk_id: False,
    set_wrong_former_id: False,
    set_wrong_offset: False,
    set_wrong_timezone: False,
    set_wrong_opening_hours: False,
    set_wrong_booking_and_target: False,
    truncate_campaign_sheet: False,
    set_wrong_flight_dates: True,
    set_wrong_campaign_id: True,
    reuse_campaign_name: False,
    empty_the_log: True,
    delete_state_file: False,
}


@pytest.fixture
def real_rollups(skip_slow_steps, monkeypatch):
    """Run the real closings and roll-ups, the latter only once for equal sources."""
    results = {}

    def roll_up_once(sources):
        key = hashlib.sha256(
            repr({table_name: rows.to_pylist() for table_name, rows in sources.items()}).encode()
        ).digest()
        if key not in results:
            results[key] = roll_up_dates(sources)
        return results[key]

    for module in ("pipeline.building", "warehouse.expired_erasure"):
        monkeypatch.setattr(f"onlooker.{module}.roll_up_dates", roll_up_once)
    monkeypatch.setattr("onlooker.reports.closing.snapshot_closed_dates", snapshot_closed_dates)


@pytest.fixture(autouse=True)
def memoize_sites(monkeypatch):
    """Parse the config and the sheets once for each version of them."""
    sites = {}

    def load_site_once(site):
        key = site.directory, *(file.read_bytes() for file in sorted(site.directory.glob("*.*")))
        if key not in sites:
            sites[key] = load_site(site.config)
        return sites[key]

    monkeypatch.setattr(ScriptedSite, "load_site", load_site_once)


def read_manifests(site):
    return Warehouse(site.load_site().warehouse).read_manifests()


def read_all_tables(site):
    undated_tables = build_undated_tables(site.load_site(), read_manifests(site))
    # The key counts every row that was ever seen.
    undated_tables["flights"] = undated_tables["flights"].drop_columns("flight_key")
    tables = site.read_tables() | {
        name: undated_tables[name].to_pylist() for name in UNDATED_TABLES
    }
    return tables | {"dates": sorted(read_manifests(site))}


def assert_same_tables(actual_site, expected_site, steps):
    actual, expected = read_all_tables(actual_site), read_all_tables(expected_site)
    for name in expected:
        assert actual[name] == expected[name], f"{name} after {steps}"


def withdraw_new_history(site, control):
    """Withdraw each export or remembered row that `site` has and `control` does not."""

    def list_applied_ids(site):
        """The id of an export depends on how many were stored before it, so it is not the key."""
        return {
            row.id: row[1:5] if row.kind in ("export", "replacement") else row.id
            for row in list_history(site.load_site(), read_manifests(site))
            if row.status != "withdrawn"
        }

    control_keys = set(list_applied_ids(control).values())
    for row_id, key in list_applied_ids(site).items():
        if key not in control_keys:
            record_withdrawal(site.load_site(), read_manifests(site), row_id, undo=False)


def check_mistake_leaves_no_trace(operator, mistake, control_directory):
    """The run with the mistake is also the first to see any clips that have just arrived."""
    site, rng = operator.site, operator.rng
    if operator.needs_run:
        operator.run_job()
    for _ in range(rng.randrange(2)):
        operator.add_clip()
    control = site.copy_to(control_directory)
    kiosks = rng.choice([(), (), [operator.ids[rng.choice("ab")][-1]]])
    operator.steps.append((mistake.__name__, kiosks))
    mistake(operator)
    run_with_mistake = partial(site.run, *rng.choice([DAYS[::2], DAYS[2:]]), kiosks=kiosks)
    if mistake is add_log_with_wrong_unit:
        with pytest.raises(onlooker.InputError, match="was not stored"):
            run_with_mistake()
    else:
        operator.run_with_random_kill(run_with_mistake)

    shutil.rmtree(site.directory / "plays")
    shutil.copytree(control.directory / "plays", site.directory / "plays")
    for name in ("kiosks.csv", "campaigns.csv"):
        shutil.copy(control.directory / name, site.directory / name)
    site.configure(**control.settings)
    control.run(*DAYS[::2])
    if MISTAKES[mistake]:
        site.run(*DAYS[::2])
        withdraw_new_history(site, control)
    site.run(*DAYS[::2])
    assert_same_tables(site, control, operator.steps)
    operator.model.apply_run(operator.archive, list(operator.logs.values()), replace_plays=False)
    shutil.rmtree(control_directory)


def check_tables_equal_a_rebuild(operator, rebuild_directory):
    """Delete the footage, the logs and every open date's tables and manifest, and run again."""
    rebuilt = operator.site.copy_to(rebuild_directory)
    for name in ("footage", "plays"):
        shutil.rmtree(rebuilt.directory / name)
        (rebuilt.directory / name).mkdir()
    for day in set(DAYS) - operator.model.immutable_days:
        (rebuilt.directory / f"warehouse/_state/dates/{day}.json").unlink()
        for directory in rebuilt.directory.glob(f"warehouse/*/date={day}"):
            shutil.rmtree(directory)
    assert not rebuilt.run(*DAYS[::2]).current
    assert_same_tables(operator.site, rebuilt, operator.steps)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_sequence_keeps_every_invariant(site, seed, tmp_path, real_rollups):
    operator = SiteOperator(site, seed)
    mistake_steps = operator.rng.sample(range(STEP_COUNT), MISTAKE_COUNT)
    for index in range(STEP_COUNT):
        operator.apply_random_step()
        if index in mistake_steps:
            mistake = operator.rng.choice(list(MISTAKES))
            check_mistake_leaves_no_trace(operator, mistake, tmp_path / "control")
    operator.run_job()
    rerun = site.run(*DAYS[::2])
    assert (rerun.built, rerun.also_built, rerun.decoded_clips) == ([], [], 0), operator.steps
    check_tables_equal_a_rebuild(operator, tmp_path / "rebuilt")
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_each_corrected_mistake_leaves_no_trace(site, mistake, tmp_path):
    operator = SiteOperator(site, seed=2)
    plays = [Play(*slot, ("soap", "tea")[index % 2]) for index, slot in enumerate(SLOTS)]
    operator.write_export("all.csv", plays, next(operator.numbers))
    operator.logs["all.csv"] = plays
    check_mistake_leaves_no_trace(operator, mistake, tmp_path / "control")
    operator.assert_tables_match_model()
