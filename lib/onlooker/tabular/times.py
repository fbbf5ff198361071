"""Parsing dates and times as users and their software write them, a column at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from onlooker.core.time_zones import DAY_S, to_utc_s
from onlooker.tabular.table import Sheet

TIMESTAMP = pa.timestamp("us", "UTC")
TIMESTAMP_PATTERN = (
    r"(?i)^(?P<date>.*?\d)(?:(?:[t_]|,?\s+|\s+at\s+)(?P<hour>\d{1,2})[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?\pZ*(?:(?P<meridiem>[ap])\.?m\.?)?"
    r"\s*(?P<offset>(?:z|utc|gmt)?(?:[-+](?:0?\d|1[0-4])(?::?[0-5]\d)?)?))?$"
)
COMPACT_TIMESTAMP_PATTERN = r"^(\d{8})[T_ ]?(\d\d)(\d\d)(\d\d)"
EPOCH_S_PATTERN, EPOCH_MS_PATTERN = r"^\d{10}(\.\d+)?$", r"^\d{13}$"
# A date that has its day or its month first. A weekday may precede it, and midnight follow it.
NUMERIC_DATE_PATTERN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+)?"
    r"(?P<first>\d{1,2})(?P<separator>[-/. ])\s?(?P<second>\d{1,2})(?P=separator)\s?"
    r"(?P<year>\d{4}|\d{2})\.?(?:,?\s+(?:00?:00(?::00)?|12:00(?::00)?\s*am))?",
    re.I,
)
# Excel stores 24:00 as a duration, which reads as `1 day, 0:00:00`.
TIME_OF_DAY_PATTERN = re.compile(
    r"(?:1 day, )?(?P<hour>\d\d?)[:.h]?(?P<minute>[0-5]\d)?(?::00)?"
    r"\s*(?:(?P<meridiem>[ap])\.?m\.?)?"
)
# About 1971 to 2200.
MIN_PLAUSIBLE_S, MAX_PLAUSIBLE_S = 365 * DAY_S, 230 * 365 * DAY_S
# Parsing takes about 200 bytes a row, so a large column is parsed in slices.
SLICE_ROW_COUNT = 500_000
NOT_A_TIMESTAMP = "is not a date and time. Write it like 2026-03-14 10:00:05."
NOT_A_DATE = "is not a date. Write it like 2026-03-14."


class Timestamps(NamedTuple):
    """Seconds since 1970, or NaN: Unix time where `is_absolute`, and elsewhere wall-clock time."""

    seconds: np.ndarray
    is_absolute: np.ndarray

    def to_utc_s(self, timezones: np.ndarray, fold: int = 0) -> np.ndarray:
        """Return Unix times, reading each wall-clock time in its row's entry of `timezones`."""
        seconds = self.seconds.copy()
        for timezone, mask in group_by_zone(timezones):
            is_local = mask & ~self.is_absolute
            seconds[is_local] = to_utc_s(seconds[is_local], timezone, fold)
        return seconds


def group_by_zone(timezones: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each distinct time zone with the mask of its rows."""
    return ((timezone, timezones == timezone) for timezone in set(timezones))


def read_timestamps(
    sheet: Sheet, columns: Sequence[str], date_order: str | None
) -> list[Timestamps]:
    """Parse each of `columns`. Without `date_order`, infer it from all of their dates together."""
    date_texts: set[str] = set()
    for column in filter(sheet.__contains__, columns):
        for rows in sheet.split_rows(SLICE_ROW_COUNT):
            dates = pc.struct_field(_extract_fields(rows[column].unique()), "date")
            date_texts.update(dates.unique().drop_null().to_pylist())
    date_order, results = date_order or _infer_date_order(date_texts), []
    for column in columns:
        slices = (
            _parse_timestamps(rows, column, date_order)
            for rows in sheet.split_rows(SLICE_ROW_COUNT)
        )
        results.append(Timestamps(*map(np.concatenate, zip(*slices, strict=True))))
    return results


def read_dates(
    sheet: Sheet, columns: Sequence[str], date_order: str | None
) -> list[list[date | None]]:
    """Parse each of `columns` as dates, inferring `date_order` as `read_timestamps` does."""
    texts = {text for column in columns for text in sheet[column].drop_null().to_pylist()}
    date_order = date_order or _infer_date_order(texts)
    parse = partial(_parse_date, date_order=date_order, problem=NOT_A_DATE)
    return [sheet.parse_column(column, parse) for column in columns]


def parse_time_of_day(text: str) -> time:
    """Parse `9:30`, `09.30`, `0930`, `9h30`, `9:30 pm` or `noon`. `24:00` gives midnight."""
    text = text.lower()
    match = TIME_OF_DAY_PATTERN.fullmatch({"noon": "12", "midnight": "0"}.get(text, text))
    if match:
        hour, minute = int(match["hour"]), int(match["minute"] or 0)
        if hour * 60 + minute <= 24 * 60 and not (hour > 12 and match["meridiem"] == "a"):
            if match["meridiem"]:
                hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
            return time(hour % 24, minute)
    raise ValueError("is not a time of day. Write it like 09:30.")


def lacks_seconds(sheet: Sheet, column: str) -> bool:
    """Return True if `column` has timestamps, and none of them has a seconds field."""
    pattern = r"\d[:.]\d\d[:.]\d\d(\D|$)|^\d{10}|T\d{6}"
    return pc.any(pc.match_substring_regex(sheet[column], pattern)).as_py() is False


def _infer_date_order(date_texts: set[str]) -> str | None:
    orders = set()
    for match in filter(None, map(NUMERIC_DATE_PATTERN.fullmatch, date_texts)):
        if int(match["first"]) > 12 or match["separator"] == ".":
            orders.add("day-first")
        if int(match["second"]) > 12:
            orders.add("month-first")
    return orders.pop() if len(orders) == 1 else None


def _parse_date(text: str, date_order: str | None, problem: str) -> date:
    if match := NUMERIC_DATE_PATTERN.fullmatch(text):
        return _parse_numeric_date(match, date_order, problem)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise ValueError("looks like a spreadsheet's serial number. Format the column as dates.")
    # dateutil would guess the order of any other all-numeric date that does not start with a year.
    if re.search(r"(?<![\d/.-])\d\d?([-/.])\s?\d\d?\1", text):
        raise ValueError(problem)
    try:
        # dateutil takes missing fields from `default`, so a complete date does not depend on it.
        (parsed_time,) = {
            parser.parse(text, default=datetime(2000 + default_index, default_index, default_index))
            for default_index in (1, 2)
        }
    except ValueError, OverflowError:
        raise ValueError(problem) from None
    if parsed_time.time() != time():
        raise ValueError(problem)
    return parsed_time.date()


def _parse_numeric_date(match: re.Match[str], date_order: str | None, problem: str) -> date:
    first, second, year = int(match["first"]), int(match["second"]), int(match["year"])
    has_short_year = len(match["year"]) == 2
    if has_short_year and match["separator"] == "-":
        raise ValueError("has no clear year. Write it with four digits.")
    if date_order is None and first != second:
        raise ValueError(
            "could have its day or its month first. Write dates like 2026-03-14, or set "
            'date_order = "day-first" or "month-first" in the config.'
        )
    day, month = (second, first) if date_order == "month-first" else (first, second)
    try:
        return date(2000 + year if has_short_year else year, month, day)
    except ValueError:
        raise ValueError(problem) from None


def _parse_offset_s(text: str) -> int:
    if not (match := re.search(r"([-+])(\d\d?):?(\d\d)?$", text)):
        return 0
    magnitude_s = 3600 * int(match[2]) + 60 * int(match[3] or 0)
    return -magnitude_s if match[1] == "-" else magnitude_s


def _extract_fields(texts: pa.Array) -> pa.StructArray:
    """Return the groups of TIMESTAMP_PATTERN in each of `texts`."""
    texts = pc.replace_substring_regex(texts, COMPACT_TIMESTAMP_PATTERN, r"\1 \2:\3:\4")
    return pc.extract_regex(texts, TIMESTAMP_PATTERN)


def _parse_timestamps(sheet: Sheet, column: str, date_order: str | None) -> Timestamps:
    """Parse `column`, and reject its invalid rows."""
    texts = sheet[column]
    encoded_texts = texts.dictionary_encode()
    fields = _extract_fields(encoded_texts.dictionary).take(encoded_texts.indices)

    def get_field(name: str) -> pa.Array:
        field = pc.struct_field(fields, name)
        return pc.if_else(pc.equal(field, ""), None, field)

    def get_number(name: str) -> pa.Array:
        return pc.fill_null(pc.replace_substring(get_field(name), ",", ".").cast(pa.float64()), 0)

    def get_epoch_s(pattern: str, units_per_s: int) -> pa.Array:
        digits = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
        return pc.divide(digits.cast(pa.float64()), units_per_s)

    epoch_s = pc.coalesce(get_epoch_s(EPOCH_S_PATTERN, 1), get_epoch_s(EPOCH_MS_PATTERN, 1000))
    hour, meridiem = get_number("hour"), pc.utf8_lower(get_field("meridiem"))
    is_unmatched = pc.and_(texts.is_valid(), fields.is_null())
    sheet.reject_rows(pc.or_(is_unmatched, pc.greater(hour, 24)), NOT_A_TIMESTAMP, column)
    hour = pc.if_else(pc.and_kleene(meridiem.is_valid(), pc.equal(hour, 12)), 0, hour)
    is_afternoon = pc.fill_null(pc.and_(pc.equal(meridiem, "p"), pc.less(hour, 12)), False)
    hour = pc.if_else(is_afternoon, pc.add(hour, 12), hour)

    date_texts = pc.if_else(epoch_s.is_null(), get_field("date"), None)
    field_sheet = replace(
        sheet, table=pa.table({column: date_texts, "offset": get_field("offset")})
    )
    parse_date = partial(_parse_date, date_order=date_order, problem=NOT_A_TIMESTAMP)
    days = field_sheet.parse_array(column, parse_date, pa.date32()).cast(pa.int32())
    local_s = days.cast(pa.float64())
    for radix, value in ((24, hour), (60, get_number("minute")), (60, get_number("second"))):
        local_s = pc.add(pc.multiply(local_s, radix), value)
    offset_s = field_sheet.parse_array("offset", _parse_offset_s, pa.float64())
    utc_s = pc.coalesce(epoch_s, pc.subtract(local_s, offset_s))
    seconds = pc.coalesce(utc_s, local_s).to_numpy(zero_copy_only=False)
    is_implausible = (seconds < MIN_PLAUSIBLE_S) | (seconds > MAX_PLAUSIBLE_S)
    sheet.reject_rows(
        is_implausible, "is not a likely time. The clock was probably not set.", column
    )
    return Timestamps(np.where(is_implausible, np.nan, seconds), np.asarray(utc_s.is_valid()))
