"""OPC UA feeds against an asyncua server on loopback, which requires encryption and a login."""

import itertools
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.history import HistoryDict

from tests.support.database_servers import find_free_port
from tests.support.opcua_servers import BackgroundLoop, wait_until
from tests.support.single_feed_plant import SingleFeedPlant
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.ingestion.opcua import collector, pull
from tuyere_warehouse.ingestion.opcua.spool import Spool
from tuyere_warehouse.parsing.opcua.certificates import CertificateDirectory, compute_thumbprint

PASSWORD = "molten-iron"
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=2)
PERIOD = timedelta(minutes=10)
NODES = {"Flow": "ns=2;s=Flow", "Temp": "ns=2;s=Temp", "Live": "ns=2;s=Live"}


def build_value(value, timestamp, status="Good", variant_type=None):
    return ua.DataValue(
        ua.Variant.from_python(value, variant_type),
        ua.StatusCode(getattr(ua.StatusCodes, status)),
        SourceTimestamp=timestamp,
    )


class PagedHistory(HistoryDict):
    """Returns at most 7 values in each response."""

    def __init__(self):
        super().__init__()
        self.values = defaultdict(list)

    def add(self, tag, steps):
        self.values[tag] += [build_value(float(step), START + step * PERIOD) for step in steps]

    async def read_node_history(self, node_id, start, end, nb_values):
        values = [v for v in self.values[node_id.Identifier] if start <= v.SourceTimestamp <= end]
        page_size = min(nb_values or 7, 7)
        return values[:page_size], next((v.SourceTimestamp for v in values[page_size:]), None)


class Historian:
    def __init__(self, loop, directory):
        self.loop, self.history = loop, PagedHistory()
        self.endpoint = f"opc.tcp://127.0.0.1:{find_free_port()}"
        self.identity = CertificateDirectory(directory / "server")
        self.client_identity = CertificateDirectory(directory / "client")
        for identity in (self.identity, self.client_identity):
            identity.create_identity()
        self.certificate = self.identity.certificate_path.read_bytes()
        self.client_identity.add_trusted(self.certificate)
        self.server = loop.run(self._create_server())

    def get_user(self, iserver, username, password, certificate):
        return User(role=UserRole.User) if (username, password) == ("reader", PASSWORD) else None

    async def _create_server(self):
        server = Server(user_manager=self)
        await server.init()
        server.set_endpoint(self.endpoint)
        await server.set_application_uri(self.identity.read_application_uri())
        await server.load_certificate(self.identity.certificate_path)
        await server.load_private_key(self.identity.private_key_path)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        server.iserver.history_manager.set_storage(self.history)
        await server.register_namespace("urn:test")
        furnace = await server.nodes.objects.add_folder(2, "Furnace")
        for tag, name in zip(NODES, ["BlastVolume", "TopTemperature", "Valve"], strict=True):
            node_id = ua.NodeId.from_string(NODES[tag])
            value = ua.Variant.from_python(180.0)
            node = await furnace.add_variable_with_id(node_id, ua.QualifiedName(name, 2), value)
            is_historized = ua.DataValue.from_python(tag != "Live")
            await node.write_attribute(ua.AttributeIds.Historizing, is_historized)
            if tag == "Temp":
                unit = ua.EUInformation(DisplayName=ua.LocalizedText("°C"))
                await node.add_property(2, "EngineeringUnits", unit)
        await furnace.add_variable(2, "Operator", "Li")
        return server

    def start(self):
        self.loop.run(self.server.start())

    def stop(self):
        self.loop.run(self.server.stop())

    def write_live_value(self, data_value):
        node_id = ua.NodeId.from_string(NODES["Live"])
        self.loop.run(self.server.write_attribute_value(node_id, data_value))


@pytest.fixture(scope="module")
def shared_historian(tmp_path_factory):
    with BackgroundLoop() as loop:
        historian = Historian(loop, tmp_path_factory.mktemp("opcua"))
        historian.start()
        yield historian
        historian.stop()


@pytest.fixture
def historian(shared_historian, monkeypatch):
    shared_historian.history.values.clear()
    monkeypatch.setenv("TUYERE_OPCUA_CERTIFICATES", str(shared_historian.client_identity.root))
    monkeypatch.setenv("TUYERE_OPCUA_USER", "reader")
    monkeypatch.setenv("TUYERE_OPCUA_PASSWORD", PASSWORD)
    return shared_historian


@pytest.fixture
def plant(historian, tmp_path):
    plant = SingleFeedPlant(tmp_path / "plant", files=None, time=None, opcua=historian.endpoint)
    write_tags(plant, "Flow", "Temp")
    return plant


def write_tags(plant, *tags):
    rows = [f"f,{tag},{NODES.get(tag, 'ns=2;s=Removed')}" for tag in tags]
    (plant.root / "tags.csv").write_text("\n".join(["feed,column,node", *rows]))


def test_history_is_read_across_pages_and_windows_with_source_timestamps(
    plant, historian, monkeypatch
):
    monkeypatch.setattr(pull, "WINDOW_SAMPLES", 200)
    historian.history.add("Flow", range(1, 251))
    historian.history.add("Temp", [200])
    samples = plant.load_samples()
    assert samples == [(f"{START + step * PERIOD:%F %T}", step) for step in range(1, 251)]
    assert plant.load_readings("temp") == [200]
    assert plant.load().loaded == ()


def test_only_good_status_gives_reading(plant, historian):
    historian.history.values["Flow"] = [
        build_value(12.3, START + PERIOD, variant_type=ua.VariantType.Float),
        build_value(2.0, START + 2 * PERIOD, "BadSensorFailure"),
        build_value(3.0, START + 3 * PERIOD, "UncertainLastUsableValue"),
        build_value(True, START + 4 * PERIOD, "GoodLocalOverride"),
    ]
    assert plant.load_readings() == [12.3, None, None, 1]


def test_outage_loses_nothing_and_forgotten_history_stays_stored(plant, historian):
    historian.history.add("Flow", range(1, 21))
    historian.history.add("Temp", range(1, 21))
    plant.load_report()
    historian.stop()
    message = plant.load_rejection()
    historian.start()
    assert f"Cannot read from {historian.endpoint}" in message
    del historian.history.values["Flow"][:]
    historian.history.add("Flow", range(21, 201))
    assert plant.load_readings() == list(range(1, 201))
    historian.history.add("Temp", range(21, 201))  # A device forwards its buffer late.
    assert plant.load_readings("temp") == list(range(1, 201))
    assert plant.load_readings() == list(range(1, 201))


def test_new_tag_is_backfilled_and_unreadable_tag_is_reported(plant, historian):
    historian.history.add("Flow", range(1, 201))
    historian.history.add("Temp", range(1, 11))
    write_tags(plant, "Flow")
    plant.load_report()
    write_tags(plant, "Flow", "Temp", "Missing")
    assert "Missing" in plant.load_report().message
    assert plant.load_readings("temp") == list(range(1, 11))
    assert plant.load_readings() == list(range(1, 201))


def test_collector_records_node_without_history_and_marks_outage(plant, historian, monkeypatch):
    monkeypatch.setattr(collector, "FLUSH_INTERVAL", timedelta(seconds=0.2))
    monkeypatch.setattr(collector, "RECONNECT_DELAY_SECONDS", 0.2)
    write_tags(plant.configure(period="1s"), "Live")
    assert "tuyere opcua collect" in plant.load_rejection()
    settings = load_plant(plant.root)
    spool = Spool(settings.paths, "f")

    def count_spooled(value):
        return sum((pl.read_parquet(path)["value"] == value).sum() for path in spool.list_files())

    historian.write_live_value(build_value(1.0, START))
    collection = historian.loop.submit(collector.collect_feed(settings, "f"))
    try:
        wait_until(lambda: count_spooled(1))
        source_time = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        wait_until(lambda: datetime.now(UTC) > source_time)
        historian.write_live_value(build_value(2.0, source_time))
        wait_until(lambda: count_spooled(2))
        historian.stop()
        historian.start()
        wait_until(lambda: count_spooled(2) == 2)
        samples = plant.load_samples("live")
    finally:
        collection.cancel()
    assert [value for value, _ in itertools.groupby(v for _, v in samples)] == [1, 2, None, 2]
    assert samples[0][0] > f"{START + PERIOD:%F %T}"
    assert samples[1] == (f"{source_time:%F %T}", 2)


def test_login_and_security_failures_name_remedy_but_not_password(plant, monkeypatch, caplog):
    monkeypatch.setenv("TUYERE_OPCUA_PASSWORD", f"{PASSWORD}!")
    assert "Check TUYERE_OPCUA_USER and" in plant.load_rejection()
    assert "would expose its password" in plant.configure(security="none").load_rejection()
    assert (
        "PLC_CERTIFICATES" in plant.configure(security=None, credentials_env="PLC").load_rejection()
    )
    with pytest.raises(UsageError, match="without a user name") as error:
        load_plant(plant.configure(opcua=f"opc.tcp://me:{PASSWORD}@127.0.0.1:1").root)
    assert PASSWORD not in str(error.value) + caplog.text


def test_server_is_refused_until_its_thumbprint_is_trusted(
    plant, historian, tuyere, tmp_path, monkeypatch
):
    monkeypatch.setenv("TUYERE_OPCUA_CERTIFICATES", str(tmp_path / "certificates"))
    historian.history.add("Flow", [1])
    command = ["opcua", "trust", historian.endpoint, "--thumbprint"]
    assert tuyere(*command, "00" * 20)[0] == 2
    assert "is not trusted" in plant.load_rejection()
    assert tuyere(*command, compute_thumbprint(historian.certificate).lower())[0] == 0
    assert plant.load_readings() == [1]


def test_init_drafts_tags_from_address_space(historian, tuyere, tmp_path):
    for tag in ("Flow", "Temp"):
        historian.history.add(tag, range(200, 280))
    status, output, _ = tuyere("init", historian.endpoint, "--plant", tmp_path, "--timezone", "UTC")
    assert status == 0
    plant = load_plant(tmp_path)
    [feed] = plant.settings.feeds.values()
    tags = {tag.node: tag for tag in plant.tags}
    assert tags.keys() == set(NODES.values())
    assert (tags[NODES["Temp"]].parameter, tags[NODES["Temp"]].unit) == ("top_temperature", "°C")
    assert (feed.period, feed.stores_changes, feed.security) == (PERIOD, True, "encrypt")
    assert "1 of 3 tags have no history" in output
