import re
from dataclasses import replace

import pytest

from tuyere.simulator import DESCENT_H
from tuyere.steps import comparison
from tuyere.steps.options import RunOptions
from tuyere_ml.paper import vanadium
from tuyere_warehouse.config.targets import Target
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.storage import build, published


def test_compare_command_publishes_comparison_and_diagnostics(small_copy, tuyere, monkeypatch):
    monkeypatch.setattr(vanadium, "SEARCH_GRID", {"depth": (4,)})
    monkeypatch.setitem(vanadium.TABLE_5, "border_count", 16)
    monkeypatch.setitem(vanadium.TABLE_5, "iterations", 30)
    monkeypatch.setattr("tuyere_ml.paper.comparison.has_lstm", lambda: False)

    status, output, _ = tuyere("compare", "--plant", small_copy.paths.root)

    assert status == 0
    assert re.search(r"persistence +1 .* 1\.000 ", output)
    assert "The LSTM needs PyTorch" in output
    with published.connect_warehouse(small_copy.paths) as db:
        tables = {name: db.sql(f"from ads_paper_{name}").pl() for name in comparison.TABLES}
    assert all(rows.height and not any(rows.null_count().row(0)[:3]) for rows in tables.values())
    models = tables["comparison"].unique("position").sort("position")
    assert models.select("model", "selection").rows() == [
        ("persistence", None),
        ("catboost", False),
        ("xgboost", False),
        ("catboost", True),
        ("xgboost", True),
        ("catboost_tuned", True),
    ]
    assert models["features"][-1] < models["features"][1] / 2
    burden = tables["screening"].filter(feature="burden_v2o5", screened=True)
    # A lag counts from when a value is known. The lab takes 2 h, and samples the sinter every 4.
    assert burden["lag_h"].item() == pytest.approx(DESCENT_H - 2 - 4 / 2, abs=1)


def test_comparison_rejects_target_without_measurements(small_copy):
    targets = {"tap_weight": Target(tolerance=1)}
    plant = replace(
        small_copy, settings=small_copy.settings.model_copy(update={"targets": targets})
    )
    with build.connect_plant(plant, read_only=False) as db:
        db.execute("update ads_input_parameters set tap_weight = null")
        with pytest.raises(UsageError, match=r"nothing to compare.\nBF1: tap_weight: .*no value"):
            comparison.update_comparison(plant, db, RunOptions(compare=True))
