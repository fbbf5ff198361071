"""`Sheet`: a table of text cells that keeps each row's location, for error messages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlooker.core.errors import InputError
from onlooker.storage.paths import StoragePath
from onlooker.tabular.layout import SheetLayout

# A row id is the index of the row's tab times this, plus the row's number in that tab.
ROW_IDS_PER_TAB = 1 << 32

type Mask = pa.Array | np.ndarray


def to_boolean_array(mask: Mask) -> np.ndarray:
    """Return `mask` as a NumPy array, with False for null."""
    return mask if isinstance(mask, np.ndarray) else np.asarray(pc.fill_null(mask, False))


@dataclass(frozen=True)
class Sheet:
    """The rows of `file` that match `layout`, as trimmed text, with null for an empty cell.

    If `rejects` is None, an invalid row raises InputError. Otherwise `rejects` collects the first
    problem of each invalid row, by row id, and is shared with every filtered copy.
    """

    file: StoragePath
    layout: SheetLayout
    table: pa.Table
    row_ids: np.ndarray
    rejects: dict[int, str] | None = None
    # `1.234` is certainly a fraction only in comma-separated and typed files.
    has_decimal_points: bool = True
    ignored_columns: tuple[str, ...] = ()
    # For a workbook: the tabs that were read, and the others, each with its reason.
    tabs: tuple[str, ...] = ()
    skipped_tabs: tuple[str, ...] = ()
    # True if reading stopped at `max_rows`.
    is_truncated: bool = False

    def __len__(self) -> int:
        return len(self.row_ids)

    def __contains__(self, column: str) -> bool:
        return column in self.table.column_names

    def __getitem__(self, column: str) -> pa.Array:
        if column not in self:
            return pa.nulls(len(self), pa.string())
        return self.table[column].combine_chunks()

    @property
    def row_numbers(self) -> np.ndarray:
        """Each row's number in its file or tab, from 1."""
        return self.row_ids % ROW_IDS_PER_TAB

    @property
    def is_rejected(self) -> np.ndarray:
        """A mask of the rows in `rejects`."""
        return np.isin(self.row_ids, list(self.rejects or ()))

    @property
    def strict(self) -> Sheet:
        """A copy that raises for an invalid row, for a fault that affects the whole file."""
        return replace(self, rejects=None)

    def filter_rows(self, mask: Mask) -> Sheet:
        """Return a copy with only the rows where `mask` is true."""
        mask = to_boolean_array(mask)
        return replace(self, table=self.table.filter(mask), row_ids=self.row_ids[mask])

    def split_rows(self, row_count: int) -> Iterator[Sheet]:
        """Yield copies with `row_count` consecutive rows each, or one copy if it is empty."""
        for start in range(0, max(len(self), 1), row_count):
            row_ids = self.row_ids[start : start + row_count]
            yield replace(self, table=self.table.slice(start, row_count), row_ids=row_ids)

    def get_tab_name(self, index: int) -> str | None:
        """Return the tab of the row at `index`, or None unless the workbook has several tabs."""
        if len(self.tabs) + len(self.skipped_tabs) < 2:
            return None
        return self.tabs[self.row_ids[index] // ROW_IDS_PER_TAB]

    def describe_row(self, index: int) -> str:
        """Return the location of the row at `index`, such as "row 3" or "tab `North`, row 3"."""
        row = f"row {self.row_ids[index] % ROW_IDS_PER_TAB}"
        return f"tab `{tab}`, {row}" if (tab := self.get_tab_name(index)) else row

    def get_problem(self, index: int) -> str | None:
        """Return why the row at `index` was rejected, or None if it was not."""
        return (self.rejects or {}).get(int(self.row_ids[index]))

    def raise_row_error(self, index: int, problem: str) -> NoReturn:
        """Raise InputError with the file, the location of the row at `index`, and `problem`."""
        raise InputError(f"{self.file}, {self.describe_row(index)}: {problem}")

    def reject_row(self, index: int, problem: str) -> None:
        """Record `problem` for the row at `index`, or raise it if the sheet is strict."""
        if self.rejects is None:
            self.raise_row_error(index, problem)
        self.rejects.setdefault(int(self.row_ids[index]), problem)

    def reject_rows(self, mask: Mask, problem: str, column: str | None = None) -> None:
        """Reject the rows where `mask` is true. With `column`, quote its cell before `problem`."""
        indices = np.flatnonzero(to_boolean_array(mask))
        if not len(indices):
            return
        cells = self[column].take(indices).to_pylist() if column else indices
        for index, cell in zip(indices.tolist(), cells, strict=True):
            self.reject_row(index, f"{column} `{cell:.80}` {problem}" if column else problem)

    def raise_if_mostly_rejected(self, harmless: tuple[str, ...] = ()) -> None:
        """Raise InputError if over half the rows have a problem that does not end in `harmless`."""
        problems = (
            (index, self.get_problem(index)) for index in np.flatnonzero(self.is_rejected).tolist()
        )
        serious = [
            (index, text) for index, text in problems if text and not text.endswith(harmless)
        ]
        if 2 * len(serious) > len(self):
            index, problem = serious[0]
            summary = f"{len(serious):,} of its {len(self):,} rows cannot be used, so none is."
            self.raise_row_error(index, f"{problem} {summary}")

    def require_values(self, column: str) -> pa.Array:
        """Reject the rows where `column` is empty, and return the column."""
        values = self[column]
        self.reject_rows(values.is_null(), f"{column} is empty. Fill it in, or delete the row.")
        return values

    def parse_distinct(
        self, column: str, parse: Callable[[str], Any]
    ) -> tuple[list[Any], pa.Array]:
        """Parse each distinct text once. Return the values, and each row's index among them.

        A text for which `parse` raises ValueError gives None, and its rows are rejected.
        """
        encoded_column, values = self[column].dictionary_encode(), []
        problems: dict[int, str] = {}
        for code, text in enumerate(encoded_column.dictionary.to_pylist()):
            try:
                values.append(parse(text))
            except ValueError as error:
                values.append(None)
                problems[code] = f"{column} `{text:.80}` {error}"
        if problems:
            for index, code in enumerate(encoded_column.indices.to_pylist()):
                if code in problems:
                    self.reject_row(index, problems[code])
        return values, encoded_column.indices

    def parse_column(self, column: str, parse: Callable[[str], Any] = str) -> list[Any]:
        """Return each row's parsed value, or None where the cell is empty or invalid."""
        values, codes = self.parse_distinct(column, parse)
        return [None if code is None else values[code] for code in codes.to_pylist()]

    def parse_array(
        self, column: str, parse: Callable[[str], Any], data_type: pa.DataType
    ) -> pa.Array:
        """Return `parse_column`'s result as an Arrow array of `data_type`."""
        values, codes = self.parse_distinct(column, parse)
        return pa.array(values, data_type).take(codes)
