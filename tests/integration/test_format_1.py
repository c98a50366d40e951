"""A plant stored by commit 48eeb1e (format 1) opens whole.

The archive holds a simulated furnace's settings and data/kept after 33 days, two score versions
and eight hours of issued forecasts. `expected/` holds what that commit published from them.
Never regenerate it with later code.
"""

import shutil
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

from tuyere.runtime.run import run_pipeline
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.storage.published import connect_warehouse

ARCHIVE = Path(__file__).with_name("fixtures") / "format_1.tar.xz"
FORECAST_KEY = ["furnace", "target", "issued_at", "horizon_h"]
PRIMARY_KEYS = {
    "dwd_tag_hourly": ["furnace", "tag", "hour_end"],
    "dwd_assays": ["furnace", "tag", "sampled_at"],
    "ads_score_hourly": ["furnace", "hour_end"],
    "ads_score_versions": ["furnace", "version"],
    "ads_score_weights": ["furnace", "version", "parameter"],
    "ads_forecast": FORECAST_KEY,
    "ads_forecast_drivers": [*FORECAST_KEY, "rank"],
    "ads_forecast_versions": ["furnace", "target", "version"],
    "ads_alerts": ["id"],
}
# An upgrade may add a version, which then becomes the live one.
MUTABLE_COLUMNS = ["live"]


@pytest.fixture(scope="module")
def upgraded_plant(tmp_path_factory):
    root = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(ARCHIVE, root)
    (root / "inbox").mkdir()
    plant = load_plant(root)
    assert run_pipeline(plant) == 0
    return plant


@pytest.mark.parametrize("table", PRIMARY_KEYS)
def test_upgrade_preserves_stored_rows(upgraded_plant, table):
    expected = pl.read_parquet(upgraded_plant.paths.root / "expected" / f"{table}.parquet")
    expected = expected.drop(MUTABLE_COLUMNS, strict=False)
    with connect_warehouse(upgraded_plant.paths) as db:
        actual = db.table(table).pl()
    actual = (
        actual.select(expected.columns)
        .with_columns(cs.datetime().dt.convert_time_zone("UTC"))
        .cast(dict(expected.schema))
        .join(expected, on=PRIMARY_KEYS[table], how="semi")
    )
    sort_columns = [*PRIMARY_KEYS[table], *({"raw_value"} & set(expected.columns))]
    assert expected.height
    assert_frame_equal(actual.sort(sort_columns), expected.sort(sort_columns), rel_tol=1e-6)
