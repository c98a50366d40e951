select
    file_index::int + 1 as partition_index,
    tag,
    minute_ms,
    first_ms,
    last_ms,
    offsets_ms,
    readings,
    scale,
    stamps as sample_count,
    good as valid_count,
    total as value_sum,
    squares as value_sum_squares,
    low as min_value,
    high as max_value,
    first_reading,
    last_reading,
    known_ms
from {{ source('raw', 'partitions') }}
