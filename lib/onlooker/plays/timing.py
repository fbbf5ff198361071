"""Resolving each row of a play log to a kiosk and a UTC interval."""

import re
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlooker.config.settings import KIOSK_TIMEZONE, UnsetTimezoneError
from onlooker.core.time_zones import DAY_S, to_local_s
from onlooker.dimensions.site import Site
from onlooker.plays.brightsign import BRIGHTSIGN_LAYOUT, BRIGHTSIGN_TIMEZONES
from onlooker.plays.formats import OUTSMART_LAYOUT
from onlooker.plays.repeated_hour import UNRESOLVED, assign_play_folds
from onlooker.plays.xibo import XIBO_LAYOUT
from onlooker.tabular import cells
from onlooker.tabular.sheet import Sheet
from onlooker.tabular.times import Timestamps, group_by_zone, lacks_seconds, read_timestamps

MAX_PLAY_S = DAY_S
# If `end - start` exceeds twice the stated duration by more than this, the clock was adjusted.
MAX_DURATION_ERROR_S = 15
# The day number for a row with no date. It selects the kiosk's latest row in the sheet.
UNKNOWN_DAY_NUMBER = 10**5
DAY_NUMBERS_PER_PLAYER = 1 << 20

AGGREGATED_ROW = (
    "this row sums up several plays, so it cannot be matched to visits. Export one row for each "
    "play (in Xibo, set the aggregation level to Individual)."
)
ZERO_DURATION = "this play lasts no time."
AMBIGUOUS_TIME = (
    "is ambiguous, because the clocks went back, and the order of the rows does not resolve it. "
    "Add its offset, such as +01:00, or export in UTC."
)
NONEXISTENT_TIME = "does not exist, because the clocks went forward. Check `plays_timezone`."


class PlayTimes(NamedTuple):
    """One element per row, NaN or None where unknown.

    `day_numbers` are local dates as days since 1970. `timezones` has the zone that the settings
    gave the row's timestamps, or None if the file itself determines it.
    """

    kiosk_ids: np.ndarray
    day_numbers: np.ndarray
    start_s: np.ndarray
    end_s: np.ndarray
    timezones: np.ndarray


def resolve_play_times(sheet: Sheet, site: Site) -> PlayTimes:
    """Return each row's kiosk and interval, and reject the rows whose times are invalid."""
    start, end = read_timestamps(sheet, ["start", "end"], site.config.date_order)
    durations_s = _read_durations_s(sheet)
    local_s = np.fmin(start.seconds, end.seconds)
    _, kiosk_timezones = _resolve_kiosks(sheet, site, local_s // DAY_S)
    log_timezones, is_stated = _get_log_timezones(sheet, site, kiosk_timezones, start, end)
    start_s, end_s = _convert_to_utc(sheet, start, end, durations_s, log_timezones)
    start_s, end_s = _complete_intervals(sheet, start_s, end_s, durations_s)
    utc_s = np.where(np.isnan(start_s), end_s, start_s)
    for timezone, mask in group_by_zone(kiosk_timezones):
        local_s[mask] = to_local_s(utc_s[mask], timezone)
    day_numbers = local_s // DAY_S
    kiosk_ids, _ = _resolve_kiosks(sheet, site, day_numbers)
    is_stated |= np.where(np.isnan(start.seconds), end.is_absolute, start.is_absolute)
    timezones = np.where(is_stated, np.array(None), log_timezones)
    return PlayTimes(kiosk_ids, day_numbers, start_s, end_s, timezones)


def _encode_players(sheet: Sheet) -> tuple[list[str], np.ndarray]:
    """Return the distinct players, and each row's index among them, or their count if empty."""
    players, codes = sheet.parse_distinct("kiosk_id", cells.normalize_identifier)
    return players, pc.fill_null(codes, len(players)).to_numpy().astype(np.int64)


def _resolve_kiosks(
    sheet: Sheet, site: Site, day_numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's kiosk id and that kiosk's time zone, as of the row's date."""
    players, codes = _encode_players(sheet)
    day_numbers = np.nan_to_num(day_numbers, nan=UNKNOWN_DAY_NUMBER).astype(np.int64)
    encoded_keys = pc.dictionary_encode(pa.array(codes * DAY_NUMBERS_PER_PLAYER + day_numbers))
    keys, indices = encoded_keys.dictionary.to_pylist(), encoded_keys.indices.to_numpy()
    resolved_ids = np.empty((len(keys), 2), object)
    for index, key in enumerate(keys):
        code, day_number = divmod(key, DAY_NUMBERS_PER_PLAYER)
        day = date(1970, 1, 1) + timedelta(day_number)
        kiosk_id = site.resolve_player(players[code], day) if code < len(players) else None
        resolved_ids[index] = kiosk_id, site.get_kiosk(kiosk_id or "", day).timezone
    return resolved_ids[indices, 0], resolved_ids[indices, 1]


def _get_log_timezones(
    sheet: Sheet, site: Site, kiosk_timezones: np.ndarray, *timestamps: Timestamps
) -> tuple[np.ndarray, np.ndarray]:
    """Return the zone of each row's naive timestamps, and a mask of where the file states it."""
    setting, row_count = site.config.plays_timezone, len(sheet)
    if sheet.layout is OUTSMART_LAYOUT:
        return np.full(row_count, "UTC", object), np.ones(row_count, bool)
    if setting in (None, KIOSK_TIMEZONE):
        timezones = kiosk_timezones.copy()
    else:
        timezones = np.full(row_count, setting, object)
    is_stated = np.zeros(row_count, bool)
    if sheet.layout is BRIGHTSIGN_LAYOUT:
        for name, mask in group_by_zone(sheet["player_timezone"].to_numpy(zero_copy_only=False)):
            if name in BRIGHTSIGN_TIMEZONES or ("/" in name and name in available_timezones()):
                timezones[mask], is_stated[mask] = BRIGHTSIGN_TIMEZONES.get(name, name), True
            elif name and not setting:
                raise UnsetTimezoneError(
                    f"{sheet.file}: the player's time zone `{name}` is not recognized. Set "
                    f'plays_timezone to its IANA name, or to "{KIOSK_TIMEZONE}" for the kiosk\'s.'
                )
    if sheet.layout is XIBO_LAYOUT and not setting:
        offsets_s = [column.to_utc_s(kiosk_timezones) - column.seconds for column in timestamps]
        if (has_offset := np.any(np.abs(offsets_s) > 0, axis=0)).any():
            raise UnsetTimezoneError(
                f"{sheet.file}: Xibo does not say which time zone an export is in. Set "
                'plays_timezone = "UTC" if the export\'s UTC box was ticked, as it is by default, '
                f'or else to the CMS\'s zone, such as "{kiosk_timezones[has_offset][0]}". '
                "`onlooker check` says which fits."
            )
    return timezones, is_stated


def _read_durations_s(sheet: Sheet) -> np.ndarray:
    parse_number = cells.make_number_parser(sheet, "duration_s")

    def parse_duration_s(text: str) -> float | None:
        if match := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", text):
            return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
        return parse_number(text)

    milliseconds = cells.read_numbers(sheet, "duration_ms")
    seconds = sheet.parse_array("duration_s", parse_duration_s, pa.float64())
    durations_s = np.where(
        np.isnan(milliseconds), seconds.to_numpy(zero_copy_only=False), milliseconds / 1000
    )
    is_too_long = abs(durations_s) > MAX_PLAY_S
    fix = "If durations are in milliseconds, map them to duration_ms."
    sheet.reject_rows(is_too_long, f"this play lasts over a day. {fix}")
    return np.where(is_too_long, np.nan, durations_s)


def _convert_to_utc(
    sheet: Sheet, start: Timestamps, end: Timestamps, durations_s: np.ndarray, timezones: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Unix times of `start` and `end`, resolved across daylight saving transitions."""
    starts_s = np.array([start.to_utc_s(timezones, fold) for fold in (0, 1)])
    ends_s = np.array([end.to_utc_s(timezones, fold) for fold in (0, 1)])
    sheet.reject_rows(starts_s[0] > starts_s[1], NONEXISTENT_TIME, "start")
    sheet.reject_rows(ends_s[0] > ends_s[1], NONEXISTENT_TIME, "end")
    is_ambiguous = (starts_s[0] < starts_s[1]) | (ends_s[0] < ends_s[1])
    if not is_ambiguous.any():
        return starts_s[0], ends_s[0]

    # For each fold of the start, take the fold of the end that best fits the stated duration, or
    # without one, that gives the shortest play. The axes are start fold, end fold and row.
    elapsed_s = ends_s[None] - starts_s[:, None]
    errors_s = np.where(elapsed_s >= 0, abs(elapsed_s - np.nan_to_num(durations_s)), np.inf)
    best_pairs = errors_s.reshape(4, -1).argmin(axis=0)
    rows = np.arange(len(sheet))
    logged_s = elapsed_s.reshape(4, -1)[best_pairs, rows]
    has_start, has_both = ~np.isnan(starts_s[0]), ~np.isnan(logged_s)
    lengths_s = np.where(has_both, logged_s, durations_s)
    inferred_starts_s = np.where(has_start, starts_s, ends_s - lengths_s)
    folds = assign_play_folds(_encode_players(sheet)[1], inferred_starts_s, lengths_s)

    # A play that crosses a boundary of the repeated hour fits only one fold.
    start_errors_s = errors_s.min(axis=1)
    fits_one_fold = has_both & ~np.isclose(start_errors_s[0], start_errors_s[1], atol=1)
    folds = np.where((folds == UNRESOLVED) & fits_one_fold, best_pairs // 2, folds)
    sheet.reject_rows((folds == UNRESOLVED) & has_start, AMBIGUOUS_TIME, "start")
    sheet.reject_rows((folds == UNRESOLVED) & ~has_start, AMBIGUOUS_TIME, "end")
    folds = np.maximum(folds, 0)
    start_s = starts_s[folds, rows]
    return start_s, np.where(has_both, start_s + logged_s, ends_s[folds, rows])


def _complete_intervals(
    sheet: Sheet, start_s: np.ndarray, end_s: np.ndarray, durations_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each start and end from any two of start, end and duration. Reject invalid rows."""
    if sheet.layout is OUTSMART_LAYOUT:
        end_s = np.where(np.isnan(start_s + durations_s), end_s, start_s + durations_s)
    logged_s = end_s - start_s
    exceeds_duration = logged_s > 2 * durations_s + MAX_DURATION_ERROR_S
    start_s = np.where(np.isnan(start_s), end_s - durations_s, start_s)
    end_s = np.where(np.isnan(end_s), start_s + durations_s, end_s)
    elapsed_s = end_s - start_s
    if lacks_seconds(sheet, "start") or lacks_seconds(sheet, "end"):
        problem = "the times have lost their seconds, as when Excel saves a CSV."
        sheet.strict.reject_rows(elapsed_s < 60, f"{problem} Use the original export.")
    cause = "The player's clock was probably set while it played."
    checks = (
        (exceeds_duration & (logged_s % 3600 == 0), AGGREGATED_ROW),
        (
            exceeds_duration,
            f"this play's start and end are far more than its duration apart. {cause}",
        ),
        (
            np.isnan(elapsed_s),
            "a play needs two of start, end and duration_s. Fill them in, or set [play_columns].",
        ),
        (elapsed_s < 0, f"this play ends before it starts. {cause}"),
        (elapsed_s < 1e-6, ZERO_DURATION),
        (elapsed_s > MAX_PLAY_S, "this play lasts over a day."),
    )
    for is_invalid, problem in checks:
        sheet.reject_rows(is_invalid, problem)
    return start_s, end_s
