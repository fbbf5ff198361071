"""DuckDB over a warehouse's files, which are read through pyarrow so that it needs no extension."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

from onlooker.core.errors import StorageError
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.closings import KIOSK_CLOSING_TABLES, has_closings
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.schemas import DATED, PLANNED, ROLLUP_SCHEMAS, UNDATED
from onlooker.warehouse.sql_files import (
    build_libraries_sql,
    build_macros_sql,
    build_report_views_sql,
    build_view_sql,
    compile_query,
)

# Aliases under which estimates read dates outside the requested range, and the table behind each.
HISTORY_TABLES = {"inventory_history": "inventory_hourly", "kiosk_hours_history": "kiosk_hours"}
# DuckDB's message contains this when an Arrow scan has raised an exception.
ARROW_SCAN_ERROR_MARKER = "reading the stream registered as"


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    """Return an in-memory database in UTC that has the macros and never downloads an extension."""
    settings = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    connection = duckdb.connect(config={**settings, "temp_directory": ""})
    connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
    # DuckDB estimates one row for every Arrow table, and would run ASOF joins as nested loops.
    connection.execute("set asof_loop_join_threshold = 0")
    connection.execute(build_macros_sql())
    return connection


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Raise `StorageError` if a query in the block fails because a file cannot be read."""
    try:
        yield
    except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
        if isinstance(error, duckdb.Error) and ARROW_SCAN_ERROR_MARKER not in str(error):
            raise
        raise StorageError(str(error).partition(" failed: ")[2] or str(error)) from error


def get_dated_schema(table: str) -> pa.Schema:
    """Return the schema of a partitioned `table`, with its partition column `date` appended."""
    return (DATED | PLANNED)[table].append(pa.field("date", pa.date32()))


def open_partitions(table: str, files: Mapping[date, StoragePath]) -> ds.Dataset:
    """Return a lazy dataset of `table` over `files`, one per date, with the column `date`.

    No file is opened until a query needs it. A column that a file lacks reads as null.
    """
    if not files:
        return ds.dataset(get_dated_schema(table).empty_table())
    return ds.FileSystemDataset.from_paths(
        [file.path for file in files.values()],
        get_dated_schema(table),
        ds.ParquetFileFormat(),
        next(iter(files.values())).filesystem,
        [ds.field("date") == day for day in files],
    )


def build_shell_script(warehouse: Warehouse) -> str:
    """Return an init script for a stock DuckDB shell, with a view of each table and report.

    Views are bound only when read, so the script loads for a user who may not read every table.
    """
    root_literal = glob.escape(str(warehouse.root)).replace("'", "''")
    statements = [
        "-- Written by Onlooker. Load it with: duckdb -init onlooker.sql",
        f"set variable warehouse = coalesce(getvariable('warehouse'), '{root_literal}');",
    ]
    for name in DATED | PLANNED | UNDATED:
        query = _build_scan_query(name)
        if name in PLANNED and not warehouse.list_table_files(name):
            query = _build_empty_query(get_dated_schema(name))
        elif name in KIOSK_CLOSING_TABLES and not has_closings(warehouse):
            query = _build_empty_query(UNDATED[name])
        elif name in ROLLUP_SCHEMAS:
            # The files of older dates may lack a column that a later release added.
            query = f"{_build_empty_query(get_dated_schema(name))}\nunion all by name {query}"
        if name == "target_weights":
            statements.append(build_view_sql("current_weights", query))
            query = compile_query("closing/target_weights")
        statements.append(build_view_sql(name, query))
    statements += [build_view_sql(alias, f"from {name}") for alias, name in HISTORY_TABLES.items()]
    return "\n".join(
        [*statements, "", build_macros_sql(), build_libraries_sql(), build_report_views_sql()]
    )


def _build_scan_query(table: str) -> str:
    """Return a query that reads `table` below the path in the variable `warehouse`."""
    if table in KIOSK_CLOSING_TABLES:
        files = f"getvariable('warehouse') || '/_state/closings/*/{table}.parquet'"
        return f"from read_parquet({files}) semi join closed_dates using (closing_id, date)"
    if table in UNDATED:
        return f"from read_parquet(getvariable('warehouse') || '/{table}/*.parquet')"
    options = "union_by_name = true, hive_types = {'date': date}"
    return f"from read_parquet(getvariable('warehouse') || '/{table}/*/*.parquet', {options})"


def _build_empty_query(schema: pa.Schema) -> str:
    """Return a query that has the columns of `schema` and no rows."""
    with duckdb.connect() as connection:
        sql_types = connection.from_arrow(schema.empty_table()).types
    null_columns = (
        f'null::{sql_type} as "{name}"'
        for name, sql_type in zip(schema.names, sql_types, strict=True)
    )
    return f"select {', '.join(null_columns)} where false"
