models:
  - name: pds_parameter_hourly
    description: One row for each furnace and running hour, with every parameter, measured or derived, in hindsight. Assays are carried between samples.
    # vocabulary.csv is the contract for the parameter columns, which are all DOUBLE.
    config: {materialized: view, contract: {enforced: false}}
    data_tests:
      - unique_key: {arguments: {columns: [furnace, hour_end]}}
    columns:
      - {name: furnace, description: The furnace's name in plant.toml.}
      - {name: hour_end, description: "The end of the hour, inclusive."}
