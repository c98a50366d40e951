"""The grammar of timestamp text: normalization of its spellings, and extraction of its fields."""

from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

MONTH_PREFIXES = [
    "jan|янв|ene", "feb|fev|фев", "mar|mär|mrz|мар", "apr|abr|апр", "may|mai|ма[йя]", "jun|июн",
    "jul|июл", "aug|ago|авг", "sep|set|сен", "oct|okt|out|окт", "nov|ноя", "dec|dez|dic|дек",
]  # fmt: skip
# The date fields are named by position, because their order is inferred. March is `m03`.
_TIMESTAMP = (
    r"^(?<first>\d{1,4}|m\d\d)(?<separator>[-/. ]+)(?<middle>\d\d?|m\d\d)[-/. ]+"
    r"(?<last>\d{4}|\d\d?)\.?"
    r"(?:[ t_-]+(?<meridiem_before>[ap]m)? ?(?<hour>\d\d?)(?:[:.h](?<minute>\d\d?)"
    r"(?:[:.](?<second>\d\d?)(?:[.,:](?<fraction>\d+))?)?)?:? ?(?<meridiem_after>[ap]m)?"
    r" ?(?<utc_marker>z|utc|gmt)? ?"
    r"(?:(?<offset_sign>[-+])(?<offset_hours>\d\d?):?(?<offset_minutes>\d\d)?)?)?$"
)
_COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
# Regex substitutions, applied in order, that rewrite lowercase text to match `_TIMESTAMP`.
_SUBSTITUTIONS = {
    # Quotes, weekdays and filler words.
    r"""^[\s="'#\ufeff]+|[\s"'#]+$""": "",
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?|(星期|周)[一二三四五六日天]|г\.|\[.*\]": " ",
    r"\b(at|de|uhr|hrs?)\b": " ",
    r"(\d)(st|nd|rd|th)\b": "${1}",
    # AM and PM, CJK field markers and month names.
    r"([ap])\. ?m\.?": "${1}m",
    r"上午|午前|오전": " am ",
    r"下午|午後|오후": " pm ",
    r"[年月]": "-",
    r"[时点分]": ":",
    r"[日秒]|, ": " ",
    **{
        rf"(^|[^\p{{L}}])(?:{prefixes})\p{{L}}*": f"${{1}} m{month:02} "
        for month, prefixes in enumerate(MONTH_PREFIXES, 1)
    },
    r"\s+": " ",
    r"^ | $": "",
    # The time before the date, and the year after the time.
    r"^(\d\d?:[\d:.]+(?: ?[ap]m)?) (.*\d[-/. ].*)$": "${2} ${1}",
    r"^(m\d\d \d\d?) (\d\d?:.*) (\d{4})$": "${1} ${3} ${2}",
    # Unusual or missing separators.
    r"^(\d{4})_(\d\d)_(\d\d)": "${1}-${2}-${3}",
    r"( m\d\d \d+):(\d\d:)": "${1} ${2}",
    r"(\d[-/.]\d+[ t_])(\d\d?)[-_](\d\d)[-_](\d\d)": "${1}${2}:${3}:${4}",
    r"(\d[-/.]\d+[ t_])(\d\d?)[-_](\d\d)$": "${1}${2}:${3}",
    r"^(\d{4}-\d\d-\d\d)[ t](\d\d)(\d\d)(\d\d)": "${1} ${2}:${3}:${4}",
    r"^(\d{4}-\d\d-\d\d)[ t](\d\d)(\d\d)": "${1} ${2}:${3}",
    _COMPACT_DATE + r"[ t_]?(\d\d):?(\d\d):?(\d\d)": "${1}-${2}-${3} ${4}:${5}:${6}",
    _COMPACT_DATE + r"[ t_]?(\d\d):?(\d\d)": "${1}-${2}-${3} ${4}:${5}",
    _COMPACT_DATE + r"[ t_]?(\d\d)$": "${1}-${2}-${3} ${4}",
    _COMPACT_DATE + r"($|[ t_])": "${1}-${2}-${3}${4}",
}


def extract_fields(cells: pl.Series, timezone: str) -> tuple[pl.Series, pl.DataFrame]:
    """Return the normalized text, and one String column for each group of `_TIMESTAMP`."""
    text = cells.str.normalize("NFKC").str.to_lowercase()
    fields = text.str.extract_groups(_TIMESTAMP).struct.unnest()
    unmatched_indexes = (fields["first"].is_null() & text.is_not_null()).arg_true()
    if unmatched_indexes.is_empty():
        return text, fields
    normalized = pl.first()
    for pattern, replacement in (_build_abbreviation_rules(timezone) | _SUBSTITUTIONS).items():
        normalized = normalized.str.replace_all(pattern, replacement)
    unmatched = text.gather(unmatched_indexes).to_frame()
    text = text.scatter(unmatched_indexes, unmatched.select(normalized).to_series())
    return text, text.str.extract_groups(_TIMESTAMP).struct.unnest()


def _build_abbreviation_rules(timezone: str) -> dict[str, str]:
    """Map only the abbreviations of `timezone` to offsets: several zones are called CST."""
    seasons = [datetime(2024, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7)]
    offsets = {f"{season:%Z}".lower(): f"{season:%z}" for season in seasons}
    return {rf" {name}\b": f" {offset}" for name, offset in offsets.items() if name.isalpha()}
