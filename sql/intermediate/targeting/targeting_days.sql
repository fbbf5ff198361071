-- The kiosk-days of `targeting_sums` that have known impressions and a target.
-- depends: targeting_sums
-- materialized: no

from targeting_sums where on_target is not null;
