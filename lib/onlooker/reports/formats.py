"""Write an Arrow table as CSV, JSON, xlsx or aligned text. No format interprets users' text."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, BinaryIO, TextIO

import pyarrow as pa
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from onlooker.core.errors import InputError

MAX_TERMINAL_ROWS = 200
# A table that is too wide for the terminal is transposed if it has at most this many rows.
MAX_TRANSPOSED_ROWS = 5
COLUMN_SEPARATOR = "   "
MAX_XLSX_ROWS, MAX_XLSX_CELL_LENGTH = 1_048_575, 32_767
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# The column types of which each distinct value is formatted only once.
REPEATING_TYPES = {pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.date32()}
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _to_json_value(value: Any) -> Any:
    """Return `value` as a type that JSON can represent."""
    match value:
        case datetime() | date():
            return value.isoformat()
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case float() if not math.isfinite(value):
            return None
        case list() | tuple():
            return [_to_json_value(item) for item in value]
        case dict():
            return {key: _to_json_value(item) for key, item in value.items()}
        case str() | int() | float() | None:
            return value
    return str(value)


def _iter_rows(
    table: pa.Table, format_cell: Callable[[Any], Any] = lambda value: value
) -> Iterator[tuple[Any, ...]]:
    """Yield each row of `table`, with `format_cell` applied to each cell's JSON value."""

    def format_column(column: pa.Array) -> Iterable[Any]:
        if column.type not in REPEATING_TYPES:
            return (format_cell(_to_json_value(value)) for value in column.to_pylist())
        encoded = column.dictionary_encode(null_encoding="encode")
        cells = [format_cell(_to_json_value(value)) for value in encoded.dictionary.to_pylist()]
        return map(cells.__getitem__, encoded.indices.to_numpy().tolist())

    for batch in table.to_batches(50_000):
        yield from zip(*map(format_column, batch), strict=True)


def write_json(table: pa.Table, stream: TextIO) -> None:
    """Write `table` to `stream` as an array of objects, one to a line."""
    stream.write("[")
    for index, row in enumerate(_iter_rows(table)):
        stream.write(",\n" if index else "\n")
        record = dict(zip(table.column_names, row, strict=True))
        stream.write(json.dumps(record, ensure_ascii=False))
    stream.write("\n]\n")


def escape_formula(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet would evaluate it."""
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_PREFIXES) else text


def write_csv(table: pa.Table, stream: TextIO) -> None:
    """Write `table` to `stream` with a header row. Lists and structs are written as JSON."""

    def format_cell(value: Any) -> Any:
        if isinstance(value, str):
            return escape_formula(value)
        return json.dumps(value) if isinstance(value, list | dict) else value

    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(format_cell, table.column_names))
    writer.writerows(_iter_rows(table, format_cell))


def write_xlsx(table: pa.Table, stream: BinaryIO) -> None:
    """Write `table` to `stream` as one worksheet. Excel has no time zones, so times are in UTC."""
    from xlsxwriter import Workbook

    if len(table) > MAX_XLSX_ROWS:
        raise InputError(
            f"The result has {len(table):,} rows, and a worksheet holds at most "
            f"{MAX_XLSX_ROWS:,}. Add a filter, or use --format csv."
        )
    # Per-visit rows must not be written to a temporary file.
    with Workbook(stream, {"in_memory": True}) as workbook:
        sheet, header_format = workbook.add_worksheet(), workbook.add_format({"bold": True})
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        time_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for column_index, name in enumerate(table.column_names):
            sheet.write_string(0, column_index, name, header_format)
            width = len(name) + 2
            for row_index, value in enumerate(table.column(column_index).to_pylist(), 1):
                position = row_index, column_index
                match value if isinstance(value, date) else _to_json_value(value):
                    case None:
                        continue
                    case datetime():
                        utc_time = value.astimezone(UTC) if value.tzinfo else value
                        sheet.write_datetime(*position, utc_time.replace(tzinfo=None), time_format)
                    case date():
                        sheet.write_datetime(*position, value, date_format)
                    case bool() | int() | float() as number:
                        sheet.write(*position, number)
                    case content:
                        text = content if isinstance(content, str) else json.dumps(content)
                        if len(text) > MAX_XLSX_CELL_LENGTH:
                            raise InputError(
                                f"`{name}` in row {row_index} exceeds a cell's limit of "
                                f"{MAX_XLSX_CELL_LENGTH:,} characters. Use --format csv."
                            )
                        sheet.write_string(*position, text)
                width = max(width, len(str(value)))
            sheet.set_column(column_index, column_index, min(width + 2, 60))
        if table.num_columns:
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(table), table.num_columns - 1)


def write_table(table: pa.Table, stream: TextIO) -> None:
    """Write `table` to `stream` as aligned text.

    A terminal gets the first `MAX_TERMINAL_ROWS`, fitted to its width. A pipe gets every row.
    """
    if not stream.isatty():
        _write_aligned(_format_rows(table), _get_right_alignment(table), stream)
        return
    _write_fitted(_format_rows(table[:MAX_TERMINAL_ROWS]), _get_right_alignment(table), stream)
    if len(table) > MAX_TERMINAL_ROWS:
        stream.write(
            f"The first {MAX_TERMINAL_ROWS} of {len(table):,} rows. --format csv gives them all.\n"
        )


def fits_terminal(table: pa.Table, stream: TextIO) -> bool:
    """Return whether the rows of `table` that a terminal would show fit the width of `stream`."""
    return _get_line_width(_format_rows(table[:MAX_TERMINAL_ROWS])) <= Console(file=stream).width


def _format_text(value: Any) -> str:
    if value is None:
        return ""
    return CONTROL_CHARACTERS.sub(" ", f"{value:.10g}" if isinstance(value, float) else str(value))


def _format_rows(table: pa.Table) -> list[Sequence[str]]:
    """Return the header and the rows of `table` as text."""
    return [list(map(_format_text, table.column_names)), *_iter_rows(table, _format_text)]


def _get_right_alignment(table: pa.Table) -> list[bool]:
    numeric_tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return [any(test(data_type) for test in numeric_tests) for data_type in table.schema.types]


def _get_column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, set(column))) for column in zip(*rows, strict=True)]


def _get_line_width(rows: Sequence[Sequence[str]]) -> int:
    return sum(width + len(COLUMN_SEPARATOR) for width in _get_column_widths(rows))


def _write_aligned(rows: list[Sequence[str]], right_aligned: list[bool], stream: TextIO) -> None:
    """Pad the cells directly, since Rich takes minutes to lay out a large network's rows."""

    def pad_column(column: Sequence[str], is_right_aligned: bool) -> Iterator[str]:
        widths = {text: cell_len(text) for text in set(column)}
        max_width, padded_cells = max(widths.values()), {}
        for text, width in widths.items():
            padding = " " * (max_width - width)
            padded_cells[text] = padding + text if is_right_aligned else text + padding
        return map(padded_cells.__getitem__, column)

    columns = map(pad_column, zip(*rows, strict=True), right_aligned, strict=True)
    header, *lines = [*map(COLUMN_SEPARATOR.join, zip(*columns, strict=True))] or [""]
    stream.writelines(f"{line.rstrip()}\n" for line in (header, "─" * cell_len(header), *lines))


def _write_fitted(rows: list[Sequence[str]], right_aligned: list[bool], stream: TextIO) -> None:
    """Wrap the cells to the terminal's width, or transpose a few rows that exceed it."""
    console, grid = (
        Console(file=stream),
        Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False),
    )
    if _get_line_width(rows) > console.width and 0 < len(rows) - 1 <= MAX_TRANSPOSED_ROWS:
        rows, right_aligned = list(map(list, zip(*rows, strict=True))), [False] * len(rows)
    for name, is_right_aligned in zip(rows[0], right_aligned, strict=True):
        grid.add_column(
            Text(name), justify="right" if is_right_aligned else "left", overflow="fold"
        )
    for row in rows[1:]:
        grid.add_row(*map(Text, row))
    console.print(grid)


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}
