{{ theme_hourly('hearth') }}
