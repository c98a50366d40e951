models:
  - name: ads_input_parameters
    description: One row for each furnace and running hour, with every parameter as it was known at the hour's end. The score and the forecasts read this.
    config: {materialized: from_day, contract: {enforced: false}}
    data_tests:
      - unique_key: {arguments: {columns: [furnace, hour_end]}}
      - not_null: {column_name: fingerprint, config: {tags: [thorough]}}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace's name in plant.toml.}
      - &hour_end {name: hour_end, data_type: timestamptz, description: "The end of the hour, inclusive."}
      - {name: running_since, description: The end of the first running hour after the last stoppage.}
      - {name: fingerprint, description: A hash of the parameters. A result stored with another one is out of date.}

  - name: ads_input_outcomes
    description: One row for each furnace and running hour, with only what was really measured in it. Forecasts are evaluated against it.
    config: {materialized: view, contract: {enforced: false}}
    columns: [*furnace, *hour_end]

  - name: ads_input_tags
    description: One row for each tag and running hour, as known at the hour's end.
    config: {materialized: view}
    columns:
      - *furnace
      - &feed {name: feed, data_type: varchar, description: The feed in plant.toml.}
      - &tag {name: tag, data_type: varchar, description: The column as tags.csv spells it.}
      - *hour_end
      - &value {name: value, data_type: double, description: "The value, in the unit of udm_tags."}
      - {name: age_h, data_type: double, description: Hours since the hour in which the value was measured (h).}

  - name: ads_input_assays
    description: One row for each laboratory value or manual entry as delivered, including those that the `lone` rule later replaces.
    config: {materialized: view}
    columns:
      - *furnace
      - *feed
      - *tag
      - {name: parameter, data_type: varchar, description: "The parameter that the tag measures, if any."}
      - {name: sampled_at, data_type: timestamptz, description: The sample's timestamp.}
      - {name: known_at, data_type: timestamptz, description: When the value became known.}
      - *value
      - {name: keys, data_type: varchar, description: "The feed's key columns, joined by |."}

  - name: ads_feed_health
    description: One row for each furnace and feed, with how far it lags the furnace's last closed hour.
    data_tests:
      - expression_is_true:
          name: every_feed_is_fresh
          description: No feed is silent, that is, far behind its furnace's last closed hour.
          arguments: {expression: not silent}
          config: {severity: warn}
      - unique_key: {arguments: {columns: [furnace, feed]}, config: {tags: [thorough]}}
      - not_null: {column_name: silent, config: {tags: [thorough]}}
    columns:
      - *furnace
      - *feed
      - {name: kind, data_type: varchar, description: "sensor, lab, manual or stoppages."}
      - {name: last_sample_at, data_type: timestamptz, description: The feed's latest timestamp.}
      - {name: usual_gap_h, data_type: double, description: The usual maximum interval between samples (h).}
      - {name: silent, data_type: boolean, description: "The feed is behind the furnace's clock by over twice its usual gap, and over two hours. Stopped hours count for sensors only."}

  - name: ads_tag_health
    description: One row for each furnace and tag, saying whether its instrument needs attention as of the last running hour.
    data_tests:
      - expression_is_true:
          name: every_instrument_is_sound
          description: No tag's instrument needs attention. `status` and `detail` name each fault.
          arguments: {expression: "status = 'ok'"}
          config: {severity: warn}
      - unique_key: {arguments: {columns: [furnace, feed, tag]}, config: {tags: [thorough]}}
      - accepted_values:
          column_name: status
          arguments: {values: [ok, dead, stuck, scale_jump, implausible, noisy, late, beyond_limits]}
          config: {tags: [thorough]}
    columns:
      - *furnace
      - *feed
      - *tag
      - {name: status, data_type: varchar, description: "ok, dead, stuck, scale_jump, implausible, noisy, late or beyond_limits."}
      - {name: since, data_type: timestamptz, description: When the fault began. Null if the tag never had a valid reading.}
      - {name: detail, data_type: varchar, description: "A description of the fault."}
