"""Cross-validation whose training rows all precede its test rows."""

from sklearn.model_selection import TimeSeriesSplit


def make_time_series_split(fold_count: int) -> TimeSeriesSplit:
    """Split rows in time order. The gap keeps four-hour labels out of the test fold."""
    return TimeSeriesSplit(fold_count, gap=4)
