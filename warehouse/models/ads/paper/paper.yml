sources:
  - name: comparison
    config: {tags: [step_results]}
    tables:
      - name: paper_comparison
      - name: paper_autocorrelation
      - name: paper_components
      - name: paper_screening
      - name: paper_elimination
      - name: paper_tuning

models:
  - name: ads_paper_comparison
    description: >-
      The papers' comparison of models one hour ahead, on the last tenth of the measured hours
      (status paper Table 10, vanadium paper Table 8). One row for each furnace, target, position
      and tolerance. Empty until `tuyere compare` is run.
    data_tests:
      - unique_key: {arguments: {columns: [furnace, target, position, tolerance]}}
    columns:
      - &furnace
        name: furnace
        data_type: varchar
        description: The furnace.
      - &target
        name: target
        data_type: varchar
        description: "What is forecast: `score` or a parameter."
      - name: position
        data_type: integer
        description: The model's place in the table, from 1, which is persistence.
      - name: model
        data_type: varchar
        description: The model. `persistence` repeats the last known value.
      - name: selection
        data_type: boolean
        description: Whether the features went through PCA and selection. Null for persistence.
      - name: features
        data_type: integer
        description: How many features the model had, not counting the V2O5 class.
      - name: r2
        data_type: double
        description: The share of the target's variance explained. Null if the target did not vary.
      - name: rmse
        data_type: double
        description: Root mean squared error, in the target's unit.
      - name: ratio
        data_type: double
        description: RMSE over that of persistence. Above 1 is worse than no model.
      - name: beats_persistence
        data_type: boolean
        description: Whether the model's errors are smaller than those of persistence by more than chance.
      - name: tolerance
        data_type: double
        description: The largest error that counts as a hit, in the target's unit.
      - name: hit_rate
        data_type: double
        description: The share of hours within the tolerance, from 0 to 1.
      - name: hours
        data_type: integer
        description: How many measured hours were judged.
      - name: tested_from
        data_type: timestamptz
        description: When the first judged forecast was issued. Nothing known later was learned from.

  - name: ads_paper_autocorrelation
    description: >-
      How long the target remembers itself, in the comparison's training hours. One row for each
      furnace, target and lag.
    columns:
      - *furnace
      - *target
      - name: lag_h
        data_type: integer
        description: The lag, in hours.
      - name: acf
        data_type: double
        description: Correlation of the target as known with its measurement that much later, from -1 to 1.

  - name: ads_paper_components
    description: >-
      The principal components of each `group` in tags.csv. One row for each furnace, target, block
      and component.
    columns:
      - *furnace
      - *target
      - name: block
        data_type: varchar
        description: The group of sensors.
      - name: component
        data_type: integer
        description: The component's number, largest first.
      - name: eigenvalue
        data_type: double
        description: The component's variance, where one sensor's is 1.
      - name: cumulative_share
        data_type: double
        description: The share of the block's variance in this and the larger components, from 0 to 1.
      - name: kept
        data_type: boolean
        description: "Whether it became a candidate feature: the first, and any with an eigenvalue above 1."

  - name: ads_paper_screening
    description: >-
      Each candidate feature's lag, scores and fate. One row for each furnace, target, feature and
      lag. A correlation is not a cause, since operators react to the target.
    columns:
      - *furnace
      - *target
      - name: feature
        data_type: varchar
        description: A parameter, a tag, a block's component, or the target itself.
      - name: lag_h
        data_type: integer
        description: Hours from the feature, as known, to the hour forecast.
      - name: spearman
        data_type: double
        description: Rank correlation with the target, from -1 to 1. Null with too few readings.
      - name: mic
        data_type: double
        description: Maximal information coefficient (MICe) with the target, from 0 to 1.
      - name: screened
        data_type: boolean
        description: Whether either score is above 0.2 in size, or the feature is on the `keep` list.
      - name: selected
        data_type: boolean
        description: Whether it also survived recursive elimination.

  - name: ads_paper_elimination
    description: >-
      The curve of random-forest recursive elimination. One row for each furnace, target and number
      of features.
    columns:
      - *furnace
      - *target
      - name: features
        data_type: integer
        description: How many features were left.
      - name: cv_score
        data_type: double
        description: R2 over forward-only folds of the training hours.
      - name: chosen
        data_type: boolean
        description: Whether this is the peak, where elimination stopped.

  - name: ads_paper_tuning
    description: >-
      CatBoost's tuning search, one setting at a time from the vanadium paper's Table 5. One row for
      each furnace, target, setting and value. The score has none.
    columns:
      - *furnace
      - *target
      - name: setting
        data_type: varchar
        description: The setting, as CatBoost names it.
      - name: value
        data_type: double
        description: The value tried.
      - name: cv_rmse
        data_type: double
        description: RMSE over forward-only folds of the training hours, in the target's unit.
      - name: chosen
        data_type: boolean
        description: Whether the search kept this value.
