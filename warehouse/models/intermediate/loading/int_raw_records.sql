select
    getvariable('batch').paths[file_index::int + 1] as path,
    tag,
    sampled_ms,
    keys,
    tap,
    repeat as repeat_index,
    reading,
    known_ms,
    modified_ms
from {{ source('raw', 'partitions') }}
