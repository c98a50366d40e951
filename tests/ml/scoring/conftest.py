import pytest

from tests.support.score_hours import make_hours


@pytest.fixture(scope="session")
def hours():
    return make_hours(days=70)
