import re

import pytest
from browser.chromium import headless_chromium
from browser.histories import Recorded, long_run, stale_job
from playwright.sync_api import expect

HOSTILE = "</script><!--<script></title></pre>\"'><img src=x onerror=alert(1)>&amp;"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    with headless_chromium() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """Opens a report; the test fails if the page throws, breaks its policy or asks for anything else."""
    problems, tabs = [], []

    def open_report(report, fragment="", **options):
        tab = chromium.new_page(viewport={"width": 1400, "height": 900}, offline=True, **options)
        tabs.append(tab)
        tab.on("pageerror", problems.append)
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("request", lambda request: request.url.startswith(report.as_uri()) or problems.append(request.url))
        tab.goto(report.as_uri() + fragment)
        if options.get("java_script_enabled", True):
            expect(tab.locator("#status")).to_contain_text("lanes")
        return tab

    yield open_report
    for tab in tabs:
        tab.close()
    assert not problems


@pytest.fixture
def report(tmp_path):
    return stale_job(tmp_path).report()


def view(tab):
    tab.evaluate("new Promise(requestAnimationFrame)")
    start, end, lanes = map(float, re.findall(r"-?[\d.]+", tab.inner_text("#status")))
    return start, end, lanes


def lanes(tab):
    return tab.evaluate("state.rows.map(lane => lane.title)")


def test_the_story_reads_without_scripts(visit, report):
    text = visit(report, java_script_enabled=False).inner_text("header")
    assert "Failed: the check 'one-pod' was violated" in text
    assert "pods/default/second was added" in text
    assert re.search(r'\.status\.phase\s+"Active"\s+"Complete"', text)
    assert re.search(r"hold\s+jobs\s+fired 1x", text)
    assert re.search(r"dud\s+jobs\s+never fired", text)
    assert "local back end, Kubernetes 1.34.3, simulated nodes" in text
    assert "pytest a run" in text


def test_the_violation_is_selected_and_leads_to_what_the_writer_was_told(visit, report):
    tab = visit(report)
    details = tab.locator("#details")
    expect(details).to_contain_text("pods/default/second added")
    expect(details).to_contain_text('"Pending"')
    details.get_by_text("Written by jobs").click()
    expect(details.locator(".suspect td")).to_have_text([".status.phase", '"Active"', '"Complete"'])
    expect(details.locator(".log")).to_contain_text("no pod is active")
    assert "early line 0" not in details.inner_text()
    expect(tab.locator("#late a")).to_have_text(["create pods/default/second: 200"])


def test_filters(visit, report):
    tab = visit(report)
    assert "nodes/default/idle" not in lanes(tab)
    tab.check("#unchanged")
    assert "nodes/default/idle" in lanes(tab)
    tab.select_option("#controller", "bystander")
    assert [lane for lane in lanes(tab) if ": " in lane] == ["bystander: reads"]
    expect(tab.locator("#late a")).to_have_count(0)
    tab.select_option("#kind", "jobs")
    assert [lane for lane in lanes(tab) if "/" in lane] == ["jobs/default/once"]
    tab.select_option("#kind", "")
    tab.fill("#name", "SEC")
    assert [lane for lane in lanes(tab) if "/" in lane] == ["pods/default/second"]
    tab.click("header .suspect a")
    expect(tab.locator("#controller")).to_have_value("")
    expect(tab.locator("#details .title")).to_contain_text("create pods/default/second")


def test_keyboard(visit, report):
    tab = visit(report)
    start, end, _ = view(tab)
    tab.press("#canvas", "+")
    near_start, near_end, _ = view(tab)
    assert near_end - near_start == pytest.approx((end - start) / 2, abs=0.002)
    tab.press("#canvas", "Shift+ArrowLeft")
    assert view(tab)[0] < near_start
    tab.press("#canvas", "0")
    assert view(tab)[0] < 0
    tab.press("#canvas", "ArrowDown")
    expect(tab.locator("#details .title")).to_contain_text("jobs/default/once modified")
    tab.press("#canvas", "ArrowLeft")
    expect(tab.locator("#details .title")).to_contain_text("jobs/default/once added")


def test_mouse(visit, report):
    tab = visit(report)
    tab.click("#whole")
    canvas = tab.locator("#canvas")
    canvas.click(position=tab.evaluate("({x: gutter() + (0.2 - state.from) * scale(), y: AXIS + ROW / 2})"))
    expect(tab.locator("#details .title")).to_have_text("create job/once")
    whole = view(tab)
    canvas.dblclick(position={"x": 600, "y": 400})
    start, end, _ = view(tab)
    assert end - start < (whole[1] - whole[0]) / 2
    canvas.drag_to(canvas, source_position={"x": 600, "y": 400}, target_position={"x": 400, "y": 400})
    assert view(tab)[0] > start
    with_wheel = tab.inner_text("#status")
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -200)
    expect(tab.locator("#status")).not_to_have_text(with_wheel)
    near_start, near_end, _ = view(tab)
    assert near_end - near_start < (end - start) * 0.9


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_the_canvas_follows_the_colour_scheme(visit, report, scheme, is_dark):
    red, _, _, alpha = visit(report, color_scheme=scheme).evaluate("[...pen.getImageData(2, 2, 1, 1).data]")
    assert (red < 128, alpha) == (is_dark, 255)


def test_hostile_text_stays_text(visit, tmp_path):
    tab = visit(stale_job(tmp_path, HOSTILE).report())
    assert tab.title() == f"fail: a run{HOSTILE}"
    assert f"found 2{HOSTILE}" in tab.inner_text("header")
    assert f"no pod is active{HOSTILE}" in tab.inner_text("#details")
    counts = tab.evaluate("[...marks.values()].map(mark => (select(mark), document.images.length))")
    assert set(counts) == {0}
    expect(tab.locator("script")).to_have_count(2)


def test_the_policy_refuses_any_other_script(chromium, report):
    report.write_text(report.read_text().replace("<main>", "<script>window.ran = true</script><main>"))
    tab = chromium.new_page()
    tab.goto(report.as_uri())
    assert tab.evaluate("[window.ran, marks.size > 0]") == [None, True]


def test_a_history_cut_short_opens(visit, tmp_path):
    run = stale_job(tmp_path)
    whole = run.history.read_bytes()
    run.history.write_bytes(whole[: whole.index(b'"healed"')])
    tab = visit(run.report())
    expect(tab.locator("h1")).to_contain_text("cut short")
    assert "pods/default/second" in lanes(tab)


def test_a_run_in_which_nothing_happened_opens(visit, tmp_path):
    tab = visit(Recorded(tmp_path).report())
    tab.press("#canvas", "ArrowDown")
    assert view(tab)[2] == 0


def test_a_hundred_thousand_events(visit, tmp_path):
    report = long_run(tmp_path, 100_000).report()
    assert report.stat().st_size < 20 << 20
    tab = visit(report)
    assert view(tab)[2] > 2000
    expect(tab.locator("#details")).to_contain_text("round 33332")
    expect(tab.locator("#late-title")).to_contain_text("33333")
    tab.click("#more")
    expect(tab.locator("#late a")).to_have_count(400)
    tab.fill("#name", "pod-1999")
    assert lanes(tab)[-1] == "pods/default/pod-1999"
    tab.goto(report.as_uri() + "#event-2")
    expect(tab.locator("#details")).to_contain_text("See seq 2 in history.jsonl")
    expect(tab.locator("#details")).to_contain_text("See logs/busy.log")
