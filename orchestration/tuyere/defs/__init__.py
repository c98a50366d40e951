"""The Dagster definitions: assets, jobs, the sensor, the schedule and the session resource."""
