select
    forecasts.*,
    case forecasts.target
        {% for name in get_parameter_names() -%}
            when '{{ name }}' then measured.{{ name }}
        {% endfor -%}
        else scores.score
    end as actual
from {{ ref('ads_forecast') }} as forecasts
left join {{ ref('ads_input_outcomes') }} as measured
    on forecasts.furnace = measured.furnace and forecasts.hour_end = measured.hour_end
-- A forecast of the score is compared only with the score version that it predicted.
left join {{ ref('ads_score_hourly') }} as scores
    on
        forecasts.furnace = scores.furnace
        and forecasts.hour_end = scores.hour_end
        and forecasts.score_version = scores.version
