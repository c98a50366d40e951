{# `columns` and hour_end are a unique key of the rows that this build wrote. A bit mask of 60 hours
   stands for their rows, which bounds the memory of a first build. #}
{% test new_rows_unique(model, columns) %}
    select built.{{ columns | join(', built.') }}, min(built.hour_end) as first_hour_end
    from {{ model }} as built
    inner join {{ get_scope() }} as scope
        on built.furnace = scope.furnace and built.hour_end > scope.write_after
    group by built.{{ columns | join(', built.') }}, epoch_ms(built.hour_end) // {{ hours_to_ms(60) }}
    having count(*) > bit_count(bit_or(1::bigint << (epoch_ms(built.hour_end) // 3600000 % 60)))
{% endtest %}
