-- The roll-ups that hold probability bins, joined to the targets and weights that apply to them.
-- depends: calibration_keys

-- One row per closing and campaign: its target then. A null `closing_id` marks the present one.
create or replace temp view campaign_targets with (defer_binding) as
select null::bigint as closing_id, campaign_id, target from campaigns
union all by name
from closed_targets;

-- The rows of `source`, which has `date`, `kiosk_id`, `model` and `face_px`, with their venue and
-- closing, and with `model` replaced by the key of the weights that apply on their date.
-- The key is resolved once per kiosk-day, of which there are far fewer than rows.
create or replace temp macro with_weights_key(source) as table
with binned_days as (select distinct date, kiosk_id, model, face_px from query_table(source)),

keyed_days as (
    select
        *,
        resolve_calibration(model, face_px, kiosk_id, suffix := coalesce('@' || closing_id, ''))
            as weights_key
    from with_venue('binned_days')
    left join closed_dates using (date)
)

select binned.* replace (weights_key as model), venue, closing_id
from query_table(source) as binned
join keyed_days as day
    on binned.date = day.date and binned.kiosk_id = day.kiosk_id
    and binned.model is not distinct from day.model
    and binned.face_px is not distinct from day.face_px;

-- The rows of delivery_cells that pass the campaign filter, with the target on their date.
create or replace temp view delivered_cells_all_kiosks with (defer_binding) as
select binned.*, target
from with_weights_key('delivery_cells') as binned
left join campaign_targets as targets
    on binned.campaign_id = targets.campaign_id
    and binned.closing_id is not distinct from targets.closing_id
where matches_filter('campaign', binned.campaign_id);

-- The same rows at the kiosks that pass the filters: the input of `shares_of`.
create or replace temp view delivered_cells with (defer_binding) as
from delivered_cells_all_kiosks
where matches_filter('kiosk', kiosk_id) and matches_filter('venue', venue);

-- The screens' whole audience, unfiltered.
create or replace temp view inventory_cells with (defer_binding) as
from with_weights_key('inventory_hourly');

-- Weights that add up to those of any target whose ages start and end at band boundaries.
create or replace temp view band_weights with (defer_binding) as
select model, target, gender, age_min, age_max, weights, raw_weights
from target_weights
where is_band;

-- One row per kiosk, hour and target in the campaign sheet, by the uncorrected predictions.
create or replace temp view targets_hourly with (defer_binding) as
select
    kiosk_id, hour_ts, local_hour, target, known_impressions,
    round(in_target(cells, raw_weights), 4) as on_target,
    date
from inventory_cells
join target_weights using (model)
where cells is not null and target in (select target from campaigns);
