"""A five-fold run on synthetic masks, start-up included, beside the ordinary program on the same folds.

eyefold also saves checkpoints, fits a baseline, draws heatmaps and writes its report. EYEFOLD_DEVICE=cuda uses a GPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import AS_FOUND, DEVICE, TIMM, labelled_files, peak_gb, print_machine, print_row


def eyefold_run(folder, model, epochs, seed):
    import eyefold

    keys = [
        f"experiment=paper_{model}",
        f"trainer.max_epochs={epochs}",
        f"trainer.accelerator={DEVICE}",
        f"seed={seed}",
    ]
    run = eyefold.train(*keys, *["model.pretrained=false"] * (model in TIMM), data=folder / "masks", out=folder / "run")
    own = run.metrics.query("method == 'model' and level == 'eye' and split == 'out_of_fold' and metric == 'auc'")
    return own["value"].item()


def ordinary_run(folder, model, epochs, seed):
    import ordinary
    import pandas as pd
    import torch
    from sklearn.metrics import roc_auc_score

    torch.manual_seed(seed)
    folds = pd.read_csv(folder / "run" / "splits.csv").query("role == 'test'").set_index("patient")["fold"]
    scans = pd.DataFrame(labelled_files(folder / "masks"), columns=["path", "label"])
    scans["eye"] = [Path(path).parent for path in scans["path"]]
    for _, test in scans.groupby([folds[eye.parent.name] for eye in scans["eye"]]):
        training, testing = (part[["path", "label"]].to_numpy().tolist() for part in (scans.drop(test.index), test))
        scans.loc[test.index, "score"] = ordinary.log_odds(ordinary.fit(training, model, epochs), testing)
    eyes = scans.groupby("eye")[["label", "score"]].mean()
    return roc_auc_score(eyes["label"], eyes["score"])


CONTESTANTS = {"eyefold": eyefold_run, "Lightning + albumentations": ordinary_run}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["cnn5", *TIMM], default="cnn5")
    parser.add_argument("--patients", type=int, default=30, help="with 12 masks each")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contestant:
        name, folder = options.contestant
        auc = CONTESTANTS[name](Path(folder), options.model, options.epochs, options.seed)
        on_card = (
            f", {sys.modules['torch'].cuda.max_memory_allocated() / 1e9:.1f} GB on the card" if DEVICE == "cuda" else ""
        )
        print(json.dumps(f"AUC {auc:.3f}; peak {peak_gb():.1f} GB{on_card}"))
        return
    import eyefold

    print_machine("albumentations", "numba")
    print(f"{options.model} on {12 * options.patients:,} synthetic masks, {options.epochs} epochs, {DEVICE}")
    with tempfile.TemporaryDirectory() as folder:
        eyefold.write_synthetic_cohort(folder, options.patients, seed=11)
        ours = None
        for name in CONTESTANTS:
            start, command = time.perf_counter(), [sys.executable, *sys.argv, "--contestant", name, folder]
            printed = subprocess.run(command, env=AS_FOUND, stdout=subprocess.PIPE, text=True, check=True).stdout
            taken = time.perf_counter() - start
            print_row(name, taken, ours := ours or taken, json.loads(printed.splitlines()[-1]))


if __name__ == "__main__":
    main()
