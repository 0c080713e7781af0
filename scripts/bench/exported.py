"""Score a table, or a folder of masks an eye at a time, with a bundle alone. python exported.py BUNDLE DATA"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image


def score(bundle, data):
    example = runpy.run_path(f"{bundle}/example.py")
    work, kinds = example.get("outputs") or example["probabilities"], example["MODEL"]["columns"]
    if data.is_file():
        table = pd.read_csv(data)
        work({name: table[name].to_numpy(float if kind == "number" else object) for name, kind in kinds.items()})
    for eye in data.glob("*/*/O[DS]"):
        pixels = np.stack([np.asarray(Image.open(file).convert("L")) for file in eye.iterdir()])
        work({"masks": pixels, "eye_index": np.zeros(len(pixels), np.int64)})


if __name__ == "__main__":
    score(sys.argv[1], Path(sys.argv[2]))
