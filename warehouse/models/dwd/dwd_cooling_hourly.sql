{{ theme_hourly('cooling') }}
