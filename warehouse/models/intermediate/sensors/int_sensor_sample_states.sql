with segments as materialized (select * from {{ ref('int_sensor_segments') }}),

unnested as (
    select
        * exclude (samples, offsets_ms),
        unnest(samples) as reading,
        minute_start_ms + unnest(offsets_ms) as sampled_ms
    from segments
    where needs_sample_scan
),

samples as materialized (
    select
        day_id,
        tag_id,
        hour_ms,
        period_ms,
        is_change_only,
        radius,
        known_ms,
        sampled_ms,
        reading,
        case
            when reading is null then 'blank'
            when reading not between file_min and file_max then 'limit'
            else 'good'
        end as state
    from unnested
    qualify row_number() over (
        partition by tag_id, sampled_ms order by reading is null asc, precedence desc
    ) = 1
),

windowed as (
    select
        *,
        list(reading) over (
            partition by tag_id, hour_ms order by sampled_ms
            range between {{ get_spike_window_periods() }} * period_ms preceding -- noqa: PRS
            and {{ get_spike_window_periods() }} * period_ms following
        ) as window_readings
    from samples
    where radius is not null and state = 'good'
),

-- The distance rule: fewer than k other samples of the window lie within the radius.
classified as (
    select
        * exclude (window_readings) replace (if(
            len([x for x in window_readings if abs(x - reading) <= radius]) - 1
            < {{ get_max_spike_samples() }},
            'outlier_candidate', 'good'
        ) as state)
    from windowed
    union all
    select * from samples
    where (radius is null or state <> 'good') and (state <> 'blank' or is_change_only)
)

select
    day_id,
    tag_id,
    hour_ms,
    is_change_only,
    'good' as state,
    to_ms,
    length_ms,
    valid_count,
    value_sum,
    value_sum_squares,
    min_value,
    max_value,
    first_reading,
    last_reading,
    known_ms
from segments
where not needs_sample_scan
union all by name
select
    day_id,
    tag_id,
    hour_ms,
    is_change_only,
    state,
    {{ ceil_to_period_ms('sampled_ms', 'period_ms') }} as to_ms,
    period_ms as length_ms,
    if(state = 'good', null, sampled_ms) as sampled_ms,
    if(state = 'outlier_candidate', radius, null) as radius,
    1 as valid_count,
    reading as value_sum,
    reading * reading as value_sum_squares,
    reading as min_value,
    reading as max_value,
    reading as first_reading,
    reading as last_reading,
    known_ms
from classified
