-- The views that all reports share: kiosks and their venues, the scope of the filters, and the
-- roll-ups joined to their dimensions.

-- The rows of `source`, which has `date` and `kiosk_id`, with the kiosk's venue on that date.
create or replace temp macro with_venue(source) as table
select source_rows.*, venue
from query_table(source) as source_rows
left join kiosk_periods as period
    on source_rows.kiosk_id = period.kiosk_id and source_rows.date between from_date and to_date;

-- The id that a kiosk has now, after any renames.
create or replace temp macro current_kiosk_id(kiosk) as coalesce(
    (select map(list(former_id), list(latest_id)) from (
        select distinct kiosk_id as former_id, current_id as latest_id
        from kiosk_periods
        where kiosk_id <> current_id
    ))[kiosk],
    kiosk
);

-- The grouping key for the standard splits: a struct whose fields are null unless `split_names`
-- lists them. A week is identified by its Monday, and a month by its first date.
create or replace temp macro build_key_for_splits(
    split_names, day, hour_of_day, kiosk, venue_name
) as {
    'date': case when 'date' in split_names then day end,
    'week': case when 'week' in split_names then date_trunc('week', day)::date end,
    'month': case when 'month' in split_names then date_trunc('month', day)::date end,
    'venue': case when 'venue' in split_names then venue_name end,
    'kiosk_id': case when 'kiosk' in split_names then current_kiosk_id(kiosk) end,
    'weekday': case when 'weekday' in split_names then isodow(day) end,
    'local_hour': case when 'hour' in split_names then hour_of_day::bigint end
};
create or replace temp macro build_split_key(day, hour_of_day, kiosk, venue_name) as
    build_key_for_splits(requested_splits(), day, hour_of_day, kiosk, venue_name);

-- Pass the result to `unnest` to get a split key's output columns, with the weekday as a name.
create or replace temp macro format_split_key(split_key) as
    struct_update(split_key, weekday := weekday_name(split_key.weekday));

-- One row per kiosk and date.
create or replace temp view kiosk_days with (defer_binding) as
with daily_totals as (
    select
        date,
        kiosk_id,
        sum(coalesce(open_s, length_s)) as open_s,
        sum(observed_s) as observed_s,
        sum(passers)::bigint as passers,
        coalesce(max(recording), 'continuous') as recording
    from kiosk_hours
    group by all
)

from with_venue('daily_totals');

-- Whether a kiosk passes the `kiosk` and `venue` filters on a date.
create or replace temp macro matches_location(day, kiosk) as
    matches_filter('kiosk', kiosk)
    and (
        getvariable('venue') is null
        or {'day': day, 'kiosk': kiosk} in (
            select {'day': kiosk_day.date, 'kiosk': kiosk_day.kiosk_id}
            from kiosk_days as kiosk_day
            where list_contains(getvariable('venue')::varchar[], kiosk_day.venue)
        )
    );

create or replace temp macro in_scope(day, kiosk) as
    in_dates(day) and matches_location(day, kiosk);

-- Footage that looks motion-triggered, at a site that has not set `recording`, has an unknown
-- observed time. It supports counts, but no rates.
create or replace temp macro supports_rates(recording) as recording is distinct from 'undeclared';
create or replace temp macro undeclared_recording_note() as
    'The footage looks motion-triggered, and gives no rates until `recording` is set.';

-- The rows of delivery_hourly that pass every filter.
create or replace temp view delivery with (defer_binding) as
from delivery_hourly where in_scope(date, kiosk_id) and matches_filter('campaign', campaign_id);

-- The rows of `source`, which are rows of delivery_hourly or sums of them, with their venue and
-- whether they support rates. `open_share` is the fraction of the hour's unobserved time on air
-- that was within opening hours, and is 1 in a row without `hour_ts`.
create or replace temp macro with_play_context(source) as table
select
    hourly.*,
    supports_rates(recording) as rated,
    coalesce(open_share, 1) as open_share
from with_venue(source) as hourly
left join (
    select distinct date, kiosk_id, recording from kiosk_hours where not supports_rates(recording)
) using (date, kiosk_id)
left join (
    select
        date, kiosk_id, hour_ts,
        coalesce(ratio(
            clamp_non_negative(open_s - observed_s),
            greatest(least(on_air_s, length_s), open_s) - observed_s
        ), 0) as open_share
    from (select date, kiosk_id, hour_ts, on_air_s from inventory_hourly)
    right join (from kiosk_hours where open_s < length_s) using (date, kiosk_id, hour_ts)
) using (date, kiosk_id, hour_ts);

-- The rows of delivery_hourly that pass every filter but the dates: the input of `totals_of`.
create or replace temp view delivered with (defer_binding) as
select *, day_part(local_hour) as day_part
from with_play_context('delivery_hourly')
where matches_filter('campaign', campaign_id)
    and matches_filter('kiosk', kiosk_id)
    and matches_filter('venue', venue);
