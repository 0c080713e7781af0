import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from scan_support import (
    BMO,
    SECRETS,
    SHAPE,
    UM,
    known_scan,
    raster_tracks,
    revolved,
    round_disc,
    saved,
    star_tracks,
    write_dicom,
    write_vol,
)
from support import real_data

import eyefold
from eyefold import EyefoldError

# A funnel whose rim points are (152, 80) and (232, 80), and whose cup is 40 pixels deep.
ILM = np.array([[10, 60], [132, 60], [192, 120], [252, 60], [374, 60]])
ENDS = np.array([[132, 100], [252, 100]])
MEMBRANE = [np.array([[10, 100], ENDS[0]]), np.array([ENDS[1], [374, 100]])]
CUP = np.array([[152, 80], [232, 80], [192, 120]])


def roi(points, kind):
    made = ImagejRoi.frompoints(points)
    made.roitype = kind
    return made


def drawing(strokes, ground=None, colour=255, thickness=3):
    return cv2.polylines(np.zeros(SHAPE, np.uint8) if ground is None else ground, strokes, False, colour, thickness)


def label_map():
    labels = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [np.vstack([[0, 60], ILM, [383, 60], [383, 140], [0, 140]])], 1)
    return drawing(MEMBRANE, labels, 7, 1)


@pytest.fixture
def traced():
    scan = saved("scans/a.png", known_scan(0)[0])
    saved("line/a.png", drawing([ILM]))
    saved("on scan/a.png", drawing([ILM], np.dstack([known_scan(0)[0]] * 3), (255, 0, 0)))
    saved("membrane/a.png", 255 - drawing(MEMBRANE, thickness=1))
    saved("labels/a.png", label_map())
    saved("cup mask/a.png", cv2.fillPoly(np.zeros(SHAPE, np.uint8), [CUP], 255))
    for folder in ("roi", "rois", "points", "labelme", "table", "cup"):
        Path(folder).mkdir()
    roiwrite("roi/a.roi", roi(ILM[::-1], ROI_TYPE.POLYLINE))
    roiwrite("rois/a.zip", [roi(part, ROI_TYPE.FREELINE) for part in MEMBRANE], name=["left", "right"])
    roiwrite("points/a.roi", roi(ENDS, ROI_TYPE.POINT))
    roiwrite("cup/a.roi", roi(np.roll(CUP, 1, axis=0), ROI_TYPE.POLYGON))
    Path("labelme/a.json").write_text(json.dumps({"shapes": [{"points": ILM.tolist()}]}))
    pd.DataFrame(ILM, columns=["X", "Y"]).to_csv("table/a.csv", sep=";", index=False)
    return scan


@pytest.mark.parametrize(
    ("tracing", "tolerance"),
    [
        ({"ilm": "roi", "membrane": "rois"}, 1e-3),
        ({"ilm": "labelme", "membrane": "points"}, 1e-3),
        ({"ilm": "table", "membrane": "membrane"}, 1e-3),
        ({"ilm": "line", "membrane": "points"}, 0.06),
        ({"ilm": "on scan", "membrane": "points"}, 0.06),
        ({"labels": "labels", "membrane_labels": [7]}, 0.03),
    ],
)
def test_every_kind_of_tracing_gives_the_known_cup(traced, tracing, tolerance):
    row = eyefold.segment(data=traced.parent, out="out", tracing=tracing).iloc[0]
    assert (row["status"], row["lines"], row[BMO].tolist()) == ("ok", "traced", ENDS.ravel().tolist())
    found = row[["cup_area_px2", "cup_depth_px", "rim_width_left_px", "rim_width_right_px"]].tolist()
    assert found == pytest.approx([1600, 40, 20 * np.sqrt(2), 20 * np.sqrt(2)], rel=tolerance)


def test_a_drawn_cup_keeps_its_area_and_has_no_rim_width(traced):
    for folder, area in (("cup", 1600), ("cup mask", np.count_nonzero(Image.open("cup mask/a.png")))):
        row = eyefold.segment(data=traced.parent, out="out", tracing={"cup": folder}).iloc[0]
        assert row["cup_area_px2"] == pytest.approx(area, rel=0.015)
        assert np.count_nonzero(Image.open(Path("out") / row["mask"])) == pytest.approx(area, rel=0.025)
        assert np.isnan(row["rim_width_left_px"])


def test_a_manifest_s_tracings_and_points_are_used_only_when_asked_for(traced):
    pd.DataFrame([["scans/a.png", "line/a.png", *ENDS.ravel()]], columns=["image", "ilm", *BMO]).to_csv("m.csv")
    assert eyefold.segment(data="m.csv", out="out")["lines"].item() == "automatic"
    asked = eyefold.segment("tracing.ilm=ilm", "tracing.bmo_columns=true", data="m.csv", out="out")
    assert asked["cup_area_px2"].item() == pytest.approx(1600, rel=0.03)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.png", drawing([ILM])[:100], "its scan is 384×248"),
        ("a.png", known_scan(1)[0], "shows no tracing"),
        ("a.json", b"[[1, 2], [5000, 2]]", "outside its scan"),
        ("a.json", b'{"points": 3}', "holds no points"),
        ("a.roi", b"Iout", "holds no points"),
    ],
)
def test_a_bad_tracing_is_named_with_its_cause(traced, name, content, cause):
    path = saved(f"bad/{name}", content) if name.endswith("png") else Path(f"bad/{name}")
    if isinstance(content, bytes):
        path.parent.mkdir()
        path.write_bytes(content)
    with pytest.raises(EyefoldError, match=f"{name}.*{cause}"):
        eyefold.segment("tracing.ilm=bad", data=traced, out="out")


def no_secret_in(folder, printed):
    texts = [
        printed,
        *(
            f"{path.name} {path.read_bytes()!r}"
            for path in Path(folder).rglob("*")
            if path.suffix in (".csv", ".json", ".jsonl", ".html")
        ),
    ]
    return not any(secret in text for secret in SECRETS for text in texts)


@pytest.mark.parametrize(("write", "name", "left"), [(write_vol, "a.vol", "OS"), (write_dicom, "a.dcm", "L")])
def test_a_radial_file_gives_sectors_mirrored_by_its_eye_and_no_name(write, name, left, capsys):
    frames, eyes = [known_scan(0)[0]] * 6, {}
    for eye, keys in (("OD", {}), ("OS", {"eye": left})):
        table = eyefold.segment(data=write(name, frames, star_tracks(6), **keys), out=eye)
        assert table["item"].tolist() == [f"{name}#{number}" for number in range(1, 7)]
        assert (table["angle"].tolist(), set(table["eye"])) == ([90, 60, 30, 0, -30, -60], {eye})
        eyes[eye] = pd.read_csv(f"{eye}/eye_measurements.csv").iloc[0]
        assert no_secret_in(eye, str(capsys.readouterr()))
    left_end, right_end = table.iloc[0][["rim_width_left_um", "rim_width_right_um"]]
    assert abs(left_end - right_end) > 10
    assert (eyes["OD"]["bmo_mrw_t_um"], eyes["OS"]["bmo_mrw_t_um"]) == pytest.approx((left_end, right_end), abs=0.1)
    assert table["bmo_width_um"][0] == pytest.approx(
        np.hypot(*np.diff(known_scan(0)[1].bmo, axis=0)[0] * [*UM.values()]), rel=0.04
    )


def test_the_device_s_layers_are_used_and_checked_against_the_picture():
    pixels, scan = known_scan(0)
    ilm = scan.tissue.argmax(axis=0) - 3.0
    bridged = np.nan_to_num(scan.membrane, nan=scan.bmo[:, 1].mean())
    layers = np.array([[ilm, scan.membrane], [ilm, bridged], [ilm, np.roll(scan.membrane, 40)]])
    table = eyefold.segment(data=write_vol("a.vol", [pixels] * 3, raster_tracks(3), layers), out="out")
    assert (table["lines"].tolist(), table["status"].tolist()) == (["device"] * 3, ["ok", "ok", "doubtful"])
    assert table["bmo_left_x"][0] == np.isnan(scan.membrane).argmax() - 1
    written = np.array(json.loads(Path("out/outlines.jsonl").read_text().splitlines()[1])["ilm"])
    assert np.interp(np.arange(SHAPE[1]), *written.T) == pytest.approx(ilm, abs=1)


@pytest.mark.parametrize("name", ["cube.npy", "cube.tif", "cube.dcm"])
def test_a_cube_is_cut_through_the_centre_of_its_disc_despite_eye_movement(name):
    section, radius = round_disc(1)
    alone = eyefold.segment(data=saved("section.png", section), out="alone", scan=UM).iloc[0]
    moves = np.random.default_rng(0).integers(-6, 7, 120)
    cube = np.array(
        [np.roll(frame, move, axis=0) for frame, move in zip(revolved(section, (0.45, 0.56), 120), moves, strict=True)]
    )
    np.save("cube.npy", cube)
    Image.fromarray(cube[0]).save("cube.tif", save_all=True, append_images=[*map(Image.fromarray, cube[1:])])
    keys = UM | {"um_between": 4500 / 120}
    if name.endswith("dcm"):
        keys = {}
        write_dicom(name, cube, raster_tracks(120))
    table = eyefold.segment("radial.scans=6", data=name, out="out", scan=keys | {"eye": "OD"})
    eye = pd.read_csv("out/eye_measurements.csv").iloc[0]
    assert table["status"].tolist() == ["ok"] * 6
    assert eye["cup_area_mm2"] == pytest.approx(alone["cup_area_mm2"], rel=0.08)
    assert eye["bmo_area_mm2"] == pytest.approx(np.pi * (radius * UM["um_across"] / 1000) ** 2, rel=0.08)
    assert ("bmo_mrw_ts_um" in eye) == name.endswith("dcm")  # the others do not say which way is up


def test_sections_of_a_cube_run_the_way_that_their_angles_say():
    from eyefold.anatomy.cubes import Centre, as_cube, radial_sections
    from eyefold.core.scans import Exam

    frames = np.zeros((40, 50, 40), np.uint8)
    frames[:15, :, 25:] = 200  # in the first scans, at their right
    downwards = np.array([[[0.0, y], [40, y]] for y in range(40)])
    for tracks, first, lit in ((downwards, None, 45), (downwards[::-1], None, 315), (None, "inferior", 315)):
        cube = as_cube(Exam(frames, (100, 5), tracks=tracks, um_between=100), first)
        angles = np.array([45, 135, 225, 315])
        sections = radial_sections(cube, Centre(np.array([20.0, 20.0]), ()), angles).frames
        assert angles[sections[:, 25, -1] > 100].tolist() == [lit]


def test_a_cube_without_a_disc_is_one_row():
    np.save("macula.npy", [known_scan(0, disc=False)[0]] * 14)
    table = eyefold.segment(data="macula.npy", out="out", scan=UM | {"um_between": 300})
    assert table[["item", "status"]].to_numpy().tolist() == [["macula.npy", "no_disc"]]


def test_damaged_and_foreign_device_files_are_listed_without_their_headers(capsys, monkeypatch):
    frames = [known_scan(0)[0]] * 2
    saved("scans/good.png", frames[0])
    for path in (
        write_vol("scans/cut.vol", frames, star_tracks(2)),
        write_dicom("scans/cut.dcm", frames, star_tracks(2)),
    ):
        path.write_bytes(path.read_bytes()[:-5000])
    write_dicom("scans/photo.dcm", frames, star_tracks(2), modality="OP")
    np.save("scans/objects.npy", np.array([{}]))
    np.lib.format.open_memmap("scans/huge.npy", "w+", np.uint8, (501, 1000, 1000))
    monkeypatch.setattr("eyefold.commands.segment_files._digest", lambda path: path.name)  # spares reading the huge one
    reasons = eyefold.segment(data="scans", out="out").set_index("item")["reason"]
    causes = {
        "cut.vol": "damaged",
        "cut.dcm": "damaged",
        "photo.dcm": "no OCT",
        "objects.npy": "damaged",
        "huge.npy": "limit",
    }
    assert all(cause in reasons[name] for name, cause in causes.items())
    assert pd.read_csv("out/manifest.csv")["item"].tolist() == ["good.png"]
    assert no_secret_in("out", str(capsys.readouterr()))
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert 'extra "scans"' in eyefold.segment(data="scans", out="out").set_index("item")["reason"]["photo.dcm"]


def test_real_vol_files_without_a_disc_are_flagged():
    pytest.importorskip("eyepy")
    table = eyefold.segment(data=real_data("spectralis_vol"), out="out")
    assert table[["eye", "status"]].to_numpy().tolist() == [["OD", "no_disc"]] * 2
    assert not list(Path("out").glob("masks/*"))
    assert no_secret_in("out", "")
