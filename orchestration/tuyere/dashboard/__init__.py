"""The operator dashboard, its JSON API and the shift handover report."""
