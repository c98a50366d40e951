{%- set gas_parameters = "('top_gas_co', 'top_gas_co2', 'top_gas_h2', 'gas_utilisation')" -%}

-- `reading` includes readings beyond the tag's limits if the hour has no others.
with readings as (
    select
        hourly.furnace,
        hourly.tag_id,
        hourly.hour_end,
        tags.parameter,
        coalesce(hourly.known_value, hourly.raw_value) as reading,
        case tags.parameter
            when 'top_gas_co' then reading not between 12 and 50
            when 'top_gas_co2' then reading not between 10 and 40
            when 'gas_utilisation' then reading not between 20 and 70
            else false
        end as is_impossible
    from {{ ref('int_sensor_hourly') }} as hourly
    {{ join_scope('hourly.hour_end') }}
    inner join {{ ref('udm_tags') }} as tags on hourly.tag_id = tags.tag_id
    anti join {{ ref('int_scale_faults') }} as faults
        on
            hourly.tag_id = faults.tag_id and epoch_ms(hourly.hour_end) >= faults.first_hour_ms
            and (epoch_ms(hourly.hour_end) <= faults.last_hour_ms) is not false
    semi join {{ ref('dwd_furnace_hourly') }} as hours
        on hourly.furnace = hours.furnace and hourly.hour_end = hours.hour_end and not hours.stopped
    where
        coalesce(hourly.known_value, hourly.raw_value) is not null and (
            tags.parameter in {{ gas_parameters }}
            or tags.parameter in ('blast_volume', 'oxygen_flow') and hourly.known_value is not null
            and hourly.known_hour_ms = epoch_ms(hourly.hour_end)
        )
),

-- The rest of the dry top gas is the blast's nitrogen, and a little hydrogen. That puts CO + CO2
-- near 40% with plain air, and about 1.4 points higher for each point of oxygen enrichment.
analysers as (
    select
        furnace,
        hour_end,
        avg(reading) filter (parameter = 'top_gas_co' and not is_impossible)
        + avg(reading) filter (parameter = 'top_gas_co2' and not is_impossible) as carbon_oxides,
        avg(reading) filter (parameter = 'oxygen_flow' and reading >= 0) / 60 as oxygen,
        79 * oxygen / (oxygen + avg(reading) filter (parameter = 'blast_volume' and reading > 0))
            as enrichment,
        bool_and(is_impossible) filter (parameter = 'top_gas_co')
        or bool_and(is_impossible) filter (parameter = 'top_gas_co2')
        or carbon_oxides < 35 + 0.7 * least(coalesce(enrichment, 0), 8)
        or carbon_oxides > coalesce(50 + 1.5 * enrichment, 65) as is_faulty
    from readings
    group by furnace, hour_end
)

-- A diluted sample can only lower H2. A high H2 reading is kept, since it may be a water leak.
select
    furnace,
    readings.tag_id,
    hour_end
from readings
inner join analysers using (furnace, hour_end)
where
    readings.parameter in {{ gas_parameters }} and (readings.is_impossible or analysers.is_faulty)
    and not (readings.parameter = 'top_gas_h2' and readings.reading >= 4)
