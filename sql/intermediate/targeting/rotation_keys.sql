-- One row per row of the `targeting` report (`key`), and kiosk and date of its baseline.
--
-- The baseline is the inventory that the campaign's flights name, or else the kiosks that pass the
-- filters. A split narrows it to the row's own dates and kiosks.
-- depends: targeting_rows inventory_days flight_versions
-- materialized: yes

select distinct key, targets.target, kiosk_id, date
from (
    select
        date, kiosk_id, venue, closing_id, split_key,
        matches_location(date, kiosk_id) as is_requested
    from inventory_days
) as inventory
join flight_versions as flight
    on flight.closing_id is not distinct from inventory.closing_id
    and is_booked(flight, date, kiosk_id, venue)
    and (is_requested or len(flight.venues) + len(flight.kiosks) > 0)
join campaign_targets as targets
    on targets.campaign_id = flight.campaign_id
    and targets.closing_id is not distinct from flight.closing_id
join targeting_rows
    on row_key.campaign_id = flight.campaign_id and row_key.target = targets.target
    and row_key.split_key = split_key;
