"""The report, used as a person would, in Chromium."""

import os
import shutil

import pytest
from awkward import awkward_run, empty_run
from playwright.sync_api import expect, sync_playwright

import chasefil


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CHASEFIL_REQUIRE_DATA") else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def report(small_run, tmp_path_factory):
    return chasefil.write_report(small_run, tmp_path_factory.mktemp("page"), progress=False)


@pytest.fixture
def opened(browser):
    errors, pages = [], []

    def open_page(path, width=1366, height=768):
        pages.append(page := browser.new_page(viewport={"width": width, "height": height}))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


def test_it_opens_on_the_eruption_before_and_after_with_its_numbers(opened, report):
    page = opened(report)
    expect(page.locator("#event h2")).to_contain_text("erupted")
    expect(page.locator("#event figcaption")).to_have_text(
        ["Before: 2023-09-16 05:30:00", "After: 2023-09-16 08:30:00"]
    )
    for text in ("2023-09-16 07:00:00", "Longitude", "arcsec²", "km/s", "kg", "Kind"):
        expect(page.locator("#numbers")).to_contain_text(text)
    expect(page.locator("#history canvas")).to_have_count(4)
    for part in ("#sun", "#event .pair"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_the_address_holds_the_view(opened, report):
    page = opened(report)
    page.get_by_role("button", name="Tracks").click()
    page.locator("#tracks tbody tr").nth(3).click()
    page.get_by_label("Next frame").click()
    before = [page.locator(part).inner_text() for part in ("#track-title", "#caption", "#tracks [aria-selected=true]")]
    page.reload()
    for part, text in zip(("#track-title", "#caption", "#tracks [aria-selected=true]"), before, strict=True):
        assert page.locator(part).inner_text() == text


def test_a_table_is_one_tab_stop_that_sorts_and_filters_and_cancels_no_other_key(opened, report):
    page = opened(report)
    page.get_by_role("button", name="Tracks").click()
    page.locator("#tracks").focus()
    page.evaluate(
        "cancelled = []; addEventListener('keydown', event => event.defaultPrevented && cancelled.push(event.key))"
    )
    for key in ("1", "Home", "ArrowDown", "PageDown", "Control+f", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("cancelled") == ["Home", "ArrowDown"]
    assert not page.evaluate("document.activeElement.closest('#tracks')")
    numbers = list(map(int, page.locator("#tracks tbody td:first-child").all_inner_texts()))
    assert numbers == sorted(numbers, reverse=True)
    expect(page.locator("#track-title")).to_contain_text(f"Track {numbers[1]} ")
    page.locator("#filter").fill("erupted")
    expect(page.locator("#tracks tbody tr")).to_have_count(1)


def test_a_click_stops_play_and_the_disk_zooms_under_its_grid(opened, report):
    page = opened(report)
    page.get_by_role("button", name="Play").click()
    page.locator("#events tbody tr").click()
    expect(page.locator("#play")).to_have_text("Play")
    page.get_by_label("Grid").check()
    page.get_by_label("Zoom in").click()
    assert page.evaluate("document.getElementById('disk').viewBox.baseVal.width") == pytest.approx(1 / 1.5)
    page.wait_for_function("document.getElementById('grid').getBBox().width > 0")
    assert page.evaluate("document.getElementById('grid').getBBox().width") == pytest.approx(2 * 954 / 2100, abs=0.003)


def test_a_phone_needs_no_sideways_scrolling(opened, report):
    page = opened(report, 390, 800)
    expect(page.locator("#close-up svg")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_awkward_names_stay_text_and_a_suspect_frame_says_so(opened, tmp_path_factory):
    page = opened(awkward_run(tmp_path_factory.getbasetemp()).folder / "report.html")
    page.get_by_role("button", name="Problems").click()
    expect(page.locator("#inputs")).to_contain_text("<img src=x>.fits")
    page.locator("#inputs tr", has_text="suspect").click()
    expect(page.locator("#warning")).to_contain_text("Suspect")
    expect(page.locator("#warning")).to_be_in_viewport(ratio=1)
    page = opened(empty_run(tmp_path_factory.getbasetemp()).folder / "report.html")
    expect(page.locator("#inputs")).to_contain_text("the file is empty")
