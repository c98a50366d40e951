models:
  - name: int_tag_starts
    description: One row for each tag with data, with its first hour, and the hour in which its first valid value became known (`in_use_from`). No formula requires a tag before that hour.
    config: {materialized: replaced_table}

  - name: int_measurements
    description: One row for each basis, hour in scope and tag that has a parameter.

  - name: int_measured_parameters
    description: One row for each basis, furnace and hour in scope, with tags combined into parameters, the burden blended and the cooling circuits summed.

  - name: int_taps
    description: One row for each tap, with the mean of its valid assays for each parameter.
    # An assay's cleaning looks two days ahead, and its tap may have begun a day before it.
    config: &tap_lookahead {meta: {lookahead_hours: 74}}

  - name: int_formula_inputs
    description: The hours in scope with their furnace's geometry, and the taps (`is_tap`), so that both go through the same formulas.

  - name: int_derived_parameters
    description: The rows of int_formula_inputs, with every derived parameter computed.

  - name: int_plant_formulas
    description: The rows of int_derived_parameters, with the formulas of plant.toml computed.

  - name: int_period_summaries
    description: One row for each furnace and shift, and one for each furnace and production day (`period`), with totals, means and ratios.
    config: *tap_lookahead

unit_tests:
  - name: blast_formulas_match_the_documented_example
    model: int_derived_parameters
    given:
      - input: ref('int_formula_inputs')
        rows:
          - &example
            furnace: air_meter
            tagged: "[]"
            tuyeres: 30
            tuyere_diameter_m: 0.12
            hearth_diameter_m: 11.2
            blast_includes_oxygen: false
            blast_volume: 5000
            oxygen_flow: 12000
            blast_temperature: 1200
            blast_humidity: 10
            coal_injection: 36
            hot_blast_pressure: 390
            top_pressure: 220
          - {<<: *example, furnace: air_and_oxygen_meter, blast_includes_oxygen: true, blast_volume: 5200}
    expect:
      rows:
        - &derived
          furnace: air_meter
          pressure_drop: 170
          actual_wind_speed: 284.1004881280509
          blast_kinetic_energy: 150.7451428159353
          bosh_gas_volume: 6848.222222222223
          bosh_gas_index: 69.51074094760402
          flame_temperature: 2333.239230769231
        - {<<: *derived, furnace: air_and_oxygen_meter}

  - name: ratio_formulas_are_null_without_a_denominator
    model: int_derived_parameters
    given:
      - input: ref('int_formula_inputs')
        rows:
          - &ratios
            furnace: running
            tagged: "[]"
            blast_volume: 5000
            pressure_drop: 160
            upper_pressure_drop: 40
            lower_pressure_drop: 120
            top_gas_co: 25
            top_gas_co2: 15
            centre_temperature: 600
            edge_temperature: 150
            circuit_heat: 80
            copper_heat: 60
          - {<<: *ratios, furnace: zeros, pressure_drop: 0, top_gas_co: 0, top_gas_co2: 0, edge_temperature: 0, circuit_heat: 0}
    expect:
      rows:
        - {furnace: running, permeability_index: 31.25, upper_pressure_drop_share: 25, lower_pressure_drop_share: 75, gas_utilisation: 37.5, centre_edge_ratio: 4, heat_load: 80, copper_stave_share: 75}
        - {furnace: zeros, permeability_index: null, upper_pressure_drop_share: null, lower_pressure_drop_share: null, gas_utilisation: null, centre_edge_ratio: null, heat_load: 0, copper_stave_share: null}

  - name: oxygen_flow_and_enrichment_give_each_other
    model: int_derived_parameters
    given:
      - input: ref('int_formula_inputs')
        rows:
          - {furnace: flow, tagged: "[oxygen_flow]", blast_includes_oxygen: false, blast_volume: 3750, oxygen_flow: 12000}
          - {furnace: air, tagged: "[oxygen_enrichment]", blast_includes_oxygen: false, blast_volume: 3750, oxygen_enrichment: 4}
          - {furnace: total, tagged: "[oxygen_enrichment]", blast_includes_oxygen: true, blast_volume: 3950, oxygen_enrichment: 4}
    expect:
      rows:
        - {furnace: flow, oxygen_flow: 12000, oxygen_enrichment: 4}
        - {furnace: air, oxygen_flow: 12000, oxygen_enrichment: 4}
        - {furnace: total, oxygen_flow: 12000, oxygen_enrichment: 4}

  - name: fuel_ratios_use_the_charging_rate
    model: int_derived_parameters
    given:
      - input: ref('int_formula_inputs')
        rows:
          - {tagged: "[]", ore_charged: 400, coke_charged: 80, ore_dry: 400, ore_pace: 1.25, blend_fe: 50, iron_yield: 0.75, metal_fe: 0.75, coke_dry: 80, coke_pace: 1.25, coal_injection: 40}
    expect:
      rows:
        - {ore_coke_ratio: 5, theoretical_iron: 250, iron_charged: 200, coke_ratio: 400, coal_ratio: 160, fuel_ratio: 560}

  - name: tap_formulas_yield_to_a_tag_in_use
    model: int_derived_parameters
    given:
      - input: ref('int_formula_inputs')
        rows:
          - &tap {furnace: untagged, tagged: "[]", hot_metal_si: 0.25, hot_metal_ti: 0.125, slag_cao: 40, slag_sio2: 32, slag_mgo: 12, slag_al2o3: 16, tap_weight: 480, tap_duration: 120}
          - {<<: *tap, furnace: tagged, tagged: "[slag_basicity, iron_flow_rate]", slag_basicity: 1.5}
    expect:
      rows:
        - {furnace: untagged, hot_metal_si_ti: 0.375, slag_basicity: 1.25, slag_mgo_al2o3: 0.75, iron_flow_rate: 4}
        - {furnace: tagged, hot_metal_si_ti: 0.375, slag_basicity: 1.5, slag_mgo_al2o3: 0.75, iron_flow_rate: null}
