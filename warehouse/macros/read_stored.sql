{# Read the Parquet files that a Python step stores under data/kept/results, cast to the declared
   column types. The result is empty until a file exists. A source that declares no columns uses
   those of the calling model.

   Every file must have every declared column. A column that a file may lack, because the step does
   not always write it or an earlier release did not, is declared with
   `config: {meta: {optional: true}}` and reads as NULL there. #}
{% macro read_stored(source_name, table_name) %}
    {%- set relation = source(source_name, table_name) %}
    {%- if not execute %}
        {{- return(relation) }}
    {%- endif %}
    {%- set node = graph.sources['source.tuyere.' ~ source_name ~ '.' ~ table_name] %}
    {%- set columns = (node.columns or model.columns).values() | list %}
    {%- set files = "getvariable('kept_directory') || 'results/" ~ table_name ~ "/*.parquet'" %}
    (
        select
            {%- for column in columns %}
            "{{ column.name }}"::{{ column.data_type }} as "{{ column.name }}"{{ ',' if not loop.last }}
            {%- endfor %}
        from (
            select
                {%- for column in columns %}
                null as "{{ column.name }}"{{ ',' if not loop.last }}
                {%- endfor %}
            where false
            {%- if run_query('select 1 from glob(' ~ files ~ ') limit 1') | length %}
            {%- do assert_required_columns(files, columns) %}
            union all by name
            select * from read_parquet({{ files }}, union_by_name = true, hive_partitioning = false)
            {%- endif %}
        )
    )
{% endmacro %}

{% macro assert_required_columns(files, columns) %}
    {% set required = columns | rejectattr('config.meta.optional') | map(attribute='name') | list %}
    {% set query %}
        select file_name, array_to_string([c for c in {{ required }} if c not in names], ', ') as missing
        from (select file_name, list(name) as names from parquet_schema({{ files }}) group by all)
        where missing <> ''
        limit 1
    {% endset %}
    {% for file_name, missing in run_query(query) %}
        {% do exceptions.raise_compiler_error(
            file_name ~ ' lacks columns that ' ~ model.name ~ ' requires: ' ~ missing
            ~ '. Rerun `tuyere run`, or restore the file from a backup. If the columns are new, '
            ~ 'declare them with `config: {meta: {optional: true}}`.'
        ) %}
    {% endfor %}
{% endmacro %}
