"""Whether the grades of a plant are informative: `python -m benchmarks.grades PLANT...`.

Each PLANT is a directory on which `tuyere run` has published scores.
"""

import sys

import duckdb

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.published import connect_warehouse

HOURS = """
    create temporary table hours as
    select
        scores.*, hours.day, causes.parameter as first_cause, grade in ('C', 'D') as is_upset,
        blast_volume < 0.8 * median(blast_volume) over week as is_wind_cut,
        avg(hot_metal_temperature) over taps < 1475 and avg(hot_metal_si) over taps < 0.25
            as is_cold,
        gas_utilisation is null and blast_volume is not null as is_analyser_dead
    from ads_input_parameters
    inner join ads_score_hourly as scores using (furnace, hour_end)
    inner join dwd_furnace_hourly as hours using (furnace, hour_end)
    left join (from ads_score_causes where rank = 1) as causes using (furnace, hour_end)
    window
        ordered as (partition by furnace order by hour_end),
        week as (ordered rows 167 preceding),
        taps as (ordered rows 2 preceding)
"""
QUERIES = {
    "Months after the first; informative is at least 40% A or A+ and at most 20% C or D": """
        select
            furnace, count(*) as months, count_if(good >= 0.4 and poor <= 0.2) as informative,
            min(good).round(2) as least_a, max(poor).round(2) as most_c_or_d
        from (
            select
                furnace, date_trunc('month', day) as month,
                avg((grade in ('A+', 'A'))::int) as good, avg(is_upset::int) as poor
            from hours group by furnace, month having count(grade) > 72
            qualify row_number() over (partition by furnace order by month) > 1
        )
        group by all
    """,
    "Hours with the blast under 80% of its 7-day median": """
        select furnace, count(*) as hours, count_if(is_upset) as c_or_d
        from hours where is_wind_cut group by all
    """,
    "Episodes with 3-hour means under 1475 degC and 0.25% Si": """
        select
            furnace, count(*) as episodes, count_if(is_upset) as c_or_d,
            count_if(is_named) as heat_named_first
        from (
            select
                furnace, episode, bool_or(is_upset) as is_upset,
                bool_or(
                    is_upset and first_cause similar to 'hot_metal_(temperature|si.*)|cold_hearth'
                ) as is_named
            from (
                select
                    *, count_if(is_cold is not true) over (partition by furnace order by hour_end)
                        as episode
                from hours
            )
            where is_cold group by all
        )
        group by all
    """,
    "Hours with no gas analysis, and the hours within two days of one": """
        select
            furnace, is_analyser_dead, count(*) as hours, median(score).round(3) as median_score,
            avg((grade in ('A+', 'A'))::int).round(2) as a, avg(is_upset::int).round(2) as c_or_d
        from (
            from hours qualify bool_or(is_analyser_dead) over (
                partition by furnace order by hour_end rows between 48 preceding and 48 following
            )
        )
        group by all order by all
    """,
    "Share of running hours in each alarm": """
        select
            furnace, parameter, count(*) as hours,
            (count(*) / any_value(hour_count)).round(4) as share
        from ads_score_causes
        inner join (select *, count(*) over (partition by furnace) as hour_count from hours)
            using (furnace, hour_end)
        where ads_score_causes.alarm group by furnace, parameter order by all
    """,
}


def print_measurements(db: duckdb.DuckDBPyConnection) -> None:
    db.execute(HOURS)
    for title, query in QUERIES.items():
        print(title, db.sql(query), sep="\n")


def main() -> None:
    for directory in sys.argv[1:]:
        print(directory)
        with connect_warehouse(PlantPaths.find(directory)) as db:
            print_measurements(db)


if __name__ == "__main__":
    main()
