{# An incremental materialization for a model that publishes a stored result row for row.

   The names of the result's files end with a month in UTC, that of `meta.time_column`. The rows
   after the last month of the unchanged prefix are replaced. #}
{% materialization from_month, adapter='duckdb' %}
    {% set meta = config.require('meta') %}
    {% set stored_months = "private.build_state.result_months" %}
    {% set is_incremental = is_definition_unchanged() %}
    {# A transaction can write to one database only. The months that will be replaced are deleted
       from the state first, so that an interrupted build is completed by the next one. #}
    {% call statement('invalidate') %}
        create or replace temp table current_months as
        select
            '{{ model.name }}' as name,
            coalesce(
                try_strptime(replace(filename, '-', '')[-14:], '%Y%m.parquet'), '-infinity'
            ) as month,
            bit_xor(hash(parse_filename(filename), content)) as checksum
        from read_blob(getvariable('kept_directory') || 'results/{{ meta.result }}/*.parquet')
        group by all;

        delete from {{ stored_months }}
        where name = '{{ model.name }}' and ({{ not is_incremental }} or month >= (
            select min(month) from (
                from current_months
                union all
                from {{ stored_months }} where name = '{{ model.name }}'
            )
            group by month, checksum having count(*) = 1 order by month limit 1
        ));

        set variable first_changed_at = (
            select coalesce(max(month) + interval 1 month, '-infinity')::timestamptz
            from {{ stored_months }} where name = '{{ model.name }}'
        )
    {% endcall %}
    {% do adapter.commit() %}
    {% if is_incremental %}
        {% call statement('main') %}
            delete from {{ this }} where {{ meta.time_column }} >= getvariable('first_changed_at');
            insert into {{ this }} by name
            from ({{ compiled_code }}
            ) where {{ meta.time_column }} >= getvariable('first_changed_at')
        {% endcall %}
        {% do adapter.commit() %}
    {% else %}
        {% do materialization_table_duckdb() %}
    {% endif %}
    {% call statement('record') %}
        insert into {{ stored_months }}
        from current_months where month >= getvariable('first_changed_at')
    {% endcall %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}
