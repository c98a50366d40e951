"""`[score]`: how the score is fitted."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from tuyere_warehouse.config.base import ParameterName, Section
from tuyere_warehouse.config.ranges import is_in_another_unit
from tuyere_warehouse.config.vocabulary import PARAMETERS


class Index(Section):
    """Overrides for one index. Naming any other parameter adds it as an index."""

    use: bool = True
    direction: Literal["higher", "lower", "band"] | None = None
    target: float | tuple[float, float] | None = None
    """Where full marks begin, in the parameter's unit."""
    limits: float | tuple[float, float] | None = None
    """Where the mark reaches zero."""
    weight: float | None = Field(default=None, gt=0, lt=1)
    """The index's share of the combined weight."""
    group: str | None = None


class Alarm(Section):
    """Limits on a parameter or a tag. `above` and `below` replace the default limits."""

    above: float | None = None
    below: float | None = None
    rise: PositiveFloat | None = None
    fall: PositiveFloat | None = None
    """The largest change allowed over `within_hours`."""
    within_hours: int = Field(default=1, ge=1, le=168)
    grade: Literal["A", "B+", "B", "C", "D"] = "C"
    """The best grade that an hour in alarm can have."""
    use: bool = True

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give `above`, `below`, `rise`, `fall`, `grade` or `use = false`")
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise ValueError("`below` must be less than `above`, or the alarm would always stand")
        return self


class ScoreRules(Section):
    """The score settings of one furnace."""

    reference_start: date | None = None
    reference_end: date | None = None
    method: Literal["default", "paper"] = "default"
    baseline: Literal["rolling", "fixed"] | None = None
    min_coverage: float = Field(default=0.7, gt=0, le=1)
    indexes: dict[ParameterName, Index] = Field(default_factory=dict)
    alarms: dict[str, Alarm] = Field(default_factory=dict)
    """By parameter, or by the column name of a tag."""
    judgements: dict[str, dict[str, PositiveFloat]] = Field(default_factory=dict)
    """`a.b = 3` says that a is three times as important as b."""

    def get_baseline(self) -> Literal["rolling", "fixed"]:
        """Return `baseline`, or its default for the other settings."""
        is_fixed = self.reference_end is not None or self.method == "paper"
        return self.baseline or ("fixed" if is_fixed else "rolling")

    @field_validator("indexes", "alarms")
    @classmethod
    def _reject_operator_grade(cls, rules: dict[str, Any]) -> dict[str, Any]:
        if "operator_grade" in rules:
            raise ValueError("operator_grade tests the score, so it cannot be part of it")
        return rules

    @field_validator("indexes", "alarms")
    @classmethod
    def _check_units(cls, rules: dict[str, Any]) -> dict[str, Any]:
        for name, rule in rules.items():
            bounds = (rule.above, rule.below) if isinstance(rule, Alarm) else rule.target
            for bound in bounds if isinstance(bounds, tuple) else [bounds]:
                if bound and is_in_another_unit(name, bound):
                    raise ValueError(
                        f"no furnace has a {name} near {bound:g} {PARAMETERS[name].unit}. "
                        "Write it in that unit, whatever the file's."
                    )
        return rules

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        start, end = self.reference_start, self.reference_end
        if start and end and start >= end:
            raise ValueError("reference_start must come before reference_end")
        if self.method == "paper" and self.baseline == "rolling":
            raise ValueError('method = "paper" needs baseline = "fixed"')
        return self


class Score(ScoreRules):
    furnaces: dict[str, ScoreRules] = Field(default_factory=dict)
    """Overrides by furnace."""

    def get_furnace_rules(self, furnace: str) -> ScoreRules:
        """The plant's rules, with the furnace's overrides merged in recursively."""
        plant_settings = self.model_dump(exclude_unset=True, exclude={"furnaces"})
        furnace_settings = self.furnaces.get(furnace, ScoreRules()).model_dump(exclude_unset=True)
        return ScoreRules.model_validate(_merge_settings(plant_settings, furnace_settings))


def _merge_settings(base: Any, overrides: Any) -> Any:
    if isinstance(base, dict) and isinstance(overrides, dict):
        return base | {
            key: _merge_settings(base.get(key), value) for key, value in overrides.items()
        }
    return overrides
