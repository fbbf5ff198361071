-- One row per row of `health_traffic_days`: the date compared with the kiosk's baseline.
-- depends: health_traffic_days
-- materialized: yes
--
-- A date joins the baseline only while no change is open, so a lasting fault never becomes normal.
-- That makes each date depend on the result of the last, hence the recursion. A `shift` is -1 while
-- a fall is open, 1 while a rise is, and otherwise 0. A `change` is what the date itself shows.

with recursive traffic_days as materialized (from health_traffic_days),

steps as (
    select distinct
        series_id,
        0::bigint as series_index,
        []::struct(weekday bigint, on_weekend boolean, traffic double, face_fraction double)[]
            as baseline,
        0 as traffic_shift, 0 as face_shift, 0 as traffic_change, 0 as face_change,
        null::double as low_people, null::double as high_people, null::double as baseline_faces
    from traffic_days
    union all (
        with samples as (
            select
                day.*, baseline, traffic_shift as open_traffic_shift, face_shift as open_face_shift,
                [past.traffic for past in baseline if past.weekday = day.weekday] as same_weekdays,
                [past.traffic for past in baseline if past.on_weekend = day.on_weekend]
                    as similar_days,
                [past.face_fraction for past in baseline if past.face_fraction is not null]
                    as face_fractions
            from traffic_days as day
            join steps on day.series_id = steps.series_id
                and day.series_index = steps.series_index + 1
        ),

        expectations as (
            select
                *,
                len(similar_days) >= if(len(same_weekdays) > 0, 2, 3) as has_baseline,
                -- The counts that this date's footage would hold on a quiet and on a busy day.
                exposure * least(list_median(same_weekdays), list_median(similar_days))
                    * least(neighbour_change, 1) as low_people,
                exposure * greatest(list_median(same_weekdays), list_median(similar_days))
                    * greatest(neighbour_change, 1) as high_people,
                -- Three robust standard deviations of log traffic, as a factor from 2 to 4.
                least(4, greatest(2, exp(
                    3 * 1.48 * list_mad([ln(value + 1) for value in similar_days])
                ))) as tolerance,
                case when len(face_fractions) >= 3 then list_median(face_fractions) end
                    as baseline_faces
            from samples
        ),

        changes as (
            select
                *,
                if(
                    has_baseline,
                    classify_traffic_change(people, low_people, high_people, tolerance),
                    0
                )
                    as traffic_change,
                classify_face_change(face_fraction, baseline_faces, passers) as face_change
            from expectations
        ),

        shifts as (
            select
                *,
                next_shift(open_traffic_shift, traffic_change, has_baseline and if(
                    open_traffic_shift < 0,
                    people >= greatest(low_people / sqrt(tolerance), 5),
                    people <= high_people * sqrt(tolerance)
                )) as traffic_shift,
                next_shift(open_face_shift, face_change, passers >= min_face_sample() and if(
                    open_face_shift < 0,
                    face_fraction >= baseline_faces / sqrt(face_tolerance()),
                    face_fraction <= baseline_faces * sqrt(face_tolerance())
                )) as face_shift
            from changes
        )

        select
            series_id, series_index,
            if(traffic_shift = 0 and face_shift = 0, list_prepend({
                'weekday': weekday, 'on_weekend': on_weekend, 'traffic': traffic,
                'face_fraction': if(passers >= min_face_sample(), face_fraction, null)
            }, baseline)[:health_baseline_days()], baseline),
            traffic_shift, face_shift, traffic_change, face_change,
            low_people, high_people, baseline_faces
        from shifts
    )
)

select kiosk_id, date, people, face_fraction, steps.* exclude (baseline)
from steps
join traffic_days using (series_id, series_index);
