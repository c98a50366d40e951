"""Detect furnace events in the warehouse, store them, and raise their alerts."""
