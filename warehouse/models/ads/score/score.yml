sources:
  - name: score
    config: {tags: [step_results]}
    description: What the score step stores under data/kept/results.
    tables:
      - name: score_hourly
        columns:
          - {name: furnace, data_type: varchar}
          - {name: hour_end, data_type: timestamptz}
          - {name: score, data_type: double}
          - {name: grade, data_type: varchar}
          - {name: coverage, data_type: double, config: {meta: {optional: true}}}
          - {name: version, data_type: integer}
          - {name: missing, data_type: varchar}
          - {name: alarm, data_type: varchar}
          - {name: score_at_best, data_type: double, config: {meta: {optional: true}}}
          - {name: score_ahp, data_type: double, config: {meta: {optional: true}}}
          - {name: score_ewm, data_type: double, config: {meta: {optional: true}}}
          - {name: change_1h, data_type: double}
          - {name: change_shift, data_type: double}
          - {name: fingerprint, data_type: ubigint}
          - {name: is_published, data_type: boolean, config: {meta: {optional: true}}}
      - name: score_causes
      - name: score_groups
      - name: score_drift
      - name: score_weights
      - name: score_versions
      - name: score_matching

models:
  - name: ads_score_hourly
    description: >-
      The score, one row a furnace and running hour. A stopped hour has a row while an alarm stands.
      So has an hour before the first fit, where every hour has one if [score.alarms] is set.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, hour_end]}}
      - accepted_values:
          column_name: grade
          arguments: {values: [A+, A, B+, B, C, D]}
          config: {tags: [thorough]}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace.}
      - &hour_end {name: hour_end, data_type: timestamptz, description: The end of the hour.}
      - {name: score, data_type: double, description: "Closeness to the ideal hour, 0 to 1, with missing indexes imputed. Null when too much is missing to say."}
      - {name: grade, data_type: varchar, description: "A+, A, B+, B, C or D. An alarm caps it. Null with the score."}
      - {name: coverage, data_type: double, description: "The share of the weight whose indexes have a value, 0 to 1."}
      - &version {name: version, data_type: integer, description: The version of the furnace's score.}
      - {name: missing, data_type: varchar, description: "Indexes and alarmed parameters with no value, comma-separated, or null."}
      - {name: alarm, data_type: varchar, description: "Parameters and tags in alarm, and kinds of critical event, comma-separated, or null."}
      - {name: score_at_best, data_type: double, description: "The score were the missing indexes on target, 0 to 1."}
      - {name: score_ahp, data_type: double, description: "The score with the AHP weights alone, 0 to 1."}
      - {name: score_ewm, data_type: double, description: "The score with the entropy weights alone, 0 to 1."}
      - {name: change_1h, data_type: double, description: The score less that of the hour before.}
      - {name: change_shift, data_type: double, description: The score less that of the previous shift's last hour.}
      - {name: out_of_date, data_type: boolean, description: "The hour's inputs have changed since it was scored. `tuyere run` scores it again."}

  - name: ads_score_causes
    config: {materialized: from_month, meta: {result: score_causes, time_column: hour_end}}
    description: >-
      Why the score is what it is, one row a furnace, hour and index or parameter in alarm. An hour
      with no score has rows for its alarms only.
    columns:
      - *furnace
      - *hour_end
      - &parameter {name: parameter, data_type: varchar, description: The parameter's name in udm_parameters.}
      - {name: value, data_type: double, description: "The value as known at the hour's end, in `unit`. Null when missing."}
      - {name: points_lost, data_type: double, description: "The index's share of 1 - score, never below zero."}
      - {name: target, data_type: double, description: "The nearest value at which full marks begin, in `unit`; the value itself inside a band.", config: {meta: {optional: true}}}
      - &unit {name: unit, data_type: varchar, description: The parameter's unit.}
      - {name: rank, data_type: integer, description: "From 1: alarms first, then by points lost."}
      - {name: alarm, data_type: boolean, description: "An alarm or a critical event caps the grade. `parameter` may then be a tag or a kind of event."}
      - {name: alarm_limit, data_type: double, description: "The limit that its last reading had passed, in `unit`."}
      - {name: tag, data_type: varchar, description: "The tag furthest beyond the limit, whose reading is `value`.", config: {meta: {optional: true}}}
      - {name: detail, data_type: varchar, description: "What raised the alarm or event, if not a plain limit.", config: {meta: {optional: true}}}
      - {name: mark, data_type: double, description: "1 on target, 0 at the limit.", config: {meta: {optional: true}}}
      - &group {name: index_group, data_type: varchar, description: "blast, cooling, tapping, top, body, hearth, economy or added."}
      - {name: change_1h, data_type: double, description: Points lost less those of the hour before; above zero is worse.}
      - {name: change_shift, data_type: double, description: Points lost less those of the previous shift's last hour.}

  - name: ads_score_groups
    config: {materialized: from_month, meta: {result: score_groups, time_column: hour_end}}
    description: Sub-scores, one row a furnace, scored hour and group of indexes.
    columns:
      - *furnace
      - *hour_end
      - *group
      - &category {name: category, data_type: varchar, description: "operating, state or economic."}
      - {name: score, data_type: double, description: "The score of the group's indexes alone, 0 to 1. Null when none has a value."}
      - {name: points_lost, data_type: double, description: The group's share of the hour's 1 - score.}

  - name: ads_score_drift
    description: >-
      The baseline against the live version's reference period, one row a furnace, parameter and
      running day after that period.
    columns:
      - *furnace
      - {name: day, data_type: date, description: The production day.}
      - *parameter
      - {name: baseline, data_type: double, description: "The median of the last 7 normal running days before `day`, in `unit`."}
      - {name: reference, data_type: double, description: "The median of the reference period, in `unit`."}
      - {name: difference, data_type: double, description: "`baseline` less `reference`."}
      - {name: drift, data_type: double, description: "The adverse difference over the parameter's tolerance; 1 raises an alert. Null if it has no tolerance."}
      - {name: limit_low, data_type: double, description: "The day's bound, as in ads_score_weights. Null if the parameter is no index."}
      - {name: target_low, data_type: double, description: "The day's bound, as in ads_score_weights."}
      - {name: target_high, data_type: double, description: "The day's bound, as in ads_score_weights."}
      - {name: limit_high, data_type: double, description: "The day's bound, as in ads_score_weights."}
      - *unit

  - name: ads_score_weights
    description: Weights and the bounds of the reference period, one row a furnace, version and index. ads_score_drift has the rolling bounds.
    columns:
      - *furnace
      - *version
      - *parameter
      - *category
      - *group
      - {name: direction, data_type: varchar, description: "Which is better: higher, lower or band."}
      - {name: weight, data_type: double, description: "The combined weight, or the engineer's. A version's add up to 1."}
      - {name: weight_ahp, data_type: double, description: "The weight from judgements, 0 to 1."}
      - {name: weight_ewm, data_type: double, description: "The weight from entropy, 0 to 1."}
      - {name: limit_low, data_type: double, description: "No marks at or below this, in `unit`. Null when lower is better."}
      - {name: target_low, data_type: double, description: "Full marks from this up, in `unit`. Null when lower is better."}
      - {name: target_high, data_type: double, description: "Full marks up to this, in `unit`. Null when higher is better."}
      - {name: limit_high, data_type: double, description: "No marks at or above this, in `unit`. Null when higher is better."}
      - *unit

  - name: ads_score_versions
    description: Every fitted score, one row a furnace and version.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, version]}, config: {tags: [thorough]}}
    columns:
      - *furnace
      - *version
      - {name: live, data_type: boolean, description: This version scores the furnace.}
      - {name: method, data_type: varchar, description: default or paper.}
      - {name: baseline, data_type: varchar, description: rolling or fixed., config: {meta: {optional: true}}}
      - {name: reference_from, data_type: timestamptz, description: The end of the first hour fitted on.}
      - {name: reference_to, data_type: timestamptz, description: The end of the last hour fitted on.}
      - {name: reference_hours, data_type: integer, description: Running hours fitted on.}
      - {name: indexes, data_type: integer, description: The number of indexes.}
      - {name: min_coverage, data_type: double, description: "The coverage below which an hour has no score, 0 to 1."}
      - {name: left_out, data_type: varchar, description: "Indexes that the reference hours could not support, and why."}
      - {name: settings, data_type: varchar, description: "The [score] settings that it was fitted with, as JSON."}

  - name: ads_score_matching
    description: >-
      The score's grades against the operators' own, one row a furnace and difference in grade. The
      rates are the furnace's, repeated in each row. Empty without an operator_grade tag.
    columns:
      - *furnace
      - {name: difference, data_type: integer, description: "Grades by which the score's is better than the operators', -5 to 5."}
      - {name: hours, data_type: integer, description: Graded hours with that difference.}
      - {name: share, data_type: double, description: "Their share of all graded hours, 0 to 1."}
      - {name: matching_rate, data_type: double, description: "The share within one grade, 0 to 1."}
      - {name: exact_rate, data_type: double, description: "The share with the same grade, 0 to 1."}
      - {name: commonest_grade, data_type: varchar, description: The grade that the operators gave most often.}
      - {name: commonest_rate, data_type: double, description: "The matching rate of always giving that grade, 0 to 1."}
      - {name: commonest_exact_rate, data_type: double, description: "The exact rate of always giving that grade, 0 to 1."}
