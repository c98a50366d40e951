models:
  - name: ads_forecast_limit_outcomes
    description: >-
      Each probability of passing a limit beside its outcome, one row a forecast of a measured hour
      and side. It covers the last 90 days of issued forecasts, and the backtest.
    config: {materialized: view}
    columns:
      - &furnace {name: furnace, data_type: varchar, description: The furnace.}
      - &target {name: target, data_type: varchar, description: "`score` or a parameter."}
      - &horizon_h {name: horizon_h, data_type: integer, description: Hours ahead.}
      - &source {name: source, data_type: varchar, description: "`issued` or `backtest`."}
      - &model {name: model, data_type: varchar, description: "`default`, and in a backtest also `persistence`."}
      - &side {name: side, data_type: varchar, description: "`above_max` or `below_min`."}
      - &limit_value {name: limit_value, data_type: double, description: "That limit when the forecast was issued, in the target's unit."}
      - {name: hour_end, data_type: timestamptz, description: The end of the hour forecast.}
      - {name: probability, data_type: double, description: "The forecast probability of passing the limit, 0 to 1."}
      - {name: persistence_probability, data_type: double, description: The same from persistence and its past errors.}
      - {name: beyond_limit, data_type: boolean, description: Whether the measured value passed it.}

  - name: ads_forecast_brier
    description: >-
      Brier scores of ads_forecast_limit_outcomes, one row a furnace, target, horizon, source, model,
      side and limit.
    config: {materialized: view}
    columns:
      - *furnace
      - *target
      - *horizon_h
      - *source
      - *model
      - *side
      - *limit_value
      - &hours {name: hours, data_type: bigint, description: The number of forecasts.}
      - &observed_rate {name: observed_rate, data_type: double, description: "The share of their hours beyond the limit, 0 to 1."}
      - &mean_probability {name: mean_probability, data_type: double, description: "Their mean probability, which should be near observed_rate."}
      - {name: brier, data_type: double, description: The mean squared difference between the probability and the outcome (0 or 1).}
      - {name: persistence_brier, data_type: double, description: The same for persistence with its own past errors.}
      - {name: ratio, data_type: double, description: The first over the second. Below 1 is better than persistence.}

  - name: ads_forecast_reliability
    description: The reliability diagram, one row for each row of ads_forecast_brier and bin of probability.
    config: {materialized: view}
    columns:
      - *furnace
      - *target
      - *horizon_h
      - *source
      - *model
      - *side
      - *limit_value
      - {name: probability_from, data_type: double, description: The bin's lower edge.}
      - *hours
      - *mean_probability
      - *observed_rate

  - name: ads_forecast_warnings
    description: >-
      Excursions warned of against false warnings, one row for each row of ads_forecast_brier and
      threshold. Consecutive measured hours count as one excursion, or as one warning.
    config: {materialized: view}
    columns:
      - *furnace
      - *target
      - *horizon_h
      - *source
      - *model
      - *side
      - *limit_value
      - {name: threshold, data_type: double, description: The probability from which a forecast is a warning.}
      - {name: excursions, data_type: bigint, description: The number of runs of hours beyond the limit.}
      - {name: warned_excursions, data_type: bigint, description: Those whose first hour had a warning at this horizon.}
      - {name: warned_share, data_type: double, description: "The second over the first, 0 to 1."}
      - {name: false_warnings, data_type: bigint, description: The number of warnings in which no hour passed the limit.}
      - {name: false_warnings_per_week, data_type: double, description: That number for every seven days with a measurement.}
