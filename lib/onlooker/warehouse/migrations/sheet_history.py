"""Converts what formats 1 and 2 remembered of the sheets into the first version of a sheet log."""

from datetime import UTC, date, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from onlooker.dimensions.campaigns import Campaign
from onlooker.dimensions.kiosks import Kiosk
from onlooker.dimensions.sheet_log import (
    AliasRow,
    DimensionHistory,
    ReplayedLog,
    SheetVersion,
    iterate_sheet_rows,
)
from onlooker.warehouse.layout import Warehouse, detect_corruption

FORMAT_1_CAMPAIGN_COLUMNS = (
    "name",
    "target_gender",
    "target_age_min",
    "target_age_max",
    "spend",
    "age_restricted",
)


class _Format2History(BaseModel):
    """`_state/sheets.json` as format 2 wrote it."""

    model_config = ConfigDict(extra="forbid")

    timezone: str = ""
    periods: dict[str, tuple[Kiosk, ...]] = {}
    campaigns: dict[str, Campaign] = {}
    players: dict[str, str] = {}
    campaign_ids: dict[str, str] = {}
    former_ids: dict[str, str] = {}
    renamed: dict[str, str] = {}
    closed: tuple[date, date] | None = None
    spend: dict[date, dict[str, float | None]] = {}


def convert_format_2_history(stored: dict[str, Any]) -> DimensionHistory:
    """Return the log for the parsed JSON of a format 2 file. Raises ValueError if it is invalid."""
    return _convert_history(_Format2History.model_validate(stored))


def read_format_1_history(warehouse: Warehouse) -> DimensionHistory:
    """Return the log for the `kiosks` and `campaigns` tables, which are all that format 1 kept."""

    def read_rows(table: str) -> list[dict[str, Any]]:
        path = warehouse.get_table_path(table)
        if not path.exists():
            return []
        with detect_corruption(path, "Delete it, and the next run writes it again"):
            return path.read_table().to_pylist()

    periods: dict[str, tuple[Kiosk, ...]] = {
        row["kiosk_id"]: (Kiosk(row["timezone"], row["name"], row["venue"]),)
        for row in read_rows("kiosks")
    }
    campaigns = {
        row["campaign_id"]: Campaign(**{name: row[name] for name in FORMAT_1_CAMPAIGN_COLUMNS})
        for row in read_rows("campaigns")
        if row["target"]
    }
    return _convert_history(_Format2History(periods=periods, campaigns=campaigns))


def _convert_history(old: _Format2History) -> DimensionHistory:
    rows = list(iterate_sheet_rows(old.periods, old.campaigns, old.timezone))
    rows += [AliasRow(alias, key, "player") for alias, key in old.players.items()]
    rows += [
        AliasRow(alias, key, "alias") for alias, key in old.campaign_ids.items() if alias != key
    ]
    declared_ids = {
        former_id
        for periods in old.periods.values()
        for row in periods
        for former_id in row.former_ids
    }
    rows += [
        AliasRow(former_id, kiosk_id, "former_id")
        for former_id, kiosk_id in old.former_ids.items()
        if former_id not in declared_ids
    ]
    history = DimensionHistory(inferred_renames=old.renamed, closed_spend=old.spend)
    if rows:
        added_rows, _ = ReplayedLog(history).compute_changes(rows)
        history = history.with_entry(
            SheetVersion(stored_at=datetime.min.replace(tzinfo=UTC), added=added_rows)
        )
    return history.with_closed_range(old.closed)
