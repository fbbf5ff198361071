"""Lists the stored inputs that can be withdrawn, and records withdrawals."""

from collections.abc import Iterator
from datetime import date
from itertools import chain
from typing import Literal, NamedTuple

from onlooker.core.errors import InputError
from onlooker.dimensions.removed_rows import list_removed_rows
from onlooker.dimensions.sheet_log import DimensionHistory, Withdrawal
from onlooker.dimensions.site import Site
from onlooker.dimensions.site_history import ResolvedHistory
from onlooker.plays.export_index import ExportIndex
from onlooker.plays.export_store import PlayStore
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.lease import lock_shared_state
from onlooker.warehouse.sheet_history import Manifests, resolve_history, save_history


class HistoryRow(NamedTuple):
    """One row of `onlooker history`: an export, a replacement or a remembered sheet row."""

    id: str
    kind: str
    file: str | None
    first_date: date | None
    last_date: date | None
    status: Literal["active", "remembered", "ambiguous", "withdrawn"]
    description: str


def list_history(site: Site, manifests: Manifests) -> list[HistoryRow]:
    """Return the exports by precedence, then the replacements, then the remembered sheet rows."""
    return list(_collect_rows(PlayStore(site), resolve_history(site, manifests)).values())


def record_withdrawal(
    site: Site, manifests: Manifests, item_id: str, undo: bool
) -> tuple[HistoryRow, list[str]]:
    """Store the decision to withdraw `item_id`, or to undo that. Return its new row, and notes.

    Repeating a decision stores nothing. Raises InputError if the history has no such id.
    """
    warehouse = Warehouse(site.warehouse)
    with lock_shared_state(warehouse):
        store, resolved_history = PlayStore(site), resolve_history(site, manifests)
        old_rows = _collect_rows(store, resolved_history)
        if item_id not in old_rows:
            raise InputError(
                f"The warehouse has no export or remembered row with the id `{item_id}`. "
                "`onlooker history` lists the ids."
            )
        row = old_rows[item_id]
        if (row.status == "withdrawn") != undo:
            return row, []
        if row.kind in ("export", "replacement"):
            store.add_withdrawal(item_id, undo)
            store.save_index()
        else:
            history = resolved_history.site.history.with_entry(
                Withdrawal(row_id=item_id, undo=undo)
            )
            # Resolving first refuses a decision that would leave the sheets invalid.
            resolved_history = ResolvedHistory(site, history, manifests)
            save_history(warehouse, history)
    new_rows = _collect_rows(store, resolved_history)
    notes = [
        f"{other.id} applies again: {other.description}"
        for other in new_rows.values()
        if other.id not in old_rows
    ]
    notes += _describe_immutable_dates(row, resolved_history.site.history, manifests)
    # A restored row that a newer one has since replaced is no longer listed.
    return new_rows.get(item_id, row._replace(status="remembered")), notes


def _collect_rows(store: PlayStore, resolved: ResolvedHistory) -> dict[str, HistoryRow]:
    rows = chain(_iterate_play_rows(store.index), _iterate_sheet_rows(resolved))
    return {row.id: row for row in rows}


def _describe_immutable_dates(
    row: HistoryRow, history: DimensionHistory, manifests: Manifests
) -> Iterator[str]:
    if row.kind == "export" and row.first_date is None:
        return
    first, last = row.first_date or date.min, row.last_date or date.max
    days = sorted(day for day in manifests if first <= day <= last)
    if closed_days := [day for day in days if history.is_closed(day)]:
        yield (
            f"The closed dates from {closed_days[0]} to {closed_days[-1]} do not change until "
            "`onlooker close --reopen` and a run."
        )
    expired_days = [day for day in days if manifests[day].expired]
    if expired_days and row.kind != "flight":
        yield f"The expired dates from {expired_days[0]} to {expired_days[-1]} cannot be rebuilt."


def _iterate_play_rows(index: ExportIndex) -> Iterator[HistoryRow]:
    withdrawn_ids, present_hashes = index.withdrawn_ids, index.present_hashes
    for export in sorted(index.exports, key=lambda export: export.modified_ns):
        names = export.campaign_names or []
        description = f"plays of {', '.join(names[:3])}" if names else "plays"
        if len(names) > 3:
            description += f" and {len(names) - 3:,} more"
        if not export.file_name:
            description += ", recovered from the `plays` table"
        row = HistoryRow(
            export.export_id,
            "export",
            export.file_name or None,
            min(export.partitions, default=None),
            max(export.partitions, default=None),
            "active" if export.content_hash in present_hashes else "remembered",
            description if export.partitions else "no plays",
        )
        yield row._replace(status="withdrawn") if row.id in withdrawn_ids else row
    for replacement in index.replacements:
        yield HistoryRow(
            replacement.replacement_id,
            "replacement",
            None,
            replacement.dates[0],
            replacement.dates[-1],
            "withdrawn" if replacement.replacement_id in withdrawn_ids else "active",
            f"--replace-plays at {', '.join(replacement.kiosk_ids) or 'every kiosk'}",
        )


def _iterate_sheet_rows(resolved: ResolvedHistory) -> Iterator[HistoryRow]:
    config = resolved.site.config
    for row in list_removed_rows(resolved):
        kind = row.timeline.row.kind
        sheet = config.campaigns if kind in ("flight", "alias") else config.kiosks
        yield HistoryRow(
            row.timeline.row_id,
            kind,
            resolved.site.resolve_path(sheet).name if sheet else None,
            row.first_date,
            row.last_date,
            row.status,
            f"{row.description}: {row.ambiguity}" if row.ambiguity else row.description,
        )
