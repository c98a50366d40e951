import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from tests.support.factories import make_score_history
from tuyere_ml.forecasting import storage
from tuyere_ml.forecasting.training import train_model


class PicklePayload:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def path(model, tmp_path):
    storage.save_model(model, tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_stored_model_round_trips(model, history, path):
    score = make_score_history(800)
    for fitted, hours in ((model, history), (train_model(score, "score", [2]), score)):
        storage.save_model(fitted, path)
        loaded = storage.load_model(path)
        assert_frame_equal(*(m.predict(hours, explain=True) for m in (loaded, fitted)))
        assert_frame_equal(loaded.validation, fitted.validation)


def test_prediction_imports_no_training_library(history, path):
    path.with_name("hours").write_bytes(pickle.dumps(history))
    code = """
import pathlib, pickle, sys
from tuyere_ml.forecasting import replay, storage
path = pathlib.Path(sys.argv[1])
assert storage.load_model(path).predict(pickle.loads(path.with_name("hours").read_bytes())).height
print(*{"catboost", "sklearn", "scipy", "numba"} & sys.modules.keys())
"""
    assert not subprocess.check_output([sys.executable, "-c", code, path]).strip()


def test_load_model_does_not_unpickle(path):
    payload, arrays = PicklePayload(path.with_name("ran")), dict(np.load(path))
    np.savez(path, **arrays | {"scaler.low": np.array([payload])})
    assert storage.load_model(path) is None
    path.write_bytes(pickle.dumps(payload))
    assert storage.load_model(path) is None
    assert not payload.path.exists()


def test_load_model_returns_none_for_unreadable_file(path, monkeypatch):
    content = path.read_bytes()
    for corrupted in (b"", content[:-99], content[:2000] + bytes(500) + content[2500:]):
        path.write_bytes(corrupted)
        assert storage.load_model(path) is None
    assert storage.load_model(path.with_name("absent.npz")) is None
    path.write_bytes(content)
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)
    assert storage.load_model(path) is None
