"""The choice between the kinds of report."""

from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import WarehouseReader
from tuyere.dashboard.report.handover import build_handover
from tuyere.dashboard.report.model import Report
from tuyere.dashboard.report.monthly import build_monthly_report
from tuyere_warehouse.errors import UsageError


def build_report(reader: WarehouseReader, params: QueryParams) -> Report:
    if not params.month:
        return build_handover(reader, params)
    if params.day or params.shift or params.whole_day:
        raise UsageError("`month` excludes `day`, `shift` and `whole_day`. Give only one period.")
    return build_monthly_report(reader, params)
