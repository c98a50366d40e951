import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from tests.ml.paper.factories import make_history
from tuyere_ml.paper.features.autocorrelation import compute_autocorrelation, select_target_lags
from tuyere_ml.paper.features.blocks import BlockPCA
from tuyere_ml.paper.features.elimination import RecursiveElimination
from tuyere_ml.paper.features.lags import apply_lags, compute_lagged_correlations, select_best_lags
from tuyere_ml.paper.features.screening import CorrelationScreening
from tuyere_ml.paper.features.v2o5 import CLASSES, classify_v2o5


@pytest.fixture
def noise():
    return np.random.default_rng(0).standard_normal((8, 600))


def test_best_lag_maximizes_absolute_correlation(noise):
    y = np.roll(noise[0], 6) - np.roll(noise[1], 2)
    assert select_best_lags(make_history({"y": y}, "y"), noise[:2].T, "y").tolist() == [6, 2]


def test_lagged_correlations_use_complete_pairs(noise):
    x, y = 1400 + noise[0], np.roll(noise[0], 1) + noise[1]
    x[::5], y[::7] = np.nan, np.nan
    columns = np.column_stack([x, np.ones(600), np.full(600, np.nan)])
    actual = compute_lagged_correlations(make_history({"y": y}, "y"), columns, "y", 1)[0]
    known = ~np.isnan(x[:-1] + y[1:])
    assert actual[0] == pytest.approx(np.corrcoef(x[:-1][known], y[1:][known])[0, 1])
    assert np.isnan(actual[1:]).all()


def test_apply_lags_does_not_cross_stoppage():
    history = make_history({"y": np.arange(9.0)}, "y", stopped=np.arange(9) == 4)
    values = history.hours.select("y").to_numpy()
    assert apply_lags(history, values, np.array([2]))[:, 0].tolist() == [0, 1, 0, 1, 5, 6, 5, 6]


def test_target_lags_follow_autocorrelation(noise):
    fading = make_history({"y": noise[0].cumsum()}, "y")
    assert select_target_lags(compute_autocorrelation(fading, "y")).tolist() == [1, 2, 3, 4]
    cycle = make_history({"y": np.arange(600) % 2 + 0.1 * noise[0]}, "y")
    assert all(lag % 2 == 0 for lag in select_target_lags(compute_autocorrelation(cycle, "y")))


def test_block_pca_keeps_eigenvalues_above_one(noise):
    block = (noise[[0, 0, 0, 0, 1, 1]] + 0.2 * noise[2:]).T * [1, 10, 100, 1, 1, 1]
    pca = BlockPCA().fit(block)
    assert pca.eigenvalues_.sum() == pytest.approx(6)
    assert abs(pca.transform(block)) == pytest.approx(abs(PCA(2).fit_transform(scale(block))))


def test_block_pca_imputes_unless_all_sensors_are_missing(noise):
    pca = BlockPCA().fit((noise[0] + 0.2 * noise[1:]).T)
    complete, partial, empty = pca.transform(np.array([[1] * 7, [np.nan] + [1] * 6, [np.nan] * 7]))[
        :, 0
    ]
    assert partial == pytest.approx(complete * 6 / 7, rel=0.05)
    assert np.isnan(empty)


def test_screening_selects_union_of_spearman_and_mic(noise):
    y = noise[0]
    line, bowl = -0.35 * y + noise[1], y**2
    screening = CorrelationScreening().fit(np.column_stack([line, bowl, noise[2], np.ones(600)]), y)
    assert screening.support_.tolist() == [True, True, False, False]
    assert screening.mic_[0] < 0.2
    assert abs(screening.spearman_[1]) < 0.2


@pytest.mark.parametrize("kept", [[], [7]])
def test_elimination_retains_drivers_and_required_columns(noise, kept):
    keep = np.isin(np.arange(8), kept)
    elimination = RecursiveElimination(tree_count=10).fit(
        noise.T, 1e-6 * (noise[2] + noise[5]), keep
    )
    assert np.flatnonzero(elimination.support_).tolist() == [2, 5, *kept]


def test_v2o5_classes_match_table_4():
    percent = np.array([0.259, 0.26, 0.7 - 0.4, 0.339, 0.34, 0.38, 0.41, np.nan])
    names = [CLASSES[code] for code in classify_v2o5(percent)]
    assert names == ["below", "IV", "I", "I", "II", "III", "above", "missing"]
