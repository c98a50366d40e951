{# The forecasts that have an outcome, with their `source`: the backtest's, and those issued for
   the last `day_count` days of each furnace and target. The join spares a scan of all history. #}
{% macro select_evaluated_forecasts(day_count) -%}
    select
        * exclude (earliest_at) replace ('default' as model),
        'issued' as source
    from {{ ref('ads_forecast_outcomes') }}
    inner join (
        select
            furnace,
            target,
            max(hour_end) - to_hours({{ 2 * day_count * 24 }}) as earliest_at
        from {{ ref('ads_forecast') }}
        group by all
    ) using (furnace, target)
    where actual is not null and hour_end > earliest_at
    qualify
        epoch_ms(max(hour_end) over (partition by furnace, target)) - epoch_ms(hour_end)
        < {{ hours_to_ms(day_count * 24) }}
    union all by name
    select
        *,
        'backtest' as source
    from {{ ref('ads_backtest') }}
    where actual is not null
{%- endmacro %}
