"""The score settings: judgements, targets, weights and alarms."""

import pickle
import subprocess
import sys
from datetime import UTC, datetime
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from tuyere_ml import FurnaceScorer
from tuyere_ml.scoring import RuleError, fit_score
from tuyere_ml.scoring.ahp import compute_priorities

NOMINAL_VALUES = {
    "blast_volume": 5000,
    "blast_temperature": 1200,
    "oxygen_flow": 12000,
    "gas_utilisation": 47,
    "top_pressure": 220,
    "pressure_drop": 170,
    "coke_ratio": 380,
    "lower_hearth_temperature_spread": 40,
}
noise = np.random.default_rng(0).normal(1, 0.02, (300, len(NOMINAL_VALUES)))
HOURS = pl.DataFrame(noise * list(NOMINAL_VALUES.values()), list(NOMINAL_VALUES))


def fit_ahp_weights(**judgements):
    model = fit_score(HOURS, judgements=judgements)
    return dict(zip(model.names, model.get_weights("ahp"), strict=True))


def test_ahp_weights_default_to_the_renormalised_paper_weights():
    assert fit_ahp_weights()["blast_volume"] == pytest.approx(
        503 / (503 + 191 + 260 + 281 + 117 + 409 + 485)
    )


def test_compute_priorities_matches_saatys_example():
    shares, ratio = compute_priorities({("a", "b"): 3, ("a", "c"): 5, ("b", "c"): 3})
    assert list(shares.values()) == pytest.approx([0.637, 0.258, 0.105], abs=1e-3)
    assert ratio == pytest.approx(0.033, abs=1e-3)


def test_judgements_multiply_down_the_hierarchy():
    weights = fit_ahp_weights(operating={"state": 2, "economic": 2}, body={"top": 3})
    assert weights["coke_ratio"] == pytest.approx(1 / 4)
    assert weights["pressure_drop"] == pytest.approx(1 / 4 * 3 / 4)


def test_indexes_without_judgements_keep_their_weight():
    weights = fit_ahp_weights(oxygen_flow={"blast_volume": 4})
    assert weights["oxygen_flow"] == pytest.approx(4 * weights["blast_volume"])
    assert weights["blast_temperature"] == pytest.approx(fit_ahp_weights()["blast_temperature"])


TRUE = {"blast_volume": 8, "oxygen_flow": 4, "gas_utilisation": 2, "blast_temperature": 1}


@pytest.mark.parametrize(("a", "b"), list(combinations(TRUE, 2)))
def test_fit_rejects_inconsistent_judgements_and_names_the_outlier(a, b):
    judgements = {x: {y: TRUE[x] / TRUE[y] for y in TRUE if TRUE[y] < TRUE[x]} for x in TRUE}
    judgements[a][b] = 1 / 5
    with pytest.raises(RuleError, match=f"{a}.{b} = 0.2, .* imply {TRUE[a] // TRUE[b]}"):
        fit_ahp_weights(**judgements)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"judgements": {"blast": {"hearth": 2}}}, "only with its peers: cooling, tapping"),
        ({"judgements": {"blast": {"wind": 2}}}, "wind is not a category"),
        ({"judgements": {"top": {"body": 12}}}, "between 1/9 and 9"),
        ({"judgements": {"top": {"body": 2}, "body": {"top": 2}}}, "same pair"),
        ({"indexes": {"blast_volume": {"limits": 6000}}}, "must lie below the target"),
        ({"indexes": {"blast_volum": {"weight": 0.2}}}, "nor a column"),
        ({"indexes": {"pressure_drop": {"limits": 200}}}, "two limits"),
        ({"indexes": {"pressure_drop": {"group": "bosh"}}}, "group must be"),
        ({"indexes": {n: {"weight": 0.6} for n in ("coke_ratio", "oxygen_flow")}}, "more than 1"),
        ({"indexes": {n: {"use": False} for n in NOMINAL_VALUES}}, "No index can be used"),
    ],
)
def test_fit_rejects_invalid_rules(rules, message):
    with pytest.raises(RuleError, match=message):
        fit_score(HOURS, **rules)


def test_fit_uses_configured_direction_target_limits_and_weight():
    indexes = {
        "pressure_drop": {"target": (160, 175), "limits": (120, 195), "weight": 0.25},
        "top_pressure": {"direction": "lower", "target": 200, "limits": 240},
        "oxygen_flow": {"use": False},
        "lower_hearth_temperature_spread": {"group": "hearth"},
    }
    model = fit_score(HOURS, indexes=indexes)
    hour = pl.DataFrame(
        [NOMINAL_VALUES | {"pressure_drop": 190, "lower_hearth_temperature_spread": 99}]
    )
    marks = dict(zip(model.names, model.compute_marks(hour)[0], strict=True))
    assert (marks["pressure_drop"], marks["top_pressure"]) == (0.25, 0.5)
    assert marks["lower_hearth_temperature_spread"] == 0
    assert "oxygen_flow" not in marks
    assert model.indexes[model.names.index("pressure_drop")].weight == 0.25
    assert model.get_weights().sum() == pytest.approx(1)


def test_configured_target_and_limits_do_not_change_weights():
    strict = fit_score(HOURS, indexes={"blast_volume": {"target": 5200, "limits": 5000}})
    assert strict.get_weights() == pytest.approx(fit_score(HOURS).get_weights())


def test_constant_zero_index_is_used_with_configured_target_and_limits():
    rule = {"oxygen_flow": {"target": 9000, "limits": 0}}
    model = fit_score(HOURS.with_columns(oxygen_flow=0), indexes=rule)
    assert model.score(HOURS.with_columns(oxygen_flow=0))[0] < model.score(HOURS)[0]


def test_fit_keeps_constant_index_and_excludes_zero_or_sparse_index():
    sparse = pl.when(pl.int_range(300) < 20).then("coke_ratio")
    model = fit_score(HOURS.with_columns(sparse, blast_temperature=1200, oxygen_flow=0))
    assert model.indexes[1].low == (1200, 1080)
    assert model.left_out == {
        "oxygen_flow": "stays at 0, so it needs a `target` and `limits`",
        "coke_ratio": "has a value in only 20 of 300 reference hours",
    }


def test_alarm_caps_grade_ranks_first_and_persists_through_missing_values():
    name = "lower_hearth_temperature_spread"
    hours = pl.DataFrame([NOMINAL_VALUES] * 6).with_columns(
        pl.Series(name, [40, 90, None, 90, 40, None])
    )
    hours[3, "blast_volume"] = hours[3, "pressure_drop"] = hours[3, "coke_ratio"] = None
    explanation = FurnaceScorer(alarms={name: {"above": 80}}).fit(HOURS).explain(hours)
    assert explanation.hours["grade"].to_list() == ["A+", "C", "C", None, "A+", "A+"]
    assert explanation.hours["alarm"].to_list() == [None, name, name, name, None, None]
    assert explanation.hours["missing"][5] == name
    first = explanation.causes.filter("alarm").select("row", "rank", "points_lost", "alarm_limit")
    assert first.rows() == [(1, 1, 0, 80), (2, 1, 0, 80), (3, 1, None, 80)]


def test_alarm_never_raises_a_grade():
    scorer = FurnaceScorer(alarms={"blast_volume": {"below": 4000, "grade": "B"}}).fit(HOURS)
    explanation = scorer.explain(
        (HOURS.head(1) * 0.5).with_columns(coke_ratio=600, pressure_drop=190)
    )
    assert explanation.hours["grade"][0] == "D"
    assert explanation.causes.filter(parameter="blast_volume")["rank"].to_list() == [1]


def test_estimator_supports_clone_pickle_and_pandas():
    frame = HOURS.to_pandas().convert_dtypes().assign(remark="text")
    frame.loc[0, "gas_utilisation"] = None
    scorer = pickle.loads(pickle.dumps(clone(FurnaceScorer(min_coverage=0.99)).fit(frame)))
    scores = scorer.predict(frame)
    assert np.isnan(scores[0])
    np.testing.assert_array_equal(scores[1:], scorer.predict(HOURS)[1:])
    np.testing.assert_array_equal(scorer.explain(frame).hours["score"].to_numpy(), scores)
    assert len(scorer.predict(HOURS.clear())) == len(scorer.explain(HOURS.clear()).causes) == 0


def test_explain_takes_hour_end_from_column_or_time_index():
    times = [datetime(2025, 1, 1, hour, tzinfo=UTC) for hour in (1, 2, 5)]
    frame, scorer = (
        HOURS.head(3).with_columns(hour_end=pl.Series(times)),
        FurnaceScorer().fit(HOURS),
    )
    for hours in (frame, frame.to_pandas(), frame.to_pandas().set_index("hour_end")):
        for explanation in scorer.explain(hours):
            assert list(explanation["hour_end"]) == [times[row] for row in explanation["row"]]


def test_estimator_works_in_cross_val_score():
    scores = cross_val_score(FurnaceScorer(), HOURS.to_pandas(), cv=TimeSeriesSplit(3))
    assert scores == pytest.approx([0.85] * 3, abs=0.1)
    scorer = FurnaceScorer().fit(HOURS)
    assert scorer.feature_names_in_.tolist() == HOURS.columns
    assert scorer.score(HOURS, scorer.predict(HOURS)) == 1


def test_the_score_step_does_not_import_scikit_learn():
    code = "import sys, tuyere.steps.score.update; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
