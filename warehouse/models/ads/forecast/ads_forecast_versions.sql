-- Versions stored before horizons were a setting all have the default ones.
select * replace (coalesce(horizons, [1, 2, 3, 4]) as horizons)
from {{ read_stored('forecast', 'forecast_versions') }}
