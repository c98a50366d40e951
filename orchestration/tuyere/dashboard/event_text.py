"""Events and alerts as text, in the current language."""

from tuyere.dashboard.formatting import format_number, format_unit, get_label
from tuyere.dashboard.reader import Row
from tuyere.dashboard.stored_messages import translate_message
from tuyere.dashboard.terms import REVIEW_LABELS
from tuyere.dashboard.translation import gettext as _
from tuyere.steps.events.formatting import format_summary


def format_event_name(event: Row) -> str:
    subject = translate_message(get_label(event["subject"] or ""))
    return get_label(event["kind"]) + (f" ({subject})" if subject else "")


def format_signal_name(item: Row) -> str:
    return get_label(item["parameter"]) + (f" [{item['tag']}]" if item["tag"] else "")


def format_event_note(event: Row) -> str:
    """Return the part of the event's `summary` that its `evidence` does not hold."""
    note = (event["summary"] or "").removesuffix(format_summary(None, event["evidence"] or []))
    return translate_message(note.strip())


def format_evidence(event: Row) -> str:
    readings = [
        _("{name} {value} (usual {usual})").format(
            name=format_signal_name(item),
            value=f"{format_number(item['value'])} {format_unit(item['unit'])}".strip(),
            usual=format_number(item["usual"]),
        )
        for item in event["evidence"] or []
    ]
    return f"{format_event_note(event)} {_('; ').join(readings)}".strip()


def format_review(review: Row | None) -> str:
    if review is None:
        return ""
    action_label = _(REVIEW_LABELS[review["action"]])
    if review["actual_kind"]:
        action_label += f" → {get_label(review['actual_kind'])}"
    return f"{action_label} ({review['author']})"


def format_alert(alert: Row) -> str:
    """Return the alert's message without the furnace's name."""
    message = (alert["message"] or "").removeprefix(f"{alert['furnace']}: ")
    if alert["kind"] != "event":
        return translate_message(message)
    kind, _separator, subject = alert["subject"].partition(": ")
    subject = _("to confirm") if subject == "unconfirmed" else subject
    return format_event_name({"kind": kind, "subject": subject})
