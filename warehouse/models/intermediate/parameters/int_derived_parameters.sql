-- docs/warehouse.md gives each formula with its symbols and units.
-- A formula applies only until a tag for its parameter is in use (`tagged`). A mixture of the two
-- would jump by the formula's error whenever the tag dropped out.
{%- set descent_ms = 6 * 3600000 %}

-- Air is 21% oxygen. A plant may record the oxygen's flow or the enrichment that it gives.
with oxygen as (
    select
        * replace (
            coalesce(oxygen_flow, if(
                'oxygen_flow' in tagged, null,
                60 * blast_volume * oxygen_enrichment
                / nullif(79 - if(blast_includes_oxygen, 0, oxygen_enrichment), 0)
            )) as oxygen_flow
        )
    from {{ ref('int_formula_inputs') }}
),

inputs as (
    select
        *,
        tuyeres * pi() * tuyere_diameter_m ** 2 / 4 as tuyere_area,
        pi() * hearth_diameter_m ** 2 / 4 as hearth_area,
        blast_volume - if(blast_includes_oxygen, oxygen_flow / 60, 0) as air,
        if(blast_includes_oxygen, blast_volume, blast_volume + oxygen_flow / 60) as wind
    from oxygen
),

from_measurements as (
    select
        * replace (
            coalesce(pressure_drop, if(
                'pressure_drop' in tagged, null, hot_blast_pressure - top_pressure
            )) as pressure_drop,
            coalesce(oxygen_enrichment, if(
                'oxygen_enrichment' in tagged, null, 79 * oxygen_flow / nullif(60 * wind, 0)
            )) as oxygen_enrichment,
            coalesce(ore_coke_ratio, if(
                'ore_coke_ratio' in tagged, null,
                ore_pace * ore_charged / nullif(coke_pace * coke_charged, 0)
            )) as ore_coke_ratio,
            coalesce(gas_utilisation, if(
                'gas_utilisation' in tagged, null,
                100 * top_gas_co2 / nullif(top_gas_co + top_gas_co2, 0)
            )) as gas_utilisation,
            coalesce(actual_wind_speed, if(
                'actual_wind_speed' in tagged, null,
                wind / (60 * tuyere_area) * (273.15 + blast_temperature) / 273.15
                * 101.325 / nullif(101.325 + hot_blast_pressure, 0)
            )) as actual_wind_speed,
            coalesce(bosh_gas_volume, if(
                'bosh_gas_volume' in tagged, null,
                1.21 * air + oxygen_flow / 30 + 44.8 * blast_humidity * wind / 18000
                + 22.4 * 0.04 * 1000 * coal_injection / 120
            )) as bosh_gas_volume,
            coalesce(flame_temperature, if(
                'flame_temperature' in tagged, null,
                1559 + 0.839 * blast_temperature - 6.033 * blast_humidity
                + (4972 * oxygen_flow - 3150 * 1000 * coal_injection) / nullif(60 * wind, 0)
            )) as flame_temperature,
            coalesce(centre_edge_ratio, if(
                'centre_edge_ratio' in tagged, null,
                centre_temperature / nullif(edge_temperature, 0)
            )) as centre_edge_ratio,
            coalesce(heat_load, if('heat_load' in tagged, null, circuit_heat)) as heat_load,
            coalesce(copper_stave_share, if(
                'copper_stave_share' in tagged, null, 100 * copper_heat / nullif(circuit_heat, 0)
            )) as copper_stave_share,
            coalesce(burden_fe, if('burden_fe' in tagged, null, blend_fe)) as burden_fe,
            coalesce(burden_v2o5, if('burden_v2o5' in tagged, null, blend_v2o5)) as burden_v2o5,
            coalesce(hot_metal_si_ti, if(
                'hot_metal_si_ti' in tagged, null, hot_metal_si + hot_metal_ti
            )) as hot_metal_si_ti,
            coalesce(slag_basicity, if(
                'slag_basicity' in tagged, null, slag_cao / nullif(slag_sio2, 0)
            )) as slag_basicity,
            coalesce(slag_mgo_al2o3, if(
                'slag_mgo_al2o3' in tagged, null, slag_mgo / nullif(slag_al2o3, 0)
            )) as slag_mgo_al2o3,
            coalesce(iron_flow_rate, if(
                'iron_flow_rate' in tagged, null, tap_weight / nullif(tap_duration, 0)
            )) as iron_flow_rate
        )
    from inputs
),

from_derived as (
    select
        * replace (
            coalesce(permeability_index, if(
                'permeability_index' in tagged, null,
                blast_volume / if(pressure_drop > 0, pressure_drop, null)
            )) as permeability_index,
            coalesce(upper_pressure_drop_share, if(
                'upper_pressure_drop_share' in tagged, null,
                100 * upper_pressure_drop / nullif(pressure_drop, 0)
            )) as upper_pressure_drop_share,
            coalesce(lower_pressure_drop_share, if(
                'lower_pressure_drop_share' in tagged, null,
                100 * lower_pressure_drop / nullif(pressure_drop, 0)
            )) as lower_pressure_drop_share,
            coalesce(blast_kinetic_energy, if(
                'blast_kinetic_energy' in tagged, null,
                1.293 * wind / (60 * tuyeres) * actual_wind_speed ** 2 / 2000
            )) as blast_kinetic_energy,
            coalesce(bosh_gas_index, if(
                'bosh_gas_index' in tagged, null, bosh_gas_volume / hearth_area
            )) as bosh_gas_index,
            coalesce(theoretical_iron, if(
                'theoretical_iron' in tagged, null,
                ore_pace * ore_dry * burden_fe / 100 * iron_yield / metal_fe
            )) as theoretical_iron
        ),
        -- The hot metal's vanadium content at 100% recovery. V is 56.02% of V2O5.
        56.02 * burden_v2o5 / nullif(burden_fe * iron_yield / metal_fe, 0) as max_vanadium
    from from_measurements
),

per_tonne as (
    select
        * replace (
            coalesce(coke_ratio, if(
                'coke_ratio' in tagged, null,
                1000 * coke_pace * coke_dry / nullif(theoretical_iron, 0)
            )) as coke_ratio,
            coalesce(coal_ratio, if(
                'coal_ratio' in tagged, null, 1000 * coal_injection / nullif(theoretical_iron, 0)
            )) as coal_ratio
        ),
        if(
            epoch_ms(hour_end) - epoch_ms(running_since) >= {{ descent_ms }},
            any_value(max_vanadium) over (
                partition by is_tap, basis, furnace order by epoch_ms(hour_end)
                range between {{ descent_ms }} preceding and {{ descent_ms }} preceding
            ),
            null
        ) as vanadium_charged
    from from_derived
)

select
    * replace (
        coalesce(fuel_ratio, if('fuel_ratio' in tagged, null, coke_ratio + coal_ratio))
            as fuel_ratio,
        coalesce(vanadium_recovery, if(
            'vanadium_recovery' in tagged, null, 100 * hot_metal_v / nullif(vanadium_charged, 0)
        )) as vanadium_recovery
    ),
    theoretical_iron / if('theoretical_iron' in tagged, 1, ore_pace) as iron_charged
from per_tonne
