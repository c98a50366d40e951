import random

import duckdb
import jinja2
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.single_feed_plant import (
    LAB,
    LONG,
    SingleFeedPlant,
    build_csv,
    build_rows,
    decode_readings,
)
from tuyere_warehouse.dbt_support.project import PROJECT_DIRECTORY
from tuyere_warehouse.ingestion import schema, windows
from tuyere_warehouse.ingestion.minutes import encode_minutes
from tuyere_warehouse.parsing import text


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 24), st.none() | st.integers(-9, 9)), min_size=1, max_size=30
    ),
    st.booleans(),
)
def test_minute_rows_encode_their_samples_losslessly(samples, is_long):
    frame = pl.DataFrame(samples, {"Stamp": pl.Int64, "t": pl.Float64}, orient="row")
    frame = frame.with_columns(pl.col("Stamp") * 7500)
    records = frame.select("Stamp", Tag=pl.lit("t"), Value="t") if is_long else frame
    rows, _, _ = encode_minutes(records, ["t"])
    assert rows.schema == schema.MINUTE_SCHEMA
    distinct = frame.group_by("Stamp").mean().sort("Stamp")
    assert rows["stamps"].sum() == distinct.height
    for row in rows.iter_rows(named=True):
        start = row["minute_ms"] - 60_000
        minute_samples = distinct.filter(pl.col("Stamp").is_between(start, start + 60_000, "right"))
        offsets, readings, valid = (
            minute_samples["Stamp"] - start,
            minute_samples["t"],
            minute_samples["t"].drop_nulls(),
        )
        is_regular = offsets.diff().drop_nulls().n_unique() <= 1
        assert row["offsets_ms"] == (None if is_regular else offsets.to_list())
        assert (row["first_ms"], row["last_ms"]) == (offsets[0], offsets[-1])
        assert (decode_readings(row), row["good"]) == (readings.to_list(), len(valid))
        assert (row["first_reading"], row["last_reading"]) == (readings[0], readings[-1])
        assert (row["low"], row["high"]) == (valid.min(), valid.max())
        sums = pytest.approx((valid.sum(), (valid**2).sum())) if len(valid) else (None, None)
        assert (row["total"], row["squares"]) == sums


def generate_decimals(max_mantissa):
    return st.builds(
        lambda n, d: float(f"{n}e-{d}"), st.integers(-max_mantissa, max_mantissa), st.integers(0, 9)
    )


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.one_of(
        st.lists(st.none() | strategy, min_size=1, max_size=150)
        for strategy in (*map(generate_decimals, (99, 10**5, 10**16)), st.floats(-1e29, 1e29))
    )
)
@example([0.0, 254.0, None])
@example([0.0, 255.0])
@example([0.5, 6554.0])
@example([0.0, 2.0**32 - 2])
@example([0.0, 2.0**32 - 1])
@example([1.0, 0.1 + 0.2])
def test_sql_macro_decodes_readings_exactly(readings):
    timestamps = pl.int_range(1, len(readings) + 1, eager=True) * 1000
    rows, _, _ = encode_minutes(
        pl.DataFrame({"Stamp": timestamps, "t": pl.Series(readings, dtype=float)}), "t"
    )
    macros = jinja2.Template((PROJECT_DIRECTORY / "macros/expressions.sql").read_text()).module
    table = rows.rename({"stamps": "sample_count", "low": "min_value"}).to_arrow()
    decoded = duckdb.from_arrow(table).select(f"unnest({macros.decode_readings('readings')})")
    assert [reading for (reading,) in decoded.fetchall()] == readings


def test_readings_with_few_decimals_take_one_byte_each():
    frame = pl.DataFrame({"Stamp": [1, 2, 3], "t": [1193.4, None, 1201.0]})
    assert encode_minutes(frame, "t")[0]["readings"].to_list() == [bytes([1, 0, 77])]


def test_partition_is_one_local_day_that_ends_at_midnight(tmp_path):
    plant = SingleFeedPlant(tmp_path, zone="Asia/Kolkata").write_file(
        build_csv(*build_rows(3, "2024-03-13 23:50"))
    )
    plant.load()
    catalog = plant.read_catalog()
    assert catalog.schema == schema.CATALOG_SCHEMA
    assert catalog.select(pl.col("day").dt.day(), "samples").rows() == [(13, 4), (14, 2)]
    plant.configure(**LAB).load()
    assert plant.read_partitions().drop("furnace").schema == schema.RECORD_SCHEMA


@pytest.mark.parametrize(("seconds", "expected"), [(600, False), (1800, True)])
def test_rows_sparser_than_period_are_detected_as_change_only(tmp_path, seconds, expected):
    plant = SingleFeedPlant(tmp_path).write_file(build_csv(*build_rows(6, seconds=seconds)))
    plant.load()
    assert plant.read_catalog()["holds"].to_list() == [expected]


@pytest.mark.parametrize("order", ["forward", "backward", "shuffled", "long"])
def test_file_larger_than_window_gives_each_minute_once_in_any_order(tmp_path, monkeypatch, order):
    rows = build_rows(600, "2024-03-13 23:00", seconds=11)
    reference = SingleFeedPlant(tmp_path / "reference").write_file(build_csv(*rows))
    reference.load()
    monkeypatch.setattr(text, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(windows, "STREAMED_WINDOW_BYTES", 1000)
    monkeypatch.setattr(windows, "SPILLED_WINDOW_BYTES", 5000)
    plant = SingleFeedPlant(tmp_path / "large")
    if order == "long":
        cells = [row.split(",") for row in rows]
        rows = [
            f"{row[0]},{tag},{row[i]}" for i, tag in ((1, "Flow"), (2, "Temp")) for row in cells
        ]
        plant.configure(**LONG).write_file(build_csv(*rows, header="Time,Name,Value"))
    else:
        orders = {"backward": rows[::-1], "shuffled": random.Random(0).sample(rows, len(rows))}
        plant.write_file(build_csv(*orders.get(order, rows)))
    assert plant.load_report().rows_read == len(rows)
    assert plant.read_catalog().height > 2
    actual, expected = (
        each_plant.read_partitions().drop("readings", "scale").sort("tag", "minute_ms")
        for each_plant in (plant, reference)
    )
    assert actual.equals(expected)
    assert all(plant.load_samples(tag) == reference.load_samples(tag) for tag in ("flow", "temp"))
    assert len(list(plant.root.rglob("parts/*/*"))) == plant.read_catalog().height
