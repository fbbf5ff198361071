-- One row per requested kiosk-hour with unobserved plays: its rates. A date that is already closed
-- keeps those that it has.

with gap_plays as materialized (
    from delivered where in_dates(date) and rated and observed_s < played_s
)

from get_hourly_rates('gap_plays') where in_dates(date);
