-- Corrected shares and their intervals. Each macro takes the name of a table or of a CTE, whose
-- column `key` identifies the groups.
-- depends: share_errors

-- One row per key with predictions, from two sums of the same rows. Summing bins is slow for many
-- groups, so they are summed by kiosk, and only scalars by kiosk-day.
--
--   share_days  key, kiosk_id, date, known_visits, `known` (all bins) and `on_target`, per model
--   kiosk_bins  key, target, kiosk_id, model and cells. Rows with null cells are ignored.
--
-- `visit_margin` assumes independent visits, each with a geometric number of impressions. The
-- excess of the cluster-robust variance over it is added with a weight that rises linearly from 0
-- at one effective kiosk-day to 1 at `min_kiosk_day_count()`, so the interval has no step.
create or replace temp macro estimate_shares(share_days, kiosk_bins) as table
with key_weights as (
    select
        key,
        sum(in_target(cells, raw_weights)) as on_target_raw,
        max(basis) as basis,
        max(noise) as noise
    from query_table(kiosk_bins)
    join target_weights using (model, target)
    where cells is not null
    group by key
),

means as materialized (
    select
        day_sums.*,
        on_target_raw / total as mean_raw,
        basis,
        visits / (2 - least(visits / total, 1)) as effective_visits,
        (clamp_fraction(mean) * effective_visits + 2) / (effective_visits + 4) as centre,
        1.96 * sqrt((noise + centre * (1 - centre)) / (effective_visits + 4)) as visit_margin
    from (
        select
            key,
            sum(known) as total,
            sum(known_visits) as visits,
            sum(on_target) / total as mean,
            count(*) as kiosk_days,
            clamp_fraction((total ^ 2 / sum(known ^ 2) - 1) / (min_kiosk_day_count() - 1))
                as cluster_weight
        from query_table(share_days)
        group by key
    ) as day_sums
    join key_weights on day_sums.key is not distinct from key_weights.key
),

share_influences as (
    select day.key, kiosk_id, date, (on_target - mean * known) / total as influence
    from query_table(share_days) as day
    join means on day.key is not distinct from means.key
),

share_bins as (
    select kiosk.key, target, kiosk_id, model, cells, 1 / total as scale
    from query_table(kiosk_bins) as kiosk
    join means on kiosk.key is not distinct from means.key
    where cells is not null
),

margins as (
    select
        means.*,
        visits >= min_visit_count() as is_reportable,
        cluster_margin(errors, greatest(kiosk_days, min_kiosk_day_count())) ^ 2 - visit_margin ^ 2
            as cluster_excess,
        sqrt(visit_margin ^ 2 + cluster_weight * greatest(cluster_excess, 0)) as sampling_margin,
        combine_margins(sampling_margin, errors) as margin
    from means
    join estimate_errors('share_influences', 'share_bins') as errors
        on means.key is not distinct from errors.key
)

select
    key,
    round(total)::bigint as known,
    case when is_reportable then clamp_fraction(mean_raw) end as share_raw,
    case when is_reportable then clamp_fraction(mean) end as share,
    case when is_reportable then clamp_fraction(least(mean, 1) - margin) end as share_low,
    case when is_reportable then clamp_fraction(greatest(mean, 0) + margin) end as share_high,
    basis,
    kiosk_days
from margins;

-- One row per key with predictions. The source has key, target, kiosk_id, date, model, cells and
-- known_visits. Both sums are in one union, so that DuckDB need not store the rows.
create or replace temp macro shares_of(source) as table
with scored_rows as materialized (
    select
        key, target, kiosk_id, date, model, cells, known_visits,
        count_in_bins(cells) as known,
        weigh_bins(cells, weights) as on_target
    from query_table(source)
    join target_weights using (model, target)
    where cells is not null
),

scored_sums as materialized (
    select key, kiosk_id, date, sum(columns(['known_visits', 'known', 'on_target']))
    from scored_rows
    group by key, target, kiosk_id, date, model
    union all by name
    select key, target, kiosk_id, model, sum_cells(cells) as cells from scored_rows group by all
),

scored_days as not materialized (from scored_sums where known is not null)

from estimate_shares('scored_days', 'scored_sums');
