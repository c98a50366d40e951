-- Tap numbers restart each year or day, so a number that recurs after 12 hours is a new tap. No tap
-- lasts a day, so each later sample of such a series is a tap of its own.
with samples as (
    select
        assays.*,
        coalesce(assays.tap, assays.keys) as tap_key,
        assays.tap is null or coalesce(
            epoch_ms(assays.sampled_at) - epoch_ms(lag(assays.sampled_at) over (
                partition by assays.furnace, assays.tap order by assays.sampled_at
            )) > {{ hours_to_ms(12) }},
            true
        ) as is_tap_start
    from {{ ref('dwd_assays') }} as assays
    {{ join_scope('assays.hour_end', lookback_days=2) }}
    inner join {{ ref('udm_parameters') }} as parameters using (parameter)
    where parameters.theme = 'tapping' and assays.rule is null
),

grouped as (
    select
        *,
        coalesce(max(if(is_tap_start, sampled_at, null)) over (
            partition by furnace, tap_key
            order by epoch_ms(sampled_at) range {{ 24 * 3600000 }} preceding
        ), sampled_at) as first_sampled_at
    from samples
)

select
    furnace,
    first_sampled_at,
    nullif(tap_key, '') as tap,
    {% for name in get_parameter_names('tapping') -%}
        avg(value) filter (parameter = '{{ name }}') as {{ name }},
    {% endfor %}
    max(sampled_at) as last_sampled_at
from grouped
group by furnace, first_sampled_at, tap_key
