{{ theme_hourly('top') }}
