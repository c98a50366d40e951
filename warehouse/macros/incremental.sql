{# Two incremental materializations, which rebuild only the days that int_days marks as changed.
   dbt's own strategies follow a watermark or a key, and so miss late, corrected and retracted rows.

   by_day     rebuilds each changed day independently, in batches that bound memory
   from_day   rebuilds all hours from a furnace's first changed day, in windows that bound memory;
              the model limits its inputs with join_scope() of scope.sql #}

{% materialization by_day, adapter='duckdb' %}
    {% set is_full_rebuild, batch_ids = start_incremental_build(
        "select batch_id from " ~ ref('int_batches')
        ~ " where layout = '" ~ config.require('meta').layout ~ "' order by batch_index"
    ) %}
    {% call statement('main') %}
        delete from {{ this }}
        where day_id not in (select day_id from {{ ref('int_days') }} where not is_changed)
    {% endcall %}
    {% for batch_id in batch_ids %}
        {% if batch_ids | length > 1 %}
            {% do log('Cleaning ' ~ this.name ~ ': batch ' ~ loop.index ~ ' of ' ~ loop.length, true) %}
        {% endif %}
        {% set staged_file = "getvariable('staging_directory') || '" ~ batch_id ~ ".parquet'" %}
        {% if config.require('meta').get('is_staged')
            and run_query('select 1 from glob(' ~ staged_file ~ ')') | length %}
            {# A cluster worker has already run this model's SQL on the batch. #}
            {% set query = 'from read_parquet(' ~ staged_file ~ ', hive_partitioning = false)' %}
        {% else %}
            {% set query = compiled_code %}
        {% endif %}
        {% call statement('insert') %}
            set variable batch = (
                from {{ ref('int_batches') }} as batch select batch where batch_id = '{{ batch_id }}'
            );
            insert into {{ this }} by name ({{ query }}
            )
        {% endcall %}
    {% endfor %}
    {{ return(commit_incremental_build(is_full_rebuild)) }}
{% endmaterialization %}

{# `meta.time_column` replaces hour_end as a row's time. A model with `meta.is_summary` is not
   part of the days' signatures, so that editing it or [shifts] cleans no samples again. Instead, it
   is rebuilt whole unless the same project version built it. #}
{% materialization from_day, adapter='duckdb' %}
    {% set meta = config.get('meta') or {} %}
    {% set time_column = meta.get('time_column', 'hour_end') %}
    {% set is_full_rebuild, windows = start_incremental_build(
        'select window_index from private.int_windows order by all',
        meta.get('is_summary') and not is_definition_unchanged()
    ) %}
    {% for window_index in windows or [0] %}
        {% if windows | length > 1 %}
            {% do log('Building ' ~ this.name ~ ': window ' ~ loop.index ~ ' of ' ~ loop.length, true) %}
        {% endif %}
        {% call statement('main') %}
            {% if loop.first %}
            delete from {{ this }} as built using {{ get_scope() }} as scope
            where built.furnace = scope.furnace and built.{{ time_column }} > scope.write_after;
            {% endif %}
            {% if windows | length > 1 %}
            set variable spans = (
                select spans from private.int_windows where window_index = {{ window_index }}
            );
            {% endif %}
            insert into {{ this }} by name (
                select rebuilt.* from ({{ compiled_code }}
                ) as rebuilt
                inner join {{ get_scope() }} as scope
                    on rebuilt.furnace = scope.furnace
                    and rebuilt.{{ time_column }} > scope.write_after
                    and rebuilt.{{ time_column }} <= scope.write_until
            )
        {% endcall %}
    {% endfor %}
    {{ return(commit_incremental_build(is_full_rebuild)) }}
{% endmaterialization %}

{# Recreate the table if no built day can be reused. Returns whether it did, and the values that
   `query` selects, which may depend on that. #}
{% macro start_incremental_build(query, is_outdated=false) %}
    {% set is_required = is_outdated or load_cached_relation(this) is none or should_full_refresh() %}
    {% set state_query %}
        set variable is_full_rebuild = {{ is_required }}
            or not exists (from private.int_days where not is_changed);
        select getvariable('is_full_rebuild'), to_json(array({{ query }}))::text
    {% endset %}
    {% set is_full_rebuild, values = run_query(state_query).rows[0] %}
    {% if is_full_rebuild %}
        {% if config.get('contract').enforced %}
            {% do get_assert_columns_equivalent(compiled_code) %}
        {% endif %}
        {% do drop_relation_if_exists(load_cached_relation(this)) %}
        {% do run_query('create table ' ~ this ~ ' as from (' ~ compiled_code ~ '\n) limit 0') %}
    {% endif %}
    {{ return((is_full_rebuild, fromjson(values))) }}
{% endmacro %}

{% macro commit_incremental_build(is_full_rebuild) %}
    {% set relation = this.incorporate(type='table') %}
    {% if is_full_rebuild or not is_definition_unchanged() %}
        {% do persist_docs(relation, model) %}
    {% endif %}
    {% do adapter.commit() %}
    {{ return({'relations': [relation]}) }}
{% endmacro %}
