with measurements as materialized (select * from {{ ref('int_measurements') }}),

tag_starts as (
    select
        furnace,
        parameter,
        list(in_use_from) as start_times
    from {{ ref('int_tag_starts') }}
    group by all
),

-- A sum of rates is NULL if a tag in use is missing. A material with no charge counts as zero.
combined as (
    select
        basis,
        furnace,
        hour_end,
        parameter,
        case
            when any_value(parameters.combine) = 'mean' then avg(value)
            when bool_or(is_amount) then sum(value)
            when count(*) >= len([t for t in any_value(start_times) if t <= hour_end])
                then sum(value)
        end as value,
        avg(spread) as fluctuation,
        if(count(*) > 1, max(value) - min(value), null) as tag_range
    from measurements
    inner join {{ ref('udm_parameters') }} as parameters using (parameter)
    inner join tag_starts using (furnace, parameter)
    group by basis, furnace, hour_end, parameter
),

-- One column for each parameter. `X_fluctuation` and `X_spread` are statistics of parameter X.
pivoted as (
    select
        {% set names = get_parameter_names() -%}
        {% for name in names -%}
            {% set base_name, _, suffix = name.rpartition('_') -%}
            {% set statistic = base_name in names
                and {'fluctuation': 'fluctuation', 'spread': 'tag_range'}.get(suffix) -%}
            list({{ statistic or 'value' }})[
                list_position(list(parameter), '{{ base_name if statistic else name }}')
            ] as {{ name }},
        {% endfor %}
        basis,
        furnace,
        hour_end
    from combined
    group by basis, furnace, hour_end
),

-- A component is a material or a cooling circuit. A tag that names neither applies to all of them.
components as (
    select
        basis,
        furnace,
        hour_end,
        coalesce(material, circuit, '') as component,
        sum(value) filter (parameter = 'ore_charged') as ore,
        sum(value) filter (parameter = 'coke_charged') as coke,
        sum(value * coalesce(pace, 1)) filter (parameter = 'ore_charged') as ore_rate,
        sum(value * coalesce(pace, 1)) filter (parameter = 'coke_charged') as coke_rate,
        avg(value) filter (parameter = 'ore_fe') as fe,
        avg(value) filter (parameter = 'ore_v2o5') as v2o5,
        avg(value) filter (parameter = 'ore_moisture') as ore_water,
        avg(value) filter (parameter = 'coke_moisture') as coke_water,
        sum(value) filter (parameter = 'water_flow') as flow,
        avg(value) filter (parameter = 'inlet_water_temperature') as inlet,
        avg(value) filter (parameter = 'outlet_water_temperature') as outlet
    from measurements
    where is_per_component
    group by all
),

defaults as (
    select * from components
    where component = ''
),

moisture_starts as (
    select
        furnace,
        coalesce(material, '') as component,
        min(in_use_from) as in_use_from
    from {{ ref('int_tag_starts') }}
    where parameter in ('ore_moisture', 'coke_moisture')
    group by all
),

-- A material with no moisture tag in use is assumed to be weighed dry.
component_values as (
    select
        components.basis,
        components.furnace,
        components.hour_end,
        components.ore,
        components.coke,
        components.ore_rate,
        components.coke_rate,
        components.flow,
        if(components.hour_end >= moisture_starts.in_use_from, null, 0) as assumed_water,
        components.ore
        * (1 - coalesce(components.ore_water, defaults.ore_water, assumed_water) / 100) as dry_ore,
        components.coke
        * (1 - coalesce(components.coke_water, defaults.coke_water, assumed_water) / 100)
            as dry_coke,
        coalesce(components.fe, defaults.fe) as fe,
        coalesce(components.v2o5, defaults.v2o5) as v2o5,
        -- Water takes up 0.00418 GJ per m3 and kelvin.
        0.00418 * components.flow * (
            coalesce(components.outlet, defaults.outlet)
            - coalesce(components.inlet, defaults.inlet)
        ) as heat,
        if(copper_circuits = [], null, list_contains(copper_circuits, components.component))
            as is_copper
    from components
    left join defaults using (basis, furnace, hour_end)
    left join moisture_starts
        on
            components.furnace = moisture_starts.furnace
            and components.component = moisture_starts.component
    inner join {{ ref('udm_furnaces') }} as furnaces on components.furnace = furnaces.furnace
),

-- A blend needs an assay of every material charged, and a heat load needs every circuit.
totals as (
    select
        basis,
        furnace,
        hour_end,
        if(count_if(ore > 0 and dry_ore is null) > 0, null, sum(dry_ore)) as ore_dry,
        if(count_if(coke > 0 and dry_coke is null) > 0, null, sum(dry_coke)) as coke_dry,
        coalesce(sum(ore_rate) / nullif(sum(ore), 0), 1) as ore_pace,
        coalesce(sum(coke_rate) / nullif(sum(coke), 0), 1) as coke_pace,
        if(count_if(ore > 0 and fe is null) > 0, null, sum(dry_ore * fe)) / nullif(ore_dry, 0)
            as blend_fe,
        if(count_if(ore > 0 and v2o5 is null) > 0, null, sum(dry_ore * v2o5)) / nullif(ore_dry, 0)
            as blend_v2o5,
        if(count(heat) = count(flow), sum(heat), null) as circuit_heat,
        sum(heat * is_copper::int) as copper_heat
    from component_values
    group by basis, furnace, hour_end
)

select
    * replace (
        if(ore_charged is null, null, ore_dry) as ore_dry,
        if(ore_charged is null, null, blend_fe) as blend_fe,
        if(ore_charged is null, null, blend_v2o5) as blend_v2o5,
        if(coke_charged is null, null, coke_dry) as coke_dry,
        if(water_flow is null, null, circuit_heat) as circuit_heat
    )
from pivoted
left join totals using (basis, furnace, hour_end)
