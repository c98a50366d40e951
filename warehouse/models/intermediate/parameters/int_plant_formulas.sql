-- The formulas of [parameters.NAME] in plant.toml, each after its inputs. As with the built-in
-- formulas, a tag in use takes precedence. A result that is undefined or infinite is NULL.
{%- set formulas = get_plant_formulas() %}

with step_0 as (select * from {{ ref('int_derived_parameters') }})
{%- for name, formula in formulas %},

    step_{{ loop.index }} as (
        select
            * replace (
                coalesce({{ name }}, if(
                    '{{ name }}' in tagged or not isfinite(try(({{ formula }})::double)),
                    null, try(({{ formula }})::double)
                )) as {{ name }}
            )
        from step_{{ loop.index0 }}
    )
{%- endfor %}

select * from step_{{ formulas | length }}
