"""Writing query results and published tables to files and to other databases."""
