"""The dbt project's location, its dbt-duckdb plugin and its in-process runner."""
