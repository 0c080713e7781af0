"""Five-fold cross-validation of the paper's MLP, beside Lightning and scikit-learn with the same settings."""

import argparse
import contextlib
import io
import logging
import tempfile
import warnings
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import torch
from common import print_machine, print_row, seconds
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eyefold
from eyefold.core.protocols import Context
from eyefold.core.splits import patient_folds
from eyefold.engine.batched_training import MlpTraining
from eyefold.engine.folds import training_set
from eyefold.networks.settings import MlpSettings
from eyefold.readers.cohorts import read_cohort
from eyefold.readers.settings import DataSettings

BATCH, FEATURES = 20, 12
EPOCHS = {200: 200, 2_000: 20, 100_000: 2}


class PlainModule(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        hidden = [layer for width in (FEATURES, 64, 64) for layer in (torch.nn.Linear(width, 64), torch.nn.ReLU())]
        self.network = torch.nn.Sequential(*hidden, torch.nn.Linear(64, 1))

    def training_step(self, batch, _):
        return torch.nn.functional.binary_cross_entropy_with_logits(self.network(batch[0])[:, 0], batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def contestants(cohort, epochs, scratch):
    """Each returns out-of-fold scores."""
    splits, inputs, labels = (
        patient_folds(cohort, 5, 0),
        cohort.columns[list(cohort.features)].to_numpy(),
        cohort.labels,
    )

    def ours():
        method, scores = (
            MlpTraining(MlpSettings("mlp", 3, 64, 1e-3, 0, None, "all"), epochs, BATCH),
            np.zeros(len(labels)),
        )
        for split, scorer in zip(
            splits, method.fit(cohort, [training_set(split, 0) for split in splits], Context(scratch)), strict=True
        ):
            scores[split.test] = scorer.logits(cohort.take(split.test))[:, 1]
        return scores

    def scikit_learn(jobs):
        network = MLPClassifier(
            (64, 64, 64), alpha=0, batch_size=BATCH, max_iter=epochs, n_iter_no_change=epochs, random_state=0
        )
        folds = [(split.train, split.test) for split in splits]
        return cross_val_predict(
            make_pipeline(StandardScaler(), network),
            inputs.astype(np.float32),
            labels,
            cv=folds,
            n_jobs=jobs,
            method="predict_proba",
        )[:, 1]

    def plain_lightning():
        scores = np.zeros(len(labels))
        for split in splits:
            scaled, module = (
                torch.tensor(StandardScaler().fit(inputs[split.train]).transform(inputs)).float(),
                PlainModule(),
            )
            data = torch.utils.data.TensorDataset(scaled[split.train], torch.tensor(labels[split.train]).float())
            lightning.Trainer(accelerator="cpu", max_epochs=epochs, barebones=True).fit(
                module, torch.utils.data.DataLoader(data, BATCH, shuffle=True)
            )
            scores[split.test] = module.network(scaled[split.test]).detach()[:, 0]
        return scores

    return {
        "eyefold": ours,
        "MLPClassifier": lambda: scikit_learn(None),
        "MLPClassifier, folds on all cores": lambda: scikit_learn(-1),
        "plain Lightning": plain_lightning,
    }


def synthetic_table(rows, path):
    random, label = np.random.default_rng(rows), np.arange(rows) // 2 % 2
    values = (random.normal(size=(rows, FEATURES)) + label[:, None] * np.linspace(0, 1, FEATURES)).round(3)
    pd.DataFrame(values).add_prefix("x").assign(
        patient=np.arange(rows) // 2, eye=["OD", "OS"] * (rows // 2), label=label
    ).to_csv(path, index=False)
    return read_cohort(DataSettings(path=str(path)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", choices=list(EPOCHS), default=list(EPOCHS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    print_machine("scikit-learn", "numba")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for warm_up in contestants(synthetic_table(100, scratch / "t.csv"), 1, scratch).values():
            warm_up()
        for rows in options.rows:
            print(f"{rows:,} synthetic rows, {EPOCHS[rows]} epochs")
            cohort, ours = synthetic_table(rows, scratch / "t.csv"), None
            for title, work in contestants(cohort, EPOCHS[rows], scratch).items():
                found = []
                taken = seconds(lambda work=work, found=found: found.append(work()), 1 if "Lightning" in title else 3)
                print_row(title, taken, ours := ours or taken, f"AUC {roc_auc_score(cohort.labels, found[0]):.3f}")
            for model in ("logistic", "mlp"):
                with contextlib.redirect_stdout(io.StringIO()):
                    taken = seconds(
                        lambda model=model, rows=rows: eyefold.train(
                            model=model, data=scratch / "t.csv", out=scratch / f"{model}{rows}"
                        )
                    )
                print(f"  a whole default run of {model}, with its report: {taken:.1f} s", flush=True)


if __name__ == "__main__":
    main()
