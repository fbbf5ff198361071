"""The flights that are booked over a range of dates, and what is due to each in that range."""

from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa

from onlooker.core.errors import InputError
from onlooker.dimensions.campaigns import Campaign, Flight
from onlooker.dimensions.site import Site
from onlooker.reports.session import Session
from onlooker.warehouse.targets import Target

# A flight is booked in a unit by its field `booked_UNIT`.
UNITS = ("plays", "impressions", "ots", "views", "on_target_impressions")
# A play belongs to the flight of its date and kiosk that is nearest in spot length.
DELIVERED_QUERY = """
    with earlier_plays as not materialized (
        from delivered semi join running_flights using (campaign_id) where date < $first
    ),
    earlier_cells as not materialized (
        select campaign_id as key, *
        from delivered_cells semi join running_flights using (campaign_id)
        where date < $first and $needs_shares
    ),
    daily_totals as (
        select
            date, kiosk_id, campaign_id, spot_s, sum(plays) as plays,
            sum(impressions + coalesce(missed_impressions, 0)) as impressions,
            sum(coalesce(ots, 0) + coalesce(missed_ots, 0)) as ots,
            sum(views + coalesce(missed_views, 0)) as views
        from with_estimates('earlier_plays')
        group by all
    ),
    matched as (
        select daily.*, arg_min(
            flight_index, (abs(daily.spot_s - coalesce(flight.spot_s, 0)), flight_index)
        ) as flight_index
        from daily_totals as daily
        join running_flights as flight using (campaign_id)
        where date >= start_date and (len(kiosks) = 0 or list_contains(kiosks, kiosk_id))
        group by all
    )
    select
        flight_index, sum(columns(['plays', 'impressions', 'ots', 'views']))::double,
        sum(impressions * coalesce(share, 1)) as on_target_impressions
    from matched
    left join shares_of('earlier_cells') on key = campaign_id
    group by flight_index
"""
RUNNING_FLIGHTS_SCHEMA = pa.schema(
    {"flight_index": pa.int64(), "campaign_id": pa.string(), "start_date": pa.date32()}
    | {"spot_s": pa.float64(), "kiosks": pa.list_(pa.string())}
)
UNIT_RATIOS_QUERY = """
    select
        ratio(sum(impressions) filter (ots is not null), sum(ots)) as ots,
        ratio(sum(impressions), sum(views)) as views
    from inventory_hourly
    where in_dates(date)
"""
LOGGED_SPOT_QUERY = """
    select spot_s from delivery_hourly
    where campaign_id = $campaign_id and in_dates(date) and spot_s > 0
    group by spot_s
    order by sum(plays) desc, spot_s
    limit 1
"""


@dataclass(frozen=True)
class Booking:
    """What is due to a flight on the dates to schedule.

    `impressions` includes the equivalent of booked OTS or views. `catch_up` is the fraction by
    which the amount due exceeds an even pace.
    """

    campaign_id: str
    campaign: Campaign
    flight: Flight
    spot_s: float
    plays: int
    impressions: float
    on_target_impressions: float
    catch_up: float

    @property
    def target(self) -> Target | None:
        """The campaign's target, or None for anyone."""
        campaign = self.campaign
        if campaign.target_age_min is None:
            return None
        return Target(campaign.target_gender, campaign.target_age_min, campaign.target_age_max)


def list_booked_flights(site: Site, first: date, last: date) -> list[tuple[str, Flight]]:
    """Return (campaign_id, flight) for each booking in the dates. Raises `InputError` if none."""
    flights = [
        (campaign_id, flight)
        for campaign_id, campaign in sorted(site.campaigns.items())
        for flight in campaign.flights
        if _get_booked_amounts(flight) and flight.overlaps(Flight(first, last))
    ]
    if not flights:
        raise InputError(
            f"No campaign is booked from {first} to {last}. In the campaign sheet, give a flight "
            "start_date, end_date, spot_s, and an amount such as booked_plays."
        )
    return flights


def read_bookings(session: Session, site: Site, first: date, last: date) -> list[Booking]:
    """Return the bookings of `first` to `last`, with each remainder spread over its flight's dates.

    Earlier dates count by the play log, or as on pace where it is empty. A flight without a start
    or an end takes `first` or `last`.
    """
    flights = list_booked_flights(site, first, last)
    delivered_amounts, logged_dates = _read_delivered(session, site, flights, first)
    bookings = []
    for index, (campaign_id, flight) in enumerate(flights):
        start, end = flight.start_date or first, flight.end_date or last
        resume_date = max(start, first)
        total_days, remaining_days = (end - start).days + 1, (end - resume_date).days + 1
        planned_days = (min(end, last) - resume_date).days + 1
        past_dates = {start + timedelta(offset) for offset in range(total_days - remaining_days)}
        accountable_fraction = 1 - len(past_dates - logged_dates) / total_days
        due, pace_ratios = dict.fromkeys(UNITS, 0.0), []
        for unit, booked_amount in _get_booked_amounts(flight).items():
            remainder = booked_amount * accountable_fraction - delivered_amounts.get(index, {}).get(
                unit, 0
            )
            due[unit] = max(remainder, 0) * planned_days / remaining_days
            pace_ratios.append(due[unit] / (booked_amount * planned_days / total_days))
        booking = Booking(
            campaign_id,
            site.campaigns[campaign_id],
            flight,
            flight.spot_s or _read_logged_spot_s(session, campaign_id),
            round(due["plays"]),
            _convert_to_impressions(session, campaign_id, due),
            due["on_target_impressions"],
            max(pace_ratios) - 1,
        )
        bookings.append(booking)
    return bookings


def _get_booked_amounts(flight: Flight) -> dict[str, int]:
    return {unit: amount for unit in UNITS if (amount := getattr(flight, f"booked_{unit}"))}


def _convert_to_impressions(session: Session, campaign_id: str, due: dict[str, float]) -> float:
    """Return the impressions that cover the impressions, OTS and views in `due`."""
    impressions = due["impressions"]
    for unit in ("ots", "views"):
        if not due[unit]:
            continue
        if ratio := session.run_query(UNIT_RATIOS_QUERY)[unit][0].as_py():
            impressions = max(impressions, due[unit] * ratio)
        elif not due["plays"]:
            raise InputError(
                f"`{campaign_id}` has booked_{unit}, but no recent play has any {unit} to predict "
                "from. Give it booked_plays too."
            )
    return impressions


def _read_delivered(
    session: Session, site: Site, flights: list[tuple[str, Flight]], first: date
) -> tuple[dict[int, dict[str, float]], set[date]]:
    """Return each running flight's delivery so far by unit, and the dates that have plays."""
    rows = []
    for index, (campaign_id, flight) in enumerate(flights):
        if not flight.start_date or flight.start_date >= first:
            continue
        kiosk_ids = {*flight.kiosks}
        for kiosk_id, periods in site.kiosk_periods.items():
            if any(period.venue in flight.venues for period in periods):
                kiosk_ids.add(kiosk_id)
        kiosk_ids |= {
            former_id
            for former_id, current_id in site.former_ids.items()
            if current_id in kiosk_ids
        }
        key = {"flight_index": index, "campaign_id": campaign_id}
        rows.append(vars(flight) | key | {"kiosks": sorted(kiosk_ids)})
    if not rows:
        return {}, set()
    session.register_table("running_flights", pa.Table.from_pylist(rows, RUNNING_FLIGHTS_SCHEMA))
    # Shares need a scan of the bins, and matter only to a booking in on-target impressions.
    needs_shares = any(row["booked_on_target_impressions"] for row in rows)
    parameters = {"first": first, "needs_shares": needs_shares}
    delivered_rows = session.run_query(DELIVERED_QUERY, parameters).to_pylist()
    logged_dates = session.run_query("select distinct date from inventory_hourly where plays > 0")
    return {row["flight_index"]: row for row in delivered_rows}, set(logged_dates[0].to_pylist())


def _read_logged_spot_s(session: Session, campaign_id: str) -> float:
    """Return the campaign's most frequent recent spot length."""
    rows = session.run_query(LOGGED_SPOT_QUERY, {"campaign_id": campaign_id})
    if not len(rows):
        raise InputError(
            f"`{campaign_id}` is booked, but has no spot_s and has not played lately. Give the "
            "length of its spot in the campaign sheet."
        )
    return float(rows[0][0].as_py())
