select
    furnace,
    hour_end,
    stopped,
    {{ get_parameter_names('burden') | join(', ') }}
from {{ ref('dwd_parameter_hourly') }}
where basis = 'hindsight'
