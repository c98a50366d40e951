"""Executing runs: in the current process, or under the supervisor of `tuyere serve`."""
