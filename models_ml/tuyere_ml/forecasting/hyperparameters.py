"""The default forecaster's hyperparameters. They are the same for every plant.

Names that end in `_H` are in hours. After changing one that defines a feature, increment
`storage.FORMAT`, so that stored models are refitted.
"""

from datetime import timedelta

# Training data and schedule
MIN_RUNNING_HOURS = 30 * 24
MIN_LABEL_COUNT = 40
TRAINING_WINDOW = timedelta(days=3 * 365)
MAX_LABEL_COUNT = 13_000
"""Shortens the window of a frequently measured target, which bounds a fit's time and memory."""
MAX_SCORE_LABEL_COUNT = 365 * 24
"""The same for the score, which has several times as many features."""
MAX_VALIDATION_ROWS = 2000
LAST_FOLD_H = 7 * 24
"""The length of the last validation fold, on which a new version must beat the live one."""
REFIT_INTERVAL = timedelta(days=14)
"""Halved after a version that was not promoted."""
LONG_HISTORY_ROWS = 10_000
"""A history of this many running hours gets level features, and the `_LONG` values below. Levels
change slowly, so a shorter history holds too few of them to generalize to a new practice."""
RECENCY_HALF_LIFE_ROWS = 3000
RECENCY_HALF_LIFE_ROWS_LONG = 8000
LEVEL_WEIGHT_FLOOR = 0.1
"""Rows are weighted by `1 / (level + LEVEL_WEIGHT_FLOOR * mean level)`."""

# Hourly features
EWMA_WINDOW_H = 128
"""A power of two. Truncating the averages makes a feature independent of older rows."""
TREND_HALF_LIVES_H = (1, 3, 8, 24, 100)
LEVEL_HALF_LIFE_H = 24
INPUT_LEVEL_HALF_LIFE_H = 3
LAGS_H = range(1, 9)
"""Covers the five to seven hours that burden takes to descend."""
VOLATILITY_HALF_LIVES_H = (3, 24)
RATIO_HALF_LIVES_H = (2, 8, 24)
HINGE_KNOTS = {"step": (0.3, 1, 2.5), "step before": (1,), "distance": (3,)}
"""In multiples of `TYPICAL_MARK_STEP`."""

# Assay features
MAX_ASSAY_AGE_H = 72
"""Also the longest reporting delay of a usable assay."""
RECENT_ASSAY_COUNT = 40
ASSAY_KEY_COUNT = 2
ASSAY_LEVEL_HALF_LIVES_SAMPLES = (1, 2, 5, 15)
ASSAY_LEVEL_HALF_LIVES_H = (0.3, 1, 4)
ASSAY_BASELINE_HALF_LIFE_H = 6
ASSAY_DEVIATION_HALF_LIVES_H = (0.3, 1, 3)
ASSAY_MEDIAN_COUNT = 7
ASSAY_FRESHNESS_DECAY_PER_H = 0.25
ASSAY_COUNT_WINDOWS_H = (1, 2, 3)
ASSAY_FEATURE_CAPS = {
    "age": 4,
    "age before": 5,
    "per hour": 4,
    "open": 5,
    "closed": 6,
    "samples": 8,
}
TAP_CONTRAST_HALF_LIVES_H = (3, 12)
TAP_PHASE_KNOTS_H = (0.3, 1.0, 1.7, 2.4, 3.1)

# Input selection
SELECTION_HALF_LIFE_H = 8
SELECTION_CLIP = 4
"""In mean absolute values."""
ROWS_PER_INPUT = 60
MIN_INPUT_COUNT = 8
MAX_INPUT_COUNT = 32
MAX_INPUTS_PER_GROUP = 3
MAX_LAGGED_INPUTS = 8
MAX_LAGGED_INPUTS_LONG = 16
MAX_ASSAYED_INPUTS = 6

# Base learners
WINSORIZED_FRACTION = 0.003
"""Of each tail of a feature."""
HUBER_THRESHOLD = 2.5
"""In mean absolute residuals: two standard deviations of a normal distribution."""
AUTOREGRESSION_PENALTY = 10
AUTOREGRESSION_ITERATIONS = 4
TARGET_FEATURE_PENALTY = 200
FAMILY_PENALTIES = {
    "trend": 1200,
    "lag": 3000,
    "level": 5000,
    "order": 2000,
    "timing": 1000,
    "tap": 2000,
    "mark": 2000,
}
"""Ridge penalties of the other inputs' features. The sparse ridge starts from them."""
DENSE_RIDGE_PENALTY_FACTOR = 3
"""Multiplies `FAMILY_PENALTIES` in the dense ridge."""
SPARSE_RIDGE_ITERATIONS = 4
SPARSE_RIDGE_DAMPING = 0.25
SPARSE_RIDGE_PENALTY_BOUNDS = (1, 1e6)
TREE_FEATURE_COUNT = 120
TREE_COVARIANCE_WEIGHT = 0.25
"""The weight of a feature's covariance with the residual, in ranking features for CatBoost."""
TREE_LABEL_CLIP = 4
"""In standard deviations."""
TREE_DEPTH = 4
CATBOOST_PARAMETERS = {
    "iterations": 200,
    "learning_rate": 0.07,
    "l2_leaf_reg": 20,
    "border_count": 24,
    "rsm": 0.15,
    "random_strength": 0,
}
MAX_VALIDATION_TREE_COUNT = 60
MIN_VALIDATION_LEARNING_RATE = 0.18
"""The validation folds boost in fewer, larger steps: trees are most of the time of a fit."""

# The score's learners
MARK_PENALTIES = {"mark now": 30, "mark course": 250, "mark assay": 400, "mark clock": 2500}
"""By feature family, in each index's own ridge."""
MARK_SHARED_PENALTY = 8000
MARK_BACKFITTING_ITERATIONS = 5
TYPICAL_MARK_STEP = 0.1
MAX_MARK = 1.2
"""Above 1, so that features show how close an index is to losing points."""
LOW_MARK = 0.5
MARK_NOISE_SCALE = 0.9
"""The scale of a mark's logistic error distribution, in mean absolute residuals."""

# Meta-learner
PRIOR_WEIGHTS = (0.15, 0.45, 0.55, 0)
"""Of the dense ridge, the sparse ridge, CatBoost and the mark learner."""
PRIOR_WEIGHTS_WITH_MARKS = (0.1, 0, 0.2, 0.65)
PRIOR_HORIZON_EXPONENT = 0.15
PRIOR_STANDARD_DEVIATION = 0.12

# Residual correction
CORRECTION_BLOCK_H = 168
"""A correction is fitted on its own block so far, and on `CORRECTION_HISTORY_H` before it."""
CORRECTION_HISTORY_H = 2 * CORRECTION_BLOCK_H
CORRECTION_HALF_LIFE_H = 250
CORRECTION_VARIANCE = 0.13
"""The kernel's variance, relative to that of the one-hour residuals."""
CORRECTION_NOISE_BASE = 0.7
CORRECTION_NOISE_SLOPE = 0.3
"""Noise variance is `CORRECTION_NOISE_BASE + CORRECTION_NOISE_SLOPE * squared feature norm`."""
CORRECTION_FORECAST_WEIGHT = 0.3
"""The weight of the forecast itself as a kernel input."""
OUTLIER_THRESHOLD = 3.0
"""In mean absolute residuals."""
WHITENING_COMPONENT_COUNT = 160
WHITENING_REGULARIZATION = 0.3

# Prediction intervals
MISCOVERAGE = 0.1
QUANTILE_COUNT = 201
SCALE_HALF_LIFE_H = 100
"""Of the average from which the target's distance is a feature of the error scale."""
SCALE_IMPUTATION_QUANTILE = 0.9
SCALE_SHRINKAGE = 0.15
"""Towards a constant error scale."""
MIN_PROBABILITY = 0.001
"""The calibration sample is too small to rule an outcome out."""
COVERAGE_WINDOW = timedelta(days=30)
COVERAGE_LEARNING_RATE = 0.05
LOG_WIDTH_FACTOR_BOUNDS = (-1, 1.5)
OUTCOME_SETTLING_TIME = timedelta(hours=4)
"""How long after an hour's end its assays still count towards the coverage feedback."""

# Probabilities
PROBABILITY_LEARNING_RATE = 0.1
"""The shift of the log-odds for each recent excursion beyond the number expected."""
VALIDATION_SHIFT_PENALTY = 5
"""The ridge penalty, in excursions, of the log-odds shift that is fitted on the validation rows."""
LOG_ODDS_SHIFT_BOUNDS = (-1.5, 1.5)
RECENT_WINDOW_H = 21 * 24
"""Of persistence's errors and of grade caps. It must not exceed the correction's window."""
SUSTAINED_CAP_H = 3
CAP_PRIORS = ((0.0, 50), (0.7, 5), (0.9, 5))
"""For no cap, a new cap and a sustained cap: the prior probability of a cap in the next hour, and
the prior's weight in hours."""

# Test against persistence
MAX_RMSE_RATIO = 0.99
SIGNIFICANCE_LEVEL = 0.0005
TEST_BLOCK_ROWS = 16
MIN_TEST_BLOCK_ROWS = 6
"""Blocks shrink to this size, if necessary, to reach `PREFERRED_TEST_BLOCK_COUNT`."""
PREFERRED_TEST_BLOCK_COUNT = 8
MIN_TEST_BLOCK_COUNT = 4
TEST_CHANGE_CLIP = 2
"""In mean absolute changes."""

# Explanations
DRIVER_COUNT = 5
