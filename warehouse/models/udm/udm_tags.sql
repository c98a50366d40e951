select
    hash(feeds.furnace, tags.feed, tags.tag) as tag_id,
    feeds.furnace,
    tags.feed,
    tags.tag,
    tags.folded,
    feeds.kind,
    coalesce(tags.label, tags.tag) as label,
    tags.parameter,
    coalesce(parameters.unit, tags.unit) as unit,
    tags.unit as file_unit,
    tags.min as file_min,
    tags.max as file_max,
    tags.tag_group,
    tags.material,
    tags.circuit,
    tags.is_amount and feeds.kind <> 'sensor' as is_amount,
    -- Convert a sensor's weight per sampling period to an hourly rate.
    tags.factor * if(tags.is_amount and feeds.kind = 'sensor', 3600000 / feeds.period_ms, 1)
        as unit_factor,
    tags.shift - if(
        furnaces.pressures = 'absolute'
        and tags.parameter in ('hot_blast_pressure', 'cold_blast_pressure', 'top_pressure'),
        101.325, 0
    ) as unit_offset,
    feeds.period_ms,
    feeds.delay_ms,
    feeds.carry_ms,
    -- A raw material's assay remains valid across a stoppage.
    coalesce(
        tags.material is not null or parameters.unit = '%' and parameters.theme = 'burden', false
    )
    and not tags.is_amount and feeds.kind <> 'sensor' as is_material_assay
from {{ source('settings', 'tags') }} as tags
inner join {{ source('settings', 'feeds') }} as feeds on tags.feed = feeds.feed
inner join {{ ref('udm_furnaces') }} as furnaces on feeds.furnace = furnaces.furnace
left join {{ ref('udm_parameters') }} as parameters on tags.parameter = parameters.parameter
