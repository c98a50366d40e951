from datetime import timedelta

import polars as pl
import pytest
import sqlglot
from jinja2 import Template
from polars.testing import assert_frame_equal
from sqlglot import exp

from tuyere.dashboard.queries.event import query_event
from tuyere.dashboard.queries.trends import query_trends
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import open_reader
from tuyere.steps.events.inputs import FurnaceReader
from tuyere_warehouse.config.derivations import DIRECT_INPUTS, list_measured_inputs
from tuyere_warehouse.config.vocabulary import PARAMETERS
from tuyere_warehouse.dbt_support.project import read_project_files
from tuyere_warehouse.storage import build, minutes

PERIOD = {"from": "2025-01-10T00:00", "to": "2025-01-11T00:00"}


@pytest.fixture
def reader(demo):
    with open_reader(demo.paths) as reader:
        yield reader


def test_minutes_equal_those_that_event_rules_read(demo_copy, reader):
    start, end = QueryParams.from_mapping({"days": 40}).resolve_period(reader, "BF1")
    with build.connect_plant(demo_copy) as db:
        inputs = FurnaceReader(db, "BF1").read_window(start, end)
    tags = reader.fetch_frame("from udm_tags").join(inputs.tags, on="tag_id", how="semi")
    samples = minutes.read_tag_minutes(reader.connection, reader.paths, tags, start, end)
    samples = minutes.drop_faulty_minutes(reader.connection, samples)
    columns = ["tag_id", pl.col("sampled_at").dt.epoch(), "value"]
    assert samples.height > 100_000
    assert_frame_equal(
        samples.select(columns), inputs.samples.select(columns), check_row_order=False
    )


def test_derived_minutes_average_to_warehouse_hours(reader):
    names = ["pressure_drop", "permeability_index", "flame_temperature", "coke_ratio"]
    result = query_trends(reader, QueryParams.from_mapping(PERIOD | {"series": names}))
    assert [row["resolution"] for row in result["series"]] == ["minute"] * 3 + ["hour"]
    for row in result["series"]:
        expected = reader.fetch_frame(
            f"""select avg({row["key"]}) from ads_input_outcomes
            where hour_end > ? and hour_end <= ?""",
            *(result["from"], result["to"]),
        )
        assert row["points"]["value"].mean() == pytest.approx(expected.item(), rel=2e-3)


def test_event_signals_pass_through_their_evidence(reader):
    events = reader.fetch_all(
        "from ads_events qualify started_at = min(started_at) over (partition by kind)"
    )
    assert {"hanging", "stoppage", "cold_hearth", "instrument_fault"} <= {e["kind"] for e in events}
    for event in events:
        params = QueryParams(kind=event["kind"], subject=event["subject"], at=event["started_at"])
        result = query_event(reader, params)
        assert result["signals"]
        if event["kind"] in ("cold_hearth", "hot_hearth", "instrument_fault"):
            continue  # Their evidence is a median of assays, or there is none.
        at = event["critical_at"] or event["detected_at"]
        for signal in result["signals"]:
            points = signal["points"].filter(
                (pl.col("sampled_at") - at).abs() < timedelta(minutes=1)
            )
            assert points["value"].item() == pytest.approx(signal["value"], rel=5e-3), signal


def test_direct_inputs_include_each_parameter_that_a_formula_names():
    template = read_project_files()["models/intermediate/parameters/int_derived_parameters.sql"]
    tree = sqlglot.parse_one(Template(template.decode()).render(ref=str), read="duckdb")
    columns_by_alias = {
        alias.alias: {column.name for column in alias.find_all(exp.Column)} - {alias.alias}
        for alias in tree.find_all(exp.Alias)
    }
    assert DIRECT_INPUTS.keys() == columns_by_alias.keys() & PARAMETERS.keys()
    for name, inputs in DIRECT_INPUTS.items():
        assert columns_by_alias[name] & PARAMETERS.keys() <= set(inputs) <= PARAMETERS.keys(), name


def test_measured_inputs_stop_at_parameters_that_have_tags():
    tagged = {"blast_volume", "hot_blast_pressure", "top_pressure"}
    assert set(list_measured_inputs("permeability_index", PARAMETERS, tagged)) == tagged
    assert list_measured_inputs("permeability_index", PARAMETERS, tagged | {"pressure_drop"}) == [
        "blast_volume",
        "pressure_drop",
    ]
