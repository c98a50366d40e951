"""Deciding when a furnace gets a new score version."""

from collections.abc import Iterator

import duckdb
import polars as pl

from tuyere.steps.options import RunOptions
from tuyere.steps.score import reference, versions
from tuyere.steps.score.inputs import read_running_hours
from tuyere.steps.score.reference import ScoreFitError
from tuyere.steps.score.tables import describe_excluded_indexes
from tuyere.steps.score.versions import ScoreVersion
from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.config.score import ScoreRules


def apply_version_request(
    plant: Plant, db: duckdb.DuckDBPyConnection, options: RunOptions
) -> Iterator[str]:
    """Adopt or roll back if `options` request it, and yield the summary lines."""
    if options.score_version is not None:
        for furnace in reference.select_furnaces(plant, options.furnace):
            versions.activate_version(plant.paths, furnace, options.score_version)
            yield f"{furnace}: Score version {options.score_version} is live again."
    elif options.adopt_score:
        fitted = {}
        for furnace in reference.select_furnaces_to_refit(plant, options.furnace):
            rules = reference.get_validated_rules(plant, furnace)
            try:
                fitted[furnace] = reference.fit_version(
                    plant, read_running_hours(db, furnace), rules
                )
            except ScoreFitError as error:
                raise ScoreFitError(f"{furnace}: {error} Nothing was adopted.") from None
        for furnace, version in fitted.items():
            if version.is_equivalent_to(versions.load_live_version(plant.paths, furnace)):
                yield f"{furnace}: Nothing to adopt: the live score is the same."
            else:
                yield f"{furnace}: {_adopt_version(plant, furnace, version)}"


def fit_if_required(
    plant: Plant, furnace: str, hours: pl.DataFrame, rules: ScoreRules
) -> Iterator[str]:
    """Fit the first version, refit a restated one or upgrade, and yield the summary lines."""
    live = versions.load_live_version(plant.paths, furnace)
    try:
        if live is None:
            yield _adopt_version(plant, furnace, reference.fit_version(plant, hours, rules))
        elif restated := reference.find_restated_indexes(hours, live):
            yield (
                f"The reference hours now have other values of {', '.join(restated)}, "
                "so the score is fitted again with the same settings."
            )
            live_rules = live.rules
            if live.baseline is None and rules.baseline:
                live_rules = live_rules.model_copy(update={"baseline": rules.baseline})
            yield _adopt_version(plant, furnace, reference.fit_version(plant, hours, live_rules))
        elif _needs_upgrade(plant, furnace, live, rules):
            fitted = reference.fit_version(plant, hours, live.rules)
            fitted = fitted.model_copy(update={"upgraded_from": live.number})
            yield _adopt_version(plant, furnace, fitted)
            yield f"The baseline is rolling from now on. Earlier hours keep version {live.number}."
    except ScoreFitError as error:
        yield str(error)


def _needs_upgrade(plant: Plant, furnace: str, live: ScoreVersion, rules: ScoreRules) -> bool:
    """Whether every version predates the rolling baseline, and no setting asks for a fixed one."""
    return (
        live.baseline is None
        and rules.get_baseline() == live.rules.get_baseline() == "rolling"
        and not any(version.baseline for version in versions.load_versions(plant.paths, furnace))
    )


def _adopt_version(plant: Plant, furnace: str, fitted: ScoreVersion) -> str:
    version = versions.adopt_version(plant.paths, furnace, fitted)
    excluded = describe_excluded_indexes(version)
    return (
        f"Score version {version.number} is live, with {len(version.model.indexes)} indexes "
        f"fitted on {version.reference_hours:,} running hours and a {version.baseline} baseline."
        + (f" Left out: {excluded}." if excluded else "")
        + " `tuyere score versions` lists the tags that would add indexes."
    )
