select * from {{ read_stored('forecast', 'forecast_drivers') }}
