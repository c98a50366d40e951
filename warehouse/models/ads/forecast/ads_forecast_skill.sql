with evaluated as (
    {{ select_evaluated_forecasts(30) }}
),

validation as (
    select
        *,
        'validation' as source,
        'default' as model
    from {{ read_stored('forecast', 'forecast_validation') }}
),

outcomes as (
    from evaluated
    union all by name
    from validation
),

-- Assays are rounded, so an error equal to the tolerance is common. It counts as a hit.
tolerances as (
    select
        target,
        unnest(tolerance) as width,
        unnest(tolerance) * (1 + 1e-6) as max_hit_error,
        generate_subscripts(tolerance, 1) as tolerance_index
    from {{ ref('udm_targets') }}
),

by_tolerance as (
    select
        outcomes.furnace,
        outcomes.target,
        outcomes.horizon_h,
        outcomes.source,
        outcomes.model,
        tolerances.tolerance_index,
        tolerances.width,
        count(*) as hours,
        sqrt(avg((forecast - actual) ** 2)) as rmse,
        sqrt(avg((persistence - actual) ** 2)) as persistence_rmse,
        avg((abs(forecast - actual) <= max_hit_error)::int) as hit_rate,
        avg((abs(persistence - actual) <= max_hit_error)::int) as persistence_hit_rate,
        avg((actual between low and high)::int) as range_coverage
    from outcomes
    inner join tolerances on outcomes.target = tolerances.target
    group by all
),

skill as (
    select
        * exclude (tolerance_index, width),
        rmse / nullif(persistence_rmse, 0) as ratio,
        width as tolerance,
        list(hit_rate) over widths as hit_rates,
        list(persistence_hit_rate) over widths as persistence_hit_rates
    from by_tolerance
    window
        widths as (
            partition by furnace, target, horizon_h, source, model
            order by tolerance_index rows between unbounded preceding and unbounded following
        )
    qualify tolerance_index = 1
)

select
    furnace,
    target,
    horizon_h,
    source,
    model,
    hours,
    rmse,
    persistence_rmse,
    ratio,
    tolerance,
    hit_rate,
    persistence_hit_rate,
    hit_rates,
    persistence_hit_rates,
    range_coverage,
    source = 'issued' and hours >= 120 and coalesce(
        ratio > least(
            1.02,
            0.2 + max(ratio) filter (source = 'validation') over (
                partition by furnace, target, horizon_h
            )
        ),
        false
    ) as decayed
from skill
order by furnace, target, source, model, horizon_h
