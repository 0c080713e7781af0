"""Heatmaps as files: an overlay per scan at its original size, a sheet per eye, and the raw arrays."""

import hashlib
import io
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from eyefold.core.cohort import EYE_KEYS
from eyefold.report.panels import overlay
from eyefold.runs.files import publishing, write_bytes, write_table
from eyefold.studies.diagnosis.heatmaps import Heatmaps

SHEET_COLUMNS, SHEET_TILE_WIDTH, CAPTION_HEIGHT, GAP = 3, 400, 22, 4


def safe_name(text: str) -> str:
    """The user's text as one harmless file name; a hash keeps apart what the cleaning made alike."""
    cleaned = re.sub(r"[^\w\-]", "_", text)[:60]
    reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d|", cleaned, re.IGNORECASE)
    return cleaned if cleaned == text and not reserved else f"{cleaned}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def write_heatmaps(found: Heatmaps, calls: np.ndarray, out: Path, progress: Callable[[float], None]) -> None:
    cohort, classes = found.cohort, np.array(found.cohort.classes)
    eyes = cohort.rows[EYE_KEYS].apply(lambda keys: "_".join(filter(None, keys)), axis=1)
    clashing = pd.Series(cohort.eyes).groupby(eyes.str.casefold()).transform("nunique") > 1
    eyes = eyes.mask(clashing, eyes + "_" + pd.Series(cohort.eyes).astype("str")).map(safe_name)
    scans = cohort.rows["item"].map(lambda item: safe_name(Path(item).stem))
    repeats = scans.groupby([eyes, scans.str.casefold()]).cumcount()
    files = eyes + "/" + scans.mask(repeats > 0, scans + "~" + repeats.astype("str")) + ".png"
    groups = list(eyes.groupby(cohort.eyes).indices.values())
    names, paths, who = eyes.tolist(), files.tolist(), cohort.rows[[*EYE_KEYS, "label"]].to_numpy()
    with publishing(out / "overlays") as overlays, publishing(out / "sheets") as sheets, ThreadPoolExecutor(4) as pool:

        def write_eye(rows: np.ndarray) -> None:
            (overlays / names[rows[0]]).mkdir()
            tiles = []
            for row in rows:
                picture = found.picture(row)
                tiles.append(Image.fromarray(overlay(picture.pixels, picture.heat)))
                if cohort.provenance.synthetic:
                    ImageDraw.Draw(tiles[-1]).text((3, tiles[-1].height - 13), "SYNTHETIC", "white")
                tiles[-1].save(overlays / paths[row], compress_level=1)
            *keys, label = who[rows[0]]
            caption = (
                f"{' '.join(filter(None, keys))}   diagnosis: {label or 'unknown'}   predicted: "
                f"{classes[calls[rows[0]]]}   map for: {classes[found.targets[rows[0]]]}"
            )
            _sheet(tiles, caption).save(sheets / f"{names[rows[0]]}.png", compress_level=1)

        try:
            for done, _ in enumerate(pool.map(write_eye, groups), 1):
                progress(done / len(groups))
        finally:
            pool.shutdown(cancel_futures=True)
    arrays = io.BytesIO()
    np.savez(arrays, heatmaps=found.maps)
    write_bytes(out / "heatmaps.npz", arrays.getbuffer())
    index = cohort.rows[["item", *EYE_KEYS, "label"]].assign(
        prediction=classes[calls], target=classes[found.targets], overlay="overlays/" + files
    )
    write_table(out / "heatmaps.csv", index)


def _sheet(tiles: list[Image.Image], caption: str) -> Image.Image:
    for tile in tiles:
        tile.thumbnail((SHEET_TILE_WIDTH, 2 * SHEET_TILE_WIDTH))
    width, height = tiles[0].width + GAP, tiles[0].height + GAP
    sheet = Image.new(
        "RGB",
        (max(min(len(tiles), SHEET_COLUMNS) * width, 640), CAPTION_HEIGHT + -(-len(tiles) // SHEET_COLUMNS) * height),
        "white",
    )
    ImageDraw.Draw(sheet).text((GAP, 3), caption, "black", font_size=14)
    for place, tile in enumerate(tiles):
        sheet.paste(tile, (place % SHEET_COLUMNS * width, CAPTION_HEIGHT + place // SHEET_COLUMNS * height))
    return sheet
