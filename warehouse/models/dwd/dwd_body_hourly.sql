{{ theme_hourly('body') }}
