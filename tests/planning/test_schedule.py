import csv
import json
import math
import re
from collections import Counter
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import onlooker
from benchmarks.markets import Market, NetworkSpec
from benchmarks.planning import (
    TARGETS,
    count_planned_plays,
    draw_bookings,
    get_true_rates,
    score_schedules,
)
from onlooker.dimensions.kiosks import Kiosk
from onlooker.planning.bookings import read_bookings
from onlooker.planning.buy import parse_target
from onlooker.planning.slots import build_timetable
from onlooker.reports.session import Filters, open_session
from support.warehouses import MAN, WOMAN, WarehouseBuilder

WEEK = range(21, 28)
DATES = Market.get_date(21), Market.get_date(27)
FLIGHT = {"start_date": DATES[0], "end_date": DATES[1], "spot_s": 10}


def count_plays(market, plan, campaign_id):
    return count_planned_plays(market, WEEK, plan.plays, campaign_id=campaign_id)


def test_the_gain_is_near_the_optimum_and_as_predicted(tmp_path):
    (score,) = score_schedules(tmp_path, NetworkSpec(8, 2, 35, 6, 40), 0, [(0.8, 0.5)])
    assert score.true_gain >= 0.9 * score.optimal_gain > 0.2
    assert score.predicted_gain == pytest.approx(score.true_gain, rel=0.2)
    assert score.min_campaign_gain > 0


def test_a_plan_satisfies_every_constraint(market):
    market.kiosks[1] |= {"opens": "11:30", "closes": "14:00"}
    market.write_sheet("kiosks", market.kiosks)
    market.write_sheet(
        "campaigns",
        [
            {**FLIGHT, "campaign_id": "=skin", "target_gender": "f", "booked_plays": 40001},
            {**FLIGHT, "campaign_id": "beer", "age_restricted": "yes", "booked_plays": 9000, "spot_s": 15, "venues": "v0"},
            {**FLIGHT, "campaign_id": "long", "booked_plays": 6000, "spot_s": 7, "start_date": Market.get_date(25), "end_date": Market.get_date(30)},
            {**FLIGHT, "campaign_id": "seniors", "target_age": "55+", "booked_impressions": 500},
            {**FLIGHT, "campaign_id": "men", "target_gender": "m", "booked_on_target_impressions": 200},
            {**FLIGHT, "campaign_id": "unbooked"},
        ],
    )  # fmt: skip
    output_path = market.directory / "plan.csv"
    plan = onlooker.schedule(market.config, *DATES, output_path, screen_time=0.9)
    campaign_ids = ("=skin", "beer", "long", "seniors", "men")
    skin, beer, long, seniors, men = (count_plays(market, plan, key) for key in campaign_ids)
    assert (skin.sum(), beer.sum(), long.sum()) == (40001, 9000, 3000)
    assert (seniors * market.get_true_impressions(WEEK, None, 10)).sum() > 450
    assert (men * market.get_true_impressions(WEEK, parse_target("men"), 10)).sum() > 200
    used_s = 10 * (skin + seniors + men) + 15 * beer + 7 * long
    assert used_s.max() <= 3240 and used_s[1, :, 1].max() <= 1620
    assert not used_s[1][:, [0, 4, 5]].any() and not beer[4:].any()
    # By default, a campaign gets at most half of the bookable time of an hour.
    assert (skin.max(), beer.max()) == (1620 / 10, 1620 / 15)
    assert np.ptp(skin.sum((0, 2))) <= 1 and long.sum((0, 2)).tolist() == [0] * 4 + [1000] * 3
    # The first kiosk's school run is at 14:00 on weekdays.
    assert not beer[0, :5, 4].any()
    assert plan.gains["fitted_gain"].to_numpy().min() > 0
    assert not (market.directory / "warehouse/assignments").exists()

    with output_path.open() as file:
        rows = list(csv.DictReader(file))
    assert {row["campaign_id"] for row in rows} == {"'=skin", *campaign_ids[1:]}
    assert sum(int(row["plays"]) for row in rows) == pc.sum(plan.plays["plays"]).as_py()


def test_a_running_on_target_flight_is_due_only_its_remainder(site):
    builder = WarehouseBuilder(site)
    builder.add_play("men", [MAN] * 30 + [WOMAN] * 30)
    builder.write_flights(
        "campaign_id,gender,start_date,end_date,spot_s,booked_on_target_impressions",
        "men,m,2026-03-09,2026-03-10,10,100",
    )
    builder.publish()
    next_day = date(2026, 3, 10)
    with open_session(site.load_site(), Filters()) as session:
        [booking] = read_bookings(session, site.load_site(), next_day, next_day)
    assert booking.on_target_impressions == pytest.approx(70, abs=3)


def test_xibo_events_give_exactly_the_planned_plays_on_full_screens(market):
    market.kiosks[1] |= {"opens": "11:30", "closes": "14:00"}
    market.write_sheet("kiosks", market.kiosks)
    # The first campaign needs over half of every hour, and the two fill the best hours.
    bookings = [
        {**FLIGHT, "campaign_id": "large", "booked_plays": 70000, "xibo_campaign_id": 1},
        {**FLIGHT, "campaign_id": "small", "booked_plays": 20000, "xibo_campaign_id": 2, "spot_s": 15},
    ]  # fmt: skip
    output_path = market.directory / "plan.csv"
    market.write_sheet("campaigns", bookings)
    with pytest.raises(onlooker.InputError, match="no layouts for large, small"):
        onlooker.schedule(market.config, *DATES, output_path, player="xibo")
    market.write_sheet("campaigns", [row | {"layouts": f"L{row['spot_s']}"} for row in bookings])
    plan = onlooker.schedule(market.config, *DATES, output_path, player="xibo")
    assert plan.gains["plays"].to_pylist() == [70000, 20000, 90000]

    aired_plays, share_sums_s = Counter(), Counter()
    for event in json.loads(output_path.with_suffix(".xibo.json").read_text()):
        # What Xibo's specification requires of POST /schedule, and what its server then checks.
        assert {"eventTypeId", "displayOrder", "isPriority", "fromDt"} < set(event)
        assert event["eventTypeId"] == 4 and event["fromDt"] < event["toDt"]
        assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:[03]0:00", event["fromDt"])
        assert "maxPlaysPerHour" not in event
        booking = bookings[event["campaignId"] - 1]
        hour_fraction = 0.5 if event["fromDt"].endswith("30:00") else 1
        # The player repeats a layout in the hour's loop until it has its share of voice.
        plays = math.ceil(event["shareOfVoice"] / booking["spot_s"]) * hour_fraction
        for group_id in event["displayGroupIds[]"]:
            slot = f"k{group_id - 100:04}", event["fromDt"][:13]
            aired_plays[booking["campaign_id"], *slot] += plays
            share_sums_s[slot] += event["shareOfVoice"]
    assert 3580 < max(share_sums_s.values()) < 3600
    assert aired_plays == {
        (row["campaign_id"], row["kiosk_id"], f"{row['date']} {row['local_hour']}"): row["plays"]
        for row in plan.plays.to_pylist()
    }


def test_bookings_that_do_not_fit_are_named_and_nothing_is_written(market):
    rows = [
        {**FLIGHT, "campaign_id": key, "booked_plays": 35000, "venues": "v0"}
        for key in ("one", "two")
    ]
    market.write_sheet(
        "campaigns", [*rows, {**FLIGHT, "campaign_id": "free", "booked_plays": 9000}]
    )
    with pytest.raises(
        onlooker.InputError, match=r"`one` .*`two` .* 194.44 hours .* 168.00"
    ) as error:
        onlooker.schedule(market.config, *DATES, market.directory / "plan.csv")
    assert "free" not in str(error.value) and not (market.directory / "plan.csv").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"out": "campaigns.csv"}, "the site's `campaigns`"),
        ({"out": "plan.txt"}, "not a supported sheet"),
        ({"max_share": 0}, "such as 0.5"),
        ({"holdout": 20}, "such as 0.2"),
        ({"last": "2020-01-01"}, "Swap them"),
        ({"last": "2030-01-01"}, "at most 92"),
        ({}, "No campaign is booked"),
    ],
)
def test_invalid_arguments_are_rejected(measured_market, monkeypatch, change, message):
    monkeypatch.chdir(measured_market.directory)
    with pytest.raises(onlooker.InputError, match=message):
        onlooker.schedule("onlooker.toml", **{"first": DATES[0], "last": DATES[1], **change})


def test_the_hours_of_a_day_when_the_clocks_change():
    london = Kiosk("Europe/London")
    assert build_timetable(london, date(2026, 3, 29))[:3, 1].tolist() == [0, 2, 3]
    assert build_timetable(london, date(2026, 10, 25))[:4, 1].tolist() == [0, 1, 1, 2]


def test_an_experiment_from_the_draw_to_the_report(market):
    rows = draw_bookings(market, WEEK, TARGETS[:3], 0.6, [30])
    market.write_sheet("campaigns", rows)
    options = {"holdout": 0.25, "seed": 3, "max_share": 1}
    plan = onlooker.schedule(market.config, *DATES, **options)
    assert onlooker.schedule(market.config, *DATES, **options).plays == plan.plays
    assert plan.gains["plays"] == plan.gains["plays_due"]
    rotation = count_planned_plays(market, WEEK, plan.plays, arm="holdout")
    is_held_out = rotation.any(axis=2)
    assert is_held_out.sum(0).tolist() == [2] * 7 and np.ptp(rotation[is_held_out]) <= 3
    arms = onlooker.query(
        "select distinct kiosk_id, date from assignments where arm = 'holdout'", market.config
    )
    assert len(arms) == 14

    market.simulate_days(WEEK, plan.plays)
    *results, overall_row = onlooker.report("experiment", market.config).to_pylist()
    is_scored = market.is_observed[:, WEEK] & ~is_held_out[..., None]
    for row, result in zip(rows, results, strict=True):
        rates = get_true_rates(market, WEEK, row)
        plays = count_plays(market, plan, row["campaign_id"]) * is_scored
        truth = np.average(rates, weights=plays) / rates[is_scored].mean() - 1
        assert result["gain_low"] < truth < result["gain_high"]
    assert (overall_row["verdict"], overall_row["adherence"], overall_row["plan_aired"]) == (
        "better than rotation",
        1,
        1,
    )
    with pytest.raises(onlooker.InputError, match="already run"):
        onlooker.schedule(market.config, *DATES, holdout=0.25, seed=4)

    # The players ignore the plan: every hour gets the same ten plays of each campaign.
    logged_plays = [
        {"campaign_id": row["campaign_id"], "kiosk_id": kiosk, "date": Market.get_date(day), "local_hour": hour, "plays": 10, "spot_s": 30.0}
        for row in rows for kiosk in market.kiosk_ids.to_pylist() for day in WEEK for hour in range(10, 16)
    ]  # fmt: skip
    market.simulate_days(WEEK, pa.Table.from_pylist(logged_plays))
    overall_row = onlooker.report("experiment", market.config).to_pylist()[-1]
    assert overall_row["verdict"] == "no clear difference" and "deviates" in overall_row["note"]
    assert overall_row["adherence"] < 0.7

    # That week was the first half of a longer flight, so the second half makes up for it.
    market.write_sheet(
        "campaigns", [rows[0] | {"end_date": Market.get_date(34), "booked_plays": 10000}]
    )
    next_plan = onlooker.schedule(market.config, Market.get_date(28), Market.get_date(34))
    assert next_plan.gains["plays"][0].as_py() == 10000 - 10 * 8 * 7 * 6
    assert any("catching up" in note for note in next_plan.notes)
