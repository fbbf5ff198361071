-- One row per campaign, date and flight, over all kiosks and all of the session's dates, with its
-- estimates. This is the only scan of delivery_hourly. Rows stay apart by kiosk, venue and hour
-- only where a play was unobserved, or where a filter, a split or an on-target booking needs that.
--
-- Plays count toward one flight: of those that cover their date and kiosk, the one nearest in spot
-- length, then the one that names the kiosk, then its venue, then the one that starts last.
-- `flight_key` and `booking_key` are null for plays that no flight covers. `next_flight_key` and
-- `next_booking_key` name the runner-up, which takes the overflow of a booking that is met.
-- depends: flight_versions totals modelled_shares
-- materialized: yes

with hourly_sums as (
    select
        campaign_id, date, kiosk_id, spot_s, day_part, creative_id, hour_ts, local_hour,
        sum(columns([
            'plays', 'played_s', 'observed_plays', 'unseen_plays', 'observed_s', 'impressions',
            'views', 'watchers', 'attention_s', 'ots'
        ]))
    from (
        select
            * replace (
                case when is_any_split('creative') then creative_id end as creative_id,
                case when observed_s < played_s then hour_ts end as hour_ts,
                case when observed_s < played_s or is_any_split('hour') then local_hour end
                    as local_hour
            ),
            case when is_any_split('day_part') then day_part(delivery_hourly.local_hour) end
                as day_part
        from delivery_hourly
        where matches_filter('campaign', campaign_id)
    )
    group by
        campaign_id, date, kiosk_id, spot_s, day_part, creative_id, hour_ts, local_hour, ots is null
),

summed_rows as materialized (from with_play_context('hourly_sums')),

-- One row per version, campaign, kiosk, venue and spot length: its candidate flights, best first.
candidate_flights as (
    select
        closing_id, campaign_id, kiosk_id, venue, played.spot_s,
        list(
            struct_pack(flight_key, booking_key, start_date, end_date)
            order by
                -- A flight without a spot length ranks below an exact match, and above the rest.
                coalesce(round(abs(flight.spot_s - played.spot_s)), 0.5),
                names_kiosk(flight, kiosk_id) or names_kiosk(flight, latest_id) desc,
                len(flight.venues) > 0 desc,
                start_date desc nulls last,
                flight_key
        ) as candidates
    from (
        select *, current_kiosk_id(kiosk_id) as latest_id
        from (select distinct campaign_id, kiosk_id, venue, spot_s from summed_rows)
    ) as played
    join flight_versions as flight using (campaign_id)
    where covers_kiosk(flight, kiosk_id, venue) or names_kiosk(flight, latest_id)
    group by all
),

assigned_rows as not materialized (
    select
        summed_rows.*,
        closed_dates.closing_id,
        list_filter(candidates, lambda flight: covers_date(flight, date)) as covering_flights
    from summed_rows
    left join closed_dates using (date)
    left join candidate_flights as candidate
        on candidate.campaign_id = summed_rows.campaign_id
        and candidate.kiosk_id = summed_rows.kiosk_id
        and candidate.spot_s = summed_rows.spot_s
        and candidate.venue is not distinct from summed_rows.venue
        and candidate.closing_id is not distinct from closed_dates.closing_id
),

keyed_assignments as not materialized (
    select
        * exclude (covering_flights),
        covering_flights[1].flight_key as flight_key,
        covering_flights[1].booking_key as booking_key,
        covering_flights[2].flight_key as next_flight_key,
        nullif(covering_flights[2].booking_key, booking_key) as next_booking_key
    from assigned_rows
),

located_rows as not materialized (
    select
        *,
        hour_ts is not null or is_any_split('kiosk') or getvariable('kiosk') is not null
        or campaign_id in (
            select campaign_id from flight_versions where booked_on_target_impressions > 0
        ) as needs_kiosk,
        is_any_split('venue') or getvariable('venue') is not null as needs_venue
    from keyed_assignments
),

pooled_rows as materialized (
    select
        campaign_id, date, day_part, creative_id, hour_ts, local_hour, rated, open_share,
        closing_id, flight_key, booking_key, next_flight_key, next_booking_key,
        case when needs_kiosk then kiosk_id end as kiosk_id,
        case when needs_kiosk or needs_venue then venue end as venue,
        ots is null as lacks_ots_count,
        sum(columns([
            'plays', 'played_s', 'observed_plays', 'unseen_plays', 'observed_s', 'impressions',
            'views', 'watchers', 'attention_s', 'ots'
        ]))
    from located_rows
    group by all
),

estimated_rows as materialized (from with_estimates('pooled_rows'))

from with_modelled_shares('estimated_rows');
