select
    furnace,
    hour_end,
    {{ get_parameter_names() | join(', ') }}
from {{ ref('dwd_parameter_hourly') }}
where basis = 'measured' and not stopped
