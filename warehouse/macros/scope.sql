{# A subquery with one row for each furnace that has changed days. The model rewrites the hours after
   `write_after` (`write_ms`), and reads its inputs after `read_after` (`read_ms`), which is
   `lookback_days` earlier. `write_after` precedes the first change by the model's
   `meta.lookahead_hours`. The default covers the longest rule: two days and two hours.

   A large rebuild runs once for each row of int_windows. Then the model writes up to `write_until`,
   and need not read past `read_until` (`until_ms`), which adds the lookahead and a day. #}
{% macro get_scope(lookback_days=0) %}
    {%- set lookahead_hours = (config.get('meta') or {}).get('lookahead_hours', 50) %}
    {%- do ref('int_windows') if not execute %}{# A dependency of the materialization. -#}
    {%- set window_end_ms = "coalesce(getvariable('spans')[furnace].end_ms, 1::bigint << 50)" %}
    (
        select
            furnace,
            coalesce(getvariable('spans')[furnace].start_ms, if(
                getvariable('is_full_rebuild'), 0, changed_ms - {{ hours_to_ms(lookahead_hours) }}
            )) as write_ms,
            write_ms - {{ hours_to_ms(24 * lookback_days) }} as read_ms,
            {{ window_end_ms }} + {{ hours_to_ms(lookahead_hours + 24) }} as until_ms,
            {{ ms_to_timestamp('write_ms') }} as write_after,
            {{ ms_to_timestamp('read_ms') }} as read_after,
            {{ ms_to_timestamp(window_end_ms) }} as write_until,
            {{ ms_to_timestamp('until_ms') }} as read_until
        from {{ ref('int_changes') }}
        where write_ms is not null and map_contains(getvariable('spans'), furnace) is not false
    )
{% endmacro %}

{# A join that keeps the rows that the model must read. `time_column` is qualified by its table's
   alias, and is a timestamp or, if its name ends in _ms, epoch milliseconds. #}
{% macro join_scope(time_column, lookback_days=0, furnace_column=none) -%}
    {%- set start, end = ('read_ms', 'until_ms') if time_column.endswith('_ms')
        else ('read_after', 'read_until') -%}
    inner join {{ get_scope(lookback_days) }} as scope
        on {{ furnace_column or time_column.split('.')[0] ~ '.furnace' }} = scope.furnace
        and {{ time_column }} > scope.{{ start }} and {{ time_column }} <= scope.{{ end }}
{%- endmacro %}
