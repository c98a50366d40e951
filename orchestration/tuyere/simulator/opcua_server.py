"""Serves the simulated sensors over OPC UA, with their history."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache, partial

import numpy as np
from asyncua import Node, Server, ua
from asyncua.server.history import HistoryDict

from tuyere.simulator.faults import damage_sensors
from tuyere.simulator.process import simulate
from tuyere.simulator.scenario import SECONDS_PER_DAY, Scenario
from tuyere.simulator.sensors import SENSORS, Sensor, sensor_day
from tuyere.simulator.settings import format_node_id

_NAMESPACE = "urn:tuyere:simulator"
_MAX_CACHED_SAMPLES = 20_000_000
_BAD_STATUS = ua.StatusCode(ua.UInt32(ua.StatusCodes.BadSensorFailure))


class SimulatedHistorian(HistoryDict):
    """Computes history on request, up to `get_time()`. A missing reading has a Bad status."""

    def __init__(
        self, scenario: Scenario, get_time: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        super().__init__()
        self.scenario, self.get_time = scenario, get_time
        self.sensors_by_node: dict[ua.NodeId, tuple[str, int]] = {}
        """The furnace and the index into `SENSORS`."""
        self._period = timedelta(seconds=scenario.period_s)
        self._samples_per_day = SECONDS_PER_DAY // scenario.period_s
        self._simulate = cache(partial(simulate, scenario))
        cached_day_count = max(2, _MAX_CACHED_SAMPLES // (len(SENSORS) * self._samples_per_day))
        self._get_day = lru_cache(cached_day_count)(self._compute_day)

    async def read_node_history(
        self, node_id: ua.NodeId, start: datetime | None, end: datetime | None, nb_values: int
    ) -> tuple[list[ua.DataValue], datetime | None]:
        """Return a page of values, and the timestamp at which the next page starts."""
        origin = self.scenario.at(0)
        # A client marks an unspecified bound with the earliest date that OPC UA can encode.
        end = end if end and end > ua.get_win_epoch() else self.scenario.end
        first = max(1, math.ceil(((start or origin) - origin) / self._period))
        last = min((end - origin) // self._period, self.get_latest_step())
        page_size = min(nb_values or math.inf, self.max_history_data_response_size)
        stop = int(min(last + 1, first + page_size))
        values = [self.get_value(node_id, step) for step in range(first, stop)]
        return values, origin + stop * self._period if stop <= last else None

    def get_latest_step(self) -> int:
        return (min(self.get_time(), self.scenario.end) - self.scenario.at(0)) // self._period

    def get_value(self, node_id: ua.NodeId, step: int) -> ua.DataValue:
        """Return the sample taken `step` periods after the scenario's start."""
        furnace, sensor_index = self.sensors_by_node[node_id]
        day, column = divmod(step - 1, self._samples_per_day)
        value = float(self._get_day(furnace, day)[sensor_index, column])
        timestamp = self.scenario.start + step * self._period
        if math.isnan(value):
            return ua.DataValue(StatusCode=_BAD_STATUS, SourceTimestamp=timestamp)
        return ua.DataValue(ua.Variant(value, ua.VariantType.Float), SourceTimestamp=timestamp)

    def _compute_day(self, furnace: str, day: int) -> np.ndarray:
        readings = sensor_day(self._simulate(furnace), day)
        return (damage_sensors(readings) if self.scenario.faults else readings).values


async def create_server(
    endpoint: str, historian: SimulatedHistorian, sensors: Sequence[Sensor] = SENSORS
) -> Server:
    """Return an unstarted, read-only server without security, for use on loopback."""
    server = Server()
    await server.init()
    server.set_endpoint(endpoint)
    server.set_server_name("Tuyere simulator")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    server.set_identity_tokens([ua.AnonymousIdentityToken])
    server.iserver.history_manager.set_storage(historian)
    namespace = await server.register_namespace(_NAMESPACE)
    for furnace in historian.scenario.names:
        furnace_node = await server.nodes.objects.add_folder(namespace, furnace)
        feed_nodes = {
            feed: await furnace_node.add_folder(namespace, feed)
            for feed in dict.fromkeys(sensor.feed for sensor in sensors)
        }
        for sensor in sensors:
            node_id = ua.NodeId.from_string(format_node_id(furnace, sensor.column))
            await _add_variable(feed_nodes[sensor.feed], node_id, sensor)
            historian.sensors_by_node[node_id] = furnace, SENSORS.index(sensor)
    await publish_latest_values(server, historian)
    return server


async def publish_latest_values(server: Server, historian: SimulatedHistorian) -> None:
    step = max(1, historian.get_latest_step())
    for node_id in historian.sensors_by_node:
        await server.write_attribute_value(node_id, historian.get_value(node_id, step))


async def _add_variable(parent: Node, node_id: ua.NodeId, sensor: Sensor) -> None:
    namespace = node_id.NamespaceIndex
    name = ua.QualifiedName(sensor.column, namespace)
    node = await parent.add_variable_with_id(node_id, name, ua.Variant(0.0, ua.VariantType.Float))
    await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue.from_python(True))
    await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
    await node.set_attr_bit(ua.AttributeIds.UserAccessLevel, ua.AccessLevel.HistoryRead)
    unit = ua.Variant.from_python(ua.EUInformation(DisplayName=ua.LocalizedText(sensor.unit)))
    unit_id = ua.NodeId.from_string(f"{node_id.to_string()}.Unit")
    await node.add_property_with_id(unit_id, ua.QualifiedName("EngineeringUnits"), unit)
