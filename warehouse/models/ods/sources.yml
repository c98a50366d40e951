sources:
  - name: raw
    description: >-
      The raw store, which `tuyere run` loads from the plant's exports.
      tuyere_warehouse/ingestion/schema.py defines its columns, and storage/build.py sets the SQL
      variables that locate its files.
    tables:
      - name: partitions
        description: The immutable Parquet files of the current batch. Each has one file's samples for one furnace and day.
        config:
          meta:
            # The empty partition supplies the optional columns.
            external_location: >-
              read_parquet(getvariable('batch').files || [getvariable('empty_partition')],
              union_by_name = true, hive_partitioning = false)
      - name: catalog
        description: One row for each partition in effect.
        config:
          meta:
            external_location: read_parquet(getvariable('raw_catalog'), hive_partitioning = false)
      - name: files
        description: One row for each inbox file and feed, with the result of its last load.
        config:
          meta:
            external_location: read_parquet(getvariable('raw_files'), hive_partitioning = false)
      - name: withdrawals
        description: One row for each withdrawal, file and furnace.
        config:
          meta:
            external_location: read_parquet(getvariable('raw_withdrawals'), hive_partitioning = false)
  - name: settings
    database: private
    description: plant.toml, tags.csv and the parameter catalog, read at the start of each build.
    tables:
      - {name: plant}
      - {name: furnaces}
      - {name: feeds}
      - {name: tags}
      - {name: shifts}
      - {name: targets}
      - {name: parameters}
