import os
import subprocess
import sys

import numpy as np
import pytest

from tuyere_ml import mic

SIZES = (3, 7, 32, 250, 8760)
# minepy 1.2.6: MINE(alpha=0.6, c=5, est="mic_e") on `pair(shape, n)`.
MINEPY = {
    "independent": (0.2516291674, 0.2916919971, 0.150949698, 0.0727997053, 0.0119711639),
    "line": (0.9182958341, 0.4695652111, 0.4154819637, 0.3410500282, 0.2975012481),
    "sine": (0.2516291674, 0.5216406363, 0.5028575507, 0.6719330784, 0.8193349512),
    "ties": (0.2516291674, 0.0059777114, 0.2578116215, 0.3079997673, 0.3372948799),
    "resting": (0.9182958341, 0.5916727786, 0.6101220257, 0.3577737563, 0.4617515496),
}
SHAPES = {
    "independent": lambda x, noise: (x, noise),
    "line": lambda x, noise: (x, x + noise),
    "sine": lambda x, noise: (x, np.sin(3 * x) + 0.2 * noise),
    "ties": lambda x, noise: (np.round(2 * x), np.round(x**2 + noise)),
    "resting": lambda x, noise: (np.maximum(x, 1), x + 0.3 * noise),
}


def make_pair(shape, n):
    return SHAPES[shape](*np.random.RandomState(n).standard_normal((2, n)))


@pytest.mark.parametrize("shape", SHAPES)
def test_mic_equals_minepy(shape):
    assert [mic(*make_pair(shape, n)) for n in SIZES] == pytest.approx(MINEPY[shape], abs=1e-9)


def test_mic_is_one_for_function_and_zero_for_constant():
    x = np.linspace(-1, 1, 400)
    assert mic(x, np.sin(3 * x)) == pytest.approx(1)
    assert mic(x, np.ones(400)) == mic(np.ones(400), x) == 0


def test_mic_is_invariant_to_monotone_transforms():
    x, y = make_pair("line", 250)
    assert mic(list(np.exp(x)), 1.8 * y + 32) == mic(x, y) == mic(x[::-1], y[::-1])


def test_mic_excludes_incomplete_pairs():
    x, y = make_pair("sine", 250)
    assert mic([*x, np.nan, 5], [*y, 5, None]) == mic(x, y)
    assert np.isnan(mic([1, np.nan], [1, 2]))
    assert np.isnan(mic([], []))


@pytest.mark.parametrize("x", [[1, 2], [[1, 2, 3]]])
def test_mic_rejects_mismatched_shapes(x):
    with pytest.raises(ValueError, match="two series of one length"):
        mic(x, [1, 2, 3])


def test_mic_writes_no_cache_without_cache_directory():
    code = (
        "from tuyere_ml.paper.features.mic import _optimize_columns as f; print(f.stats.cache_path)"
    )
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == b"None"
