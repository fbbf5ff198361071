"""The reader of tables as users save them: CSV, gzipped CSV, Excel or Parquet."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from onlooker.storage.paths import StoragePath
from onlooker.tabular.layout import (
    MAX_HEADER_ROW,
    Header,
    NoHeaderError,
    SheetLayout,
    describe_missing_header,
    find_header,
    normalize_word,
    validate_header,
)
from onlooker.tabular.rows import (
    DELIMITERS,
    MAX_ROW_COUNT,
    Row,
    UnclosedQuoteRow,
    check_byte_count,
    check_row_count,
    read_contents,
    split_rows,
    translate_read_errors,
    validate_text,
)
from onlooker.tabular.table import ROW_IDS_PER_TAB, Sheet
from onlooker.tabular.workbook import ColumnSpanCopy, MergedCopy, RowSpanCopy, Tab, read_tabs

__all__ = ["NoHeaderError", "Sheet", "SheetLayout", "normalize_word", "read_sheet", "read_sheets"]

logger = logging.getLogger(__name__)

BATCH_ROWS = 50_000
TOTAL_WORDS = {"total", "totals", "grandtotal"}
FORMULA_ERRORS = "#N/A #REF! #DIV/0! #VALUE! #NAME? #NUM! #NULL! #SPILL! #CALC!".split()
UNCLOSED_QUOTE = "a quotation mark is never closed."
TOO_MANY_CELLS = "this has more cells than the header. Put quotes around text with a separator."


class _TabMatch(NamedTuple):
    tab: Tab
    header: Header


def read_sheet(file: StoragePath, layout: SheetLayout, lenient: bool = False) -> Sheet:
    """Read the table in `file` that has the required headers of `layout`.

    The rows of all matching visible tabs of a workbook are concatenated. An invalid row raises
    InputError, or is recorded in `Sheet.rejects` if `lenient`. Raises NoHeaderError if nothing
    matches.
    """
    (sheet,) = read_sheets(file, read_contents(file), [layout], lenient)
    return sheet


def read_sheets(
    file: StoragePath,
    data: bytes,
    layouts: Sequence[SheetLayout],
    lenient: bool = False,
    max_rows: int = MAX_ROW_COUNT,
) -> list[Sheet]:
    """Like `read_sheet`, but read `data`, the contents of `file`, by the first matching layout.

    A workbook whose tabs have different layouts gives a sheet for each. Reading a file or a tab
    stops after `max_rows`.
    """
    template = Sheet(file, layouts[-1], pa.table({}), np.zeros(0, int), {} if lenient else None)
    name = file.name.lower()
    with translate_read_errors(file):
        if name.endswith(".parquet"):
            return [_read_parquet(template, data, layouts, max_rows)]
        if name.endswith(".xlsx"):
            return _read_workbook(template, data, layouts, max_rows)
        return [_read_delimited_text(template, data, layouts, max_rows)]


def _read_delimited_text(
    template: Sheet, data: bytes, layouts: Sequence[SheetLayout], max_rows: int
) -> Sheet:
    validate_text(template.file, data)
    examined_rows: list[Row] = []
    for delimiter in DELIMITERS:
        rows = split_rows(data, delimiter)
        top_rows = list(islice(rows, MAX_HEADER_ROW))
        if header := find_header(layouts, top_rows):
            validate_header(str(template.file), header)
            body = chain(top_rows[header.body_offset :], rows)
            template = replace(template, has_decimal_points=delimiter == ",")
            sheet = _build_sheet(
                template, header, enumerate(body, header.body_offset + 1), max_rows
            )
            for column in sheet.table.column_names:
                # Two unbalanced quotation marks turn the rows between them into one cell.
                has_rows = pc.match_substring_regex(sheet[column], r"(?s)[,;\t|].*\n.*[,;\t|]")
                sheet.strict.reject_rows(has_rows, UNCLOSED_QUOTE)
            return sheet
        examined_rows += top_rows
    raise NoHeaderError(f"{template.file} {describe_missing_header(layouts[-1], examined_rows)}")


def _read_workbook(
    template: Sheet, data: bytes, layouts: Sequence[SheetLayout], max_rows: int
) -> list[Sheet]:
    file = template.file
    matches, skipped_tabs = _select_tabs(file, list(read_tabs(file, data)), layouts)
    tab_names = tuple(tab.name for tab, _ in matches)
    template = replace(template, tabs=tab_names, skipped_tabs=tuple(skipped_tabs))
    sheets_by_layout: dict[int, list[Sheet]] = {}
    for tab_index, (tab, header) in enumerate(matches):
        validate_header(f"{file}, tab `{tab.name}`", header)
        first_row_id = tab_index * ROW_IDS_PER_TAB + header.body_offset + 1
        body = dict(enumerate(tab.rows[header.body_offset :], first_row_id))
        sheet = _build_sheet(template, header, _skip_decorative_rows(header, body), max_rows)
        _reject_merged_amounts(sheet, header, body)
        sheets_by_layout.setdefault(layouts.index(header.layout), []).append(sheet)
    return [_concatenate_sheets(sheets) for sheets in sheets_by_layout.values()]


def _select_tabs(
    file: StoragePath, tabs: list[Tab], layouts: Sequence[SheetLayout]
) -> tuple[list[_TabMatch], list[str]]:
    """Return the tabs to read, and a description of each other tab that is hidden or has cells."""
    matches, skipped_tabs = [], []
    for tab in tabs:
        if header := find_header(layouts, tab.rows[:MAX_HEADER_ROW]):
            matches.append(_TabMatch(tab, header))
        elif tab.is_hidden:
            skipped_tabs.append(f"{tab.name} (hidden)")
        elif tab.rows:
            skipped_tabs.append(f"{tab.name} (no matching header)")
    if not matches:
        top_rows = [row for tab in tabs for row in tab.rows[:MAX_HEADER_ROW]]
        message = f"{file} {describe_missing_header(layouts[-1], top_rows)}"
        if hidden_names := [tab.name for tab in tabs if tab.is_hidden]:
            message += f" Hidden tabs are not read: {', '.join(hidden_names)}."
        raise NoHeaderError(message)
    headers = [header for _, header in matches]
    best_header = max(headers, key=lambda header: len(header.layout.match_columns(header.cells)))
    selected_matches = []
    for match in matches:
        if _is_other_table(match.header, best_header):
            skipped_tabs.append(f"{match.tab.name} (another kind of table)")
            logger.info("%s: skipped the tab %s, which has other columns", file, match.tab.name)
        else:
            selected_matches.append(match)
    return selected_matches, skipped_tabs


def _is_other_table(header: Header, best: Header) -> bool:
    """Return True if a tab shares only the key columns with `best`, as a log does with a sheet."""
    layout = header.layout
    column_count = len(layout.match_columns(header.cells))
    best_words = set(map(normalize_word, best.cells))
    unused_words = set(map(normalize_word, layout.list_unused_headers(header.cells)))
    return (
        column_count == len(layout.required)
        and column_count < len(best.layout.match_columns(best.cells))
        and len(unused_words - best_words) >= column_count
    )


def _skip_decorative_rows(header: Header, body: dict[int, Row]) -> Iterator[tuple[int, Row]]:
    """Skip section headings, and rows that only continue the merged cells of the row above."""
    indices = header.layout.match_columns(header.cells).values()
    for row_id, row in body.items():
        originals = [cell for cell in row if cell and not isinstance(cell, MergedCopy)]
        is_heading = len(originals) == 1 and any(
            isinstance(row[index], ColumnSpanCopy) and row[index] == originals[0]
            for index in indices
        )
        if originals and not is_heading:
            yield row_id, row


def _reject_merged_amounts(sheet: Sheet, header: Header, body: dict[int, Row]) -> None:
    indices = header.layout.match_columns(header.cells)
    problem = (
        "is merged with the cell above, so it could be the rows' total or the amount of each. "
        "Unmerge the cells, and give each row its own amount."
    )
    for column in filter(indices.__contains__, header.layout.additive_columns):
        cells = (body[row_id][indices[column]] for row_id in sheet.row_ids.tolist())
        is_merged = np.array([isinstance(cell, RowSpanCopy) for cell in cells], bool)
        sheet.reject_rows(is_merged, problem, column)


def _concatenate_sheets(sheets: list[Sheet]) -> Sheet:
    ignored_columns = chain.from_iterable(sheet.ignored_columns for sheet in sheets)
    return replace(
        sheets[0],
        table=pa.concat_tables([sheet.table for sheet in sheets], promote_options="default"),
        row_ids=np.concatenate([sheet.row_ids for sheet in sheets]),
        ignored_columns=tuple(dict.fromkeys(ignored_columns)),
        is_truncated=any(sheet.is_truncated for sheet in sheets),
    )


def _build_sheet(
    template: Sheet, header: Header, body: Iterable[tuple[int, Row]], max_rows: int
) -> Sheet:
    """Build a sheet from (row id, row) pairs, without blank rows, repeated headers or a total."""
    layout, width = header.layout, len(header.cells)
    indices = layout.match_columns(header.cells)
    # The backticks are the code fence of a table that was copied from a chat or a README.
    data_rows = (
        (row_id, row)
        for row_id, row in body
        if row != header.cells and "".join(row).strip() not in ("", "```")
    )
    row_ids, tables = [template.row_ids], [_select_columns([], indices)]
    problems: dict[int, str] = {}
    last_row: Row = ()
    for batch in batched(islice(data_rows, max_rows), BATCH_ROWS, strict=False):
        for row_id, row in batch:
            if isinstance(row, UnclosedQuoteRow):
                problems[row_id] = UNCLOSED_QUOTE
            elif not layout.allows_extra_columns and "".join(row[width:]).strip():
                problems[row_id] = TOO_MANY_CELLS
        row_ids.append(np.array([row_id for row_id, _ in batch]))
        tables.append(_select_columns([row for _, row in batch], indices))
        _, last_row = batch[-1]
    sheet = replace(
        template,
        layout=layout,
        table=pa.concat_tables(tables),
        row_ids=np.concatenate(row_ids),
        ignored_columns=layout.list_unused_headers(header.cells),
        is_truncated=next(data_rows, None) is not None,
    )
    for row_id, problem in problems.items():
        sheet.reject_row(int(np.searchsorted(sheet.row_ids, row_id)), problem)
    if len(sheet) > 1 and _is_total_row(last_row, indices):
        sheet = sheet.filter_rows(sheet.row_ids < sheet.row_ids[-1])
    for column in indices:
        is_error = pc.is_in(sheet[column], pa.array(FORMULA_ERRORS))
        sheet.reject_rows(is_error, "is a formula's error. Fix it, or empty the cell.", column)
    return sheet


def _select_columns(rows: list[Row], indices: dict[str, int]) -> pa.Table:
    columns = {}
    for column, index in indices.items():
        cells = [row[index] if index < len(row) else "" for row in rows]
        columns[column] = _trim_cells(pa.array(cells, pa.string()))
    return pa.table(columns)


def _is_total_row(row: Row, indices: dict[str, int]) -> bool:
    """Return True if the key column says "Total", or is empty and the first other cell does."""
    key_index = next(iter(indices.values()))
    cells = (cell.strip() for cell in (*row[key_index : key_index + 1], *row))
    return normalize_word(next(filter(None, cells), "")) in TOTAL_WORDS


def _trim_cells(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim(pc.utf8_trim_whitespace(cells), "\ufeff\u200b\0")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _read_parquet(
    template: Sheet, data: bytes, layouts: Sequence[SheetLayout], max_rows: int
) -> Sheet:
    file, parquet = template.file, pq.ParquetFile(pa.BufferReader(data))
    metadata, names = parquet.metadata, parquet.schema_arrow.names
    check_row_count(file, metadata.num_rows)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_byte_count(file, sum(row_group.total_byte_size for row_group in row_groups))
    layout = next((layout for layout in layouts if layout.matches_header(names)), None)
    if layout is None:
        raise NoHeaderError(f"{file} {describe_missing_header(layouts[-1], [names])}")
    batches = islice(parquet.iter_batches(BATCH_ROWS), max_rows // BATCH_ROWS + 1)
    table = pa.Table.from_batches(batches, parquet.schema_arrow).slice(0, max_rows)
    indices = layout.match_columns(names)
    return replace(
        template,
        layout=layout,
        table=pa.table({column: _to_text(table[index]) for column, index in indices.items()}),
        row_ids=np.arange(len(table)) + 1,
        ignored_columns=layout.list_unused_headers(names),
        is_truncated=len(table) < metadata.num_rows,
    )


def _to_text(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        # Arrow would look the zone up in the system's database, which may be missing.
        utc_text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(utc_text, "Z", "")
    return _trim_cells(column.cast(pa.string()))
