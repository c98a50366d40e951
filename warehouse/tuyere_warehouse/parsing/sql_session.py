"""A database connection with a timeout. No error message contains its URL."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self

import sqlalchemy as sa

from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.parsing.errors import FileRejectedError

MYSQL_DIALECTS = ("mysql", "mariadb")
_CLEANUP_TIMEOUT_SECONDS = 5


class SqlSession:
    """Runs every driver call in one daemon thread, so that a silent server cannot block a run.

    If the `with` block raises, the statement in progress is cancelled on the server.
    """

    connection: sa.Connection

    def __init__(
        self,
        url_env: str | None,
        timeout: timedelta,
        describe_rejection: Callable[[Exception], str],
    ) -> None:
        """`describe_rejection` words a driver's error, whose text may be private."""
        self._url_env, self._timeout = url_env, timeout
        self._describe_rejection = describe_rejection
        self._engine = _create_engine(url_env, timeout)
        self._calls = SimpleQueue[tuple[Callable[[], Any], Future] | None]()
        self._cancel_statement: Callable[[], object] | None = None
        self._thread = Thread(target=self._process_calls, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self.call(self._connect)
        except BaseException:
            self._calls.put(None)
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            cancellation = Thread(target=self._cancel_quietly, daemon=True)
            cancellation.start()
            cancellation.join(_CLEANUP_TIMEOUT_SECONDS)
        self._calls.put(None)
        self._thread.join(_CLEANUP_TIMEOUT_SECONDS)

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` in the session's thread. A driver error raises `FileRejectedError`."""
        future = Future[Result]()
        self._calls.put((function, future))
        try:
            return future.result(self._timeout.total_seconds())
        except TimeoutError:
            raise FileRejectedError(
                "The database did not respond within `timeout`. The next run retries."
            ) from None

    def _process_calls(self) -> None:
        for function, future in iter(self._calls.get, None):
            try:
                future.set_result(function())
            except TuyereError as error:
                future.set_exception(error)
            except Exception as error:  # drivers share no base class
                future.set_exception(FileRejectedError(self._describe_error(error)))
        with suppress(Exception):
            self.connection.close()

    def _connect(self) -> None:
        self.connection = self._engine.connect()
        driver_connection: Any = self.connection.connection.driver_connection
        if self._engine.name in MYSQL_DIALECTS:
            connection_id = self.connection.exec_driver_sql("select connection_id()").scalar_one()
            self._cancel_statement = lambda: self._kill_mysql_connection(connection_id)
        elif self._engine.name == "sqlite":
            self._cancel_statement = driver_connection.interrupt
        elif self._engine.driver == "pyodbc":  # ODBC cancels a statement at its query timeout
            driver_connection.timeout = math.ceil(self._timeout.total_seconds())
        else:  # psycopg and python-oracledb
            self._cancel_statement = getattr(driver_connection, "cancel_safe", None) or getattr(
                driver_connection, "cancel", None
            )

    def _kill_mysql_connection(self, connection_id: int) -> None:
        """MySQL's protocol has no cancel request, but a user may kill their own connection."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql(f"kill connection {connection_id:d}")

    def _cancel_quietly(self) -> None:
        with suppress(Exception):  # the server may be unreachable, which is already reported
            if self._cancel_statement:
                self._cancel_statement()

    def _describe_error(self, error: Exception) -> str:
        is_connected = hasattr(self, "connection") and not self.connection.invalidated
        if not is_connected:
            return (
                "The database is unreachable, rejected the login or closed the connection. "
                f"Check {self._url_env} and the server. The next run retries."
            )
        return self._describe_rejection(getattr(error, "orig", error))


def _create_engine(url_env: str | None, timeout: timedelta) -> sa.Engine:
    if not (url_text := os.environ.get(url_env or "", "").strip()):
        raise FileRejectedError(f"Set the environment variable {url_env} to the database's URL.")
    try:
        url = sa.make_url(url_text)
        if url.get_driver_name() == "pymssql":  # its query timeout is a connection argument
            url = url.update_query_dict({"timeout": str(math.ceil(timeout.total_seconds()))})
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
    except ImportError as error:
        raise FileRejectedError(
            f"The database's driver is not installed. Install the package for {error.name}."
        ) from None
    except sa.exc.ArgumentError, ValueError:
        raise FileRejectedError(
            f"{url_env} does not hold a SQLAlchemy URL, such as "
            "postgresql+psycopg://USER:PASSWORD@HOST/NAME or mysql+pymysql://USER:PASSWORD@HOST/NAME."
        ) from None
