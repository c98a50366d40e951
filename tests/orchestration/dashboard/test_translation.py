import re
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

import tuyere.dashboard
from tuyere.dashboard.event_text import format_alert, format_event_name, format_evidence
from tuyere.dashboard.reader import open_reader
from tuyere.dashboard.stored_messages import translate_message
from tuyere.dashboard.translation import LANGUAGE
from tuyere.steps.what_if import DISCLAIMER
from tuyere_warehouse.config.balance import BalanceSettings
from tuyere_warehouse.config.vocabulary import PARAMETERS

DIRECTORY = Path(tuyere.dashboard.__file__).parent


def extract_messages():
    """Return every (context, message) that the page can ask its catalog for."""
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    extracted = extract_from_dir(DIRECTORY, methods, {"**.html": {"silent": "false"}})
    data_messages = [
        DISCLAIMER,
        *(text for row in PARAMETERS.values() for text in (row.label, row.description)),
        *(field.description for field in BalanceSettings.model_fields.values()),
    ]
    messages = [(context, message) for _, _, message, _, context in extracted]
    messages += [(None, message) for message in data_messages]
    return list(dict.fromkeys(item for item in messages if item[1]))


def list_placeholders(text):
    fields = [name for _, name, _, _ in Formatter().parse(text.replace("%{z:+}", "")) if name]
    return sorted([*fields, *re.findall(r"%\(\w+\)[sg]|%%|%\{z:\+\}|</?\w+>", text)])


def test_catalog_translates_exactly_the_messages_in_use_and_keeps_placeholders():
    with (DIRECTORY / "locale/zh.po").open("rb") as file:
        catalog = {(row.context, row.id): row.string for row in read_po(file) if row.id}
    assert set(catalog) == set(extract_messages())
    for (_, message), translation in catalog.items():
        assert translation
        assert list_placeholders(translation) == list_placeholders(message), message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "Grade D (score 0.31) in the hour to 2025-01-03 04:00. "
            "Causes: Blast volume (no reading), Pressure drop.",
            "截至 2025-01-03 04:00 的一小时为 D 级（评分 0.31）。原因：风量（无读数）、压差。",
        ),
        (
            "Hot metal temperature has a 45% chance of being below 1470 degC at 2025-01-03 06:00. "
            "The forecast is 1472 degC.",
            "铁水温度在 2025-01-03 06:00 低于 1470 °C 的概率为 45%。预测值为 1472 °C。",
        ),
        ("A message that has no format, {x} %s", "A message that has no format, {x} %s"),
    ],
)
def test_translate_message_translates_format_and_fields(message, expected):
    assert translate_message(message) == message
    with LANGUAGE.set("zh"):
        assert translate_message(message) == expected


def test_messages_stored_by_a_run_have_translations(demo):
    with LANGUAGE.set("zh"), open_reader(demo.paths) as reader:
        events = reader.fetch_all("from ads_events")
        details = reader.fetch_frame(
            "select detail from ads_tag_health union select detail from ads_score_causes"
        )["detail"].drop_nulls()
        texts = [
            *map(format_evidence, events),
            *map(format_event_name, events),
            *map(format_alert, reader.fetch_all("from ads_alerts where state = 'raised'")),
            *map(translate_message, details),
        ]
    assert len(texts) > 20
    assert [text for text in texts if re.search(r"[a-z]{2,} [a-z]{2,}", text)] == []
