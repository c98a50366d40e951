-- depends_on: {{ ref('int_changes') }}
select
    basis,
    furnace,
    hour_end,
    stopped,
    {% for name in get_parameter_names() -%}
        {{ name }}::double as {{ name }},
    {% endfor %}
    coke_dry,
    ore_dry,
    iron_charged,
    vanadium_charged
from {{ ref('int_plant_formulas') }}
where not is_tap
order by basis, furnace, hour_end
