import pytest

from tuyere_warehouse.dbt_support.plant_project import list_plant_files, locate_error
from tuyere_warehouse.paths import PlantPaths


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/cost.sql").write_text("select\n  coal_tt\nfrom {{ ref('nowhere') }}\n")
    return PlantPaths(tmp_path)


@pytest.mark.parametrize(
    ("message", "line"),
    [
        ("Model 'model.plant.cost' (models/cost.sql) depends on a node named 'nowhere'", 3),
        ("Compilation Error in model cost (models/cost.sql)\n  unexpected '}'\n    line 3", 3),
        ("Error in model cost (models/cost.sql)\n  Binder Error: no column\n LINE 9:   coal_tt", 2),
    ],
)
def test_locate_error_names_file_and_line(paths, message, line):
    assert locate_error(paths, message).startswith(f"models/cost.sql:{line}: ")


def test_list_plant_files_ignores_editor_files(paths):
    for name in (".cost.sql", "~$prices.csv", "cost.sql.bak"):
        (paths.root / "models" / name).touch()
    assert [path.name for path in list_plant_files(paths)] == ["cost.sql"]
