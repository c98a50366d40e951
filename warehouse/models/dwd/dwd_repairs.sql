with repairs as (
    select
        furnace,
        tag_id,
        hour_end,
        {{ ms_to_timestamp('sampled_ms') }} as sampled_at,
        raw_value,
        value,
        rule
    from {{ ref('int_sensor_imputations') }}
    where rule in ('spike', 'limit', 'gap')
    union all
    select
        furnace,
        tag_id,
        hour_end,
        sampled_at,
        raw_value,
        value,
        rule
    from {{ ref('dwd_assays') }}
    where rule is not null
    union all
    select
        furnace,
        tag_id,
        hour_end,
        hour_end as sampled_at,
        raw_value,
        value,
        quality as rule
    from {{ ref('dwd_tag_hourly') }}
    where quality in ('stuck', 'scale_jump', 'implausible')
)

select
    repairs.furnace,
    tags.feed,
    tags.tag,
    repairs.sampled_at,
    repairs.raw_value,
    repairs.value,
    repairs.rule,
    repairs.hour_end
from repairs
{{ join_scope('repairs.hour_end') }}
inner join {{ ref('udm_tags') }} as tags on repairs.tag_id = tags.tag_id
