models:
  - name: dwd_stoppages
    description: One row for each stoppage, from the plant's log or detected from blast flow and pressure. A detected one covers whole hours.
    data_tests:
      - expression_is_true: {name: stoppages_end_after_they_start, arguments: {expression: ended_at >= started_at}, config: {severity: warn}}
      - not_null: {column_name: started_at, config: {tags: [thorough]}}
      - accepted_values:
          column_name: source
          arguments: {values: [log, detected]}
          config: {tags: [thorough]}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace's name in plant.toml.}
      - {name: started_at, data_type: timestamptz, description: When the blast went off.}
      - {name: ended_at, data_type: timestamptz, description: When it came back. Null while a logged stoppage is open.}
      - {name: source, data_type: varchar, description: log or detected.}

  - name: dwd_furnace_hourly
    description: One row for each furnace and closed hour. The latest is the pipeline's "now". Hours more than two days into a data gap have no row.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, hour_end]}}
      - not_null: {column_name: hour_end, config: {tags: [thorough]}}
      - not_null: {column_name: stopped, config: {tags: [thorough]}}
      - not_null: {column_name: day, config: {tags: [thorough]}}
      - not_null: {column_name: shift, config: {tags: [thorough]}}
    columns:
      - *furnace
      - &hour_end {name: hour_end, data_type: timestamptz, description: "The end of the hour, inclusive."}
      - &stopped {name: stopped, data_type: boolean, description: A stoppage touches the hour.}
      - {name: running_since, data_type: timestamptz, description: The end of the first running hour after the last stoppage. Null when stopped.}
      - {name: day, data_type: date, description: "The production day, which begins with the first shift in plant.toml."}
      - {name: shift, data_type: varchar, description: The shift that has the middle of the hour.}
      - {name: shift_start, data_type: timestamptz, description: When that shift begins.}
      - {name: shift_end, data_type: timestamptz, description: When that shift ends.}

  - name: dwd_assays
    description: One row for each laboratory value or manual entry, cleaned in hindsight. Units are in udm_tags.
    config: {materialized: from_day}
    data_tests:
      - not_null: {column_name: sampled_at, config: {tags: [thorough]}}
      - not_null: {column_name: known_at, config: {tags: [thorough]}}
      - accepted_values:
          column_name: rule
          arguments: {values: [limit, lone, fence]}
          config: {tags: [thorough]}
      - relationships:
          column_name: tag_id
          arguments: {to: ref('udm_tags'), field: tag_id}
          config: {tags: [thorough]}
    columns:
      - *furnace
      - &feed {name: feed, data_type: varchar, description: The feed in plant.toml.}
      - &tag {name: tag, data_type: varchar, description: The column as tags.csv spells it.}
      - &tag_id {name: tag_id, data_type: ubigint, description: The tag's key in udm_tags.}
      - {name: parameter, data_type: varchar, description: "The parameter that the tag measures, if any."}
      - &sampled_at {name: sampled_at, data_type: timestamptz, description: The sample's timestamp.}
      - *hour_end
      - {name: known_at, data_type: timestamptz, description: When the value became known.}
      - {name: keys, data_type: varchar, description: "The feed's key columns, joined by |."}
      - {name: tap, data_type: varchar, description: "The tap number, where the feed has a tap_column."}
      - {name: file, data_type: varchar, description: The file that supplied the value.}
      - {name: raw_value, data_type: double, description: "The value as delivered, in the unit of udm_tags."}
      - &value {name: value, data_type: double, description: "The clean value, in the unit of udm_tags."}
      - {name: rule, data_type: varchar, description: "Why the value was replaced: limit, lone or fence. Null if it is kept."}
      - {name: carry_h, data_type: double, description: How long the value may be carried (h).}

  - name: dwd_tag_hourly
    description: One row for each tag and hour, cleaned in hindsight. A sensor's hour is weighted by time. An assay's is the mean of the samples taken in it, else the last such mean carried.
    config: {materialized: from_day}
    data_tests:
      - new_rows_unique: {arguments: {columns: [tag_id]}}
      - not_null: {column_name: quality, config: {tags: [thorough]}}
      - not_null: {column_name: coverage, config: {tags: [thorough]}}
      - accepted_values:
          column_name: quality
          arguments: {values: [good, repaired, filled, partial, held, carried, stuck, scale_jump, implausible, missing]}
          config: {tags: [thorough]}
      - relationships:
          column_name: tag_id
          arguments: {to: ref('udm_tags'), field: tag_id}
          config: {tags: [thorough]}
    columns:
      - *furnace
      - *feed
      - *tag
      - *hour_end
      - *value
      - name: quality
        data_type: varchar
        description: >-
          good; repaired (a sample was replaced); filled (a short gap was interpolated); partial (part of the
          hour has no value); held (a historian stored no change); carried (an earlier assay); stuck, scale_jump or
          implausible (an instrument fault, and no value); missing (no value).
      - *stopped
      - {name: raw_value, data_type: double, description: "The hour's mean before cleaning, in the unit of udm_tags."}
      - {name: coverage, data_type: double, description: "Share of the hour that valid readings cover (0 to 1). For an assay, 1 if one was taken in the hour."}
      - &spread {name: spread, data_type: double, description: "Standard deviation within the hour, in the unit of udm_tags. Null for hourly feeds."}
      - &age_h {name: age_h, data_type: double, description: Hours since the hour in which the value was measured (h).}
      - &pace {name: pace, data_type: double, description: "For three or more charges, the factor from the hour's total to the charging rate, by their spacing (a ratio)."}
      - *tag_id

  - name: dwd_known_hourly
    description: One row for each tag and running hour, with the value as it was known at the hour's end. Later data never changes it.
    # No rule looks ahead, but the last sample's hour closes only when a later sample arrives.
    config: {materialized: from_day, meta: {lookahead_hours: 2}}
    data_tests:
      - new_rows_unique: {arguments: {columns: [tag_id]}}
      - not_null: {column_name: value, config: {tags: [thorough]}}
    columns: [*furnace, *tag_id, *hour_end, *value, *spread, *age_h, *pace]

  - name: dwd_repairs
    description: One row for each sample that cleaning removed, replaced or filled in, and for each hour that an instrument fault removes.
    config: {materialized: from_day}
    data_tests:
      - not_null: {column_name: rule, config: {tags: [thorough]}}
      - accepted_values:
          column_name: rule
          arguments: {values: [limit, spike, gap, stuck, scale_jump, implausible, lone, fence]}
          config: {tags: [thorough]}
    columns:
      - *furnace
      - *feed
      - *tag
      - *sampled_at
      - {name: raw_value, data_type: double, description: "The value as delivered, in the unit of udm_tags. Null for a gap."}
      - {name: value, data_type: double, description: "The replacement, in the unit of udm_tags. Null if there is none."}
      - {name: rule, data_type: varchar, description: "limit (beyond min or max), spike, gap, stuck, scale_jump, implausible, lone (an assay beyond the fences that nothing confirms) or fence (the papers' rule)."}
      - *hour_end

  - name: dwd_instrument_faults
    description: One row for each period in which a sensor was faulty. Its readings in that period are not model inputs from `detected_at` on.
    data_tests:
      - unique_key: {arguments: {columns: [tag_id, kind, started_at]}, config: {tags: [thorough]}}
      - not_null: {column_name: detected_at, config: {tags: [thorough]}}
      - accepted_values:
          column_name: kind
          arguments: {values: [stuck, scale_jump, implausible, dead, beyond_limits]}
          config: {tags: [thorough]}
    columns:
      - *furnace
      - *feed
      - *tag
      - {name: kind, data_type: varchar, description: "stuck, scale_jump (by a unit factor), implausible (a gas analysis), dead or beyond_limits."}
      - {name: started_at, data_type: timestamptz, description: "When the fault began, to the minute for a frozen fast sensor, else to the hour."}
      - {name: detected_at, data_type: timestamptz, description: The timestamp of the data that first showed the fault.}
      - {name: ended_at, data_type: timestamptz, description: When the fault ended. Null while it lasts.}
      - {name: detail, data_type: varchar, description: A description of the fault.}
      - *tag_id
