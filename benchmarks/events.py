"""Measure event detection on plants that have been run: `python -m benchmarks.events PLANT...`.

For each furnace this prints the rate of each kind. Where the data allows, it also prints the
overlap of `cold_hearth` with cold metal, and, for a plant with a `labels.csv` (`furnace, label,
started_at, ended_at` in plant time), the events of each labelled segment beside a PCA monitor.
`--plots DIR` draws a seeded sample of twenty critical events.
"""

import argparse
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from tuyere.steps.events.inputs import FurnaceReader
from tuyere_warehouse.config.loader import Plant, load_plant
from tuyere_warehouse.storage import build, results

HOUR = timedelta(hours=1)
ROUTINE_KINDS = ["wind_cut", "stoppage", "instrument_fault"]
FAST_KINDS = ["hanging", "slip", "channelling"]
COLD_TEMPERATURE, COLD_SI = 1475, 0.25
TRAINING_MINUTES, MIN_TRAINING_MINUTES = 72 * 60, 6 * 60
PCA_PARAMETERS = [
    "blast_volume",
    "hot_blast_pressure",
    "top_pressure",
    "pressure_drop",
    "top_temperature",
]
PLOT_PARAMETERS = {
    "cold_hearth": ["hot_metal_temperature", "hot_metal_si", "hot_metal_s"],
    "hot_hearth": ["hot_metal_temperature", "hot_metal_si", "hot_metal_s"],
    "water_leak": ["top_gas_h2", "coal_injection", "blast_volume"],
    "channelling": ["top_temperature", "top_pressure", "blast_volume"],
}
DEFAULT_PLOT_PARAMETERS = ["hot_blast_pressure", "top_pressure", "blast_volume"]


def print_rates(reader: FurnaceReader, events: pl.DataFrame) -> None:
    query = "select count(distinct hour_end) / 168 from dwd_known_hourly where furnace = ?"
    weeks = reader.connection.sql(query, params=[reader.furnace]).pl().item()
    is_critical = pl.col("severity") == "critical"
    counts = events.group_by("kind").agg(pl.len(), is_critical.sum()).sort("kind")
    critical_count = events.filter(is_critical, ~pl.col("kind").is_in(ROUTINE_KINDS)).height
    print(f"{weeks:.1f} running weeks; events (critical):")
    print(*(f"  {kind} {count} ({critical})" for kind, count, critical in counts.rows()), sep="\n")
    print(f"Critical, without {', '.join(ROUTINE_KINDS)}: {critical_count / weeks:.2f} a week")


def print_cold_overlap(reader: FurnaceReader, events: pl.DataFrame) -> None:
    """A cold period is a run of hours whose 3-hour means are both under their limits."""
    hours = reader.connection.sql(
        """
        with means as (
            select hour_end, avg(hot_metal_temperature) over recent < ?
                and avg(hot_metal_si) over recent < ? as is_cold
            from pds_parameter_hourly where furnace = ?
            window recent as (order by hour_end range interval 2 hours preceding)
        )
        select hour_end from means where is_cold order by 1
        """,
        params=[COLD_TEMPERATURE, COLD_SI, reader.furnace],
    ).pl()
    periods = hours.group_by(
        (pl.col("hour_end").diff() != HOUR).fill_null(True).cum_sum().alias("id")
    ).agg(start=pl.min("hour_end") - HOUR, end=pl.max("hour_end"))
    for severities in (["warning", "critical"], ["critical"]) if periods.height else ():
        cold = events.filter(pl.col("severity").is_in(severities), kind="cold_hearth")
        hits = sum(
            select_overlapping(cold, *span).height > 0 for span in periods["start", "end"].rows()
        )
        print(f"cold_hearth {severities} overlaps {hits} of {periods.height} cold periods")


def select_overlapping(events: pl.DataFrame, start, end) -> pl.DataFrame:
    return events.filter(pl.col("started_at") <= end, (pl.col("ended_at") >= start).fill_null(True))


def read_minutes(reader: FurnaceReader) -> pd.DataFrame:
    """Return the minutes of PCA_PARAMETERS, with (parameter, tag) columns."""
    first_at, until = reader.read_time_range()
    samples = reader.read_window(first_at, until).samples.join(reader.tags, on="tag_id")
    samples = samples.filter(pl.col("parameter").is_in(PCA_PARAMETERS)).to_pandas()
    return samples.pivot(index="sampled_at", columns=["parameter", "tag"], values="value").dropna()


def find_clear_signs(minutes: pd.DataFrame) -> dict[str, pd.Series]:
    """Mark the first clear sign of each kind, independently of the detector and with no delay.

    Against the previous 72 hours of data: resistance 20% up with the pressure drop 5% up, or the
    mean top temperature 5 interquartile ranges up.
    """
    means = minutes.T.groupby("parameter").mean().T
    blast, top = means["hot_blast_pressure"] + 101.325, means["top_pressure"] + 101.325
    means["resistance"] = (blast**2 - top**2) / means["blast_volume"] ** 1.7
    earlier = means.shift().rolling(TRAINING_MINUTES, MIN_TRAINING_MINUTES)
    ratio = means / earlier.median()
    ranges = (means - earlier.median()) / (earlier.quantile(0.75) - earlier.quantile(0.25))
    return {
        "hanging": (ratio["resistance"] >= 1.2) & (ratio["pressure_drop"] >= 1.05),
        "channelling": ranges["top_temperature"] >= 5,
    }


def run_pca_monitor(minutes: pd.DataFrame, quantile: float) -> pd.Series:
    """Alarm when T2 or SPE exceeds its training `quantile` for 3 minutes. Refit every hour."""
    values, is_beyond = minutes.to_numpy(), np.zeros(len(minutes), bool)
    for start in range(MIN_TRAINING_MINUTES, len(values), 60):
        window = values[max(0, start - TRAINING_MINUTES) : start + 60]
        training_count = min(start, TRAINING_MINUTES)
        scaled = StandardScaler().fit(window[:training_count]).transform(window)
        pca = PCA(0.9).fit(scaled[:training_count])
        scores = pca.transform(scaled)
        t2 = (scores**2 / pca.explained_variance_).sum(axis=1)
        spe = ((scaled - pca.inverse_transform(scores)) ** 2).sum(axis=1)
        for statistic in (t2, spe):
            limit = np.quantile(statistic[:training_count], quantile)
            is_beyond[start : start + 60] |= statistic[training_count:] > limit
    return pd.Series(is_beyond, minutes.index).rolling(3).min() > 0


def print_labelled_segments(plant: Plant, reader: FurnaceReader, events: pl.DataFrame) -> None:
    labels = pl.read_csv(plant.paths.root / "labels.csv", try_parse_dates=True)
    to_utc = (
        pl.selectors.datetime()
        .dt.replace_time_zone(plant.settings.timezone)
        .dt.convert_time_zone("UTC")
    )
    labels = labels.filter(furnace=reader.furnace).with_columns(to_utc)
    minutes = read_minutes(reader)
    signs = find_clear_signs(minutes)
    monitors = {quantile: run_pca_monitor(minutes, quantile) for quantile in (0.99, 0.999)}
    for label, start, end in labels["label", "started_at", "ended_at"].rows():
        fast = events.filter(
            pl.col("kind").is_in(FAST_KINDS),
            pl.col("detected_at").is_between(start, end + HOUR / 60),
        )
        print(f"{label} from {start:%F %R} UTC: {dict(Counter(fast['kind']))}")
        in_segment = (minutes.index >= start) & (minutes.index <= end)
        first_sign = signs[label][in_segment].idxmax() if label in signs else None
        if first_sign and (detected_at := fast.filter(kind=label)["detected_at"].min()):
            print(f"  rules: {(detected_at - first_sign) / HOUR * 60:+.0f} min from the first sign")
        for quantile, alarms in monitors.items():
            times = minutes.index[in_segment & alarms].to_series()
            line = f"  PCA at {quantile}: {(~(times.diff() <= HOUR / 3)).sum()} alarms"
            if first_sign and len(times):
                line += f", {(times.iloc[0] - first_sign) / HOUR * 60:+.0f} min"
            print(line)


def plot_critical_events(reader: FurnaceReader, events: pl.DataFrame, path: Path) -> None:
    critical = events.filter(~pl.col("kind").is_in(ROUTINE_KINDS), severity="critical")
    sample = critical.sample(min(20, critical.height), seed=0).sort("started_at")
    figure = Figure((24, 16), layout="constrained")
    for event, panel in zip(
        sample.iter_rows(named=True), figure.subfigures(4, 5).flat, strict=False
    ):
        start, end = event["started_at"], event["ended_at"] or event["critical_at"]
        panel.suptitle(f"{event['kind']} {start:%F %R} UTC")
        parameters = PLOT_PARAMETERS.get(event["kind"], DEFAULT_PLOT_PARAMETERS)
        for parameter, axes in zip(parameters, panel.subplots(3, sharex=True), strict=True):
            hours = reader.connection.sql(
                "select tag_id, hour_end, value from dwd_tag_hourly semi join "
                "(from udm_tags where furnace = ? and parameter = ?) using (tag_id) "
                "where hour_end between ? and ? order by hour_end",
                params=[reader.furnace, parameter, start - 24 * HOUR, end + 24 * HOUR],
            ).pl()
            for tag_hours in hours.partition_by("tag_id"):
                axes.plot(
                    (tag_hours["hour_end"] - start).dt.total_minutes() / 60,
                    tag_hours["value"],
                    ".-",
                )
            axes.axvspan(0, (end - start) / HOUR, color="red", alpha=0.15)
            axes.set_ylabel(parameter.replace("_", "\n"), fontsize=8)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="+", type=Path)
    parser.add_argument("--plots", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    for root in arguments.plants:
        plant = load_plant(root)
        with build.connect_plant(plant) as connection:
            for furnace in plant.settings.furnaces:
                print(f"\n{root.name} {furnace}")
                reader = FurnaceReader(connection, furnace)
                events = results.read_result(plant.paths, "events").filter(furnace=furnace)
                print_rates(reader, events)
                print_cold_overlap(reader, events)
                if (root / "labels.csv").exists():
                    print_labelled_segments(plant, reader, events)
                if arguments.plots:
                    plot_critical_events(
                        reader, events, arguments.plots / f"{root.name}_{furnace}.png"
                    )


if __name__ == "__main__":
    main()
