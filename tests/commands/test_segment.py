import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scan_support import BMO, UM, known_scan, saved
from support import read

import eyefold
from eyefold import EyefoldError
from eyefold.commands import segment_files


@pytest.fixture
def clinic():
    """Two scans of one eye for each of eight patients."""
    rows = [
        (f"scans/{seed}.png", f"P{seed // 2}", "R", ("normal", "glaucoma")[seed // 2 % 2], 50 + seed // 2, seed, "=1+1")
        for seed in range(16)
    ]
    for seed, row in enumerate(rows):
        saved(row[0], known_scan(seed)[0])
    columns = ["File", "Subject", "Side", "diagnosis", "age", "signal", "=note"]
    pd.DataFrame(rows, columns=columns).assign(**UM).to_csv("clinic.csv", index=False)
    return "clinic.csv"


def outputs(folder):
    files = (path for path in Path(folder).rglob("*") if path.suffix in (".csv", ".png", ".jsonl"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def correct(out, item, name="corrections.json", edited=1, **fields):
    """Write what the review page would."""
    scans = Path(out, "review.html").read_text().partition("const SCANS = ")[2].partition(",\n];")[0] + "]"
    key = next(scan["key"] for scan in json.loads(scans) if scan["item"] == item)
    Path(name).write_text(
        json.dumps({"eyefold_corrections": 1, "scans": {key: {"item": item, "edited": edited, **fields}}})
    )


@pytest.mark.usefixtures("no_figures")
def test_train_runs_on_the_output_and_its_scale_follows_the_model(clinic):
    table = eyefold.segment("mask.scale=8", data=clinic, out="out")
    assert list(table.columns[:8]) == ["item", "patient", "eye", "status", *BMO]
    for _, row in table[table["status"] == "ok"].iterrows():
        mask = np.asarray(Image.open(Path("out") / row["mask"]))
        assert mask.shape == (197, 383)
        assert mask.sum() * 8**2 / 1e6 == pytest.approx(row["cup_area_mm2"], rel=0.02, abs=0.001)
    run = eyefold.train("model.size=32", "trainer.max_epochs=1", "cv.folds=2", "calibrate=false", data="out", out="run")
    assert run.expects.canvas.um_per_pixel == 8
    eyefold.segment(data=clinic, out="new")
    with pytest.raises(EyefoldError, match=r"(?s)trained at 8 µm a pixel.*segment run="):
        run.predict("new")
    eyefold.segment(data=clinic, out="new", run=run)
    assert run.predict("new/manifest.csv").equals(run.predict("out/masks"))


def test_the_tables_keep_the_input_s_columns_as_text(clinic):
    table = eyefold.segment(data=clinic, out="out").query("status == 'ok'")
    manifest, eyes = pd.read_csv("out/manifest.csv"), pd.read_csv("out/eye_measurements.csv")
    assert manifest["signal"].tolist() == table.index.tolist()
    assert set(manifest["'=note"]) == {"'=1+1"}
    assert list(eyes.columns[:5]) == ["patient", "eye", "diagnosis", "age", "'=note"]
    assert eyes["cup_area_mm2"].to_numpy() == pytest.approx(table.groupby("patient")["cup_area_mm2"].mean(), abs=1e-5)
    cohort = read("out/eye_measurements.csv")
    assert {"cup_area_mm2", "rim_width_um", "age"} <= set(cohort.features)
    assert set(cohort.rows["eye"]) == {"OD"}


def test_masks_of_two_scales_cannot_be_mixed_and_pixels_are_no_micrometres(clinic, capsys):
    eyefold.segment(data=clinic, out="scaled")
    pd.read_csv(clinic).drop(columns=[*UM]).to_csv(clinic, index=False)
    table = eyefold.segment(data=clinic, out="plain")
    assert "measures are in pixels" in capsys.readouterr().out
    assert not table.filter(regex="_um$|mm2").size
    assert (read("plain").images.um_per_pixel, read("plain").images.scan_pixels_per_pixel) == (None, 1)
    name = pd.read_csv("plain/manifest.csv")["image"][0]
    shutil.copy(f"plain/{name}", f"scaled/{name}")
    with pytest.raises(EyefoldError, match=r"has 1 scan pixels a mask pixel.*most have 6 µm"):
        read("scaled")


def test_no_cup_is_cut_off(clinic):
    grown = eyefold.segment("mask.height=40", data=clinic, out="out")
    assert read("out").images.um_per_pixel > 6
    assert not read("out").images.touches_edge().any()
    fixed = eyefold.segment("mask.height=40", "mask.scale=12", data=clinic, out="out")
    too_deep = (grown["status"] == "ok") & (grown["cup_depth_um"] > 12 * 36)
    assert too_deep.any()
    assert ((fixed["status"] == "cut_off") == too_deep).all()
    assert (
        len(list(Path("out/masks").iterdir()))
        == len(pd.read_csv("out/manifest.csv"))
        == (fixed["status"] == "ok").sum()
    )


def test_bad_files_are_listed_and_the_rest_go_on(clinic, capsys):
    Path("scans/0.png").write_bytes(Path("scans/0.png").read_bytes()[:500])
    Path("scans/1.png").unlink()
    saved("scans/2.png", known_scan(2)[1].tissue > 0.5)
    pd.read_csv(clinic).pipe(
        lambda rows: rows.assign(**{name: rows[name].mask(rows.index == 3) for name in UM})
    ).to_csv(clinic, index=False)
    table, printed = eyefold.segment(data=clinic, out="out"), capsys.readouterr().out
    assert (table["status"] == "failed").tolist() == [True] * 4 + [False] * 12
    for number, cause in enumerate(("damaged", "cannot be read", "a mask", "no scale")):
        assert cause in table["reason"][number]
        assert f"{number}.png" in printed


def test_an_interrupted_run_resumes_to_the_same_result(clinic, monkeypatch):
    eyefold.segment(data=clinic, out="whole")
    read_picture, looks, stop_at = segment_files.read_picture, [], [7]

    def counting(path):
        if len(looks) >= stop_at[0]:
            raise KeyboardInterrupt
        looks.append(path)
        return read_picture(path)

    monkeypatch.setattr(segment_files, "read_picture", counting)
    with pytest.raises(KeyboardInterrupt):
        eyefold.segment("workers=1", data=clinic, out="out")
    stop_at[0] = 99
    eyefold.segment(data=clinic, out="out")
    assert len(looks) == 16
    assert outputs("out") == outputs("whole")
    saved("scans/0.png", known_scan(20)[0])
    eyefold.segment(data=clinic, out="out")
    assert len(looks) == 17


def test_a_doubtful_scan_waits_for_acceptance_and_no_rerun_loses_a_correction(clinic):
    def statuses(*overrides):
        table = eyefold.segment(*overrides, data=clinic, out="out", scan={}).set_index("item")
        assert set(pd.read_csv("out/manifest.csv")["item"]) == set(
            table.index[table["status"].isin(["ok", "accepted"])]
        )
        return table["status"][["scans/0.png", "scans/1.png"]].tolist()

    pd.read_csv(clinic).pipe(lambda rows: rows.assign(um_across=rows["um_across"].mask(rows.index == 0, 35))).to_csv(
        clinic, index=False
    )
    assert statuses() == ["doubtful", "ok"]
    correct("out", "scans/0.png", decision="accepted")
    assert statuses("corrections=corrections.json") == ["accepted", "ok"]
    correct("out", "scans/1.png", "out/corrections (1).json", 5, decision="rejected")
    assert statuses() == ["accepted", "rejected"]
    correct("out", "scans/1.png", "out/corrections (1).json", 4, decision="accepted")  # an older save
    assert statuses() == ["accepted", "rejected"]
    saved("scans/1.png", known_scan(2)[0])  # another scan under the same name
    assert statuses() == ["accepted", "ok"]
    saved("scans/1.png", known_scan(1)[0])
    assert statuses() == ["accepted", "rejected"]
    Path("out/corrections.json").write_text('{"eyefold_corrections": 1, "scans": {"a": {"item": "a"}}}')
    with pytest.raises(EyefoldError, match=r"corrections.json is not a corrections file \(scans a edited"):
        statuses()


def test_folders_name_the_diagnosis_patient_and_eye_and_a_radial_set_needs_all_its_scans(capsys):
    for number in range(1, 13):
        saved(f"scans/glaucoma/017/OS/{number}.png", known_scan(0)[0])
        if number != 4:
            saved(f"scans/normal/018/OD/{number}.png", known_scan(0)[0])
    table = eyefold.segment("radial.scans=12", data="scans", out="out", scan=UM)
    assert table["angle"][:12].tolist() == list(range(90, -90, -15))
    eyes = pd.read_csv("out/eye_measurements.csv", dtype={"patient": str})
    assert eyes[["patient", "eye", "label"]].to_numpy().tolist() == [["017", "OS", "glaucoma"], ["018", "OD", "normal"]]
    assert eyes["bmo_mrw_t_um"].tolist() == pytest.approx(
        [table["rim_width_right_um"][0], np.nan], abs=0.1, nan_ok=True
    )
    assert eyes["cup_area_first6_mm2"].tolist() == pytest.approx([table["cup_area_mm2"][0]] * 2)
    assert "No sectors for 1 eye" in capsys.readouterr().out


def test_loose_files_are_never_taken_for_separate_patients():
    for seed, label in enumerate(("glaucoma", "normal")):
        saved(f"scans/{label}/{seed}_OD_1.png", known_scan(seed)[0])
    eyefold.segment(data="scans", out="out")
    with pytest.raises(EyefoldError, match="lists images but no patients"):
        read("out")
    eyefold.segment("data.filename=patient_eye_scan", data="scans", out="out")
    assert read("out").rows["patient"].tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["scan.um_across=5"], "Only one of scan.um_across and scan.um_down"),
        (["mask.scale=0"], "mask.scale=0 is not allowed"),
        (["out=scans"], "already holds other files"),
        (["data.path=scans", "out=scans/out"], "lies inside data.path"),
        (["tracing.ilm=ilms"], 'no column "ilms"'),
        (["corrections=none.json"], "none.json cannot be read"),
        (["data.image=diagnosis"], "row 3: normal is listed twice"),
    ],
)
def test_a_wrong_request_gets_one_clear_error_before_any_work(clinic, overrides, message):
    with pytest.raises(EyefoldError, match=message):
        eyefold.segment(f"data.path={clinic}", "out=out", *overrides)
    assert not Path("out").exists()
