-- One row per row of the `targeting` report (`key`) with enough known visits: its on-target share
-- over that of even rotation (`lift`), the same for the audience of its own kiosk-hours
-- (`placement_lift`), and the `errors` of the first, linearised over kiosk-days.
-- depends: targeting_days targeting_sums rotation_keys inventory_days shares

with rotation_cells as not materialized (
    select key, target, kiosk_id, date, model, cells
    from rotation_keys
    join inventory_days using (date, kiosk_id)
),

rotation_days as materialized (
    select
        key, kiosk_id, date, count_in_bins(cells) as known, weigh_bins(cells, weights) as on_target
    from rotation_cells
    join target_weights using (model, target)
),

rotation_shares as (
    select key, sum(known) as rotation_known, sum(on_target) / rotation_known as rotation_share
    from rotation_days
    group by key
),

lifts as materialized (
    select
        key, rotation_known, rotation_share,
        sum(known) as campaign_known,
        sum(on_target) / campaign_known as campaign_share,
        -- The ratio is unstable for a target that is almost absent.
        case when rotation_share > 0.005 then campaign_share / rotation_share end as lift,
        case when lift is not null then sum(on_target_by_chance) / campaign_known / rotation_share
        end as placement_lift,
        1 / (campaign_known * rotation_share) as campaign_scale,
        -lift / (rotation_known * rotation_share) as rotation_scale
    from targeting_days
    join rotation_shares using (key)
    group by key, rotation_known, rotation_share
    having sum(known_visits) >= min_visit_count()
),

stable_lifts as (from lifts where lift is not null),

lift_influences as (
    select key, kiosk_id, date, campaign_scale * (on_target - campaign_share * known) as influence
    from targeting_days
    join stable_lifts using (key)
    union all
    select key, kiosk_id, date, rotation_scale * (on_target - rotation_share * known)
    from rotation_days
    join stable_lifts using (key)
),

lift_bins as (
    select key, target, kiosk_id, model, cells, campaign_scale as scale
    from targeting_sums
    join stable_lifts using (key)
    where date is null
    union all
    select key, target, kiosk_id, model, sum_cells(cells), any_value(rotation_scale)
    from rotation_cells
    join stable_lifts using (key)
    group by key, target, kiosk_id, model
)

select key, rotation_share, lift, placement_lift, errors
from lifts
left join estimate_errors('lift_influences', 'lift_bins') as errors using (key);
