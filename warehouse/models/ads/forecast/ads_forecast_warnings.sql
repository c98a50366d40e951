with thresholds as (
    select unnest([0.1, 0.2, 0.3, 0.4, 0.5, 0.7]::double[]) as threshold
),

hours as (
    select
        *,
        probability >= threshold as is_warned,
        beyond_limit and lag(beyond_limit) over in_time is not true as starts_excursion,
        is_warned and lag(probability >= threshold) over in_time is not true as starts_warning
    from {{ ref('ads_forecast_limit_outcomes') }}
    cross join thresholds
    window
        in_time as (
            partition by furnace, target, horizon_h, source, model, side, limit_value, threshold
            order by hour_end
        )
),

numbered as (
    select
        *,
        sum(starts_warning::int) over (
            partition by furnace, target, horizon_h, source, model, side, limit_value, threshold
            order by hour_end
        ) as warning_number
    from hours
)

select
    furnace,
    target,
    horizon_h,
    source,
    model,
    side,
    limit_value,
    threshold,
    count(*) filter (starts_excursion) as excursions,
    count(*) filter (starts_excursion and is_warned) as warned_excursions,
    warned_excursions / nullif(excursions, 0) as warned_share,
    count(*) filter (starts_warning)
    - count(distinct warning_number) filter (is_warned and beyond_limit) as false_warnings,
    7 * false_warnings
    / count(distinct epoch_ms(hour_end) // {{ hours_to_ms(24) }}) as false_warnings_per_week
from numbered
group by furnace, target, horizon_h, source, model, side, limit_value, threshold
