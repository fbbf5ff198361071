-- One row per kiosk, hour, age group and gender. An observed hour with nobody has a row of zeros.

select
    date,
    kiosk_id,
    hour_ts,
    hours.local_hour,
    coalesce(age_group, 'unknown') as age_group,
    coalesce(gender, 'unknown') as gender,
    count(dwell_s) as visits,
    count(*) filter (is_watcher(attention_s)) as watchers,
    round(coalesce(sum(dwell_s), 0), 3) as dwell_s,
    round(coalesce(sum(attention_s), 0), 3) as attention_s,
    observed_s
from hours
left join hour_visits using (date, kiosk_id, hour_ts)
group by all
having observed_s > 0 or visits > 0;
