-- One row per kiosk, hour, age bracket and gender.

select
    date,
    kiosk_id,
    hour_ts,
    local_hour,
    age_bracket(age_years) as age_bracket,
    gender,
    count(*) as visits,
    count(*) filter (is_watcher(attention_s)) as watchers,
    round(sum(dwell_s), 3) as dwell_s,
    round(sum(attention_s), 3) as attention_s
from hour_visits
group by all;
