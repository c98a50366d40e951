"""Random saves, edits, rotations and typos agree with a model of what the user meant."""

import os
import random
from dataclasses import dataclass
from itertools import count

import pytest

from tests.support.raw_store import read_effective_values
from tests.support.single_feed_plant import LAB, LONG, SingleFeedPlant, build_csv, format_utc

START_MS = 1_710_288_000_000
DAY_MS = 86_400_000
TAGS = ["flow", "temp"]
LAYOUTS = {
    "lab": (LAB, 7_200_000),
    "sensor": ({"period": "1h"}, 3_600_000),
    "fast sensor": ({"period": "20s"}, 20_000),
    "long sensor": ({"period": "1h", **LONG}, 3_600_000),
}


@dataclass
class Row:
    time_ms: int
    values: dict
    """Tag to value. Values only increase, so the greater of two was entered later."""
    intended_ms: int | None = None
    """Set if `time_ms` is a typo."""


class User:
    """Edits latest.csv, and knows which values are meant to be in the warehouse.

    The user never makes the one edit that no comparison can tell from a rolling window: deleting
    the first row of the file.
    """

    def __init__(self, seed, period_ms):
        self.random, self.period_ms = random.Random(seed), period_ms
        self.clock_ms, self.values = START_MS, count(1)
        self.rows, self.archived_rows, self.corrections, self.tags = [], [], [], TAGS
        self.rotate_file()

    def get_expected_values(self):
        rows = (*self.archived_rows, *self.corrections, *self.rows)
        entries = [((row.time_ms, tag), value) for row in rows for tag, value in row.values.items()]
        return dict(sorted(entries))

    def create_row(self, time_ms=None):
        if time_ms is None:
            time_ms = self.clock_ms = self.clock_ms + self.period_ms
        return Row(time_ms, {tag: next(self.values) for tag in self.tags})

    def list_regular_rows(self):
        """The rows that are in time order."""
        rows = [row for row in self.rows if row.intended_ms is None]
        return [row for i, row in enumerate(rows) if all(r.time_ms < row.time_ms for r in rows[:i])]

    def append_rows(self):
        self.rows += [self.create_row() for _ in range(self.random.randint(1, 3))]

    def rotate_file(self):
        self.archived_rows += self.rows
        self.rows = [self.create_row() for _ in range(self.random.randint(6, 12))]

    def roll_window(self):
        row_count = self.random.randint(1, 3)
        self.archived_rows += self.rows[:row_count]
        self.rows = self.rows[row_count:] + [self.create_row() for _ in range(row_count)]

    def edit_value(self):
        row = self.random.choice(self.rows)
        row.values[self.random.choice([*row.values])] = next(self.values)

    def delete_row(self):
        if len(rows := self.list_regular_rows()) > 5:
            self.rows.remove(self.random.choice([rows[-1], self.random.choice(rows[1:])]))

    def append_mistyped_row(self):
        if all(row.intended_ms is None for row in self.rows):
            row = self.create_row()
            row.intended_ms = row.time_ms
            row.time_ms += self.random.choice([-365, -31, 31]) * DAY_MS
            self.rows.append(row)

    def repair_date(self):
        for row in self.rows:
            if row.intended_ms:
                row.time_ms, row.intended_ms = row.intended_ms, None

    def append_late_correction(self):
        """A new value for a row that has left the file."""
        start_ms = self.list_regular_rows()[0].time_ms
        times = {row.time_ms for row in self.archived_rows if START_MS < row.time_ms < start_ms}
        if times and len(self.list_regular_rows()) == len(self.rows):
            self.rows.append(self.create_row(self.random.choice(sorted(times))))

    def correct_in_other_file(self):
        row, tag = self.random.choice(self.list_regular_rows()), self.random.choice(TAGS)
        self.corrections.append(Row(row.time_ms, {tag: next(self.values)}))

    def drop_column(self):
        if self.tags == TAGS:
            self.tags = TAGS[:1]
            self.archived_rows += [
                Row(r.time_ms, {"temp": r.values.pop("temp")}) for r in self.rows
            ]


ACTION_WEIGHTS = {
    User.append_rows: 4,
    User.roll_window: 4,
    User.rotate_file: 2,
    User.edit_value: 2,
    User.delete_row: 3,
    User.append_mistyped_row: 3,
    User.repair_date: 4,
    User.append_late_correction: 2,
    User.correct_in_other_file: 2,
    User.drop_column: 0.3,
}


def format_rows(rows, is_long):
    if is_long:
        lines = [f"{format_utc(r.time_ms)},{tag},{v}" for r in rows for tag, v in r.values.items()]
        return build_csv(*lines, header="Time,Name,Value")
    lines = [",".join([format_utc(row.time_ms), *map(str, row.values.values())]) for row in rows]
    return build_csv(*lines, header=",".join(["Time", *rows[0].values]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("SAVE_MODEL_SEEDS", 1))))
def test_raw_store_matches_user_intent(tmp_path, layout, seed):
    settings, period_ms = LAYOUTS[layout]
    plant, user = SingleFeedPlant(tmp_path, **settings), User(f"{layout} {seed}", period_ms)
    is_long, history = "tag_column" in settings, []
    plant.write_file(format_rows(user.rows, is_long), "latest.csv").load()
    for action in user.random.choices([*ACTION_WEIGHTS], [*ACTION_WEIGHTS.values()], k=20):
        if action is User.correct_in_other_file and period_ms < 60_000:
            continue  # the samples of one minute share one precedence
        action(user)
        if action is User.correct_in_other_file:
            plant.write_file(format_rows(user.corrections[-1:], is_long), f"{len(history)}.csv")
        plant.write_file(content := format_rows(user.rows, is_long), "latest.csv")
        history.append(f"{action.__name__}\n{content}")
        assert not plant.load().refused
        assert read_effective_values(tmp_path) == user.get_expected_values(), "".join(history[-3:])
