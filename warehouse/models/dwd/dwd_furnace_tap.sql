-- depends_on: {{ ref('int_changes') }}
select
    furnace,
    first_sampled_at,
    tap,
    {{ get_parameter_names('tapping') | reject('eq', 'vanadium_recovery') | join(', ') }},
    last_sampled_at
from {{ ref('int_plant_formulas') }}
where is_tap
order by furnace, first_sampled_at
