import duckdb
import pytest

from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError

TOML = """timezone = "UTC"
[furnaces.BF1]
[feeds.process]
furnace = "BF1"
kind = "lab"
files = "*.csv"
time = "Time"
"""


def write_and_load(root, settings, tag_row=""):
    (root / "plant.toml").write_text(TOML + settings, "utf-8")
    (root / "tags.csv").write_text(f"feed,column,parameter,unit\n{tag_row}\n", "utf-8")
    return load_plant(root)


def define_formulas(**formulas):
    return "".join(
        f"[parameters.{name}]\nunit = '1'\nformula = '''{formula}'''\n"
        for name, formula in formulas.items()
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("oxygen_flow /", "not one expression"),
        ("oxygen_flow; drop table udm_tags", "not one expression"),
        ("(select max(oxygen_flow) from udm_tags)", "not allowed"),
        ("avg(oxygen_flow)", "not allowed"),
        ("lag(oxygen_flow) over ()", "not allowed"),
        ("oxygen_flow * random()", "not allowed"),
        ("oxygen_flow + 'one' ", "not allowed"),
        ("oxygen_flow as other", "not allowed"),
        ("oxygen_flo / 2", "Did you mean 'oxygen_flow'"),
        ("42", "at least one parameter"),
        ("sqrt(oxygen_flow > 1)", "Binder Error"),
        ("custom + 1", "custom -> custom"),
    ],
)
def test_invalid_formula_is_rejected_with_its_key(tmp_path, formula, message):
    with pytest.raises(UsageError, match=rf"parameters\.custom\.formula: .*{message}"):
        write_and_load(tmp_path, define_formulas(custom=formula))


def test_indirect_cycle_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="depends on itself: one_a -> one_b -> one_a"):
        write_and_load(tmp_path, define_formulas(one_a="one_b", one_b="one_a"))


@pytest.mark.parametrize("name", ["blast_volume", "Shell", '"a b"', "order", "furnace", "air"])
def test_unusable_name_is_rejected(tmp_path, name):
    with pytest.raises(UsageError, match=r"plant\.toml: parameters\."):
        write_and_load(tmp_path, f"[parameters.{name}]\nunit = 'degC'")


def test_catalog_orders_formulas_after_their_inputs(tmp_path):
    formulas = define_formulas(outer_x="2 * Inner_X -- doubled", inner_x="coal_injection ^ 2")
    *_, inner, outer = write_and_load(tmp_path, formulas).settings.catalog.values()
    assert (inner.parameter, outer.parameter) == ("inner_x", "outer_x")
    assert duckdb.sql(f"select {outer.formula} from (select 3 as inner_x)").fetchall() == [(6,)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("greatest(hot_metal_si - 0.5, 0)", None),
        ("if(hot_metal_si > 0.5, 1, 0)", None),
        ("coalesce(hot_metal_si, 2)", 2),
    ],
)
def test_missing_input_gives_null_unless_formula_handles_it(tmp_path, formula, expected):
    sql = (
        write_and_load(tmp_path, define_formulas(custom=formula)).settings.catalog["custom"].formula
    )
    rows = duckdb.sql(f"select {sql} from (select null::double as hot_metal_si)").fetchall()
    assert rows == [(expected,)]


def test_plant_parameter_is_accepted_as_tag_index_and_target(tmp_path):
    settings = """[parameters.shell_temperature]
        unit = "°C"
        [score.indexes.shell_temperature]
        [targets.shell_temperature]
        tolerance = 1"""
    plant = write_and_load(tmp_path, settings, "process,Skin,shell_temperature,degF")
    factor, offset = plant.tags[0].get_conversion()
    assert 212 * factor + offset == pytest.approx(100)
