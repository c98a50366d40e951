{# A hash of what decides the incremental models' rows: the SQL, seed files and configuration of
   those models and of their ancestors. Descriptions, tests and file paths are not part of it. #}
{% macro hash_incremental_models() %}
    {% if not execute %}
        {{ return('') }}
    {% endif %}
    {% set nodes = graph.nodes.values()
        | selectattr('config.materialized', 'in', ('by_day', 'from_day'))
        | rejectattr('config.meta.is_summary') | list %}
    {% set visited_ids = nodes | map(attribute='unique_id') | list %}
    {% set definitions = [] %}
    {% for node in nodes %}
        {% do definitions.append(tojson([
            node.name, node.checksum.checksum, node.config.materialized, node.config.meta,
            node.config.get('column_types')
        ], sort_keys=true)) %}
        {% for parent_id in node.depends_on.get('nodes', [])
            if parent_id in graph.nodes and parent_id not in visited_ids %}
            {% do visited_ids.append(parent_id) %}
            {% do nodes.append(graph.nodes[parent_id]) %}
        {% endfor %}
    {% endfor %}
    {{ return(local_md5(definitions | sort | join)) }}
{% endmacro %}
