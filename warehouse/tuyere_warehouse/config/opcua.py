"""Checks that precede any import of the OPC UA client."""

from importlib.util import find_spec

from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.validation import validate_model
from tuyere_warehouse.errors import UsageError


def require_opcua_extra() -> None:
    if find_spec("asyncua") is None:
        raise UsageError("OPC UA needs the `opcua` extra. Install it: pip install '.[opcua]'")


def build_opcua_feed(endpoint: str, **keys: object) -> Feed:
    """Return connection settings for a server that is not in plant.toml yet."""
    required_keys = {"kind": "sensor", "furnace": "BF1", "period": "1s", "timeout": "30s"}
    return validate_model(Feed, required_keys | keys | {"opcua": endpoint}, "The OPC UA server")
