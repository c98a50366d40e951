from datetime import UTC, datetime

import polars as pl

from tests.support.single_feed_plant import (
    LAB,
    LONG,
    SingleFeedPlant,
    build_csv,
    build_rows,
    format_utc,
)


def test_long_and_wide_files_store_equal_partitions(tmp_path):
    rows = [row.split(",") for row in build_rows(200, seconds=7)]
    long = [f"{t},{name},{v}" for t, *cells in rows for name, v in zip("FT", cells, strict=True)]
    wide = SingleFeedPlant(tmp_path / "wide").write_file(
        build_csv(*build_rows(200, seconds=7), header="Time,F,T")
    )
    long_plant = SingleFeedPlant(tmp_path / "long", **LONG).write_file(
        build_csv(*long[::-1], header="Time,Name,Value")
    )
    assert wide.load_samples("f") == long_plant.load_samples("f")
    assert wide.read_partitions().equals(long_plant.read_partitions())


def test_bad_quality_value_is_missing(tmp_path):
    rows = [
        f"2024-03-13 00:0{n},Flow,{n},{code}" for n, code in enumerate(["GOOD", "192.0", "0", ""])
    ]
    plant = SingleFeedPlant(tmp_path, **LONG, quality_column="Q", good_quality=["Good", 192])
    assert plant.write_file(build_csv(*rows, header="Time,Name,Value,Q")).load_readings() == [
        0,
        1,
        None,
        None,
    ]


def test_wide_file_has_quality_column_per_tag(tmp_path):
    rows = ["2024-03-13 00:10,1,Good,2,Bad", "2024-03-13 00:20,0,Bad,3,Good"]
    plant = SingleFeedPlant(tmp_path, quality_column="{}.Q", good_quality="Good")
    plant.write_file(build_csv(*rows, header="Time,Flow,Flow.Q,Temp,Temp.Q"))
    assert (plant.load_readings(), plant.load_readings("temp")) == ([1, None], [None, 3])


def test_furnace_column_accepts_aliases(tmp_path):
    rows = [
        f"2024-03-13 00:0{n},{name},{n}" for n, name in enumerate(["a", "no. 1", "1", "B", "Z"])
    ]
    plant = SingleFeedPlant(tmp_path, furnace=None, furnace_column="BF").write_file(
        build_csv(*rows, header="Time,BF,Flow")
    )
    assert "row 6: unknown furnace" in plant.load_report().message
    assert (plant.load_readings("flow", "A"), plant.load_readings("flow", "B")) == ([0, 1, 2], [3])


def test_assays_keep_keys_and_drop_exact_duplicates(tmp_path):
    rows = ["H1,71,0.4,Li", "H2,72,0.4,Li", "H2,72,0.5,Li", "H2,72,0.5,Li", "H2,73,,Li"]
    content = build_csv(*(f"2024-03-13 06:00,{row}" for row in rows), header="Time,Hole,Tap,Si,By")
    plant = SingleFeedPlant(
        tmp_path, ["Si"], **LAB, key_columns="Hole", tap_column="Tap"
    ).write_file(content)
    assert (
        plant.load_report().message == "Rejected row 6: no number. Rejected row 5: an exact repeat."
    )
    assert plant.read_partitions().select("tag", "keys", "tap", "repeat", "reading").rows() == [
        ("si", "H1|71", "71", 0, 0.4),
        ("si", "H2|72", "72", 0, 0.4),
        ("si", "H2|72", "72", 1, 0.5),
    ]


def test_material_column_splits_tags_and_available_column_sets_known_time(tmp_path):
    rows = ["2024-03-13 06:00,Sinter,55.5,2024-03-13 08:00", "2024-03-13 06:00,PELLETS,62,"]
    plant = SingleFeedPlant(
        tmp_path, ["Fe,,Sinter"], **LAB, material_column="Ore", available_column="Out"
    )
    assert plant.write_file(build_csv(*rows, header="Time,Ore,Fe,Out")).load_readings(
        "fe (pellets)"
    ) == [62]
    assert (
        format_utc(plant.read_partitions().filter(tag="fe (sinter)")["known_ms"].item())
        == "2024-03-13 08:00:00"
    )


def test_stoppage_may_cross_midnight_or_be_open(tmp_path):
    rows = ["2024-03-13,22:00,02:00,tuyere", "2024-03-15,08:00,,", "2024-03-16,08:00,8x,"]
    feed_keys = {"kind": "stoppages", "period": None, "time": ["Day", "From"], "end": ["Day", "To"]}
    plant = SingleFeedPlant(tmp_path, [], **feed_keys).write_file(
        build_csv(*rows, header="Day,From,To,Why")
    )
    assert plant.load_report().rows_rejected == 1
    assert [(start, end and format_utc(end)) for start, end in plant.load_samples("")] == [
        ("2024-03-13 22:00:00", "2024-03-14 02:00:00"),
        ("2024-03-15 08:00:00", None),
    ]


def test_stores_changes_skips_blank_cells_but_not_status_words(tmp_path):
    rows = [f"2024-03-13 00:0{n},{cell},7" for n, cell in enumerate(["1.5", "", "Bad", "2"])]
    assert SingleFeedPlant(tmp_path, stores_changes=True).write_file(
        build_csv(*rows)
    ).load_readings() == [1.5, None, 2]


def test_parquet_keeps_column_types(tmp_path):
    plant = SingleFeedPlant(tmp_path, zone="Asia/Kolkata")
    frame = {"Time": [datetime(2024, 3, 13, tzinfo=UTC)], "Flow": [5000], "Temp": ["1.234"]}
    pl.DataFrame(frame | {"Lists": [[1]]}).write_parquet(tmp_path / "inbox/a.parquet")
    assert plant.load_samples() == [("2024-03-13 00:00:00", 5000)]
    assert plant.load_readings("temp") == [1.234]
    truncated = (tmp_path / "inbox/a.parquet").read_bytes()[:-20]
    assert "truncated" in plant.write_file(truncated, "a.parquet").load_rejection()
