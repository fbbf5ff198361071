"""Reading one play-log file into plays and rejected rows."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlooker.core.errors import InputError
from onlooker.dimensions.site import Site
from onlooker.plays.brightsign import BRIGHTSIGN_LAYOUT
from onlooker.plays.formats import OUTSMART_LAYOUT, read_play_sheets
from onlooker.plays.overlays import find_overlays
from onlooker.plays.timing import (
    AGGREGATED_ROW,
    AMBIGUOUS_TIME,
    ZERO_DURATION,
    PlayTimes,
    resolve_play_times,
)
from onlooker.plays.xibo import XIBO_LAYOUT, drop_widget_rows, select_xibo_plays
from onlooker.storage.paths import StoragePath
from onlooker.tabular import cells
from onlooker.tabular.rows import MAX_ROW_COUNT
from onlooker.tabular.sheet import NoHeaderError, Sheet, normalize_word
from onlooker.tabular.table import to_boolean_array
from onlooker.tabular.times import TIMESTAMP

logger = logging.getLogger(__name__)

PLAY_LOG = pa.schema(
    {
        "date": pa.date32(),
        "kiosk_id": pa.string(),
        "start_ts": TIMESTAMP,
        "end_ts": TIMESTAMP,
        "campaign_id": pa.string(),
        "creative_id": pa.string(),
        "policy": pa.string(),
        "screen_share": pa.float64(),
        "arm": pa.string(),
        # The kiosk's name in the log.
        "player": pa.string(),
        # The time zone that the settings gave the row. Null if the file itself determines it.
        "zone": pa.string(),
    }
)
# `date` and `kiosk_id` are null where the rejected row does not give them.
REJECTS = pa.schema(
    {
        "file": pa.string(),
        "row": pa.int64(),
        "reason": pa.string(),
        "date": pa.date32(),
        "kiosk_id": pa.string(),
    }
)
ARMS_BY_WORD = dict.fromkeys(
    "scheduled treatment treated test optimised optimized plan".split(), "scheduled"
) | dict.fromkeys("holdout control rotation even heldout baseline".split(), "holdout")

_parse_policy = cells.make_choice_parser(
    {policy: policy for policy in ("rotation", "scheduled", "reactive")}
)


class PlayLog(NamedTuple):
    """`plays` has the schema PLAY_LOG and may hold duplicates. `rejects` has the schema REJECTS."""

    plays: pa.Table
    rejects: pa.Table
    # The file must be read again if one of these enters or leaves `site.campaign_aliases`.
    lookup_names: frozenset[str] = frozenset()
    ignored_columns: tuple[str, ...] = ()
    # True if `plays_timezone` is unset, and was not needed only because local time was UTC.
    needs_timezone: bool = False
    # The layouts or media files whose rows were left out as overlays.
    overlay_names: frozenset[str] = frozenset()
    # As in `Sheet`.
    tabs: tuple[str, ...] = ()
    skipped_tabs: tuple[str, ...] = ()
    is_truncated: bool = False


def get_reader_settings(site: Site) -> dict[str, Any]:
    """Return the settings that affect how a file is read, as JSON-compatible values."""
    keys = {"timezone", "plays_timezone", "play_columns", "date_order"}
    return site.config.model_dump(include=keys)


def read_play_log(
    file: StoragePath, site: Site, as_written: bool = False, max_rows: int = MAX_ROW_COUNT
) -> PlayLog:
    """Read up to `max_rows` rows of `file`. Raise InputError if most of them are invalid.

    With `as_written`, `campaign_id` keeps the log's own name instead of the campaign sheet's id.
    """
    try:
        sheets = read_play_sheets(file, site.config.play_columns, max_rows)
        log = merge_play_logs(_convert_sheet(sheet, site, as_written) for sheet in sheets)
    except MemoryError:
        raise InputError(
            f"{file} does not fit in memory. Split it into smaller files, or give the driver "
            "about 0.3 GB for each million rows."
        ) from None
    except NoHeaderError as error:
        # The text files in a directory of logs may include notes and other programs' logs.
        is_text = bool({".txt", ".log"} & set(PurePosixPath(file.name.lower()).suffixes))
        if not (file.relative_path and is_text):
            raise
        reason = f"this file was not read, since it{str(error).removeprefix(str(file))}"
        reject = {"file": str(file), "row": 1, "reason": reason}
        return PlayLog(PLAY_LOG.empty_table(), pa.Table.from_pylist([reject], REJECTS))
    # Arrow's allocator would keep the memory of the file's text from NumPy.
    del sheets
    pa.default_memory_pool().release_unused()
    logger.info("%s: %d plays, and %d rows rejected", file, len(log.plays), len(log.rejects))
    return log


def merge_play_logs(logs: Iterable[PlayLog]) -> PlayLog:
    """Return one log with the rows and the names of all `logs`."""
    parts = [PlayLog(PLAY_LOG.empty_table(), REJECTS.empty_table()), *logs]
    return PlayLog(
        plays=pa.concat_tables(part.plays for part in parts),
        rejects=pa.concat_tables(part.rejects for part in parts),
        lookup_names=frozenset(name for part in parts for name in part.lookup_names),
        ignored_columns=tuple({name: None for part in parts for name in part.ignored_columns}),
        needs_timezone=any(part.needs_timezone for part in parts),
        overlay_names=frozenset(name for part in parts for name in part.overlay_names),
        tabs=tuple({name: None for part in parts for name in part.tabs}),
        skipped_tabs=tuple({name: None for part in parts for name in part.skipped_tabs}),
        is_truncated=any(part.is_truncated for part in parts),
    )


def _convert_sheet(sheet: Sheet, site: Site, as_written: bool) -> PlayLog:
    is_xibo, aliases = sheet.layout is XIBO_LAYOUT, site.campaign_aliases
    if is_xibo:
        sheet = drop_widget_rows(sheet)
    sheet.reject_rows(cells.read_numbers(sheet, "count") > 1, AGGREGATED_ROW)
    sheet.require_values("kiosk_id")
    times = resolve_play_times(sheet, site)
    is_play = has_campaign = np.ones(len(sheet), bool)
    lookup_names: frozenset[str] = frozenset()
    if is_xibo:
        valid_end_s = np.where(sheet.is_rejected, np.nan, times.end_s)
        selection = select_xibo_plays(sheet, times.start_s, valid_end_s, aliases)
        sheet, is_play, has_campaign, lookup_names = selection
    elif sheet.layout is BRIGHTSIGN_LAYOUT:
        names = sheet.parse_column("campaign_id", cells.normalize_identifier)
        has_campaign = np.array([name in aliases for name in names], bool)
    sheet.require_values("campaign_id")
    rows = _build_rows(sheet, times, {} if as_written else aliases)
    # Valid logs have both kinds of row, so they do not count towards refusing the file.
    sheet.raise_if_mostly_rejected(harmless=(ZERO_DURATION, AMBIGUOUS_TIME))
    is_play = is_play & ~sheet.is_rejected

    is_overlay, names = np.zeros(len(sheet), bool), sheet["layout" if is_xibo else "campaign_id"]
    if not has_campaign[is_play].all():
        region_names = names if is_xibo else sheet["region"]
        is_overlay[is_play] = find_overlays(
            sheet["kiosk_id"].filter(is_play),
            region_names.filter(is_play),
            names.filter(is_play),
            np.column_stack([times.start_s, times.end_s])[is_play],
            has_campaign[is_play],
        )
    if is_xibo or sheet.layout is BRIGHTSIGN_LAYOUT:
        lookup_names |= _collect_names(names)
    is_kept = is_play & ~is_overlay
    return PlayLog(
        plays=rows if is_kept.all() else rows.filter(is_kept),
        rejects=_build_rejects(sheet, rows),
        lookup_names=lookup_names,
        ignored_columns=sheet.ignored_columns,
        needs_timezone=is_xibo and not site.config.plays_timezone,
        overlay_names=_collect_names(names.filter(is_overlay)),
        tabs=sheet.tabs,
        skipped_tabs=sheet.skipped_tabs,
        is_truncated=sheet.is_truncated,
    )


def _collect_names(names: pa.Array) -> frozenset[str]:
    return frozenset(map(cells.normalize_identifier, names.unique().drop_null().to_pylist()))


def _build_rows(sheet: Sheet, times: PlayTimes, aliases: Mapping[str, str]) -> pa.Table:
    """Return every row of `sheet`, rejected or not, with the schema PLAY_LOG."""

    def parse_campaign_id(text: str) -> str:
        name = cells.normalize_identifier(text)
        return aliases.get(name, name)

    def parse_arm(text: str) -> str:
        return ARMS_BY_WORD.get(normalize_word(text)) or cells.normalize_identifier(text)

    columns = {
        "date": pa.array(times.day_numbers, from_pandas=True).cast(pa.int32()),
        "kiosk_id": pa.array(times.kiosk_ids, pa.string()),
        "start_ts": np.round(np.nan_to_num(times.start_s) * 1e6).astype(np.int64),
        "end_ts": np.round(np.nan_to_num(times.end_s) * 1e6).astype(np.int64),
        "campaign_id": sheet.parse_array("campaign_id", parse_campaign_id, pa.string()),
        "creative_id": sheet.parse_array("creative_id", cells.normalize_identifier, pa.string()),
        "policy": sheet.parse_array("policy", _parse_policy, pa.string()),
        "screen_share": _read_screen_shares(sheet),
        "arm": sheet.parse_array("arm", parse_arm, pa.string()),
        "player": sheet.parse_array("kiosk_id", cells.normalize_identifier, pa.string()),
        "zone": pa.array(times.timezones, pa.string()),
    }
    return pa.table(columns).cast(PLAY_LOG)


def _build_rejects(sheet: Sheet, rows: pa.Table) -> pa.Table:
    is_rejected, reasons = sheet.is_rejected, []
    for index in np.flatnonzero(is_rejected).tolist():
        tab, problem = sheet.get_tab_name(index), sheet.get_problem(index)
        reasons.append(f"in the tab `{tab}`, {problem}" if tab else problem)
    files, row_numbers = [str(sheet.file)] * len(reasons), sheet.row_numbers[is_rejected]
    known_columns = rows.select(["date", "kiosk_id"]).filter(is_rejected).columns
    return pa.table([files, row_numbers, reasons, *known_columns], REJECTS)


def _read_screen_shares(sheet: Sheet) -> pa.Array:
    """Parse `0.5` or `50%`. A plain `50` is a percentage too, if most of its column is over 1."""
    parse_number = cells.make_number_parser(sheet, "screen_share")
    numbers = sheet.parse_array("screen_share", parse_number, pa.float64())
    shares = numbers.to_numpy(zero_copy_only=False)
    if sheet.layout is OUTSMART_LAYOUT:
        shares = np.where(shares == 0, np.nan, shares / 100)
    else:
        has_sign = to_boolean_array(pc.ends_with(sheet["screen_share"], "%"))
        is_percent_column = np.sum(shares[~has_sign] > 1) > np.sum(shares[~has_sign] <= 1)
        shares = np.where(has_sign | is_percent_column, shares / 100, shares)
    problem = "is not a share of the screen. Write it like 0.5 or 50%."
    sheet.reject_rows((shares <= 0) | (shares > 1), problem, "screen_share")
    return pa.array(shares, from_pandas=True)
