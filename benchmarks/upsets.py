"""How soon the score sees a simulated upset: `python -m benchmarks.upsets`.

A control plant has the same noise and no upsets. An index counts as affected once it differs from
the control by one standard deviation of normal running, and the upset as visible at three.
"""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl

from benchmarks.timing import measure_run
from tuyere.simulator import Scenario, simulate, write_plant
from tuyere.simulator.events import KINDS
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage import published

SCENARIO = Scenario(days=130, furnaces=3, seed=11)
HOUR = timedelta(hours=1)
SIGMA_PER_MAD = 1.4826
CAUSES_QUERY = """
    select furnace, hour_end, parameter, value, rank, hours.change_1h
    from ads_score_causes inner join ads_score_hourly as hours using (furnace, hour_end)
"""


def read_causes(root: Path) -> pl.DataFrame:
    measure_run(write_plant(SCENARIO, root, targets=[]))
    with published.connect_warehouse(PlantPaths(root)) as db:
        return (
            db.sql(CAUSES_QUERY).pl().with_columns(pl.col("hour_end").dt.convert_time_zone("UTC"))
        )


def main() -> None:
    with TemporaryDirectory() as directory:
        causes = read_causes(Path(directory, "upset"))
        no_effects = {name: kind._replace(effects={}, response={}) for name, kind in KINDS.items()}
        with patch.dict(KINDS, no_effects):
            control = read_causes(Path(directory, "control"))
    value = pl.col("value")
    sigma = (value - value.median()).abs().median() * SIGMA_PER_MAD
    causes = causes.join(
        control.with_columns(sigma=sigma.over("furnace", "parameter")),
        on=["furnace", "hour_end", "parameter"],
        suffix="_control",
    ).with_columns(z_score=(value - pl.col("value_control")).abs() / pl.col("sigma"))
    rows = []
    for furnace in SCENARIO.names:
        for upset in simulate(SCENARIO, furnace).upsets:
            is_during = pl.col("hour_end").is_between(upset.start, upset.end, "right")
            upset_causes = causes.filter(is_during, furnace=furnace)
            visible_hour = upset_causes.filter(pl.col("z_score") > 3)["hour_end"].min()
            for stage, hour_end in {"first": upset.start + HOUR, "visible": visible_hour}.items():
                cause = upset_causes.filter(hour_end=hour_end, rank=1).row(0, named=True)
                rows.append((stage, upset.kind, cause["change_1h"] < 0, cause["z_score"] > 1))
    table = pl.DataFrame(rows, ["stage", "kind", "score_fell", "cause_affected"], orient="row")
    counts = pl.len(), pl.sum("score_fell", "cause_affected")
    print(table.group_by("stage", "kind").agg(*counts).sort("stage", "kind"))


if __name__ == "__main__":
    main()
