"""Delivers the alert log to each destination in TUYERE_WEBHOOK and TUYERE_NOTIFY."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from tuyere.steps.alerts.log import AlertLog, AlertRow, open_alert_log
from tuyere.steps.alerts.notifiers import AppriseNotifier, convert_chat_url
from tuyere.steps.alerts.webhook import JsonWebhook
from tuyere_warehouse.paths import PlantPaths

logger = logging.getLogger("tuyere")


class Destination(Protocol):
    name: str
    """Identifies the destination in messages, which never contain `url`."""
    url: str

    def split_batches(self, rows: Sequence[AlertRow]) -> Iterator[Sequence[AlertRow]]: ...

    def send(self, paths: PlantPaths, rows: Sequence[AlertRow]) -> str | None:
        """Send one batch. Return the reason for a failure, or None if it was accepted."""


def list_destinations() -> list[Destination]:
    destinations: list[Destination] = []
    if url := os.environ.get("TUYERE_WEBHOOK", "").strip():
        destination_class = AppriseNotifier if convert_chat_url(url) else JsonWebhook
        destinations.append(destination_class("TUYERE_WEBHOOK", url))
    for number, url in enumerate(os.environ.get("TUYERE_NOTIFY", "").split(), 1):
        destinations.append(AppriseNotifier(f"TUYERE_NOTIFY #{number}", url))
    return destinations


def has_pending_alerts(paths: PlantPaths) -> bool:
    with open_alert_log(paths) as log:
        return not all(row["sent"] for row in log.rows) and bool(list_destinations())


def deliver_pending_alerts(log: AlertLog) -> None:
    """Send the undelivered rows in order. A failing destination delays no other one.

    A row's `sent_to` lists the destinations that accepted it, until all have and `sent` is set.
    """
    if all(row["sent"] for row in log.rows):
        return
    destinations = {_compute_id(destination): destination for destination in list_destinations()}
    if not destinations:
        return
    _initialize_delivery_status(log)
    log.save()
    pending_rows = [row for row in log.rows if not row["sent"] and not row["held"]]
    for destination_id, destination in destinations.items():
        rows = [row for row in pending_rows if destination_id not in row["sent_to"].split()]
        for batch in destination.split_batches(rows):
            if failure := destination.send(log.paths, batch):
                logger.warning(
                    f"Failed to send alerts to {destination.name}: {failure}. They will be retried."
                )
                break
            for row in batch:
                row["sent_to"] += f" {destination_id}"
            log.save()
    for row in pending_rows:
        if destinations.keys() <= set(row["sent_to"].split()):
            row.update(sent=True, sent_to="")


def _initialize_delivery_status(log: AlertLog) -> None:
    """Queue rows whose `sent` is null. The first destination ever set gets only firing alerts."""
    is_first_delivery = all(row["sent"] is None for row in log.rows)
    firing_ids = {row["id"] for row in log.get_firing().values()}
    for row in log.rows:
        row["sent_to"] = row.get("sent_to") or ""
        if row["sent"] is None:
            row["sent"] = is_first_delivery and row["id"] not in firing_ids


def _compute_id(destination: Destination) -> str:
    """Hash the URL without its password, because the hash is stored."""
    url = re.sub(r":[^:@/]*(?=@)|pass(word)?=[^&]*", "", destination.url)
    return hashlib.sha256(url.encode()).hexdigest()[:12]
