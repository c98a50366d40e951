# These tables have a DOUBLE column for each parameter. vocabulary.csv is their contract, and gives
# each column its description and unit.
models:
  - name: dwd_parameter_hourly
    description: One row for each furnace, hour and basis, with every parameter, measured or derived. Filter on basis, or use the theme tables.
    config: {materialized: from_day, contract: {enforced: false}}
    data_tests:
      - new_rows_unique: {arguments: {columns: [basis, furnace]}}
      - accepted_values:
          column_name: basis
          arguments: {values: [hindsight, known, measured]}
          config: {tags: [thorough]}
    columns:
      - {name: basis, description: "hindsight; known (as at the hour's end); or measured (nothing carried or filled)."}
      - &furnace {name: furnace, description: The furnace's name in plant.toml.}
      - &hour_end {name: hour_end, description: "The end of the hour, inclusive."}
      - &stopped {name: stopped, description: A stoppage touches the hour.}
      - {name: coke_dry, description: "Coke charged, less its moisture (t/h)."}
      - {name: ore_dry, description: "Ore charged, less its moisture (t/h)."}
      - {name: iron_charged, description: Hot metal that the hour's own charges will make (t). Totals add these up.}
      - {name: vanadium_charged, description: Vanadium that the hot metal would hold if all that was charged six hours before reached it (%).}

  - name: dwd_burden_hourly
    description: One row for each furnace and hour, stopped ones too, with what was charged and the fuel for a tonne of iron.
    config: &theme {materialized: view, contract: {enforced: false}}
    columns: &hourly [*furnace, *hour_end, *stopped]
  - name: dwd_blast_hourly
    description: One row for each furnace and hour, stopped ones too, with the blast and the raceway.
    config: *theme
    columns: *hourly
  - name: dwd_top_hourly
    description: One row for each furnace and hour, stopped ones too, with the top gas.
    config: *theme
    columns: *hourly
  - name: dwd_body_hourly
    description: One row for each furnace and hour, stopped ones too, with pressure drops and stave temperatures.
    config: *theme
    columns: *hourly
  - name: dwd_hearth_hourly
    description: One row for each furnace and hour, stopped ones too, with hearth and bottom temperatures.
    config: *theme
    columns: *hourly
  - name: dwd_cooling_hourly
    description: One row for each furnace and hour, stopped ones too, with cooling water and heat load.
    config: *theme
    columns: *hourly
  - name: dwd_tapping_hourly
    description: One row for each furnace and hour, stopped ones too, with hot metal and slag. Assays are carried between taps.
    config: *theme
    columns: *hourly

  - name: dwd_furnace_tap
    description: One row for each tap, with the mean of its valid assays. Where a feed has no tap_column, each sample is a row.
    config:
      <<: &incremental {materialized: from_day, contract: {enforced: false}}
      meta: {time_column: first_sampled_at, lookahead_hours: 74, is_summary: true}
    data_tests:
      - unique_key: {arguments: {columns: [furnace, first_sampled_at, tap]}, config: {tags: [thorough]}}
    columns:
      - *furnace
      - {name: first_sampled_at, description: The tap's first sample.}
      - {name: tap, description: "The tap number, else the sample's key columns."}
      - {name: last_sampled_at, description: The tap's last sample.}

  - name: dwd_furnace_shift
    description: One row for each furnace and shift. Totals include stopped hours. Parameters are means over running hours (tapping parameters over those with a sample), and ratios come from totals.
    config:
      <<: *incremental
      meta: {time_column: shift_end, lookahead_hours: 74, is_summary: true}
    data_tests:
      - unique_key: {arguments: {columns: [furnace, shift_start]}}
    columns:
      - *furnace
      - {name: shift_start, description: When the shift begins.}
      - {name: shift_end, description: When the shift ends.}
      - &day {name: day, description: "The production day, which begins with the first shift in plant.toml."}
      - {name: shift, description: The shift's name.}
      - &hours {name: hours, description: Closed hours so far (h).}
      - &stopped_hours {name: stopped_hours, description: Hours that a stoppage touches (h).}
      - &ore {name: ore_t, description: "Ore charged, as weighed (t)."}
      - &coke {name: coke_t, description: "Coke charged, as weighed (t)."}
      - &coal {name: coal_t, description: Coal injected in the hours with a reading (t). See coal_coverage.}
      - &iron {name: theoretical_iron_t, description: "Hot metal that the ore charged will make (t), in the hours with every assay. See theoretical_iron_coverage."}
      - &tapped {name: iron_tapped_t, description: "The sum of the tap weights (t), by each tap's first sample. Null if no tap was weighed."}
      - &weighed_taps {name: weighed_taps, description: The number of taps in iron_tapped_t.}
      - &coal_coverage {name: coal_coverage, description: Share of the running hours that coal_t includes (0 to 1).}
      - &iron_coverage {name: theoretical_iron_coverage, description: Share of the running hours that theoretical_iron_t includes (0 to 1).}

  - name: dwd_furnace_daily
    description: One row for each furnace and production day. Totals include stopped hours. Parameters are means over running hours (tapping parameters over those with a sample), and ratios come from totals.
    config:
      <<: *incremental
      # In every time zone, a production day has ended three days after its date.
      meta: {time_column: day + 3, lookahead_hours: 74, is_summary: true}
    data_tests:
      - unique_key: {arguments: {columns: [furnace, day]}, config: {tags: [thorough]}}
    columns: [*furnace, *day, *hours, *stopped_hours, *ore, *coke, *coal, *iron, *tapped, *weighed_taps, *coal_coverage, *iron_coverage]
