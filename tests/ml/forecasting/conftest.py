import pytest

from tests.support.factories import FAST_CATBOOST_PARAMETERS, SI, make_silicon_history, to_timestamp
from tuyere_ml.forecasting import hyperparameters as hp
from tuyere_ml.forecasting.training import train_model


@pytest.fixture(scope="module", autouse=True)
def fast_catboost():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hp, "CATBOOST_PARAMETERS", hp.CATBOOST_PARAMETERS | FAST_CATBOOST_PARAMETERS)
        yield


@pytest.fixture(scope="module")
def history():
    return make_silicon_history()


@pytest.fixture(scope="module")
def model(history, fast_catboost):
    return train_model(history.slice_until(to_timestamp(900)), SI)
