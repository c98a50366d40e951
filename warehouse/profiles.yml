tuyere:
  target: plant
  outputs:
    plant:
      type: duckdb
      # The plugin takes the plant's lock and substitutes the plant's own build.duckdb. dbt-duckdb
      # parses this value as a URL to name the database, so it cannot hold a path with "#" or "?".
      path: build.duckdb
      # One prepares a model in Python while DuckDB runs another, unless memory is short.
      threads: "{{ (1 if env_var('TUYERE_MEMORY', '') else 2) | as_number }}"
      plugins:
        - module: tuyere_warehouse.dbt_support.plugin
          alias: tuyere
          config:
            plant: "{{ env_var('TUYERE_PLANT', '') }}"
            max_memory_bytes: "{{ var('max_memory_bytes', 0) | as_number }}"
            empty: "{{ (flags.EMPTY is true) | as_bool }}"
