"""`segment` measures a damaged file or says what is wrong with it, and goes on. EYEFOLD_FUZZ=2000 tries more."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from roifile import ImagejRoi, roiwrite
from scan_support import known_scan, saved, star_tracks, write_dicom, write_vol
from support import PIECES, TRIES, damaged

import eyefold
from eyefold import EyefoldError

pytestmark = pytest.mark.usefixtures("capped_memory")
FILES = TRIES // 2
LINE = np.array([[10, 60], [132, 60], [192, 120], [252, 60], [374, 60]])


def clean(ending):
    path, frames = Path(f"clean.{ending}"), [known_scan(seed)[0] for seed in (0, 1)]
    writers = {
        "vol": lambda: write_vol(path, frames, star_tracks(2), np.full((2, 2, frames[0].shape[1]), 60.0)),
        "dcm": lambda: write_dicom(path, frames, star_tracks(2)),
        "npy": lambda: np.save(path, np.array(frames, np.float32)),
        "tif": lambda: Image.fromarray(frames[0]).save(path, save_all=True, append_images=[Image.fromarray(frames[1])]),
        "jpg": lambda: saved(path, frames[0]),
        "roi": lambda: roiwrite(path, ImagejRoi.frompoints(LINE)),
        "zip": lambda: roiwrite(path, [ImagejRoi.frompoints(LINE)], name=["line"]),
        "json": lambda: path.write_text(json.dumps({"shapes": [{"points": LINE.tolist()}]})),
        "csv": lambda: pd.DataFrame(LINE, columns=["x", "y"]).to_csv(path),
    }
    writers[ending]()
    return path.read_bytes()


def random_edits(random, share=1.0):
    """Within the first `share` of a file; most keep its length, so that its parser gets further."""
    pieces = [random.bytes(2) if random.random() < 0.5 else PIECES[random.integers(len(PIECES))] for _ in range(3)]
    edits = [(share * random.random(), len(piece) + (random.random() < 0.1), piece) for piece in pieces]
    return edits[: random.integers(1, 4)]


def random_points(random, count):
    """Often alike, in line or on the edge."""
    usual = np.column_stack([random.choice([0, 100, 383], count), random.choice([0, 60, 247], count)])
    return np.where(random.random((count, 2)) < 0.5, usual, random.random((count, 2)) * [383, 247]).tolist()


def segmented(*overrides, **keys):
    table = eyefold.segment(*overrides, data="scans", out="out", **keys)
    assert not [reason for reason in table["reason"] if "could not be processed" in reason]  # nobody foresaw it
    assert not np.isinf(table.select_dtypes("number")).any(axis=None)
    return table


@pytest.mark.parametrize(("ending", "header"), [("vol", 160), ("dcm", 900), ("npy", 140), ("tif", 130), ("jpg", 700)])
def test_damaged_scans(ending, header):
    random, content = np.random.default_rng(0), clean(ending)
    for number in range(FILES):
        damaged(f"scans/{number}.{ending}", content, random_edits(random, header / len(content) if number % 4 else 1))
    table = segmented()
    assert table["item"].str.partition("#")[0].nunique() == FILES


@pytest.mark.parametrize("kind", ["ilm", "membrane", "cup"])
def test_damaged_and_senseless_tracings(kind):
    random, contents = np.random.default_rng(0), [(ending, clean(ending)) for ending in ("roi", "zip", "json", "csv")]
    for number in range(2 * FILES):
        saved(f"scans/{number}.png", known_scan(0)[0])
        shapes = [{"points": random_points(random, random.integers(7))} for _ in range(random.integers(1, 4))]
        ending, content = contents[number // 2 % 4] if number % 2 else ("json", json.dumps({"shapes": shapes}).encode())
        damaged(f"drawn/{number}.{ending}", content, random_edits(random) * (number % 2))
    assert len(segmented(f"tracing.{kind}=drawn")) == 2 * FILES


def test_senseless_and_damaged_corrections():
    random = np.random.default_rng(0)
    for number in range(FILES):
        saved(f"scans/{number}.png", np.roll(known_scan(0)[0], (number // 40, number % 40), (0, 1)))
    segmented()
    scans = {
        json.loads(path.read_text())[0]["key"]: {"item": "", "edited": 1, "decision": "accepted", "redrawn": True}
        | {"ilm": random_points(random, random.integers(2, 7)), "bmo": random_points(random, 2)}
        for path in sorted(Path("out/.work").iterdir())
    }
    content = json.dumps({"eyefold_corrections": 1, "scans": scans}).encode()
    assert set(segmented(corrections=damaged("saved.json", content, []))["lines"]) == {"corrected"}
    for _ in range(5):
        try:
            segmented(corrections=damaged("saved.json", content, random_edits(random)))
        except EyefoldError as error:
            assert "saved.json is not a corrections file" in str(error)
