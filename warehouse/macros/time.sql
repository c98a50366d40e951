{# Sample-level models count time in epoch milliseconds, because TIMESTAMPTZ arithmetic goes
   through the calendar and is many times slower. #}

{% macro hours_to_ms(hour_count) -%}
    {{ hour_count * 3600000 }}::bigint
{%- endmacro %}

{# The end of the period, aligned to the plant's time zone, that contains `timestamp_ms`. #}
{% macro ceil_to_period_ms(timestamp_ms, period_ms) -%}
    ((({{ timestamp_ms }}) + getvariable('clock_offset_ms') - 1) // {{ period_ms }} + 1)
    * {{ period_ms }} - getvariable('clock_offset_ms')
{%- endmacro %}

{% macro ceil_to_hour_ms(timestamp_ms) -%}
    ({{ ceil_to_period_ms(timestamp_ms, 3600000) }})
{%- endmacro %}

{% macro ms_to_timestamp(timestamp_ms) -%}
    make_timestamptz(({{ timestamp_ms }})::bigint * 1000)
{%- endmacro %}

{# Convert a local time to TIMESTAMPTZ. A time that occurs twice at the end of daylight saving
   resolves to its first occurrence, where timezone() alone returns the second. #}
{% macro localize_timestamp(zone, local_time) -%}
    least(
        timezone({{ zone }}, {{ local_time }}),
        timezone({{ zone }}, {{ local_time }} - interval 1 hour) + interval 1 hour
    )
{%- endmacro %}
