select
    feed,
    file,
    status,
    rows_read,
    rows_rejected,
    message,
    {{ ms_to_timestamp('modified_ms') }} as modified_at,
    {{ ms_to_timestamp('loaded_ms') }} as loaded_at
from {{ source('raw', 'files') }}
