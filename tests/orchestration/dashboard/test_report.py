import re
from datetime import datetime

import openpyxl
import pytest

from tuyere.cli.report import write_report
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import open_reader
from tuyere.dashboard.report.handover import build_handover
from tuyere_warehouse.errors import UsageError


def load_handover(paths, **query):
    with open_reader(paths) as reader:
        return build_handover(reader, QueryParams.from_mapping(query))


def test_report_writes_last_shift_as_self_contained_html_and_workbook(publish_copy):
    paths = publish_copy()
    write_report(paths.root)
    page, workbook = sorted((paths.data / "reports").iterdir())
    assert page.name == "handover-2025-02-05-Evening.html"
    html = page.read_text(encoding="utf-8")
    assert len(html) < 40_000
    assert not re.search(r"<script|src=|href=\"(?!data:)", html)
    for expected_text in (
        "Simulated data",
        "Hot metal V",
        "Coke ratio",
        "Forecasts issued",
        "Hearth 11 m",
    ):
        assert expected_text in html
    rows = list(openpyxl.load_workbook(workbook).active.values)
    hours = [row for row in rows if isinstance(row[0], datetime) and isinstance(row[1], float)]
    assert [row[0].hour for row in hours] == [17, 18, 19, 20, 21, 22, 23, 0]


def test_day_report_lists_stoppage_and_computes_coke_ratio_from_totals(demo):
    [section] = load_handover(demo.paths, day="2025-01-03").sections
    tables = {table.title: table for table in section.tables}
    values = {row[0]: row[2] for row in tables["Operation"].rows}
    assert len(section.hours) == 24
    assert values["Hours stopped"] == sum(hour["stopped"] for hour in section.hours) >= 4
    assert tables["Stoppages"].rows[0][2] == "log"
    wet_ratio = 1000 * values["Coke charged"] / values["Theoretical iron"]
    assert values["Coke ratio"] == pytest.approx(0.96 * wet_ratio, rel=0.02)
    assert "Faulty instruments" not in tables


def test_worst_value_of_higher_is_better_index_is_its_minimum(publish_copy):
    change = "update ads_score_causes set target = 4600, value = {}, mark = {}, points_lost = {}"
    blast = "where parameter = 'blast_volume'"
    paths = publish_copy(
        f"{change.format(4900, 1, 0)} {blast};"
        f"{change.format(4500, 0.5, 0.9)} {blast} and hour_end = getvariable('now')"
    )
    tables = {table.title: table for table in load_handover(paths).sections[0].tables}
    assert tables["Where the score was lost"].rows[0][::2][:2] == ("Blast volume", 4500)


def test_only_latest_shift_has_stale_warning(demo):
    assert load_handover(demo.paths).sections[0].warning.startswith("Stale data")
    assert load_handover(demo.paths, day="2025-02-05", shift="night").sections[0].warning is None


def test_unfinished_shift_is_incomplete_and_not_ended(publish_copy, disable_staleness):
    paths = publish_copy("delete from dwd_furnace_hourly where hour_end = getvariable('now')")
    write_report(paths.root, output=paths.root / "report.html")
    html = (paths.root / "report.html").read_text(encoding="utf-8")
    assert "Incomplete: 7 of 8 hours" in html
    assert "So far, at 23:00" in html
    assert "Ended" not in html


def test_previous_column_requires_adjacent_shift(demo, publish_copy):
    def get_columns(paths):
        return {t.title: t.columns for t in load_handover(paths).sections[0].tables}["Operation"]

    assert "Previous" in get_columns(demo.paths)
    assert "Previous" not in get_columns(
        publish_copy("delete from dwd_furnace_shift where shift = 'Day'")
    )


def test_formula_like_label_is_written_as_text(publish_copy, tmp_path):
    formula = '=HYPERLINK("x","<i>炉[1]/Печь")'
    paths = publish_copy(
        "update udm_furnaces set label = getvariable('text');"
        "update udm_tags set label = getvariable('text')",
        formula,
    )
    write_report(paths.root, output=tmp_path / "out")
    page, workbook = sorted((tmp_path / "out").iterdir())
    cells = [cell for row in openpyxl.load_workbook(workbook).active for cell in row]
    assert formula in [cell.value for cell in cells]
    assert "f" not in {cell.data_type for cell in cells}
    assert "&lt;i&gt;炉[1]/Печь" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ({"day": "2020-01-01"}, "runs from 2025-01-01 to"),
        ({"day": "1/2/2025"}, "day: "),
        ({"shift": "Graveyard"}, "Choose from Night, Day, Evening"),
    ],
)
def test_build_handover_rejects_unknown_period(demo, query, hint):
    with pytest.raises(UsageError, match=hint):
        load_handover(demo.paths, **query)
