"""The raw store: every number that a feed delivered, as content-addressed Parquet partitions."""
