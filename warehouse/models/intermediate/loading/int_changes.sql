select
    days.furnace,
    -- When the last closed hour advances, the hours after the last unchanged sample change too.
    if(bool_or(days.is_changed), least(
        min(days.day_ms) filter (days.is_changed),
        coalesce(max(days.last_ms) filter (not days.is_changed and days.layout = 'minutes'), 0)
    ), null)
    -- The `paper` cleaning method interpolates gaps of up to a day.
    - if(any_value(plant.cleaning) = 'paper', {{ hours_to_ms(24) }}, 0) as changed_ms
from {{ ref('int_days') }} as days
cross join {{ ref('udm_plant') }} as plant
group by days.furnace
