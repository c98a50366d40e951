"""The JSON webhook. Its URL is a secret and appears in no message."""

import html
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

import requests

from tuyere.steps.alerts.log import AlertRow
from tuyere_warehouse.config.loader import read_plant_name
from tuyere_warehouse.paths import PlantPaths

_TIMEOUT_SECONDS = 10
_BATCH_SIZE = 20
_MAX_RESPONSE_BYTES = 4096
_PAYLOAD_FIELDS = ("id", "furnace", "kind", "subject", "state", "severity", "at", "message")


class JsonWebhook:
    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url

    def split_batches(self, rows: Sequence[AlertRow]) -> Iterator[Sequence[AlertRow]]:
        return batched(rows, _BATCH_SIZE, strict=False)

    def send(self, paths: PlantPaths, rows: Sequence[AlertRow]) -> str | None:
        plant_name = read_plant_name(paths)
        lines = [f"{plant_name}, {row['state']}: {row['message']}" for row in rows]
        alerts = [{name: row[name] for name in _PAYLOAD_FIELDS} for row in rows]
        payload: dict[str, Any] = {
            "text": html.escape("\n".join(lines), quote=False),  # Chat tools parse <...> as markup.
            "plant": paths.root.name,
            "alerts": [alert | {"at": alert["at"].isoformat()} for alert in alerts],
        }
        try:
            # A redirect would turn the POST into a GET, which would succeed and deliver nothing.
            with requests.post(
                self.url, json=payload, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
            ) as response:
                return _find_failure(response)
        except (OSError, ValueError) as error:
            return type(error).__name__


def _find_failure(response: requests.Response) -> str | None:
    if response.status_code >= 300:
        return f"status {response.status_code}"
    # WeCom and DingTalk, also behind a relay, reject a message with status 200 and an `errcode`.
    with suppress(OSError, ValueError, TypeError, KeyError):
        body = json.loads(next(response.iter_content(_MAX_RESPONSE_BYTES), b""))
        if (error_code := int(body["errcode"])) not in (0, response.status_code):
            return f"errcode {error_code}"
    return None
