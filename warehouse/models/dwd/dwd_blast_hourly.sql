{{ theme_hourly('blast') }}
