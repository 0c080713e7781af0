import json

import cv2
import numpy as np
import pandas as pd
import pytest
from scan_support import BMO, SHAPE, UM, known_scan, saved
from support import real_data

import eyefold
from eyefold.anatomy.masks import fill


def tissue_of(out, shape):
    """What lies below each ILM that `segment` wrote."""
    with open(f"{out}/outlines.jsonl") as file:  # noqa: PTH123
        lines = [np.array(json.loads(line)["ilm"]) for line in file]
    return [fill(np.vstack([line, [[line[-1, 0], 1e4], [line[0, 0], 1e4]]]), *shape) for line in lines]


def test_the_lines_of_synthetic_scans_are_found():
    scans = [known_scan(seed) for seed in range(12)]
    for number, (pixels, _) in enumerate(scans):
        saved(f"scans/{number}.png", pixels)
    table = eyefold.segment(data="scans", out="out", scan=UM)
    errors = np.linalg.norm(table[BMO].to_numpy().reshape(-1, 2, 2) - [scan.bmo for _, scan in scans], axis=2)
    assert np.median(errors) < 2
    assert (table["status"] == "ok").sum() >= 9
    assert errors[table["status"] == "ok"].max() < 10
    wrong = [np.abs(found - scan.tissue).sum() for found, (_, scan) in zip(tissue_of("out", SHAPE), scans, strict=True)]
    assert np.mean(wrong) / SHAPE[1] < 1


def test_a_picture_without_a_whole_disc_gives_no_mask():
    disc = known_scan(0)[0]
    pictures = [known_scan(seed, disc=False)[0] for seed in range(6)]
    pictures += [disc[:, : SHAPE[1] // 2], disc[::-1], np.random.default_rng(0).integers(0, 256, SHAPE, np.uint8)]
    for number, pixels in enumerate(pictures):
        saved(f"scans/{number}.png", pixels)
    table = eyefold.segment(data="scans", out="out")
    assert (table["status"] == "no_disc").all()
    assert table[BMO].isna().all(axis=None)
    assert pd.read_csv("out/manifest.csv").empty


def test_a_cup_that_leaves_the_picture_or_a_wrong_scale_is_doubtful():
    pixels, scan = known_scan(0)
    floor = scan.tissue.argmax(axis=0).max()
    assert floor - 12 > scan.bmo[:, 1].max() + 15
    cut = eyefold.segment(data=saved("cut.png", pixels[: floor - 12]), out="cut")
    assert cut["status"].item() == "doubtful"
    assert "leaves the picture" in cut["reason"].item()
    wide = eyefold.segment(data=saved("a.png", pixels), out="wide", scan={"um_across": 57, "um_down": 3.8})
    assert "check the scale" in wide["reason"].item()


def test_a_scan_gives_the_same_points_however_it_was_displayed():
    pixels = known_scan(0)[0]
    random = np.random.default_rng(0)
    fundus = (cv2.resize(random.uniform(90, 180, (5, 5)), (248, 248)) + random.normal(0, 5, (248, 248))).astype("u1")
    window = cv2.copyMakeBorder(np.hstack([fundus, pixels]), 40, 70, 10, 30, cv2.BORDER_CONSTANT, value=230)
    drawn_on = cv2.line(np.dstack([pixels] * 3), (0, 20), (383, 30), (255, 0, 0))
    forms = {
        "plain.png": pixels,
        "16 bits.tif": pixels.astype(np.uint16) * 16,
        "negative.bmp": 255 - pixels,
        "jet.png": cv2.applyColorMap(pixels, cv2.COLORMAP_JET)[..., ::-1],
        "sepia.jpg": (pixels[..., None] * [1, 0.8, 0.5]).astype(np.uint8),
        "drawn on.png": drawn_on,
        "window.png": cv2.putText(window, "Doe, Jane", (10, 30), 0, 0.8, 0, 2),
    }
    for name, form in forms.items():
        saved(f"scans/{name}", form)
    table = eyefold.segment(data="scans", out="out").set_index("item")
    table.loc["window.png", BMO] -= [258, 40, 258, 40]
    assert (table["status"] == "ok").all()
    assert (table[BMO] - table.loc["plain.png", BMO]).abs().max(axis=None) < 1.5
    assert table["cup_area_px2"].to_numpy() == pytest.approx(table.at["plain.png", "cup_area_px2"], rel=0.05)
    # The caption is in no picture of the review page.
    assert {cv2.imread(path).shape[0] for path in map(str, saved("x.png", pixels).parent.glob("out/pictures/*"))} == {
        248
    }


def test_real_spectralis_scans_meet_the_targets():
    folder = real_data("spectralis_radial")
    table = eyefold.segment(
        "scan.um_across=5.7", "scan.um_down=3.8", "scan.eye=OD", "radial.scans=24", data=folder, out="out"
    )
    assert table["status"].tolist() == ["ok"] * 24 + ["no_disc"] * 4
    errors = (table[BMO][:24] - pd.read_csv(folder / "bmo.csv")[BMO]).to_numpy().reshape(-1, 2)
    assert np.median(np.hypot(*errors.T)) <= 8
    rows = np.argmax(tissue_of("out", (496, 768)), axis=1)
    assert np.abs(rows - np.loadtxt(folder / "ilm_rows.csv", delimiter=",")).mean() <= 2
    sectors = pd.read_csv("out/eye_measurements.csv").filter(like="bmo_mrw").iloc[0]
    assert sectors.idxmin() == "bmo_mrw_t_um"  # as in most eyes


def test_real_screenshots_meet_the_bmo_target():
    manifest = real_data("afio") / "scans.csv"
    errors = (eyefold.segment(data=manifest, out="out")[BMO] - pd.read_csv(manifest)[BMO]).to_numpy().reshape(-1, 2)
    assert np.median(np.hypot(*errors.T)) <= 20
