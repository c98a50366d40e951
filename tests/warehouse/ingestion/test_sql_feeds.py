import time
from types import SimpleNamespace

import polars as pl
import pytest
from sqlalchemy.dialects import mssql, oracle

from tests.support.database_servers import PASSWORD, MariaDb, Postgres, execute_sql, run_server
from tests.support.single_feed_plant import LAB, SingleFeedPlant, build_csv, build_rows
from tuyere_warehouse.config.loader import load_plant
from tuyere_warehouse.errors import UsageError
from tuyere_warehouse.parsing import database
from tuyere_warehouse.parsing.errors import FileRejectedError
from tuyere_warehouse.parsing.sql_query import FeedQuery

ALL_READINGS = list(range(1, 11))


@pytest.fixture(scope="module")
def postgres():
    yield from run_server(Postgres)


@pytest.fixture(scope="module")
def mariadb():
    yield from run_server(MariaDb)


@pytest.fixture
def sqlite(tmp_path):
    return SimpleNamespace(url=f"sqlite:///{tmp_path}/db")


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def create_plant(tmp_path, monkeypatch):
    """Create a table of ten hourly rows, and a plant whose feed reads it."""

    def create_plant(server, time_type="timestamp", separator=" ", **feed):
        monkeypatch.setenv("HISTORIAN", server.url)
        rows = [f"('2024-03-13{separator}{hour:02}:00:00', {hour})" for hour in ALL_READINGS]
        execute_sql(
            server.url,
            "drop table if exists log",
            f'create table log ("Time" {time_type}, flow decimal(9, 2))',
            f"insert into log values {', '.join(rows)}",
        )
        keys = {"files": None, "url_env": "HISTORIAN", "query": "select * from log;"}
        return SingleFeedPlant(tmp_path, ["Flow"], "Asia/Shanghai", period="1h", **keys).configure(
            **feed
        )

    return create_plant


@pytest.mark.parametrize(
    ("server", "time_type", "separator", "first_time"),
    [
        ("postgres", "timestamp", " ", "12 17"),
        ("postgres", "timestamptz", " ", "13 05"),
        ("postgres", "text", " ", "12 17"),
        ("postgres", "varchar(30)", "T", "12 17"),
        ("mariadb", "datetime", " ", "12 17"),
        ("mariadb", "varchar(30)", "T", "12 17"),
        ("sqlite", "text", "T", "12 17"),
    ],
    indirect=["server"],
)
def test_pull_loads_new_late_and_corrected_rows_within_look_back(
    create_plant, server, time_type, separator, first_time
):
    plant = create_plant(server, time_type, separator, look_back="3h")
    assert plant.load_report().rows_read == 10
    assert plant.load_times()[0] == f"2024-03-{first_time}:00:00"
    assert plant.load().loaded == ()
    execute_sql(
        server.url,
        "update log set flow = 90 where flow = 9",
        "insert into log values ('2024-03-13 08:30:00', 8.5), ('2024-03-13 11:00:00', 11)",
        "insert into log values ('2024-03-01 00:00:00', -1), ('2099-01-01 00:00:00', 0)",
    )
    readings = set(plant.load_readings())
    assert {1, 8.5, 90, 11} <= readings
    assert -1 not in readings
    execute_sql(server.url, "insert into log values ('2024-03-13 12:00:00', 12)")
    assert 12 in plant.load_readings()


def test_query_may_bind_since_parameter(create_plant, postgres):
    query = """select "Time", flow::float from log
        where "Time" >= :since::timestamp - interval '0 days' and 'a%' like 'a%'; -- :note"""
    plant = create_plant(postgres, query=query, **LAB)
    assert plant.load_readings() == ALL_READINGS
    execute_sql(postgres.url, "insert into log values ('2024-01-01', -1), ('2024-03-01', -2)")
    assert plant.load_report().rows_read == 11
    assert plant.configure(look_back="100d").load_report().rows_read == 12


@pytest.mark.parametrize(
    "query",
    [
        "select * from log where length('BF1 :flow :since 5%') = 19",
        r"select * from log where length(' \:a') = 3",
        "select * from log; -- since :since is implicit",
        "/* it's :hourly */ select * from log -- last line",
        ";with recent as (select * from log) select * from recent order by flow desc;",
    ],
)
def test_query_with_colons_comments_or_clauses_is_pulled_twice(create_plant, server, query):
    plant = create_plant(server, query=query)
    assert plant.load_readings() == ALL_READINGS
    execute_sql(server.url, "insert into log values ('2024-03-13 11:00:00', 11)")
    assert set(plant.load_readings()) == {*ALL_READINGS, 11}


@pytest.mark.parametrize(
    ("server", "flag_type", "values"),
    [("mariadb", "bit(1)", ("1", "0")), ("postgres", "boolean", ("true", "false"))],
    indirect=["server"],
)
def test_flag_column_is_read_as_number(create_plant, server, flag_type, values):
    plant = create_plant(server, query="select * from flags")
    execute_sql(
        server.url,
        f'create table flags ("Time" timestamp, flow {flag_type})',
        "insert into flags values ('2024-03-13 01:00', {}), ('2024-03-13 02:00', {})".format(
            *values
        ),
    )
    assert plant.load_readings() == [1, 0]


def test_timeout_cancels_query_and_closes_session(create_plant, server):
    query = f"select * from log where length(concat({server.SLEEP_FUNCTION}(600 * flow))) < flow"
    plant = create_plant(server, query=query, timeout="2s")
    assert "`timeout`" in plant.load_rejection()
    deadline = time.monotonic() + 4
    while execute_sql(server.url, server.OTHER_SESSIONS_SQL):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_changed_option_replaces_misparsed_rows(create_plant, sqlite):
    plant = create_plant(sqlite, "text", timezone="UTC")
    assert plant.load_times()[-1] == "2024-03-13 10:00:00"
    assert plant.configure(timezone=None).load_times()[-1] == "2024-03-13 02:00:00"


def test_disconnect_during_pull_loses_no_rows_and_blocks_no_feed(
    create_plant, postgres, monkeypatch
):
    plant = create_plant(postgres).write_file(build_csv(*build_rows(1)))
    with (plant.root / "plant.toml").open("a") as toml:
        toml.write('\n[feeds.g]\nkind = "lab"\nfurnace = "B"\nfiles = "*"\ntime = "Time"')
    with monkeypatch.context() as patch:
        patch.setattr(database, "BLOCK_CELLS", 4)
        patch.setattr(database.SqlSource, "_advance_watermark", lambda *_: postgres.stop())
        summary = plant.load()
    messages = [summary.refused[0].message, plant.load_rejection()]
    postgres.start()
    assert [report.feed for report in summary.loaded] == ["g"]
    assert all("unreachable" in message for message in messages)
    assert plant.load_readings() == ALL_READINGS


def test_error_messages_never_contain_url(create_plant, server, monkeypatch, caplog, capfd):
    caplog.set_level("DEBUG")
    plant = create_plant(server, query="select * from missing")
    messages = {" at missing). Try it in a SQL client": plant.load_rejection()}
    urls = {
        "rejected the login": server.url.replace(PASSWORD, f"{PASSWORD}!"),
        "does not hold a SQLAlchemy URL": f"password={PASSWORD}",
        "Set the environment variable HISTORIAN": "",
    }
    for expected_text, url in urls.items():
        monkeypatch.setenv("HISTORIAN", url)
        messages[expected_text] = plant.load_rejection()
    stored = [pl.read_parquet(path).write_json() for path in plant.root.rglob("*.parquet")]
    for expected_text, message in messages.items():
        assert expected_text in message
        all_output = "".join([message, caplog.text, *capfd.readouterr(), *stored])
        assert not any(secret in all_output for secret in (PASSWORD, "historian", "127.0"))
    with pytest.raises(UsageError, match="name of an environment variable") as error:
        load_plant(plant.configure(url_env=server.url).root)
    assert PASSWORD not in str(error.value)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select * from t order by a", "select * from (select * from t ) feed_rows {}"),
        (
            ";WITH c AS (select top 5 * from t order by a) select * from c ORDER  BY a desc",
            "WITH c AS (select top 5 * from t order by a) "
            "select * from (select * from c ) feed_rows {}",
        ),
        (
            "select top 9 [order by] from t with (nolock) order by a option (maxdop 1)",
            "select * from (select top 9 [order by] from t with (nolock) order by a ) "
            "feed_rows {} option (maxdop 1)",
        ),
    ],
)
def test_sql_server_wrapper_has_no_nested_with_option_or_bare_order_by(query, expected):
    dialect = mssql.dialect()
    statement = FeedQuery(query, dialect).select_rows("Time", None).compile(dialect=dialect)
    expected = expected.format("order by [Time]")
    assert "".join(str(statement).split()) == "".join(expected.split())


def test_oracle_wrapper_has_no_table_alias_keyword():
    statement = FeedQuery("select * from t", oracle.dialect()).select_no_rows()
    assert str(statement) == "select * from (select * from t\n) feed_rows where 1 = 0"


def test_oracle_zoned_time_column_is_rejected_with_remedy(create_plant, sqlite):
    feed = load_plant(create_plant(sqlite).root).settings.feeds["f"]
    type_codes = [SimpleNamespace(name="DB_TYPE_TIMESTAMP_TZ")]
    database.check_time_types(feed, ["created_at"], type_codes)
    with pytest.raises(FileRejectedError, match=r"sys_extract_utc\(time\)"):
        database.check_time_types(feed, ["time"], type_codes)
