"""The commands that fit or correct, and publish: `python -m benchmarks.writing_commands PLANT`.

Each runs once, on a copy of the plant.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import connect_reader
from benchmarks.timing import TUYERE, measure_command, measure_run, print_measurements

ARGUMENTS_QUERY = """
    select
        (select min(feed) from udm_tags where parameter = 'blast_volume'),
        (select (max(day) - 7)::text from dwd_furnace_hourly)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant_directory", type=Path)
    with TemporaryDirectory() as directory:
        root = shutil.copytree(parser.parse_args().plant_directory, Path(directory, "plant"))
        measure_run(root)

        def time_command(*words: str) -> None:
            measurement = measure_command(TUYERE, *words, "--plant", root)
            print_measurements(" ".join(words), [measurement])

        def query_row(query: str) -> tuple:
            with connect_reader(root) as connection:
                return connection.sql(query).fetchall()[0]

        feed, day = query_row(ARGUMENTS_QUERY)
        time_command("withdraw", "--feed", feed, "--at", day)
        time_command("restore", *query_row("select arg_max(id, withdrawn_at) from ods_withdrawals"))
        time_command("train")
        time_command("backtest", "--from", day)
        time_command("compare")


if __name__ == "__main__":
    main()
