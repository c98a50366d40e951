"""Display names of the values that the warehouse stores as identifiers."""

from tuyere.dashboard.translation import N_, gettext, pgettext

GRADE_LABELS = {
    "A+": N_("Excellent"),
    "A": N_("Good"),
    "B+": N_("Fair"),
    "B": N_("Weak"),
    "C": N_("Poor"),
    "D": N_("Bad"),
}
EVENT_LABELS = {
    "hanging": N_("Hanging"),
    "slip": N_("Slip"),
    "channelling": N_("Channelling"),
    "wind_cut": N_("Wind cut"),
    "stoppage": N_("Stoppage"),
    "cold_hearth": N_("Cold hearth"),
    "hot_hearth": N_("Hot hearth"),
    "hot_spot": N_("Hot spot"),
    "skull_loss": N_("Skull loss"),
    "water_leak": N_("Water leak"),
    "instrument_fault": N_("Instrument fault"),
}
ALERT_LABELS = {
    "event": N_("Event"),
    "grade": N_("Low grade"),
    "alarm": N_("Alarm"),
    "drift": N_("Drift"),
    "stale_reference": N_("Stale reference"),
    "forecast": N_("Forecast"),
    "silent_feed": N_("Silent feed"),
    "silent_furnace": N_("No new data"),
    "refused": N_("Refused file"),
    "run": N_("Failed run"),
}
REVIEW_LABELS = {"confirm": N_("Confirmed"), "rename": N_("Renamed"), "dismiss": N_("Dismissed")}
QUANTITY_LABELS = EVENT_LABELS | {
    "score": N_("Score"),
    "production": N_("Production"),
    "resistance_index": N_("Resistance index"),
    "water_loss": N_("Cooling water loss"),
    "recent errors": N_("Recent errors"),
}
"""Names that stand where a parameter can, but are not in the catalog."""
DATE_PATTERNS = (N_("%H:%M, %d %b %Y"), N_("%H:%M, %d %b"), N_("%d %b %H:%M"), N_("%d %b %Y"))
"""What `WarehouseReader.format_time` can translate."""

TERMS = (
    # The quality of an hour, the rule of a repair, and the status of a tag
    *(N_("good"), N_("repaired"), N_("filled"), N_("partial"), N_("held"), N_("carried")),
    *(N_("missing"), N_("limit"), N_("spike"), N_("gap"), N_("lone"), N_("fence"), N_("stuck")),
    *(N_("scale jump"), N_("implausible"), N_("dead"), N_("beyond limits"), N_("noisy")),
    N_("late"),
    # The kind of a feed, and the source of a stoppage
    *(N_("sensor"), N_("lab"), N_("manual"), N_("stoppages"), N_("log"), N_("detected")),
    # The groups of the score
    *(N_("blast"), N_("top"), N_("body"), N_("cooling"), N_("economy"), N_("hearth")),
    N_("tapping"),
    # Forecasts and events
    *(N_("issued"), N_("backtest"), N_("validation"), N_("default"), N_("persistence")),
    *(N_("warning"), N_("critical"), N_("to confirm"), N_("unsupported"), N_("disabled")),
    # The default ores, the instruments that a balance can suspect, and the fuels
    *(N_("sinter"), N_("pellets"), N_("lump"), N_("top gas analyser"), N_("blast flow meter")),
    *(N_("burden weighers"), N_("tap weighbridge"), N_("coal"), N_("coke")),
)
"""What `format_term` can translate."""


def format_term(identifier: str) -> str:
    return gettext(identifier.replace("_", " "))


def format_shift(name: str) -> str:
    """Translate the default shift names. A plant's own names are returned as they are."""
    defaults = {
        "Night": pgettext("shift", "Night"),
        "Day": pgettext("shift", "Day"),
        "Evening": pgettext("shift", "Evening"),
    }
    return defaults.get(name, name)
