"""`tuyere score`, and the score of the simulated furnace, through the whole pipeline."""

from datetime import timedelta

from tuyere.simulator import Scenario, simulate
from tuyere_warehouse.storage import published

SUDDEN = ("hanging", "channelling", "skull loss")


def query_rows(plant, query, *values):
    with published.connect_warehouse(plant.paths) as db:
        return db.sql(query, params=values).fetchall()


def test_score_drops_in_first_upset_hour_with_an_affected_index_as_cause(demo):
    query = """
        select hours.change_1h, causes.parameter
        from ads_score_hourly as hours inner join ads_score_causes as causes using (hour_end)
        where hour_end = ? and causes.unit is not null -- An event, which has no unit, ranks first.
        order by rank limit 1
    """
    upsets = [u for u in simulate(Scenario(days=36), "BF1").upsets if u.kind in SUDDEN]
    assert {upset.kind for upset in upsets} == set(SUDDEN)
    for upset in upsets:
        [(change, cause)] = query_rows(demo, query, upset.start + timedelta(hours=1))
        assert change < 0
        assert cause in upset.indexes


def test_every_upset_reaches_grade_b_within_four_hours(demo):
    query = "select min(score) from ads_score_hourly where hour_end > ? and hour_end <= ?"
    for upset in simulate(Scenario(days=36), "BF1").upsets:
        assert query_rows(demo, query, upset.start, upset.start + timedelta(hours=4))[0][0] <= 0.7


def test_published_causes_sum_to_points_lost_and_median_grade_is_a(demo):
    query = """
        select median(score), max(abs(1 - score - lost)), bool_or(out_of_date)
        from ads_score_hourly inner join (
            select hour_end, sum(points_lost) as lost from ads_score_causes group by all
        ) using (hour_end)
    """
    [(median, error, out_of_date)] = query_rows(demo, query)
    assert median > 0.8
    assert error < 1e-9
    assert not out_of_date


def test_explain_shows_the_hour_containing_a_local_timestamp(demo, tuyere):
    query = "select score from ads_score_hourly where hour_end = '2025-01-05 10:00+08:00'"
    status, output, _ = tuyere("score", "explain", "2025-01-05 09:20", "--plant", demo.paths.root)
    assert status == 0
    assert f"hour ending 2025-01-05 10:00\nScore {query_rows(demo, query)[0][0]:.3f}" in output
    assert "m3/min" in output


def test_explain_parses_timestamps_and_dates(demo, tuyere):
    def run_explain(*arguments):
        return "".join(tuyere("score", "explain", *arguments, "--plant", demo.paths.root)[1:])

    assert "hour ending 2025-01-05 10:00" in run_explain("2025-01-05", "10:00")
    assert "hour ending 2025-01-05 10:00" in run_explain("2025-01-05 02:00:00+00")
    query = """select min(score) from ads_score_hourly join dwd_furnace_hourly using (hour_end)
        where day = '2025-01-03'"""
    assert f"Score {query_rows(demo, query)[0][0]:.3f}" in run_explain("2025-01-03")
    assert "Write 2025-03-01 14:00" in run_explain("yesterday")
    assert "Write 2025-03-01 14:00" in run_explain("9999-12-31")


def test_unknown_hour_version_or_furnace_is_a_usage_error(demo, tuyere):
    for arguments, message in [
        (["explain", "1999-01-01 00:00"], "No such hour"),
        (["rollback"], "no such version"),
        (["versions", "--furnace", "X"], "no furnace X"),
    ]:
        status, _, errors = tuyere("score", *arguments, "--plant", demo.paths.root)
        assert status == 2
        assert message in errors


def test_preview_adopt_and_rollback_change_the_published_version(small_copy, tuyere, monkeypatch):
    monkeypatch.setattr("tuyere.steps.score.rescoring._BATCH_HOURS", 500)
    toml, plant_option = small_copy.paths.root / "plant.toml", ("--plant", small_copy.paths.root)
    assert "already live" in tuyere("score", "preview", *plant_option)[1]
    without_forecasts = toml.read_text(encoding="utf-8").partition("[targets.")[0]
    alarm = "[score]\nalarms.blast_volume.above = 0\n"
    for change in (alarm, f"{alarm}indexes.oxygen_flow.weight = 0.1"):
        toml.write_text(without_forecasts + change, encoding="utf-8")
        assert "hours would change grade" in tuyere("score", "preview", *plant_option)[1]
    assert "1 (live)" in tuyere("score", "versions", *plant_option)[1]

    assert tuyere("score", "adopt", *plant_option)[0] == 0
    assert query_rows(small_copy, "select mode(version), mode(grade) from ads_score_hourly") == [
        (2, "C")
    ]
    assert "ALARM on blast_volume" in tuyere("score", "explain", *plant_option)[1]

    assert tuyere("score", "rollback", *plant_option)[0] == 0
    assert query_rows(small_copy, "select distinct version from ads_score_hourly") == [(1,)]
    assert query_rows(small_copy, "select version from ads_score_versions where live") == [(1,)]
