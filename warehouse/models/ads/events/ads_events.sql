select * from {{ read_stored('events', 'events') }}
