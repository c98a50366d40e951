{%- set max_flatline_rate = 0.1 -%}
{%- set false_positive_probability = '1e-9' -%}

-- A closed valve gives a constant zero, and many signals are constant during a stoppage, so neither
-- counts. Only a change of value ends a flatline: a stoppage or a data gap does not.
with flat_hours as (
    select
        flatlines.furnace,
        flatlines.tag_id,
        flatlines.hour_end,
        flatlines.flatline_rate,
        not coalesce(
            flatlines.constant_value = lag(flatlines.constant_value) over by_time
            and coalesce(flatlines.last_change_ms, 0)
            <= epoch_ms(lag(flatlines.hour_end) over by_time),
            false
        ) as is_flatline_start
    from {{ ref('int_sensor_flatlines') }} as flatlines
    inner join {{ ref('dwd_furnace_hourly') }} as hours using (furnace, hour_end)
    where flatlines.constant_value <> 0 and not hours.stopped
    window by_time as (partition by flatlines.tag_id order by flatlines.hour_end)
),

numbered as (
    select
        *,
        count_if(is_flatline_start) over (partition by tag_id order by hour_end) as flatline_index
    from flat_hours
),

-- Set points and coarse readings have a high `flatline_rate`, and are never stuck. Another tag is
-- stuck once a flatline of that length is less likely than `false_positive_probability`.
flatlines as (
    select
        furnace,
        tag_id,
        list(hour_end order by hour_end) as hour_ends,
        arg_min_null(flatline_rate, hour_end) as initial_rate,
        greatest(3, ceil(
            ln({{ false_positive_probability }}) / ln(least(initial_rate, {{ max_flatline_rate }}))
        ))::bigint as min_hour_count
    from numbered
    group by furnace, tag_id, flatline_index
),

-- At most 48 hours before the detection are marked, to stay within the incremental scope.
stuck as (
    select
        furnace,
        tag_id,
        hour_ends[min_hour_count] as detected_at,
        [h for h in hour_ends if epoch_ms(detected_at) - epoch_ms(h) <= {{ hours_to_ms(48) }}]
            as hour_ends
    from flatlines
    where initial_rate < {{ max_flatline_rate }} and min_hour_count <= len(flatlines.hour_ends)
)

select
    furnace,
    tag_id,
    hour_ends[1] as since,
    detected_at,
    unnest(hour_ends) as hour_end
from stuck
