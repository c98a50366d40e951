select * from {{ read_stored('alerts', 'alerts') }}
