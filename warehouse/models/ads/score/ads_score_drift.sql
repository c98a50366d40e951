select * from {{ read_stored('score', 'score_drift') }}
