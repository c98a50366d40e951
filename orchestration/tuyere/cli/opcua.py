"""`tuyere opcua`."""

from typing import Annotated

import typer

from tuyere.cli import PlantOption
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.paths import PlantPaths

commands = typer.Typer(help="Set up and record OPC UA feeds.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(commands, name="opcua")


@commands.command("trust")
def trust_server(
    endpoint: Annotated[str, typer.Argument(help="Such as opc.tcp://historian:4840.")],
    thumbprint: Annotated[
        str | None, typer.Option(metavar="SHA1", help="The expected one, instead of a prompt.")
    ] = None,
    credentials_env: Annotated[
        str, typer.Option(metavar="PREFIX", help="The feed's `credentials_env`.")
    ] = "TUYERE_OPCUA",
) -> None:
    """Trust a server's certificate, and create Tuyere's own if there is none."""
    import asyncio

    from tuyere_warehouse.config.opcua import build_opcua_feed, require_opcua_extra

    require_opcua_extra()
    from tuyere_warehouse.parsing.opcua.certificates import compute_thumbprint
    from tuyere_warehouse.parsing.opcua.connection import (
        fetch_secure_endpoint,
        get_certificate_directory,
    )

    feed = build_opcua_feed(endpoint, credentials_env=credentials_env)
    directory = get_certificate_directory(feed)
    _, certificate = asyncio.run(fetch_secure_endpoint(feed))
    actual_thumbprint = compute_thumbprint(certificate)
    print(f"The server's certificate has the thumbprint {actual_thumbprint}.")
    if thumbprint is None:
        typer.confirm("Does the server's own configuration show this thumbprint?", abort=True)
    elif "".join(filter(str.isalnum, thumbprint)).upper() != actual_thumbprint:
        raise UsageError("That differs from --thumbprint, so the certificate was not trusted.")
    try:
        directory.add_trusted(certificate)
        if not directory.certificate_path.exists():
            directory.create_identity()
        client_thumbprint = compute_thumbprint(directory.certificate_path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write to {directory.root}: {error}.") from None
    print(
        f"Trusted. Next, add {directory.certificate_path} (thumbprint {client_thumbprint}) "
        "to the server's trust list."
    )


@commands.command("collect")
def collect_samples(plant: PlantOption = None) -> None:
    """Record the nodes that have no history, until interrupted. `tuyere serve` also does this."""
    from tuyere_warehouse.config.opcua import require_opcua_extra

    require_opcua_extra()
    from tuyere_warehouse.ingestion.opcua.collector import run_collector

    paths = PlantPaths.find(plant)
    print("Recording the OPC UA nodes that have no history (Ctrl+C stops it)", flush=True)
    run_collector(paths)
