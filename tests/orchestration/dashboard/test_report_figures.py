"""Every figure of a report against the warehouse, by queries that share no code with the page."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest

from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import open_reader
from tuyere.dashboard.report.selection import build_report

SHIFT_HOURS = "hour_end > '2025-02-05 16:00+08' and hour_end <= '2025-02-06 00:00+08'"


@pytest.fixture
def reader(publish_copy):
    """The demo, whose last shift also has an event, an alert, a note and a stoppage."""
    paths = publish_copy("""
        set variable start = getvariable('now') - interval 5 hours;
        set variable stop = getvariable('now') - interval 4 hours;
        delete from ads_alerts;
        insert into ads_alerts by name select 1 + n as id, 'BF1' as furnace, 'grade' as kind,
            '' as subject, ['raised', 'cleared'][n + 1] as state, 'BF1: Grade C' as message,
            [getvariable('start'), getvariable('stop')][n + 1] as "at" from range(2) as rows(n);
        insert into ads_events by name select 'BF1' as furnace, 'slip' as kind, '' as subject,
            'critical' as severity, getvariable('start') as started_at,
            started_at as detected_at, getvariable('stop') as ended_at;
        insert into ads_operator_records by name select 'BF1' as furnace, 'Shift A' as author,
            'grade' as action, getvariable('stop') as hour_end, 'B' as grade, 'Wet coke' as note;
        insert into dwd_stoppages values ('BF1', getvariable('start'), getvariable('stop'), 'log')
    """)
    with open_reader(paths) as reader:
        yield reader


def load_tables(reader, **query):
    """Return the section, and each table's rows as dicts by the table's title."""
    [section] = build_report(reader, QueryParams.from_mapping(query)).sections
    return section, {
        table.title: [
            {
                column: float(cell) if isinstance(cell, Decimal) else cell
                for column, cell in zip(table.columns, row, strict=True)
            }
            for row in table.rows
        ]
        for table in section.tables
    }


def fetch_row(reader, sql, *parameters):
    return reader.fetch_frame(sql, *parameters).row(0)


def test_handover_equals_warehouse_on_shift_with_missed_assay(reader):
    section, tables = load_tables(reader)
    names = {row.label: name for name, row in reader.catalog.items()} | {"Score": "score"}

    scores = reader.fetch_frame(f"from ads_score_hourly where {SHIFT_HOURS} order by hour_end")
    assert [(hour["hour_end"], hour["score"], hour["grade"]) for hour in section.hours] == scores[
        "hour_end", "score", "grade"
    ].rows()

    for row in tables.pop("Where the score was lost"):
        lost, value, target = fetch_row(
            reader,
            f"""select avg(points_lost), arg_min(value, mark), arg_min(target, mark)
            from ads_score_causes where {SHIFT_HOURS} and parameter = ?""",
            names[row["Index"]],
        )
        assert row["Mean points lost"] == pytest.approx(lost, abs=5e-4)
        assert (row["At its worst"], row["Target or limit"]) == (value, target)

    hot_metal = tables.pop("Hot metal")
    for row in hot_metal:
        # Straight from the laboratory's samples, so that no carried value can count.
        expected = fetch_row(
            reader,
            f"""select count(*), avg(value), min(value), max(value), any_value(targets.min),
                any_value(targets.max),
                sum((value not between targets.min and targets.max)::int)::int
            from (
                select time_bucket(interval 1 hour, sampled_at - interval '1ms') + interval 1 hour
                    as hour_end, avg(value) as value
                from dwd_assays where parameter = $1 group by all
            ) left join udm_targets as targets on target = $1 where {SHIFT_HOURS}""",
            names[row[""]],
        )
        assert list(row.values())[2:] == pytest.approx(expected)
    assert 0 < min(row["Hours measured"] for row in hot_metal) < 8

    current, previous = reader.fetch_all("from dwd_furnace_shift order by shift_start desc limit 2")
    columns = names | {
        "Hours closed": "hours",
        "Hours stopped": "stopped_hours",
        "Iron tapped": "iron_tapped_t",
        "Theoretical iron": "theoretical_iron_t",
        "Ore charged": "ore_t",
        "Coke charged": "coke_t",
        "Coal injected": "coal_t",
    }
    operation = tables.pop("Operation")
    assert len(operation) >= 19
    for row in operation:
        column = columns[row[""]]
        assert (row["This shift"], row["Previous"]) == (current[column], previous[column])

    for row in tables.pop("Forecasts issued at 00:00"):
        assert (row["Forecast"], row["Low"], row["High"]) == fetch_row(
            reader,
            """select forecast, low, high from ads_forecast where target = ? and horizon_h = ?
            order by issued_at desc""",
            *(names[row[""].removesuffix(" %")], row["In, h"]),
        )

    faults = reader.fetch_frame(
        """select label, status, since from ads_tag_health
        inner join udm_tags using (furnace, feed, tag) where status <> 'ok'"""
    )
    assert {tuple(row.values()) for row in tables.pop("Faulty instruments")} == set(faults.rows())

    start, stop = (section.hours[-1]["hour_end"] - timedelta(hours=n) for n in (5, 4))
    assert {title: [tuple(row.values()) for row in rows] for title, rows in tables.items()} == {
        "Events": [("Slip", "critical", start, stop)],
        "Alerts": [("Grade C", start, stop)],
        "Operators' notes": [(stop, "Shift A", "B", "Wet coke")],
        "Stoppages": [(start, stop, "log")],
    }


def test_monthly_report_equals_warehouse_beside_previous_month(reader):
    section, tables = load_tables(reader, month="2025-02")
    assert section.warning == "Incomplete: 120 of 672 hours have data."
    for month, hour_count in (("2025-01", 744), ("2025-02", 120)):
        values = {row[""]: row[month] for rows in tables.values() for row in rows}
        days = f"strftime(day, '%Y-%m') = '{month}'"
        hours = f"semi join (from dwd_furnace_hourly where {days}) using (furnace, hour_end)"
        expected = reader.fetch_one(
            f"""select * from (
                select sum(iron_tapped_t) as "Iron tapped", sum(coke_t) as "Coke charged",
                    1000 * sum(coal_t) / sum(theoretical_iron_t) as "Coal ratio"
                from dwd_furnace_daily where {days}
            ), (
                select sum(iron_from_blast_t) as "Iron made",
                    "Iron made" / {hour_count / 24} / 2500 as "By working volume"
                from ads_balance_daily where {days}
            ), (
                select avg(hot_metal_si) as "Hot metal Si" from ads_input_outcomes {hours}
            ), (
                select 100 * avg((grade = 'A')::int) as "A Good" from ads_score_hourly {hours}
            ), (
                select count(*) as "Hanging" from ads_events where kind = 'hanging'
                and strftime(started_at, '%Y-%m') = '{month}'
            )"""
        )
        assert {name: values[name] for name in expected} == pytest.approx(expected, rel=2e-3)

    [(stopped_h,)] = reader.fetch_frame(
        "select sum(epoch(ended_at - started_at)) / 3600 from dwd_stoppages "
        "where started_at < '2025-02-01'"
    ).rows()
    january = {row[""]: row["2025-01"] for row in tables["Production and fuel"]}
    assert january["Availability"] == pytest.approx(100 - stopped_h / 7.44, abs=0.05)
    assert 60 < january["Vanadium recovery"] < 100


def test_monthly_availability_counts_logged_stoppage_without_exports(publish_copy):
    paths = publish_copy("""
        delete from dwd_stoppages;
        insert into dwd_stoppages
        values ('BF1', '2025-01-10 00:30+08', '2025-01-17 00:00+08', 'log');
        delete from dwd_furnace_hourly where day between '2025-01-12' and '2025-01-16'
    """)
    with open_reader(paths) as reader:
        rows = load_tables(reader, month="2025-01")[1]["Production and fuel"]
    values = {row[""]: row["2025-01"] for row in rows}
    assert (values["Time stopped"], values["Availability"]) == (167.5, 77.5)


def test_report_command_names_monthly_and_chinese_files(demo, tuyere, tmp_path):
    arguments = ("--month", "latest", "--lang", "zh", "-o", tmp_path)
    assert tuyere("report", "--plant", demo.paths.root, *arguments)[0] == 0
    html = (tmp_path / "monthly-2025-02-zh.html").read_text(encoding="utf-8")
    assert re.search("月报：2025-02.*本译文由语言模型生成", html, re.S)
    assert (tmp_path / "monthly-2025-02-zh.xlsx").exists()
