"""Forecasts of the score and of any parameter, some hours ahead."""
