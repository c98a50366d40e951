"""Min-max scaling of an index to a mark: 1 at the target, falling linearly to 0 at the limit."""

from typing import NamedTuple

import numpy as np

from tuyere_ml.scoring.indexes import IndexRule, RuleError

# Limits are multiples of moderate quantiles, so that a few outliers cannot move them.
TAIL_FRACTION = 0.025
TAIL_MULTIPLIER = 1.8
IQR_MULTIPLIER = 3.5
CONSTANT_TOLERANCE = 0.1
"""The distance to the limit of a constant index, as a fraction of its value."""
MIN_TOLERANCES = {
    "blast_volume": 0.1,
    "blast_temperature": 0.08,
    "oxygen_flow": 0.6,
    "top_pressure": 0.2,
    "coal_ratio": 0.2,
    "coke_ratio": 0.1,
}
"""The minimum distance to the limit of a controlled index, as a fraction of its baseline."""
BAND_TARGET_QUANTILE = 0.5
ONE_SIDED_TARGET_QUANTILE = 0.45
"""The fraction of reference hours with full marks."""
LOW, HIGH = -1, 1
"""The sign of a deviation on each side of an index."""
SIGNS = {"higher": [LOW], "lower": [HIGH], "band": [LOW, HIGH]}
"""The sides on which an index of each direction loses marks."""


class Side(NamedTuple):
    """The target and the limit of an index in one direction."""

    target: float
    limit: float

    def compute_marks(self, values: np.ndarray) -> np.ndarray:
        return (values - self.limit) / (self.target - self.limit)


Sides = tuple[Side | None, Side | None]
"""The low side and the high side. An index with direction "higher" has only the low side."""
BOUND_NAMES = ("limit_low", "target_low", "target_high", "limit_high")


def compute_marks(values: np.ndarray, sides: Sides) -> np.ndarray:
    """Return unclipped marks: above 1 inside the target, below 0 beyond the limit."""
    return np.min([side.compute_marks(values) for side in sides if side], axis=0)


def to_bounds(sides: Sides) -> list[float]:
    """Return the values of `BOUND_NAMES`, with NaN for an absent side."""
    low, high = (side or Side(np.nan, np.nan) for side in sides)
    return [low.limit, low.target, high.target, high.limit]


def compute_side_marks(values: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unclipped low-side and high-side marks. An absent side gives full marks.

    `bounds` has the shape of `values`, or one that broadcasts to it, plus a `BOUND_NAMES` axis.
    """
    limit_low, target_low, target_high, limit_high = np.moveaxis(bounds, -1, 0)
    full_marks = np.where(np.isnan(values), np.nan, 1)
    low, high = (
        np.where(np.isnan(target), full_marks, (values - limit) / (target - limit))
        for target, limit in ((target_low, limit_low), (target_high, limit_high))
    )
    return low, high


def fit_sides(name: str, values: np.ndarray, rule: IndexRule, literal: bool) -> Sides:
    """Return the targets and limits set in `rule`, with the others estimated from `values`.

    A side is None if it does not apply, or if neither `rule` nor `values` gives it a scale.
    """
    median = float(np.median(values))
    offsets = estimate_offsets(values - median, rule.direction, median)
    # In the paper's method a scalar band target is equation 9's best value, not a band edge.
    is_best_value = literal and rule.direction == "band" and isinstance(rule.target, int | float)
    sides: dict[int, Side | None] = {}
    for sign in SIGNS[rule.direction]:
        if literal:
            target, limit = _estimate_literal_side(values, rule, sign)
        else:
            target, limit = locate_side(name, median, offsets, sign)
        if rule.target is not None and not is_best_value:
            configured_target = _get_bound(rule.target, sign)
            target, limit = configured_target, configured_target + limit - target
        if rule.limits is not None:
            limit = _get_bound(rule.limits, sign)
            if sign * (limit - target) <= 0:
                raise RuleError(
                    f"indexes.{name}: the limit {limit:g} must lie "
                    f"{'below' if sign == LOW else 'above'} the target, which is {target:g}. "
                    "Change `limits` or `target`."
                )
        elif not literal:
            limit = clip_to_physical_range(name, limit, median)
        sides[sign] = Side(float(target), float(limit)) if sign * (limit - target) > 0 else None
    return sides.get(LOW), sides.get(HIGH)


def estimate_offsets(departures: np.ndarray, direction: str, baseline: float) -> Side:
    """Return the distances from the baseline to the target and to the limit.

    `departures` are observed values minus their baseline. Positive distances are adverse.
    """
    magnitudes = np.abs(departures)
    adverse = {"band": magnitudes, "lower": departures, "higher": -departures}[direction]
    target_quantile = BAND_TARGET_QUANTILE if direction == "band" else ONE_SIDED_TARGET_QUANTILE
    target, tail = _compute_quantiles(adverse, target_quantile, 1 - TAIL_FRACTION)
    lower_quartile, upper_quartile = _compute_quantiles(departures, 0.25, 0.75)
    limit = max(TAIL_MULTIPLIER * tail, IQR_MULTIPLIER * (upper_quartile - lower_quartile))
    resolution = 1e-9 * abs(baseline)
    if limit <= resolution:  # the index never departs in the adverse direction
        limit = TAIL_MULTIPLIER * np.quantile(magnitudes, 1 - TAIL_FRACTION)
    return Side(target, limit if limit > resolution else CONSTANT_TOLERANCE * abs(baseline))


def _compute_quantiles(values: np.ndarray, *fractions: float) -> np.ndarray:
    """As np.quantile, without its overhead: this is called for every index and day."""
    count = len(values)
    return np.interp(np.multiply(fractions, count - 1), np.arange(float(count)), np.sort(values))


def locate_side(name: str, baseline: float, offsets: Side, sign: int) -> Side:
    """Return the target and limit that lie `offsets` from `baseline` in the direction `sign`."""
    limit_distance = max(offsets.limit, MIN_TOLERANCES.get(name, 0) * abs(baseline))
    return Side(baseline + sign * offsets.target, baseline + sign * limit_distance)


def clip_to_physical_range(name: str, limit: float, baseline: float) -> float:
    """Keep `limit` non-negative, and at most 100 for a percentage, if `baseline` is too."""
    is_percentage = name.endswith(("_share", "_utilisation", "_recovery")) and baseline <= 100
    return min(max(limit, 0 if baseline >= 0 else -np.inf), 100 if is_percentage else np.inf)


def to_benefit_form(values: np.ndarray, rule: IndexRule) -> np.ndarray:
    """Equations 8 and 9: transform `values` so that larger is better."""
    if rule.direction == "band":
        distance = np.abs(values - _get_best_value(values, rule))
        return 1 - distance / (np.nanmax(distance) or 1)
    return values if rule.direction == "higher" else np.nanmax(values) - values


def _estimate_literal_side(values: np.ndarray, rule: IndexRule, sign: int) -> tuple[float, float]:
    """Equation 14: the positive and negative ideals, in the index's unit."""
    if rule.direction != "band":
        return (values.max(), values.min()) if sign == LOW else (values.min(), values.max())
    best_value = _get_best_value(values, rule)
    distance = np.abs(values - best_value)
    return best_value + sign * distance.min(), best_value + sign * distance.max()


def _get_best_value(values: np.ndarray, rule: IndexRule) -> float:
    return float(np.nanmedian(values) if rule.target is None else np.mean(rule.target))


def _get_bound(setting: float | tuple[float, float], sign: int) -> float:
    return float(np.min(setting) if sign == LOW else np.max(setting))
