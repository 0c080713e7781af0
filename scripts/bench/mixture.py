"""All 14 mixtures beside R's mclust, on the Spectralis table's 14 sectors. Needs R with mclust.

python scripts/bench/mixture.py spectralis.csv
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_machine, print_r, print_row, r_seconds, seconds

from eyefold import ModelBasedClustering

print_machine("numba", "scikit-learn")
print_r("mclust")
table = pd.read_csv(sys.argv[1]).filter(regex=r"^(BMO|Rim3\.5)\.[A-Z]+$").dropna()
ModelBasedClustering().fit(table[:50])  # compile
with tempfile.TemporaryDirectory() as folder:
    for rows, counts in ((109, "2"), (109, "1:9"), (len(table), "2"), (len(table), "1:9")):
        data, path = table.sample(rows, random_state=1), Path(folder) / "data.csv"
        data.to_csv(path, index=False)
        model, trials = ModelBasedClustering(2 if counts == "2" else range(1, 10)), 3 if counts == "2" else 1
        ours = seconds(partial(model.fit, data), 3)
        step = f"write.csv(Mclust(x, G = {counts}, verbose = FALSE)$BIC[, , drop = FALSE], '{folder}/bic.csv')"
        (theirs,) = r_seconds(["mclust"], f"set.seed(0); x <- read.csv('{path}')", step, trials=trials)
        bic = pd.read_csv(Path(folder) / "bic.csv", index_col=0)
        near = np.mean((model.bic_ >= bic - 0.5).to_numpy()[bic.notna()])
        print(f"{rows:,} rows, components {counts}")
        print_row(
            "eyefold",
            ours,
            ours,
            f"{model.model_} {model.n_components_}; {near:.0%} of BICs are within 0.5 of R's or above",
        )
        print_row("mclust", theirs, ours, " ".join(map(str, bic.stack().idxmax()[::-1])))
