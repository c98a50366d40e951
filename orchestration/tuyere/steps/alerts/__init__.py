"""Alerts: one log row when a condition starts firing, and one when it clears."""
