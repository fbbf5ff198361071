-- Totals that include what unobserved plays delivered, with their intervals.
-- depends: unobserved_rates

-- The rows of `source`, which are rows of `delivered`, with what their unobserved time delivered.
-- The `missed_` columns are 0 if there is no gap, and null if nothing supports an estimate.
-- A play while the kiosk was closed delivers nothing.
create or replace temp macro with_estimates(source) as table
with flagged_rows as not materialized (
    select *, open_share * (played_s - observed_s) > 0.001 as has_gap from query_table(source)
),

rated_gaps as not materialized (from flagged_rows where has_gap and rated)

select
    * replace (has_gap and coalesce(is_modelled, false) as is_modelled),
    if(
        has_gap,
        open_share * clamp_non_negative(played_s - observed_s + edge_s * unseen_plays),
        0
    ) as missed_s,
    if(has_gap, missed_s * rate, 0) as missed_impressions,
    if(has_gap, missed_s * views_rate, 0) as missed_views,
    if(has_gap, missed_s * ots_rate, 0) as missed_ots
from flagged_rows
left join get_hourly_rates('rated_gaps') using (date, kiosk_id, hour_ts);

-- One row per `key` with estimated rows in `source`: how far the 95% interval of their impressions
-- extends below and above the estimate. Each error is summed over the rows that share it. Errors
-- in the level of a screen that borrows its rate are log-normal, and the others normal.
create or replace temp macro estimate_margins(source) as table
with gap_rows as materialized (
    select
        key, kiosk_id, date, local_hour, venue_key, source_key, rate_basis,
        rate_basis not in ('sample', 'measured') as is_borrowed,
        missed_s, missed_impressions, dispersion, hour_sd, day_sd, screen_sd, source_sd
    from query_table(source)
    where has_gap and rate is not null
),

error_terms as (
    select key, false as is_level, sum(missed_s * hour_sd) as error, 0::double as borrowed
    from gap_rows
    group by key, kiosk_id, local_hour, if(rate_basis = 'sample', date, null)
    union all
    select key, false, sum(missed_s * day_sd), 0 from gap_rows group by key, venue_key, date
    union all
    select key, false, sqrt(sum(missed_impressions * dispersion)), 0 from gap_rows group by key
    union all
    select key, is_borrowed, sum(missed_s * screen_sd), sum(missed_impressions) * is_borrowed::int
    from gap_rows
    group by key, kiosk_id, is_borrowed
    union all
    select key, true, sum(missed_s * source_sd), 0 from gap_rows group by key, source_key
),

variances as (
    select
        key,
        sum(borrowed) as borrowed_impressions,
        1.96 ^ 2 * sum(if(is_level, 0, error ^ 2)) as squared_margin,
        coalesce(1.96 * ratio(sqrt(sum(if(is_level, error ^ 2, 0))), borrowed_impressions), 0)
            as log_margin
    from error_terms
    group by key
)

select
    key,
    sqrt(squared_margin + (borrowed_impressions * (1 - exp(-log_margin))) ^ 2) as low_margin,
    sqrt(squared_margin + (borrowed_impressions * (exp(log_margin) - 1)) ^ 2) as high_margin
from variances;

-- One row per `key` of `source`, whose rows come from `with_estimates`.
--
-- A measured figure is null where no play was observed, and an estimated one where nothing supports
-- it. `plays_not_measured` are in neither. The `_modelled` figures are the part of the plays, and
-- of `impressions_estimated`, that comes from screens without a camera.
create or replace temp macro sum_estimates(source) as table
with key_sums as (
    select
        key,
        coalesce(sum(columns([
            'plays', 'played_s', 'observed_plays', 'observed_s', 'impressions', 'views', 'watchers',
            'attention_s', 'ots', 'missed_impressions', 'missed_views', 'missed_ots'
        ])), 0),
        bool_or(ots is null and observed_s > 0) as lacks_ots,
        bool_or(missed_impressions is not null and missed_ots is null) as lacks_ots_rate,
        bool_or(missed_impressions > 0 and missed_views is null) as lacks_views_rate,
        bool_and(rated) as all_rated,
        sum(open_share * (plays - observed_plays)) filter (missed_impressions is null)
            as unsupported_plays,
        sum(plays) filter (is_modelled) as modelled_plays,
        sum(missed_impressions) filter (is_modelled) as modelled_impressions,
        bool_or(rated and (observed_s > 0 or missed_impressions is not null)) as is_supported
    from query_table(source)
    group by key
),

key_totals as (
    select
        key_sums.*,
        case when is_supported then impressions + missed_impressions end as total_impressions,
        case when is_supported and lacks_views_rate is not true then views + missed_views end
            as total_views,
        case when is_supported and not lacks_ots and not lacks_ots_rate then ots + missed_ots end
            as total_ots,
        coalesce(high_margin, 0) as upper_margin,
        -- Views and OTS take the relative margins of the estimated impressions.
        coalesce(clamp_fraction(ratio(low_margin, missed_impressions)), 0) as low_fraction,
        coalesce(ratio(high_margin, missed_impressions), 0) as high_fraction
    from key_sums
    left join estimate_margins(source) as margins on key_sums.key is not distinct from margins.key
)

select
    key, plays::bigint as plays, played_s, observed_plays, observed_s,
    case when observed_s > 0 and not lacks_ots then ots::bigint end as ots,
    case when observed_s > 0 then impressions::bigint end as impressions,
    case when observed_s > 0 then watchers::bigint end as watchers,
    case when observed_s > 0 then views::bigint end as views,
    case when observed_s > 0 then attention_s end as attention_s,
    round(total_impressions)::bigint as impressions_estimated,
    floor(total_impressions - low_fraction * missed_impressions + 1e-6)::bigint
        as impressions_estimated_low,
    ceil(total_impressions + upper_margin)::bigint as impressions_estimated_high,
    round(total_views)::bigint as views_estimated,
    floor(total_views - low_fraction * missed_views + 1e-6)::bigint as views_estimated_low,
    ceil(total_views + high_fraction * missed_views)::bigint as views_estimated_high,
    round(total_ots)::bigint as ots_estimated,
    floor(total_ots - low_fraction * missed_ots + 1e-6)::bigint as ots_estimated_low,
    ceil(total_ots + high_fraction * missed_ots)::bigint as ots_estimated_high,
    coalesce(modelled_plays, 0)::bigint as plays_modelled,
    round(coalesce(modelled_impressions, 0))::bigint as impressions_modelled,
    round(coalesce(unsupported_plays, 0))::bigint as plays_not_measured,
    all_rated as rated
from key_totals;

-- One row per `key` of `source`, which has rows of `delivered`: see `sum_estimates`.
create or replace temp macro totals_of(source) as table
with estimated_rows as materialized (from with_estimates(source))

from sum_estimates('estimated_rows');
