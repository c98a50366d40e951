import numpy as np
import pytest

from tests.ml.paper.factories import make_history
from tests.support.factories import SI, generate_ar1, to_timestamp
from tuyere_ml.forecasting.metrics import compute_hit_rate, is_better_than_persistence
from tuyere_ml.forecasting.model import extract_drivers
from tuyere_ml.forecasting.replay import select_issued
from tuyere_ml.forecasting.training import train_model


@pytest.mark.parametrize("seed", range(3))
def test_random_walk_serves_persistence(seed):
    walks = np.random.default_rng(seed).standard_normal((12, 900)).cumsum(axis=1) + 500
    history = make_history({SI: walks[0]} | {f"tag {n}": w for n, w in enumerate(walks[1:])}, SI)
    model = train_model(history, SI)
    rows = select_issued(model.predict(history), history, SI, to_timestamp(0))
    assert set(rows["model"]) == {"persistence"}
    assert rows["forecast"].equals(rows["persistence"])
    assert extract_drivers(model.predict(history, explain=True)).is_empty()


@pytest.mark.parametrize("horizon", [1, 4])
def test_significance_test_rarely_accepts_spurious_skill(horizon):
    """Mean reversion is the pattern that a model most easily overfits in a random walk."""
    false_positive_count = 0
    for walk in np.random.default_rng(0).standard_t(4, (500, 720)).cumsum(axis=1):
        change = walk[360 + horizon :] - walk[360:-horizon]
        forecast = 0.02 * horizon * (walk[260:360].mean() - walk[360:-horizon])
        false_positive_count += is_better_than_persistence(change - forecast, change)
    assert false_positive_count <= 5


def test_significance_test_accepts_real_skill_and_rejects_short_sample():
    series = generate_ar1(np.random.default_rng(0), 400, 0.75)
    errors, changes = series[1:] - 0.75 * series[:-1], np.diff(series)
    assert is_better_than_persistence(errors, changes)
    assert not is_better_than_persistence(0 * errors[:20], changes[:20])
    assert not is_better_than_persistence(changes, changes)


def test_hit_rate_counts_error_equal_to_tolerance():
    assert 0.32 - 0.3 > 0.02
    assert compute_hit_rate([0.32 - 0.3, -0.02, 0.021, -0.021], 0.02) == 0.5
