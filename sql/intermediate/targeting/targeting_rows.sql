-- One row per row of the `targeting` report (`key`).
-- depends: targeting_sums
-- materialized: yes

select key, any_value(row_key) as row_key, bool_or(has_reactive_plays) as has_reactive_plays
from targeting_sums
where date is null
group by key;
