"""plant.toml, tags.csv, units and the parameter catalog."""
