"""Report filters, and the resolution of names to the ids that the tables hold."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import duckdb

from onlooker.config.settings import suggest_closest
from onlooker.core.errors import InputError

# For each kind of filter, a query for rows of (alias, id, whether the alias is itself an id).
ALIAS_QUERIES = {
    "campaign": """
        select campaign_id, campaign_id, true from campaigns
        union all select name, campaign_id, false from campaigns""",
    "advertiser": "select advertiser, campaign_id, true from campaigns",
    "kiosk": """
        select distinct kiosk_id, kiosk_id, true from kiosk_hours
        union all
        select unnest([named.kiosk_id, named.name]), same_kiosk.kiosk_id, unnest([true, false])
        from kiosk_periods as named join kiosk_periods as same_kiosk using (current_id)""",
    "venue": "select venue, venue, true from kiosk_periods",
}


@dataclass(frozen=True)
class Filters:
    """The scope of a report. Dates are inclusive, and an empty filter excludes nothing.

    Campaigns and kiosks may be given by id or by name.
    """

    first: date | None = None
    last: date | None = None
    campaigns: Sequence[str] = ()
    kiosks: Sequence[str] = ()
    venues: Sequence[str] = ()
    advertisers: Sequence[str] = ()


def set_filter_variables(connection: duckdb.DuckDBPyConnection, filters: Filters) -> None:
    """Set the `campaign`, `kiosk` and `venue` variables of sql/macros/filters.sql from `filters`.

    Raises `InputError` for a name that is unknown or ambiguous.
    """
    campaign_ids = _resolve_ids(connection, "campaign", filters.campaigns)
    advertiser_campaign_ids = _resolve_ids(connection, "advertiser", filters.advertisers)
    if advertiser_campaign_ids and not campaign_ids <= advertiser_campaign_ids:
        foreign_id = min(campaign_ids - advertiser_campaign_ids)
        advertisers = " or ".join(f"`{name}`" for name in filters.advertisers)
        raise InputError(
            f"The campaign `{foreign_id}` does not belong to {advertisers}. "
            "Remove --campaign or --advertiser."
        )
    for variable_name, ids in (
        ("campaign", campaign_ids or advertiser_campaign_ids),
        ("kiosk", _resolve_ids(connection, "kiosk", filters.kiosks)),
        ("venue", _resolve_ids(connection, "venue", filters.venues)),
    ):
        if ids:
            connection.execute(f"set variable {variable_name} = ?", [sorted(ids)])


def _resolve_ids(
    connection: duckdb.DuckDBPyConnection, kind: str, requested_names: Sequence[str]
) -> set[str]:
    """Return the ids that `requested_names` stand for.

    An exact match outranks one that differs in case or spacing, and then an id outranks a name.
    """
    if not requested_names:
        return set()
    alias_rows = connection.execute(ALIAS_QUERIES[kind]).fetchall()
    alias_rows = [row for row in alias_rows if row[0] is not None]
    resolved_ids: set[str] = set()
    for name in requested_names:
        ids_by_rank: defaultdict[tuple[bool, bool], set[str]] = defaultdict(set)
        for alias, row_id, is_id in alias_rows:
            if _normalize_name(alias) == _normalize_name(name):
                ids_by_rank[alias == name, is_id].add(row_id)
        if not ids_by_rank:
            suggestion = suggest_closest(name, {alias for alias, *_ in alias_rows})
            raise InputError(f"There is no {kind} `{name}`. {suggestion}")
        matching_ids = ids_by_rank[max(ids_by_rank)]
        # Two advertisers may each have a "Spring sale", and neither may receive the other's rows.
        if kind == "campaign" and len(matching_ids) > 1:
            id_list = ", ".join(sorted(matching_ids))
            raise InputError(f"Several campaigns are called `{name}`. Give an id: {id_list}.")
        resolved_ids |= matching_ids
    return resolved_ids


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
