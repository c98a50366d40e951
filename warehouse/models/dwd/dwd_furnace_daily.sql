-- depends_on: {{ ref('int_changes') }}
select * exclude (period, shift, shift_start, shift_end)
from {{ ref('int_period_summaries') }}
where period = 'day'
order by furnace, day
