"""Settings, ingestion, the dbt project and publishing."""
