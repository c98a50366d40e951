with change_only_feeds as (
    select distinct
        furnace,
        feed
    from {{ ref('int_partitions') }}
    where is_change_only
),

runs as (
    select
        runs.*,
        tags.period_ms,
        if(change_only_feeds.feed is null, 0, coalesce(tags.carry_ms, {{ hours_to_ms(24) }}))
            as max_hold_ms,
        plant.cleaning = 'paper' as is_paper_method,
        if(
            is_paper_method,
            {{ hours_to_ms(24) }},
            greatest(2 * period_ms, least(60 * period_ms, 1800000))
        ) as max_gap_ms
    from {{ ref('int_sensor_runs') }} as runs
    {{ join_scope('runs.hour_ms', lookback_days=8) }}
    inner join {{ ref('udm_tags') }} as tags on runs.tag_id = tags.tag_id
    left join change_only_feeds
        on tags.furnace = change_only_feeds.furnace and tags.feed = change_only_feeds.feed
    cross join {{ ref('udm_plant') }} as plant
    where runs.hour_ms > scope.write_ms - greatest(max_hold_ms, max_gap_ms) - {{ hours_to_ms(8) }}
),

good_runs as not materialized (
    select * from runs
    where state = 'good'
),

candidates as (
    select
        candidate.*,
        if(candidate.from_ms - earlier.to_ms <= candidate.max_gap_ms, earlier.last_reading, null)
            as left_value,
        if(later.from_ms - candidate.to_ms <= candidate.max_gap_ms, later.first_reading, null)
            as right_value,
        count(*) over (partition by candidate.tag_id, earlier.from_ms, later.to_ms)
            as consecutive_count
    from (
        select * from runs
        where state = 'outlier_candidate'
    ) as candidate
    asof left join good_runs as earlier
        on candidate.tag_id = earlier.tag_id and candidate.sampled_ms > earlier.from_ms
    asof left join good_runs as later
        on candidate.tag_id = later.tag_id and candidate.sampled_ms <= later.to_ms
),

-- A spike lies outside the range of the readings before and after it. Steps, ramps and longer
-- excursions are process changes, and are kept.
classified as (
    select
        * exclude (left_value, right_value, consecutive_count) replace (if(
            is_paper_method or left_value is not null and right_value is not null
            and consecutive_count <= {{ get_max_spike_samples() }}
            and mean not between least(left_value, right_value) - radius / 2
            and greatest(left_value, right_value) + radius / 2,
            'spike', 'kept'
        ) as state)
    from candidates
)

select * from runs
where state <> 'outlier_candidate'
union all
select * from classified
