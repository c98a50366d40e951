with bins as (
    -- Most probabilities are small, so the lower bins are narrower.
    select unnest([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7]::double[]) as probability_from
)

select
    outcomes.furnace,
    outcomes.target,
    outcomes.horizon_h,
    outcomes.source,
    outcomes.model,
    outcomes.side,
    outcomes.limit_value,
    bins.probability_from,
    count(*) as hours,
    avg(outcomes.probability) as mean_probability,
    avg(outcomes.beyond_limit::int) as observed_rate
from {{ ref('ads_forecast_limit_outcomes') }} as outcomes
asof join bins on outcomes.probability >= bins.probability_from
group by all
