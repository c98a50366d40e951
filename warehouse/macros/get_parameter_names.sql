{# The parameter names in vocabulary.csv and plant.toml: all, or those of one theme. #}
{% macro get_parameter_names(theme=none) %}
    {%- set query %}
        select parameter from {{ source('settings', 'parameters') }}
        {% if theme %} where theme = '{{ theme }}' {% endif %}
    {%- endset %}
    {{- return(run_query(query).columns[0].values() | list if execute else []) }}
{% endmacro %}

{# The name and SQL of each formula in plant.toml, in dependency order. #}
{% macro get_plant_formulas() %}
    {%- set query %}
        select parameter, formula from {{ source('settings', 'parameters') }} where formula is not null
    {%- endset %}
    {{- return(run_query(query).rows if execute else []) }}
{% endmacro %}
