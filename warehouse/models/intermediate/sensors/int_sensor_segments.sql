-- Readings that all lie within the radius of each other contain no outlier. The stored statistics
-- prove that for most hours, for most minutes of the other hours, and for both ends of a minute
-- with a spike. Only the remaining samples are decoded and scanned.
with hours as materialized (select * from {{ ref('int_sensor_hour_statistics') }}),

duplicates as (
    select
        tag_id,
        minute_ms,
        max(precedence) as max_precedence
    from {{ ref('int_sensor_minutes') }}
    semi join (
        select * from hours
        where has_duplicates
    ) using (tag_id, hour_ms)
    group by all
    having count(*) > 1
),

flagged_minutes as materialized (
    select
        minutes.* exclude (readings),
        duplicates.max_precedence is not null as is_duplicated,
        precedence = coalesce(duplicates.max_precedence, precedence) as is_latest,
        hours.may_have_spikes and (period_ms > 10000 or max_value - min_value > hours.radius)
            as may_have_spike,
        if(may_have_spike or is_duplicated, hours.radius, null) as radius,
        is_latest and is_complete and not may_have_spike
        and (period_ms < 60000 or not is_duplicated) as is_clean_minute,
        if(is_clean_minute, null, minutes.readings) as encoded_readings,
        1::bigint << ((hour_ms - minute_ms) // 60000) as minute_bit
    from {{ ref('int_sensor_minutes') }} as minutes
    inner join hours using (tag_id, hour_ms)
    left join duplicates using (tag_id, minute_ms)
    where not hours.is_clean
),

clean_masks as (
    select
        tag_id,
        hour_ms,
        bit_or(minute_bit) as clean_mask
    from flagged_minutes
    where is_clean_minute
    group by all
),

-- Consecutive clean minutes have the same number of other minutes after them in the hour.
clean_minutes as (
    select
        *,
        if(period_ms < 60000, bit_count(~clean_mask & (minute_bit - 1)), minute_ms) as segment_id
    from flagged_minutes
    inner join clean_masks using (tag_id, hour_ms)
    where is_clean_minute
),

-- Where files overlap, a clean minute from the latest file makes its duplicates redundant.
decoded_minutes as (
    select
        *,
        {{ decode_readings('encoded_readings') }} as readings,
        list_median(readings) as median_reading
    from flagged_minutes
    left join clean_masks using (tag_id, hour_ms)
    where
        not is_clean_minute and (valid_count > 0 or is_change_only or is_duplicated)
        and coalesce(clean_mask, 0) & minute_bit = 0
),

-- Scan from the first to the last sample that is far from the median, plus one window on each side.
scan_ranges as (
    select
        *,
        [(abs(x - median_reading) > radius / 2) is true for x in readings] as is_far,
        is_complete and not is_duplicated and offsets_ms is null and list_contains(is_far, true)
        and sample_count * period_ms = 60000 and last_ms - first_ms = 60000 - period_ms
            as is_regular,
        list_position(is_far, true) - {{ get_spike_window_periods() }} as leading_count,
        list_position(list_reverse(is_far), true) - {{ get_spike_window_periods() }} - 1
            as trailing_count,
        if(is_regular, greatest(leading_count, 1), 1) as scan_start,
        sample_count - if(is_regular, greatest(trailing_count, 0), 0) as scan_end
    from decoded_minutes
),

minute_slices as (
    select
        *,
        unnest([1, scan_start, scan_end + 1]) as first_index,
        unnest([scan_start - 1, scan_end, sample_count]) as last_index,
        unnest([false, true, false]) as needs_sample_scan
    from scan_ranges
)

select
    day_id,
    tag_id,
    hour_ms,
    is_change_only,
    false as needs_sample_scan,
    hour_ms as to_ms,
    3600000 as length_ms,
    1 as valid_count,
    mean as value_sum,
    mean_square as value_sum_squares,
    hour_min as min_value,
    hour_max as max_value,
    hour_first as first_reading,
    hour_last as last_reading,
    known_ms
from hours
where is_clean
union all by name
select
    any_value(day_id) as day_id,
    tag_id,
    hour_ms,
    bool_or(is_change_only) as is_change_only,
    false as needs_sample_scan,
    {{ ceil_to_period_ms('max(minute_ms)', 'greatest(period_ms, 60000)') }} as to_ms,
    count(*) * greatest(period_ms, 60000) as length_ms,
    max(valid_count) as valid_count,
    avg(value_sum / valid_count) * max(valid_count) as value_sum,
    avg(value_sum_squares / valid_count) * max(valid_count) as value_sum_squares,
    min(min_value) as min_value,
    max(max_value) as max_value,
    arg_min(first_reading, minute_ms) as first_reading,
    arg_max(last_reading, minute_ms) as last_reading,
    max(known_ms) as known_ms
from clean_minutes
group by tag_id, hour_ms, period_ms, segment_id
union all by name
select
    day_id,
    tag_id,
    hour_ms,
    is_change_only,
    needs_sample_scan,
    minute_ms - 60000 + last_index * period_ms as to_ms,
    (last_index - first_index + 1) * period_ms as length_ms,
    readings[first_index:last_index] as samples,
    len(samples) as valid_count,
    list_sum(samples) as value_sum,
    list_sum([x * x for x in samples]) as value_sum_squares,
    list_min(samples) as min_value,
    list_max(samples) as max_value,
    samples[1] as first_reading,
    samples[-1] as last_reading,
    known_ms,
    period_ms,
    precedence,
    file_min,
    file_max,
    radius,
    minute_ms - 60000 as minute_start_ms,
    coalesce(offsets_ms, [
        first_ms + (last_ms - first_ms) * n // greatest(sample_count - 1, 1)
        for n in range(first_index - 1, last_index)
    ]) as offsets_ms
from minute_slices
where first_index <= last_index
