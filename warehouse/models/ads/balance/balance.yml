sources:
  - name: balance
    config: {tags: [step_results]}
    description: What the balance step stores under data/kept/results.
    tables:
      - name: balance_hourly
      - name: balance_daily
      - name: balance_assumptions

models:
  - name: ads_balance_hourly
    description: >-
      The heat and mass balances, one row for each furnace and hour. Terms are for one tonne of hot
      metal, and are null in stopped hours.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, hour_end]}, config: {tags: [thorough]}}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: "The furnace."}
      - {name: hour_end, data_type: timestamptz, description: "The end of the hour."}
      - &iron_from_blast_t {name: iron_from_blast_t, data_type: double, description: "Hot metal made, from the oxygen balance, calibrated on earlier taps (t)."}
      - &fuel_ratio {name: fuel_ratio, data_type: double, description: "Coke and coal: as charged, as the top gas implies, or as assumed (kg/t)."}
      - &ore_kg_t {name: ore_kg_t, data_type: double, description: "Dry ore, from the iron balance (kg/t)."}
      - &slag_kg_t {name: slag_kg_t, data_type: double, description: "Slag, from the CaO balance (kg/t)."}
      - &carbon_gasified_kg_t {name: carbon_gasified_kg_t, data_type: double, description: "Carbon that leaves in the top gas (kg/t)."}
      - &tuyere_carbon_kg_t {name: tuyere_carbon_kg_t, data_type: double, description: "Carbon burned at the tuyeres (kg/t)."}
      - &direct_reduction_carbon_kg_t {name: direct_reduction_carbon_kg_t, data_type: double, description: "Carbon used in the direct reduction of FeO (kg/t)."}
      - &direct_reduction {name: direct_reduction, data_type: double, description: "The share of the iron that is reduced directly (%)."}
      - &top_gas_from_nitrogen_m3_t {name: top_gas_from_nitrogen_m3_t, data_type: double, description: "Dry top gas, from the nitrogen balance (Nm3/t)."}
      - &top_gas_from_carbon_m3_t {name: top_gas_from_carbon_m3_t, data_type: double, description: "Dry top gas, from the carbon balance (Nm3/t)."}
      - &rist_x_a {name: rist_x_a, data_type: double, description: "Rist line: O/C of the top gas (mol/mol)."}
      - &rist_y_a {name: rist_y_a, data_type: double, description: "Rist line: O/Fe of the ore (mol/mol)."}
      - &rist_y_f {name: rist_y_f, data_type: double, description: "Rist line: oxygen from the minor elements (mol/mol Fe)."}
      - &rist_y_b {name: rist_y_b, data_type: double, description: "Rist line: oxygen from the blast and the coal (mol/mol Fe)."}
      - &rist_slope {name: rist_slope, data_type: double, description: "Rist line: carbon gasified (mol/mol Fe)."}
      - &vanadium_charged_kg_t {name: vanadium_charged_kg_t, data_type: double, description: "Vanadium in the ore (kg/t)."}
      - &vanadium_metal_kg_t {name: vanadium_metal_kg_t, data_type: double, description: "Vanadium in the hot metal (kg/t)."}
      - &vanadium_slag_kg_t {name: vanadium_slag_kg_t, data_type: double, description: "Vanadium in the slag: assayed, or else by difference (kg/t)."}
      - &vanadium_unaccounted_kg_t {name: vanadium_unaccounted_kg_t, data_type: double, description: "Vanadium charged, less that assayed in metal and slag (kg/t)."}
      - &heat_oxidation_gj_t {name: heat_oxidation_gj_t, data_type: double, description: "Heat input from forming the top gas's CO, CO2 and water (GJ/t)."}
      - &heat_blast_gj_t {name: heat_blast_gj_t, data_type: double, description: "Heat input from the hot blast (GJ/t)."}
      - &heat_reduction_gj_t {name: heat_reduction_gj_t, data_type: double, description: "Heat used to dissociate oxides, blast moisture and coal (GJ/t)."}
      - &heat_liquids_gj_t {name: heat_liquids_gj_t, data_type: double, description: "Heat in the metal and the slag (GJ/t)."}
      - &heat_top_gas_gj_t {name: heat_top_gas_gj_t, data_type: double, description: "Heat in the top gas, with evaporation (GJ/t)."}
      - &heat_cooling_gj_t {name: heat_cooling_gj_t, data_type: double, description: "Heat in the cooling water (GJ/t)."}
      - &heat_unaccounted_gj_t {name: heat_unaccounted_gj_t, data_type: double, description: "Heat inputs less outputs: other losses, and errors (GJ/t)."}
      - &hearth_heat_gj_t {name: hearth_heat_gj_t, data_type: double, description: "Heat left in the lower furnace for metal, slag and Si reduction (GJ/t)."}

  - name: ads_balance_daily
    description: >-
      The heat and mass balances, one row for each furnace and production day. Terms for one tonne
      are means weighted by the iron made.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, day]}, config: {tags: [thorough]}}
    columns:
      - *furnace
      - {name: day, data_type: date, description: "The production day."}
      - {name: hours, data_type: integer, description: "Closed hours in the day."}
      - {name: stopped_hours, data_type: integer, description: "Hours that a stoppage touches."}
      - *iron_from_blast_t
      - {name: iron_tapped_t, data_type: double, description: "The sum of the tap weights (t)."}
      - {name: iron_from_burden_t, data_type: double, description: "Theoretical iron, from the ore charged (t)."}
      - {name: iron_uncalibrated_t, data_type: double, description: "iron_from_blast_t before calibration (t)."}
      - {name: calibration_factor, data_type: double, description: "Iron tapped over iron_uncalibrated_t, on earlier days. Null before there are three."}
      - {name: iron_method, data_type: varchar, description: "The source of the oxygen demand: fuel_ratio, top_gas or assumed_fuel_ratio."}
      - *fuel_ratio
      - *ore_kg_t
      - *slag_kg_t
      - *carbon_gasified_kg_t
      - *tuyere_carbon_kg_t
      - *direct_reduction_carbon_kg_t
      - *direct_reduction
      - *top_gas_from_nitrogen_m3_t
      - *top_gas_from_carbon_m3_t
      - *rist_x_a
      - *rist_y_a
      - *rist_y_f
      - *rist_y_b
      - *rist_slope
      - *vanadium_charged_kg_t
      - *vanadium_metal_kg_t
      - *vanadium_slag_kg_t
      - *vanadium_unaccounted_kg_t
      - *heat_oxidation_gj_t
      - *heat_blast_gj_t
      - *heat_reduction_gj_t
      - *heat_liquids_gj_t
      - *heat_top_gas_gj_t
      - *heat_cooling_gj_t
      - *heat_unaccounted_gj_t
      - *hearth_heat_gj_t
      - {name: top_gas_gap, data_type: double, description: "Top gas from carbon over that from nitrogen, less 1 (%)."}
      - {name: blast_tap_gap, data_type: double, description: "Iron from the blast over iron from the taps in three days, less 1 (%)."}
      - {name: blast_burden_gap, data_type: double, description: "Iron from the blast over iron from the burden in three days, less 1 (%)."}
      - {name: burden_tap_gap, data_type: double, description: "Iron from the burden over iron from the taps in three days, less 1 (%)."}
      - {name: suspect_instrument, data_type: varchar, description: "The instrument that would explain a balance that does not close, or null."}

  - name: ads_balance_assumptions
    description: The analyses and coefficients that the balances assume, one row for each furnace and setting.
    columns:
      - *furnace
      - {name: setting, data_type: varchar, description: "The key under [balance] in plant.toml."}
      - {name: value, data_type: double, description: "Its value, in `unit`."}
      - {name: unit, data_type: varchar, description: "The unit of the value."}
      - {name: description, data_type: varchar, description: "What the setting means."}
      - {name: in_use, data_type: boolean, description: "False where a tag measures it instead."}
