select * from {{ read_stored('operators', 'operator_records') }}
