from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import typer

from tuyere.cli.demo import create_demo
from tuyere_warehouse.errors import UsageError


@pytest.fixture
def run_demo(monkeypatch):
    """The command with the pipeline mocked, because a run takes half a minute."""
    plants = []
    monkeypatch.setattr("tuyere.runtime.run.run_pipeline", lambda plant: plants.append(plant) or 0)

    def run_demo(path, **options):
        with pytest.raises(typer.Exit):
            create_demo(path, **{"days": 1} | options)
        return plants[-1]

    return run_demo


def test_demo_ends_at_current_hour_and_replaces_earlier_demo(run_demo, tmp_path, capsys):
    run_demo(tmp_path / "demo", furnaces=2)
    (tmp_path / "demo" / "notes.txt").write_text("user data")
    plant = run_demo(tmp_path / "demo", period="30min")
    [export] = plant.paths.inbox.glob("*_process/*")
    last = datetime.fromisoformat(pl.read_csv(export)["Time"][-1] + "+08:00")
    assert timedelta(0) <= datetime.now(UTC) - last < timedelta(minutes=65)
    assert (tmp_path / "demo" / "notes.txt").read_text() == "user data"
    assert "tuyere dashboard --plant" in capsys.readouterr().out


def test_demo_rejects_non_demo_directory(run_demo, tmp_path):
    (tmp_path / "plant.toml").write_text("user data")
    with pytest.raises(UsageError, match="not a demo"):
        run_demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user data"]


@pytest.mark.parametrize("edited", ["tags.csv", "inbox/user.csv"])
def test_demo_rejects_modified_demo(run_demo, tmp_path, edited):
    run_demo(tmp_path)
    (tmp_path / edited).write_text("user data")
    with pytest.raises(UsageError, match="that you changed"):
        run_demo(tmp_path)
    assert (tmp_path / edited).read_text() == "user data"


@pytest.mark.parametrize(
    "options", [{"period": "soon"}, {"period": "0.5s"}, {"period": "1s", "days": 365}]
)
def test_demo_rejects_invalid_period_before_writing(run_demo, tmp_path, options):
    with pytest.raises(UsageError, match="period"):
        run_demo(tmp_path / "demo", **options)
    assert not (tmp_path / "demo").exists()
