select
    furnace,
    feed,
    tag,
    parameter,
    sampled_at,
    known_at,
    raw_value as value,
    keys
from {{ ref('dwd_assays') }}
where rule is null or rule = 'lone'
