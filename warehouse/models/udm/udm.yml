models:
  - name: udm_plant
    description: One row, with the settings that hold for the whole plant.
    columns:
      - {name: name, data_type: varchar, description: The plant's name.}
      - {name: timezone, data_type: varchar, description: The plant's time zone.}
      - {name: simulated, data_type: boolean, description: The data comes from the simulator.}
      - {name: cleaning, data_type: varchar, description: "The cleaning rules: default or paper."}

  - name: udm_furnaces
    description: One row for each furnace, with what the derived parameters need to know of it.
    data_tests:
      - unique_key: {arguments: {columns: [furnace]}, config: {tags: [thorough]}}
      - not_null: {column_name: furnace, config: {tags: [thorough]}}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace's name in plant.toml.}
      - {name: label, data_type: varchar, description: The name to show.}
      - {name: hearth_diameter_m, data_type: double, description: Hearth diameter (m).}
      - {name: tuyeres, data_type: integer, description: Number of tuyeres.}
      - {name: tuyere_diameter_m, data_type: double, description: Tuyere diameter (m).}
      - {name: pressures, data_type: varchar, description: Whether the files hold gauge or absolute pressures. The warehouse holds gauge.}
      - {name: blast_includes_oxygen, data_type: boolean, description: The blast meter measures air and oxygen together.}
      - {name: iron_yield, data_type: double, description: Share of the iron charged that reaches the hot metal (0 to 1).}
      - {name: metal_fe, data_type: double, description: Share of iron in the hot metal (0 to 1).}
      - {name: copper_circuits, data_type: "varchar[]", description: The cooling circuits of the copper staves.}
      - {name: working_volume_m3, data_type: double, description: The volume on which productivity is based (m3).}

  - name: udm_parameters
    description: One row for each parameter of the vocabulary.
    data_tests:
      - unique_key: {arguments: {columns: [parameter]}, config: {tags: [thorough]}}
      - accepted_values:
          column_name: combine
          arguments: {values: [mean, sum]}
          config: {tags: [thorough]}
    columns:
      - {name: parameter, data_type: varchar, description: The parameter's name and column name.}
      - {name: unit, data_type: varchar, description: Its unit everywhere in the warehouse.}
      - {name: theme, data_type: varchar, description: The theme table that holds it.}
      - {name: combine, data_type: varchar, description: "How tags that share it become one value: mean or sum."}
      - {name: label, data_type: varchar, description: The name to show.}
      - {name: description, data_type: varchar, description: What it measures.}
      - {name: formula, data_type: varchar, description: "The SQL of a formula from plant.toml, or null."}

  - name: udm_targets
    description: One row for each forecast target.
    data_tests:
      - unique_key: {arguments: {columns: [target]}, config: {tags: [thorough]}}
    columns:
      - {name: target, data_type: varchar, description: "score, or a parameter."}
      - {name: tolerance, data_type: "double[]", description: "The errors that count as a hit, in the target's unit."}
      - {name: min, data_type: double, description: "The lowest value that the plant accepts, in the target's unit."}
      - {name: max, data_type: double, description: "The highest value that the plant accepts, in the target's unit."}

  - name: udm_tags
    description: One row for each furnace and tag in tags.csv. Other columns of the exports go no further than the raw store.
    data_tests:
      - unique_key: {arguments: {columns: [tag_id]}}
      - not_null: {column_name: tag_id, config: {tags: [thorough]}}
      - accepted_values:
          column_name: kind
          arguments: {values: [sensor, lab, manual]}
          config: {tags: [thorough]}
      - relationships:
          column_name: parameter
          arguments: {to: ref('udm_parameters'), field: parameter}
          config: {tags: [thorough]}
      - relationships:
          column_name: furnace
          arguments: {to: ref('udm_furnaces'), field: furnace}
          config: {tags: [thorough]}
    columns:
      - {name: tag_id, data_type: ubigint, description: "A key made from furnace, feed and tag."}
      - *furnace
      - {name: feed, data_type: varchar, description: The feed in plant.toml.}
      - {name: tag, data_type: varchar, description: The column as tags.csv spells it.}
      - {name: folded, data_type: varchar, description: "The name as it is matched in exports, without case or extra spaces."}
      - {name: kind, data_type: varchar, description: "sensor, lab or manual."}
      - {name: label, data_type: varchar, description: The name to show.}
      - {name: parameter, data_type: varchar, description: "The parameter that it measures, if any."}
      - {name: unit, data_type: varchar, description: The unit of its values in the warehouse. Single charges in dwd_assays are in t.}
      - {name: file_unit, data_type: varchar, description: Its unit in the exports.}
      - {name: file_min, data_type: double, description: "The lowest valid reading, in the exports' unit."}
      - {name: file_max, data_type: double, description: "The highest valid reading, in the exports' unit."}
      - {name: tag_group, data_type: varchar, description: Its block of similar sensors.}
      - {name: material, data_type: varchar, description: The material that it weighs or assays.}
      - {name: circuit, data_type: varchar, description: Its cooling circuit.}
      - {name: is_amount, data_type: boolean, description: "Each value is a weight charged, and an hour has their total."}
      - {name: unit_factor, data_type: double, description: Warehouse value = file value x unit_factor + unit_offset.}
      - {name: unit_offset, data_type: double, description: Warehouse value = file value x unit_factor + unit_offset.}
      - {name: period_ms, data_type: bigint, description: The spacing of a sensor's samples (ms).}
      - {name: delay_ms, data_type: bigint, description: How long after its timestamp a value is known (ms).}
      - {name: carry_ms, data_type: bigint, description: "How long a value is carried, where plant.toml says (ms)."}
      - {name: is_material_assay, data_type: boolean, description: "It describes a raw material, and so remains valid across a stoppage."}
