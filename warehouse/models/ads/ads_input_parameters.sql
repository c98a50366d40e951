{#- A new parameter must not change the fingerprints of stored scores. So one that format 1 lacks
    is hashed only where it has a value, and not at all if it follows from the others. -#}
{%- set stored_names = var('format_1_parameters') -%}
{%- set redundant_names = ['oxygen_enrichment', 'ore_coke_ratio'] -%}
{%- set other_names = get_parameter_names()
    | reject('in', stored_names) | reject('in', redundant_names) -%}

select
    hours.furnace,
    hours.hour_end,
    hours.running_since,
    -- Single precision, because the last digits of a sum depend on the order of its terms.
    hash(try_cast(
        [known.{{ stored_names | join(', known.') }}]
        || [x for x in [known.{{ other_names | join(', known.') }}] if x is not null] as float[]
    )) as fingerprint,
    known.{{ get_parameter_names() | join(', known.') }}
from {{ ref('dwd_furnace_hourly') }} as hours
{{ join_scope('hours.hour_end') }}
left join {{ ref('dwd_parameter_hourly') }} as known
    on
        hours.furnace = known.furnace and hours.hour_end = known.hour_end
        and known.basis = 'known' and not known.stopped
where not hours.stopped
order by hours.furnace, hours.hour_end
