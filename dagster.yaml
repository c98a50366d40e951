# For `dagster dev` in a checkout. `tuyere serve` has its own settings, in runtime/instance.py.
telemetry: {enabled: false}
nux: {enabled: false}
