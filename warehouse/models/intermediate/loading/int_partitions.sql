select
    hash(catalog.furnace, catalog.feed, catalog.day) as day_id,
    catalog.furnace,
    catalog.feed,
    feeds.kind,
    catalog.layout,
    catalog.day,
    catalog.file,
    catalog.path,
    catalog.samples as sample_count,
    catalog.first_ms,
    catalog.last_ms,
    coalesce(feeds.stores_changes, catalog.holds) as is_change_only,
    catalog.modified_ms,
    row_number() over (
        partition by catalog.furnace, catalog.feed, catalog.day
        order by catalog.file, catalog.load_id, catalog.path
    ) as tie_rank
from {{ source('raw', 'catalog') }} as catalog
inner join {{ source('settings', 'feeds') }} as feeds
    on
        catalog.feed = feeds.feed
        and catalog.furnace = feeds.furnace
        and (catalog.layout = 'minutes') = (feeds.kind = 'sensor')
