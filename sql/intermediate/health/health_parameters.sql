-- The window of `report health`, and the thresholds that several of its models use.

-- The report's `lookback` header must equal this.
create or replace temp macro health_lookback_days() as 180;

-- `last_date` is the last stored date of a session. It is a constant, so the scans skip earlier
-- partitions. In a DuckDB shell it is not set, and `health_calendar` applies the window.
create or replace temp macro in_health_window(day, window_days) as
    day >= coalesce(getvariable('last_date')::date - window_days, date '0001-01-01')
    and day <= coalesce(getvariable('date_to')::date, date '9999-12-31');

-- How many earlier dates a baseline holds, and how long an unlisted kiosk is expected back.
create or replace temp macro health_baseline_days() as 35;

-- The fractions of blind time and of failed clips at which footage is faulty.
create or replace temp macro max_blind_fraction() as 0.3;
create or replace temp macro max_failed_clip_fraction() as 0.2;

-- The thresholds of `inspect` and of `commission`. A test checks them against the Python constants.
create or replace temp macro min_person_s() as 20;
create or replace temp macro max_small_fraction() as 0.25;
create or replace temp macro max_occluded_fraction() as 0.3;
create or replace temp macro min_stopper_count() as 20;
create or replace temp macro max_screen_angle_error_deg() as 8;

-- The factor by which the fraction of passers with a face may change, and the passers that it needs.
create or replace temp macro face_tolerance() as 1.7;
create or replace temp macro min_face_sample() as 20;

-- -1 or 1 if a count is beyond `tolerance` and beyond chance, and otherwise 0. The square root of a
-- Poisson count has a standard deviation of 0.5, so the second test is at four of those.
create or replace temp macro classify_traffic_change(
    people, low_people, high_people, tolerance
) as case
    when people < low_people / tolerance and sqrt(low_people) - sqrt(people) > 2 then -1
    when people > high_people * tolerance and sqrt(people) - sqrt(high_people) > 2 then 1
    else 0
end;

-- The same for a fraction of `passers`, in standard errors of its arcsine transform.
create or replace temp macro classify_face_change(fraction, baseline_fraction, passers) as if(
    2 * sqrt(passers) * abs(asin(sqrt(fraction)) - asin(sqrt(baseline_fraction))) > 3.5
        and fraction not between baseline_fraction / face_tolerance()
            and baseline_fraction * face_tolerance(),
    sign(fraction - baseline_fraction)::int,
    0
);

-- A shift opens with a change, and closes only on a date that is back near the baseline.
create or replace temp macro next_shift(open_shift, change, is_near_baseline) as
    case when change <> 0 then change when is_near_baseline then 0 else open_shift end;
