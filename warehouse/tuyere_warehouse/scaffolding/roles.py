"""Classification of cells by their content, and of columns by their name."""

import re
from collections.abc import Callable, Sequence

from tuyere_warehouse.config.base import normalize_name

_WORD = r"[^\W\d_]{3,9}"
_DATE = re.compile(
    rf"(?i)({_WORD},? )?(\d{{1,4}}|{_WORD})[-/.年 ]+(\d\d?|{_WORD})[-/.,月 ]+\d{{1,4}}"
    r"(日.{0,25}|[ t_,:].{1,35})?"
    rf"|{_WORD} {_WORD} +\d\d? [\d:.]+( \S+)? \d{{4}}"  # Wed Mar 13 00:10:00 CET 2024
    r"|20\d\d[01]\d[0-3]\d([ t_]?\d\d:?\d\d(:?\d\d)?)?"
    r"|\d\d[a-z]{3}\d{4}:[\d:]+"
)
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?"
_RANGE_BOUND = r"\d\d?([:.]\d\d){0,2} ?([ap]m|[h点时])?"
_TIME_OF_DAY = re.compile(
    rf"(?i)((1899-12-3\d|190[04]-01-0\d) )?{_CLOCK}"
    rf"|{_RANGE_BOUND} ?([-–~～至]|to) ?{_RANGE_BOUND}"
)
_NUMBER = re.compile(r"(?i)[<>≤≥]? ?[-+−]?[\d.,' ]*\d(e[-+]?\d+)?( ?[%°℃]| [^\W\d]|$)\S{0,9}")
_ROLE_PATTERNS = {
    "time": r".*(time|date|stamp|zeit|datum|时间|日期|时刻|время|дата).*|dt|ts|when|day",
    "hour": r".*(time|zeit|时间|时刻|время).*|hours?( (ending|no|number))?|hr|he|h|小时|时|час",
    "shift": r"shift( name)?|schicht|смена|班次?",
    "start": r".*(\bstart|\bbegin|\bfrom\b|\bvon\b|开始|起始).*",
    "end": r".*(\bend|\bto\b|\bbis\b|until|finish|restart|resum|结束|截止|复风|恢复).*",
    "stop": r".*\bstop.*",
    "duration": r".*(\bdur|hour|\bmin|时长|时间).*",
    "available_column": r".*(report|result|availab|approv|releas|报出|报告|发布|审核).*",
    "furnace_column": r"((blast )?furnace|bf)( (id|no|name))?|高炉(号|编号|名称)?|炉号|炉座",
    "tap_column": r"(tap|cast)( ?(id|no|number))?|铁次号?|炉次号?",
    "key_columns": r"(tap ?hole|ladle|torpedo|sample|batch|charge)( ?(id|no|number))?"
    r"|(铁口|罐|铁水罐|包|样品|试样|批次|料批)(号|编号)?",
    "material_column": r"material( name)?|物料(名称)?|料种|品名",
    "tag_column": r"(tag|point|signal|item|var|variable|parameter|sensor|channel|metric|node)"
    r"( ?(name|id|path|index|no))?|name|path|element|field|measurement|value ?id"
    r"|位号|测点(名称)?|点名|标签|参数(名称)?|项目|名称",
    "value_column": r"(.*[ a-z])?value|val|pv|avg|average|mean|reading|result|wert"
    r"|数?值|测量值|结果",
    "quality_column": r"(.* )?(quality( ?code)?|q?status|valid(ity)?|data ?integrity)|flags?"
    r"|质量[码戳]?|状态",
    "unit": r"(eng )?units?|uom|单位",
    "counter": r"|no|id|index|row|#( ?\d+)?|序号|编号|unnamed:? \d+",
}
_FURNACE_LABEL = re.compile(
    r"(?<![a-z])(?:bf|(?:blast )?furnace|дп)"
    r"(?:[ _#-]*(?:no\.? ?)?(\d\d?)(?!\d)|[ _-]([a-h])(?![a-z]))"
    r"|(?<!\d)(\d\d?) ?[#号]? ?(?:高炉|bf(?![a-z])|blast furnace)"
)


def has_role(name: str, role: str) -> bool:
    """Return whether a column called `name` usually has `role`, a key of `_ROLE_PATTERNS`."""
    words = normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(re.fullmatch(_ROLE_PATTERNS[role], re.sub(r"[_. ]+", " ", words).strip()))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(cell.strip()))


def is_date(cell: str) -> bool:
    """Return whether `cell` has a date, with or without a time."""
    return bool(_DATE.fullmatch(cell.strip())) and not is_time_of_day(cell)


def is_time(cell: str) -> bool:
    return is_date(cell) or is_time_of_day(cell)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip())) and not is_date(cell)


def matches_majority(cells: Sequence[str], predicate: Callable[[str], object]) -> bool:
    return 2 * sum(bool(predicate(cell)) for cell in cells) > len(cells)


def is_furnace_label(cell: str) -> bool:
    return bool(_FURNACE_LABEL.fullmatch(normalize_name(cell)))


def find_furnace_label(text: str) -> str | None:
    """Return `BF2` for text such as `Coke rate BF-2`, `Furnace No. 2` or `2#高炉`."""
    match = _FURNACE_LABEL.search(normalize_name(text))
    return match and "BF" + next(filter(None, match.groups())).lstrip("0").upper()
