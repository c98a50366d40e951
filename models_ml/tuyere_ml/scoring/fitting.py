"""Fitting the weights, correlations, targets and limits of a score on reference hours."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tuyere_ml.scoring import scaling
from tuyere_ml.scoring.ahp import Judgements, compute_ahp_weights, compute_priority_sets
from tuyere_ml.scoring.indexes import (
    PAPER_INDEXES,
    SET_POINTS,
    IndexRule,
    RuleError,
    build_index_rules,
)
from tuyere_ml.scoring.model import Index, ScoreModel, extract_readings
from tuyere_ml.scoring.topsis import compute_deng_correlation
from tuyere_ml.scoring.weights import cap_weights, combine_weights, compute_entropy_weights

MIN_COVERAGE = 0.7
MIN_PRESENCE = 0.5
"""The fraction of reference hours in which an index needs a value."""
CORRELATION_SHRINKAGE = 0.75
MAX_WEIGHT_RATIO = 1.5
"""The largest combined weight of an index, relative to its AHP weight. A set point's is 1."""


def fit_score(
    frame: Any,
    method: str = "default",
    indexes: Mapping[str, Mapping[str, Any]] | None = None,
    judgements: Judgements | None = None,
    min_coverage: float = MIN_COVERAGE,
    baseline: str = "fixed",
) -> ScoreModel:
    """Fit on a polars or pandas frame with one row per hour and one column per parameter.

    The other arguments are the keys of `[score]` in plant.toml.
    """
    overrides, literal = indexes or {}, method == "paper"
    if method not in ("default", "paper"):
        raise RuleError(f'method must be "default" or "paper", not {method!r}.')
    if baseline not in ("fixed", "rolling") or (literal and baseline == "rolling"):
        raise RuleError(
            f'baseline must be "fixed", or "rolling" with the default method, not {baseline!r}.'
        )
    for name in overrides.keys() - PAPER_INDEXES.keys() - set(frame.columns):
        raise RuleError(f"indexes.{name}: it is neither an index of the paper nor a column.")
    all_rules = build_index_rules(overrides, method)
    priority_sets = compute_priority_sets(judgements or {}, all_rules)
    sides, left_out = _fit_index_sides(frame, all_rules, set(overrides), literal)
    rules = {name: all_rules[name] for name in sides}
    benefits = _build_benefit_matrix(frame, rules, literal)

    ahp, ewm = compute_ahp_weights(rules, priority_sets), compute_entropy_weights(benefits)
    weights = combine_weights([ahp, ewm])
    if not literal:
        weights = _limit_weights(weights, ahp, list(rules))
    weights = _apply_fixed_weights(weights, list(rules.values()))
    normalized_range, correlation = _fit_distance(benefits, literal)

    coefficients = np.column_stack([weights, ahp, ewm, normalized_range]).tolist()
    fitted = []
    for (name, rule), row in zip(rules.items(), coefficients, strict=True):
        is_rolling = baseline == "rolling" and rule.target is None and rule.limits is None
        fitted.append(
            Index(name, rule.direction, rule.group, *sides[name], *row, is_rolling=is_rolling)  # type: ignore[misc]
        )
    matrix = tuple(map(tuple, correlation.tolist()))
    return ScoreModel(method, tuple(fitted), matrix, min_coverage, left_out)


def _fit_index_sides(
    frame: Any, rules: Mapping[str, IndexRule], configured_names: set[str], literal: bool
) -> tuple[dict[str, scaling.Sides], dict[str, str]]:
    """Return the sides of each usable index, and the reason why each other one is excluded."""
    names = [name for name, rule in rules.items() if rule.use]
    values = extract_readings(frame, names)
    hour_count = np.isfinite(values).any(axis=1).sum()
    sides: dict[str, scaling.Sides] = {}
    left_out = {}
    for name, column in zip(names, values.T, strict=True):
        observed = column[np.isfinite(column)]
        if rules[name].substitutes in sides:
            continue
        if len(observed) < max(MIN_PRESENCE * hour_count, 1):
            if len(observed) or name in configured_names:
                left_out[name] = (
                    f"has a value in only {len(observed)} of {hour_count} reference hours"
                )
        elif any(index_sides := scaling.fit_sides(name, observed, rules[name], literal)):
            sides[name] = index_sides
        else:
            median = np.median(observed)
            left_out[name] = f"stays at {median:g}, so it needs a `target` and `limits`"
    if not sides:
        reasons = "".join(f" {name} {reason}." for name, reason in left_out.items())
        raise RuleError(
            f"No index can be used.{reasons} Give at least one a column, such as blast_volume."
        )
    return sides, left_out


def _build_benefit_matrix(frame: Any, rules: Mapping[str, IndexRule], literal: bool) -> np.ndarray:
    """Return the (n_hours, n_indexes) matrix in which larger is better."""
    columns = zip(rules.items(), extract_readings(frame, list(rules)).T, strict=True)
    if literal:
        return np.column_stack([scaling.to_benefit_form(x, rule) for (_, rule), x in columns])
    marks = np.column_stack([_compute_unconfigured_marks(*item, x) for item, x in columns])
    # Winsorised, or a single outlier would dominate its index's entropy weight.
    return marks.clip(np.nanquantile(marks.clip(0, 1), scaling.TAIL_FRACTION, axis=0), 1)


def _compute_unconfigured_marks(name: str, rule: IndexRule, values: np.ndarray) -> np.ndarray:
    """Return marks that ignore a configured target or limit, so that neither moves a weight."""
    sides = scaling.fit_sides(name, values[np.isfinite(values)], IndexRule(rule.direction), False)
    return scaling.compute_marks(values, sides) if any(sides) else values * 0 + 1


def _fit_distance(benefits: np.ndarray, literal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each index's normalised range, and the correlation matrix of the distance."""
    is_missing = np.isnan(benefits)
    imputed = np.where(is_missing, np.nanmedian(benefits, axis=0), benefits)
    imputed = imputed[~is_missing.all(axis=1)]
    if literal:
        norms = np.linalg.norm(imputed, axis=0)
        normalized = imputed / np.where(norms > 0, norms, 1)  # equation 11
        return np.ptp(normalized, axis=0), compute_deng_correlation(normalized)
    index_count = benefits.shape[1]
    correlation = (1 - CORRELATION_SHRINKAGE) * compute_deng_correlation(imputed)
    return np.ones(index_count), correlation + CORRELATION_SHRINKAGE * np.eye(index_count)


def _limit_weights(weights: np.ndarray, ahp: np.ndarray, names: list[str]) -> np.ndarray:
    """Limit the effect of entropy, which only describes the reference period.

    It favours a set point, whose marks are constant but for rare deep drops. It discounts a blast
    volume that happened to be steady, although a wind cut must always show.
    """
    weights = np.where(np.equal(names, "blast_volume"), np.maximum(weights, ahp), weights)
    max_ratios = np.array([1 if name in SET_POINTS else MAX_WEIGHT_RATIO for name in names])
    return cap_weights(weights / weights.sum(), max_ratios * ahp)


def _apply_fixed_weights(weights: np.ndarray, rules: list[IndexRule]) -> np.ndarray:
    """Use the configured weights as given, and rescale the others to share the remainder."""
    fixed = np.array([rule.weight or 0.0 for rule in rules])
    free = np.where(fixed > 0, 0, weights)
    if not free.any():
        return fixed / fixed.sum()
    return fixed + max(1 - fixed.sum(), 0) * free / free.sum()
