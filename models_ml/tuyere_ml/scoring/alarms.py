"""Alarms: configured and default limits on single signals, evaluated to grade caps."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tuyere_ml.scoring import critical_limits as defaults
from tuyere_ml.scoring.caps import ROW_CAP_SCHEMA
from tuyere_ml.scoring.imputation import HOLD_HOURS
from tuyere_ml.scoring.scaling import HIGH, LOW

BASELINE_DAYS = 28
"""A default limit follows the median of the daily medians of this many earlier days."""
_MIN_BASELINE_DAYS = 3
_TEMPERATURE, _SILICON = "hot_metal_temperature", "hot_metal_si"
WATCHED_PARAMETERS = [*defaults.CRITICAL_LIMITS, _SILICON]


class Alarm(NamedTuple):
    """One entry of `[score.alarms]`."""

    above: float | None = None
    below: float | None = None
    rise: float | None = None
    fall: float | None = None
    within_hours: int = 1
    grade: str = "C"
    use: bool = True

    def get_limit(self, sign: int) -> float | None:
        return self.above if sign == HIGH else self.below


class Signal(NamedTuple):
    """The hourly values of a parameter, or of one tag."""

    parameter: str | None
    tag: str | None
    values: np.ndarray
    is_latching: bool = True
    """Whether an alarm persists while the signal has no value."""
    fallback_baseline: float = np.nan
    """The baseline until the signal has enough history."""


class Timeline(NamedTuple):
    """Arrays of shape (n_hours,), in time order."""

    hours: np.ndarray
    """The time, in hours since any origin."""
    days: np.ndarray
    """The result of `get_day_numbers`."""
    is_running: np.ndarray


class _Check(NamedTuple):
    """A signal is in alarm where `values` lies beyond `limits` on side `sign`."""

    signal: Signal
    alarm: Alarm
    sign: int
    values: np.ndarray
    limits: np.ndarray
    detail: str | None = None


def evaluate_alarms(
    signals: Sequence[Signal],
    timeline: Timeline,
    settings: Mapping[str, Mapping[str, Any]],
    use_defaults: bool,
) -> pl.DataFrame:
    """Return the caps of every alarm, with `ROW_CAP_SCHEMA`.

    `settings` maps a parameter or a tag to `Alarm` fields. A tag's fields override those of its
    parameter. Of several tags in alarm on one parameter, the furthest beyond its limit is first.
    """
    baselines = _compute_signal_baselines(signals, timeline)
    checks: list[_Check] = []
    unmeasured = []
    for signal, baseline in zip(signals, baselines, strict=True):
        parameter_settings = settings.get(signal.parameter or "", {})
        alarm = Alarm(**{**parameter_settings, **settings.get(signal.tag or "", {})})
        if not alarm.use:
            continue
        critical_limits = defaults.CRITICAL_LIMITS.get(signal.parameter or "", {})
        checks += _check_levels(signal, alarm, critical_limits if use_defaults else {}, baseline)
        checks += _check_rates(signal, alarm, timeline.hours)
        if (name := signal.tag or signal.parameter) in settings:
            rows = np.flatnonzero(np.isnan(signal.values))
            unmeasured.append(pl.DataFrame({"row": rows}).with_columns(parameter=pl.lit(name)))
    if use_defaults:
        checks += _check_heat(signals, baselines, settings)
    ranks = {name: rank for rank, name in enumerate(WATCHED_PARAMETERS)}
    caps = [frame for check in checks if not (frame := _build_caps(check)).is_empty()]
    empty = ROW_CAP_SCHEMA.to_frame().with_columns(excess=pl.lit(0.0))
    return (
        pl.concat([empty, *caps, *unmeasured], how="diagonal_relaxed")
        .sort(
            pl.col("parameter").replace_strict(ranks, default=len(ranks)),
            "parameter",
            pl.col("tag").is_null(),
            -pl.col("excess"),
            "tag",
        )
        .drop("excess")
        .cast(ROW_CAP_SCHEMA)
    )


def _compute_signal_baselines(signals: Sequence[Signal], timeline: Timeline) -> list[np.ndarray]:
    """Return each signal's baseline in each hour, from the running hours of earlier days."""
    if not signals or not len(timeline.days):
        return [signal.values for signal in signals]
    values = np.array([signal.values for signal in signals])
    values[:, ~timeline.is_running] = np.nan
    daily = (
        pl.DataFrame(values, orient="col", nan_to_null=True)
        .group_by(pl.Series("day", timeline.days), maintain_order=True)
        .median()
        .drop("day")
        .select(pl.all().shift().rolling_median(BASELINE_DAYS, min_samples=_MIN_BASELINE_DAYS))
    )
    return [
        np.nan_to_num(column.to_numpy(), nan=signal.fallback_baseline)[timeline.days]
        for column, signal in zip(daily, signals, strict=True)
    ]


def _check_levels(
    signal: Signal,
    alarm: Alarm,
    critical_limits: Mapping[int, defaults.CriticalLimit],
    baselines: np.ndarray,
) -> Iterator[_Check]:
    """A configured limit latches until a value clears it; a default one for `HOLD_HOURS`."""
    for sign in (LOW, HIGH):
        if (limit := alarm.get_limit(sign)) is not None:
            limits = np.full(len(baselines), float(limit))
            yield _Check(signal, alarm, sign, _fill_forward(signal, None), limits)
        elif sign in critical_limits:
            limits = critical_limits[sign].compute_limits(baselines, sign)
            yield _Check(signal, alarm, sign, _fill_forward(signal, HOLD_HOURS), limits)


def _check_rates(signal: Signal, alarm: Alarm, hours: np.ndarray) -> Iterator[_Check]:
    for sign, max_change, noun in ((HIGH, alarm.rise, "rise"), (LOW, alarm.fall, "fall")):
        if max_change is not None:
            start_hours = hours - alarm.within_hours
            start_rows = np.searchsorted(hours, start_hours)
            start_values = np.where(
                start_rows < np.arange(len(hours)), signal.values[start_rows], np.nan
            )
            detail = f"{noun} of over {max_change:g} within {alarm.within_hours} h"
            yield _Check(
                signal, alarm, sign, signal.values, start_values + sign * max_change, detail
            )


def _check_heat(
    signals: Sequence[Signal],
    baselines: Sequence[np.ndarray],
    settings: Mapping[str, Mapping[str, Any]],
) -> Iterator[_Check]:
    """Detect a cold or hot hearth from the hot metal's temperature and silicon together."""
    by_parameter = {
        s.parameter: (s, b) for s, b in zip(signals, baselines, strict=True) if not s.tag
    }
    if _SILICON not in by_parameter:
        return
    silicon, silicon_baseline = by_parameter[_SILICON]
    no_values = np.full(len(silicon_baseline), np.nan)
    temperature, temperature_baseline = by_parameter.get(
        _TEMPERATURE, (Signal(_TEMPERATURE, None, no_values), no_values)
    )
    mean_silicon, mean_temperature = (
        pl.Series(_fill_forward(signal, HOLD_HOURS), nan_to_null=True)
        .rolling_mean(defaults.HEAT_WINDOW_HOURS, min_samples=1)
        .round(9)
        .to_numpy()
        for signal in (silicon, temperature)
    )
    for sign, state in ((LOW, "cold"), (HIGH, "hot")):
        joint_limits = np.where(
            sign * (mean_silicon - defaults.HEAT_SILICON_FACTORS[sign] * silicon_baseline) > 0,
            temperature_baseline + sign * defaults.HEAT_TEMPERATURE_OFFSET,
            np.nan,
        )
        silicon_limits = np.where(
            np.isnan(mean_temperature),
            defaults.SILICON_ONLY_FACTORS[sign] * silicon_baseline,
            np.nan,
        )
        detail = f"{state} hearth, {defaults.HEAT_WINDOW_HOURS}-hour mean"
        for signal, means, limits in (
            (temperature, mean_temperature, joint_limits),
            (silicon, mean_silicon, silicon_limits),
        ):
            alarm = Alarm(**settings.get(signal.parameter or "", {}))
            if alarm.use and alarm.get_limit(sign) is None:
                yield _Check(signal, alarm, sign, means, limits, detail)


def _fill_forward(signal: Signal, max_rows: int | None) -> np.ndarray:
    if not signal.is_latching:
        return signal.values
    return pl.Series(signal.values, nan_to_null=True).forward_fill(max_rows).to_numpy()


def _build_caps(check: _Check) -> pl.DataFrame:
    signal, excess = check.signal, check.sign * (check.values - check.limits)
    rows = np.flatnonzero(excess > 0)
    if not len(rows):
        return pl.DataFrame()
    values = np.where(np.isnan(signal.values), np.nan, check.values)
    columns = {"value": values[rows], "alarm_limit": check.limits[rows], "excess": excess[rows]}
    return pl.DataFrame({"row": rows, **columns}, nan_to_null=True).with_columns(
        parameter=pl.lit(signal.parameter or signal.tag),
        grade=pl.lit(check.alarm.grade),
        tag=pl.lit(signal.tag, pl.String),
        detail=pl.lit(check.detail, pl.String),
    )
