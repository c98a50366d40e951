select * from {{ read_stored('backtest', 'backtest') }}
