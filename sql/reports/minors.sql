-- Where did age-restricted campaigns play to minors? One row per such campaign and kiosk.
--
-- `minor_visits` counts apparent minors, and `minor_share` estimates the true ones. Kiosks with
-- fewer than five such visits are pooled in one row without a kiosk. If they are still fewer than
-- five together, their figures are withheld. Kiosks where no play was observed are pooled in
-- another row. No row is a total of others.
-- by: date week month weekday kiosk venue
-- main: campaign_id kiosks plays minor_visits minor_share note

with restricted_cells as not materialized (
    select hash(kiosk_key) as kiosk_hash, *
    from (
        select
            {
                'campaign_id': campaign_id,
                'split_key': build_split_key(date, null, null, venue),
                'latest_kiosk_id': current_kiosk_id(kiosk_id)
            } as kiosk_key,
            *
        from delivered_cells
        where in_dates(date)
            and campaign_id in (select campaign_id from campaigns where age_restricted)
    )
),

kiosk_counts as materialized (
    select
        *,
        {
            'campaign_id': campaign_id,
            'split_key': struct_update(
                split_key,
                kiosk_id := case when minor_visits >= min_visit_count() then latest_kiosk_id end
            ),
            'is_measured': observed_plays > 0
        } as key
    from (
        select
            kiosk_hash,
            unnest(any_value(kiosk_key)),
            sum(columns(['plays', 'observed_plays', 'known_visits', 'minor_visits']))
        from restricted_cells
        group by kiosk_hash
    )
),

keyed_cells as (
    select
        row_hash as key, 'minors' as target, kiosk_id, date, model, known_visits,
        visit_cells as cells
    from restricted_cells
    join (select kiosk_hash, hash(key) as row_hash from kiosk_counts) using (kiosk_hash)
),

totals as (
    select
        key,
        count(*) as kiosks,
        sum(columns(['plays', 'known_visits', 'minor_visits']))::bigint,
        sum(observed_plays) as observed_plays,
        sum(minor_visits) >= min_visit_count() as is_disclosed
    from kiosk_counts
    group by key
)

select
    key.campaign_id,
    unnest(format_split_key(key.split_key)),
    kiosks,
    plays,
    round(observed_plays / plays, 4) as measured_share,
    case when key.is_measured then known_visits end as known_visits,
    case when is_disclosed then minor_visits end as minor_visits,
    case when is_disclosed then round(share, 4) end as minor_share,
    case when is_disclosed then round(share_low, 4) end as share_low,
    case when is_disclosed then round(share_high, 4) end as share_high,
    case when is_disclosed then round(totals.minor_visits / totals.known_visits, 4) end
        as minor_share_raw,
    basis,
    case
        when not key.is_measured then 'not measured'
        when not is_disclosed then 'fewer than five'
    end as note
from totals
left join (select * rename (key as row_hash) from shares_of('keyed_cells')) on row_hash = hash(key)
order by
    key.campaign_id, struct_update(key.split_key, kiosk_id := ''), minor_share desc nulls last,
    key.split_key.kiosk_id, key.is_measured desc;
