-- Excursions are rare, so the period is longer than that of ads_forecast_skill.
with outcomes as (
    {{ select_evaluated_forecasts(90) }}
),

sides as (
    select
        outcomes.*,
        sides.side,
        sides.side = 'above_max' as is_upper
    from outcomes
    cross join (values ('above_max'), ('below_min')) as sides (side)
)

select
    furnace,
    target,
    horizon_h,
    source,
    model,
    side,
    if(is_upper, max_limit, min_limit) as limit_value,
    hour_end,
    if(is_upper, probability_above_max, probability_below_min) as probability,
    if(
        is_upper, persistence_probability_above_max, persistence_probability_below_min
    ) as persistence_probability,
    if(is_upper, actual > max_limit, actual < min_limit) as beyond_limit
from sides
where probability is not null and persistence_probability is not null
