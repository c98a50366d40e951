import duckdb

from tuyere_warehouse.storage.build import evict_cached_blocks


def test_evict_cached_blocks_frees_memory_and_keeps_limit(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as db:
        db.execute("create table hashes as select hash(range) as value from range(15_000_000)")
    query = "select sum(memory_usage_bytes), current_setting('memory_limit') from duckdb_memory()"
    with duckdb.connect(
        tmp_path / "a.duckdb", read_only=True, config={"memory_limit": "1GiB"}
    ) as db:
        db.sql("select sum(value) from hashes").fetchall()
        [(cached_bytes, _)] = db.sql(query).fetchall()
        evict_cached_blocks(db)
        [(remaining_bytes, limit)] = db.sql(query).fetchall()
    assert remaining_bytes < 0.6 * cached_bytes
    assert limit == "1.0 GiB"
