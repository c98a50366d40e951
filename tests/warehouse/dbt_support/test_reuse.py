from tuyere_warehouse.dbt_support import runner
from tuyere_warehouse.dbt_support.reuse import build_nodes
from tuyere_warehouse.storage import build, results
from tuyere_warehouse.storage.lock import lock_plant


def test_build_nodes_reuses_only_relations_with_unchanged_inputs(demo_copy):
    names = {"ods_files", "udm_tags", "dwd_top_hourly", "ads_score_weights", "ads_score_versions"}
    with lock_plant(demo_copy.paths, print):
        build_nodes(demo_copy, names)
        next((demo_copy.paths.results / "score_versions").iterdir()).touch()
        outcome = build_nodes(demo_copy, names)
    assert outcome.reused_names == {"udm_tags", "dwd_top_hourly", "ads_score_weights"}


def test_build_beyond_default_memory_limit_is_repeated(demo_copy, monkeypatch, caplog):
    monkeypatch.setattr(runner, "MEMORY_BYTES_PER_FURNACE", 30 * 10**6)
    with lock_plant(demo_copy.paths, print), caplog.at_level("INFO", "tuyere"):
        outcome = build_nodes(demo_copy, ["dwd_parameter_hourly"])
    assert "ran out of memory" in caplog.text
    assert {result.status for result in outcome.results} == {"success"}


def test_from_month_follows_changed_and_deleted_partitions(demo_copy):
    paths = demo_copy.paths

    def assert_table_matches_files():
        build_nodes(demo_copy, ["ads_score_groups"]).raise_failures()
        with build.connect_plant(demo_copy) as db:
            actual = db.sql("select count(*), count(distinct hour_end) from ads_score_groups")
            stored = results.read_result(paths, "score_groups")
            assert actual.fetchall() == [(stored.height, stored["hour_end"].n_unique())]

    with lock_plant(paths, print):
        assert_table_matches_files()
        for partition, row_count in (("BF1 202502", 7), ("BF1 202501", 9), ("BF1 202502", 0)):
            rows = results.read_result(paths, "score_groups", partition).head(row_count)
            results.replace_partition(paths, "score_groups", partition, rows)
            assert_table_matches_files()
