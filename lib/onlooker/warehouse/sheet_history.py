"""Reads and writes the sheet log in `_state/sheets.json`."""

from collections.abc import Mapping
from datetime import date

from onlooker.core.errors import InputError
from onlooker.dimensions.removed_rows import describe_ambiguous_edits
from onlooker.dimensions.sheet_log import DimensionHistory
from onlooker.dimensions.site import Site
from onlooker.dimensions.site_history import ResolvedHistory, SiteWithHistory, append_sheet_version
from onlooker.warehouse.layout import RESTORE_HINT, PartitionManifest, Warehouse, detect_corruption
from onlooker.warehouse.migrations.sheet_history import (
    convert_format_2_history,
    read_format_1_history,
)

HISTORY_FILE = "sheets.json"
RECOVERY_HINT = (
    f"{RESTORE_HINT}. To go on without it, write `{{}}` to that file, which reopens every closed "
    "date and forgets the rows that have left the sheets"
)

type Manifests = Mapping[date, PartitionManifest]


def load_history(warehouse: Warehouse, manifests: Manifests | None = None) -> DimensionHistory:
    """Return the stored log. Raises InputError if it is damaged, or missing though required."""
    path = warehouse.state_directory / HISTORY_FILE
    stored_json = warehouse.load_json(HISTORY_FILE, RECOVERY_HINT)
    if stored_json is None:
        manifests = warehouse.read_manifests() if manifests is None else manifests
        if any(manifest.format > 1 for manifest in manifests.values()):
            raise InputError(f"{path} is missing. {RECOVERY_HINT}.")
        return read_format_1_history(warehouse)
    with detect_corruption(path, RECOVERY_HINT):
        if "entries" in stored_json:
            return DimensionHistory.model_validate(stored_json)
        return convert_format_2_history(stored_json)


def save_history(warehouse: Warehouse, history: DimensionHistory) -> None:
    """Write `history` unless it is stored already. The caller holds the shared-state lock."""
    path, data = warehouse.state_directory / HISTORY_FILE, history.model_dump_json().encode()
    if not path.exists() or path.read_bytes() != data:
        path.write_bytes(data)


def resolve_history(site: Site, manifests: Manifests) -> ResolvedHistory:
    """Resolve the stored log with the sheets of `site` as its newest version. Writes nothing."""
    stored_history = load_history(Warehouse(site.warehouse), manifests)
    return ResolvedHistory(site, append_sheet_version(stored_history, site, manifests), manifests)


def load_site_with_history(site: Site, manifests: Manifests | None = None) -> SiteWithHistory:
    """Return `site` with the rows that have left its sheets. `manifests` must be all dates'."""
    if isinstance(site, SiteWithHistory):
        return site
    if manifests is None:
        manifests = Warehouse(site.warehouse).read_manifests()
    return resolve_history(site, manifests).site


def ingest_sheets(
    site: Site, manifests: Manifests, dry_run: bool = False
) -> tuple[SiteWithHistory, list[str]]:
    """Validate and store the sheets of `site`, if they changed, under the caller's lock.

    Returns the site with its history, and a note for each edit that is ambiguous.
    """
    site = site.sheets if isinstance(site, SiteWithHistory) else site
    warehouse = Warehouse(site.warehouse)
    stored_history = load_history(warehouse, manifests)
    history = append_sheet_version(stored_history, site, manifests)
    resolved_history = ResolvedHistory(site, history, manifests)
    if not dry_run:
        save_history(warehouse, history)
    return resolved_history.site, [] if history is stored_history else describe_ambiguous_edits(
        resolved_history
    )
