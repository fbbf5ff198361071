"""The dated tables of one warehouse snapshot, as lazy DuckDB views in the current schemas."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

from onlooker.storage.paths import StoragePath
from onlooker.warehouse.database import open_partitions, translate_read_errors
from onlooker.warehouse.migrations.format_1_reader import Format1Rollups
from onlooker.warehouse.schemas import DATED, PLANNED
from onlooker.warehouse.snapshot import Snapshot
from onlooker.warehouse.sql_files import build_view_sql

# A local partition file whose path DuckDB reads literally: it has no glob character, no byte that
# is invalid in UTF-8, and no Hive partition but the date.
PLAIN_PARTITION_PATH = re.compile(r"/[^=*?\[\\\ud800-\udfff]*/date=[\d-]{10}/[\w.-]+")
# The exact types that DuckDB's Parquet reader raises for a missing or damaged file.
FILE_ERROR_TYPES = (duckdb.Error, duckdb.IOException, duckdb.InvalidInputException)

_parquet_schemas: dict[str, str] = {}


class TableSources:
    """Registers tables by the snapshot's manifests, so an unqueried table need not be readable.

    DuckDB reads plain local files itself, which takes half the time. Arrow reads all the others.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._connection = connection
        self._converted = Format1Rollups(snapshot.warehouse, snapshot.manifests)
        self._opened_first, self._opened_last = date.max, date.min
        # The table and the files behind each view that DuckDB reads itself.
        self._native_views: dict[str, tuple[str, dict[date, StoragePath]]] = {}

    def register_table(self, view_name: str, table: str, first: date, last: date) -> None:
        """Define `view_name` as the rows of `table` from `first` to `last`, with a `date`."""
        converted_rows: list[pa.Table] = []
        if table in PLANNED:
            files = self.snapshot.warehouse.list_table_files(table)
            files = {day: files[day] for day in files if first <= day <= last}
        else:
            self._opened_first = min(self._opened_first, first)
            self._opened_last = max(self._opened_last, last)
            days = [day for day in self.snapshot.manifests if first <= day <= last]
            paths = {day: self.snapshot.get_table_path(table, day) for day in days}
            files = {day: path for day, path in paths.items() if path}
            converted_rows = self._converted.read(table, days)
        if files and not converted_rows and all(map(_is_plain_partition, files.values())):
            self._create_native_view(view_name, table, files)
            return
        dataset = open_partitions(table, files)
        if converted_rows:
            dataset = ds.dataset([dataset, ds.dataset(converted_rows)])
        self.register_arrow(view_name, dataset)

    def run_reader[Result](self, reader: Callable[[], Result]) -> Result:
        """Return `reader()`, which queries the views. Raises `StorageError` for an unreadable file.

        DuckDB's errors do not tell a damaged file from an invalid query, and Arrow's do. So after
        an error that may be either, `reader` runs again with every file read through Arrow.
        """
        try:
            with translate_read_errors():
                return reader()
        except duckdb.Error as error:
            if type(error) in FILE_ERROR_TYPES and self._native_views:
                for view_name, (table, files) in list(self._native_views.items()):
                    self.register_arrow(view_name, open_partitions(table, files))
                with suppress(duckdb.Error), translate_read_errors():
                    return reader()
            raise

    def is_current(self) -> bool:
        """Return whether no commit has changed an opened date since the snapshot was taken."""
        return self.snapshot.is_current(self._opened_first, self._opened_last)

    def register_arrow(self, view_name: str, rows: ds.Dataset | pa.Table) -> None:
        """Define `view_name` as `rows`, replacing any view of that name."""
        if self._native_views.pop(view_name, None):
            self._connection.execute(f"drop view {view_name}")
        self._connection.register(view_name, rows)

    def _create_native_view(
        self, view_name: str, table: str, files: dict[date, StoragePath]
    ) -> None:
        paths = [file.path for file in files.values()]
        self._connection.execute(f"set variable {view_name}_files = ?", [paths])
        query = (
            f"from read_parquet(getvariable('{view_name}_files'), hive_types = {{'date': date}}, "
            f"schema = {self._get_parquet_schema(table)})"
        )
        self._connection.execute(build_view_sql(view_name, query))
        self._native_views[view_name] = table, files

    def _get_parquet_schema(self, table: str) -> str:
        """Return the `schema` option for `table`, with which a column that a file lacks is null."""
        if table not in _parquet_schemas:
            columns = self._connection.from_arrow((DATED | PLANNED)[table].empty_table())
            entries = (
                f"'{name}': {{name: '{name}', type: '{sql_type}', default_value: null}}"
                for name, sql_type in zip(columns.columns, columns.types, strict=True)
            )
            _parquet_schemas[table] = f"map {{{', '.join(entries)}}}"
        return _parquet_schemas[table]


def _is_plain_partition(file: StoragePath) -> bool:
    return file.is_local and PLAIN_PARTITION_PATH.fullmatch(file.path) is not None
