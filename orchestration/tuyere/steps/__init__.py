"""The work behind each Python asset: read the warehouse, call the models, store the results."""
