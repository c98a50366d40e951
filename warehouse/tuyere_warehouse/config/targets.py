"""`[targets.NAME]`: what to forecast."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from tuyere_warehouse.config.base import Bounded, Names, ensure_list

MAX_HORIZON_H = 8
"""The time that a change of coke takes to act."""


class Target(Bounded):
    """`min` and `max` are the plant's specification limits, for the page and the alerts."""

    tolerance: Annotated[
        tuple[PositiveFloat, ...], BeforeValidator(ensure_list), Field(min_length=1)
    ]
    horizons: Annotated[
        tuple[Annotated[int, Field(ge=1, le=MAX_HORIZON_H, strict=True)], ...],
        BeforeValidator(ensure_list),
        AfterValidator(lambda horizons: tuple(sorted(set(horizons)))),
        Field(min_length=1),
    ] = (1, 2, 3, 4)
    alert_probability: float = Field(default=0.3, gt=0, lt=1)
    """The probability of passing `min` or `max`, at any horizon, that raises an alert."""
    keep: Names = ()
    """Parameters, tags or groups that must be inputs. Those in `drop` must not."""
    drop: Names = ()
