{%- set neighbour_ms = hours_to_ms(48) -%}
{%- set min_fence_samples = 12 -%}

with records as not materialized (
    select
        records.*,
        tags.feed,
        tags.tag,
        tags.parameter,
        tags.is_amount,
        tags.carry_ms,
        -- A weight or a manual total has no usual range: a stoppage makes it a fraction of normal.
        (tags.parameter in ('tap_weight', 'tap_duration') or tags.unit in ('t', 'kg')) is true
        or tags.kind = 'manual' and coalesce(tags.unit, '') not in ('%', 'degC', '°C') as is_total,
        if(records.is_beyond_limits, null, records.value) as valid_value,
        plant.cleaning = 'paper' as is_paper_method,
        -- A value is carried for up to 7 days, and is compared with neighbours within 2 days.
        records.sampled_ms > scope.write_ms - {{ hours_to_ms(24 * 10) }} as is_recent
    from (select * exclude (feed) from {{ ref('int_records') }}) as records
    {{ join_scope('records.sampled_ms', lookback_days=70) }}
    inner join {{ ref('udm_tags') }} as tags on records.tag_id = tags.tag_id
    cross join {{ ref('udm_plant') }} as plant
),

days as (
    select
        tag_id,
        sampled_ms // 86400000 as day,
        list(valid_value) filter (valid_value is not null and not is_amount) as readings,
        max(interval_ms) filter (interval_ms <= {{ hours_to_ms(24 * 38) }}) as max_interval_ms
    from (
        select
            *,
            sampled_ms - lag(sampled_ms) over (partition by tag_id order by sampled_ms)
                as interval_ms
        from records
    )
    group by all
),

history as (
    select
        tag_id,
        day,
        flatten(list(readings) over previous_month) as readings,
        median(max_interval_ms) over previous_month as usual_interval_ms
    from days
    window
        previous_month as (
            partition by tag_id order by day range between 30 preceding and 1 preceding
        )
),

quartiles as (
    select
        tag_id,
        day,
        usual_interval_ms,
        if(
            len(readings) >= {{ min_fence_samples }},
            list_aggregate(readings, 'quantile_cont', [0.25, 0.5, 0.75]),
            null
        ) as q
    from history
),

-- `confirmation_level` is set for a value beyond the outer Tukey fences of the previous 30 days.
fenced as (
    select
        records.*,
        quartiles.usual_interval_ms,
        quartiles.q[2] as median_value,
        -- A coarsely rounded assay can have an IQR of zero, which would reject every other value.
        if(is_paper_method, q[3] - q[1], coalesce(nullif(q[3] - q[1], 0), abs(median_value) / 2))
            as iqr,
        case
            when is_amount or (is_total or iqr = 0) and not is_paper_method then null
            when valid_value > q[3] + 3 * iqr
                then least(q[3] + 1.5 * iqr, (valid_value + median_value) / 2)
            when valid_value < q[1] - 3 * iqr
                then greatest(q[1] - 1.5 * iqr, (valid_value + median_value) / 2)
        end as confirmation_level
    from records
    inner join quartiles
        on records.tag_id = quartiles.tag_id and records.sampled_ms // 86400000 = quartiles.day
    where records.is_recent
),

suspect_tags as (
    select tag_id from fenced
    where confirmation_level is not null
),

neighboured as (
    select
        *,
        list({ 'ms': sampled_ms, 'value': valid_value }) over (
            partition by tag_id, is_beyond_limits order by sampled_ms, keys, repeat_index
            rows between 2 preceding and 2 following exclude current row
        ) as neighbours
    from fenced
    semi join suspect_tags using (tag_id)
    union all by name
    select * from fenced
    anti join suspect_tags using (tag_id)
),

-- Such a value is kept if a neighbour passes `confirmation_level`, or if no later assay exists.
classified as (
    select
        *,
        case
            when is_beyond_limits then 'limit'
            when confirmation_level is null then null
            when is_paper_method then 'fence'
            when
                [n for n in neighbours if n.ms - sampled_ms between 1 and {{ neighbour_ms }}] <> []
                and [
                    n for n in neighbours
                    if abs(n.ms - sampled_ms) <= {{ neighbour_ms }}
                    and (n.value - confirmation_level) * (value - median_value) >= 0
                ] = []
                then 'lone'
        end as rule
    from neighboured
),

carried as (
    select
        *,
        coalesce(carry_ms, least(
            greatest(2 * coalesce(usual_interval_ms, {{ hours_to_ms(12) }}), {{ hours_to_ms(8) }}),
            {{ hours_to_ms(168) }}
        ))::bigint as max_carry_ms,
        last_value(if(rule is null, { 'ms': sampled_ms, 'value': value }, null) ignore nulls) over (
            partition by tag_id order by sampled_ms, keys, repeat_index rows unbounded preceding
        ) as last_valid
    from classified
)

select
    furnace,
    feed,
    tag,
    tag_id,
    parameter,
    {{ ms_to_timestamp('sampled_ms') }} as sampled_at,
    {{ ms_to_timestamp(ceil_to_hour_ms('sampled_ms')) }} as hour_end,
    {{ ms_to_timestamp('known_ms') }} as known_at,
    keys,
    tap,
    file,
    carried.value as raw_value,
    if(sampled_ms - last_valid.ms <= max_carry_ms, last_valid.value, null) as value,
    rule,
    max_carry_ms / 3600000 as carry_h
from carried
