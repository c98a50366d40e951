"""Rule-based detection of furnace events. docs/events.md describes each rule.

1. `detection.find_segments` evaluates the sensor rules on a window of samples, and
   `hearth.find_hearth_segments` evaluates the assay rules. Both return segments: spans in which a
   rule's condition held.
2. `episodes.build_events` merges the segments of a furnace's whole history into events.

Every result depends only on earlier data, so windows can be evaluated independently.
"""
