"""Parallel fits, and the log and the bar of their progress."""

import logging
import operator
import os
import re
import time
from functools import partial
from threading import Barrier

import pytest

from tuyere import terminal
from tuyere.steps import progress
from tuyere.steps.fitting import map_fits

needs_two_cores = pytest.mark.skipif(os.process_cpu_count() < 2, reason="needs two cores")


def wait_for_fraction(caplog, fraction):
    deadline = time.monotonic() + 30
    while not (caplog.records and caplog.records[-1].fraction == pytest.approx(fraction)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return caplog.records[-1]


@needs_two_cores
def test_map_fits_runs_tasks_concurrently_and_keeps_order():
    barrier = Barrier(2, timeout=30)
    assert map_fits(lambda task: (barrier.wait(), -task)[1], [1, 2], None) == [-1, -2]


def test_log_progress_weights_fractions_from_other_processes_by_cost(caplog, monkeypatch):
    monkeypatch.setattr(progress, "POLL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(progress.logger, "handlers", [caplog.handler])
    caplog.set_level(logging.DEBUG, "tuyere")
    with progress.log_progress("Backtesting A", [1, 3]) as (report_first, report_second):
        tasks = [partial(report_first, 0.1), partial(report_second, 0.1)]
        map_fits(operator.call, tasks, None, needs_process=lambda task: task is tasks[0])
        assert wait_for_fraction(caplog, 0.1).levelname == "DEBUG"
        report_second(0.5)
        record = wait_for_fraction(caplog, 0.4)
    assert record.levelname == "INFO"
    assert re.fullmatch(r"Backtesting A: 40%, about \d+ min \d\d s left", record.getMessage())


def test_show_progress_draws_bar_for_record_with_fraction(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    with terminal.show_progress():
        terminal.log.debug("Backtesting A: 50%", extra={"fraction": 0.5})
    assert re.search(r"(?<!━)━{10} +Backtesting A: 50%", capsys.readouterr().err)
