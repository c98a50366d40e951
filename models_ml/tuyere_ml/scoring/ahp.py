"""Subjective weights by the analytic hierarchy process (AHP): category, then group, then index."""

from collections.abc import Mapping
from math import log

import numpy as np

from tuyere_ml.scoring.indexes import CATEGORIES, IndexRule, RuleError

Judgements = Mapping[str, Mapping[str, float]]
"""`judgements[a][b]` is the importance of a divided by the importance of b."""
Comparisons = dict[tuple[str, str], float]
"""The same ratios, keyed by `(a, b)`."""

# Saaty's mean consistency index of random matrices, by matrix order.
_RANDOM_INDEX = dict(
    enumerate((0.58, 0.90, 1.12, 1.24, 1.32, 1.41, 1.45, 1.49, 1.51, 1.53, 1.56, 1.57, 1.59), 3)
)
MAX_CONSISTENCY_RATIO = 0.1
MIN_JUDGEMENT, MAX_JUDGEMENT = 0.11, 9
"""Saaty's scale. The minimum accepts 1/9 rounded to two decimals."""


def compute_priorities(comparisons: Comparisons) -> tuple[dict[str, float], float]:
    """Return the principal eigenvector of connected `comparisons`, and their consistency ratio.

    Missing pairs are completed by Harker's method. Only comparisons beyond the `order - 1` of a
    spanning tree can conflict, so the random index is scaled by the fraction of those present.
    """
    names = sorted({name for pair in comparisons for name in pair})
    order = len(names)
    matrix = np.zeros((order, order))
    for (a, b), ratio in comparisons.items():
        i, j = names.index(a), names.index(b)
        matrix[i, j], matrix[j, i] = ratio, 1 / ratio
    eigenvalues, eigenvectors = np.linalg.eig(matrix + np.diag((matrix == 0).sum(axis=1)))
    principal = np.abs(eigenvectors[:, eigenvalues.real.argmax()])
    consistency_ratio = 0.0
    if redundant_count := len(comparisons) - (order - 1):
        max_redundant_count = (order - 1) * (order - 2) / 2
        random_index = _RANDOM_INDEX[min(order, max(_RANDOM_INDEX))]
        consistency_index = float(eigenvalues.real.max() - order) / (order - 1)
        consistency_ratio = consistency_index / random_index * max_redundant_count / redundant_count
    priorities = dict(zip(names, (principal / principal.sum()).tolist(), strict=True))
    return priorities, consistency_ratio


def compute_priority_sets(
    judgements: Judgements, rules: Mapping[str, IndexRule]
) -> list[dict[str, float]]:
    """Return the priorities of each connected component of `judgements`.

    Raises RuleError if a judgement is invalid or a component is inconsistent.
    """
    paths = [_get_hierarchy_path(name, rule) for name, rule in rules.items()]
    comparisons = {(a, b): ratio for a, row in judgements.items() for b, ratio in row.items()}
    _validate_comparisons(comparisons, paths)
    priority_sets = []
    for component in _find_components(comparisons):
        priorities, consistency_ratio = compute_priorities(component)
        if consistency_ratio > MAX_CONSISTENCY_RATIO:
            default_weights = {
                name: sum(rules[path[-1]].ahp for path in paths if name in path)
                for name in priorities
            }
            (a, b), implied_ratio = _find_least_consistent(component, default_weights)
            raise RuleError(
                f"judgements: those on {', '.join(priorities)} contradict each other (consistency "
                f"ratio {consistency_ratio:.2f}; the maximum is {MAX_CONSISTENCY_RATIO}). The "
                f"least consistent is {a}.{b} = {component[a, b]:g}, where the others imply "
                f"{implied_ratio:.2g}. Change or remove it."
            )
        priority_sets.append(priorities)
    return priority_sets


def compute_ahp_weights(
    rules: Mapping[str, IndexRule], priority_sets: list[dict[str, float]]
) -> np.ndarray:
    """Return one weight per rule, summing to 1.

    The nodes of each priority set redistribute their total default weight by their priorities.
    """
    paths = np.array([_get_hierarchy_path(name, rule) for name, rule in rules.items()])
    weights = np.array([rule.ahp for rule in rules.values()])
    for priorities in priority_sets:
        masks = {name: mask for name in priorities if (mask := (paths == name).any(axis=1)).any()}
        total_weight = sum(weights[mask].sum() for mask in masks.values())
        total_priority = sum(priorities[name] for name in masks)
        for name, mask in masks.items():
            weights[mask] *= total_weight * priorities[name] / total_priority / weights[mask].sum()
    return weights / weights.sum()


def _get_hierarchy_path(name: str, rule: IndexRule) -> tuple[str, str, str]:
    return CATEGORIES[rule.group], rule.group, name


def _validate_comparisons(comparisons: Comparisons, paths: list[tuple[str, str, str]]) -> None:
    parents = {name: path[:depth] for path in paths for depth, name in enumerate(path)}
    for (a, b), ratio in comparisons.items():
        key = f"judgements.{a}.{b}"
        for name in (a, b):
            if name not in parents:
                raise RuleError(f"{key}: {name} is not a category, group or index of the score.")
        if parents[a] != parents[b] or a == b:
            peers = ", ".join(name for name in parents if parents[name] == parents[a] and name != a)
            raise RuleError(f"{key}: {a} can be compared only with its peers: {peers or 'none'}.")
        if (b, a) in comparisons:
            raise RuleError(f"{key}: {b}.{a} compares the same pair. Remove one.")
        if not MIN_JUDGEMENT <= ratio <= MAX_JUDGEMENT:
            raise RuleError(f"{key}: a judgement must be between 1/9 and 9, not {ratio:g}.")


def _find_components(comparisons: Comparisons) -> list[Comparisons]:
    """Split the comparison graph into its connected components."""
    components: list[Comparisons] = []
    for (a, b), ratio in sorted(comparisons.items()):
        adjacent = [c for c in components if any(a in pair or b in pair for pair in c)]
        merged = {pair: value for c in adjacent for pair, value in c.items()} | {(a, b): ratio}
        components = [*(c for c in components if c not in adjacent), merged]
    return components


def _find_least_consistent(
    comparisons: Comparisons, default_weights: Mapping[str, float]
) -> tuple[tuple[str, str], float]:
    """Return the pair whose removal minimises the consistency ratio, and its implied ratio.

    In a single cycle all pairs tie; the one furthest from `default_weights` is then returned.
    """
    candidates = []
    for (a, b), ratio in comparisons.items():
        others = {pair: value for pair, value in comparisons.items() if pair != (a, b)}
        other_names = {name for pair in others for name in pair}
        if len(_find_components(others)) == 1 and {a, b} <= other_names:
            priorities, consistency_ratio = compute_priorities(others)
            log_deviation = abs(log(ratio * default_weights[b] / default_weights[a]))
            sort_key = round(consistency_ratio, 9), -log_deviation
            candidates.append((sort_key, (a, b), priorities[a] / priorities[b]))
    _, pair, implied_ratio = min(candidates)
    return pair, implied_ratio
