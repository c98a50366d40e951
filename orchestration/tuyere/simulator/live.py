"""Keeps a demo plant current: its sensors come over OPC UA, and its other records as files."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from multiprocessing.synchronize import Event

from tuyere.simulator.opcua_server import SimulatedHistorian, create_server, publish_latest_values
from tuyere.simulator.scenario import Scenario

_MAX_UPDATE_SECONDS = 60
_RECORD_INTERVAL = timedelta(minutes=10)


def run_live_plant(
    scenario: Scenario,
    endpoint: str,
    delivered_until: datetime,
    deliver_records: Callable[[datetime, datetime], None],
    started: Event,
) -> None:
    """Serve until interrupted, and set `started` once `endpoint` accepts connections."""

    async def serve_forever(since: datetime) -> None:
        historian = SimulatedHistorian(scenario)
        async with await create_server(endpoint, historian) as server:
            started.set()
            while True:
                await asyncio.sleep(min(scenario.period_s, _MAX_UPDATE_SECONDS))
                await publish_latest_values(server, historian)
                if (now := datetime.now(UTC)) - since >= _RECORD_INTERVAL:
                    await asyncio.to_thread(deliver_records, since, now)
                    since = now

    logging.getLogger("asyncua").setLevel(logging.ERROR)
    asyncio.run(serve_forever(delivered_until))
