with furnaces as (
    select
        furnaces.* exclude (label),
        (
            select list({ 'parameter': tags.parameter, 'in_use_from': tags.in_use_from })
            from {{ ref('int_tag_starts') }} as tags
            where tags.furnace = furnaces.furnace and tags.parameter is not null
        ) as tag_starts
    from {{ ref('udm_furnaces') }} as furnaces
)

select
    parameters.*,
    furnaces.* exclude (furnace, tag_starts),
    hours.stopped,
    hours.running_since,
    [t['parameter'] for t in furnaces.tag_starts if t['in_use_from'] <= hour_end] as tagged,
    false as is_tap
from {{ ref('int_measured_parameters') }} as parameters
inner join furnaces using (furnace)
inner join {{ ref('dwd_furnace_hourly') }} as hours using (furnace, hour_end)
union all by name
select
    *,
    []::text[] as tagged,
    true as is_tap
from {{ ref('int_taps') }}
