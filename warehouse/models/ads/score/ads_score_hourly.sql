select
    scores.furnace,
    scores.hour_end,
    scores.score,
    scores.grade,
    scores.coverage,
    scores.version,
    scores.missing,
    scores.alarm,
    scores.score_at_best,
    scores.score_ahp,
    scores.score_ewm,
    scores.change_1h,
    scores.change_shift,
    scores.fingerprint is distinct from inputs.fingerprint as out_of_date
from {{ read_stored('score', 'score_hourly') }} as scores
left join {{ ref('ads_input_parameters') }} as inputs
    on scores.furnace = inputs.furnace and scores.hour_end = inputs.hour_end
where coalesce(scores.is_published, true)
order by scores.furnace, scores.hour_end
