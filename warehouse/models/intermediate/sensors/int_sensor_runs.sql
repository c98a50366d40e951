-- depends_on: {{ ref('int_days') }} {{ ref('int_batches') }}
with periods as (
    select
        any_value(day_id) as day_id,
        tag_id,
        any_value(hour_ms) as hour_ms,
        bool_or(is_change_only) as is_change_only,
        state,
        to_ms - max(length_ms) as from_ms,
        to_ms,
        sampled_ms,
        any_value(radius) as radius,
        sum(value_sum) / sum(valid_count) as mean,
        sum(value_sum_squares) / sum(valid_count) as mean_square,
        min(min_value) as min_value,
        max(max_value) as max_value,
        if(count(*) = 1, any_value(first_reading), mean) as first_reading,
        if(count(*) = 1, any_value(last_reading), mean) as last_reading,
        max(known_ms) as known_ms
    from {{ ref('int_sensor_sample_states') }}
    group by tag_id, to_ms, state, sampled_ms
),

-- In a change-only feed, each reading is valid until the next one.
linked as (
    select
        periods.* replace (
            if(
                is_change_only and state = 'good',
                greatest(lead(from_ms) over by_time, to_ms),
                to_ms
            ) as to_ms
        ),
        not coalesce(
            state = 'good' and lag(state) over by_time = 'good'
            and (is_change_only or lag(to_ms) over by_time = from_ms),
            false
        ) as is_run_start
    from periods
    window by_time as (partition by tag_id, hour_ms order by to_ms, sampled_ms)
),

numbered as (
    select
        * exclude (is_run_start),
        count_if(is_run_start) over (
            partition by tag_id, hour_ms order by from_ms, sampled_ms rows unbounded preceding
        )::bigint as run_index
    from linked
),

runs as (
    select
        any_value(day_id) as day_id,
        tag_id,
        hour_ms,
        bool_or(is_change_only) as is_change_only,
        any_value(state) as state,
        min(from_ms) as from_ms,
        max(to_ms) as to_ms,
        any_value(sampled_ms) as sampled_ms,
        any_value(radius) as radius,
        weighted_avg(mean, numbered.to_ms - numbered.from_ms) as run_mean,
        weighted_avg(mean_square, numbered.to_ms - numbered.from_ms) - run_mean ** 2 as variance,
        min(min_value) as min_value,
        max(max_value) as max_value,
        arg_min(first_reading, numbered.to_ms) as first_reading,
        arg_max(last_reading, numbered.to_ms) as last_reading,
        max(known_ms) as known_ms
    from numbered
    group by tag_id, hour_ms, run_index
)

select
    runs.day_id,
    tags.furnace,
    runs.tag_id,
    runs.hour_ms,
    runs.is_change_only,
    runs.state,
    runs.from_ms,
    runs.to_ms,
    runs.sampled_ms,
    runs.radius * tags.unit_factor as radius,
    if(runs.min_value = runs.max_value, runs.min_value, runs.run_mean) * tags.unit_factor
    + tags.unit_offset as mean,
    if(runs.min_value = runs.max_value, 0, greatest(runs.variance, 0)) * tags.unit_factor ** 2
        as variance,
    runs.min_value * tags.unit_factor + tags.unit_offset as min_value,
    runs.max_value * tags.unit_factor + tags.unit_offset as max_value,
    runs.first_reading * tags.unit_factor + tags.unit_offset as first_reading,
    runs.last_reading * tags.unit_factor + tags.unit_offset as last_reading,
    runs.known_ms
from runs
inner join {{ ref('udm_tags') }} as tags on runs.tag_id = tags.tag_id
order by runs.hour_ms
