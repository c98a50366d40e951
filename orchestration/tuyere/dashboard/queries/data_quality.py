"""The Data view: feed health, refused files, faulty tags and repaired samples."""

from tuyere.dashboard.queries.now import query_status
from tuyere.dashboard.query_params import QueryParams
from tuyere.dashboard.reader import Row, WarehouseReader

_MAX_LISTED_ROWS = 100
_FROM_FURNACE_FILES = (
    "from ods_files where feed in (select feed from ads_feed_health where furnace = $1)"
)
_FROM_PERIOD_REPAIRS = "from dwd_repairs where furnace = $1 and hour_end > $2 and hour_end <= $3"


def query_data_quality(reader: WarehouseReader, params: QueryParams) -> Row:
    furnace = params.resolve_furnace(reader)
    start, end = params.resolve_period(reader, furnace)
    [state] = query_status(reader, QueryParams(furnace=furnace))
    return {
        "furnace": furnace,
        "from": start,
        "to": end,
        # ads_feed_health compares the feeds with each other, so it cannot see all of them stop.
        "feeds": reader.fetch_all(
            f"""select feed, kind, last_sample_at, usual_gap_h,
                health.silent or $2 and kind <> 'stoppages'
                    and epoch(now() - last_sample_at) > 7200 * greatest(1, usual_gap_h) as silent,
                coalesce(loaded, 0) as loaded, coalesce(refused, 0) as refused
            from (from ads_feed_health where furnace = $1) as health left join (
                select feed, count(*) filter (status = 'loaded') as loaded,
                    count(*) filter (status = 'refused') as refused
                {_FROM_FURNACE_FILES} group by feed
            ) using (feed)
            order by 5 desc, kind <> 'sensor', feed""",
            *(furnace, state["stale"]),
        ),
        "files": reader.fetch_all(
            f"""select feed, file, status, rows_read, rows_rejected, message, modified_at
            {_FROM_FURNACE_FILES} and (status = 'refused' or rows_rejected > 0)
            order by status desc, modified_at desc limit {_MAX_LISTED_ROWS}""",
            furnace,
        ),
        "tag_count": reader.fetch_frame(
            "select count(*) from udm_tags where furnace = ?", furnace
        ).item(),
        "faulty_tags": query_faulty_tags(reader, furnace),
        "repairs_by_rule": reader.fetch_all(
            f"""select rule, count(*) as repairs {_FROM_PERIOD_REPAIRS}
            group by rule order by repairs desc, rule""",
            *(furnace, start, end),
        ),
        "repairs": reader.fetch_all(
            f"""select feed, tag, label, rule, repairs, last_at from (
                select furnace, feed, tag, rule, count(*) as repairs, max(sampled_at) as last_at
                {_FROM_PERIOD_REPAIRS} group by all
            ) inner join udm_tags using (furnace, feed, tag)
            order by repairs desc, last_at desc, tag limit {_MAX_LISTED_ROWS}""",
            *(furnace, start, end),
        ),
    }


def query_faulty_tags(reader: WarehouseReader, furnace: str) -> list[Row]:
    return reader.fetch_all(
        """select feed, tag, label, status, since, detail
        from ads_tag_health inner join udm_tags using (furnace, feed, tag)
        where furnace = ? and status <> 'ok' order by status = 'late', status, since, label""",
        furnace,
    )
