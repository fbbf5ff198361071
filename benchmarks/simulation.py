"""The coverage of the targeting report's intervals, on simulated networks, through its SQL.

    python -m benchmarks.simulation [--networks 50] [--portraits UTKFACE_DIRECTORY]

A network has 60 kiosk-days at three venues. Each venue has a random composition of ages and
genders, which is neither uniform within a decade nor like the labelled sample's, and each
kiosk-day perturbs it. Without `--portraits`, predictions are resampled from the bundled confusion
table. With it, the model is run on that data set at several face sizes, and is corrected with its
bundled table, which has never seen those faces.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import typer

from benchmarks.populations import (
    AGES,
    IS_FEMALE,
    Population,
    draw_faces,
    draw_strata,
    get_target_mask,
)
from benchmarks.timing import print_table
from onlooker.estimation.estimator import Estimator
from onlooker.estimation.face_sizes import CALIBRATION_SIZES_PX, DEFAULT_SIZE_CLASS, get_size_class
from onlooker.vision.weights import AGE_GENDER
from onlooker.warehouse.confusion import (
    CONFUSION_SUFFIX,
    read_sized_confusion_table,
    select_size_class,
)
from onlooker.warehouse.database import HISTORY_TABLES, connect_duckdb, get_dated_schema
from onlooker.warehouse.schemas import DATED, UNDATED
from onlooker.warehouse.sql_files import build_libraries_sql, compile_query
from onlooker.warehouse.targets import ALL_MINORS, Target

KIOSK_VENUES = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2, 2])
FIRST_DAY, DAY_COUNT, VISITS_PER_DAY, LABEL_COUNT = date(2026, 3, 2), 6, 150, 2500
TARGETS = [
    Target("female", 25, 54),
    Target("female", 20, 39),
    Target("male", 30, 59),
    Target("male", 18, 34),
    Target(None, 40, None),
    Target("female", 18, None),
]
# The age bias of each venue's cameras, in years. Its sign alternates between networks.
CAMERA_BIASES = {
    "unbiased": (0, 0, 0),
    "all by 2.5 years": (2.5, 2.5, 2.5),
    "one venue by 2.5 years": (2.5, 0, 0),
    "all by 5 years": (5, 5, 5),
    "by 1, 4 and -3 years": (1, 4, -3),
}
MIXED_SIZES_PX = (22, 30, 44, 90)
type Row = dict[str, object]


@dataclass(frozen=True)
class Scenario:
    """If `model_labels` is None, each network draws its own from `population`."""

    population: Population
    cameras: str = "unbiased"
    audited_visit_count: int = 0
    model_labels: pa.Table | None = None


def create_database(**tables: list[Row] | pa.Table) -> duckdb.DuckDBPyConnection:
    """Return the reports' views over these rows. Other tables are empty, and other columns null."""
    connection = connect_duckdb()
    for name in DATED | UNDATED:
        schema, rows = UNDATED.get(name) or get_dated_schema(name), tables.get(name, [])
        if isinstance(rows, pa.Table):
            table = pa.concat_tables([schema.empty_table(), rows], promote_options="permissive")
        else:
            table = pa.Table.from_pylist(rows, schema)
        connection.register(name, table)
    for view_name, table_name in HISTORY_TABLES.items():
        connection.execute(f"create temp view {view_name} as from {table_name}")
    connection.execute(build_libraries_sql())
    return connection


def draw_venue_composition(rng: np.random.Generator) -> np.ndarray:
    """Return a mixture of two Gaussians of age, and up to 15% of children."""
    composition = np.zeros(len(AGES))
    for _ in range(2):
        z_scores = (AGES - rng.uniform(22, 60)) / rng.uniform(7, 16)
        density = np.exp(-0.5 * z_scores**2) * (AGES > 12)
        female_fraction = rng.uniform(0.3, 0.7)
        gender_weights = np.where(IS_FEMALE, female_fraction, 1 - female_fraction)
        composition += density * gender_weights / density.sum()
    composition += rng.uniform(0, 0.15) * (AGES < 18) / 36
    return composition / composition.sum()


def generate_network(
    connection: duckdb.DuckDBPyConnection, scenario: Scenario, seed: int
) -> Iterator[tuple[str, Row]]:
    """Yield (table name, row) for one network. The table `truth` has a row per campaign."""
    rng, network_id, population = np.random.default_rng(seed), str(seed), scenario.population
    compositions = np.array([draw_venue_composition(rng) for _ in range(3)])
    day_venues = np.repeat(KIOSK_VENUES, DAY_COUNT)
    log_odds = rng.normal(0, 0.15, (len(day_venues), 2)) @ [(AGES - 40) / 15, IS_FEMALE - 0.5]
    visit_counts = rng.poisson(VISITS_PER_DAY * rng.lognormal(0, 0.3, len(day_venues)))
    day_weights = compositions[day_venues] * np.exp(log_odds)
    stratum_counts = rng.multinomial(visit_counts, day_weights / day_weights.sum(1, keepdims=True))
    # Each array from here on has one element per visit.
    kiosk_days = np.repeat(np.arange(len(day_venues)), visit_counts)
    strata = np.repeat(np.tile(np.arange(len(AGES)), len(day_venues)), stratum_counts.ravel())
    venues, faces = day_venues[kiosk_days], draw_faces(rng, strata)
    venue_biases = np.array(CAMERA_BIASES[scenario.cameras]) * (-1) ** seed
    bins = np.concatenate(
        [
            population.get_bins(bias)[faces[venues == venue]]
            for venue, bias in enumerate(venue_biases)
        ]
    )
    play_counts = rng.geometric(0.6, len(faces))

    label_faces = draw_faces(rng, draw_strata(rng, population.label_composition, LABEL_COUNT))
    audited_indices = rng.choice(len(faces), scenario.audited_visit_count)
    estimator = Estimator(
        connection,
        scenario.model_labels or population.build_labels(label_faces),
        population.build_labels(faces[audited_indices], venue_biases[venues[audited_indices]]),
    )
    for target in (*TARGETS, ALL_MINORS):
        yield "target_weights", {**estimator.build_row(target), "model": network_id}

    def aggregate_kiosk_days(impressions: np.ndarray) -> Iterator[Row]:
        starts = visit_counts.cumsum() - visit_counts
        bin_sums = np.add.reduceat(bins * impressions[:, None], starts)
        reached_counts = np.add.reduceat(impressions > 0, starts, dtype=int)
        for index in np.flatnonzero(reached_counts).tolist():
            yield {
                "kiosk_id": f"{network_id}/{index // DAY_COUNT}",
                "date": FIRST_DAY + timedelta(index % DAY_COUNT),
                "model": network_id,
                "impressions": round(bin_sums[index].sum()),
                "known_impressions": round(bin_sums[index].sum()),
                "cells": bin_sums[index],
                "known_visits": reached_counts[index],
                "observed_plays": 1.0,
            }

    yield from (("inventory_hourly", row) for row in aggregate_kiosk_days(play_counts))
    kiosk_ids = [f"{network_id}/{index}" for index in range(len(KIOSK_VENUES))]
    for kiosk_id, venue in zip(kiosk_ids, KIOSK_VENUES, strict=True):
        period = {"from_date": date.min, "to_date": date.max, "venue": f"{network_id}/{venue}"}
        yield "kiosk_periods", {**period, "kiosk_id": kiosk_id, "current_id": kiosk_id}
    airtime = rng.uniform(0.15, 0.35, len(day_venues))[kiosk_days]
    for target in (*TARGETS, ALL_MINORS):
        in_target = get_target_mask(target)[strata]
        rotation_share = np.average(in_target, weights=play_counts)
        lifts = np.where(in_target, 1.3, max(1 - 1.3 * rotation_share, 0) / (1 - rotation_share))
        plans = {
            "even": airtime,
            "one venue": airtime * (venues == 0),
            "index 130": airtime * lifts,
        }
        if target == ALL_MINORS:
            plans = {"minors": 0.5 * (venues == 0)}
        for plan, probabilities in plans.items():
            impressions = rng.binomial(play_counts, np.minimum(probabilities, 1))
            key: Row = {"campaign_id": f"{network_id}/{target.key}/{plan}"}
            share = np.average(in_target, weights=impressions)
            index = 100 if plan == "even" else 100 * share / rotation_share
            yield "campaigns", key | {"target": target.key}
            yield "flights", key | {"kiosks": kiosk_ids, "venues": []}
            yield from (("delivery_cells", key | row) for row in aggregate_kiosk_days(impressions))
            yield "truth", key | {"plan": plan, "true_share": share, "true_index": index}


SHARE_COVERAGE = "avg((true_share between share_low and share_high)::int)"
INDEX_COVERAGE = "avg((true_index between index_low and index_high)::int)"
IS_WRONG_VERDICT = (
    "verdict like 'better%' and true_index <= 100 or verdict like 'worse%' and true_index >= 100"
)
METRICS = {
    "Share coverage": f"{SHARE_COVERAGE} filter (plan <> 'minors')",
    "Minors coverage": f"{SHARE_COVERAGE} filter (plan = 'minors')",
    "Index coverage, even": f"{INDEX_COVERAGE} filter (plan = 'even')",
    "Index coverage, one venue": f"{INDEX_COVERAGE} filter (plan = 'one venue')",
    "Index coverage, 130": f"{INDEX_COVERAGE} filter (plan = 'index 130')",
    "Wrong verdicts": f"avg(({IS_WRONG_VERDICT})::int) filter (plan <> 'minors')",
    "Power at 130": "avg((verdict like 'better%')::int) filter (plan = 'index 130')",
    "Error": "100 * avg(abs(on_target_share - true_share))",
    "Raw error": "100 * avg(abs(on_target_share_raw - true_share))",
    "Half-width": "50 * avg(share_high - share_low)",
}


def simulate_scenario(scenario: Scenario, network_count: int) -> dict[str, float]:
    """Return `METRICS` for the targeting report over `network_count` networks."""
    tables = defaultdict(list)
    with connect_duckdb() as connection:
        for seed in range(network_count):
            for name, row in generate_network(connection, scenario, seed):
                tables[name].append(row)
    with create_database(**tables) as connection:
        report = connection.sql(compile_query("reports/targeting")).to_arrow_table()
        connection.register("report", report)
        connection.register("truth", pa.Table.from_pylist(tables["truth"]))
        sql = f"select {', '.join(METRICS.values())} from report join truth using (campaign_id)"
        return dict(zip(METRICS, connection.sql(sql).fetchall()[0], strict=True))


def list_resampled_scenarios() -> Iterator[tuple[str, Scenario]]:
    """Yield named scenarios whose predictions come from the bundled confusion table."""
    population = Population.from_confusion_table()
    for cameras in CAMERA_BIASES:
        yield f"cameras {cameras}", Scenario(population, cameras)
    for cameras, visit_count in (
        ("unbiased", 20),
        ("all by 5 years", 100),
        ("all by 5 years", 1000),
    ):
        yield (
            f"cameras {cameras}, {visit_count} audited",
            Scenario(population, cameras, visit_count),
        )


def list_portrait_scenarios(directory: Path, model: Path) -> Iterator[tuple[str, Scenario]]:
    """Yield named scenarios for each face size, with its own table and with the largest size's."""
    table = read_sized_confusion_table(model.with_suffix(CONFUSION_SUFFIX))
    for sizes_px in (*CALIBRATION_SIZES_PX.values(), MIXED_SIZES_PX):
        population = Population.from_portraits(directory, model, sizes_px)
        with connect_duckdb() as connection:
            sql = "select typical_face_px(size_px) from unnest(?) as sizes(size_px)"
            size_class = get_size_class(connection.execute(sql, [sizes_px]).fetchall()[0][0])
        name = f"{min(sizes_px)} to {max(sizes_px)} px"
        for table_class in dict.fromkeys((DEFAULT_SIZE_CLASS, size_class)):
            labels = select_size_class(table, table_class)
            yield f"{name}, table for {table_class} px", Scenario(population, model_labels=labels)
        yield f"{name}, 300 audited", Scenario(population, "unbiased", 300, labels)


def print_results(
    networks: int = 50, portraits: Path | None = None, model: Path = AGE_GENDER
) -> None:
    """Print a table of `METRICS` with a row per scenario."""
    scenarios = (
        list_portrait_scenarios(portraits, model) if portraits else list_resampled_scenarios()
    )
    print_table(
        " | ".join(["Scenario", *METRICS]),
        ((name, *simulate_scenario(scenario, networks).values()) for name, scenario in scenarios),
    )


if __name__ == "__main__":
    typer.run(print_results)
