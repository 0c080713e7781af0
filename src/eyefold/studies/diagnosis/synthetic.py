"""Generated cups and clinic tables, for the demo and the tests. They model no real disease."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from eyefold.readers.folders import SYNTHETIC_MARK
from eyefold.runs.files import write_bytes, write_table, write_text
from eyefold.studies.synthetic_tables import NOTICE

CLASSES = ("normal", "glaucoma")


def synthetic_cup(
    random: np.random.Generator, depth: float, width: float, canvas: tuple[int, int] = (197, 383)
) -> np.ndarray:
    """One section of a cup whose depth and width are shares of the canvas, with its own tilt and roughness."""
    across = (np.linspace(-1, 1, canvas[1]) - random.normal(0, 0.04)) / np.clip(
        width * random.normal(1, 0.07), 0.15, 0.9
    )
    profile = np.clip(1 - np.abs(across) ** random.uniform(2, 4), 0, None) * (1 + random.normal(0, 0.15) * across)
    roughness = np.interp(np.linspace(0, 1, canvas[1]), np.linspace(0, 1, 14), random.normal(1, 0.06, 14))
    floor = 0.08 + np.clip(depth * random.normal(1, 0.07), 0.05, 0.8) * profile * roughness
    down = np.linspace(0, 1, canvas[0])[:, None]
    return (down > 0.08) & (down < floor)


def write_synthetic_cohort(
    folder: Path | str,
    patients: int = 20,
    scans: int = 6,
    seed: int = 0,
    separation: float = 1.0,
    canvas: tuple[int, int] = (197, 383),
) -> Path:
    """Write `masks/<class>/<patient>/<eye>/` and `clinic.csv`, with two eyes a patient.

    The classes lie `separation` SDs apart in the cups, and as far apart in the table, independently.
    """
    folder, random, rows = Path(folder), np.random.default_rng(seed), []
    for number in range(patients):
        label, patient = number % 2, f"synthetic{seed}-{number + 1:03}"
        own, age, sex = random.normal(size=3), random.integers(40, 85), random.choice(["F", "M"])
        for eye in ("OD", "OS"):
            cup, rnfl = (label - 0.5) * separation + 0.8 * own[:2] + 0.6 * random.normal(size=2)
            for scan in range(1, scans + 1):
                buffer = io.BytesIO()
                Image.fromarray(synthetic_cup(random, 0.42 + 0.1 * cup, 0.6 + 0.05 * cup + 0.06 * own[2], canvas)).save(
                    buffer, "PNG"
                )
                write_bytes(folder / "masks" / CLASSES[label] / patient / eye / f"{scan}.png", buffer.getvalue())
            measures = (
                round(86 - 10 * rnfl, 1),
                round(random.normal(16.5 + 0.6 * separation * label, 3), 1),
                round(random.normal(550, 33)),
            )
            rows.append((patient, eye, CLASSES[label], age, sex, *measures))
    write_table(
        folder / "clinic.csv",
        pd.DataFrame(rows, columns=["patient", "eye", "diagnosis", "age", "sex", "rnfl_um", "iop_mmHg", "cct_um"]),
    )
    for marked in (folder, folder / "masks"):
        write_text(marked / SYNTHETIC_MARK, NOTICE)
    return folder
