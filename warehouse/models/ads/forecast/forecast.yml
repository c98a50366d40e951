sources:
  - name: forecast
    config: {tags: [step_results]}
    description: What the forecast step stores under data/kept/results.
    tables:
      - name: forecast
      - name: forecast_drivers
      - name: forecast_status
      - name: forecast_versions
      - name: forecast_validation
        columns:
          - {name: furnace, data_type: varchar}
          - {name: target, data_type: varchar}
          - {name: horizon_h, data_type: integer}
          - {name: forecast, data_type: double}
          - {name: persistence, data_type: double}
          - {name: actual, data_type: double}
  - name: backtest
    config: {tags: [step_results]}
    description: What the backtest step stores under data/kept/results.
    tables:
      - name: backtest

models:
  - name: ads_forecast
    config: {materialized: from_month, meta: {result: forecast, time_column: issued_at}}
    description: >-
      Every forecast issued, one row a furnace, target, hour of issue and horizon. Rows are never
      rewritten, even when the data behind them is corrected.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, target, issued_at, horizon_h]}}
      - not_null: {column_name: forecast, config: {tags: [thorough]}}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace.}
      - &target {name: target, data_type: varchar, description: "`score` or a parameter."}
      - &issued_at {name: issued_at, data_type: timestamptz, description: "The end of the last closed hour, on the data's clock. Nothing known later was used."}
      - &horizon_h {name: horizon_h, data_type: integer, description: "Hours ahead, 1 to 8."}
      - &hour_end {name: hour_end, data_type: timestamptz, description: The end of the hour forecast.}
      - &forecast {name: forecast, data_type: double, description: "The hour's value, in the target's unit."}
      - &low {name: low, data_type: double, description: "The lower end of the 90% range, in the target's unit."}
      - &high {name: high, data_type: double, description: "The upper end of the 90% range, in the target's unit."}
      - &version {name: version, data_type: integer, description: The version in ads_forecast_versions.}
      - &model {name: model, data_type: varchar, description: "`default`, or `persistence` where nothing beat it."}
      - &persistence {name: persistence, data_type: double, description: "The last known hourly value, in the target's unit."}
      - &chance {name: chance_c_or_below, data_type: double, description: "For the score, the probability of grade C or D in that hour, through the score or an alarm, 0 to 1."}
      - &late {name: late, data_type: boolean, description: "Whether a later hour had closed before it was made, so that nobody saw it in time."}
      - &score_version {name: score_version, data_type: integer, description: "For the score, the version of it that was forecast."}
      - &probability_above_max {name: probability_above_max, data_type: double, description: "The probability that the hour's value is above max_limit, 0 to 1.", config: {meta: {optional: true}}}
      - &probability_below_min {name: probability_below_min, data_type: double, description: "The probability that it is below min_limit, 0 to 1.", config: {meta: {optional: true}}}
      - &max_limit {name: max_limit, data_type: double, description: "The target's `max` when the forecast was issued. Null if it had none.", config: {meta: {optional: true}}}
      - &min_limit {name: min_limit, data_type: double, description: "The same for `min`.", config: {meta: {optional: true}}}
      - &persistence_probability_above_max {name: persistence_probability_above_max, data_type: double, description: "The benchmark for probability_above_max: persistence with its errors of the last 21 days.", config: {meta: {optional: true}}}
      - &persistence_probability_below_min {name: persistence_probability_below_min, data_type: double, description: "The same for probability_below_min.", config: {meta: {optional: true}}}

  - name: ads_forecast_outcomes
    description: Each row of ads_forecast, with what happened.
    config: {materialized: view}
    columns:
      - *furnace
      - *target
      - *issued_at
      - *horizon_h
      - *hour_end
      - *forecast
      - *low
      - *high
      - *version
      - *model
      - *persistence
      - *chance
      - *late
      - *score_version
      - *probability_above_max
      - *probability_below_min
      - *max_limit
      - *min_limit
      - *persistence_probability_above_max
      - *persistence_probability_below_min
      - &actual {name: actual, data_type: double, description: "What was measured in that hour, in the target's unit. Null if nothing was, or the furnace was stopped."}

  - name: ads_forecast_drivers
    config: {materialized: from_month, meta: {result: forecast_drivers, time_column: issued_at}}
    description: >-
      The five inputs that moved a forecast most, one row a forecast and input. They show what the
      model went by, and are not advice. Persistence has none.
    columns:
      - *furnace
      - *target
      - *issued_at
      - *horizon_h
      - {name: rank, data_type: integer, description: "1 for the largest effect, of either sign."}
      - {name: driver, data_type: varchar, description: "A parameter, a tag, or `recent errors` for what was learned since the fit. The target itself stands for its own recent course."}
      - {name: effect, data_type: double, description: "Its part in forecast less persistence, in the target's unit."}

  - name: ads_forecast_status
    description: Whether the last closed hour has a forecast, one row a furnace and target.
    columns:
      - *furnace
      - *target
      - {name: hour_end, data_type: timestamptz, description: The end of the last closed hour.}
      - {name: issued, data_type: boolean, description: Whether a forecast could be made from that hour.}
      - {name: message, data_type: varchar, description: "Why not, or where persistence is served. Null if there is nothing to say."}

  - name: ads_forecast_versions
    description: Every fit, whether or not it went live, one row a furnace, target and version.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, target, version]}, config: {tags: [thorough]}}
    columns:
      - *furnace
      - *target
      - {name: version, data_type: integer, description: Counts from 1 for each furnace and target.}
      - {name: live, data_type: boolean, description: Whether it issues the forecasts now.}
      - {name: promoted, data_type: boolean, description: Whether it went live when it was fitted.}
      - {name: verdict, data_type: varchar, description: Why it did or did not.}
      - {name: trained_from, data_type: timestamptz, description: The first hour learned from.}
      - {name: trained_to, data_type: timestamptz, description: Nothing known after this was used.}
      - {name: validated_from, data_type: timestamptz, description: The first hour of the forward-only folds.}
      - {name: inputs, data_type: "varchar[]", description: "The target, then the parameters and tags chosen, the most telling first."}
      - {name: features, data_type: integer, description: The number of features made from them.}
      - {name: rmse, data_type: "double[]", description: "The stack's error on the folds, by horizon, in the target's unit."}
      - {name: ratio, data_type: "double[]", description: "That error over persistence's."}
      - {name: beats_persistence, data_type: "boolean[]", description: "Whether it beat persistence beyond chance, by horizon. Where not, persistence is served."}
      - {name: horizons, data_type: "integer[]", description: "The hours ahead that rmse, ratio and beats_persistence list.", config: {meta: {optional: true}}}

  - name: ads_backtest
    description: >-
      The last backtest, one row a furnace, target, model, hour of issue and horizon. The models
      have the same hours. Only `default` has ranges and versions.
    columns:
      - *furnace
      - *target
      - {name: model, data_type: varchar, description: "`default`, `paper` or `persistence`."}
      - *issued_at
      - *horizon_h
      - *hour_end
      - *forecast
      - {<<: *low, config: {meta: {optional: true}}}
      - {<<: *high, config: {meta: {optional: true}}}
      - {name: version, data_type: integer, description: Counts the fits within this backtest., config: {meta: {optional: true}}}
      - {name: served, data_type: varchar, description: "The model, or `persistence` where the default fell back on it."}
      - *persistence
      - {<<: *chance, config: {meta: {optional: true}}}
      - {<<: *score_version, config: {meta: {optional: true}}}
      - *actual
      - *probability_above_max
      - *probability_below_min
      - *max_limit
      - *min_limit
      - *persistence_probability_above_max
      - *persistence_probability_below_min

  - name: ads_forecast_skill
    description: >-
      Errors beside those of persistence on the same, really measured hours, one row a furnace,
      target, horizon, source and model.
    data_tests:
      - expression_is_true:
          name: no_forecast_has_decayed
          description: Issued forecasts do no worse than persistence, and not much worse than in validation.
          arguments: {expression: "decayed is not true"}
          config: {severity: warn}
    columns:
      - *furnace
      - *target
      - *horizon_h
      - {name: source, data_type: varchar, description: "`issued` (the last 30 days of outcomes), `backtest`, or `validation` (the live version's stack on its forward-only folds)."}
      - {name: model, data_type: varchar, description: "`default`, and in a backtest also `paper` and `persistence`."}
      - {name: hours, data_type: bigint, description: The number of forecasts judged.}
      - {name: rmse, data_type: double, description: "Root mean squared error, in the target's unit."}
      - {name: persistence_rmse, data_type: double, description: The same for persistence.}
      - {name: ratio, data_type: double, description: "The first over the second. Below 1 is better than persistence."}
      - {name: tolerance, data_type: double, description: "The target's first tolerance, in its unit."}
      - {name: hit_rate, data_type: double, description: "The share of forecasts within that tolerance, 0 to 1."}
      - {name: persistence_hit_rate, data_type: double, description: The same for persistence.}
      - {name: hit_rates, data_type: "double[]", description: "The hit rate at each of the target's tolerances."}
      - {name: persistence_hit_rates, data_type: "double[]", description: The same for persistence.}
      - {name: range_coverage, data_type: double, description: "The share of outcomes within the 90% range, 0 to 1. Null where there are no ranges."}
      - {name: decayed, data_type: boolean, description: "Whether 120 or more issued forecasts have a ratio above 1.02, or 0.2 above that of validation."}
