"""Validating a furnace's score settings, and fitting a version on its reference period."""

from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tuyere.steps.score.versions import ScoreVersion, load_live_version
from tuyere_ml.scoring import RuleError, fit_score
from tuyere_ml.scoring.ahp import compute_priority_sets
from tuyere_ml.scoring.alarms import WATCHED_PARAMETERS
from tuyere_ml.scoring.indexes import IndexRule, build_index_rules
from tuyere_ml.scoring.model import extract_readings
from tuyere_warehouse.config.base import normalize_name, suggest_name
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.score import ScoreRules
from tuyere_warehouse.errors import UsageError

DEFAULT_REFERENCE_DAYS = 30
MIN_REFERENCE_DAYS = 7


class ScoreFitError(UsageError):
    """The hours so far cannot support a score."""


def select_furnaces(plant: Plant, furnace: str | None) -> list[str]:
    """Return `[furnace]`, or every furnace if it is None."""
    furnaces = list(plant.settings.furnaces)
    if furnace and furnace not in furnaces:
        raise UsageError(f"There is no furnace {furnace}. Name one of {', '.join(furnaces)}.")
    return [furnace] if furnace else furnaces


def select_furnaces_to_refit(plant: Plant, furnace: str | None) -> list[str]:
    """Skip furnaces with no version yet, unless none has one, so that they block no other."""
    furnaces = select_furnaces(plant, furnace)
    return [name for name in furnaces if load_live_version(plant.paths, name)] or furnaces


def get_validated_rules(plant: Plant, furnace: str) -> ScoreRules:
    """Return the furnace's rules in plant.toml, with alarmed tags named as in the warehouse."""
    rules = plant.settings.score.get_furnace_rules(furnace)
    try:
        compute_priority_sets(rules.judgements, get_index_rules(rules))
        _validate_alarm_limits(plant, rules)
        alarms = {_resolve_alarm_name(plant, name): alarm for name, alarm in rules.alarms.items()}
    except RuleError as error:
        path = plant.paths.root / "plant.toml"
        raise UsageError(f"{path}: the score of {furnace}: {error}") from None
    return rules.model_copy(update={"alarms": alarms})


def get_index_rules(rules: ScoreRules) -> dict[str, IndexRule]:
    return build_index_rules(_get_index_overrides(rules), rules.method)


def fit_version(plant: Plant, hours: pl.DataFrame, rules: ScoreRules) -> ScoreVersion:
    """Fit an unnumbered version on the part of the running `hours` that `rules` select."""
    reference = _select_reference_hours(hours, rules, ZoneInfo(plant.settings.timezone))
    baseline, overrides = rules.get_baseline(), _get_index_overrides(rules)
    try:
        model = fit_score(
            reference, rules.method, overrides, rules.judgements, rules.min_coverage, baseline
        )
    except RuleError as error:
        raise ScoreFitError(f"The score cannot be fitted: {error}") from None
    quartiles = np.nanquantile(extract_readings(reference, model.names), [0.25, 0.75], axis=0)
    return ScoreVersion(
        number=0,
        rules=rules.model_copy(update={"alarms": {}}),
        baseline=baseline,
        reference_from=reference["hour_end"][0],
        reference_to=reference["hour_end"][-1],
        reference_hours=len(reference),
        model=model,
        quartiles=dict(zip(model.names, map(tuple, quartiles.T), strict=True)),
    )


def filter_reference_period(hours: pl.DataFrame, version: ScoreVersion) -> pl.DataFrame:
    return hours.filter(pl.col("hour_end").is_between(version.reference_from, version.reference_to))


def find_restated_indexes(hours: pl.DataFrame, version: ScoreVersion) -> list[str]:
    """Return the indexes whose reference hours changed since the fit, as by a unit correction.

    A median leaves its quartiles only if at least a quarter of the hours have changed.
    """
    reference = filter_reference_period(hours, version)
    return [
        name
        for name, (low, high) in version.quartiles.items()
        if name in reference.columns
        for median in reference.select(pl.median(name)).to_series().drop_nulls()
        if not np.isclose(median, np.clip(median, low, high))
    ]


def _get_index_overrides(rules: ScoreRules) -> dict[str, dict[str, Any]]:
    return {name: index.model_dump(exclude_none=True) for name, index in rules.indexes.items()}


def _validate_alarm_limits(plant: Plant, rules: ScoreRules) -> None:
    for name, alarm in rules.alarms.items():
        has_limit = alarm.model_fields_set & {"above", "below", "rise", "fall"}
        if (
            name in plant.settings.catalog
            and name not in WATCHED_PARAMETERS
            and alarm.use
            and not has_limit
        ):
            raise RuleError(
                f"alarms.{name}: it has no default, so give `above`, `below`, `rise` or `fall`."
            )


def _resolve_alarm_name(plant: Plant, name: str) -> str:
    if name in plant.settings.catalog:
        return name
    tags = [tag.get_name(plant.settings.feeds[tag.feed]) for tag in plant.tags]
    for tag in tags:
        if normalize_name(tag) == normalize_name(name):
            return tag
    raise RuleError(
        f"alarms.{name}: it is neither a parameter nor a column in tags.csv."
        f"{suggest_name(name, [*plant.settings.catalog, *tags])}"
    )


def _select_reference_hours(hours: pl.DataFrame, rules: ScoreRules, zone: ZoneInfo) -> pl.DataFrame:
    def to_utc_midnight(day: date) -> datetime:
        return datetime.combine(day, time(), zone).astimezone(UTC)

    names = [name for name, rule in get_index_rules(rules).items() if rule.use]
    usable = hours.filter(np.isfinite(extract_readings(hours, names)).any(axis=1))
    if usable.is_empty() and not hours.is_empty():
        raise ScoreFitError(
            "No score, because no index has a value. In tags.csv, give columns a parameter "
            "such as blast_volume, and a unit that does not end in ?."
        )
    if rules.reference_start:
        usable = usable.filter(pl.col("hour_end") > to_utc_midnight(rules.reference_start))
    if rules.reference_end is None:
        required_days, period = DEFAULT_REFERENCE_DAYS, usable.head(DEFAULT_REFERENCE_DAYS * 24)
        remedy = "It is fitted as soon as there are enough."
    else:
        end = to_utc_midnight(rules.reference_end)
        if hours.is_empty() or hours["hour_end"][-1] < end:
            raise ScoreFitError(
                f"No score yet: it is fitted once the running hours reach reference_end, "
                f"{rules.reference_end}. So far there are {_format_day_count(usable)} running days."
            )
        required_days, period = MIN_REFERENCE_DAYS, usable.filter(pl.col("hour_end") <= end)
        remedy = f"Move reference_end ({rules.reference_end}) later, or load older files."
    if len(period) < required_days * 24:
        raise ScoreFitError(
            f"Too little history to fit the score: it has {_format_day_count(period)} running "
            f"days and needs {required_days}. {remedy}"
        )
    return period


def _format_day_count(hours: pl.DataFrame) -> str:
    """Round down to one decimal, so that 719 hours do not read as 30 days."""
    return f"{len(hours) * 10 // 24 / 10:g}"
