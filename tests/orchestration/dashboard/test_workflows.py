"""An operator's tasks, in a browser."""

import re

from playwright.sync_api import expect

MARKUP_NOTE = "<img src=x onerror=alert(1)>=1+1 {x} %s 悬料"
STANDING_HANGING = """
    set variable start = getvariable('now') - interval 48 minutes;
    insert into ads_events by name select * replace (
        getvariable('start') as started_at, getvariable('start') as detected_at,
        getvariable('start') as critical_at, null as ended_at, 'critical' as severity
    ) from ads_events where kind = 'hanging' limit 1;
    delete from ads_alerts;
    insert into ads_alerts by name select n as id, 'BF1' as furnace, 'raised' as state,
        if(n = 1, 'event', 'drift') as kind, if(n = 1, 'hanging', n::text) as subject,
        getvariable('start') as "at", 'BF1: Lower hearth temperature has drifted to '
            || '412.5 degC over the last week, from 380.1 in the reference period.' as message
    from range(1, 12) as rows(n);
"""


def test_operator_acknowledges_inspects_and_reviews_standing_event(
    publish_copy, start_server, page, disable_staleness
):
    later = (
        "update ads_events set critical_at = critical_at + interval 1 hour where ended_at is null"
    )
    page.goto(start_server(publish_copy(STANDING_HANGING + later)))
    expect(page.locator(".superseded")).to_contain_text("Since then: Hanging")
    assert page.evaluate("document.documentElement.scrollHeight") <= 1080
    first_item = page.locator("main > :first-child .standing-item").first
    expect(first_item).to_contain_text(re.compile(r"Hanging\s+since 23:12"))
    expect(page.locator(".standing-item:visible")).to_have_count(3)
    first_item.get_by_label("Your name").fill("Shift A")
    first_item.get_by_role("button", name="Acknowledge").click()
    expect(first_item).to_contain_text("Seen by Shift A")

    first_item.get_by_role("link", name="Hanging").click()
    expect(page.locator("#signals .annotation-text").first).to_contain_text("usual 100")
    expect(page.locator("#signals .point")).not_to_have_count(0)
    review = page.locator("#review")
    expect(review.get_by_label("Your name")).to_have_value("Shift A")
    review.get_by_role("button", name="Rename").click()
    expect(review.locator("output")).to_have_text("Choose what the event really was.")
    page.errors.clear()  # the browser logs the status 400
    review.get_by_label("It really was").select_option("channelling")
    for button, label in {
        "Rename": "Renamed → Channelling",
        "Dismiss": "Dismissed",
        "Confirm": "Confirmed",
    }.items():
        review.get_by_role("button", name=button).click()
        expect(review.locator(".operator-note").first).to_contain_text(f"{label} (Shift A)")

    page.get_by_role("link", name="Events", exact=True).click()
    expect(page.locator("#precision tr", has_text="Hanging")).to_contain_text("100%")
    page.get_by_role("link", name="History", exact=True).click()
    expect(page.locator("#hour .event-line")).to_contain_text("Confirmed (Shift A)")
    page.get_by_role("link", name="Handover").click()
    expect(page.locator("tr", has_text="Hanging").first).to_contain_text(
        re.compile(r"Shift A\s+Confirmed \(Shift A\)")
    )


def test_note_outlasts_new_hour_and_failure_and_stays_text(publish_copy, start_server, page):
    page.clock.install()
    page.goto(f"{start_server(publish_copy())}/history")
    form = page.locator("#hour-notes")
    form.get_by_label("Note").fill(MARKUP_NOTE)
    form.get_by_label("Your name").fill("<b>Shift B")
    form.get_by_label("Your grade").select_option("B+")
    publish_copy("""update udm_plant set name = 'Renewed'; insert into dwd_furnace_hourly
        select * replace (hour_end + interval 1 hour as hour_end) from dwd_furnace_hourly
        where hour_end = getvariable('now')""")
    page.clock.fast_forward(151_000)
    expect(page.locator(".plant")).to_have_text("Renewed")
    expect(page.locator("#hour h2")).to_contain_text("2025-02-06 00:00")

    page.context.set_offline(True)
    form.get_by_role("button", name="Save").click()
    expect(form.locator("output")).to_contain_text("No connection")
    page.context.set_offline(False)
    page.errors.clear()
    form.get_by_role("button", name="Save").click()
    expect(form.locator(".operator-note")).to_have_text(f"<b>Shift B Grade B+ {MARKUP_NOTE}")
    expect(form.get_by_label("Note")).to_have_value("")
    page.get_by_role("link", name="Handover").click()
    expect(page.get_by_text(MARKUP_NOTE)).to_be_visible()
    expect(page.locator("img")).to_have_count(0)


def test_derived_parameter_leads_to_inputs_and_overlaid_trends(demo, start_server, page):
    page.goto(f"{start_server(demo.paths)}/tag?parameter=permeability_index&days=2")
    expect(page.locator("#inputs a")).to_have_text(["Blast volume", "Pressure drop"])
    page.get_by_role("link", name="Plot it with its inputs").click()
    page.get_by_label("Add a series").select_option("bf1_process:OXYGEN_FLOW")
    titles = page.locator(".annotation-text")
    expect(titles).to_have_count(4)
    page.get_by_role("link", name="Blast volume ✕").click()
    expect(titles).to_contain_text(["Permeability index", "Pressure drop", "Oxygen flow"])
    page.get_by_role("link", name="The period before").click()
    expect(page.locator(".scatterlayer .trace")).to_have_count(6)

    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20, steps=3)
    page.mouse.up()
    expect(page.get_by_label("From", exact=True)).to_have_value(re.compile("2025-02-04T1"))
    start = page.get_by_label("From", exact=True).input_value()
    expect(page.get_by_label("Lay over it")).to_have_value(start.replace("02-04", "02-02"))
    times = page.locator(".chart").evaluate("chart => chart.data[1].x")
    assert {time[-2:] for time in times} == {"00", "30"}  # each sample of the demo


def test_balances_drift_and_what_if(demo, start_server, page):
    page.goto(f"{start_server(demo.paths)}/balances")
    expect(page.locator("#rist .textpoint")).to_have_text(["E", "A", "W"])
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator("#terms h2").first).to_contain_text("2025-02-04")

    page.get_by_role("link", name="Drift").click()
    page.locator("#drift").get_by_role("link", name="Heat load").click()
    expect(page.locator(".annotation-text")).to_contain_text(["Heat load"])

    page.get_by_role("link", name="What-if").click()
    page.get_by_label("Coke ratio").fill("-100")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator(".form-error")).to_contain_text("would chill")
    expect(page.get_by_label("Coke ratio")).to_have_value("-100")
    page.errors.clear()
    page.get_by_label("Coke ratio").fill("4")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#effects tr", has_text="Hot metal Si")).to_contain_text("+0.1")
    expect(page.locator("#effects")).to_contain_text("No plant has yet confirmed it")


def test_wrong_dates_keep_form(demo, start_server, page):
    page.goto(f"{start_server(demo.paths)}/history")
    page.get_by_label("From", exact=True).fill("2025-03-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".form-error")).to_contain_text("must be earlier")
    expect(page.get_by_label("From", exact=True)).to_have_value("2025-03-01T00:00")
    expect(page.locator("#score")).to_be_hidden()
    page.errors.clear()


def test_busy_handover_prints_on_one_page_in_both_languages(publish_copy, start_server, page):
    paths = publish_copy(f"""{STANDING_HANGING}
        insert into ads_events select events.* replace (n::text as subject)
        from ads_events as events, range(8) as rows(n) where ended_at is null and kind = 'hanging';
        insert into dwd_stoppages select 'BF1', getvariable('start'), null, 'log' from range(5);
        update ads_tag_health set status = 'dead', since = getvariable('start')
    """)
    page.add_init_script("window.print = () => (document.title = 'printed')")
    page.goto(f"{start_server(paths)}/report")
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    page.get_by_role("button", name="Print").click()
    expect(page).to_have_title("printed")
    file_names = set()
    for _shift in range(2):
        with page.expect_download() as download:
            page.get_by_role("link", name="Excel").click()
        file_names.add(download.value.suggested_filename)
        page.get_by_role("link", name="Earlier").click()
    assert file_names == {"handover-2025-02-05-Evening.xlsx", "handover-2025-02-05-Day.xlsx"}

    page.get_by_role("link", name="Monthly report").click()
    page.get_by_role("link", name="中文").click()
    expect(page.locator("h1")).to_contain_text("月报：2025-02")
    page.get_by_role("link", name="交接班报告").click()
    expect(page.get_by_text("炉缸下部温度已从基准期的").first).to_be_visible()
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    page.get_by_role("link", name="当前").click()
    expect(page.locator(".standing-item").first).to_contain_text("悬料")
    expect(page.locator("footer")).to_have_text("本译文由语言模型生成。")
