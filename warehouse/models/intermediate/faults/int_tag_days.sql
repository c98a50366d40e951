with hours as not materialized (
    select
        hourly.*,
        {{ ms_to_timestamp(ceil_to_period_ms('epoch_ms(hourly.hour_end)', 86400000)) }} as day_end
    from {{ ref('dwd_tag_hourly') }} as hourly
    inner join {{ get_scope(1) }} as scope
        on
            hourly.furnace = scope.furnace and hourly.hour_end > scope.read_after
            and hourly.hour_end <= scope.write_until
),

delivered as (
    select distinct
        furnace,
        feed,
        hour_end
    from hours
    where raw_value is not null
),

-- An hour with no value is the instrument's fault only if its feed delivered some reading.
failures as (
    select
        tag_id,
        day_end,
        list({
            'hour_end': hour_end,
            'kind': case
                when quality = 'implausible' then 'implausible'
                when raw_value is not null then 'beyond_limits'
                else 'dead'
            end
        }) as failed_hours
    from hours
    semi join delivered using (furnace, feed, hour_end)
    where quality in ('implausible', 'missing') and not stopped
    group by tag_id, day_end
),

days as (
    select
        furnace,
        tag_id,
        day_end,
        max(hour_end) filter (coverage > 0) as last_good,
        max(hour_end) filter (raw_value is not null) as last_read,
        max(hour_end) filter (value is not null) as last_usable,
        max(hour_end) filter (value is not null and not stopped) as last_usable_running
    from hours
    group by all
)

select * from days
left join failures using (tag_id, day_end)
