{# k of the distance rule: the maximum number of consecutive samples in a spike. Above a period of
   10 s, two samples already span a real change of the process. #}
{% macro get_max_spike_samples() -%}
    if(period_ms <= 10000, 3, 1)
{%- endmacro %}

{# The half-width of the distance rule's window, in sampling periods. #}
{% macro get_spike_window_periods() -%}
    5
{%- endmacro %}

{# The factor from an hour's charged total to its charging rate. An hour contains a whole number of
   charges, so the fraction comes from their spacing. The correction is at most one charge. #}
{% macro compute_pace(window_clause='') -%}
    {%- set charge_count = 'count(distinct sampled_at) ' ~ window_clause -%}
    if(is_amount and {{ charge_count }} > 2, 1 + greatest(-1, least(1,
        3600 * ({{ charge_count }} - 1)
        / (epoch(max(sampled_at) {{ window_clause }}) - epoch(min(sampled_at) {{ window_clause }}))
        - {{ charge_count }}
    )) / {{ charge_count }}, null)
{%- endmacro %}

{# An aggregate: the mean of `value` weighted by `weight`, over the rows where both are not NULL. #}
{% macro compute_weighted_mean(value, weight) -%}
    sum({{ value }} * ({{ weight }})) / nullif(sum({{ weight }}) filter ({{ value }} is not null), 0)
{%- endmacro %}

{# Decode a raw minute's `readings` blob to a list, with NULL for an invalid sample.
   tuyere_warehouse/ingestion/schema.py specifies the encoding. #}
{% macro decode_readings(blob) -%}
    [
        if(
            scale is null, nullif(bits::double, 'nan'),
            (round(min_value * scale) + nullif(bits::uinteger, 0) - 1) / scale
        )
        for bits in [
            {{ blob }}[n + 1:n + octet_length({{ blob }}) // sample_count]::bit
            for n in range(0, octet_length({{ blob }}), octet_length({{ blob }}) // sample_count)
        ]
    ]
{%- endmacro %}

{# Of two values for one sample, the one with the greater precedence is in effect: the one that a
   save changed later. `rows` is the alias of the raw rows, and `partitions` that of int_partitions. #}
{% macro compute_precedence(rows, partitions) -%}
    (coalesce({{ rows }}.modified_ms, {{ partitions }}.modified_ms) * 1000000 + {{ partitions }}.tie_rank)
{%- endmacro %}
