select * from {{ read_stored('balance', 'balance_daily') }}
