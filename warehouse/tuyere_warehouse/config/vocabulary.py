"""The parameter catalog, from vocabulary.csv."""

import csv
from importlib.resources import files
from typing import NamedTuple


class Parameter(NamedTuple):
    parameter: str
    unit: str
    theme: str
    combine: str
    """The aggregation of tags that share the parameter: `mean` or `sum`."""
    label: str
    description: str
    formula: str | None = None
    """The SQL of a plant's own formula."""


_rows = (files(__package__) / "vocabulary.csv").read_text(encoding="utf-8").splitlines()
PARAMETERS = {row["parameter"]: Parameter(**row) for row in csv.DictReader(_rows)}
"""The built-in parameters. `PlantSettings.catalog` also has the plant's own."""

type Catalog = dict[str, Parameter]
