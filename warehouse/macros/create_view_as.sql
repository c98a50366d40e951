{# A published view must resolve in the published copy, whose catalog has another name, and which
   does not contain the `private` database. #}
{% macro duckdb__create_view_as(relation, sql) %}
    {% if relation.database == target.database %}
        {% if '"private".' in sql %}
            {% do exceptions.raise_compiler_error(
                model.name ~ ' is a published view, so it cannot select from an intermediate model'
                ~ ' or from the settings. Materialize it as a table.'
            ) %}
        {% endif %}
        {% set sql = sql | replace('"' ~ target.database ~ '".', '') %}
    {% endif %}
    {{ dbt.duckdb__create_view_as(relation, sql) }}
{% endmacro %}
