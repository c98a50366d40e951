"""The top level of `plant.toml`."""

import re
from datetime import time
from functools import cached_property
from typing import Literal, Self

from pydantic import (
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tuyere_warehouse.config.balance import BalanceSettings
from tuyere_warehouse.config.base import Names, Section, Zone, validate_parameter_name
from tuyere_warehouse.config.events import EventSections
from tuyere_warehouse.config.export import ExportSettings
from tuyere_warehouse.config.feeds import Feed
from tuyere_warehouse.config.operation import AlertSettings, ServeSettings
from tuyere_warehouse.config.parameters import PlantParameter, build_catalog
from tuyere_warehouse.config.score import Score
from tuyere_warehouse.config.targets import Target
from tuyere_warehouse.config.vocabulary import Parameter


class Furnace(Section):
    label: str | None = None
    aliases: Names = ()
    """Other spellings of the furnace in a feed's `furnace_column`."""
    hearth_diameter_m: float | None = Field(default=None, gt=0, lt=25)
    working_volume_m3: float | None = Field(default=None, gt=0, lt=10_000)
    tuyeres: PositiveInt | None = None
    tuyere_diameter_m: float | None = Field(default=None, gt=0, lt=1)
    pressures: Literal["gauge", "absolute"] = "gauge"
    blast_includes_oxygen: bool = False
    iron_yield: float = Field(default=0.99, gt=0, le=1)
    metal_fe: float = Field(default=0.945, gt=0, le=1)
    copper_circuits: Names = ()
    balance: BalanceSettings = Field(default=BalanceSettings(), exclude=True)
    """Overrides of `[balance]`. Excluded from dumps, so that an edit rebuilds no history."""


class Cleaning(Section):
    method: Literal["default", "paper"] = "default"


class PlantSettings(Section):
    timezone: Zone
    name: str | None = None
    simulated: bool = False
    shifts: dict[str, time] = Field(
        default={"Night": time(0), "Day": time(8), "Evening": time(16)}, min_length=1
    )
    furnaces: dict[str, Furnace] = Field(min_length=1)
    feeds: dict[str, Feed] = Field(min_length=1)
    cleaning: Cleaning = Cleaning()
    score: Score = Score()
    targets: dict[str, Target] = Field(default_factory=dict)
    events: EventSections = Field(default_factory=dict)
    alerts: AlertSettings = AlertSettings()
    serve: ServeSettings = ServeSettings()
    balance: BalanceSettings = BalanceSettings()
    parameters: dict[str, PlantParameter] = Field(default_factory=dict)
    export: ExportSettings | None = None

    @cached_property
    def catalog(self) -> dict[str, Parameter]:
        """The built-in parameters and the plant's own."""
        return build_catalog(self.parameters)

    @model_validator(mode="after")
    def _validate_catalog(self) -> Self:
        self.catalog  # noqa: B018 (raises for an invalid name or formula)
        return self

    @field_validator("shifts", mode="before")
    @classmethod
    def _pad_shift_hours(cls, shifts: object) -> object:
        if not isinstance(shifts, dict):
            return shifts
        return {name: re.sub(r"^(?=\d:)", "0", str(start)) for name, start in shifts.items()}

    @field_validator("shifts")
    @classmethod
    def _validate_shift_hours(cls, shifts: dict[str, time]) -> dict[str, time]:
        if len({start.hour for start in shifts.values()}) < len(shifts):
            raise ValueError("two shifts start in the same hour")
        return shifts

    @field_validator("furnaces", "feeds")
    @classmethod
    def _validate_section_names(cls, sections: dict[str, Section]) -> dict[str, Section]:
        for name in sections:
            if not name.strip() or re.search(r"[\x00-\x1f]", name):
                raise ValueError(f"{name!r} cannot be a name")
        return sections

    @field_validator("targets")
    @classmethod
    def _validate_target_names(
        cls, targets: dict[str, Target], info: ValidationInfo
    ) -> dict[str, Target]:
        for name in targets.keys() - {"score"}:
            validate_parameter_name(name, info)
        return targets

    @model_validator(mode="after")
    def _validate_furnace_references(self) -> Self:
        for name, feed in self.feeds.items():
            if feed.furnace and feed.furnace not in self.furnaces:
                raise ValueError(
                    f"feeds.{name}.furnace: there is no [furnaces.{feed.furnace}]. "
                    f"Add it, or name one of {', '.join(self.furnaces)}"
                )
        for name in self.score.furnaces:
            if name not in self.furnaces:
                raise ValueError(f"score.furnaces.{name}: there is no [furnaces.{name}]")
            try:
                self.score.get_furnace_rules(name)
            except ValidationError as error:
                cause = error.errors()[0]["ctx"]["error"]
                raise ValueError(f"score.furnaces.{name} with [score]: {cause}") from None
        return self
