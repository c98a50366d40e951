-- depends_on: {{ ref('int_changes') }}
select
    furnace,
    shift_start,
    shift_end,
    * exclude (period, furnace, shift_start, shift_end)
from {{ ref('int_period_summaries') }}
where period = 'shift'
order by furnace, shift_start
