{%- set max_gap_ms = hours_to_ms(48) -%}

with spans as (
    select
        furnace,
        feed,
        kind,
        first_ms,
        max(last_ms) over by_time as last_ms,
        lead(first_ms) over by_time as next_ms
    from {{ ref('int_partitions') }}
    where kind <> 'stoppages'
    window
        by_time as (partition by furnace, feed order by first_ms, last_ms rows unbounded preceding)
),

-- An hour closes when a sensor feed has a timestamp at or after its end. A furnace without sensor
-- feeds closes the hour of its last record.
closing_times as (
    select
        furnace,
        coalesce(
            {{ ceil_to_hour_ms("max(last_ms) filter (kind = 'sensor') + 1") }}
            - {{ hours_to_ms(1) }},
            {{ ceil_to_hour_ms('max(last_ms)') }}
        ) as closed_ms
    from spans
    group by furnace
),

span_hours as (
    select
        furnace,
        feed,
        if(next_ms - last_ms <= {{ max_gap_ms }}, greatest(next_ms, last_ms), last_ms) as until_ms,
        {{ ceil_to_hour_ms('until_ms') }} as delivered_ms,
        unnest(generate_series(
            {{ ceil_to_hour_ms('first_ms') }},
            {{ ceil_to_hour_ms('last_ms') }} + {{ max_gap_ms }},
            {{ hours_to_ms(1) }}
        )) as hour_ms
    from spans
)

select
    span_hours.furnace,
    span_hours.feed,
    span_hours.hour_ms,
    bool_or(span_hours.hour_ms <= span_hours.delivered_ms) as is_delivered
from span_hours
inner join closing_times
    on span_hours.furnace = closing_times.furnace and span_hours.hour_ms <= closing_times.closed_ms
group by all
