"""A seeded 2,500 m3 vanadium-titanium furnace, for the demo, the tests and the benchmarks."""

from tuyere.simulator.exports import deliver, write_plant
from tuyere.simulator.faults import damage_records, damage_sensors
from tuyere.simulator.history import History
from tuyere.simulator.process import DESCENT_H, VANADIUM_DRIVERS, simulate
from tuyere.simulator.records import records
from tuyere.simulator.scenario import Scenario
from tuyere.simulator.sensors import SENSORS, sensor_day

__all__ = [
    "DESCENT_H",
    "SENSORS",
    "VANADIUM_DRIVERS",
    "History",
    "Scenario",
    "damage_records",
    "damage_sensors",
    "deliver",
    "records",
    "sensor_day",
    "simulate",
    "write_plant",
]
