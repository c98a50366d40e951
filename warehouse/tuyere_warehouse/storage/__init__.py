"""The build database, the result store, the plant lock and publishing."""
