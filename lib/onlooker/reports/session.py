"""A DuckDB session over one snapshot of a site's warehouse, with the reports' filters."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from onlooker.core.errors import InputError, StorageError
from onlooker.dimensions.site import Site
from onlooker.estimation.tables import build_estimation_tables
from onlooker.reports.catalogue import validate_report_request
from onlooker.reports.filters import Filters, set_filter_variables
from onlooker.reports.lookback import Lookback, get_lookback_start, get_rate_history_range
from onlooker.reports.sources import TableSources
from onlooker.warehouse.closings import KIOSK_CLOSING_TABLES, read_closing_tables
from onlooker.warehouse.database import HISTORY_TABLES, connect_duckdb
from onlooker.warehouse.dimension_tables import build_undated_tables
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.schemas import DATED, PER_PERSON_TABLES, PLANNED
from onlooker.warehouse.snapshot import Snapshot
from onlooker.warehouse.sql_files import (
    build_libraries_sql,
    build_report_views_sql,
    compile_query,
)
from onlooker.warehouse.targets import Target

__all__ = ["Filters", "NoDataError", "Session", "open_session", "read_snapshot"]

MAX_READ_ATTEMPTS = 4
# DuckDB's row estimates for these queries are often far off. Without the first optimizer, it always
# builds a hash table on a join's right side. The others double the time to plan a long report, and
# improve none of them.
DISABLED_OPTIMIZERS = (
    "build_side_probe_side",
    "projection_pullup",
    "projection_placement",
    "common_subplan",
    "self_join_aggregate",
    "aggregate_reuse",
    "partial_aggregate_pushdown",
    "late_materialization",
    "compressed_materialization",
    "duplicate_groups",
)
REQUIRED_ESTIMATES_QUERY = """
    select
        bool_or(played_s - observed_play_s > 0.001) as needs_rates,
        needs_rates and exists (from kiosk_periods where not has_camera) as needs_shares
    from inventory_hourly"""
# Replaces a macro of the rate model with one that has the same columns and no rows.
EMPTY_ESTIMATES_SQL = """
    create or replace temp macro {macro}(source) as table
    select * exclude (closing_id) from {table} limit 0"""


class NoDataError(InputError):
    """The warehouse holds none of the requested dates."""


@dataclass
class Session:
    """Runs queries and reports. `dates` are the requested dates that the warehouse holds."""

    dates: list[date]
    _connection: duckdb.DuckDBPyConnection
    _site: Site
    _sources: TableSources
    _date_range: tuple[date, date]
    _extra_targets: list[Target] = field(default_factory=list)
    _are_estimates_prepared: bool = False

    def run_query(self, sql: str, parameters: object = None) -> pa.Table:
        """Return the result of `sql`, which is an empty table if the statement has none."""

        def fetch_result() -> pa.Table:
            self._prepare_estimates()
            relation = self._connection.sql(sql, params=parameters)
            return pa.table({}) if relation is None else relation.to_arrow_table()

        try:
            return self._sources.run_reader(fetch_result)
        except duckdb.Error as error:
            raise InputError(str(error)) from error

    def register_table(self, name: str, table: pa.Table) -> None:
        """Make `table` available to later queries as `name`."""
        self._sources.register_arrow(name, table)

    def add_target(self, gender: str | None, age_min: int, age_max: int | None) -> str:
        """Add a target that no campaign has to `target_weights`, and return its key there."""
        target = Target(gender, age_min, age_max)
        self._extra_targets.append(target)
        tables = build_estimation_tables(
            self._site, self._sources.snapshot.manifests, self._extra_targets
        )
        _register_weights(self._connection, tables["target_weights"])
        return target.key

    def add_report_views(self) -> None:
        """Define the view `report_NAME` for each report."""
        self._connection.execute(build_report_views_sql())

    def run_report(self, name: str, by: Sequence[str] = ()) -> pa.Table:
        """Return the rows of the report `name`, split by each of `by`."""
        validate_report_request(name, by)
        self._connection.execute("set variable split_by = ?", [list(by) or None])
        # A relation binds its query twice, and a long report takes about 0.3 s to bind.
        query = compile_query(f"reports/{name}")
        return self.run_query(
            f"create or replace temp table last_report as {query};\nfrom last_report"
        )

    def _prepare_estimates(self) -> None:
        """Give the rate model its history if any play was unobserved, and otherwise disable it.

        DuckDB takes about half a second to plan each part of the model, even for no rows.
        """
        if self._are_estimates_prepared:
            return
        [(needs_rates, needs_shares)] = self._connection.execute(
            REQUIRED_ESTIMATES_QUERY
        ).fetchall()
        for is_needed, macro, table in (
            (needs_rates, "estimate_hourly_rates", "closed_rates"),
            (needs_shares, "estimate_modelled_shares", "closed_shares"),
        ):
            if not is_needed:
                self._connection.execute(EMPTY_ESTIMATES_SQL.format(macro=macro, table=table))
        if needs_rates:
            history_range = get_rate_history_range(*self._date_range)
            for alias, name in HISTORY_TABLES.items():
                self._sources.register_table(alias, name, *history_range)
        self._are_estimates_prepared = True


@contextmanager
def open_session(site: Site, filters: Filters, lookback: Lookback = 0) -> Iterator[Session]:
    """Yield a session over the dates of `filters` and those that `lookback` adds before them.

    The sheets are read as they are now, so an edit applies without another run. Raises
    `NoDataError` if no requested date is stored. Prefer `read_snapshot`, which detects commits.
    """
    with connect_duckdb() as connection:
        sources = TableSources(connection, Snapshot(Warehouse(site.warehouse)))
        yield _create_session(connection, site, sources, filters, lookback)


def read_snapshot[Result](
    site: Site, filters: Filters, callback: Callable[[Session], Result], lookback: Lookback = 0
) -> Result:
    """Return `callback(session)`, computed from one version of each date.

    Files are not locked, so a read that overlaps a commit may fail or mix two versions. Such a
    read is repeated, up to `MAX_READ_ATTEMPTS` times in all.
    """
    warehouse = Warehouse(site.warehouse)
    file_versions = _list_remote_file_versions(warehouse, filters)
    for attempt in range(MAX_READ_ATTEMPTS):
        with connect_duckdb() as connection:
            sources, read_error = TableSources(connection, Snapshot(warehouse)), None
            try:
                result = callback(_create_session(connection, site, sources, filters, lookback))
            except StorageError as error:
                read_error = error
        previous_versions = file_versions
        file_versions = _list_remote_file_versions(warehouse, filters)
        if file_versions != previous_versions or not sources.is_current():
            continue
        if read_error is None:
            return result
        if attempt > 0:
            raise _add_repair_hint(read_error) from read_error
    raise StorageError(
        f"The warehouse {site.warehouse} kept changing during {MAX_READ_ATTEMPTS} attempts to "
        "read it. Try again."
    )


def _create_session(
    connection: duckdb.DuckDBPyConnection,
    site: Site,
    sources: TableSources,
    filters: Filters,
    lookback: Lookback,
) -> Session:
    manifests = sources.snapshot.manifests
    first = filters.first or min(manifests, default=date.max)
    last = filters.last or max(manifests, default=date.min)
    dates = sorted(day for day in manifests if first <= day <= last)
    _disable_optimizers(connection)
    undated_tables = build_undated_tables(site, manifests) | build_estimation_tables(
        site, manifests
    )
    weights = undated_tables.pop("target_weights")
    for name, table in undated_tables.items():
        _store_table(connection, name, table)
    _register_weights(connection, weights)
    closed_dates = undated_tables["closed_dates"]
    if not dates:
        # An unknown name in a filter is the more useful error, so check the filters first.
        _prepare_views(connection, sources, closed_dates, filters, date.min, date.min)
        sources.register_table("kiosk_hours", "kiosk_hours", date.min, date.max)
        sources.run_reader(partial(set_filter_variables, connection, filters))
        raise NoDataError(_describe_stored_dates(site, sorted(manifests)))
    start = max(get_lookback_start(connection, first, last, lookback), min(*manifests, first))
    connection.execute("set variable date_from = ?", [first])
    connection.execute("set variable date_to = ?", [last])
    connection.execute("set variable last_date = ?", [dates[-1]])
    connection.execute("set variable currency = ?", [site.config.currency])
    _prepare_views(connection, sources, closed_dates, filters, start, last)
    sources.run_reader(partial(set_filter_variables, connection, filters))
    return Session(dates, connection, site, sources, (start, last))


def _disable_optimizers(connection: duckdb.DuckDBPyConnection) -> None:
    """Disable those of `DISABLED_OPTIMIZERS` that this release of DuckDB has."""
    rows = connection.execute("select name from duckdb_optimizers()").fetchall()
    names = [name for (name,) in rows if name in DISABLED_OPTIMIZERS]
    connection.execute("set disabled_optimizers = ?", [",".join(names)])


def _store_table(connection: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    """Copy `table` into the temporary table `name`.

    DuckDB cannot inline a CTE that scans an Arrow table, and has no statistics for one.
    """
    connection.register("arrow_rows", table)
    connection.execute(f"create or replace temp table {name} as from arrow_rows")
    connection.unregister("arrow_rows")


def _register_weights(connection: duckdb.DuckDBPyConnection, weights: pa.Table) -> None:
    """Define `target_weights` as the current `weights` plus those of each closing."""
    _store_table(connection, "current_weights", weights)
    query = compile_query("closing/target_weights")
    connection.execute(f"create or replace temp table target_weights as {query}")


def _prepare_views(
    connection: duckdb.DuckDBPyConnection,
    sources: TableSources,
    closed_dates: pa.Table,
    filters: Filters,
    start: date,
    last: date,
) -> None:
    """Register the dated tables from `start` to `last`, and define the shared views."""
    for name in DATED:
        sources.register_table(name, name, start, last)
    for alias, name in HISTORY_TABLES.items():
        sources.register_table(alias, name, start, last)
    closed_dates = closed_dates.filter((pc.field("date") >= start) & (pc.field("date") <= last))
    warehouse = sources.snapshot.warehouse
    for name, table in read_closing_tables(warehouse, KIOSK_CLOSING_TABLES, closed_dates).items():
        _store_table(connection, name, table)
    # Plans may lie outside the measured dates, so only an explicit filter limits them.
    planned_range = start if filters.first else date.min, filters.last or date.max
    for name in PLANNED:
        sources.register_table(name, name, *planned_range)
    connection.execute(build_libraries_sql())


def _describe_stored_dates(site: Site, dates: Sequence[date]) -> str:
    if not dates:
        return f"The warehouse {site.warehouse} is empty. Fill it with `onlooker run`."
    return f"The warehouse has none of these dates, only {dates[0]} to {dates[-1]}."


def _list_remote_file_versions(warehouse: Warehouse, filters: Filters) -> list[object]:
    """Return the path, size and mtime of each aggregate file on an object store, else nothing.

    Ranged reads there pin no version, and a sync tool can replace a file without a commit.
    """
    if warehouse.root.is_local:
        return []
    first, last = str(filters.first or date.min), str(filters.last or date.max)
    return [
        (info.path, info.size, info.mtime_ns)
        for name in DATED
        if name not in PER_PERSON_TABLES
        for file, info in (warehouse.root / name).list_files(recursive=True)
        if (day := re.search(r"\d{4}-\d\d-\d\d", file.relative_path)) and first <= day[0] <= last
    ]


def _add_repair_hint(error: StorageError) -> StorageError:
    partition = re.search(r"(\w+)/date=(\d{4}-\d\d-\d\d)", str(error))
    if not partition:
        return error
    table, day = partition.groups()
    return StorageError(
        f"The table `{table}` cannot be read for {day}. If you have permission to read it, it is "
        f"missing or damaged: run `onlooker run --date {day}`. ({error})"
    )
