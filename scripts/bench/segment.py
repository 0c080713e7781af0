"""How well and how fast `eyefold segment` finds the lines.

python scripts/bench/segment.py accuracy DATA [--altered]    DATA holds spectralis_radial, afio and spectralis_vol
python scripts/bench/segment.py speed DATA
python scripts/bench/segment.py memory DATA
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from common import command_seconds, print_machine, seconds
from PIL import Image

import eyefold
from eyefold.anatomy.cup import cup_in_pixels, measure_cup
from eyefold.anatomy.drawn import traced_ilm
from eyefold.anatomy.masks import fill
from eyefold.core.scans import Lines
from eyefold.readers.scan_lists import BMO_COLUMNS
from eyefold.readers.tracings import read_tracing

SPECTRALIS_UM = (5.7, 3.8)
WRONG_DICE = 0.8
NO_CUP = 500  # pixels: below this the reference "cup" is a sliver, and Dice says little


def segment(path, out, **keys):
    with contextlib.redirect_stdout(io.StringIO()):
        return eyefold.segment(data=path, out=out, **keys)


def references(data):
    """For each set: the picture, the reference lines (None without a disc) and the spacing."""
    radial, afio = data / "spectralis_radial", data / "afio"
    rows, ends = np.loadtxt(radial / "ilm_rows.csv", delimiter=","), pd.read_csv(radial / "bmo.csv")[BMO_COLUMNS]
    lines = [Lines(np.c_[np.arange(768), ilm], bmo.reshape(2, 2)) for ilm, bmo in zip(rows, ends.values, strict=True)]
    pictures = [cv2.imread(str(radial / f"OCT-0_{number}.png"), cv2.IMREAD_GRAYSCALE) for number in range(27)]
    drawn = []
    for _, row in pd.read_csv(afio / "scans.csv").iterrows():
        picture = cv2.imread(str(afio / row["image"]))
        ilm = traced_ilm(read_tracing(afio / row["ilm"], picture.shape[:2])).ilm
        drawn.append((picture, Lines(ilm, row[BMO_COLUMNS].to_numpy(float).reshape(2, 2)), None))
    spectralis = list(zip(pictures, [*lines, None, None, None], [SPECTRALIS_UM] * 27, strict=True))
    return {"spectralis_radial": spectralis, "afio": drawn}


def resized(across, down):
    shrink = cv2.INTER_AREA if across < 1 else cv2.INTER_LINEAR
    return lambda picture: (cv2.resize(picture, None, fx=across, fy=down, interpolation=shrink), (across, down), (0, 0))


def repainted(change):
    return lambda picture: (np.clip(change(picture), 0, 255).astype(np.uint8), (1, 1), (0, 0))


def in_a_window(picture):
    """Beside a picture of clouds, in a light frame with a caption."""
    picture = picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    random, side = np.random.default_rng(0), len(picture)
    clouds = cv2.resize(random.uniform(70, 190, (7, 7)), (side, side)) + random.normal(0, 6, (side, side))
    both = np.hstack([np.dstack([clouds.astype(np.uint8)] * 3), picture])
    window = cv2.copyMakeBorder(both, 60, 110, 30, 50, cv2.BORDER_CONSTANT, value=(235, 235, 235))
    return cv2.putText(window, "Exam 12, OD", (40, 40), 0, 1, (0, 0, 0), 2), (1, 1), (30 + side, 60)


def noisy(picture):
    return (picture.T + np.random.default_rng(0).normal(0, 25, picture.shape[1::-1])).T


# Each gives the picture, and the factor and shift that move a point into it.
ALTERATIONS = {
    "as published": repainted(lambda picture: picture),
    "mirrored": lambda picture: (picture[:, ::-1], (-1, 1), (picture.shape[1], 0)),
    "half size": resized(0.5, 0.5),
    "1.3× wide, 2× tall": resized(1.3, 2),
    "cropped": lambda picture: (picture[15:, 130:-60], (1, 1), (-130, -15)),
    "noise, SD 25": repainted(noisy),
    "JPEG quality 25": repainted(lambda each: cv2.imdecode(cv2.imencode(".jpg", each, [1, 25])[1], -1)),
    "in a window": in_a_window,
}
GREY_ALTERATIONS = {
    "gamma 0.6": repainted(lambda picture: 255 * (picture / 255) ** 0.6),
    "gamma 1.8": repainted(lambda picture: 255 * (picture / 255) ** 1.8),
    "negative": repainted(lambda picture: 255 - picture),
    "jet colours": repainted(lambda picture: cv2.applyColorMap(picture, cv2.COLORMAP_JET)),
}


def scored(cases, alter, folder):
    """A row per scan. Errors are in the published picture's pixels."""
    folder.mkdir()
    for number, (picture, _, _) in enumerate(cases):
        altered, factor, _ = alter(picture)
        cv2.imwrite(str(folder / f"{number}.png"), altered)
    scale = (
        dict(zip(("um_across", "um_down"), np.abs(np.divide(cases[0][2], factor)), strict=True)) if cases[0][2] else {}
    )
    table = segment(folder, out := folder.with_name(folder.name + " out"), scan=scale)
    ilms = {each["item"]: each["ilm"] for each in map(json.loads, (out / "outlines.jsonl").read_text().splitlines())}
    rows = []
    for (picture, truth, spacing), (_, found) in zip(cases, table.iterrows(), strict=True):
        rows.append(row := {"status": found["status"], "disc": truth is not None, "dice": 0.0 if truth else np.nan})
        if truth is None or found["item"] not in ilms:
            continue
        _, factor, shift = alter(picture)
        points = (ilms[found["item"]], found[BMO_COLUMNS].to_numpy(float).reshape(2, 2))
        lines = Lines(*(((np.add(each, 0.5) - shift) / factor - 0.5)[:: int(np.sign(factor[0]))] for each in points))
        ours, theirs = (
            fill(cup_in_pixels(measure_cup(each, spacing), spacing), *picture.shape[:2]) for each in (lines, truth)
        )
        row |= {"dice": 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()), "area": theirs.sum()}
        row["left"], row["right"] = np.linalg.norm(lines.bmo - truth.bmo, axis=1)
        if spacing:  # the reference is the first row of tissue in each column
            tissue = fill(np.vstack([lines.ilm, [[lines.ilm[-1, 0], 1e4], [lines.ilm[0, 0], 1e4]]]), *picture.shape)
            row["ilm"] = np.abs(tissue.argmax(axis=0) - truth.ilm[:, 1])[tissue.any(axis=0)].mean()
    return pd.DataFrame(rows).reindex(columns=["status", "disc", "dice", "area", "left", "right", "ilm"])


def accuracy(data, scratch, altered):
    for name, cases in references(data).items():
        alterations = ALTERATIONS | (GREY_ALTERATIONS if cases[0][2] else {})
        summary = {}
        for number, (what, alter) in enumerate(list(alterations.items())[: None if altered else 1]):
            rows = scored(cases, alter, scratch / f"{name}{number}")
            discs, passed = rows[rows["disc"]], rows[rows["disc"] & (rows["status"] == "ok")]
            summary[what] = {
                "ILM mean": discs["ilm"].mean(),
                "BMO median": discs[["left", "right"]].stack().median(),
                "Dice mean": discs["dice"].mean(),
                "median": discs["dice"].median(),
                "with a cup": discs["dice"][~(discs["area"] < NO_CUP)].mean(),
                "passed": f"{len(passed)}/{len(discs)}",
                "their mean": passed["dice"].mean(),
                "their worst": passed["dice"].min(),
                f"passed below {WRONG_DICE}": (passed["dice"] < WRONG_DICE).sum(),
                "discs missed": (discs["status"] == "no_disc").sum(),
                "false discs": (rows["status"][~rows["disc"]] != "no_disc").sum(),
            }
        print(name, pd.DataFrame(summary).T.infer_objects().round(3).to_string(), sep="\n", flush=True)
    print("spectralis_vol", segment(data / "spectralis_vol", scratch / "vol")["status"].tolist())


def copies(pictures, folder, count):
    """PNG files that differ in one pixel, so that none is taken for work already done."""
    folder.mkdir()
    for number in range(count):
        picture = pictures[number % len(pictures)].copy()
        picture[-1, number // len(pictures)] ^= 1
        Image.fromarray(picture).save(folder / f"{number}.png", compress_level=1 if count > 200 else 6)
    return folder


def speed(data, scratch):
    print_machine("opencv-python-headless", "pillow")
    sets = references(data)
    grey = [picture for picture, _, _ in sets["spectralis_radial"][:24]]
    kinds = {
        "384×248 grey": [resized(0.5, 0.5)(picture)[0] for picture in grey],
        "768×496 grey": grey,
        "951×456 false colour": [picture[..., ::-1] for picture, _, _ in sets["afio"][:24]],
        "1536×992 grey": [resized(2, 2)(picture)[0] for picture in grey[:12]],
    }
    for number, (name, pictures) in enumerate(kinds.items()):
        files = sorted((folder := copies(pictures, scratch / str(number), 4 * len(pictures))).iterdir())
        segment(files[0], scratch / f"warm{number}")

        def run(workers, folder=folder):
            segment(folder, tempfile.mkdtemp(dir=scratch), workers=workers)

        decoding = seconds(lambda files=files: [np.asarray(Image.open(file)) for file in files], 3)
        line = f"{name:<22}{len(files)} scans: decoding {1000 * decoding / len(files):5.1f} ms a scan"
        for workers, trials in ((os.cpu_count(), 3), (1, 1)):
            taken = seconds(lambda workers=workers, run=run: run(workers), trials)
            line += f"; {workers} workers {1000 * taken / len(files):5.1f} ms ({taken / decoding:4.1f}×)"
        print(line, flush=True)


def memory(data, scratch):
    pictures = [picture for picture, _, _ in references(data)["spectralis_radial"][:24]]
    for count in (1, 100, 2000):
        keys = [f"data.path={copies(pictures, scratch / str(count), count)}", f"out={scratch}/out{count}"]
        taken, peak_gb = command_seconds("segment", *keys)
        print(f"{count:5} scans: {taken:5.1f} s, peak {peak_gb * 1e6 / 1024:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "speed", "memory"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--altered", action="store_true", help="also score resized, noisy and other altered copies")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.what == "accuracy":
            accuracy(arguments.data, Path(temporary), arguments.altered)
        else:
            {"speed": speed, "memory": memory}[arguments.what](arguments.data, Path(temporary))
