"""The reports: the handover of a shift or a day, and the monthly report."""
