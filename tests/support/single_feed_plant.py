"""A plant with one feed, for loading files and reading the raw store back without dbt."""

import io
import json
import os
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import polars as pl

from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.ingestion.loading import load_feeds

SENSOR = {"kind": "sensor", "furnace": "A", "files": "*", "time": "Time", "period": "10min"}
LAB = {"kind": "lab", "period": None}
LONG = {"tag_column": "Name", "value_column": "Value"}


def format_utc(epoch_ms):
    timestamp = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=epoch_ms)
    return timestamp.isoformat(" ", "milliseconds")[:23].removesuffix(".000")


def decode_readings(row):
    """Decode the `readings` bytes of one minute row of a sensor partition."""
    if scale := row["scale"]:
        codes = np.frombuffer(row["readings"], f">u{len(row['readings']) // row['stamps']}")
        base = round((row["low"] or 0) * scale) - 1
        return [(base + code) / scale if code else None for code in codes.tolist()]
    return [None if np.isnan(x) else x for x in np.frombuffer(row["readings"], ">f8").tolist()]


class SingleFeedPlant:
    """Keyword arguments override the feed keys of `SENSOR`, and None removes a key."""

    def __init__(self, root, tags=("Flow", "Temp"), zone="UTC", shifts=None, **feed):
        self.root, self.zone, self.shifts, self.feed = root, zone, shifts, SENSOR | feed
        self._write_count = 0
        (root / "inbox").mkdir(parents=True)
        self.set_tags(*tags)
        self.configure()

    def configure(self, **feed):
        self.feed |= feed
        lines = [f'timezone = "{self.zone}"']
        if self.shifts:
            lines += ["[shifts]", *(f'"{name}" = "{start}"' for name, start in self.shifts.items())]
        lines += ["[furnaces.A]", 'aliases = ["No. 1", "1"]', "[furnaces.B]", "[feeds.f]"]
        lines += [f"{k} = {json.dumps(v)}" for k, v in self.feed.items() if v is not None]
        (self.root / "plant.toml").write_text("\n".join(lines), encoding="utf-8")
        return self

    def set_tags(self, *tags):
        """Write tags.csv. Each tag is `column[,parameter[,material[,unit]]]`."""
        rows = ["feed,column,parameter,material,unit", *(f"f,{tag}" for tag in tags)]
        (self.root / "tags.csv").write_text("\n".join(rows), encoding="utf-8")
        return self

    def write_file(self, content, name="a.csv"):
        """Write an inbox file, with a modification time later than that of every earlier one."""
        path = self.root / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self._write_count += 1
        os.utime(path, (1.7e9 + self._write_count,) * 2)
        return self

    def load(self, *args):
        return load_feeds(load_plant(self.root), *args)

    def load_report(self):
        summary = self.load()
        assert not summary.refused
        return summary.loaded[-1]

    def load_rejection(self):
        (report,) = self.load().refused
        return report.message

    def read_catalog(self):
        return pl.read_parquet(self.root / "data/kept/raw/catalog.parquet")

    def read_partitions(self):
        raw_directory = self.root / "data/kept/raw"
        partitions = [
            pl.read_parquet(raw_directory / path).with_columns(furnace=pl.lit(furnace))
            for path, furnace in self.read_catalog().select("path", "furnace").rows()
        ]
        return pl.concat(partitions, how="diagonal")

    def load_samples(self, tag="flow", furnace="A"):
        """Load the inbox, and return the tag's sorted (UTC time, reading) pairs."""
        assert not self.load().refused
        samples = []
        for row in self.read_partitions().filter(tag=tag, furnace=furnace).iter_rows(named=True):
            if row.get("sampled_ms"):
                samples.append((format_utc(row["sampled_ms"]), row["reading"]))
                continue
            step_ms = (row["last_ms"] - row["first_ms"]) // max(1, row["stamps"] - 1)
            even_offsets = [row["first_ms"] + step_ms * index for index in range(row["stamps"])]
            offsets = row["offsets_ms"] or even_offsets
            times = [format_utc(row["minute_ms"] - 60_000 + offset) for offset in offsets]
            samples += zip(times, decode_readings(row), strict=True)
        return sorted(samples, key=lambda sample: sample[0])

    def load_times(self, *args):
        return [time for time, _ in self.load_samples(*args)]

    def load_readings(self, *args):
        return [reading for _, reading in self.load_samples(*args)]


def build_csv(*rows, header="Time,Flow,Temp"):
    return "\n".join([header, *rows]) + "\n"


def build_rows(count, start="2024-03-13 00:10", seconds=600, first=5000.25):
    """Return CSV rows spaced `seconds` apart, whose flow rises by 1 per row from `first`."""
    start_time = datetime.fromisoformat(start)
    times = (start_time + timedelta(seconds=index * seconds) for index in range(count))
    return [f"{time},{first + index},1150.25" for index, time in enumerate(times)]


def build_xlsx(edit_workbook=None, **sheets):
    """Return a workbook's bytes. `edit_workbook` is called with it before it is saved."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit_workbook:
        edit_workbook(workbook)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
