"""Runs asyncua servers and other coroutines on an event loop in a background thread."""

import asyncio
import time
from threading import Thread

TIMEOUT_SECONDS = 120


class BackgroundLoop:
    def __enter__(self):
        self.loop, self._stopped = asyncio.new_event_loop(), asyncio.Event()
        self._thread = Thread(
            target=lambda: asyncio.run(self._stopped.wait(), loop_factory=lambda: self.loop),
            daemon=True,
        )
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def run(self, coroutine):
        return self.submit(coroutine).result(TIMEOUT_SECONDS)


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)
