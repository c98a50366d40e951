"""The alert conditions. To add one, write a function and list it at the end of this module.

A condition yields an evaluation for every key that it monitors; a firing key that no condition
yields is cleared. Each has hysteresis, so that a value at its limit does not flap.
"""

from datetime import UTC, datetime
from typing import Any

import duckdb

from tuyere.steps.alerts.context import HOUR, AlertContext, Evaluations
from tuyere.steps.alerts.drift import evaluate_drift, evaluate_stale_reference
from tuyere.steps.alerts.log import AlertEvaluation, AlertKey
from tuyere.steps.events.caps import GRADE_CAPS
from tuyere.steps.events.formatting import format_kind
from tuyere.steps.score.results import get_partition_name
from tuyere_ml.forecasting.probabilities import Limits
from tuyere_ml.scoring.grades import LEVELS, round_score
from tuyere_warehouse.config.loader import Plant

_CAUSE_COUNT = 3


def evaluate_grade(context: AlertContext) -> Evaluations:
    """Fire when the hour's grade is `[alerts] grade` or worse."""
    key = context.make_key("grade")
    threshold = LEVELS[context.plant.settings.alerts.grade]
    graded_hours = [hour for hour in _read_scores(context) if hour["grade"]]
    if not graded_hours or graded_hours[0]["hour_end"] != context.hour_end:
        yield key, AlertEvaluation(None, context.hour_end)
        return
    latest = graded_hours[0]
    time, score = context.format_time(), round_score(latest["score"])
    message = f"Grade {latest['grade']} (score {score:.2f}) in the hour to {time}."
    if LEVELS[latest["grade"]] > threshold:
        normal_hour_count = sum(LEVELS[hour["grade"]] > threshold for hour in graded_hours)
        yield key, context.evaluate_recovery(normal_hour_count, message)
        return
    partition = get_partition_name(context.furnace, context.hour_end)
    causes = context.read_result("score_causes", partition)
    main_causes = causes.filter(hour_end=context.hour_end).sort("rank").head(_CAUSE_COUNT)
    labels = [
        _get_label(context, name) + " (no reading)" * (value is None and name not in GRADE_CAPS)
        for name, value in main_causes["parameter", "value"].rows()
    ]
    yield key, context.make_evaluation(True, f"{message} Causes: {', '.join(labels)}.")


def evaluate_alarms(context: AlertContext) -> Evaluations:
    """Fire for each index beyond its alarm limit, even in an hour without a grade."""

    def parse_names(hour: dict[str, Any], column: str) -> list[str]:
        return hour[column].split(", ") if hour[column] else []

    hours = _read_scores(context)
    capping = parse_names(hours[0], "alarm") if hours else []
    # An event that caps the grade has an alert of its own.
    in_alarm = [name for name in capping if name not in GRADE_CAPS]
    firing = [key.subject for key in context.firing_keys if key[:2] == (context.furnace, "alarm")]
    for name in dict.fromkeys([*in_alarm, *firing]):
        if name in in_alarm:
            message = (
                f"{_get_label(context, name)} is in alarm in the hour to {context.format_time()}."
            )
            evaluation = context.make_evaluation(True, message)
        else:
            normal_hour_count = sum(
                name not in parse_names(hour, "alarm") + parse_names(hour, "missing")
                for hour in hours
            )
            message = f"{_get_label(context, name)} is out of alarm at {context.format_time()}."
            evaluation = context.evaluate_recovery(normal_hour_count, message)
        yield context.make_key("alarm", name), evaluation


def evaluate_forecasts(context: AlertContext) -> Evaluations:
    """Fire for each target whose probability of passing a limit reaches `alert_probability`."""
    months = {f"{context.window_start:%Y-%m}", f"{context.hour_end:%Y-%m}"}
    forecasts = context.read_result("forecast", *months)
    for name, target in context.plant.settings.targets.items():
        if target.min is None and target.max is None:
            continue
        target_forecasts = forecasts.filter(target=name) if forecasts.height else forecasts
        rows = context.select_window(target_forecasts, "issued_at")
        # Skip forecasts that were issued before the limit was set or changed.
        risks: list[dict[str, Any]] = [
            row | {"side": side, "probability": row[side.probability_column]}
            for row in rows
            for side in Limits(target.min, target.max).sides
            if side.limit is not None and row.get(side.limit_column) == side.limit
        ]
        warnings = [risk for risk in risks if risk["probability"] >= target.alert_probability]
        if current := [risk for risk in warnings if risk["issued_at"] == context.hour_end]:
            row = max(current, key=lambda risk: risk["probability"])
            side, probability = row["side"], row["probability"]
            catalog = context.plant.settings.catalog
            unit = catalog[name].unit if name in catalog else "1"
            suffix = "" if unit == "1" else f" {unit}"
            message = (
                f"{_get_label(context, name)} has a {probability:.0%} chance of being "
                f"{'above' if side.sign > 0 else 'below'} {side.limit:g}{suffix} at "
                f"{context.format_time(row['hour_end'])}. "
                f"The forecast is {row['forecast']:.4g}{suffix}."
            )
            evaluation = context.make_evaluation(True, message)
        else:
            normal_hour_count = 0 if warnings else len({risk["issued_at"] for risk in risks})
            label = _get_label(context, name)
            message = f"{label} is forecast within its limits at {context.format_time()}."
            evaluation = context.evaluate_recovery(normal_hour_count, message)
        yield context.make_key("forecast", name), evaluation


def evaluate_silent_feeds(context: AlertContext) -> Evaluations:
    """Fire for each feed that `ads_feed_health` marks silent, until it has caught up."""
    rows = context.connection.sql(
        "select feed, silent, epoch(last_sample_at), greatest(1, usual_gap_h) from ads_feed_health "
        "where furnace = ? and last_sample_at is not null order by feed",
        params=[context.furnace],
    ).fetchall()
    for feed, is_silent, epoch_seconds, usual_gap_h in rows:
        last_sample_at = datetime.fromtimestamp(epoch_seconds, UTC)
        if is_silent:
            message = f"Feed {feed} has nothing after {context.format_time(last_sample_at)}."
            evaluation = context.make_evaluation(True, message)
        else:
            lag = context.hour_end - last_sample_at - context.plant.settings.feeds[feed].delay
            is_firing = False if lag <= usual_gap_h * HOUR else None
            evaluation = context.make_evaluation(is_firing, f"Feed {feed} delivers again.")
        yield context.make_key("silent_feed", feed), evaluation


def evaluate_silent_furnace(context: AlertContext) -> Evaluations:
    """Fire when the last closed hour is older than `silent_after` by the wall clock."""
    max_age, now = context.plant.settings.alerts.silent_after, datetime.now(UTC)
    age = now - context.hour_end
    if age > max_age:
        message = f"{context.furnace}: No new hour since {context.format_time()}."
        evaluation = AlertEvaluation(True, context.hour_end + max_age, message)
    else:
        is_firing = False if age <= max_age - HOUR else None
        evaluation = AlertEvaluation(is_firing, now, f"{context.furnace}: Hours come again.")
    yield context.make_key("silent_furnace"), evaluation


def evaluate_rejected_files(plant: Plant, connection: duckdb.DuckDBPyConnection) -> Evaluations:
    """Fire once for each feed that has a rejected file."""
    reasons = dict(
        connection.sql(
            "select feed, min(file || ' was refused: ' || message) from ods_files "
            "where status = 'refused' group by feed"
        ).fetchall()
    )
    for name, feed in plant.settings.feeds.items():
        message = f"Feed {name}: {reasons.get(name, 'No file stands refused.')}"
        evaluation = AlertEvaluation(name in reasons, datetime.now(UTC), message)
        yield AlertKey(feed.furnace, "refused", name), evaluation


def _read_scores(context: AlertContext) -> list[dict[str, Any]]:
    window = context.window_start, context.hour_end
    partitions = (get_partition_name(context.furnace, timestamp) for timestamp in window)
    return context.select_window(context.read_result("score_hourly", *partitions), "hour_end")


def _get_label(context: AlertContext, name: str) -> str:
    catalog = context.plant.settings.catalog
    if name in catalog:
        return catalog[name].label
    return format_kind(name) if name in GRADE_CAPS else {"score": "The score"}.get(name, name)


HOURLY_CONDITIONS = (evaluate_grade, evaluate_alarms, evaluate_forecasts)
"""Conditions that depend only on data up to `context.hour_end`."""
LATEST_STATE_CONDITIONS = (evaluate_silent_feeds, evaluate_drift, evaluate_stale_reference)
"""Conditions on tables that hold only the current state."""
