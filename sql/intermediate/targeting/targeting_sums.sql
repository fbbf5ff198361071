-- Two sums of each row of the `targeting` report, from one scan, as in `shares_of`.
--
-- With a `date`, one row per kiosk-day and model. `on_target_by_chance` is what its known
-- impressions would hold with the audience of their kiosk-hours. Without a `date`, one row per
-- kiosk and model: its impressions by bin.
--
-- `row_key` includes the target, since closed dates keep theirs when the sheet changes. `key` is a
-- 64-bit hash of it, which is much cheaper to group and join by.
-- materialized: yes

with keyed_cells as (
    select
        {
            'campaign_id': campaign_id,
            'split_key': build_split_key(date, null, kiosk_id, venue),
            'policy': split_value('policy', policy),
            'target': target
        } as row_key,
        *
    from delivered_cells
    where in_dates(date)
),

scored_rows as materialized (
    select
        hash(row_key) as key, row_key,
        target, kiosk_id, date, model, cells,
        impressions, known_impressions, known_visits, observed_plays,
        policy = 'reactive' and impressions > 0 as has_reactive_plays,
        count_in_bins(cells) as known,
        weigh_bins(cells, weights) as on_target,
        weigh_bins(chance_cells, weights) as on_target_by_chance
    from keyed_cells
    left join target_weights using (model, target)
)

select
    key, kiosk_id, date,
    sum(columns([
        'impressions', 'known_impressions', 'known_visits', 'observed_plays', 'known', 'on_target',
        'on_target_by_chance'
    ]))
from scored_rows
group by key, kiosk_id, date, model
union all by name
select
    key, target, kiosk_id, model,
    any_value(row_key) as row_key,
    bool_or(has_reactive_plays) as has_reactive_plays,
    sum_cells(cells) as cells
from scored_rows
group by key, target, kiosk_id, model;
