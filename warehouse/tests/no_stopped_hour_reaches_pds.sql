select
    furnace,
    hour_end
from {{ ref('pds_parameter_hourly') }}
anti join (
    select * from {{ ref('dwd_furnace_hourly') }}
    where not stopped
) using (furnace, hour_end)
