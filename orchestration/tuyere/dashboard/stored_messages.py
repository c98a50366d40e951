"""Translation of the messages that runs store in English, such as alerts.

A stored message is matched against the formats below, and its fields are translated in turn.
A message with no format, such as the reason for refusing a file, stays in English.
"""

import re
from functools import cache
from string import Formatter

from tuyere.dashboard.formatting import format_unit
from tuyere.dashboard.translation import LANGUAGE, N_, gettext

MESSAGE_FORMATS = (
    # Alerts
    N_("Grade {grade} (score {value}) in the hour to {time}. Causes: {causes}."),
    N_("Grade {grade} (score {value}) in the hour to {time}."),
    N_("{text} (no reading)"),
    N_("The score"),
    N_("{text} is in alarm in the hour to {time}."),
    N_("{text} has a {percent} chance of being above {amount} at {time}. The forecast is {other}."),
    N_("{text} has a {percent} chance of being below {amount} at {time}. The forecast is {other}."),
    N_("{text} has drifted to {amount} over the last week, from {other} in the reference period."),
    N_(
        "The score's reference period is stale: a median hour of the last week scores {value} "
        'below one of that period. Adopt a later one, or baseline = "rolling".'
    ),
    N_("Feed {name} has nothing after {time}."),
    N_("Feed {name}: {file} was refused: {reason}"),
    N_("No new hour since {time}."),
    N_("A run failed: {reason}"),
    # Causes and events
    N_("since {time}"),
    N_("cold hearth, {value}-hour mean"),
    N_("hot hearth, {value}-hour mean"),
    N_("rise of over {value} within {hours} h"),
    N_("fall of over {value} within {hours} h"),
    N_("From the stoppage log."),
    N_("The log has a stoppage, but the blast was normal. Check the entry."),
    N_(
        "No data arrived, and the metal afterwards is that of a restart. "
        "If the furnace was stopped, add it to the stoppage log."
    ),
    N_("{value} tags of {name}"),
    N_("{name} every {value} min or faster"),
    # Instruments
    N_("Its feed has stopped delivering"),
    N_("It reads beyond min or max in tags.csv"),
    N_("No file has held a reading. Check its column in tags.csv"),
    N_("Its feed delivers, but it has no readings"),
    N_("The next value is overdue"),
    N_("It scatters over four times as much as usual"),
    N_("Its value does not change, and counts as missing"),
    N_("The gas analysis is implausible, and counts as missing"),
    N_("It reads {name} times its usual level, and counts as missing. Check its unit"),
    # Forecasts and balances
    N_("Nothing beat persistence {name} h ahead, so the forecast there is the last value."),
    N_(
        "This change takes more heat than the hearth has: Si would fall below {value}%, and the "
        "furnace would chill. Add fuel or reduce the change."
    ),
    N_("The blast's oxygen cannot balance this fuel. Reduce the change."),
    N_("No {text} change from {amount} to {other} gives {value}% Si."),
    N_("{name} has no hot_metal_si assays to solve from."),
    N_(
        "{name} has no running hour with a balance in its last {value} hours. The balance needs "
        "blast_volume, and any fuel ratio or gas analysis in use."
    ),
    N_("{term} or {alternative}"),
    N_("{name}: {text}."),
)
_FIELD_PATTERNS = {
    "value": r"[-\d.]+",
    "time": r"[\d :-]+",
    **dict.fromkeys(("amount", "other"), r"[-+\d].*?"),
    **dict.fromkeys(("term", "alternative"), "[a-z ]+"),
}


@cache
def _compile_format(message_format: str) -> re.Pattern[str]:
    parts = [
        re.escape(literal) + (f"(?P<{name}>{_FIELD_PATTERNS.get(name, '.+?')})" if name else "")
        for literal, name, *_ in Formatter().parse(message_format)
    ]
    return re.compile("".join(parts), re.DOTALL)


def translate_message(message: str) -> str:
    if LANGUAGE.get() == "en":
        return message
    if (translation := gettext(message)) != message:
        return translation
    for message_format in MESSAGE_FORMATS:
        if match := _compile_format(message_format).fullmatch(message):
            fields = {
                name: _translate_field(name, text) for name, text in match.groupdict().items()
            }
            return gettext(message_format).format_map(fields)
    return message


def _translate_field(name: str, text: str) -> str:
    if name in ("amount", "other"):
        return format_unit(text) or text
    if name == "causes":
        return gettext(", ").join(map(translate_message, text.split(", ")))
    return translate_message(text) if name in ("text", "term", "alternative") else text
