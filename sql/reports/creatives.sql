-- Did the target look longer than everyone else? One row per creative of a campaign with a target.
--
-- Figures are attention per impression. Both the attention and the impressions on each side are
-- corrected for the model's errors, which would otherwise blur the two sides together.
-- by: date week month weekday kiosk venue
-- main: campaign_id impressions target_attention_s others_attention_s verdict

with keyed_cells as (
    select
        {
            'campaign_id': campaign_id,
            'creative_id': creative_id,
            'split_key': build_split_key(date, null, kiosk_id, venue)
        } as row_key,
        *
    from delivered_cells
    where in_dates(date) and target <> 'anyone'
),

scored_rows as materialized (
    select
        hash(row_key) as key, row_key,
        target, kiosk_id, date, model, basis, cells, attention_cells,
        impressions, known_visits, observed_plays,
        weigh_bins(cells, weights) as target_count,
        count_in_bins(cells) - target_count as others_count,
        weigh_bins(attention_cells, weights) as target_total_s,
        count_in_bins(attention_cells) - target_total_s as others_total_s
    from keyed_cells
    join target_weights using (model, target)
),

-- Scalars by kiosk-day, and bins by kiosk with a null date, from one scan: see `shares_of`.
scored_sums as materialized (
    select
        key, kiosk_id, date,
        sum(columns([
            'impressions', 'known_visits', 'observed_plays', 'target_count', 'others_count',
            'target_total_s', 'others_total_s'
        ]))
    from scored_rows
    group by key, target, kiosk_id, date, model
    union all by name
    select
        key, target, kiosk_id, model,
        any_value(columns(['row_key', 'basis'])),
        sum_cells(cells) as cells,
        sum_cells(attention_cells) as attention_cells
    from scored_rows
    group by key, target, kiosk_id, model
),

mean_attention as materialized (
    select
        key,
        any_value(row_key) as row_key,
        case when sum(observed_plays) > 0 then sum(impressions)::bigint end as measured_impressions,
        count(target_count) as kiosk_days,
        max(basis) as basis,
        sum(target_count) as all_target_count,
        sum(others_count) as all_others_count,
        sum(known_visits) * ratio(
            least(all_target_count, all_others_count), all_target_count + all_others_count
        ) >= min_visit_count() as is_disclosed,
        case when is_disclosed then sum(target_total_s) / all_target_count end as target_s,
        case when is_disclosed then sum(others_total_s) / all_others_count end as others_s
    from scored_sums
    group by key
),

attention_influences as (
    select
        key, kiosk_id, date,
        (target_total_s - target_s * target_count) / all_target_count
        - (others_total_s - others_s * others_count) / all_others_count as influence
    from scored_sums
    join mean_attention using (key)
    where is_disclosed and target_count is not null
),

attention_bins as (
    select
        key, target, kiosk_id, model,
        unnest([attention_cells, cells]) as cells,
        unnest([
            1 / all_target_count + 1 / all_others_count,
            -target_s / all_target_count - others_s / all_others_count
        ]) as scale
    from scored_sums
    join mean_attention using (key)
    where is_disclosed and date is null
),

differences as (
    select
        mean_attention.*,
        clamp_non_negative(target_s) - clamp_non_negative(others_s) as difference,
        combine_margins(cluster_margin(errors, kiosk_days), errors) as margin,
        contrast
    from mean_attention
    left join estimate_errors('attention_influences', 'attention_bins') as errors using (key)
)

select
    row_key.campaign_id,
    row_key.creative_id,
    unnest(format_split_key(row_key.split_key)),
    measured_impressions as impressions,
    round(clamp_non_negative(target_s), 2) as target_attention_s,
    round(clamp_non_negative(others_s), 2) as others_attention_s,
    round(difference, 2) + 0 as difference_s,
    round(get_low_limit(difference, margin, contrast), 2) + 0 as difference_low_s,
    round(get_high_limit(difference, margin, contrast), 2) + 0 as difference_high_s,
    case
        when margin is null then 'not enough data'
        when difference_low_s > 0 then 'the target looked longer'
        when difference_high_s < 0 then 'others looked longer'
        else 'no clear difference'
    end as verdict,
    basis
from differences
order by row_key.campaign_id, row_key.creative_id nulls first, row_key.split_key;
