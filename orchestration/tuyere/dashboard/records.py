"""Validation of an operator's entry against the warehouse, before it is stored."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from tuyere.dashboard.queries.event import find_event
from tuyere.dashboard.query_params import QueryParams, Timestamp, resolve_choice
from tuyere.dashboard.reader import ALERTS, Row, WarehouseReader
from tuyere.dashboard.terms import EVENT_LABELS, GRADE_LABELS
from tuyere.dashboard.translation import gettext as _
from tuyere_warehouse.errors import TuyereError, UsageError
from tuyere_warehouse.storage.operator_records import append_record

MAX_AUTHOR_LENGTH = 60
MAX_NOTE_LENGTH = 2000
MAX_BODY_BYTES = 32_000

type Text = Annotated[str, StringConstraints(strip_whitespace=True)]


class RecordForm(BaseModel):
    """The body of `POST /api/records`. An empty string counts as absent."""

    model_config = ConfigDict(extra="forbid")

    action: Literal["acknowledge", "confirm", "rename", "dismiss", "note", "grade"]
    id: str | None = Field(default=None, pattern=r"^[\w-]{16,64}$")
    """Chosen by the client, so that it can repeat a request whose response was lost."""
    author: Text = Field(default="", max_length=MAX_AUTHOR_LENGTH)
    note: Text = Field(default="", max_length=MAX_NOTE_LENGTH)
    furnace: str | None = None
    alert_id: int | None = Field(default=None, ge=1, lt=2**63)
    kind: str | None = None
    subject: str = ""
    at: Timestamp | None = None
    actual_kind: str = ""
    hour: Timestamp | None = None
    grade: str = ""


def store_record(reader: WarehouseReader, body: bytes) -> Row:
    """Store the entry in the JSON `body`, and return it. Raise UsageError if it is invalid."""
    try:
        form = RecordForm.model_validate_json(body)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
        raise UsageError(f"{next(iter(error['loc']), 'body')}: {error['msg']}.") from None
    if not form.author:
        raise UsageError(_("Type your name."))
    if form.action == "acknowledge":
        values = _resolve_alert(reader, form)
    elif form.action in ("note", "grade"):
        values = _resolve_hour(reader, form)
    else:
        values = _resolve_event(reader, form)
    common_values = form.model_dump(include={"id", "action", "author"}) | {
        "note": form.note or None
    }
    try:
        return append_record(reader.paths, common_values | values)
    except OSError as error:
        raise TuyereError(_("Nothing was saved: {reason}").format(reason=error)) from None


def _resolve_alert(reader: WarehouseReader, form: RecordForm) -> Row:
    alert = reader.fetch_one(
        f"select furnace, id as alert_id from {ALERTS} where id = ? and state = 'raised'",
        form.alert_id,
    )
    if alert is None:
        raise UsageError(f"alert_id: no alert was raised with the id {form.alert_id}.")
    return alert


def _resolve_hour(reader: WarehouseReader, form: RecordForm) -> Row:
    furnace = _resolve_furnace(reader, form)
    hour = reader.fetch_one(
        "select furnace, hour_end from dwd_furnace_hourly where furnace = ? and hour_end = ?",
        *(furnace, form.hour and reader.to_utc(form.hour)),
    )
    if hour is None:
        raise UsageError(f"hour: {furnace} has no closed hour that ends at {form.hour}.")
    if form.grade or form.action == "grade":
        grade = resolve_choice("grade", form.grade, list(GRADE_LABELS))
        return hour | {"action": "grade", "grade": grade}
    if not form.note:
        raise UsageError(_("Write a note, or choose a grade."))
    return hour


def _resolve_event(reader: WarehouseReader, form: RecordForm) -> Row:
    furnace = _resolve_furnace(reader, form)
    event = find_event(reader, furnace, form.kind, form.subject, form.at)
    if form.action == "rename":
        if form.actual_kind in ("", event["kind"]):
            raise UsageError(_("Choose what the event really was."))
        resolve_choice("actual_kind", form.actual_kind, list(EVENT_LABELS))
    elif form.actual_kind:
        raise UsageError(_("Another kind is chosen. Press Rename, or clear it."))
    return {
        "furnace": furnace,
        "event_kind": event["kind"],
        "event_subject": event["subject"],
        "event_severity": event["severity"],
        "event_started_at": event["started_at"],
        "event_last_at": event["ended_at"] or event["detected_at"],
        "actual_kind": form.actual_kind or None,
    }


def _resolve_furnace(reader: WarehouseReader, form: RecordForm) -> str:
    if form.furnace is None and len(reader.furnaces) > 1:
        raise UsageError("furnace: required, because the plant has several.")
    return QueryParams(furnace=form.furnace).resolve_furnace(reader)
