name: tuyere
profile: tuyere
require-dbt-version: ">=1.12.0"

flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true

on-run-end: "{{ finish_build(results) }}"

vars:
  # Stored scores keep a hash of these values, in this order. See ads_input_parameters.sql.
  format_1_parameters: [
    ore_charged, coke_charged, flux_charged, ore_fe, ore_v2o5, ore_moisture, coke_moisture,
    burden_fe, burden_v2o5, theoretical_iron, coke_ratio, coal_ratio, fuel_ratio, blast_volume,
    blast_temperature, blast_humidity, oxygen_flow, coal_injection, hot_blast_pressure,
    cold_blast_pressure, actual_wind_speed, blast_kinetic_energy, bosh_gas_volume, bosh_gas_index,
    flame_temperature, permeability_index, blast_volume_fluctuation, hot_blast_pressure_fluctuation,
    top_temperature, top_pressure, top_gas_co, top_gas_co2, top_gas_h2, gas_utilisation,
    centre_temperature, edge_temperature, centre_edge_ratio, top_pressure_fluctuation,
    top_temperature_spread, edge_temperature_spread, pressure_drop, upper_pressure_drop,
    lower_pressure_drop, upper_pressure_drop_share, lower_pressure_drop_share,
    bosh_stave_temperature, stack_stave_temperature, pressure_drop_fluctuation,
    bosh_stave_temperature_spread, stack_stave_temperature_spread, lower_hearth_temperature,
    upper_hearth_temperature, bottom_temperature_1, bottom_temperature_2,
    lower_hearth_temperature_spread, upper_hearth_temperature_spread, water_flow,
    inlet_water_temperature, outlet_water_temperature, heat_load, copper_stave_share,
    hot_metal_temperature, hot_metal_v, hot_metal_si, hot_metal_ti, hot_metal_s, hot_metal_p,
    hot_metal_mn, hot_metal_c, hot_metal_si_ti, slag_cao, slag_sio2, slag_mgo, slag_al2o3,
    slag_basicity, slag_mgo_al2o3, tap_weight, tap_duration, iron_flow_rate, vanadium_recovery,
    operator_grade
  ]

models:
  tuyere:
    +materialized: replaced_table
    +contract: {enforced: true}
    +persist_docs: {relation: true, columns: true}
    intermediate:
      # A separate DuckDB file, which is not published.
      +database: private
      +materialized: view
      +contract: {enforced: false}
      +persist_docs: {relation: false, columns: false}
