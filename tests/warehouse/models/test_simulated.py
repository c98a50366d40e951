"""The warehouse compared with the simulator's ground truth."""

from datetime import timedelta

import polars as pl

from tests.conftest import SCENARIO
from tests.support.plant_builder import PlantBuilder
from tuyere.simulator import SENSORS, Scenario, damage_sensors, sensor_day, simulate
from tuyere_warehouse.storage import published


def test_demo_has_535_tags_and_33_indexes(demo):
    with published.connect_warehouse(demo.paths) as db:
        (tags,) = db.sql("select count(distinct tag_id) from dwd_tag_hourly").pl().row(0)
        indexes = db.sql("select distinct parameter from ads_score_weights").pl()["parameter"]
        hours = db.table("pds_parameter_hourly").pl()
    assert (tags, len(indexes)) == (535, 33)
    assert all(hours[name].count() > 0.95 * hours.height for name in indexes)


def test_logged_and_detected_stoppages_are_excluded(demo):
    with published.connect_warehouse(demo.paths) as db:
        hours = db.table("pds_parameter_hourly").pl()["hour_end"].dt.convert_time_zone("UTC")
    stoppages = simulate(SCENARIO, "BF1").stoppages
    assert {stoppage.logged for stoppage in stoppages} == {True, False}
    for stoppage in stoppages:
        assert not hours.is_between(stoppage.start, stoppage.end, "right").any()


def build_sensors(readings, tag_names, root):
    """Build a plant that has only the sensors in `tag_names`, with the simulator's settings."""
    timezone = readings.history.scenario.timezone
    columns, tags = [readings.timestamps.dt.convert_time_zone(timezone).alias("Time")], {}
    for sensor, values in zip(SENSORS, readings.values, strict=True):
        if sensor.column in tag_names:
            columns.append(pl.Series(sensor.column, values, nan_to_null=True))
            settings = {key: getattr(sensor, key) for key in ("parameter", "unit", "min", "max")}
            tags[sensor.column] = {key: x for key, x in settings.items() if x is not None}
    builder = PlantBuilder(root, f'timezone = "{timezone}"')
    builder.add_feed("BF1", pl.DataFrame(columns), tags, period="1s")
    return builder.build()


def test_spike_rule_at_1_hz_detects_spikes_and_keeps_steps(tmp_path):
    readings = damage_sensors(sensor_day(simulate(Scenario(days=1, period_s=1), "BF1"), 0))
    stepped_tags = set(readings.planted.filter(kind="step")["tag"])
    tag_names = stepped_tags | {sensor.column for sensor in SENSORS[::5]}
    planted = readings.planted.filter(pl.col("tag").is_in(tag_names))
    query = build_sensors(readings, tag_names, tmp_path)
    repairs = query(
        "select tag, sampled_at from dwd_repairs semi join udm_tags "
        "on udm_tags.tag = dwd_repairs.tag and kind = 'sensor' where raw_value is not null"
    )
    faults = planted.filter(pl.col("kind") != "step").join(repairs, on="tag")
    faulty = faults.filter(pl.col("sampled_at").is_between("start", "end"))
    detected_count, spike_count = (
        faulty.filter(kind="spike").height,
        planted.filter(kind="spike").height,
    )
    false_positives = repairs.join(faulty, on=["tag", "sampled_at"], how="anti")
    steps = planted.filter(kind="step")
    near = (pl.col("sampled_at") - pl.col("start")).abs() <= timedelta(seconds=10)
    print(f"Detected {detected_count} of {spike_count} spikes, beside {steps.height} steps")
    print(f"Changed {false_positives.height} good samples of {len(tag_names)} tags")
    assert spike_count > 500 and steps.height > 10
    assert detected_count >= 0.99 * spike_count
    assert false_positives.height < 0.0001 * len(tag_names) * 86_400
    assert steps.join(false_positives, on="tag").filter(near).is_empty()
