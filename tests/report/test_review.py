import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scan_support import BMO, UM, known_scan, saved

import eyefold

MARKUP = "</script><img src=x onerror=alert(1)>"


def segment(*overrides):
    return eyefold.segment(*overrides, data="scans.csv", out="out").set_index("item")


@pytest.fixture
def page(browser):
    """The review of two good scans, one with a wrong scale, one without a disc and one missing file."""
    for name, scan in {
        "a": known_scan(0),
        "b": known_scan(1),
        "wide": known_scan(2),
        "plain": known_scan(0, False),
    }.items():
        saved(f"{name}.png", scan[0])
    rows = pd.DataFrame({"image": ["a.png", "b.png", "wide.png", "plain.png", MARKUP + ".png"], "patient": range(5)})
    rows.assign(um_across=[UM["um_across"] * factor for factor in (1, 1, 3, 1, 1)], um_down=UM["um_down"]).to_csv(
        "scans.csv"
    )
    segment()
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, events = context.new_page(), []
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or events.append(request.url))
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: events.append(what))
        page.goto(Path("out/review.html").absolute().as_uri())
        yield page
        assert not events


def show(page, item):
    page.locator("nav button", has_text=item).click()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, *points):
    """Along points in the scan's own pixels."""
    to_screen = "([x, y]) => { const p = new DOMPoint(x, y).matrixTransform(scan.getScreenCTM()); return [p.x, p.y] }"
    for place, point in enumerate(points):
        page.mouse.move(*page.evaluate(to_screen, [float(each) for each in point]), steps=4)
        if not place:
            page.mouse.down()
    page.mouse.up()


def save(page):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(Path("out") / download.value.suggested_filename)


def ilm_of(item):
    lines = map(json.loads, Path("out/outlines.jsonl").read_text().splitlines())
    return np.array(next(each["ilm"] for each in lines if each["item"] == item))


def test_doubtful_scans_come_first_and_names_stay_text(page):
    assert page.locator("nav [data-status]").all_inner_texts() == ["doubtful", "no disc", "failed", "ok", "ok"]
    assert "check the scale" in page.inner_text("#reasons")
    show(page, "onerror")
    assert page.inner_text("#item") == MARKUP + ".png"
    assert page.locator("img").count() == 0
    assert page.is_disabled("#accept")
    show(page, "a.png")
    row = segment().loc["a.png"]
    assert (
        page.inner_text("#measures")
        == f"Rim widths: {row['rim_width_left_um']:.0f} and {row['rim_width_right_um']:.0f} µm"
    )
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_edits_by_mouse_survive_a_reload_and_reach_the_measurements(page):
    before, ilm = segment().loc["a.png"], ilm_of("a.png")
    page.click("#accept")
    show(page, "b.png")
    page.click("#reject")
    show(page, "a.png")
    left, floor = before[BMO[:2]].to_numpy(float), ilm[ilm[:, 1].argmax()]
    drag(page, left, left - [12, 3])
    lips = [[x, np.interp(x, *ilm.T)] for x in (floor[0] + 25, floor[0] - 25)]
    drag(page, lips[0], floor + [0, 20], lips[1])  # noqa: RUF005
    page.reload()
    assert (page.inner_text("#item"), page.inner_text("#status")) == ("a.png", "doubtful")
    assert "3 not yet saved" in page.inner_text("#progress")
    save(page)
    assert segment().at["a.png", "status"] == "doubtful"  # edited, but not accepted
    page.reload()
    page.click("#accept")
    save(page)
    after = segment()
    assert after["status"][:3].tolist() == ["accepted", "rejected", "accepted"]
    assert after.loc["a.png", BMO].tolist() == pytest.approx((before[BMO] - [12, 3, 0, 0]).tolist(), abs=0.5)
    assert ilm_of("a.png")[:, 1].max() == pytest.approx(floor[1] + 20, abs=0.5)
    assert (ilm_of("a.png")[[0, -1]] == ilm[[0, -1]]).all()
    assert after.at["a.png", "cup_depth_um"] > before["cup_depth_um"] + 10 * UM["um_down"]
    # In a browser that remembers nothing, the new page still has every correction.
    page.evaluate("localStorage.clear()")
    page.reload()
    save(page)
    Path("out/corrections_applied.json").unlink()
    assert segment().equals(after)


def test_the_keyboard_alone_can_do_it_all_and_undo_it(page):
    before, ilm = segment(), ilm_of("a.png")
    press(page, "r", "1", "Shift+ArrowLeft", "a")  # reject the first; mark a disc in the second
    press(page, "ArrowDown", "2", "ArrowRight", "ArrowRight", "Shift+ArrowUp", "u")
    press(page, "3", "Space", "Shift+ArrowRight", "Shift+ArrowUp", "Space", "Shift+ArrowRight", "Enter", "a")
    save(page)
    after = segment()
    assert after["status"].tolist() == ["accepted", "ok", "rejected", "accepted", "failed"]
    assert after.loc["plain.png", BMO].tolist() == [118, 124, 256, 124]
    assert (after.loc["a.png", BMO] - before.loc["a.png", BMO]).tolist() == pytest.approx([0, 0, 2, 0])
    start = before.loc["a.png", ["rim_left_x", "rim_left_y"]].to_numpy(float)
    assert (
        np.linalg.norm(ilm_of("a.png") - start - [10, -10], axis=1).min()
        < np.linalg.norm(ilm - start - [10, -10], axis=1).min()
    )
    page.reload()
    show(page, "a.png")
    press(page, "0")
    save(page)
    assert segment().loc["a.png"].equals(before.loc["a.png"])
