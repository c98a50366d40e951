"""Opens a session on an OPC UA server. It is signed and encrypted unless `security` is "none"."""

import logging
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from itertools import batched
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies
from asyncua.crypto.uacrypto import CertProperties

from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.parsing.opcua.certificates import (
    CertificateDirectory,
    compute_thumbprint,
    get_leaf_certificate,
)

MAX_NODES_PER_REQUEST = 100
"""Small enough for the operation limits of embedded servers."""
_POLICIES_BY_PREFERENCE = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_SESSION_TIMEOUT_MS = 60_000
_WATCHDOG_INTERVAL_SECONDS = 5
_LOGIN_STATUSES = {"BadUserAccessDenied", "BadIdentityTokenRejected", "BadIdentityTokenInvalid"}

# asyncua logs a traceback for each lost connection. `OpcUaError` reports it in one line.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


class OpcUaError(TuyereError):
    pass


@asynccontextmanager
async def open_session(feed: Feed) -> AsyncIterator[Client]:
    """Connect to `feed.opcua`. A failure, also inside the block, raises `OpcUaError`."""
    client = _create_client(feed)
    password = os.environ.get(f"{feed.credentials_env}_PASSWORD")
    if user := os.environ.get(f"{feed.credentials_env}_USER"):
        if feed.security == "none":
            raise OpcUaError(
                f'{feed.credentials_env}_USER is set, but security = "none" would expose its '
                "password. Enable encryption, or give this feed another `credentials_env`."
            )
        client.set_user(user)
        client.set_password(password or "")
    with _translate_errors(feed):
        if feed.security != "none":
            await _enable_encryption(client, feed)
        async with client:
            yield client


async def fetch_secure_endpoint(feed: Feed) -> tuple[type[security_policies.SecurityPolicy], bytes]:
    """Return the strongest policy that the server offers with encryption, and its certificate."""
    with _translate_errors(feed):
        endpoints = await _create_client(feed).connect_and_get_server_endpoints()
    for policy in _POLICIES_BY_PREFERENCE:
        for endpoint in endpoints:
            is_encrypted = endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
            if is_encrypted and endpoint.SecurityPolicyUri == policy.URI:
                return policy, get_leaf_certificate(endpoint.ServerCertificate or b"")
    raise OpcUaError(
        f"{feed.opcua} offers no endpoint with signing and encryption. Enable Basic256Sha256 on "
        'the server or, on a trusted network, set security = "none".'
    )


def get_certificate_directory(feed: Feed) -> CertificateDirectory:
    variable = f"{feed.credentials_env}_CERTIFICATES"
    if not os.environ.get(variable):
        raise OpcUaError(
            f"Set the environment variable {variable} to a directory for certificates, and run "
            f"`tuyere opcua trust {feed.opcua}`."
        )
    return CertificateDirectory(Path(os.environ[variable]).expanduser())


async def read_attribute(
    client: Client, node_ids: Sequence[ua.NodeId], attribute: ua.AttributeIds
) -> list[ua.DataValue]:
    values = []
    for batch in batched(node_ids, MAX_NODES_PER_REQUEST, strict=False):
        values += await client.read_attributes(list(map(client.get_node, batch)), attribute)
    return values


def _create_client(feed: Feed) -> Client:
    client = Client(feed.opcua or "", feed.timeout.total_seconds(), _WATCHDOG_INTERVAL_SECONDS)
    client.name = client.description = "Tuyere"
    client.session_timeout = _SESSION_TIMEOUT_MS
    return client


async def _enable_encryption(client: Client, feed: Feed) -> None:
    """The server must prove that it holds the key of a certificate in the trusted directory."""
    directory = get_certificate_directory(feed)
    policy, server_certificate = await fetch_secure_endpoint(feed)
    if not directory.is_trusted(server_certificate):
        thumbprint = compute_thumbprint(server_certificate)
        raise OpcUaError(
            f"The certificate of {feed.opcua} (thumbprint {thumbprint}) is not trusted. "
            f"Run `tuyere opcua trust {feed.opcua}`."
        )
    try:
        client.application_uri = directory.read_application_uri()
        await client.set_security(
            policy,
            directory.certificate_path,
            directory.private_key_path,
            server_certificate=CertProperties(server_certificate, extension="der"),
            mode=ua.MessageSecurityMode.SignAndEncrypt,
        )
    except (OSError, ValueError, TypeError) as error:
        raise OpcUaError(
            f"Cannot load the client certificate and key in {directory.root}: {error}."
        ) from None


@contextmanager
def _translate_errors(feed: Feed) -> Iterator[None]:
    try:
        yield
    except ua.UaStatusCodeError as error:
        status = ua.StatusCode(error.code).name
        remedy = ""
        if status in _LOGIN_STATUSES:
            remedy = f" Check {feed.credentials_env}_USER and {feed.credentials_env}_PASSWORD."
        elif "Certificate" in status or "Security" in status:
            remedy = " Check `security`, and add Tuyere's certificate to the server's trust list."
        raise OpcUaError(f"{feed.opcua} responded with {status}.{remedy}") from None
    except (OSError, ua.UaError) as error:
        # An OSError with a file name comes from the block's own storage, not from the network.
        if getattr(error, "filename", None):
            raise
        reason = str(error) or type(error).__name__
        raise OpcUaError(f"Cannot read from {feed.opcua}: {reason.rstrip('.')}.") from None
