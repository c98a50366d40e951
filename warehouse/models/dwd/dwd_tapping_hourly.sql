select
    furnace,
    hour_end,
    stopped,
    {{ get_parameter_names('tapping') | join(', ') }}
from {{ ref('dwd_parameter_hourly') }}
where basis = 'hindsight'
