import numpy as np
import pytest

from tests.support.plant_builder import PlantBuilder, make_record_frame, make_sensor_frame

HOURS = 96
FLOW = {"flow": {"parameter": "blast_volume", "unit": "m3/min"}}
CHARGES = {"ore": {"parameter": "ore_charged", "unit": "t"}}


def generate_noise(count, level=5000):
    return level * np.random.default_rng(count).normal(1, 0.01, count)


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    builder = PlantBuilder(tmp_path_factory.mktemp("health"))
    builder.add_feed("F", make_sensor_frame(3600, flow=generate_noise(HOURS)), FLOW, period="1h")
    hours = range(1, HOURS - 26 + 1)
    for name, delay in {"daily": "26h", "overdue": "1h"}.items():
        rows = make_record_frame(hours, x=generate_noise(len(hours)))
        builder.add_feed("F", rows, name=f"{name}_sensor", period="1h", delay=delay)
        builder.add_feed("F", rows, name=f"{name}_lab", delay=delay)
        builder.add_feed("F", rows.rename({"x": "ore"}), CHARGES, name=f"{name}_ore", delay=delay)
    for name, stopped in {"banked": slice(72, 93), "intermittent": slice(72, None, 4)}.items():
        flow = generate_noise(HOURS)
        flow[stopped] = 0
        builder.add_feed(name, make_sensor_frame(3600, flow=flow), FLOW, period="1h")
        builder.add_feed(
            name, make_record_frame(range(1, 73), x=generate_noise(72)), name=f"{name}_lab"
        )
    return builder.build()


@pytest.mark.parametrize("kind", ["sensor", "lab", "ore"])
def test_tag_health_allows_for_feed_delay(query, kind):
    status = dict(query("select feed, status from ads_tag_health").rows())
    assert (status[f"daily_{kind}"], status[f"overdue_{kind}"]) == ("ok", "late")


def test_feed_health_discounts_only_stopped_hours(query):
    silent = dict(query("select feed, silent from ads_feed_health").rows())
    assert (silent["banked_lab"], silent["intermittent_lab"]) == (False, True)
