"""The dbt-duckdb plugin. It lets a plain `dbt run` take the lock, read the settings and publish."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from dbt.adapters.events.logging import AdapterLogger
from dbt_common.exceptions import DbtRuntimeError
from duckdb import DuckDBPyConnection

from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.ingestion.loading import translate_os_errors
from tuyere_warehouse.ingestion.recovery import open_manifest
from tuyere_warehouse.ingestion.withdrawals import describe_withdrawals
from tuyere_warehouse.storage import build, lock
from tuyere_warehouse.storage.integrity import mark_verified
from tuyere_warehouse.storage.publishing import publish_warehouse

logger = AdapterLogger("Tuyere")


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        if not plugin_config["plant"]:
            raise DbtRuntimeError(
                "TUYERE_PLANT is not set. Set it to a directory that contains plant.toml, and "
                "rerun dbt. `tuyere demo` creates such a directory."
            )
        if plugin_config["empty"]:
            raise DbtRuntimeError(
                "--empty would empty the plant's own tables. To check the SQL, build a copy of the "
                "plant directory without it."
            )
        self.max_memory_bytes = plugin_config["max_memory_bytes"]
        try:
            self.plant = load_plant(plugin_config["plant"])
            # Within `tuyere run`, this process already holds the lock, and a later step publishes.
            self.is_standalone = not lock.get_plant_lock(self.plant.paths).is_locked
            if self.is_standalone:
                self.lock = lock.acquire_lock(self.plant.paths, logger.info)  # Held until exit.
                self._open_raw_store()
        except TuyereError as error:
            raise DbtRuntimeError(str(error)) from None

    def _open_raw_store(self) -> None:
        """Upgrade and verify the raw store, as the load step of `tuyere run` does."""
        with translate_os_errors(self.plant):
            manifest = open_manifest(self.plant)
            manifest.delete_superseded_partitions()
            mark_verified(self.plant.paths, "raw")
        for line in (
            *manifest.warnings,
            *describe_withdrawals(self.plant, manifest.list_new_withdrawals()),
        ):
            logger.warning(line)

    def update_connection_config(self, creds: Any, config: dict[str, Any]) -> None:
        creds.path = str(self.plant.paths.build)  # See profiles.yml.
        config.update(build.get_duckdb_config())

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        self.connection = conn
        if self.max_memory_bytes:
            build.lower_memory_limit(conn, self.max_memory_bytes)
        build.prepare_database(conn, self.plant)

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        build.set_variables(cursor, self.plant.paths, self.plant.settings.timezone)

    def store(self, target_config: Any) -> None:
        """Publish. The `finish_build` macro calls this after a build with no failure."""
        if self.is_standalone:
            self.connection.close()  # Windows cannot copy an open database.
            try:
                logger.info(f"Published {publish_warehouse(self.plant.paths)}")
            except TuyereError as error:
                logger.info(str(error))
