select
    id,
    reason,
    feed,
    file,
    furnace,
    tags,
    {{ ms_to_timestamp('first_ms') }} as first_sampled_at,
    {{ ms_to_timestamp('last_ms') }} as last_sampled_at,
    value_count,
    {{ ms_to_timestamp('withdrawn_ms') }} as withdrawn_at,
    is_restored
from {{ source('raw', 'withdrawals') }}
