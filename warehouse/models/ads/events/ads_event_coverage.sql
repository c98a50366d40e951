select * from {{ read_stored('events', 'event_coverage') }}
