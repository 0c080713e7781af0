import shutil

import pytest
from support import clinic_table

import eyefold
from eyefold.studies.treatment.synthetic import synthetic_trial

MARKUP = "<img src=x onerror=alert(1)>$\\bad{$"


def opened(browser, report, width=1100):
    """The page from a copy on its own, failing on any request, dialog or console error."""
    page, events = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on(
        "request",
        lambda request: (
            request.url.startswith("data:") or request.is_navigation_request() or events.append(request.url)
        ),
    )
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: events.append(message.text))
    page.goto(report.absolute().as_uri())
    assert not events
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


@pytest.mark.parametrize("width", [1100, 390])
def test_the_report_is_one_offline_page_with_every_part(browser, image_run, tmp_path, width):
    page = opened(browser, shutil.copy(image_run.report, tmp_path / "alone.html"), width)
    text = page.inner_text("body")
    assert page.inner_text(".headline").startswith("In 36 eyes of 18 patients")
    assert all(
        words in text
        for words in (
            "Synthetic data.",
            "Flow of the data",
            "Worst mistakes",
            "TRIPOD+AI",
            "3 epochs",
            "32×32",
            "cut off by",
        )
    )
    assert "synthetic0-" not in page.content()
    names = page.locator(".file").all_inner_texts()
    assert {f"figures/{name}.svg" for name in ("roc", "calibration", "confusion", "learning", "mean_heatmaps")} <= set(
        names
    )
    assert all((image_run.folder / name).exists() for name in names)


def test_markup_in_a_table_stays_text(browser):
    table = (
        clinic_table(30)
        .rename(columns={"rnfl": MARKUP})
        .replace({"glaucoma": "=" + MARKUP, "F": "</td><script>alert(2)</script>"})
    )
    table.to_csv("t.csv", index=False)
    run = eyefold.train("report.by=sex", "cv.folds=2", data="t.csv")
    for report in (run.report, eyefold.describe(data="t.csv", out="described"), run.explain(out="explained")):
        page = opened(browser, report)
        assert MARKUP in page.inner_text("body")
        assert page.locator("script, img[onerror]").count() == 0
    assert ",=<" not in (run.folder / "predictions.csv").read_text()
    assert "=" + MARKUP in set(run.predictions["label"])


def test_the_calculator_equals_predict_and_keeps_names_as_text(browser, no_figures):
    trial = synthetic_trial(0).rename(columns={"ACD_pre": MARKUP}).replace({"LE": "</script>LE"})
    trial["IOP_post"] -= 3 * (trial["Sex"] == "F") * (trial["treatment"] == "LPI")
    trial.to_csv("trial.csv", index=False)
    keys = {"arm": "treatment", "before": "IOP_pre", "targets": ["IOP_post"], "features": ["Sex", MARKUP, "AL", "LV"]}
    run = eyefold.train("experiment=angle_closure", data={"path": "trial.csv", **keys}, out="run")
    trial.loc[0, [MARKUP, "AL", "LV"]] = 99
    trial.to_csv("new.csv", index=False)
    found, page = run.predict("new.csv"), opened(browser, run.export(out="bundle") / "calculator.html", 390)
    assert "For research use only" in page.inner_text("body") and page.inner_text("#recommendation") == ""
    assert "Sex" in run.model().short_columns and found["recommendation"][:25].nunique() == 3
    for row in range(25):
        for name, field in zip(run.model().short_columns, page.locator("#fields [name]").all(), strict=True):
            value = str(trial[name][row])
            field.select_option(value.lower()) if name == "Sex" else field.fill(value.replace(".", ",."[row % 2]))
        assert float(page.inner_text("#indicator")) == pytest.approx(found["short_indicator"][row], abs=1e-4)
        assert page.inner_text("#recommendation") == found["recommendation"][row]
