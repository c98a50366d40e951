"""The published tables and the literal equations."""

import numpy as np
import polars as pl
import pytest

from tuyere_ml import combine_weights
from tuyere_ml.scoring import assign_grades, compare_grades, fit_score
from tuyere_ml.scoring.indexes import PAPER_INDEXES
from tuyere_ml.scoring.topsis import compute_closeness, compute_deng_correlation
from tuyere_ml.scoring.weights import compute_entropy_weights

# Table 4, in ten-thousandths.
EWM = """245 123 1405 159 317 20 343 251 163 343 36 37 333 2 569 408 250 652 406 198 185 142 479
    180 284 368 528 251 235 185 333 32 538"""
COMBINED = """326 144 1044 174 313 102 338 302 227 314 58 151 365 65 453 360 273 566 310 172 211
    226 393 221 280 381 457 219 228 194 506 175 452"""
TABLE_6 = pl.DataFrame(
    {
        "blast_volume": [5450, 5325, 4008],
        "fuel_ratio": [504, 510, 526],
        "theoretical_iron": [275.21, 254.16, 170.24],
        "gas_utilisation": [47.2, 46.5, 43.3],
    }
)


def test_combine_weights_reproduces_table_4():
    ewm, combined = (np.array(column.split(), dtype=float) / 1e4 for column in (EWM, COMBINED))
    ahp = [rule.ahp for rule in PAPER_INDEXES.values()]
    assert combine_weights([ahp, ewm]) == pytest.approx(combined, abs=1e-4)


def test_combine_weights_returns_identical_vectors_unchanged():
    assert combine_weights([[0.2, 0.8], [0.2, 0.8]]) == pytest.approx([0.2, 0.8])


@pytest.mark.parametrize("vectors", [[], [0.5, 0.5], [[1, -1]], [[0, 0]], [[np.nan, 1]]])
def test_combine_weights_rejects_invalid_vectors(vectors):
    with pytest.raises(ValueError, match="weight vectors"):
        combine_weights(vectors)


def test_assign_grades_uses_the_inclusive_upper_bounds_of_table_5():
    scores = [1, 0.9, 0.8, 0.7, 0.6, 0.41, 0.4, 0, np.nan]
    assert assign_grades(scores) == ["A+", "A", "B+", "B", "C", "C", "D", "D", None]
    assert assign_grades([0.9248, 0.7659, 0.5545]) == ["A+", "B+", "C"]


@pytest.mark.parametrize("method", ["paper", "default"])
def test_score_reproduces_the_ranking_of_table_6(method):
    t1, t2, t3 = fit_score(TABLE_6, method, {"fuel_ratio": {}}).score(TABLE_6)
    assert t1 > t2 > t3


def test_compare_grades_reproduces_table_7():
    pairs = {("C", "A"): 3, ("B", "A"): 19, ("B+", "A"): 56, ("A", "A"): 596}
    pairs |= {("A+", "A"): 51, ("A", "B"): 17, ("A", "C"): 2}
    table = compare_grades(
        *zip(*(p for p, hours in pairs.items() for _ in range(hours)), strict=True)
    )
    assert table["hours"].to_list() == [0, 0, 3, 19, 56, 596, 51, 17, 2, 0, 0]
    row = table.row(0, named=True)
    assert round(100 * row["matching_rate"], 2) == 94.49
    assert round(100 * row["exact_rate"], 2) == 80.11
    assert (row["commonest_grade"], row["commonest_rate"]) == ("A", 725 / 744)


@pytest.fixture
def literal():
    """A literal fit, and the forward matrix of equations 8-10 written out."""
    x = np.random.default_rng(0).normal([5000, 12000, 380, 170], [200, 3000, 15, 9], (60, 4))
    frame = pl.DataFrame(x, ["blast_volume", "oxygen_flow", "coke_ratio", "pressure_drop"])
    model = fit_score(frame, "paper", {"pressure_drop": {"target": 165}})
    off = abs(x[:, 3] - 165)
    benefits = np.column_stack([x[:, 0], x[:, 1], 1 - off / off.max(), x[:, 2].max() - x[:, 2]])
    return frame, model, benefits


def test_literal_topsis_with_identity_correlation_matches_pymcdm(literal):
    from pymcdm.methods import TOPSIS
    from pymcdm.normalizations import vector_normalization

    frame, model, benefits = literal
    weights = model.get_weights() * model.get_weights("normalized_range")
    actual = compute_closeness(model.compute_marks(frame), weights, np.eye(4), literal=True)
    expected = TOPSIS(vector_normalization)(
        benefits, model.get_weights(), np.ones(4), validation=False
    )
    assert actual == pytest.approx(expected, abs=1e-8)


def test_paper_method_matches_equations_11_to_18(literal):
    frame, model, benefits = literal
    v = benefits / np.sqrt((benefits**2).sum(axis=0))
    apart = abs(v[:, :, None] - v[:, None, :])
    grey = ((apart.min() + apart.max() / 2) / (apart + apart.max() / 2)).mean(axis=0)
    form = np.diag(model.get_weights()) @ np.linalg.inv(grey) @ np.diag(model.get_weights())
    plus, minus = (np.sqrt(np.diag(d @ form @ d.T)) for d in (v - v.max(0), v - v.min(0)))
    assert model.score(frame) == pytest.approx(minus / (plus + minus), abs=1e-8)
    assert model.get_weights("ewm") == pytest.approx(compute_entropy_weights(benefits))


def test_entropy_weight_is_zero_for_a_constant_column():
    # Entropies are 1, 0 and that of (1/4, 3/4), which is 0.8113 bits.
    weights = compute_entropy_weights(np.array([[5.0, 0, 1], [5, 2, 3]]))
    assert weights == pytest.approx(np.array([0, 1, 0.1887]) / 1.1887, abs=1e-4)


def test_deng_coefficient_is_one_third_at_the_maximum_difference():
    assert compute_deng_correlation(np.array([[0.0, 1], [1, 1]]))[0] == pytest.approx(
        [1, (1 / 3 + 1) / 2]
    )


def test_closeness_matches_the_documented_example():
    weights, correlation = np.array([0.5, 0.2, 0.3]), 0.2 + 0.8 * np.eye(3)
    score = compute_closeness(np.array([[0.7, 0.5, 1]]), weights, correlation, literal=False)
    assert score == pytest.approx(0.717, abs=5e-4)
