models:
  - name: int_sensor_hour_statistics
    description: One row for each tag and hour of the current batch, with its noise radius, and whether the minute statistics prove it clean. Hours are independent of each other.

  - name: int_sensor_segments
    description: The current batch's sensor data, as statistics of the segments that cannot contain an outlier, and as lists of the samples that need a scan.

  - name: int_sensor_sample_states
    description: The clean segments, and each scanned sample with its state (good, blank, limit or outlier_candidate).

  - name: int_sensor_runs
    description: One row for each contiguous run of good samples within an hour, and one for each other sample. A clean hour is one row.
    config: {materialized: by_day, meta: {layout: minutes, is_staged: true}}

  - name: int_sensor_spike_flags
    description: The runs in scope, with each outlier candidate classified as `spike` or `kept`.
    # The longest interpolated gap is two hours, and its cubic uses a point six hours later.
    config: {meta: &short_lookahead {lookahead_hours: 10}}

  - name: int_sensor_imputations
    description: One row for each sample that is replaced, interpolated or kept, and for each hour through which a change-only reading is held.
    config: &hourly {materialized: from_day, meta: *short_lookahead}

  - name: int_sensor_hourly
    description: One row for each sensor and hour, with the time-weighted mean in hindsight and as known at the hour's end. `constant_value` is set if all readings are equal.
    config: *hourly

  - name: int_sensor_flatlines
    description: One row for each hour in which a sensor's value did not change. `flatline_rate` is how often an hour of variation was followed by a flatline in the previous week.
    config: *hourly

  - name: int_stuck_hours
    description: One row for each running hour of a flatline that is improbably long for its sensor.
    config: {materialized: replaced_table}

  - name: int_blast_off_hourly
    description: One row for each furnace and hour with a reading of blast flow or pressure, with whether the blast was off.
    config: {materialized: from_day}
