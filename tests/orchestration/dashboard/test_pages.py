import re

from playwright.sync_api import expect

from tuyere.dashboard.app import VIEW_QUERIES

MARKUP_LABEL = "<b>风量</b><a href='/x'>Дутьё</a><img src=x>'; drop table udm_tags; --"


def test_all_views_render_with_simulated_badge_at_phone_width(demo, start_server, page):
    base_url = start_server(demo.paths)
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(base_url)
    links = page.locator("nav a").all_inner_texts()
    assert len(links) == len(VIEW_QUERIES)  # with Report, and without a single event
    for name in links:
        with page.expect_navigation():
            page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_text("Simulated data")).to_be_visible()
        expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)
        names_without_chart = ("Events", "Forecasts", "What-if", "Data", "Report")
        assert page.locator(".chart").count() or name in names_without_chart
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, name


def test_now_refreshes_and_hides_grade_when_not_current(
    publish_copy, start_server, page, disable_staleness, monkeypatch
):
    last_hour_filter = "where hour_end = getvariable('now')"
    page.clock.install()
    page.goto(
        start_server(
            publish_copy(f"update ads_score_hourly set grade = 'C', score = 0.5 {last_hour_filter}")
        )
    )
    status_card = page.locator(".status-card")
    expect(status_card.locator(".grade-letter")).to_have_text("C")
    expect(status_card).to_contain_text("Poor 0.50")
    expect(page.locator(".forecast-list").first).to_contain_text("At 01:00")

    page.context.set_offline(True)
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("alert")).to_be_visible()
    expect(status_card.locator(".grade-letter")).to_be_hidden()
    page.context.set_offline(False)
    page.errors.clear()

    for sql, state in {
        f"update dwd_furnace_hourly set stopped = true {last_hour_filter}": "Stopped",
        f"update ads_score_hourly set out_of_date = true {last_hour_filter}": "Out of date",
        "delete from ads_score_hourly; delete from ads_score_causes": "No score",
    }.items():
        publish_copy(sql)
        page.clock.fast_forward(31_000)
        expect(status_card.locator(".state")).to_have_text(state)
        expect(page.locator("[data-grade]")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_hidden()

    publish_copy()
    monkeypatch.undo()
    page.clock.fast_forward(31_000)
    expect(status_card.locator(".state")).to_have_text("Stale data")
    expect(status_card).to_contain_text("Old score")
    expect(page.locator("[data-grade]")).to_have_count(0)


def test_idle_focused_input_does_not_block_refresh(publish_copy, start_server, page):
    page.clock.install()
    page.goto(f"{start_server(publish_copy())}/data")
    page.get_by_label("From").focus()
    publish_copy("update udm_plant set name = 'Renewed'")
    page.clock.fast_forward(151_000)
    expect(page.locator(".plant")).to_have_text("Renewed")


def test_status_grid_fits_twelve_furnaces_in_plant_order(
    publish_copy, start_server, page, disable_staleness
):
    tables = ("udm_furnaces", "dwd_furnace_hourly", "ads_score_hourly", "ads_score_causes")
    copy = "insert into {0} select {0}.* replace ('BF' || n as furnace) from {0}, range(2, 13) t(n)"
    sql = ";".join(copy.format(table) + " order by n" for table in tables)
    page.goto(start_server(publish_copy(f"{sql}; update udm_furnaces set label = furnace")))
    expect(page.locator(".status-card h1")).to_have_text([f"BF{n}" for n in range(1, 13)])
    expect(page.locator(".grade-letter")).to_have_count(12)
    assert page.evaluate("document.documentElement.scrollHeight") <= 1080
    page.get_by_role("link", name="BF10").click()
    expect(page.get_by_text("Main causes")).to_have_count(1)


def test_selected_hour_links_to_handover_and_tag(demo, start_server, page):
    page.goto(f"{start_server(demo.paths)}/history?from=2025-01-02T00:00&to=2025-01-03T12:00")
    chart = page.get_by_role("img", name="Score")
    expect(chart.locator(".xtick text", has_text="06:00").first).to_be_visible()
    stoppage_shape = chart.evaluate(
        "c => c.layout.shapes.filter(s => s.type == 'rect' && s.y1 == 1).pop()"
    )
    assert (stoppage_shape["x0"], stoppage_shape["x1"]) == ("2025-01-03T06:00", "2025-01-03T10:00")
    chart.locator(".point").nth(8).click(force=True)
    expect(page.locator("#hour h2")).to_contain_text("2025-01-02 09:00")
    page.get_by_label("From").fill("2025-01-10T00:00")
    page.get_by_label("To", exact=True).fill("2025-01-20T00:00")
    page.get_by_role("button", name="Worst").click()
    expect(page.locator("#hour h2")).to_contain_text("2025-01-1")
    expect(page.locator("#hour .grade")).to_have_text(re.compile("C|D"))
    page.get_by_role("link", name="Handover").click()
    expect(page.locator("h1")).to_contain_text("Shift handover")
    expect(page.locator(".low-grade")).not_to_have_count(0)
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    page.go_back()
    page.get_by_text(re.compile(r"The other \d+ indexes")).click()
    page.locator("#hour").get_by_role("link", name="Oxygen flow").click()
    expect(page.locator(".legend")).to_contain_text("As delivered")
    expect(page.get_by_label("Tag", exact=False)).to_have_value("OXYGEN_FLOW")


def test_heat_map_arranges_staves_by_level_and_position(demo, start_server, page):
    page.goto(f"{start_server(demo.paths)}/temperatures")
    shell = page.get_by_role("img", name="around the furnace")
    expect(shell.locator(".ytick text")).to_have_count(9)
    expect(shell.locator(".xtick text")).to_have_count(16)
    points = page.request.get(page.url.replace("/temp", "/api/temp")).json()["points"]
    hottest = max(points, key=lambda point: point["value"] or 0)
    expect(page.locator("#extremes")).to_contain_text(f"Hottest: {hottest['label']}")
    assert shell.evaluate("chart => chart.layout.shapes.length") == 2
    before = page.locator("h2").first.inner_text()
    page.get_by_role("img", name="over time").click()
    expect(page.locator("h2").first).not_to_have_text(before, use_inner_text=True)
    page.get_by_label("Block").select_option("Bottom")
    expect(shell.locator(".ytick text").first).to_have_text("Bottom layer 1")


def test_forecasts_view_shows_metrics_drivers_and_diagnostics(publish_copy, start_server, page):
    key = "'BF1' as furnace, 'hot_metal_v' as target"
    base_url = start_server(
        publish_copy(f"""
        update dwd_parameter_hourly set hot_metal_v = 0.25;
        insert into ads_forecast by name select {key}, 1 as horizon_h, 0.255 as forecast,
            getvariable('now') - to_hours(n) as hour_end, hour_end - interval 1 hour as issued_at,
            0.2 as low, 0.3 as high, if(n < 2, 0.27, 0.23) as persistence
            from range(60) as hours(n);
        insert into ads_forecast_drivers by name select {key}, getvariable('now') as issued_at,
            1 as horizon_h, 9 as rank, 'TOP_GAS_FLOW' as driver, 0.01 as effect;
        delete from ads_forecast_drivers where rank <> 9;
        insert into ads_paper_autocorrelation by name select {key}, 1 as lag_h, 0.9 as acf;
        insert into ads_paper_components by name
            select {key}, 'Staves' as block, 1 as component, 0.8 as cumulative_share, true as kept;
        insert into ads_paper_screening by name select {key}, 'burden_v2o5' as feature, 6 as lag_h,
            0.8 as spearman, 0.6 as mic, true as screened, true as selected;
        insert into ads_paper_elimination by name
            select {key}, 3 as features, 0.7 as cv_score, true as chosen;
        insert into ads_paper_comparison by name select {key}, 'CatBoost' as model, 1 as position,
            0.01 as rmse, 1.2 as ratio, 0.02 as tolerance, 0.9 as hit_rate""")
    )
    page.goto(f"{base_url}/forecasts")
    page.get_by_label("Quantity").select_option("hot_metal_v")
    expect(page.locator(".metrics")).to_contain_text("0.25 RMSE 0.00500 against 0.0200")
    expect(page.locator(".metrics")).to_contain_text("Within ±0.01100% persistence 0%")
    expect(page.locator("#outcomes .legend")).to_contain_text("Persistence")
    expect(page.locator(".plots .point")).not_to_have_count(0)
    expect(page.locator(".plots .js-plotly-plot")).to_have_count(4)
    expect(page.locator("#comparison")).to_contain_text("1.20 worse")
    expect(page.locator("#drivers tr", has_text="Top gas flow")).to_contain_text("+0.0100")
    page.set_viewport_size({"width": 390, "height": 844})
    for ratio in (page.locator(f"#{name} td b").first for name in ("skill", "comparison")):
        assert ratio.evaluate("cell => cell.getBoundingClientRect().right") <= 390

    page.goto(f"{base_url}/forecasts?target=hot_metal_v&days=1")
    expect(page.locator("#outcomes")).to_contain_text("Too few outcomes to judge")
    expect(page.locator("#outcomes .metrics")).to_have_count(0)
    expect(page.locator("#probabilities tbody tr").first).to_contain_text(
        re.compile(r"Above.*%", re.S)
    )


def test_plant_labels_are_escaped_in_html_and_plots(publish_copy, start_server, page):
    text = "getvariable('text')"
    base_url = start_server(
        publish_copy(
            f"""update udm_furnaces set label = {text}; update udm_plant set name = {text};
            update udm_tags set label = {text} || ' ' || label[-7:], tag_group = {text}
                where tag_group = 'Staves';
            update udm_tags set tag = {text}, label = {text} where tag = 'OXYGEN_FLOW';
            update dwd_tag_hourly set tag = {text} where tag = 'OXYGEN_FLOW';
            update ads_tag_health set tag = {text}, status = 'stuck', since = getvariable('now')
                where tag = 'OXYGEN_FLOW';
            insert into ods_files by name select 'bf1_metal' as feed, {text} as file,
                'refused' as status, {text} as message""",
            MARKUP_LABEL,
        )
    )
    page.goto(f"{base_url}/temperatures")
    expect(page.locator(".ytick text").first).to_contain_text(MARKUP_LABEL)
    expect(page.locator("img, a[href='/x'], .chart a")).to_have_count(0)
    page.get_by_role("link", name="Data", exact=True).click()
    expect(page.locator("#files th[scope=row]").first).to_have_text(MARKUP_LABEL)
    page.set_viewport_size({"width": 390, "height": 844})
    for cell in page.locator("#files tbody tr").first.locator("td").all():
        assert cell.evaluate("cell => cell.getBoundingClientRect().right") <= 390
    expect(page.locator("#faults")).to_contain_text("Hearth 11 m 07")
    page.locator("#faults").get_by_role("link", name=MARKUP_LABEL, exact=True).click()
    expect(page.locator(".note")).to_contain_text("Stuck since")
    expect(page.locator(".legend")).to_contain_text("Cleaned")
    expect(page.locator("img, a[href='/x']")).to_have_count(0)
