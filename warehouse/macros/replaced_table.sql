{# The project's default materialization: dbt's `table`, in fewer statements.

   dbt spends more on each statement than DuckDB spends on most of these models, and `table` issues
   thirteen. If the definition is unchanged, its contract has been checked already. #}
{% materialization replaced_table, adapter='duckdb', supported_languages=['sql', 'python'] %}
    {% set existing_relation = load_cached_relation(this) %}
    {% if model.language != 'sql' or config.get('indexes') or existing_relation and existing_relation.is_view %}
        {{ return(materialization_table_duckdb()) }}
    {% endif %}
    {% set relation = this.incorporate(type='table') %}
    {% set has_contract = config.get('contract').enforced %}
    {{ run_hooks(pre_hooks) }}
    {% if has_contract and not is_definition_unchanged() %}
        {% do get_assert_columns_equivalent(compiled_code) %}
    {% endif %}
    {% call statement('main') %}
        {% if has_contract %}
            create or replace table {{ relation }} {{ get_table_columns_and_constraints() }};
            insert into {{ relation }} by name ({{ compiled_code }}
            );
            {{ alter_relation_comment(relation, model.description) }}
            {% for column in model.columns.values() %}
                comment on column {{ relation }}.{{ adapter.quote(column.name) }}
                is {{ duckdb_escape_comment(column.description) }};
            {% endfor %}
        {% else %}
            create or replace table {{ relation }} as ({{ compiled_code }}
            )
        {% endif %}
    {% endcall %}
    {% if not has_contract %}
        {% do persist_docs(relation, model) %}
    {% endif %}
    {{ run_hooks(post_hooks) }}
    {% do adapter.commit() %}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}

{# Whether this version of the project built the existing relation. dbt_support/reuse.py sets the
   variable, so under plain dbt this is false. #}
{% macro is_definition_unchanged() %}
    {{ return(model.name in var('unchanged_definitions', [])) }}
{% endmacro %}
