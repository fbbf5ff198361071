"""Build the roll-ups that reports read. They hold no per-person row, so `expire` keeps them."""

import threading
from collections.abc import Iterable, Mapping
from functools import cache

import duckdb
import pyarrow as pa

from onlooker.warehouse.database import (
    connect_duckdb,
    get_dated_schema,
    translate_read_errors,
)
from onlooker.warehouse.schemas import ROLLUP_SCHEMAS
from onlooker.warehouse.sql_files import read_sql

SOURCE_TABLES = ("passers", "visits", "clips", "kiosk_hours", "plays", "exposures")

_connection_lock = threading.Lock()


def roll_up_dates(
    sources: Mapping[str, object], names: Iterable[str] = ROLLUP_SCHEMAS
) -> dict[str, pa.Table]:
    """Return the roll-ups `names` of `sources`, which are Arrow tables or datasets by table name.

    The sources and the results have a `date` column.
    """
    with _connection_lock, translate_read_errors():
        connection = _get_connection()
        # The rollback drops the sources and the temporary tables, which have per-person rows.
        connection.begin()
        try:
            for name in SOURCE_TABLES:
                connection.register(name, sources[name])
            for statement in _parse_sql("visit_steps") + _parse_sql("play_steps"):
                connection.execute(statement)
            results = {name: connection.sql(*_parse_sql(name)).to_arrow_table() for name in names}
        finally:
            connection.rollback()
    return {name: _cast_to_schema(name, rows) for name, rows in results.items()}


@cache
def _get_connection() -> duckdb.DuckDBPyConnection:
    """Return the process's connection. Opening one costs as much as rolling up a small date."""
    connection = connect_duckdb()
    # A task has one core.
    connection.execute("set threads = 1")
    return connection


@cache
def _parse_sql(name: str) -> list[duckdb.Statement]:
    return _get_connection().extract_statements(read_sql(f"rollups/{name}"))


def _cast_to_schema(name: str, rows: pa.Table) -> pa.Table:
    schema = get_dated_schema(name)
    return rows.select(schema.names).cast(schema)
