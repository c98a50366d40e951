import pytest
from typer.testing import CliRunner

from tests.support.raw_store import parse_rows, read_flows, save_rows
from tests.support.single_feed_plant import LAB, SingleFeedPlant
from tuyere.cli.main import app
from tuyere_warehouse.errors import UsageError


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """`published` collects the values in effect at each pipeline run."""
    plant = SingleFeedPlant(tmp_path, ["Flow"], **LAB)
    save_rows(plant, "1 2 3 24 25")
    plant.published = []
    monkeypatch.setattr(
        "tuyere.runtime.run.run_pipeline", lambda _: plant.published.append(read_flows(plant)) or 0
    )
    monkeypatch.setenv("TUYERE_PLANT", str(tmp_path))
    return plant


def run_command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_withdraw_list_and_restore(plant):
    assert "Would withdraw 3 values" in run_command(
        "withdraw", "--feed", "f", "--to", "2024-03-13", "--dry-run"
    )
    assert run_command("withdrawals") == "Nothing is withdrawn.\n"
    run_command("withdraw", "inbox/a.csv", "--at", "2024-03-13 02:00", "--tag", "Flow")
    withdrawal_id, _, description = run_command("withdrawals").partition(": ")
    assert description.startswith("1 value of 'flow' at 2024-03-13 02:00 in 'a.csv'")
    run_command("withdraw", "a.csv", "--from", "2024-03-14")
    run_command("restore", withdrawal_id)
    run_command("restore", "a.csv")
    expected = ["1 3 24 25", "1 3", "1 2 3", "1 2 3 24 25"]
    assert plant.published == [*map(parse_rows, expected)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("withdraw --at 2024-03-13", "Name what to withdraw"),
        ("withdraw a.csv --at 13.03.2024", "is not a time"),
        ("restore 12345678", "neither the ID"),
        ("rename feed f g", "First rename the feed"),
        ("rename feed e f", "No values are stored"),
    ],
)
def test_wrong_arguments_change_nothing(plant, arguments, message):
    with pytest.raises(UsageError, match=message):
        run_command(*arguments.split())
    assert (plant.published, len(read_flows(plant))) == ([], 5)
