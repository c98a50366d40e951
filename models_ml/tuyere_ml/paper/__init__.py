"""The papers' prediction models, and the comparison between them."""

from datetime import timedelta

TRAINING_PERIOD = timedelta(days=365)
"""The most history that the backtest and the comparison give the papers' models."""
