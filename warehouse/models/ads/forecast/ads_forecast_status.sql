{{ publish_stored('forecast', 'forecast_status') }}
