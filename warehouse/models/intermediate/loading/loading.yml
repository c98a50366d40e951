models:
  - name: int_raw_sensor_minutes
    description: One row for each tag and minute of each sensor partition in the current batch, with its encoded samples and their count, sum and range. It aliases the stored column names.

  - name: int_raw_records
    description: One row for each laboratory value, manual entry or logged stoppage in the current batch, as stored.

  - name: int_partitions
    description: One row for each raw partition in effect. The loader has already left out withdrawn and future values. `tie_rank` orders partitions that were modified at the same time.
    config: {materialized: replaced_table}

  - name: int_days
    description: One row for each furnace, feed and day. `signature` hashes its partitions, the settings and the SQL. `is_changed` is true if that differs from the last complete build.
    config: {materialized: replaced_table}

  - name: int_changes
    description: One row for each furnace, with the earliest time from which its hours must be rebuilt.
    config: {materialized: replaced_table}

  - name: int_batches
    description: One row for each batch of changed days. A `by_day` model runs once for each, with the row in the SQL variable `batch`.

  - name: int_windows
    description: One row for each part of a rebuild that fits in memory, with the time span of each of its furnaces. A null bound is open. A `from_day` model runs once for each, with `spans` in the SQL variable of that name.

  - name: int_sensor_minutes
    description: The current batch's minutes of the tags in tags.csv, with their precedence.

  - name: int_records
    description: One row for each laboratory value, manual entry or logged stoppage, in the warehouse's unit, with duplicates and corrections resolved.
    config: {materialized: by_day, meta: {layout: values}}

  - name: int_feed_hours
    description: One row for each feed and closed hour within its data, or up to two days after it. A longer gap has no rows.
    config: {materialized: replaced_table}

  - name: int_last_closed_hours
    description: One row for each furnace, with the end of its last closed hour, which is the pipeline's current time.
