"""Compressed files, HTML and Parquet."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows, build_xlsx
from tuyere_warehouse.parsing import limits

CLEAN_CSV = build_csv(*build_rows(3)).encode()
EXPECTED_FLOWS = [5000.25, 5001.25, 5002.25]
HTML = """<!DOCTYPE html><html><head><style>td {color: red}</style></head><body>
<h2>Assays of 21.05.2024</h2><table><tr><th rowspan=2>Time<th colspan=2>Hot metal
<tr><th>Flow<th>Temp
<tr><td rowspan="2">08:00</td><td><b>1,5</b>&nbsp;</td><td>1.480,5</td></tr>
<tr><td>&lt;0,2</td><td></td></tr>
<tr><td>09:00</td><td></td><td>1.490</td></tr></table></body></html>"""


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", zstd.compress),
        ("ZIP", lambda content: build_zip({"a.csv": content})),
    ],
)
def test_compressed_file_loads_only_when_complete(tmp_path, suffix, compress):
    plant = SingleFeedPlant(tmp_path).write_file(compress(CLEAN_CSV)[:-12], f"a.csv.{suffix}")
    assert "truncated" in plant.load_rejection()
    assert (
        plant.write_file(compress(CLEAN_CSV), f"a.csv.{suffix}").load_readings() == EXPECTED_FLOWS
    )


def test_zip_members_of_any_format_are_concatenated(tmp_path):
    members = {
        "may/a.csv": CLEAN_CSV,
        "b.xlsx": build_xlsx(Log=[["Flow", "Time"], [7, datetime(2024, 5, 1)]]),
        "c.parquet": build_parquet(Time=[datetime(2024, 5, 2)], Temp=[8.5]),
        "readme.txt": "Exported by the historian\n",
        "trend.png": b"\x89PNG",
        "__MACOSX/._a.csv": b"\0\xff",
    }
    plant = SingleFeedPlant(tmp_path).write_file(build_zip(members), "a.zip")
    assert plant.load_readings() == [*EXPECTED_FLOWS, 7]
    assert plant.load_readings("temp") == [1150.25] * 3 + [8.5]


def test_zip_members_supply_their_own_tag_names(tmp_path):
    members = {
        f"{tag}.csv": f"Time,Value\n2024-05-21 01:00,{n}\n"
        for n, tag in enumerate(["Flow", "Temp"])
    }
    plant = SingleFeedPlant(tmp_path, tag_from="file").write_file(build_zip(members), "a.zip")
    assert (plant.load_readings(), plant.load_readings("temp")) == ([0], [1])


def test_corrupt_zip_member_refuses_the_archive_by_name(tmp_path):
    content = build_zip({"a.csv": CLEAN_CSV, "b.xlsx": build_xlsx(Log=[["Time"]])[:-200]})
    assert "b.xlsx: " in SingleFeedPlant(tmp_path).write_file(content, "a.zip").load_rejection()


def test_size_limit_applies_to_decompressed_content(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10_000)
    content = gzip.compress(CLEAN_CSV + b"\n" * 20_000)
    assert "GiB" in SingleFeedPlant(tmp_path).write_file(content, "a.csv.gz").load_rejection()


def test_parses_html_with_spans_and_title(tmp_path):
    plant = SingleFeedPlant(tmp_path, **LAB, date_from="title").write_file(HTML, "a.xls")
    assert plant.load_samples() == [("2024-05-21 08:00:00", 1.5), ("2024-05-21 08:00:00", 0.2)]
    assert plant.load_readings("temp") == [1480.5, 1490]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HTML[:-30], "truncated"),
        ('<?xml version="1.0"?><Workbook><Table><Row/></Table></Workbook>', ".xlsx"),
        ("<table><tr><td colspan=999999999>Time</table>", "columns"),
    ],
)
def test_unusable_markup_is_refused(tmp_path, content, message):
    assert message in SingleFeedPlant(tmp_path).write_file(content, "a.xls").load_rejection()


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+08:00"])
def test_parquet_with_fixed_offset_zone(tmp_path, offset):
    times = pa.array([1_716_253_200_000], pa.timestamp("ms", offset))
    plant = SingleFeedPlant(tmp_path, zone="Asia/Kolkata")
    plant.write_file(build_parquet(Time=times, Flow=[5]), "a.parquet")
    assert plant.load_samples() == [("2024-05-21 01:00:00", 5)]


def test_parquet_duration_is_a_time_of_day(tmp_path):
    times = [timedelta(hours=12), timedelta(hours=24)]
    content = build_parquet(Date=[date(2024, 5, 21)] * 2, Time=times, Flow=[1, 2])
    plant = SingleFeedPlant(tmp_path, time=["Date", "Time"]).write_file(content, "a.parquet")
    assert plant.load_times() == ["2024-05-21 12:00:00", "2024-05-22 00:00:00"]
