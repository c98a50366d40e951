select * from {{ read_stored('comparison', 'paper_components') }}
