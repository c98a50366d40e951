"""The guarantees of the default method, on furnaces with any set of indexes."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from tuyere_ml import FurnaceScorer
from tuyere_ml.scoring import assign_grades, fit_score
from tuyere_ml.scoring.indexes import PAPER_INDEXES, SET_POINTS
from tuyere_ml.scoring.scaling import MIN_TOLERANCES
from tuyere_ml.scoring.topsis import compute_monotone_mahalanobis

seeded = settings(max_examples=8, derandomize=True, deadline=None, database=None)
baselines = st.sampled_from(["fixed", "rolling"])
REFERENCE_HOURS, TOTAL_HOURS = 720, 800
ADVERSE_SIGNS = {"higher": -1, "lower": 1}


@st.composite
def furnaces(draw, is_degenerate=True, hour_count=TOTAL_HOURS):
    """Correlated indexes and a random generator. Degenerate columns are constant, sparse, etc."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    index_count = draw(st.integers(1 if is_degenerate else 6, len(PAPER_INDEXES)))
    names = random.choice(list(PAPER_INDEXES), index_count, replace=False)
    noise = random.normal(size=(hour_count, index_count)) + random.normal(0, 0.5, (hour_count, 1))
    scales = 10 ** random.uniform(-2, 3, index_count)
    is_percentage = [name.endswith(("_share", "_utilisation")) for name in names]
    values = (noise + random.uniform(10, 50, index_count)) * np.where(is_percentage, 1, scales)
    for column in values.T[1:] if is_degenerate else ():
        sparse = np.where(random.random(hour_count) < 0.03, np.nan, column)
        variants = [column, -column, sparse, column * 0, column * 0 + 7, column * np.nan]
        column[:] = variants[draw(st.sampled_from([0, 0, 0, 1, 2, 3, 4, 5]))]
    return pl.DataFrame(values, names.tolist(), nan_to_null=True), random


def fit_model(frame, baseline="fixed"):
    return fit_score(frame[:REFERENCE_HOURS], baseline=baseline)


def add_noise(frame, random):
    """Move the hours after the reference period by up to four standard deviations."""
    amplitude = random.uniform(0, 4, (len(frame), 1))
    amplitude[:REFERENCE_HOURS] = 0
    noise = random.normal(size=frame.shape) * amplitude * frame.std().to_numpy()
    return pl.DataFrame(frame.to_numpy() + noise, frame.columns)


def shift_index(frame, index, distance, start=0):
    """Worsen one index from row `start` on, by `distance` times its target-to-limit range."""
    value, side = pl.col(index.parameter), index.low or index.high
    centre = (index.low.target + index.high.target) / 2 if index.low and index.high else 0
    sign = ADVERSE_SIGNS.get(index.direction) or pl.when(value >= centre).then(1).otherwise(-1)
    shift = sign * distance * abs(side.limit - side.target)
    return frame.with_columns(value + shift * (pl.int_range(pl.len()) >= start))


def make_upset(frame, model, start):
    """Move responses of the furnace that hold half of the weight beyond their limits."""
    weight = 0
    for index in sorted(model.indexes, key=lambda i: (i.parameter in SET_POINTS, -i.weight)):
        if weight < 0.5:
            frame = shift_index(frame, index, 1.5, start)
            weight += index.weight
    return frame


@seeded
@given(furnaces(), st.floats(0, 2))
def test_worsening_one_index_never_raises_the_hours_score(furnace, distance):
    frame, random = furnace
    model, hours = fit_model(frame), add_noise(frame, random)[-60:].drop_nans(frame.columns[0])
    for row in random.choice(np.arange(1, len(hours)), 3):
        history = hours[: row + 1]
        for index in model.indexes[:3]:
            worse = shift_index(history, index, distance, start=row)
            assert not model.score(worse)[-1] > model.score(history)[-1]


@seeded
@given(furnaces(), st.floats(0, 2))
def test_rolling_score_is_monotone_in_a_one_sided_index(furnace, distance):
    frame, random = furnace
    model, hours = fit_model(frame, "rolling"), add_noise(frame, random)
    score = model.score(hours)[-1]
    for index in [index for index in model.indexes if index.direction != "band"][:2]:
        assert not model.score(shift_index(hours, index, distance, len(hours) - 1))[-1] > score


@seeded
@given(furnaces(is_degenerate=False))
def test_index_of_average_weight_at_its_limit_costs_a_grade(furnace):
    frame, _ = furnace
    model, median_hour = fit_model(frame), frame.median()
    for index in model.indexes:
        if index.weight >= 1 / len(model.indexes):
            worse = shift_index(median_hour, index, 1.1)
            assert model.score(worse) < model.score(median_hour) - 0.1


@seeded
@given(furnaces(), baselines, st.integers(REFERENCE_HOURS, TOTAL_HOURS))
def test_new_hours_change_no_earlier_score(furnace, baseline, hour_count):
    frame, random = furnace
    model, hours = fit_model(frame, baseline), add_noise(frame, random)
    np.testing.assert_allclose(
        model.score(hours[:hour_count]), model.score(hours)[:hour_count], atol=2e-9
    )


@seeded
@given(furnaces(is_degenerate=False), baselines)
def test_score_is_invariant_to_units(furnace, baseline):
    frame, random = furnace
    converted = frame.select(
        pl.col(name) * random.uniform(0.01, 1) + (0 if name in MIN_TOLERANCES else 20)
        for name in frame.columns
    )
    expected = fit_model(frame, baseline).score(frame)
    assert fit_model(converted, baseline).score(converted) == pytest.approx(expected, abs=1e-6)


@seeded
@given(furnaces(is_degenerate=False), st.sampled_from([0, -1e6, 10, 1e12]))
def test_fit_is_robust_to_a_few_outliers(furnace, factor):
    frame, random = furnace
    values = frame.to_numpy(writable=True)
    for column in values.T:
        column[random.choice(REFERENCE_HOURS, 3)] *= factor
    corrupted = pl.DataFrame(values, frame.columns)
    error = abs(fit_model(corrupted).score(frame) - fit_model(frame).score(frame))
    assert error.mean() < 0.01
    assert error.max() < 0.05


@seeded
@given(furnaces(is_degenerate=False, hour_count=45 * 24), st.integers(31 * 24, 38 * 24))
def test_week_long_upset_grades_c_or_d_at_its_end(furnace, start):
    frame, _ = furnace
    model = fit_model(frame, "rolling")
    scores = model.score(make_upset(frame, model, start)[: start + 7 * 24])
    assert assign_grades(np.median(scores[:start])) in (["A"], ["A+"])
    assert set(assign_grades(scores[-24:])) <= {"C", "D"}


@seeded
@given(furnaces(), st.sampled_from([("default", "rolling"), ("paper", "fixed")]))
def test_points_lost_are_non_negative_and_sum_to_one_minus_score(furnace, options):
    frame, random = furnace
    scorer = FurnaceScorer(options[0], baseline=options[1]).fit(frame[:REFERENCE_HOURS])
    explanation = scorer.explain(add_noise(frame, random))
    expected = 1 - explanation.hours["score"].drop_nulls().to_numpy()
    for table in (explanation.causes.drop_nulls("points_lost"), explanation.groups):
        assert (table["points_lost"] >= 0).all()
        sums = table.group_by("row").agg(pl.sum("points_lost")).sort("row")["points_lost"]
        assert sums.to_numpy() == pytest.approx(expected, abs=1e-8)


@seeded
@given(furnaces(is_degenerate=False))
def test_losing_sensors_during_an_upset_keeps_grade_c_or_d(furnace):
    frame, random = furnace
    model = fit_model(frame)
    upset = make_upset(frame, model, REFERENCE_HOURS)
    lost = random.choice(model.names, 2, replace=False).tolist()
    is_working = pl.int_range(pl.len()) < REFERENCE_HOURS + 5
    scores = model.score(upset.with_columns(pl.when(is_working).then(name) for name in lost))
    assert not (scores[REFERENCE_HOURS:][:24] > 0.6).any()


@seeded
@given(furnaces(is_degenerate=False))
def test_lost_sensor_is_reported_and_does_not_lower_ordinary_scores(furnace):
    frame, random = furnace
    scorer = FurnaceScorer(min_coverage=0.5).fit(frame)
    lost = random.choice(scorer.model_.names)
    hours, causes, _ = scorer.explain(frame.drop(lost))
    assert set(hours["missing"]) == {lost}
    assert hours["coverage"].to_numpy() == pytest.approx(1 - scorer.weights_[lost])
    assert hours["score"].mean() == pytest.approx(scorer.score(frame), abs=0.03)
    assert causes.filter(parameter=lost)["points_lost"].max() == 0


@seeded
@given(furnaces(), baselines)
def test_adjusted_inputs_reproduce_the_score(furnace, baseline):
    frame, random = furnace
    model, hours = fit_model(frame, baseline), add_noise(frame, random)
    actual = model.score_adjusted(model.adjust(hours))
    np.testing.assert_allclose(actual, model.score(hours), atol=1e-8)


@seeded
@given(st.integers(0, 2**32))
def test_learned_limits_are_physically_possible(seed):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {name: random.lognormal(0, 1, TOTAL_HOURS) for name in ("oxygen_flow", "hot_metal_si_ti")}
    ).with_columns(copper_stave_share=random.uniform(40, 100, TOTAL_HOURS))
    bounds = fit_model(frame, "rolling").mark_hours(frame).bounds
    assert np.nanmin(bounds) == 0
    assert np.nanmax(bounds) == 100


@seeded
@given(furnaces(is_degenerate=False, hour_count=1400), baselines)
def test_marks_from_first_row_equal_those_of_whole_history(furnace, baseline):
    frame, random = furnace
    model, values = fit_model(frame, baseline), add_noise(frame, random).to_numpy().copy()
    for column in values.T[::2]:
        start = random.integers(REFERENCE_HOURS, 1200)
        column[start : start + random.integers(300)] = np.nan
    frame = pl.DataFrame(values, frame.columns)
    expected = model.mark_hours(frame)
    for first_row in (0, 1000, 1100, 1200, 1399):
        actual = model.mark_hours(frame, first_row=first_row)
        np.testing.assert_allclose(actual.marks, expected.marks[first_row:], atol=1e-12)


@seeded
@given(furnaces())
def test_monotone_distance_matches_scipy_nnls(furnace):
    frame, random = furnace
    correlation = np.array(fit_model(frame).correlation)
    whitening = np.linalg.inv(np.linalg.cholesky(correlation))
    gaps = random.random((5, len(correlation))) ** 3
    expected = [nnls(whitening, -whitening @ gap)[1] for gap in gaps]
    assert compute_monotone_mahalanobis(gaps, correlation) == pytest.approx(expected, abs=1e-12)
