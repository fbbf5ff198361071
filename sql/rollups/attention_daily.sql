-- One row per kiosk, campaign, creative and second of the creative in which a face was in view.
-- A visit that began on the previous date, or that has no stored looks, is left out.

with exposure_spans as (
    select
        date, kiosk_id, exposures.campaign_id, exposures.creative_id, exposures.attention_s,
        clip_spans(
            coalesce(seen, [struct_pack(visits.start_ts, visits.end_ts)]),
            plays.start_ts, duration_s
        ) as visible_spans,
        clip_spans(looks, plays.start_ts, duration_s) as look_spans
    from exposures
    join plays using (date, kiosk_id, play_id)
    join visits using (date, kiosk_id, visit_id)
    where looks is not null
),

-- Plays that share the screen share a look, so looks are scaled to the exposure's attention.
weighted_spans as not materialized (
    select
        date, kiosk_id, campaign_id, creative_id,
        unnest(visible_spans || look_spans) as span,
        generate_subscripts(visible_spans || look_spans, 1) as span_index,
        span_index > len(visible_spans) as is_look,
        attention_s / list_sum(list_transform(look_spans, lambda look: look.end_s - look.start_s))
            as screen_fraction
    from exposure_spans
),

span_seconds as (
    select
        *,
        unnest(range(floor(span.start_s)::bigint, ceil(span.end_s)::bigint)) as second,
        least(span.end_s, second + 1) - greatest(span.start_s, second) as overlap_s
    from weighted_spans
)

select
    date, kiosk_id, campaign_id, creative_id, second,
    count(*) filter (span_index = 1 and second <= span.start_s) as new_exposures,
    round(coalesce(sum(overlap_s) filter (not is_look), 0), 3) as audience_s,
    round(coalesce(sum(overlap_s * screen_fraction) filter (is_look), 0), 3) as attention_s
from span_seconds
group by date, kiosk_id, campaign_id, creative_id, second;
