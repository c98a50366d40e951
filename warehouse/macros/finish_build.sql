{# The on-run-end hook. It updates the tables in private.build_state, and publishes. #}
{% macro finish_build(results) %}
    {% if execute and flags.WHICH in ('run', 'build', 'retry') and results %}
        {% set built_nodes = results | selectattr('status', 'eq', 'success')
            | map(attribute='node') | list %}
        {% set relations = graph.nodes.values() | selectattr('resource_type', 'in', ('model', 'seed', 'snapshot'))
            | rejectattr('config.materialized', 'eq', 'ephemeral') | list %}
        {# The plant's own nodes (dbt_support/plant_project.py) never decide whether to publish. #}
        {% do record_plant_relations(relations | selectattr('package_name', 'eq', 'plant') | list) %}
        {% set relations = relations | rejectattr('package_name', 'eq', 'plant') | list %}
        {% set built_nodes = built_nodes | rejectattr('package_name', 'eq', 'plant') | list %}
        {% do record_relations(relations, built_nodes) %}
        {% if is_warehouse_built(relations, built_nodes) and are_seeds_loaded(relations) %}
            {% do mark_days_built() %}
            {% do drop_orphan_relations() %}
        {% endif %}
        {% if not results | selectattr('status', 'in', ('error', 'fail', 'skipped')) | list %}
            {# dbt-duckdb lets a macro call a plugin only this way. See Plugin.store. #}
            {% do adapter.store_relation('tuyere', none, [], '', '', {}) %}
        {% endif %}
    {% endif %}
{% endmacro %}

{# Record the relations that the project defines, for the publish guard; the input hash of each
   relation built, for dbt_support/reuse.py (plain dbt has none); and the loaded seeds. #}
{% macro record_relations(relations, built_nodes) %}
    {% set input_hashes = var('input_hashes', {}) %}
    {% set query %}
        create or replace table private.build_state.relations as
        {{ select_relation_names(relations) }};
        {% if built_nodes %}
        insert or replace into private.build_state.input_hashes values
        {% for node in built_nodes %}('{{ node.name }}', '{{ input_hashes.get(node.name, var('project_version', '')) }}'),{% endfor %};
        {% endif %}
        {% for seed in built_nodes if seed.resource_type == 'seed' %}
        insert or replace into private.build_state.seeds
        values ('{{ seed.name }}', '{{ seed.checksum.checksum }}');
        {% endfor %}
    {% endset %}
    {% do run_query(query) %}
{% endmacro %}

{# Record the plant's relations, which a build of the project alone must not drop, and drop those
   that the plant no longer defines. #}
{% macro record_plant_relations(relations) %}
    {% if relations %}
        {% set query %}
            with current_relations as ({{ select_relation_names(relations) }})
            select table_catalog, table_schema, table_name, if(table_type = 'VIEW', 'view', 'table')
            from information_schema.tables
            semi join private.build_state.plant_relations using (table_catalog, table_schema, table_name)
            anti join current_relations using (table_catalog, table_schema, table_name)
        {% endset %}
        {% do drop_relations(query) %}
        {% do run_query(
            'create or replace table private.build_state.plant_relations as ' ~ select_relation_names(relations)
        ) %}
    {% endif %}
{% endmacro %}

{% macro select_relation_names(nodes) %}
    select
        unnest({{ nodes | map(attribute='database') | list }}) as table_catalog,
        unnest({{ nodes | map(attribute='schema') | list }}) as table_schema,
        unnest({{ nodes | map(attribute='alias') | list }}) as table_name
{% endmacro %}

{# Whether this invocation built every table that does not depend on a Python step's results,
   except those that `tuyere run` reuses. #}
{% macro is_warehouse_built(relations, built_nodes) %}
    {% set exempt_ids = [] %}
    {% for source in graph.sources.values() if 'step_results' in source.tags + source.config.tags %}
        {% do exempt_ids.append(source.unique_id) %}
    {% endfor %}
    {% set models = graph.nodes.values() | selectattr('resource_type', 'eq', 'model') | list %}
    {% for parent_id in exempt_ids %}
        {% for node in models if parent_id in node.depends_on.nodes and node.unique_id not in exempt_ids %}
            {% do exempt_ids.append(node.unique_id) %}
        {% endfor %}
    {% endfor %}
    {{ return(not relations
        | selectattr('resource_type', 'eq', 'model')
        | rejectattr('config.materialized', 'eq', 'view')
        | rejectattr('name', 'in', var('input_hashes', {}))
        | rejectattr('unique_id', 'in', exempt_ids + built_nodes | map(attribute='unique_id') | list)
        | list) }}
{% endmacro %}

{# `dbt run` loads no seeds, so it may have built the models from an outdated one. #}
{% macro are_seeds_loaded(relations) %}
    {% set checksums = relations | selectattr('resource_type', 'eq', 'seed')
        | map(attribute='checksum.checksum') | list %}
    {{ return(not checksums or not run_query(
        'select unnest(' ~ checksums ~ ') except select checksum from private.build_state.seeds'
    ) | length) }}
{% endmacro %}

{# Until this runs, changed days stay changed, so the next build completes a failed or partial one. #}
{% macro mark_days_built() %}
    {% do run_query(
        'create or replace table private.build_state.days as '
        ~ 'select day_id, furnace, day_ms, signature from private.int_days where signature is not null'
    ) %}
{% endmacro %}

{# dbt leaves the relation of a renamed or deleted model in place, where it would be published. #}
{% macro drop_orphan_relations() %}
    {% set query %}
        select table_catalog, table_schema, table_name, if(table_type = 'VIEW', 'view', 'table')
        from information_schema.tables
        anti join private.build_state.relations using (table_catalog, table_schema, table_name)
        anti join private.build_state.plant_relations using (table_catalog, table_schema, table_name)
        where table_catalog in ('{{ target.database }}', 'private') and table_schema = 'main'
    {% endset %}
    {% do drop_relations(query) %}
{% endmacro %}

{% macro drop_relations(query) %}
    {% for database, schema, identifier, type in run_query(query) %}
        {% do adapter.drop_relation(api.Relation.create(database, schema, identifier, type)) %}
    {% endfor %}
{% endmacro %}
