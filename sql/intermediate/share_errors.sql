-- The uncertainty of corrected statistics. A table macro takes the name of a table or of a CTE,
-- whose column `key` identifies the groups.

-- The error components of a statistic that is, to first order, a sum of `scale` times `on_target`.
-- `influences` has key, kiosk_id, date and `influence`, which is the row's influence value.
-- `kiosk_bins` has key, target, kiosk_id, model, cells and scale, and its cost depends on its row
-- count, so callers sum it over dates. One row per key, with:
--
--   sampling_variance  over kiosk-days, since visits cluster within them, with venues as strata
--   label_variance     from the correction
--   shift              the bias if every camera read ages high, or low
--   own_shift          the same if the cameras' biases were independent
--   contrast           the minimum fraction of a true difference that the weights recover
create or replace temp macro estimate_errors(influences, kiosk_bins) as table
with by_day as (
    select key, kiosk_id, date, sum(influence) as influence
    from query_table(influences)
    group by key, kiosk_id, date
),

by_venue as (
    select key, if(count(*) > 1, count(*) * var_samp(influence), sum(influence ^ 2)) as variance
    from with_venue('by_day')
    group by key, venue
),

scaled_bins as materialized (
    select key, target, kiosk_id, model, scale_cells(cells, scale) as cells
    from query_table(kiosk_bins)
    where cells is not null
),

by_kiosk as (
    select key, sum(in_target(cells, older)) as older, sum(in_target(cells, younger)) as younger
    from scaled_bins
    join target_weights using (model, target)
    group by key, kiosk_id
),

by_model as (
    select key, contrast, list_transform(errors, lambda class: in_target(cells, class)) as errors
    from (select key, target, model, sum_cells(cells) as cells from scaled_bins group by all)
    join target_weights using (model, target)
),

by_class as (
    select key, sum(error) as error
    from (
        select key, unnest(errors) as error, generate_subscripts(errors, 1) as class from by_model
    )
    group by key, class
)

select
    key,
    sum(variance) as sampling_variance,
    sum(error ^ 2) as label_variance,
    greatest(abs(sum(older)), abs(sum(younger))) as shift,
    sqrt(sum(greatest(older ^ 2, younger ^ 2))) as own_shift,
    least(greatest(min(contrast), 0.25), 1) as contrast
from (
    from by_venue
    union all by name from by_kiosk
    union all by name from by_class
    union all by name select key, contrast from by_model
)
group by key;

-- The sampling half-width from clusters. Null if there are too few kiosk-days to estimate it.
create or replace temp macro cluster_margin(errors, kiosk_days) as
    case when kiosk_days >= min_kiosk_day_count() then
        t_95(kiosk_days - 1) * sqrt(errors.sampling_variance)
    end;

-- The half-width of a 95% interval. A common shift is a bias, so it is added linearly.
create or replace temp macro combine_margins(sampling_margin, errors) as errors.shift + sqrt(
    sampling_margin ^ 2
    + 1.96 ^ 2 * errors.label_variance
    + clamp_non_negative(errors.own_shift ^ 2 - errors.shift ^ 2)
);

-- The limits of a difference's interval. The weights cannot resolve a target boundary within a
-- decade, so they may attenuate a difference, and the interval extends further away from zero.
create or replace temp macro get_low_limit(difference, margin, contrast) as
    least(difference, difference / contrast) - margin;
create or replace temp macro get_high_limit(difference, margin, contrast) as
    greatest(difference, difference / contrast) + margin;

-- The half-width that the correction alone gives `in_target(cells, w.weights)`, for one vector of
-- bins and a row `w` of `target_weights`.
create or replace temp macro correction_margin(cells, w) as
    greatest(abs(in_target(cells, w.older)), abs(in_target(cells, w.younger)))
    + 1.96 * sqrt(list_sum(list_transform(w.errors, lambda class: in_target(cells, class) ^ 2)));
