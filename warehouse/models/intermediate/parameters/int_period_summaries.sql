with scope as not materialized (select * from {{ get_scope(4) }}),

tap_hours as (
    select
        furnace,
        {{ ceil_to_hour_ms('epoch_ms(first_sampled_at)') }} as hour_ms,
        sum(tap_weight) as iron_tapped_t,
        count(tap_weight) as tap_count
    from {{ ref('dwd_furnace_tap') }}
    inner join scope using (furnace)
    where first_sampled_at >= scope.read_after
    group by all
),

parameter_hours as not materialized (
    select hourly.* from {{ ref('dwd_parameter_hourly') }} as hourly
    inner join scope
        on
            hourly.furnace = scope.furnace and hourly.hour_end > scope.read_after
            and hourly.hour_end <= scope.write_until
),

-- A tapping parameter counts only in the hours in which it was sampled. Its carried values would
-- weight each assay by the time until the next one.
hours as (
    select
        periods.period,
        hours.furnace,
        hours.day,
        if(periods.period = 'shift', hours.shift, null) as shift,
        if(periods.period = 'shift', hours.shift_start, null) as shift_start,
        if(periods.period = 'shift', hours.shift_end, null) as shift_end,
        hours.hour_end,
        hours.stopped,
        parameters.* exclude (basis, furnace, hour_end, stopped) replace (
            {% for name in get_parameter_names('tapping') -%}
                measured.{{ name }} as {{ name }}{{ ',' if not loop.last }}
            {% endfor %}
        ),
        taps.iron_tapped_t,
        taps.tap_count
    from {{ ref('dwd_furnace_hourly') }} as hours
    inner join scope
        on
            hours.furnace = scope.furnace and hours.hour_end > scope.read_after
            and hours.hour_end <= scope.write_until
    left join parameter_hours as parameters
        on
            hours.furnace = parameters.furnace and hours.hour_end = parameters.hour_end
            and parameters.basis = 'hindsight'
    left join parameter_hours as measured
        on
            hours.furnace = measured.furnace and hours.hour_end = measured.hour_end
            and measured.basis = 'measured'
    left join tap_hours as taps
        on hours.furnace = taps.furnace and epoch_ms(hours.hour_end) = taps.hour_ms
    cross join (values ('shift'), ('day')) as periods (period)
),

-- Totals include stopped hours. Fuel is also charged in hours with no ore, which have no ratio.
totals as (
    select
        period,
        furnace,
        day,
        shift,
        shift_start,
        shift_end,
        max(hour_end) as last_hour_end,
        count(*) as hours,
        count_if(stopped)::bigint as stopped_hours,
        sum(ore_charged) as ore_t,
        sum(coke_charged) as coke_t,
        sum(coal_injection) as coal_t,
        sum(iron_charged) as theoretical_iron_t,
        sum(iron_tapped_t) as iron_tapped_t,
        coalesce(sum(tap_count), 0)::bigint as weighed_taps,
        avg((coal_injection is not null)::int) filter (not stopped) as coal_coverage,
        avg((is_iron_known is true)::int) filter (not stopped) as theoretical_iron_coverage,
        1000 * sum(coke_dry) filter (is_iron_known)
        / nullif(sum(iron_charged) filter (coke_dry is not null), 0) as total_coke_ratio,
        1000 * sum(coal_injection) filter (is_iron_known)
        / nullif(sum(iron_charged) filter (coal_injection is not null), 0) as total_coal_ratio
    from (
        select
            *,
            iron_charged is not null or ore_charged = 0
            or ore_charged is null and (stopped or coke_dry > 0) as is_iron_known
        from hours
    )
    group by all
),

-- Means cover running hours. A ratio of totals is the mean of the hourly ratios, weighted by their
-- denominator.
means as (
    select
        period,
        furnace,
        day,
        shift_start,
        {% for name in get_parameter_names() -%}
            avg({{ name }}) as {{ name }},
        {% endfor %}
        {
            'coke_ratio': {{ compute_weighted_mean('coke_ratio', 'iron_charged') }},
            'coal_ratio': {{ compute_weighted_mean('coal_ratio', 'iron_charged') }},
            'fuel_ratio': {{ compute_weighted_mean('fuel_ratio', 'iron_charged') }},
            'recovery':
            {{ compute_weighted_mean('vanadium_recovery', 'iron_charged * vanadium_charged') }},
            'ore_coke': {{ compute_weighted_mean('ore_coke_ratio', 'coke_charged') }},
            'fe': {{ compute_weighted_mean('burden_fe', 'ore_dry') }},
            'v2o5': {{ compute_weighted_mean('burden_v2o5', 'ore_dry') }},
            'permeability': {{ compute_weighted_mean('permeability_index', 'pressure_drop') }},
            'upper': {{ compute_weighted_mean('upper_pressure_drop_share', 'pressure_drop') }},
            'lower': {{ compute_weighted_mean('lower_pressure_drop_share', 'pressure_drop') }},
            'copper': {{ compute_weighted_mean('copper_stave_share', 'heat_load') }},
            'centre_edge': {{ compute_weighted_mean('centre_edge_ratio', 'edge_temperature') }},
            'basicity': {{ compute_weighted_mean('slag_basicity', 'slag_sio2') }},
            'mgo_al2o3': {{ compute_weighted_mean('slag_mgo_al2o3', 'slag_al2o3') }},
            'iron_flow': {{ compute_weighted_mean('iron_flow_rate', 'tap_duration') }},
            'gas': {{ compute_weighted_mean('gas_utilisation', 'top_gas_co + top_gas_co2') }}
        } as weighted
    from hours
    where not stopped
    group by period, furnace, day, shift_start
),

-- A ratio that the plant reports itself may include other fuels, and is not recomputed.
reported_ratios as (
    select
        furnace,
        min(in_use_from) filter (parameter = 'coke_ratio') as coke_reported_from,
        min(in_use_from) filter (parameter = 'coal_ratio') as coal_reported_from,
        min(in_use_from) filter (parameter = 'fuel_ratio') as fuel_reported_from
    from {{ ref('int_tag_starts') }}
    group by all
),

summaries as (
    select
        totals.* exclude (last_hour_end, total_coke_ratio, total_coal_ratio),
        means.* exclude (period, furnace, day, shift_start, weighted) replace (
            coalesce(
                if(last_hour_end >= coke_reported_from, null, total_coke_ratio),
                weighted['coke_ratio'], means.coke_ratio
            ) as coke_ratio,
            coalesce(
                if(last_hour_end >= coal_reported_from, null, total_coal_ratio),
                weighted['coal_ratio'], means.coal_ratio
            ) as coal_ratio,
            coalesce(weighted['fuel_ratio'], means.fuel_ratio) as fuel_ratio,
            coalesce(weighted['recovery'], vanadium_recovery) as vanadium_recovery,
            coalesce(weighted['ore_coke'], ore_coke_ratio) as ore_coke_ratio,
            coalesce(weighted['fe'], burden_fe) as burden_fe,
            coalesce(weighted['v2o5'], burden_v2o5) as burden_v2o5,
            coalesce(weighted['permeability'], permeability_index) as permeability_index,
            coalesce(weighted['upper'], upper_pressure_drop_share) as upper_pressure_drop_share,
            coalesce(weighted['lower'], lower_pressure_drop_share) as lower_pressure_drop_share,
            coalesce(weighted['copper'], copper_stave_share) as copper_stave_share,
            coalesce(weighted['centre_edge'], centre_edge_ratio) as centre_edge_ratio,
            coalesce(weighted['basicity'], slag_basicity) as slag_basicity,
            coalesce(weighted['mgo_al2o3'], slag_mgo_al2o3) as slag_mgo_al2o3,
            coalesce(weighted['iron_flow'], iron_flow_rate) as iron_flow_rate,
            coalesce(weighted['gas'], gas_utilisation) as gas_utilisation
        ),
        last_hour_end >= fuel_reported_from as is_fuel_reported
    from totals
    left join means
        on
            totals.period = means.period and totals.furnace = means.furnace
            and totals.day = means.day and totals.shift_start is not distinct from means.shift_start
    left join reported_ratios on totals.furnace = reported_ratios.furnace
)

select
    * exclude (is_fuel_reported) replace (
        coalesce(if(is_fuel_reported, null, coke_ratio + coal_ratio), fuel_ratio) as fuel_ratio
    )
from summaries
