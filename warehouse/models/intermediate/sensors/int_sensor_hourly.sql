with segments as (
    select
        runs.furnace,
        runs.tag_id,
        runs.hour_ms,
        runs.to_ms - runs.from_ms as length_ms,
        runs.mean as value,
        runs.mean as raw_value,
        runs.variance,
        runs.min_value,
        runs.max_value,
        runs.is_change_only,
        runs.known_ms,
        'good' as rule
    from {{ ref('int_sensor_runs') }} as runs
    {{ join_scope('runs.hour_ms') }}
    where runs.state = 'good'
    union all by name
    select
        imputations.* exclude (sampled_ms, hour_end),
        epoch_ms(imputations.hour_end) as hour_ms,
        0 as variance,
        imputations.rule = 'held' as is_change_only
    from {{ ref('int_sensor_imputations') }} as imputations
    {{ join_scope('imputations.hour_end') }}
),

-- `known_value` excludes every segment whose value depends on a later sample.
hourly as (
    select
        furnace,
        tag_id,
        hour_ms,
        sum(length_ms) filter (rule in ('good', 'held')) as known_length_ms,
        sum(value * length_ms) / sum(length_ms) filter (value is not null) as mean,
        sum(value * length_ms) filter (rule in ('good', 'held')) / known_length_ms as known_value,
        sum(raw_value * length_ms) / sum(length_ms) filter (raw_value is not null) as raw_mean,
        sum((variance + value ** 2) * length_ms) filter (rule in ('good', 'held'))
        / known_length_ms as mean_square,
        least(coalesce(sum(length_ms) filter (rule in ('good', 'held', 'kept')), 0) / 3600000, 1)
            as coverage,
        sum(length_ms) filter (value is not null) >= 3600000 as is_complete,
        if(min(min_value) = max(max_value) and not bool_or(is_change_only), min(min_value), null)
            as constant_value,
        bool_or(rule in ('spike', 'limit')) as is_repaired,
        bool_or(rule = 'gap') as is_filled,
        bool_and(rule = 'held') as is_held,
        max(known_ms) as known_ms
    from segments
    group by furnace, tag_id, hour_ms
)

select
    hourly.furnace,
    hourly.tag_id,
    {{ ms_to_timestamp('hourly.hour_ms') }} as hour_end,
    hourly.mean as value,
    hourly.known_value,
    hourly.raw_mean as raw_value,
    hourly.coverage,
    hourly.constant_value,
    case
        when tags.period_ms = 3600000 or hourly.known_value is null then null
        when hourly.constant_value is not null then 0
        else sqrt(greatest(hourly.mean_square - hourly.known_value ** 2, 0))
    end as spread,
    case
        when hourly.mean is null then 'missing'
        when hourly.is_held then 'held'
        when not hourly.is_complete then 'partial'
        when hourly.is_repaired then 'repaired'
        when hourly.is_filled then 'filled'
        else 'good'
    end as quality,
    {{ ceil_to_hour_ms('greatest(hour_ms, coalesce(known_ms, hour_ms + tags.delay_ms))') }}
        as known_hour_ms
from hourly
inner join {{ ref('udm_tags') }} as tags on hourly.tag_id = tags.tag_id
order by hourly.hour_ms
