-- Did each campaign reach its target more than even rotation would have? One row per campaign
-- that played. Placement is what its choice of kiosks and hours gained, in index points, and
-- selection is what its choice of moments within them gained.
-- by: date week month weekday kiosk venue policy
-- main: campaign_id target impressions on_target_share index index_low index_high verdict
-- depends: targeting_sums targeting_days targeting_rows targeting_lifts

with volumes as (
    select
        key,
        case when sum(observed_plays) > 0 then sum(impressions)::bigint end as measured_impressions,
        measured_impressions - sum(known_impressions)::bigint as unknown_impressions,
        ratio(sum(impressions) filter (rated), sum(observed_plays) filter (rated)) as play_rate
    from targeting_sums
    left join (select date, kiosk_id, supports_rates(recording) as rated from kiosk_days)
        using (date, kiosk_id)
    where date is not null
    group by key
),

estimates as (
    select
        volumes.*,
        row_key, has_reactive_plays,
        shares.* exclude (key),
        rotation_share, lift, placement_lift,
        combine_margins(cluster_margin(errors, kiosk_days), errors) as margin,
        errors.contrast,
        case when row_key.target = 'anyone' and measured_impressions > 0 then 1 end
            as untargeted_share
    from volumes
    join targeting_rows using (key)
    left join estimate_shares('targeting_days', 'targeting_sums') as shares using (key)
    left join targeting_lifts using (key)
)

select
    row_key.campaign_id,
    unnest(format_split_key(row_key.split_key)),
    row_key.policy,
    row_key.target,
    measured_impressions as impressions,
    unknown_impressions,
    round(coalesce(untargeted_share, share_raw), 4) as on_target_share_raw,
    round(coalesce(untargeted_share, share), 4) as on_target_share,
    round(coalesce(untargeted_share, share_low), 4) as share_low,
    round(coalesce(untargeted_share, share_high), 4) as share_high,
    round(clamp_fraction(rotation_share), 4) as rotation_share,
    round(100 * clamp_non_negative(lift), 1) as "index",
    round(100 * clamp_non_negative(1 + get_low_limit(lift - 1, margin, contrast)), 1) as index_low,
    round(100 * (1 + get_high_limit(clamp_non_negative(lift) - 1, margin, contrast)), 1)
        as index_high,
    round(100 * (clamp_non_negative(placement_lift) - 1), 1) + 0 as placement,
    round(100 * (clamp_non_negative(lift) - clamp_non_negative(placement_lift)), 1) + 0
        as selection,
    round(play_rate, 3) as impressions_per_play,
    round(play_rate * coalesce(untargeted_share, share), 3) as on_target_per_play,
    case when share is not null then kiosk_days end as kiosk_days,
    case
        when row_key.target is null then 'not in the campaign sheet'
        when row_key.target = 'anyone' then 'no target'
        when measured_impressions is null then 'not measured'
        when margin is null then 'not enough data'
        when index_low > 100 then 'better than rotation'
        when index_high < 100 then 'worse than rotation'
        else 'no clear difference'
    end as verdict,
    basis,
    nullif(concat_ws(
        ' ',
        case when basis = 'uncorrected' then
            'The model has no confusion table, so shares and index are raw.' end,
        case when has_reactive_plays and share is not null then
            'Reactive plays flatter this figure if a similar classifier triggered them.' end
    ), '') as note
from estimates
order by row_key.campaign_id, row_key.split_key, row_key.policy nulls first, row_key.target;
