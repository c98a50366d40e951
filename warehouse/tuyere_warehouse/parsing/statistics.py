"""Row counts and rejection reasons of one file, as published in `ods_files`."""

from dataclasses import dataclass, field

import polars as pl


@dataclass
class ParseStatistics:
    row_count: int = 0
    rejections: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each reason, the number of rejected rows and the first row number."""
    notes: dict[str, int] = field(default_factory=dict)
    """Counts of conversions that kept their rows, by description."""

    def reject(self, rows: pl.DataFrame, conditions: dict[str, pl.Expr]) -> pl.DataFrame:
        """Drop the rows that meet any of `conditions`, counting each under its first reason."""
        is_rejected = rows.select(pl.any_horizontal(conditions.values()).fill_null(False))[:, 0]
        if not is_rejected.any():
            return rows
        first_reason = pl.coalesce(
            pl.when(condition).then(pl.lit(reason)) for reason, condition in conditions.items()
        )
        groups = rows.filter(is_rejected).group_by(reason=first_reason, maintain_order=True)
        for reason, count, first_row in groups.agg(pl.len(), pl.min("Row")).iter_rows():
            earlier_count, earlier_first_row = self.rejections.get(reason, (0, first_row))
            self.rejections[reason] = earlier_count + count, min(earlier_first_row, first_row)
        return rows.filter(~is_rejected)

    def add_note(self, count: float, description: str) -> None:
        if count:
            self.notes[description] = self.notes.get(description, 0) + int(count)

    @property
    def rejected_row_count(self) -> int:
        return sum(count for count, _ in self.rejections.values())

    def __str__(self) -> str:
        rejections = [
            f"Rejected {count:,} rows, from row {first_row}: {reason}."
            if count > 1
            else f"Rejected row {first_row}: {reason}."
            for reason, (count, first_row) in self.rejections.items()
        ]
        notes = [f"{description}: {count:,}." for description, count in self.notes.items()]
        return " ".join(rejections + notes)
