"""A simulated furnace gives the same hours over OPC UA as from its files."""

from datetime import UTC, datetime, timedelta

import polars as pl
import tomlkit
from polars.testing import assert_frame_equal

from tests.support.database_servers import find_free_port
from tests.support.opcua_servers import BackgroundLoop
from tuyere.runtime.run import run_pipeline
from tuyere.simulator import SENSORS, Scenario, write_plant
from tuyere.simulator.opcua_server import SimulatedHistorian, create_server
from tuyere.simulator.settings import format_node_id
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.ingestion.loading import load_feeds
from tuyere_warehouse.storage.published import connect_warehouse

PROCESS_SENSORS = [sensor for sensor in SENSORS if sensor.feed == "process"]


def write_twin_plant(scenario, root, endpoint):
    """Write a plant with the same process sensors twice, as furnaces BF1 (files) and OPC."""
    write_plant(scenario, root, targets=[])
    settings = tomlkit.parse((root / "plant.toml").read_text("utf-8")).unwrap()
    file_feed = settings["feeds"]["bf1_process"]
    opcua_feed = {"furnace": "OPC", "opcua": endpoint, "security": "none", "stores_changes": False}
    opcua_feed |= {key: file_feed[key] for key in ("kind", "period")}
    settings["furnaces"]["OPC"] = settings["furnaces"]["BF1"]
    settings["feeds"] = {"bf1_process": file_feed, "server": opcua_feed}
    (root / "plant.toml").write_text(tomlkit.dumps(settings), "utf-8")
    tags = pl.read_csv(root / "tags.csv", infer_schema=False).filter(feed="bf1_process")
    nodes = pl.Series([format_node_id("BF1", column) for column in tags["column"]])
    twins = tags.with_columns(feed=pl.lit("server"), node=nodes)
    pl.concat([tags, twins], how="diagonal").write_csv(root / "tags.csv")
    return load_plant(root)


def test_furnace_over_opcua_with_server_restart_equals_its_files(tmp_path):
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=3)
    scenario = Scenario(days=2, start=start)
    endpoint = f"opc.tcp://127.0.0.1:{find_free_port()}"
    plant = write_twin_plant(scenario, tmp_path, endpoint)
    with BackgroundLoop() as loop:
        historian = SimulatedHistorian(scenario, lambda: scenario.at(30.5))
        historian.max_history_data_response_size = 100
        server = loop.run(create_server(endpoint, historian, PROCESS_SENSORS))
        loop.run(server.start())
        assert not load_feeds(plant).refused
        loop.run(server.stop())
        assert [report.feed for report in load_feeds(plant).refused] == ["server"]
        historian.get_time = lambda: scenario.end
        loop.run(server.start())
        assert run_pipeline(plant) == 0
        loop.run(server.stop())
    with connect_warehouse(plant.paths) as connection:
        for query in (
            "select hour_end, tag, value, raw_value, quality from dwd_tag_hourly",
            "select * exclude (furnace) from pds_parameter_hourly",
            "select hour_end, stopped from dwd_furnace_hourly",
        ):
            from_files, from_server = (
                connection.sql(f"{query} where furnace = ? order by all", params=[furnace]).pl()
                for furnace in ("BF1", "OPC")
            )
            assert from_files["hour_end"].n_unique() >= 42
            assert_frame_equal(from_server, from_files, rel_tol=1e-9, abs_tol=1e-9)
