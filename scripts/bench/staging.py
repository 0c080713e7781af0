"""PCA, t-SNE and DBSCAN beside R's, on 3,156 synthetic corneas of 420 parameters. Needs R with Rtsne and dbscan.

python scripts/bench/staging.py [--large]      --large times the whole command on 30,000 eyes instead
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import command_seconds, print_machine, print_r, print_row, r_seconds, seconds

from eyefold.engine.cluster_map import MapSettings, cluster_afresh
from eyefold.estimators.components import chance_variance, principal_axes
from eyefold.stats.agreement import adjusted_rand
from eyefold.studies.staging.synthetic import synthetic_corneas

print_machine("numba", "scikit-learn")
table, found = synthetic_corneas(7, 30_000 if "--large" in sys.argv else 3156, followed=0), {}


def components():
    values = table.filter(like="parameter").to_numpy()
    found["inputs"] = (values - values.mean(axis=0)) / values.std(axis=0)
    found["scores"] = found["inputs"] @ principal_axes(found["inputs"])[1][:, :8]


def clusters():
    *_, found["radius"], found["clusters"] = cluster_afresh(
        MapSettings("tsne_map", 8, 100, 34, 1000, None, 7), found["scores"], 0
    )


with tempfile.TemporaryDirectory() as folder:
    table.to_csv(path := Path(folder) / "corneas.csv", index=False)
    if "--large" not in sys.argv:
        print_r("Rtsne", "dbscan")
        ours = [seconds(each, 3) for each in (components, lambda: chance_variance(found["inputs"], 100, 0), clusters)]
        theirs = r_seconds(
            ["Rtsne", "dbscan"],
            f"set.seed(0); x <- read.csv('{path}'); x <- as.matrix(x[grep('parameter', names(x))])",
            "scores <<- prcomp(x, scale. = TRUE, rank. = 8)$x",
            "{z <- scale(x); for (i in 1:100) eigen(crossprod(apply(z, 2, sample)), TRUE, only.values = TRUE)}",
            "{map <- Rtsne(scores, pca = FALSE, perplexity = 34, max_iter = 1000, num_threads = 0)$Y; "
            f"write(dbscan(map, {found['radius']}, 7)$cluster, '{folder}/clusters.txt', 1)}}",
        )
        for name, rows in {"PCA, t-SNE and DBSCAN": [0, 2], "With 100 permuted copies": [0, 1, 2]}.items():
            print(name)
            for who, times, own in (
                ("eyefold", ours, found["clusters"]),
                ("R", theirs, np.loadtxt(f"{folder}/clusters.txt")),
            ):
                rand = f"Rand index {adjusted_rand(own, table['true_stage']):.3f} with the true stages"
                print_row(who, np.take(times, rows).sum(), np.take(ours, rows).sum(), rand)
    taken, peak = command_seconds("train", "experiment=keratoconus", f"data.path={path}", f"out={folder}/run")
    print(f"The whole command on {len(table):,} eyes (ten maps and the report): {taken:.0f} s, {peak:.1f} GB")
