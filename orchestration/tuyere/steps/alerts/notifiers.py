"""Chat and email delivery through Apprise, which detects errors sent with HTTP status 200."""

import logging
import re
from collections.abc import Iterator, Sequence
from urllib.parse import parse_qs, urlsplit

from tuyere.steps.alerts.log import AlertRow
from tuyere_warehouse.config.loader import read_plant_name
from tuyere_warehouse.paths import PlantPaths

_FEISHU_SCHEMES = {"open.feishu.cn": "feishu", "open.larksuite.com": "lark"}
_NATIVE_HOST_PATTERN = re.compile(
    r"qyapi\.weixin\.qq\.com|.+\.logic\.azure\.\w+|.+\.powerplatform\.\w+"
)

# Apprise's log can contain URLs, so failures are reported from each call's result instead.
_apprise_logger = logging.getLogger("apprise")
_apprise_logger.addHandler(logging.NullHandler())
_apprise_logger.propagate = False


def convert_chat_url(url: str) -> str | None:
    """Return the Apprise URL for a webhook address of WeCom, DingTalk, Feishu, Lark or Teams."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = parts.hostname or ""
    if host == "oapi.dingtalk.com":
        return f"dingtalk://{parse_qs(parts.query).get('access_token', [''])[0]}"
    if host in _FEISHU_SCHEMES:
        return f"{_FEISHU_SCHEMES[host]}://{parts.path.rstrip('/').rpartition('/')[2]}"
    return url if _NATIVE_HOST_PATTERN.fullmatch(host) else None


class AppriseNotifier:
    def __init__(self, name: str, url: str) -> None:
        import apprise

        # Without `image_url_mask`, messages would link to images on Apprise's own site.
        asset = apprise.AppriseAsset(
            app_id="Tuyere", app_desc="Tuyere", image_url_mask="", http_redirects=False
        )
        self.url = url
        self._service = apprise.Apprise.instantiate(convert_chat_url(url) or url, asset)
        self.name = f"{name} ({self._service.service_name})" if self._service else name

    def split_batches(self, rows: Sequence[AlertRow]) -> Iterator[Sequence[AlertRow]]:
        """Fill half of the service's size limit, which leaves room for the title and escapes."""
        max_bytes = self._service.body_maxlen // 2 if self._service else 0
        batch: list[AlertRow] = []
        for row in rows:
            if batch and len(_format_body([*batch, row]).encode()) > max_bytes:
                yield batch
                batch = []
            batch.append(row)
        if batch:
            yield batch

    def send(self, paths: PlantPaths, rows: Sequence[AlertRow]) -> str | None:
        import apprise

        if not self._service:
            return "not a valid Apprise URL"
        self._service.overflow_mode = apprise.OverflowMode.SPLIT
        title, body = f"Tuyere: {read_plant_name(paths)}", _format_body(rows)
        if not self.url.startswith("mailto"):
            # Several services parse <at ...> or <@...> even in plain text, and have no escape.
            title, body = (text.replace("<", "<\N{ZERO WIDTH SPACE}") for text in (title, body))
        notifier = apprise.Apprise(self._service)
        result = notifier.notify(body, title, body_format=apprise.NotifyFormat.TEXT)
        if result:
            return None
        return " ".join(entry.message for entry in result.logs()).rstrip(".") or "no response"


def _format_body(rows: Sequence[AlertRow]) -> str:
    return "\n".join(f"{row['state'].capitalize()}: {row['message']}" for row in rows)
