-- The rates at which unobserved plays are taken to have delivered.
-- depends: audience_rates

-- One row per kiosk-hour of `source` (date, kiosk_id, hour_ts, local_hour) that has a rate, with
-- the columns of the table `closed_rates`. If a tenth of the hour's play time was observed, the
-- rate is that of those plays. Otherwise it is the model's, scaled by how busy the source's venue
-- was on that date. An hour that the source never observed has no rate.
create or replace temp macro estimate_hourly_rates(source) as table
with gap_hours as materialized (
    select distinct
        date, kiosk_id, hour_ts, local_hour,
        isodow(date) as weekday, monthly_window(date) as window_id
    from query_table(source)
),

gap_history as materialized (
    select * exclude (visit_cells, stay_cells, dwell_cells, cells)
    from select_monthly_history('gap_hours')
),
gap_cameras as materialized (from summarize_cameras('gap_history')),
sourced_gaps as materialized (from with_rate_source('gap_hours', 'gap_cameras')),
gap_cells as materialized (from fit_rate_cells('gap_history', 'sourced_gaps')),

camera_day_totals as materialized (
    select
        hour.window_id, venue_key, date,
        sum(weigh_stays(stays, stay_s)) as actual,
        sum(estimate * observed_s) as expected,
        sum(estimate * observed_s * hour_dispersion) as noise_variance
    from gap_history as hour
    join gap_cells as cell
        on cell.window_id = hour.window_id and cell.screen_key = hour.screen_key
        and cell.weekday = isodow(date) and cell.local_hour = hour.local_hour
    group by hour.window_id, venue_key, hour.screen_key, date
),

-- The relative variance of a kiosk-day about the model, beyond that of its counts.
day_variances as (
    select window_id, shrink_variance(
        count(*) * coalesce(clamp_non_negative(
            ratio(sum((actual - expected) ^ 2 - noise_variance), sum(expected ^ 2))
        ), 0),
        count(*),
        0.3
    ) as day_variance
    from camera_day_totals
    group by window_id
),

-- A venue's audience on a date over the model's, with a prior worth one kiosk-day.
date_factors as (
    select
        window_id, venue_key as model_venue_key, date,
        avg(avg(expected)) over (partition by window_id, venue_key) + 1 as prior_weight,
        (sum(actual) + prior_weight) / (sum(expected) + prior_weight) as date_factor
    from camera_day_totals
    group by window_id, venue_key, date
),

sampled_hours as (
    select
        date, kiosk_id, hour_ts, impressions, views, ots, observed_play_s,
        plays - unseen_plays as sampled_plays
    from gap_history
    where window_id = monthly_window(date) and plays > unseen_plays
        and observed_play_s >= 0.1 * played_s and observed_play_s < played_s
),

gap_rates as (
    select
        *,
        sampled_plays is not null as is_sampled,
        observed_play_s + edge_s * sampled_plays as sampled_s,
        rate * coalesce(date_factor, 1) as model_rate,
        if(is_sampled, 0, model_rate * source.impression_yield) as scale,
        -- People arrive in groups, and one stay can span several plays.
        greatest(hour_dispersion / reference_spot_s(), 1.3 * (1 + 2 * edge_s / reference_spot_s()))
            as dispersion
    from with_cell_rates('sourced_gaps', 'gap_cells', 'gap_cameras')
    join day_variances using (window_id)
    left join date_factors using (window_id, model_venue_key, date)
    left join sampled_hours using (date, kiosk_id, hour_ts)
    where is_hour_observed and basis <> 'network'
)

select
    date, kiosk_id, hour_ts,
    if(is_sampled, 'sample', basis) as rate_basis,
    not has_camera as is_modelled,
    model_venue_key as venue_key, source_key, edge_s, dispersion,
    if(is_sampled, impressions / sampled_s, scale) as rate,
    if(is_sampled, views / sampled_s, model_rate * source.view_yield) as views_rate,
    if(is_sampled, ots / sampled_s, model_rate * source.ots_yield) as ots_rate,
    if(
        is_sampled,
        sqrt(dispersion * (impressions + 1)) / sampled_s,
        scale * sqrt(hour_variance) + factor / source.observed_s
    ) as hour_sd,
    scale * sqrt(1.25 * day_variance) as day_sd,
    scale * sqrt(screen_variance + day_variance / source.day_count) as screen_sd,
    scale * sqrt(source_variance) as source_sd
from gap_rates;

-- The same, but a closed date has the rates that were stored when it was closed.
create or replace temp macro get_hourly_rates(source) as table
with open_hours as not materialized (
    from query_table(source) anti join (from closed_dates where closing_id is not null) using (date)
)

from estimate_hourly_rates('open_hours')
union all by name
select * exclude (closing_id) from closed_rates semi join closed_dates using (closing_id, date);
