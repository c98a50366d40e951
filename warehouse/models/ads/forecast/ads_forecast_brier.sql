select
    furnace,
    target,
    horizon_h,
    source,
    model,
    side,
    limit_value,
    count(*) as hours,
    avg(beyond_limit::int) as observed_rate,
    avg(probability) as mean_probability,
    avg((probability - beyond_limit::int) ** 2) as brier,
    avg((persistence_probability - beyond_limit::int) ** 2) as persistence_brier,
    brier / nullif(persistence_brier, 0) as ratio
from {{ ref('ads_forecast_limit_outcomes') }}
group by furnace, target, horizon_h, source, model, side, limit_value
