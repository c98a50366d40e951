models:
  - name: int_scale_jumps
    description: One row for each hour in which a steady sensor starts to read a unit factor times its median of the previous 30 days (`reference`).
    config: &causal {materialized: from_day, meta: {lookahead_hours: 2}}

  - name: int_scale_faults
    description: One row for each period from a scale jump until the sensor reads on its first scale again. `last_hour_ms` is null while it lasts.
    config: {materialized: replaced_table}

  - name: int_sensor_minute_masks
    description: One row for each hour of each sensor with a period of up to 10 s. Bit n of a mask describes the minute that ends n minutes before the hour.
    config: {materialized: by_day, meta: {layout: minutes}}

  - name: int_freeze_onsets
    description: One row for each time that a noisy sensor became constant for five minutes.
    config: *causal

  - name: int_freezes
    description: One row for each freeze of a noisy sensor that began while the furnace ran. `ended_ms` is null while it lasts.

  - name: int_implausible_gas_hours
    description: One row for each top-gas tag and running hour in which its analyser gives a composition that no blast furnace has.
    config: {materialized: from_day}

  - name: int_faulty_hours
    description: One row for each sensor and hour whose readings an instrument fault makes unusable. `is_known` is true if the fault had been detected by the hour's end.
    config: {materialized: replaced_table}

  - name: int_tag_days
    description: One row for each tag and 24 hours, with its last readings and the running hours in which it failed. It spares its readers a scan of every tag-hour.
    config: {materialized: from_day, meta: {time_column: day_end}}
